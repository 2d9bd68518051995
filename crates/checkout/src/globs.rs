//! Places in a repository, as a configuration names them.

use anyhow::{Context, Result, anyhow, ensure};
use globset::{GlobBuilder, GlobSet, GlobSetBuilder};

/// Globs from the repository's root, in any letter case. A folder covers all that it holds, and a
/// bare name matches at any depth.
pub struct PathGlobs(GlobSet);

impl PathGlobs {
    /// Reads each glob generously, since one that matched nothing would go unnoticed. An error
    /// names the setting's `key`.
    pub fn new(key: &str, globs: &[String]) -> Result<Self> {
        let mut set = GlobSetBuilder::new();
        for written in globs {
            let advice =
                || format!("{key} holds {written:?}; write a glob such as \"**/billing/**\"");
            let path = written.trim().trim_end_matches('/');
            let depth = if path.contains('/') { "" } else { "**/" };
            let path = path.trim_start_matches("./").trim_start_matches('/');
            ensure!(!path.is_empty(), advice());
            for pattern in [format!("{depth}{path}"), format!("{depth}{path}/**")] {
                let glob = GlobBuilder::new(&pattern).case_insensitive(true).build();
                set.add(glob.map_err(|error| anyhow!("{}", error.kind())).with_context(advice)?);
            }
        }
        Ok(Self(set.build()?))
    }

    pub fn is_match(&self, path: &str) -> bool {
        self.0.is_match(path)
    }
}
