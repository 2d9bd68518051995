//! What is made of a case's reruns: its side of the comparison, and a new record.

use crashlane_queue::{Attempt, ReplayedCase};
use crashlane_schema::{Decided, Payload};
use serde_json::json;

use super::{
    case::{Case, stage_of},
    difference::{Difference, differences, gap, prompts},
    rerun::Rerun,
    setup::Setup,
};

pub(super) fn compared(name: String, setup: &Setup<'_>, reruns: &[Rerun]) -> ReplayedCase {
    let Setup { case, first_stage, .. } = setup;
    let before = &case.payload.body;
    let found = Vec::from_iter(reruns.iter().map(|rerun| first_difference(setup, rerun)));
    let difference = found.iter().flatten().next().cloned();

    let shown = |steps| if difference.is_some() { prompts(steps) } else { Vec::new() };
    let old_prompts = shown(&case.steps);
    let kept = old_prompts.iter().filter(|prompt| stage_of(&prompt.agent) < *first_stage);
    let mut after = Vec::new();
    for (Rerun { work, played, .. }, found) in reruns.iter().zip(&found) {
        let work = match found {
            None => Some(before),
            Some(_) => work.as_ref().filter(|_| played.gap.is_none()),
        };
        let prompts = kept.clone().cloned().chain(shown(&played.steps)).collect();
        after.extend(work.map(|work| Attempt { work: work.clone(), prompts }));
    }
    ReplayedCase {
        name,
        run: case.payload.run.clone(),
        fate: case.fate,
        expected: case.expected.clone(),
        before: Attempt { work: before.clone(), prompts: old_prompts },
        after,
        difference,
    }
}

fn first_difference(setup: &Setup<'_>, Rerun { work, played, .. }: &Rerun) -> Option<String> {
    let before = &setup.case.payload.body;
    // Even with a gap: a review that failed then is not on record, and fails in the same words.
    if work.as_ref() == Some(before) {
        return None;
    } else if let Some((kind, request)) = &played.gap {
        return Some(gap(*kind, request, &setup.case.steps));
    }
    let (before, after) = (json!(before), json!(work));
    let mut found = differences("", &before, &after);
    found.retain(|it| !it.is_added && !it.is_only_in_hashes());
    let is_label = |it: &&Difference<'_>| {
        [".model.prompt_version", ".model.seconds"].iter().any(|end| it.path.ends_with(end))
    };
    // The prompts that changed are none that this crash was sent, so it has the replies that it had.
    let is_untouched = !played.has_new_reply && !setup.keeps.prompts;
    let label = found.first().filter(|_| !is_untouched);
    found.iter().find(|it| !is_label(it)).or(label).map(Difference::text)
}

/// The rerun as a case of its own, which replays exactly under today's settings. `None` if it ends
/// worse than expected, and so must not replace the record.
pub(super) fn recorded(Setup { case, settings, .. }: &Setup<'_>, rerun: &Rerun) -> Option<Case> {
    let (old, work) = (&case.payload, rerun.work.clone()?);
    if case.expected.as_ref().is_some_and(|expected| !expected.is_met_by(&work)) {
        return None;
    }
    let diff = |work: &Decided| work.patch.fix.as_ref().map(|fix| fix.diff.clone());
    Some(Case {
        fate: case.fate.filter(|_| diff(&old.body) == diff(&work)),
        payload: Payload::new(old.run.clone(), old.time, settings.clone(), work),
        steps: rerun.played.steps.clone(),
        was_read_before: false,
        expected: case.expected.clone(),
    })
}
