//! Finds the existing test that shows how this code is tested, and where a new one belongs.

use anyhow::Result;
use crashlane_checkout::{
    Snapshot, file_stem, is_test_path,
    syntax::{Function, SourceFile, descendants, is_jvm_source, lines},
};
use crashlane_schema::{Excerpt, Location};

use crate::evidence::excerpt;

const MAX_CANDIDATES: usize = 20;
const MAX_EXAMPLE_LINES: usize = 25;

/// A sample of the nearest test, and a free path beside it. `frames` starts with the crash's own.
pub fn find(
    frames: &[&Location],
    files: &Snapshot,
    _home: Option<&crashlane_schema::TestHome>,
) -> Result<(Option<Excerpt>, Option<String>)> {
    let Some(site) = frames.first() else { return Ok((None, None)) };
    // Instrumented tests need a device.
    let is_unit_test =
        |path: &&str| is_test_path(path) && is_jvm_source(path) && !path.contains("/androidTest");
    let mut candidates: Vec<&str> = files.paths()?.filter(is_unit_test).collect();
    candidates.sort_by_cached_key(|path| distance(path, frames));

    for path in candidates.into_iter().take(MAX_CANDIDATES) {
        if let Some(sample) = files.source(path)?.and_then(|source| sample(path, &source, frames)) {
            return Ok((Some(sample), Some(free_path(path, site, files)?)));
        }
    }
    let mirrored =
        site.path.contains("src/main/").then(|| site.path.replacen("src/main/", "src/test/", 1));
    Ok((None, mirrored.map(|path| free_path(&path, site, files)).transpose()?))
}

/// Smaller is nearer: the crash's module first, then a test named after a frame's file, then the
/// closest package.
fn distance(path: &str, frames: &[&Location]) -> (bool, usize, usize, usize) {
    let module = |path: &str| path.find("src/").unwrap_or(0);
    let site = frames[0].path.as_str();
    let is_elsewhere = path[..module(path)] != site[..module(site)];
    let subject = file_stem(path)
        .trim_start_matches("Test")
        .trim_end_matches("Tests")
        .trim_end_matches("Test");
    let named_after = frames.iter().position(|frame| file_stem(&frame.path) == subject);
    let foreign_folders =
        site.split('/').filter(|name| !path.split('/').any(|other| other == *name)).count();
    (is_elsewhere, named_after.unwrap_or(usize::MAX), foreign_folders, path.len())
}

/// The package, one short test that enters the code as the crash did, and the imports it needs.
fn sample(path: &str, source: &SourceFile, frames: &[&Location]) -> Option<Excerpt> {
    let entry_points: Vec<&str> =
        frames.iter().filter_map(|frame| frame.function.as_deref()?.rsplit('.').next()).collect();
    let tests = source.functions().into_iter().filter(|function| {
        source.tokens(function.node).windows(2).any(|words| words == ["@", "Test"])
    });
    let rank = |test: &Function<'_>| {
        let length = test.lines.clone().count();
        let is_unrelated =
            !source.tokens(test.node).iter().any(|token| entry_points.contains(token));
        (length > MAX_EXAMPLE_LINES, is_unrelated, length)
    };
    let example = tests.min_by_key(rank)?;
    let used = source.tokens(example.node);
    let is_needed = |node| match source.tokens(node)[..] {
        ["package", ..] => true,
        ["import", .., name, ";"] | ["import", .., name] => {
            name.ends_with('*') || used.contains(&name)
        }
        _ => false,
    };
    let is_header = |kind: &str| {
        matches!(
            kind,
            "package_declaration" | "package_header" | "import_declaration" | "import_header"
        )
    };
    let headers =
        descendants(source.root()).filter(|&node| is_header(node.kind()) && is_needed(node));
    let first_lines = headers.map(|node| *lines(node).start()).map(|line| line..=line);
    let (first, last) = example.lines.clone().into_inner();
    let shown = first..=last.min(first + MAX_EXAMPLE_LINES as u32);
    Some(excerpt(path, source.text(), first_lines.chain([shown]).collect()))
}

/// Named after the failing function, so that two fixes in one class do not collide.
fn free_path(neighbour: &str, site: &Location, files: &Snapshot) -> Result<String> {
    let folder = &neighbour[..neighbour.rfind('/').map_or(0, |slash| slash + 1)];
    let extension = neighbour.rsplit('.').next().unwrap_or_default();
    let class = file_stem(&site.path);
    let method = site
        .function
        .as_deref()
        .and_then(|name| name.rsplit('.').next())
        .filter(|&name| name != class);
    let mut letters = method.unwrap_or_default().chars().filter(char::is_ascii_alphanumeric);
    let method: String =
        letters.next().map(|first| first.to_ascii_uppercase()).into_iter().chain(letters).collect();
    let mut path = format!("{folder}{class}{method}CrashTest.{extension}");
    for number in 2.. {
        if !files.has_entry(&path)? {
            break;
        }
        path = format!("{folder}{class}{method}Crash{number}Test.{extension}");
    }
    Ok(path)
}
