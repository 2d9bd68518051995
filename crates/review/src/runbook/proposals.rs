//! Candidates from the store: crashlane's own fixes, for any app, that were merged or rejected.

use anyhow::Result;
use crashlane_schema::{
    CommitId, EffectKind, EventKind, Fate, FollowUp, Precedent, PrecedentSource, ProposalStatus,
    Proposed,
};
use crashlane_store::ProposalRecord;

use super::{Candidate, closest, commits::History, likeness::Signs};
use crate::Subject;

/// The candidates, and the commits that they were merged as.
pub fn find(
    Subject { triage: own, fix: own_fix, .. }: Subject<'_>,
    signs: &Signs<'_>,
    earlier: &[ProposalRecord],
    history: &History<'_>,
) -> Result<(Vec<Candidate>, Vec<CommitId>)> {
    let own_place = (own.key(), own_fix.branch(own));
    let compared = earlier.iter().rev().filter_map(|record| {
        let Proposed { triage, patch, proposal, .. } = &record.outcome.body;
        let (fix, proposal) = (patch.fix.as_ref()?, proposal.as_ref()?);
        // A shared proposal is entered under the app that made it, too.
        if proposal.status == ProposalStatus::Shared
            || (triage.key(), proposal.branch.clone()) == own_place
        {
            return None;
        }
        let follow_up = record.follow_up.as_ref()?;
        let likeness = signs.shared_with(&Signs::of(triage, fix));
        Some((likeness, (triage, fix, proposal, follow_up, ending(follow_up)?)))
    });

    let (mut candidates, mut merges) = (Vec::new(), Vec::new());
    for (likeness, (triage, fix, proposal, follow_up, mut ending)) in closest(compared) {
        if let Some(commit) = &follow_up.merged_as {
            ending.extend(history.undoing(commit)?);
            merges.push(commit.clone());
        }
        let precedent = Precedent {
            source: PrecedentSource::Proposal {
                crash: triage.key(),
                branch: proposal.branch.clone(),
                url: proposal.url.clone(),
            },
            title: triage.crash.title(),
            likeness: likeness.words(),
            ending: Some(ending.join(" ")),
        };
        let detail = format!("{}\n{}", fix.summary, fix.diff);
        candidates.push(Candidate::new(precedent, &likeness, &detail));
    }
    Ok((candidates, merges))
}

/// As sentences. `None` while it is open.
fn ending(follow_up: &FollowUp) -> Option<Vec<String>> {
    let fate = match follow_up.fate {
        Fate::Draft | Fate::Ready => return None,
        Fate::Merged => "merged as it was",
        Fate::MergedWithEdits => "merged with edits",
        Fate::Rejected => "rejected",
    };
    let day = follow_up.ended.map(|time| format!(" on {}", time.strftime("%F")));
    let effect = follow_up.effect.as_ref().map(|effect| {
        let outcome = match effect.kind {
            EffectKind::Gone => "the crash was gone",
            EffectKind::Persists => "the crash persisted",
            EffectKind::Moved => "the crash moved elsewhere",
            EffectKind::TooLittleData => "there is too little data to tell whether it worked",
        };
        format!("In {}, {outcome}.", effect.release)
    });
    let relapse = follow_up.has(EventKind::Reopened).then(|| "It was reopened.".to_owned());
    let fate = format!("Its fix was {fate}{}.", day.unwrap_or_default());
    Some([Some(fate), effect, relapse].into_iter().flatten().collect())
}
