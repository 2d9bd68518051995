//! What keeps a repository from too many pull requests: caps, and one for a bug that apps share.

use anyhow::Result;
use crashlane_schema::{AppName, Proposal, ProposalStatus, RunId, Triage};
use crashlane_store::ProposalRecord;

use crate::{Pipeline, config::App};

impl Pipeline {
    /// Why `app` may open no more pull requests in this run, if it may not.
    pub(crate) async fn cap(&self, run: &RunId, app: &AppName) -> Result<Option<String>> {
        if self.is_by_hand.get() {
            return Ok(None);
        }
        let workspace = self.workspace(app)?;
        let mut records = self.neighbours_proposals(app)?;
        records.extend(self.store.proposals(Some(app))?);
        let is_open_branch = |record: &&ProposalRecord| {
            let proposal = record.outcome.body.proposal.as_ref();
            record.is_open()
                && proposal
                    .is_some_and(|it| it.url.is_none() && it.status != ProposalStatus::Shared)
        };
        let is_new = |record: &&ProposalRecord| {
            record.first_run == *run && status_of(record) == Some(ProposalStatus::Open)
        };
        let open = match workspace.destination()?.forge {
            Some(forge) => {
                let branches = forge.open_branches().await?;
                branches.iter().filter(|it| !crashlane_pr::is_analysis_branch(it)).count()
            }
            None => records.iter().filter(is_open_branch).count(),
        };
        let new = records.iter().filter(is_new).count();
        let promised = self.promised_in_repository(app).len();
        let (open, new) = (open + promised, new + promised);
        let caps = &workspace.app.pull_requests;
        Ok(if open >= caps.max_open {
            Some(format!(
                "Held back: {open} proposals await review, and `max_open` is {}.",
                caps.max_open
            ))
        } else if new >= caps.max_new {
            Some(format!("Held back for the next run, as `max_new` is {}.", caps.max_new))
        } else {
            None
        })
    }

    /// The proposal that another app of the same repository has for this bug.
    pub(crate) fn shared_proposal(&self, triage: &Triage) -> Result<Option<Proposal>> {
        let is_for_it = |record: &ProposalRecord| {
            let other = &record.outcome.body.triage;
            let is_merged = record.follow_up.as_ref().is_some_and(|it| it.fate.is_merged());
            status_of(record) != Some(ProposalStatus::Shared)
                && other.recurrence == triage.recurrence
                && is_same_bug(triage, other)
                // Once merged, it says nothing of another crash that later falls on that line.
                && (!is_merged || other.crash.id == triage.crash.id)
        };
        let found = self.neighbours_proposals(&triage.app)?.into_iter().rfind(is_for_it);
        let proposal = found.and_then(|record| record.outcome.body.proposal);
        Ok(proposal.map(|proposal| Proposal { status: ProposalStatus::Shared, ..proposal }))
    }

    /// Whether a worker has been asked to fix this bug for another app of the same repository.
    pub(crate) fn is_promised_elsewhere(&self, triage: &Triage) -> bool {
        let promised = self.promised_in_repository(&triage.app);
        promised.iter().any(|other| other.app != triage.app && is_same_bug(triage, other))
    }

    fn promised_in_repository(&self, app: &AppName) -> Vec<Triage> {
        let neighbours = self.neighbours(app);
        self.role.promised(|other| other == app || neighbours.contains(other))
    }

    /// Gives a crash a branch of its own where another app has another bug under its id.
    pub(crate) fn mark_namesakes(&self, crashes: &mut [Triage]) -> Result<()> {
        let mut apps: Vec<AppName> = crashes.iter().map(|triage| triage.app.clone()).collect();
        apps.sort();
        apps.dedup();
        for app in &apps {
            let neighbours = self.neighbours(app);
            if neighbours.is_empty() {
                continue;
            }
            // The plain name goes to whoever has it already, and else to the first app by name.
            let published = self.neighbours_proposals(app)?.into_iter();
            let is_earlier = |other: &&Triage| other.app < *app && neighbours.contains(&other.app);
            let mut rivals: Vec<Triage> = crashes.iter().filter(is_earlier).cloned().collect();
            rivals.extend(published.map(|record| record.outcome.body.triage));
            rivals.retain(|rival| !rival.is_namesake);
            rivals.sort_by(|a, b| a.crash.id.cmp(&b.crash.id));
            for triage in crashes.iter_mut().filter(|triage| triage.app == *app) {
                let first = rivals.partition_point(|rival| rival.crash.id < triage.crash.id);
                let mut same_id =
                    rivals[first..].iter().take_while(|it| it.crash.id == triage.crash.id);
                triage.is_namesake = same_id.any(|rival| !is_same_bug(triage, rival));
            }
        }
        Ok(())
    }

    /// The other apps in `app`'s repository.
    fn neighbours(&self, name: &AppName) -> Vec<AppName> {
        let Ok(workspace) = self.workspace(name) else { return Vec::new() };
        let own = &workspace.app;
        let is_with_it = |other: App| {
            other.repo == own.repo || (own.forge.is_some() && other.forge == own.forge)
        };
        let find = || {
            let others = self.config.app_names().filter(|other| *other != name);
            others.filter(|other| self.config.app(other).is_ok_and(is_with_it)).cloned().collect()
        };
        workspace.neighbours.get_or_init(find).clone()
    }

    fn neighbours_proposals(&self, app: &AppName) -> Result<Vec<ProposalRecord>> {
        let each = self.neighbours(app).into_iter().map(|other| self.store.proposals(Some(&other)));
        Ok(each.collect::<Result<Vec<_>>>()?.concat())
    }
}

pub(crate) fn status_of(record: &ProposalRecord) -> Option<ProposalStatus> {
    record.outcome.body.proposal.as_ref().map(|proposal| proposal.status)
}

/// Apps call shared code in their own ways, so one bug can have several ids.
fn is_same_bug(a: &Triage, b: &Triage) -> bool {
    let branch = |triage: &Triage| triage.target.as_ref().map(|target| target.branch.clone());
    let is_same_id = a.crash.id == b.crash.id;
    let is_same_place = match (a.focus(), b.focus()) {
        (Some(x), Some(y)) => {
            x.path == y.path && x.function == y.function && (is_same_id || x.line == y.line)
        }
        _ => is_same_id,
    };
    is_same_place && branch(a) == branch(b) && a.crash.exception_type == b.crash.exception_type
}
