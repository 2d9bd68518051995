//! Taking a crash with no fix to the forge, once, for an app that asks for that.
//!
//! The forge is the truth: a ticket or draft in any state, a closed one too, is the crash's only one.

use anyhow::{Context, Result, ensure};
use crashlane_schema::{Decided, Findings, Obstacle, ReproStatus, Triage};
use jiff::Timestamp;

use crate::{
    AnalysisPlace, Description, Destination, Draft, Forge, PullRequestSettings, PullState,
    branch::Branch,
};

const BRANCH_END: &str = "-analysis";

/// Whether `branch` holds an analysis, which takes no fix's place under a cap.
pub fn is_analysis_branch(branch: &str) -> bool {
    branch.ends_with(BRANCH_END)
}

/// The address of the analysis. `None` when it stays in the queue alone.
pub async fn publish_analysis(
    decided: &Decided,
    settings: &PullRequestSettings,
    to: &Destination<'_>,
    now: Timestamp,
) -> Result<Option<String>> {
    let (Some(forge), Some(findings)) = (to.forge, worth_telling(decided)) else { return Ok(None) };
    // In lower case, an app's name cannot read as a tracker's key.
    let marker = format!("[{}]", decided.triage.branch().to_lowercase());
    let description = Description::of_analysis(decided, &findings, &marker);
    match settings.analysis {
        AnalysisPlace::Queue => Ok(None),
        AnalysisPlace::Ticket => ticket(forge, &marker, &description).await.map(Some),
        AnalysisPlace::Draft => {
            draft(forge, &decided.triage, &description, settings.max_open, to, now).await
        }
    }
}

/// A crash that was only skipped, or needs no more work, is nothing to open a ticket for.
fn worth_telling(Decided { repro, patch, .. }: &Decided) -> Option<Findings> {
    let findings = repro.findings.updated_by(&patch.findings);
    let is_by_rules =
        matches!(findings.obstacle, Some(Obstacle::ThirdParty | Obstacle::MissingSymbols));
    let is_open = patch.fix.is_none() && repro.status != ReproStatus::AlreadyFixed;
    (is_open && (findings.hypothesis.is_some() || is_by_rules)).then_some(findings)
}

async fn ticket(forge: &dyn Forge, marker: &str, description: &Description) -> Result<String> {
    if let Some(url) = forge.find_ticket(marker).await? {
        return Ok(url);
    }
    match forge.open_ticket(description).await {
        Ok(url) => Ok(url),
        // Creation has no idempotency key: the forge may have acted.
        Err(error) => forge.find_ticket(marker).await.ok().flatten().ok_or(error),
    }
}

async fn draft(
    forge: &dyn Forge,
    triage: &Triage,
    description: &Description,
    max_open: usize,
    to: &Destination<'_>,
    now: Timestamp,
) -> Result<Option<String>> {
    let branch =
        Branch { name: triage.branch() + BRANCH_END, mirror: to.mirror, remote: to.remote };
    let find = async || anyhow::Ok(forge.pull_requests(&branch.name).await?.into_iter().next());
    if let Some(pull) = find().await? {
        return Ok(Some(pull.url));
    }
    if forge.open_branches().await?.iter().filter(|it| is_analysis_branch(it)).count() >= max_open {
        tracing::warn!(
            "{}: `max_open` analyses are open, so this one stays in the queue",
            triage.app
        );
        return Ok(None);
    }
    let target =
        triage.target.as_ref().context("the analysis has no target; set the app's `repo`")?;
    let advice = "a pull request needs a branch as its base; make the app's `target` one";
    let base = target.branch.as_deref().context(advice)?;

    let files = to.mirror.snapshot(&target.commit)?;
    match branch.head()? {
        None => {
            let message = format!("Analysis of crash {}\n\nIt changes no file.\n", triage.crash.id);
            branch.advance(None, &to.mirror.commit(&files, &target.commit, &message, now)?)?;
        }
        // A run was cut short, perhaps on an older target. A person's work is left alone.
        Some(head) if !branch.holds(&head, &files)? => {
            let Some(start) = to.mirror.merge_base(&head, &target.commit)? else { return Ok(None) };
            if !branch.holds(&head, &to.mirror.snapshot(&start)?)? {
                return Ok(None);
            }
        }
        Some(_) => {}
    }
    let pull = match forge.open_draft(&Draft { branch: &branch.name, base, description }).await {
        Ok(pull) => pull,
        Err(error) => find().await.ok().flatten().ok_or(error)?,
    };
    ensure!(
        pull.state != PullState::Ready,
        "{} is ready for review, although crashlane asked for a draft; convert or close it",
        pull.url
    );
    Ok(Some(pull.url))
}
