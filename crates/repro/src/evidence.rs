//! Gathers the code that a model would otherwise spend requests asking for.

use std::{collections::BTreeSet, ops::RangeInclusive};

use anyhow::{Context, Result};
use crashlane_checkout::{Snapshot, syntax::Language};
use crashlane_proof::Rig;
use crashlane_schema::{Bucket, Evidence, Excerpt, Location, STACK_OVERFLOW, Span, Stack, Triage};

use crate::{nearest_test, trail};

type Lines = RangeInclusive<u32>;

const MAX_CALLERS: usize = 5;
const MAX_SUSPECTS: usize = 2;
const MAX_DIFF_LINES: usize = 60;
/// A longer run of new lines is cut short, as they are shown with the code.
const MAX_ADDED_LINES: usize = 6;
/// Shown above a frame in a language that crashlane does not parse.
const UNPARSED_LINES: u32 = 20;
const MAX_LINE_BYTES: usize = 400;

/// `rig` says where a test would go; with none, no test is to be written.
pub fn gather(
    triage: &Triage,
    files: &Snapshot,
    rig: Option<&Rig>,
    hint: Option<&str>,
) -> Result<Evidence> {
    let site = triage.focus().context("the crash has no place in the code")?;
    let stack = Vec::from_iter([site].into_iter().chain(triage.callers.iter().take(MAX_CALLERS)));
    // The top frame is often not the bug.
    let suspects = triage.suspects.iter().map(|suspect| &suspect.location);
    let is_unseen = |suspect: &&Location| stack.iter().all(|frame| frame.path != suspect.path);
    let suspects = Vec::from_iter(suspects.take(MAX_SUSPECTS).filter(is_unseen));
    let frames = [&stack[..], &suspects].concat();

    let cycle = triage.crash.app_stack().map_or(&[][..], Stack::main_cycle);
    let is_overflow = triage
        .crash
        .app_stack()
        .is_some_and(|it| it.exception_type.as_deref() == Some(STACK_OVERFLOW));
    let clues = trail::Clues {
        message: triage.crash.message.as_deref().unwrap_or_default(),
        cycle: cycle.iter().filter(|frame| is_overflow && frame.in_app).count(),
        is_cut: triage.callers.len() > MAX_CALLERS,
    };
    let mut wanted = trail::follow(&stack, &suspects, &clues, files)?;
    for frame in frames.iter().filter(|frame| Language::of_source_or_header(&frame.path).is_none())
    {
        let window = frame.line.saturating_sub(UNPARSED_LINES).max(1)..=frame.line + 5;
        match wanted.iter_mut().find(|(path, _)| *path == frame.path) {
            Some((_, lines)) => lines.extend(window),
            None => wanted.push((frame.path.clone(), window.collect())),
        }
    }
    wanted.sort_by_key(|(path, _)| *path != site.path);
    let mut code = Vec::new();
    for (path, lines) in wanted {
        let lines = lines.into_iter().map(|line| line..=line).collect();
        code.extend(files.text(&path)?.map(|text| excerpt(&path, &text, lines)));
    }
    let mut evidence = Evidence { code, hint: hint.map(String::from), ..Evidence::default() };
    if let Some(rig) = rig {
        evidence.test_home = rig.test_home(files, &site.path)?;
        (evidence.nearest_test, evidence.new_test_path) =
            nearest_test::find(&stack, files, evidence.test_home.as_ref())?;
    }
    add_history(&mut evidence, triage, &frames, files)?;
    Ok(evidence)
}

/// What answers "why now?", and "is it still there?".
fn add_history(
    evidence: &mut Evidence,
    triage: &Triage,
    frames: &[&Location],
    files: &Snapshot,
) -> Result<()> {
    let paths = Vec::from_iter(BTreeSet::from_iter(frames.iter().map(|it| it.path.as_str())));
    let functions: Vec<&str> = frames.iter().filter_map(|it| it.function.as_deref()).collect();
    let diff = |from: &Snapshot, to: &Snapshot| {
        let diff = from.functions_diff(to, &paths, &functions)?;
        let all = Vec::from_iter(diff.lines().map(clip));
        let runs = all.chunk_by(|a, b| a.starts_with('+') && b.starts_with('+'));
        let lines = runs.flat_map(|run| match run.len() {
            ..=MAX_ADDED_LINES => run.to_vec(),
            length => vec![run[0], "+ …", run[length - 1]],
        });
        let lines: Vec<&str> = lines.take(MAX_DIFF_LINES).collect();
        anyhow::Ok((!lines.is_empty()).then(|| lines.join("\n")))
    };
    let repo = files.repo();
    // Another machine may have triaged it, with more history than this one has.
    let files_at = |commit| repo.snapshot(commit).ok();
    if let Some(shipped) = triage.shipped.as_ref().and_then(files_at) {
        evidence.since_release = diff(&shipped, files)?;
    }
    if let (Bucket::Regression, Some(suspect)) = (triage.bucket, triage.suspect_commits.first())
        && let Some(after) = files_at(&suspect.commit)
        && let Some(parent) = repo.describe(&suspect.commit)?.parents.first()
    {
        evidence.suspect_change = diff(&repo.snapshot(parent)?, &after)?;
    }
    Ok(())
}

fn clip(line: &str) -> &str {
    &line[..line.floor_char_boundary(MAX_LINE_BYTES)]
}

/// The wanted lines in order, with those that nearly touch joined.
pub fn excerpt(path: &str, text: &str, mut wanted: Vec<Lines>) -> Excerpt {
    wanted.sort_by_key(|lines| *lines.start());
    let all: Vec<&str> = text.lines().collect();
    let is_slight =
        |number: u32| all.get(number as usize - 1).is_some_and(|line| line.trim().len() <= 1);
    let mut joined: Vec<(u32, u32)> = Vec::new();
    for (first, last) in wanted.into_iter().map(Lines::into_inner) {
        match joined.last_mut() {
            Some((_, end)) if (*end + 1..first).all(is_slight) => *end = last.max(*end),
            _ => joined.push((first, last)),
        }
    }
    let span = |(first_line, last_line): (u32, u32)| {
        let lines =
            all.iter().take(last_line as usize).skip((first_line as usize).saturating_sub(1));
        let lines: Vec<&str> = lines.copied().map(clip).collect();
        Span { first_line, last_line, text: lines.join("\n") }
    };
    Excerpt { path: path.to_owned(), spans: joined.into_iter().map(span).collect() }
}
