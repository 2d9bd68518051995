//! Finds past crashes in the messages of the commits that fixed them.
//!
//! A message also tells the fix, so nothing but its trace may come out of here.

use std::{collections::HashSet, path::Path, sync::LazyLock};

use anyhow::Result;
use crashlane_checkout::{is_test_path, syntax::Language};
use crashlane_schema::{
    CommitId, Crash,
    Platform::{Android, Ios, Jvm, Macos},
};
use regex::Regex;

use super::{Case, Entry, Report, source::Source};
use crate::{AppChoice, local::choose_app};

/// A sign of a frame, for git and for [`Regex`] alike. The Fetcher has the last word.
const FRAME: &str = r"\.(java|kt|swift|mm?|dart|[jt]sx?) ?(:|line )[0-9]|\((Native Method|Unknown Source|SourceFile)|0x[0-9a-fA-F]{8}|#[0-9]+ +pc ";
/// A line that says what the frames under it are.
const HEADING: &str = r"^[\s>]*(?:(?:Caused by|Fatal Exception|Non-fatal Exception): )?(?:[a-z]\w*\.)+[A-Z][\w$]*(?::|\s*$)|^\s*(?:# (?:Version|Platform): |Exception Type:|Crashed: |Thread \d+.*:\s*$)";
/// A JVM exception, and the start of a frame under it, which may be wrapped.
const THROWN: &str = r"(?:^[\s>]*|:\s+|\x22 )(?:[a-z]\w*\.)+[A-Z][\w$]*(?::|\s*$)";
const AT: &str = r"(?:^[\s>]*|:\s+)at(?:\s*$|\s+\S+\.\S)";
/// In a subject, whatever stands around it.
const NAME: &str = r"\b(?:[a-z]\w*\.)+[A-Z][\w$]*(?:Exception|Error)\b";
const LEAST_FRAMES: usize = 2;
/// A commit to more source files than this does other things too, and any guess would hit one.
const MOST_FILES: usize = 10;
const UNPARSED_SOURCES: &[&str] = &["c", "cc", "cpp", "dart", "js", "jsx", "ts", "tsx"];

impl super::Backtest {
    /// The oldest first.
    pub(super) fn search(&mut self, choice: &AppChoice) -> Result<Vec<Entry>> {
        let (name, mut app) = choose_app(&self.pipeline.config, choice, &[])?;
        let source = self.source(&name, &app)?;
        let head = source.head(&app)?;
        // Frames are only counted here.
        app.symbols.clear();
        // One repository may hold an Android app and an Apple one.
        let is_the_apps = {
            let platform = app.platform.take();
            move |crash: &Crash| match platform {
                Some(Android | Jvm) => !matches!(crash.platform, Ios | Macos),
                Some(Ios | Macos) => !matches!(crash.platform, Android | Jvm),
                _ => true,
            }
        };
        let (mut entries, mut seen) = (Vec::new(), HashSet::new());
        for (commit, message) in source.repo.messages_matching(&head, FRAME)? {
            let report = Report::InMessage(without_prose(&message));
            let has_frames = |crash: &Crash| {
                let frames: usize = crash.stacks.iter().map(|stack| stack.frames.len()).sum();
                frames >= LEAST_FRAMES && is_the_apps(crash)
            };
            // A commit that cannot be read stays, to be skipped by name.
            if self.read(&report, &name, &app, None)?.crashes.iter().any(has_frames)
                && is_a_fix(&source, &commit).unwrap_or(true)
                // A fix that was picked onto another branch counts once.
                && seen.insert(message)
            {
                let (fix, choice) = (commit.to_string(), choice.clone());
                let case = Case { report, fix, choice, tests: Vec::new(), guards: Vec::new() };
                entries.push(Entry { name: commit.short().to_owned(), case: Ok(case) });
            }
        }
        entries.reverse();
        Ok(entries)
    }
}

fn is_a_fix(Source { repo, .. }: &Source, commit: &CommitId) -> Result<bool> {
    let Some(parent) = repo.describe(commit)?.parents.into_iter().next() else { return Ok(false) };
    let changes = repo.snapshot(&parent)?.changes_to(&repo.snapshot(commit)?)?;
    let mut changed = 0;
    for path in changes.iter().map(|change| &change.path) {
        let is_the_apps = is_source(path) && !is_test_path(path);
        changed += usize::from(is_the_apps && repo.text_at(&parent, path)?.is_some());
    }
    Ok((1..=MOST_FILES).contains(&changed))
}

fn is_source(path: &str) -> bool {
    let extension = Path::new(path).extension().and_then(|extension| extension.to_str());
    Language::of_source_or_header(path).is_some()
        || extension.is_some_and(|extension| UNPARSED_SOURCES.contains(&extension))
}

/// The paragraphs that hold a frame, and of the others only the lines that head a trace.
fn without_prose(message: &str) -> String {
    static PATTERNS: LazyLock<[Regex; 5]> = LazyLock::new(|| {
        [FRAME, HEADING, THROWN, AT, NAME].map(|it| Regex::new(it).expect("it is valid"))
    });
    let [frame, heading, thrown, at, name] = &*PATTERNS;
    let (subject, body) = message.split_once('\n').unwrap_or((message, ""));
    let lines: Vec<&str> = body.lines().collect();
    // What follows an exception's name in a subject, or apart from its frames, is its author's own.
    let mut kept = Vec::from_iter(name.find(subject).map(|name| name.as_str()));
    for paragraph in lines.split(|line| line.trim().is_empty()) {
        if paragraph.iter().any(|line| frame.is_match(line)) {
            kept.extend(paragraph);
            continue;
        }
        for line in paragraph.iter().filter(|line| heading.is_match(line)) {
            kept.push(&line[..thrown.find(line).map_or(line.len(), |found| found.end())]);
        }
    }
    // What stands between an exception and its frames would be read as more of its message.
    let last_frame = kept.iter().rposition(|line| at.is_match(line)).unwrap_or_default();
    let (mut is_between, mut places) = (false, 0..);
    kept.retain(|line| {
        let (is_thrown, has_frames_below) =
            (thrown.is_match(line), places.next() < Some(last_frame));
        is_between = (is_between || is_thrown) && has_frames_below && !at.is_match(line);
        is_thrown || !is_between
    });
    kept.join("\n")
}

/// Drops the free text that any reader may have taken for part of a report.
pub(super) fn keep_trace_alone(crash: &mut Crash) {
    let stacks = crash.stacks.iter_mut().map(|stack| &mut stack.message);
    let samples = crash.samples.iter_mut().map(|sample| &mut sample.message);
    for message in stacks.chain(samples).chain([&mut crash.message]).flatten() {
        message.truncate(message.find('\n').unwrap_or(message.len()));
    }
    for sample in &mut crash.samples {
        (sample.custom_keys, sample.logs, sample.breadcrumbs) = Default::default();
    }
    crash.link = None;
}

#[cfg(test)]
mod tests {
    use super::without_prose;

    #[test]
    fn an_exceptions_message_is_kept_only_beside_its_frames() {
        let (thrown, frames) =
            ("java.lang.IllegalStateException", "  at a.B.c(B.java:3)\n  at a.B.d(B.java:9)");
        for message in [
            format!("{thrown}: use modulo in B.java:3\n\n{frames}"),
            format!("Fix {thrown}: use modulo\n{frames}"),
            format!("Fix it\n\n{thrown}: so use modulo.\n\nTrace:\n{frames}"),
        ] {
            assert_eq!(without_prose(&message).replace(":\n", "\n"), format!("{thrown}\n{frames}"));
        }
        for trace in [
            format!("{thrown}: closed\n{frames}"),
            "Crashed: com.example.SyncQueue\n0  Pantry  0x0000000102a4c0 sync() + 4 (Sync.swift:9)"
                .to_owned(),
        ] {
            assert_eq!(without_prose(&format!("Use modulo\n\n{trace}")), trace);
        }
    }
}
