//! The digest's list of cascades.

use crashlane_schema::Cascade;
use serde_json::Value;

use super::blocks::{List, linked, paragraph, span, styled};
use crate::{cascades, text::clip};

/// So that one entry fits a message, whatever its texts.
const MOST_STEPS: usize = 6;
const MOST_LEFT: usize = 3;

pub(super) fn list(all: &[&Cascade]) -> List {
    let title = format!("{} ({}): {}", cascades::TITLE, all.len(), cascades::MEANING);
    List { title, entries: all.iter().map(|cascade| entry(cascade)).collect() }
}

fn entry(cascade: &Cascade) -> Value {
    let mut spans = vec![styled("bold", span(&clip(&cascades::title(cascade), 120)))];
    for (step, number) in cascade.steps.iter().zip(1..).take(MOST_STEPS) {
        let name = span(&clip(&step.name(), 60));
        let link = step.url.as_deref().and_then(|url| linked(name.clone(), url));
        let facts = [step.state.label().to_owned()].into_iter().chain(step.remarks());
        let facts = format!(" · {}", clip(&Vec::from_iter(facts).join(" · "), 180));
        spans.extend([span(&format!("\n{number}. ")), link.unwrap_or(name), span(&facts)]);
    }
    let left = cascades::left_to_do(cascade).take(MOST_LEFT);
    spans.extend(left.map(|left| span(&format!("\nLeft to do in {}", clip(&left, 200)))));
    let rest = cascade.steps.len().saturating_sub(MOST_STEPS)
        + cascade.left_to_do.len().saturating_sub(MOST_LEFT);
    spans.extend((rest > 0).then(|| span(&format!("\nand {rest} more: see crashlane queue"))));
    paragraph(spans)
}
