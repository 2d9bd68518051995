//! Android's, Flutter's and React Native's reports.
//!
//! One log may hold all of them, along with much that other code caught and printed. So each
//! reader here says how sure its finds are, and only the surest are crashes.

pub(super) mod acra;
mod anr;
mod jvm;
mod script;
mod tombstone;

use std::{borrow::Cow, ops::Range};

use crashlane_trace::TooLarge;

use super::Found;

struct Candidate {
    found: Found,
    certainty: Certainty,
    /// The lines of its message. A trace that is quoted there is no crash of its own.
    message: Range<usize>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Certainty {
    /// Frames under no heading.
    Fragment,
    /// A log printed it.
    Printed,
    /// A log tells of it, but the report itself would say more.
    Announced,
    /// The text says that it is a crash, or is a report of nothing else.
    Stated,
}

impl Found {
    fn with(self, certainty: Certainty) -> Candidate {
        Candidate { found: self, certainty, message: 0..0 }
    }
}

pub(super) fn crashes(text: &str) -> Result<Vec<Found>, TooLarge> {
    let text = without_attached_logs(text);
    let (mut found, text) = acra::take_lists(&text)?;
    let mut candidates = Vec::new();
    for reader in [jvm::crashes, anr::crashes, tombstone::crashes, script::dart, script::javascript]
    {
        candidates.extend(reader(&text)?);
    }
    candidates.sort_by_key(|candidate| candidate.found.line);
    let mut messages: Vec<_> = candidates.iter().map(|one| one.message.clone()).collect();
    messages.retain(|lines| !lines.is_empty());
    messages.sort_by_key(|lines| lines.start);
    candidates.retain(|Candidate { found, .. }| {
        let above = messages.partition_point(|lines| lines.start <= found.line);
        !messages[..above].last().is_some_and(|lines| lines.contains(&found.line))
    });

    let stated = (!found.is_empty()).then_some(Certainty::Stated);
    let surest = stated.or(candidates.iter().map(|candidate| candidate.certainty).max());
    candidates.retain(|candidate| Some(candidate.certainty) == surest);
    found.extend(candidates.into_iter().map(|candidate| candidate.found));
    Ok(found)
}

/// xCrash ends a report with the log, which repeats the crash, and with the other threads.
fn without_attached_logs(text: &str) -> Cow<'_, str> {
    const MAKER: &str = "Tombstone maker:";
    if !text.contains(MAKER) {
        return Cow::Borrowed(text);
    }
    let (mut in_report, mut in_log) = (false, false);
    let kept = text.lines().flat_map(|line| {
        in_report |= line.contains(MAKER);
        in_log = !line.contains(MAKER) && (in_log || (in_report && line.ends_with("logcat:")));
        [if in_log { "" } else { line }, "\n"]
    });
    Cow::Owned(kept.collect())
}
