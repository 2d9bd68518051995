//! Gathers the code that a model would otherwise spend requests asking for.

use std::ops::RangeInclusive;

use anyhow::{Context, Result};
use crashlane_checkout::{
    Snapshot,
    syntax::{Function, SourceFile, descendants, is_comment, is_function, is_type, lines, walk},
};
use crashlane_proof::Rig;
use crashlane_schema::{Bucket, Evidence, Excerpt, Location, Span, Triage};

use crate::nearest_test;

type Lines = RangeInclusive<u32>;

const MAX_CALLERS: usize = 5;
const MAX_SUSPECTS: usize = 2;
const MAX_DIFF_LINES: usize = 60;
/// A longer function is cut to this many lines around its frame.
const FAILING_FUNCTION_LINES: u32 = 90;
const CALLER_LINES: u32 = 40;
/// For a function that the failing code calls, a field, or a doc comment.
const SUPPORTING_LINES: usize = 16;
const MAX_CALLEES: usize = 3;
const MAX_LINE_BYTES: usize = 400;

/// `rig` says where a test would go; with none, no test is to be written.
pub fn gather(
    triage: &Triage,
    files: &Snapshot,
    rig: Option<&Rig>,
    hint: Option<&str>,
) -> Result<Evidence> {
    let site = triage.focus().context("the crash has no place in the code")?;
    let mut frames: Vec<&Location> =
        [site].into_iter().chain(triage.callers.iter().take(MAX_CALLERS)).collect();
    let on_stack = frames.len();
    // The top frame is often not the bug.
    let suspects = triage.suspects.iter().map(|suspect| &suspect.location);
    let is_unseen = |suspect: &&Location| frames.iter().all(|frame| frame.path != suspect.path);
    frames.extend(Vec::from_iter(suspects.take(MAX_SUSPECTS).filter(is_unseen)));

    let mut code: Vec<Excerpt> = Vec::new();
    for frame in &frames {
        if code.iter().any(|excerpt| excerpt.path == frame.path) {
            continue;
        }
        let in_file = frames.iter().filter(|other| other.path == frame.path);
        let Some(source) = files.source(&frame.path)? else {
            let Some(text) = files.text(&frame.path)? else { continue };
            let window = |line: u32| line.saturating_sub(CALLER_LINES / 2).max(1)..=line + 5;
            code.push(excerpt(&frame.path, &text, in_file.map(|it| window(it.line)).collect()));
            continue;
        };
        let wanted = in_file.flat_map(|&frame| match frame == site {
            true => failing_code(&source, frame.line),
            false => around(&source, frame.line, CALLER_LINES),
        });
        code.push(excerpt(&frame.path, source.text(), wanted.collect()));
    }
    let mut evidence = Evidence { code, hint: hint.map(String::from), ..Evidence::default() };
    if let Some(rig) = rig {
        evidence.test_home = rig.test_home(files, &site.path)?;
        (evidence.nearest_test, evidence.new_test_path) =
            nearest_test::find(&frames[..on_stack], files, evidence.test_home.as_ref())?;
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
    let paths: Vec<&str> = evidence.code.iter().map(|file| file.path.as_str()).collect();
    let functions: Vec<&str> = frames.iter().filter_map(|it| it.function.as_deref()).collect();
    let diff = |from: &Snapshot, to: &Snapshot| {
        let diff = from.functions_diff(to, &paths, &functions)?;
        let lines: Vec<&str> = diff.lines().take(MAX_DIFF_LINES).map(clip).collect();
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

/// The failing function with its contract, the fields that it uses and the helpers that it calls.
fn failing_code(source: &SourceFile, line: u32) -> Vec<Lines> {
    let mut wanted = around(source, line, FAILING_FUNCTION_LINES);
    let Some(function) = source.function_at(line) else { return wanted };
    let is_short = |lines: &Lines| lines.clone().count() <= SUPPORTING_LINES;
    wanted.extend(
        function.node.prev_sibling().filter(|&node| is_comment(node)).map(lines).filter(is_short),
    );

    let used = source.tokens(function.node);
    let members = walk(source.root(), |node| !is_function(node));
    let fields =
        members.filter(|node| matches!(node.kind(), "field_declaration" | "property_declaration"));
    let is_used = |field| {
        let name = descendants(field).find_map(|node| match node.kind() {
            "variable_declarator" | "variable_declaration" => source.name_of(node),
            "pattern" => Some(source.text_of(node)),
            _ => None,
        });
        name.is_some_and(|name| used.contains(&name))
    };
    wanted.extend(fields.filter(|&field| is_used(field)).map(lines).filter(is_short));

    // The type's own line says how to name and build it.
    let owners = walk(source.root(), |node| lines(node).contains(&line))
        .filter(|&node| is_type(node) && lines(node).contains(&line));
    wanted.extend(
        owners
            .map(|owner| *lines(owner.child_by_field_name("name").unwrap_or(owner)).start())
            .map(|line| line..=line),
    );

    let is_callee = |other: &Function<'_>| {
        other.name != function.name && used.windows(2).any(|words| words == [other.name, "("])
    };
    let callees = source.functions().into_iter().filter(is_callee).map(|callee| callee.lines);
    wanted.extend(callees.filter(is_short).take(MAX_CALLEES));
    wanted
}

/// The function at `line`; if it is too long, its opening and the lines that lead up to `line`.
fn around(source: &SourceFile, line: u32, most: u32) -> Vec<Lines> {
    let (first, last) = match source.function_at(line) {
        Some(function) => function.lines.into_inner(),
        None => (line.saturating_sub(5).max(1), line + 5),
    };
    if last - first < most {
        return vec![first..=last];
    }
    let start = line.saturating_sub(most * 2 / 3).max(first);
    vec![first..=first + 1, start..=(start + most).min(last)]
}

/// The wanted lines in order, with those that nearly touch joined.
pub fn excerpt(path: &str, text: &str, mut wanted: Vec<Lines>) -> Excerpt {
    wanted.sort_by_key(|lines| *lines.start());
    let all: Vec<&str> = text.lines().collect();
    let is_blank =
        |number: u32| all.get(number as usize - 1).is_some_and(|line| line.trim().is_empty());
    let mut joined: Vec<(u32, u32)> = Vec::new();
    for (first, last) in wanted.into_iter().map(Lines::into_inner) {
        match joined.last_mut() {
            Some((_, end)) if (*end + 1..first).all(is_blank) => *end = last.max(*end),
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
