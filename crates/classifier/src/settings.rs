//! What a team can set for one app.

use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    /// Multiplies the priority of the app's crashes.
    pub weight: f64,
    /// A release's tag, with `{version}`, `{build}` or both. By default, the usual ones.
    pub tag_pattern: Option<String>,
}

impl Default for Settings {
    fn default() -> Self {
        Self { weight: 1.0, tag_pattern: None }
    }
}

impl Settings {
    pub fn check(&self) -> Result<()> {
        let Self { weight, tag_pattern } = self;
        ensure!(
            weight.is_finite() && *weight > 0.0,
            "`weight` is {weight}; use a number above 0, such as 1.5"
        );
        if let Some(pattern) = tag_pattern {
            let rest = pattern.replace("{version}", "").replace("{build}", "");
            ensure!(
                rest != *pattern && !rest.contains(['{', '}']),
                "`tag_pattern` is {pattern:?}; write it with {{version}}, {{build}} or both, as in \
                 \"v{{version}}\""
            );
        }
        Ok(())
    }
}
