//! The Classifier stage: where a crash is in the code, who last changed it, and how urgent it is.
//!
//! Rules decide everything; no model is asked. It reads one repository's objects and tags and
//! the team's file of rules, writes nothing and uses no network.
//!
//! Each app frame is placed in a file (`sources`, `outline`) of the shipped commit (`release`) and
//! carried to the target (`leads`). `suspects` ranks those leads and `commits` blames them;
//! `rules` gives the class and the owner, and `bucket` and `priority` weigh the result.
//! Once a fix has shipped, `effect` says what it did.

mod bucket;
mod cache;
mod callee;
mod commits;
mod earlier_fix;
mod effect;
mod files;
mod investigator;
mod leads;
mod listing;
mod member;
mod outline;
mod priority;
mod release;
mod rules;
mod settings;
mod sources;
mod suspects;
mod systems;
mod trend;
mod words;

use std::collections::HashMap;

use anyhow::Result;
use crashlane_checkout::Snapshot;
use crashlane_schema::{
    AppName, Bucket, CommitId, Crash, CrashId, LineBasis, Target, TeamGuidance, Triage,
};
use jiff::Timestamp;

use crate::{
    bucket::Case,
    investigator::{Findings, Investigator},
    listing::Listings,
    priority::Priority,
    rules::Facts,
    systems::Systems,
    trend::Trend,
};
pub use crate::{
    earlier_fix::EarlierFix,
    effect::{Effects, Holding, Measured},
    priority::rank,
    release::{TagConvention, shipped_commits, tag_convention, tagged_commit},
    rules::{ClassTable, Rules, TEAM_FILES},
    settings::Settings,
};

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
    rules: &'a Rules<'a>,
    code: Option<&'a Code>,
    investigator: Option<Investigator<'a>>,
    listings: Listings,
    systems: Systems,
    earlier_fixes: HashMap<CrashId, EarlierFix>,
    now: Timestamp,
}

impl<'a> Classifier<'a> {
    pub fn new(
        app: &AppName,
        settings: &Settings,
        rules: &'a Rules<'a>,
        code: Option<&'a Code>,
        now: Timestamp,
    ) -> Self {
        Self {
            app: app.clone(),
            settings: settings.clone(),
            rules,
            code,
            investigator: code.map(|code| Investigator::new(app, settings, code)),
            listings: Listings::default(),
            systems: Systems::default(),
            earlier_fixes: HashMap::new(),
            now,
        }
    }

    /// Shows it each of the app's crashes, with the fix that it once had, before any is classified.
    /// Together they tell which OS versions are current.
    pub fn preview(&mut self, crash: &Crash, earlier_fix: Option<EarlierFix>) {
        self.systems.add(crash);
        self.earlier_fixes.extend(earlier_fix.map(|fix| (crash.id.clone(), fix)));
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
        let facts = self.facts(&crash, &found);
        let (team, trend) = (&self.rules.team, Trend::new(&crash.impact, self.now));
        let verdict = Case {
            crash: &crash,
            trend: &trend,
            is_implicated: found.implicates_app,
            change: found.last_change.as_ref(),
            shipped_fix: self.shipped_fix(&crash, &found),
            is_current: &|system| self.systems.is_current(system, &team.current_systems),
        }
        .verdict();
        let mut priority = Priority::new(&verdict, self.settings.weight, &crash.impact, &trend);
        let level = team.weigh(&facts, &mut priority);
        // Code that merely uses the SDK at fault makes nobody its owner.
        let path = facts.path.filter(|_| verdict.bucket != Bucket::External);
        let first = found.suspects.first().zip(self.code);
        let failure = self.earlier_fixes.get(&crash.id).and_then(|fix| fix.failure.clone());
        Ok(Triage {
            app: self.app.clone(),
            class: self.rules.class(&facts),
            owner: path.and_then(|path| self.rules.owner(path)),
            team: TeamGuidance { known: team.note(&facts), level, conventions: team.conventions() },
            listing: first.and_then(|(it, code)| self.listings.around(&code.files, &it.location)),
            trend: trend.weekly(),
            crash,
            bucket: verdict.bucket,
            bucket_reason: verdict.reason,
            priority: priority.score,
            priority_reason: priority.reason,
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
            recurrence: failure.as_ref().map_or(0, |(recurrence, _)| *recurrence),
            failed_fix: failure.map(|(_, fix)| fix),
            is_namesake: false,
            library: None,
            notes: found.notes,
        })
    }

    fn facts<'c>(&mut self, crash: &'c Crash, found: &'c Findings) -> Facts<'c> {
        let mut facts = Facts::new(crash);
        facts.path = found.suspects.first().map(|first| first.location.path.as_str());
        // Only a line that stands as it shipped says what trapped.
        if let (Some(site), Some(code)) = (&found.crash_site, self.code)
            && site.path.ends_with(".swift")
            && site.line_basis != LineBasis::Symbol
            && facts.is_in_swift_code()
            && let Some(line) = self.listings.line(&code.files, site)
        {
            facts.read_line(line);
        }
        facts
    }

    /// The crash's earlier fix, if the release that crashed is known to hold it.
    fn shipped_fix(&self, crash: &Crash, found: &Findings) -> Option<&CommitId> {
        let fix = self.earlier_fixes.get(&crash.id)?;
        if fix.failure.is_some() {
            return Some(&fix.commit);
        }
        let is_exact = found.shipped_from.as_ref().is_none_or(|from| !from.approximate);
        let shipped = found.shipped.as_ref().filter(|_| is_exact)?;
        fix.traces(self.code?.files.repo()).ok()?.is_in(shipped).ok()?.then_some(&fix.commit)
    }
}

/// `1 day` or `2 days`.
fn counted(count: u64, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}
