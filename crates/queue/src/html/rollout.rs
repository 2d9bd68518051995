//! What the page shows of a rollout.

use crashlane_schema::{Rollout, RolloutVerdict};
use minijinja::{Value, context};

use crate::rollout::{account, title, verdict};

pub(super) fn card(rollout: &Rollout, view: usize) -> Value {
    let tone = match rollout.judgement.verdict {
        RolloutVerdict::Advance => "good",
        RolloutVerdict::Hold => "caution",
        RolloutVerdict::Halt => "bad",
        RolloutVerdict::TooLittleData => "plain",
    };
    let parts = account(rollout).into_iter().map(|(label, lines)| context! { label, lines });
    context! {
        view,
        title => title(rollout),
        verdict => context! { tone, text => verdict(rollout) },
        parts => parts.collect::<Vec<_>>(),
    }
}
