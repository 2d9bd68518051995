//! Cascades, for the queue and for one crash's story.

use crashlane_schema::{BuildResult, Cascade};

use super::{
    MOST_ITEMS,
    screen::{Screen, Tone},
    write_rest,
};
use crate::{cascades, text::clip};

pub(super) fn write_cascades(screen: &mut Screen, all: &[Cascade]) {
    if all.is_empty() {
        return;
    }
    screen.gap();
    let title = format!("{} ({})", cascades::TITLE, all.len());
    screen.heading((Tone::Caution, &title), cascades::MEANING);
    for cascade in all.iter().take(MOST_ITEMS) {
        screen.line(2, &[(Tone::Strong, &clip(&cascades::title(cascade), screen.width() - 2))]);
        for (step, number) in cascade.steps.iter().zip(1..) {
            let name = format!("{number}. {}", step.name());
            let place = cascades::place(step).unwrap_or_default();
            let state = step.state.label();
            screen.line(4, &[(Tone::Plain, &name), (Tone::Faint, state), (Tone::Plain, place)]);
            let has_failed = step.build.as_ref().is_some_and(|it| it.result == BuildResult::Failed);
            let tone = if has_failed { Tone::Bad } else { Tone::Faint };
            step.remarks().for_each(|remark| screen.paragraph(7, tone, &remark));
        }
        screen.fields(4, "To do", &Vec::from_iter(cascades::left_to_do(cascade)));
    }
    write_rest(screen, all.len(), MOST_ITEMS);
}
