//! The Classifier stage: where a crash is in the code, who last changed it, and how urgent it is.
//!
//! Rules decide everything; no model is asked. It reads one repository's objects and tags, writes
//! nothing and uses no network.
//!
//! Each app frame is placed in a file (`sources`, `outline`) of the shipped commit (`release`) and
//! carried to the target (`leads`). `suspects` ranks those leads and `commits` blames them;
//! `bucket` and `priority` weigh the result.

mod bucket;
mod cache;
mod callee;
mod commits;
mod files;
mod investigator;
mod leads;
mod member;
mod outline;
mod priority;
mod release;
mod settings;
mod sources;
mod suspects;
mod words;

use anyhow::Result;
use crashlane_checkout::Snapshot;
use crashlane_schema::{AppName, CommitId, Crash, Target, Triage};
use jiff::Timestamp;

use crate::investigator::{Findings, Investigator};
pub use crate::{priority::rank, settings::Settings};

/// An app's source code.
#[derive(Clone, Debug)]
pub struct Code {
    pub target: Target,
    /// The target's tree.
    pub files: Snapshot,
    /// The commit that every crash came from, whatever its release says; or why the one that was
    /// named cannot be used.
    pub shipped: Option<Result<CommitId, String>>,
}

/// Classifies one app's crashes, remembering what it has read.
pub struct Classifier<'a> {
    app: AppName,
    settings: Settings,
    investigator: Option<Investigator<'a>>,
    now: Timestamp,
}

impl<'a> Classifier<'a> {
    pub fn new(app: &AppName, settings: &Settings, code: Option<&'a Code>, now: Timestamp) -> Self {
        let investigator = code.map(|code| Investigator::new(app, settings, code));
        Self { app: app.clone(), settings: settings.clone(), investigator, now }
    }

    pub fn classify(&mut self, crash: Crash) -> Result<Triage> {
        self.settings.check()?;
        let mut found = match &mut self.investigator {
            Some(investigator) => investigator.investigate(&crash)?,
            None => Findings::without_code(&crash),
        };
        if let Some(lack) = crash.lack_of_symbols() {
            found
                .notes
                .insert(0, format!("{lack} Give symbols with --symbols or the app's `symbols`."));
        }
        let verdict = bucket::choose(&crash, found.last_change.as_ref(), self.now);
        let (priority, priority_reason) =
            priority::score(&verdict, self.settings.weight, &crash.impact);
        Ok(Triage {
            app: self.app.clone(),
            crash,
            bucket: verdict.bucket,
            bucket_reason: verdict.reason,
            priority,
            priority_reason,
            target: found.target,
            shipped: found.shipped,
            shipped_from: found.shipped_from,
            last_clean_release: found.last_clean_release,
            crash_site: found.crash_site,
            callers: found.callers,
            suspects: found.suspects,
            suspect_commits: found.suspect_commits,
            likely_fixed_by: found.likely_fixed_by,
            likely_fix: found.likely_fix,
            notes: found.notes,
        })
    }
}

/// `1 day` or `2 days`.
fn counted(count: u64, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}
