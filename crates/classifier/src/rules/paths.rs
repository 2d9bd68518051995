//! Path patterns as GitHub and GitLab read them. A team's rules use GitHub's.

use std::sync::OnceLock;

use globset::{Glob, GlobBuilder, GlobMatcher};
use serde::Deserialize;

#[derive(Debug, Deserialize)]
#[serde(try_from = "String")]
pub struct PathPattern {
    pub text: String,
    /// Part of every path that fits. It spares compiling most of a long CODEOWNERS.
    literal: String,
    glob: Glob,
    matcher: OnceLock<GlobMatcher>,
    fits_file: bool,
    /// Whether a folder that fits brings all that is under it.
    fits_folder: bool,
}

impl PathPattern {
    /// As in `.gitignore`, but with no `!` or `[ ]`, and `docs/*` stops at one level.
    pub fn github(text: &str) -> Option<Self> {
        let body = text.trim_end_matches('/');
        if body.is_empty() || text.starts_with('!') || text.contains(['[', ']']) {
            return None;
        }
        let is_folder = body != text;
        Self::new(text, body.contains('/'), !is_folder, is_folder || !body.ends_with("/*"))
    }

    /// Only a leading slash anchors it, and only a trailing one makes it a folder.
    pub fn gitlab(text: &str) -> Option<Self> {
        let is_folder = text.ends_with('/');
        Self::new(text, text.starts_with('/'), !is_folder, is_folder)
    }

    fn new(text: &str, is_anchored: bool, fits_file: bool, fits_folder: bool) -> Option<Self> {
        let body = text.trim_start_matches("./").trim_matches('/');
        let glob = match body.replace('{', r"\{").replace('}', r"\}") {
            root if root.is_empty() => "**".to_owned(),
            glob if is_anchored => glob,
            glob => format!("**/{glob}"),
        };
        let mut builder = GlobBuilder::new(&glob);
        let glob = builder.literal_separator(true).backslash_escape(true).build().ok()?;
        let pieces = body.split('[').next()?.split(['*', '?', '\\']);
        let literal =
            pieces.map(|piece| piece.trim_matches('/')).max_by_key(|piece| piece.len())?;
        Some(Self {
            text: text.to_owned(),
            literal: literal.to_owned(),
            glob,
            matcher: OnceLock::new(),
            fits_file: fits_file || body.is_empty(),
            fits_folder,
        })
    }

    pub fn fits(&self, path: &str) -> bool {
        let fits = |path| self.matcher.get_or_init(|| self.glob.compile_matcher()).is_match(path);
        let mut folders = path.match_indices('/').map(|(end, _)| &path[..end]);
        path.contains(&self.literal)
            && ((self.fits_file && fits(path)) || (self.fits_folder && folders.any(fits)))
    }
}

impl TryFrom<String> for PathPattern {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        Self::github(&text).ok_or_else(|| {
            format!("{text:?} is no path pattern; write one like \"app/cart/\" or \"*.swift\"")
        })
    }
}
