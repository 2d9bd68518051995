//! What keeps a repository from too many pull requests: caps, and one for a bug that apps share.

use std::collections::BTreeMap;

use anyhow::Result;
use crashlane_checkout::Line;
use crashlane_pr::is_analysis_branch;
use crashlane_schema::{AppName, CrashId, Proposal, ProposalStatus, RunId, Triage};
use crashlane_store::ProposalRecord;

use crate::{Pipeline, config::App};

/// How many more pull requests a repository may get in this run.
pub(crate) struct Room {
    pub left: usize,
    /// What is said of a crash once none is left.
    pub why: String,
}

impl Pipeline {
    /// Why `app` may open no more pull requests in this run, if it may not.
    pub(crate) async fn cap(&self, run: &RunId, app: &AppName) -> Result<Option<String>> {
        if self.is_by_hand.get() {
            return Ok(None);
        }
        let Room { left, why } = self.room(run, app).await?;
        Ok((left == 0).then_some(why))
    }

    pub(crate) async fn room(&self, run: &RunId, app: &AppName) -> Result<Room> {
        let workspace = self.workspace(app)?;
        let records = self.store.proposals_in_hand(&self.apps_with(app), run)?;
        let is_open_branch = |record: &&ProposalRecord| {
            let proposal = record.outcome.body.proposal.as_ref();
            record.is_open() && proposal.is_some_and(|it| it.url.is_none())
        };
        let is_new = |record: &&ProposalRecord| {
            let is_recent = self.new_since.get().is_some_and(|since| record.opened > since);
            (record.first_run == *run || is_recent)
                && status_of(record) == Some(ProposalStatus::Open)
        };
        let (local_bumps, new_bumps) = self.bumps_in(&self.apps_with(app), run)?;
        let open = match workspace.destination()?.forge {
            Some(forge) => {
                let branches = forge.open_branches().await.map_err(crashlane_pr::for_every_fix)?;
                branches.iter().filter(|it| !is_analysis_branch(it)).count()
            }
            None => records.iter().filter(is_open_branch).count() + local_bumps,
        };
        let new = records.iter().filter(is_new).count() + new_bumps;
        let promised = self.promised_in_repository(app).len();
        let (open, new) = (open + promised, new + promised);
        let caps = &workspace.app.pull_requests;
        let left = caps.max_open.saturating_sub(open).min(caps.max_new.saturating_sub(new));
        let why = if open >= caps.max_open {
            format!(
                "Held back: {open} proposals await review, and `max_open` is {}.",
                caps.max_open
            )
        } else {
            format!("Held back for the next run, as `max_new` is {}.", caps.max_new)
        };
        Ok(Room { left, why })
    }

    /// The proposal that another app of the same repository has for this bug.
    pub(crate) fn shared_proposal(&self, triage: &Triage) -> Result<Option<Proposal>> {
        let neighbours = self.neighbours(&triage.app);
        if neighbours.is_empty() && triage.library.is_none() {
            return Ok(None);
        }
        let is_for_it = |record: &ProposalRecord| {
            let other = &record.outcome.body.triage;
            let is_merged = record.follow_up.as_ref().is_some_and(|it| it.fate.is_merged());
            (neighbours.contains(&other.app) || is_another_way_in(triage, other))
                && other.recurrence == triage.recurrence
                && is_same_bug_at(triage, other, self.line_today(triage, other))
                // Once merged, it says nothing of another crash that later falls on that line.
                && (!is_merged || other.crash.id == triage.crash.id)
        };
        let path = triage.focus().map(|place| place.path.as_str());
        let found = self.store.proposals_like(&triage.crash.id, path)?.into_iter().rfind(is_for_it);
        let proposal = found.and_then(|record| record.outcome.body.proposal);
        Ok(proposal.map(|proposal| Proposal { status: ProposalStatus::Shared, ..proposal }))
    }

    /// The line of an earlier crash on the target of `today`, which may have moved it since.
    fn line_today(&self, today: &Triage, earlier: &Triage) -> Option<u32> {
        let (place, from, to) =
            (earlier.focus()?, earlier.target.as_ref()?, today.target.as_ref()?);
        let line = Line { path: place.path.clone(), number: place.line };
        let workspace = self.workspace(&today.app).ok()?;
        let fate = workspace.origin().0.carry(&from.commit, &line, &to.commit).ok()?;
        fate.survivor().map(|line| line.number)
    }

    /// Whether a worker has been asked to fix this bug for another app of the same repository.
    pub(crate) fn is_promised_elsewhere(&self, triage: &Triage) -> bool {
        let promised = self.promised_in_repository(&triage.app);
        promised.iter().any(|other| {
            (other.app != triage.app || is_another_way_in(triage, other))
                && is_same_bug(triage, other)
        })
    }

    fn promised_in_repository(&self, app: &AppName) -> Vec<Triage> {
        let apps = self.apps_with(app);
        self.role.promised(|other| apps.contains(other))
    }

    /// Gives a crash a branch of its own where another app has another bug under its id.
    pub(crate) fn mark_namesakes(&self, crashes: &mut [Triage]) -> Result<()> {
        let mut neighbours = BTreeMap::new();
        let mut by_id: BTreeMap<CrashId, Vec<&mut Triage>> = BTreeMap::new();
        for triage in crashes {
            let others = neighbours.entry(triage.app.clone());
            if !others.or_insert_with_key(|app| self.neighbours(app)).is_empty() {
                by_id.entry(triage.crash.id.clone()).or_default().push(triage);
            }
        }
        for (id, mut same_id) in by_id {
            // The plain name goes to whoever has it already, and else to the first app by name.
            let published = self.store.proposals_like(&id, None)?;
            let mut holders = Vec::from_iter(published.iter().map(|it| &it.outcome.body.triage));
            same_id.sort_by(|a, b| a.app.cmp(&b.app));
            for triage in same_id {
                let others = &neighbours[&triage.app];
                let is_namesake = holders.iter().any(|it| {
                    !it.is_namesake && !is_same_bug(triage, it) && others.contains(&it.app)
                });
                triage.is_namesake = is_namesake;
                holders.push(triage);
            }
        }
        Ok(())
    }

    /// All the apps in `app`'s repository, by name.
    pub(crate) fn apps_with(&self, app: &AppName) -> Vec<AppName> {
        let mut apps = self.neighbours(app);
        apps.push(app.clone());
        apps.sort();
        apps
    }

    /// The other apps in `app`'s repository.
    fn neighbours(&self, name: &AppName) -> Vec<AppName> {
        let Ok(workspace) = self.workspace(name) else { return Vec::new() };
        let own = &workspace.app;
        let is_with_it = |other: App| own.shares_repository_with(&other);
        let find = || {
            let others = self.config.repository_names().filter(|other| *other != name);
            others.filter(|other| self.config.app(other).is_ok_and(is_with_it)).cloned().collect()
        };
        workspace.neighbours.get_or_init(find).clone()
    }
}

impl App {
    pub fn shares_repository_with(&self, other: &Self) -> bool {
        other.repo == self.repo || (self.forge.is_some() && other.forge == self.forge)
    }
}

pub(crate) fn status_of(record: &ProposalRecord) -> Option<ProposalStatus> {
    record.outcome.body.proposal.as_ref().map(|proposal| proposal.status)
}

/// Whether both are one library's, by different ways into it.
fn is_another_way_in(a: &Triage, b: &Triage) -> bool {
    a.library.is_some() && a.app == b.app && a.crash.id != b.crash.id
}

/// Apps call shared code in their own ways, so one bug can have several ids.
pub(crate) fn is_same_bug(a: &Triage, b: &Triage) -> bool {
    is_same_bug_at(a, b, None)
}

/// `line` is that of `b` on the target of `a`, if it is known.
fn is_same_bug_at(a: &Triage, b: &Triage, line: Option<u32>) -> bool {
    let branch = |triage: &Triage| triage.target.as_ref().map(|target| target.branch.clone());
    let is_same_id = a.crash.id == b.crash.id;
    let is_same_place = match (a.focus(), b.focus()) {
        (Some(x), Some(y)) => {
            x.path == y.path
                && x.function == y.function
                && (is_same_id || x.line == line.unwrap_or(y.line))
        }
        _ => is_same_id,
    };
    is_same_place && branch(a) == branch(b) && a.crash.exception_type == b.crash.exception_type
}
