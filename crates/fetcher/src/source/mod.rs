//! Where an app's crashes come from. Each source reads into an [`Intake`].

mod content;
pub mod files;
#[allow(dead_code, reason = "its sources follow")]
pub mod google;

use std::path::{Path, PathBuf};

use anyhow::Result;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::{App, intake::Intake};

/// Looks up an environment variable, which is where credentials are.
pub type Env<'a> = &'a dyn Fn(&str) -> Option<String>;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case", deny_unknown_fields)]
pub enum Source {
    /// One report, or a folder of them.
    Files { path: PathBuf },
}

impl Source {
    /// Resolves relative paths against the configuration's folder.
    #[must_use]
    pub fn relative_to(self, base: &Path) -> Self {
        match self {
            Self::Files { path } => Self::Files { path: base.join(path) },
        }
    }

    pub(crate) async fn read<'a>(
        &self,
        app: &'a App<'a>,
        now: Timestamp,
        _env: Env<'_>,
    ) -> Result<Intake<'a>> {
        let thresholds = app.thresholds;
        let mut intake = Intake::new(app, Some(thresholds.service_window(now)));
        match self {
            Self::Files { path } => {
                intake.window = thresholds.file_window(now);
                files::read_source(&mut intake, path)?;
            }
        }
        Ok(intake)
    }
}
