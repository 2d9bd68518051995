//! What `cascades.html` may know.

use crashlane_schema::{BuildResult, Cascade, CascadeStep, StepState};
use minijinja::{Value, context};

use crate::{cascades, text::web_link};

pub(super) fn section(all: &[Cascade]) -> Value {
    let each = all.iter().map(|cascade| {
        context! {
            title => cascades::title(cascade),
            steps => Vec::from_iter(cascade.steps.iter().map(step)),
            left => Vec::from_iter(cascades::left_to_do(cascade)),
        }
    });
    context! { title => cascades::TITLE, meaning => cascades::MEANING, all => Vec::from_iter(each) }
}

fn step(step: &CascadeStep) -> Value {
    let has_failed = step.build.as_ref().is_some_and(|it| it.result == BuildResult::Failed);
    let tone = match step.state {
        StepState::Merged => "good",
        StepState::Open | StepState::HandsOff if has_failed => "bad",
        StepState::Rejected | StepState::Withdrawn => "caution",
        _ => "plain",
    };
    context! {
        name => step.name(),
        tag => context! { tone, text => step.state.label() },
        link => step.url.as_deref().and_then(web_link),
        file => step.description_file.as_deref(),
        remarks => Vec::from_iter(step.remarks()).join(" "),
    }
}
