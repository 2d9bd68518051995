//! Finds past crashes in the messages of the commits that fixed them.
//!
//! A message also tells the fix, so nothing but its trace may come out of here.

use std::{collections::HashSet, path::Path, sync::LazyLock};

use anyhow::Result;
use crashlane_checkout::{is_test_path, syntax::Language};
use crashlane_schema::{CommitId, Crash};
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
const LEAST_FRAMES: usize = 2;
/// A commit to more source files than this does other things too, and any guess would hit one.
const MOST_FILES: usize = 10;
const UNPARSED_SOURCES: &[&str] = &["c", "cc", "cpp", "dart", "js", "jsx", "ts", "tsx"];

impl super::Backtest {
    /// The newest first.
    pub(super) fn search(&mut self, choice: &AppChoice) -> Result<Vec<Entry>> {
        let (name, mut app) = choose_app(&self.pipeline.config, choice, &[])?;
        let source = self.source(&name, &app)?;
        let head = source.head(&app)?;
        // Frames are only counted here.
        app.symbols.clear();
        let (mut entries, mut seen) = (Vec::new(), HashSet::new());
        for (commit, message) in source.repo.messages_matching(&head, FRAME)? {
            let report = Report::InMessage(without_prose(&message));
            let has_frames = |crash: &Crash| {
                crash.stacks.iter().map(|stack| stack.frames.len()).sum::<usize>() >= LEAST_FRAMES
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
    static PATTERNS: LazyLock<[Regex; 4]> = LazyLock::new(|| {
        [FRAME, HEADING, THROWN, AT].map(|it| Regex::new(it).expect("it is valid"))
    });
    let [frame, heading, thrown, at] = &*PATTERNS;
    let lines: Vec<&str> = message.lines().collect();
    let mut kept: Vec<&str> = Vec::new();
    for (index, paragraph) in lines.split(|line| line.trim().is_empty()).enumerate() {
        let headings = paragraph.iter().copied().filter(|line| heading.is_match(line));
        if paragraph.iter().any(|line| frame.is_match(line)) {
            kept.extend(paragraph);
        } else if index == 0 {
            // What follows an exception's name in a subject is its author's own.
            kept.extend(headings.filter_map(|line| line.split(':').next()));
        } else {
            kept.extend(headings);
        }
    }
    // What stands between an exception and its frames would be read as more of its message.
    let mut is_between = false;
    kept.retain(|line| {
        let is_thrown = thrown.is_match(line);
        is_between = (is_between || is_thrown) && !at.is_match(line);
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
