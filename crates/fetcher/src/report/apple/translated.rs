//! A translated report holds its crash twice: as text, and under `Full Report` as JSON.

use crashlane_trace::paste;

use super::fields;
use crate::{event::Event, report::Found};

/// A rule, the `.ips` header and empty lines stand between the heading and the JSON body.
const MOST_LINES_BETWEEN: usize = 24;

/// Makes one event of each such pair. `found` is in the order of `text`.
pub fn merge(text: &str, found: &mut Vec<Found>) {
    if !text.contains("Full Report") {
        return;
    }
    let headings = paste::lines(text).filter(|line| line.unmarked() == "Full Report");
    let headings: Vec<usize> = headings.map(|line| line.number).collect();
    found.dedup_by(|full, translated| {
        let heading = headings[..headings.partition_point(|&line| line < full.line)].last();
        let times = full.event.details.time.zip(translated.event.details.time);
        let is_pair = times.is_none_or(|(ours, theirs)| ours.as_second() == theirs.as_second())
            && heading.is_some_and(|&line| {
                translated.line < line && full.line - line <= MOST_LINES_BETWEEN
            });
        if is_pair {
            combine(&mut translated.event, &mut full.event);
        }
        is_pair
    });
}

/// The JSON says more, but it is the part that gets cut short.
fn combine(kept: &mut Event, other: &mut Event) {
    let placed = |event: &Event| {
        let frames = event.stacks.iter().flat_map(|stack| &stack.frames);
        frames.filter(|frame| frame.library_id.is_some()).count()
    };
    if placed(other) >= placed(kept).max(1) {
        std::mem::swap(kept, other);
    }
    let (ours, theirs) = (&mut kept.details, &mut other.details);
    ours.session = ours.session.take().or(theirs.session.take());
    ours.device = ours.device.take().or(theirs.device.take());
    let names_exception = other.exception_type().is_some_and(|name| fields::fault(name).is_none());
    if let (true, [ours], [theirs]) = (names_exception, &mut kept.stacks[..], &mut other.stacks[..])
    {
        ours.exception_type = theirs.exception_type.take();
        ours.message = theirs.message.take().or(ours.message.take());
    }
}
