//! A crash in a library that apps share, and what each of them shipped.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{AppName, CommitId, CrashId, Frame, Release, Suspect};

/// Marks a triage whose `app` is a library. Its crash's release and commits are the library's.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct LibraryCrash {
    /// The apps that have it, by name. Never empty.
    pub apps: Vec<AffectedApp>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct AffectedApp {
    pub app: AppName,
    /// The ids that this app's source has for it.
    pub issues: Vec<String>,
    /// The app's newest release that crashed.
    pub release: Option<Release>,
    /// The app's commit that this release was built from, if it could be found.
    pub shipped: Option<CommitId>,
    /// The library's version in that release, if the build files say.
    pub library_version: Option<String>,
    /// The library's commit of that version, if it could be found.
    pub library_commit: Option<CommitId>,
    pub events: u64,
    pub users: Option<u64>,
    /// Where the app calls the library, on the app's target. The fault may lie there.
    pub caller: Option<Suspect>,
}

/// Marks a crash whose failing frame is a library's. Its `in_app` frames and its id are then the
/// library's, and so the same in every app.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct InLibrary {
    pub name: AppName,
    /// The ids that its events have outside `cascade` mode.
    pub own_ids: Vec<CrashId>,
    /// The app's innermost frame.
    pub caller: Option<Frame>,
}

impl LibraryCrash {
    pub fn names(&self) -> impl Iterator<Item = &AppName> {
        self.apps.iter().map(|it| &it.app)
    }
}

impl AffectedApp {
    /// Such as `shop 2.4.1 ships 1.3.0`. It quotes crash text: escape it.
    pub fn shipment(&self) -> String {
        let release = self.release.as_ref().map(|it| format!(" {}", it.version));
        let version = self.library_version.as_deref().unwrap_or("an unknown version");
        format!("{}{} ships {version}", self.app, release.unwrap_or_default())
    }
}
