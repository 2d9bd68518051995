//! Gathers the code that a model would otherwise spend requests asking for.

use std::ops::RangeInclusive;

use anyhow::Result;
use crashlane_checkout::{
    Snapshot,
    syntax::{Function, SourceFile, descendants, is_comment, is_function, is_type, lines, walk},
};
use crashlane_schema::{Evidence, Excerpt, Location, Span, Triage};

use crate::nearest_test;

type Lines = RangeInclusive<u32>;

const MAX_CALLERS: usize = 5;
/// A longer function is cut to this many lines around its frame.
const FAILING_FUNCTION_LINES: u32 = 90;
const CALLER_LINES: u32 = 40;
/// For a function that the failing code calls, a field, or a doc comment.
const SUPPORTING_LINES: usize = 16;
const MAX_CALLEES: usize = 3;
const MAX_LINE_BYTES: usize = 400;

pub fn gather(
    triage: &Triage,
    site: &Location,
    files: &Snapshot,
    hint: Option<&str>,
) -> Result<Evidence> {
    let frames: Vec<&Location> =
        [site].into_iter().chain(triage.callers.iter().take(MAX_CALLERS)).collect();
    let mut code: Vec<Excerpt> = Vec::new();
    for frame in &frames {
        if code.iter().any(|excerpt| excerpt.path == frame.path) {
            continue;
        }
        let Some(source) = files.source(&frame.path)? else { continue };
        let in_file = frames.iter().filter(|other| other.path == frame.path);
        let wanted = in_file.flat_map(|&frame| match frame == site {
            true => failing_code(&source, frame.line),
            false => around(&source, frame.line, CALLER_LINES),
        });
        code.push(excerpt(&frame.path, source.text(), wanted.collect()));
    }
    let (nearest_test, new_test_path) = nearest_test::find(&frames, files)?;
    Ok(Evidence { code, nearest_test, new_test_path, hint: hint.map(String::from) })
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
        let name = descendants(field)
            .find(|node| matches!(node.kind(), "variable_declarator" | "variable_declaration"));
        name.and_then(|node| source.name_of(node)).is_some_and(|name| used.contains(&name))
    };
    wanted.extend(fields.filter(|&field| is_used(field)).map(lines).filter(is_short));

    // The type's own line says how to name and build it.
    let owners =
        descendants(source.root()).filter(|&node| is_type(node) && lines(node).contains(&line));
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
        let lines: Vec<&str> =
            lines.map(|line| &line[..line.floor_char_boundary(MAX_LINE_BYTES)]).collect();
        Span { first_line, last_line, text: lines.join("\n") }
    };
    Excerpt { path: path.to_owned(), spans: joined.into_iter().map(span).collect() }
}
