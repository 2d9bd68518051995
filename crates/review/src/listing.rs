//! A patch as its readers see it: whole functions, numbered, and none of its author's comments.

use std::{
    collections::{BTreeMap, HashSet},
    ops::Range,
};

use anyhow::{Result, ensure};
use crashlane_agent::variables::FileListing;
use crashlane_checkout::{
    Snapshot,
    syntax::{SourceFile, descendants, is_comment, is_function, walk},
};
use similar::{Algorithm, DiffTag, capture_diff_slices};

const CONTEXT_LINES: usize = 3;
/// Nothing is ever cut, since an assent must cover the whole patch.
const MOST_BYTES: usize = 200_000;
/// What holds code as a function does, such as SwiftUI's `body` or Kotlin's `init`.
const OTHER_BODIES: &[&str] = &[
    "anonymous_initializer",
    "field_declaration",
    "getter",
    "property_declaration",
    "setter",
    "static_initializer",
];
const WITHHELD: &str = "/* … */";

pub struct Listing {
    /// The patched files, with the comments that the patch wrote withheld.
    pub files: Snapshot,
    pub changes: Vec<FileListing>,
}

impl Listing {
    pub fn new(target: &Snapshot, diff: &str) -> Result<Self> {
        let patched = target.apply(diff)?;
        let paths = Vec::from_iter(target.changes_to(&patched)?.into_iter().map(|it| it.path));
        let mut silenced = BTreeMap::new();
        for path in &paths {
            if let Some(source) = patched.source(path)? {
                let text = without_new_comments(&source, target.source(path)?.as_ref());
                if text != source.text() {
                    silenced.insert(path.clone(), text.into_bytes());
                }
            }
        }
        let files = if silenced.is_empty() { patched } else { patched.with_files(&silenced)? };

        let mut changes = Vec::new();
        for path in paths {
            let (old, new) = (target.text(&path)?, files.text(&path)?);
            let is_text = (old.is_some() || new.is_some())
                && !old.iter().chain(&new).any(|text| text.contains('\0'));
            ensure!(is_text, "{path} is not a text file");
            let (old, new) = (old.unwrap_or_default(), new.unwrap_or_default());
            changes.push(FileListing { lines: rows(&old, &new, files.source(&path)?), path });
        }
        let bytes: usize = changes.iter().flat_map(|file| &file.lines).map(String::len).sum();
        ensure!(bytes <= MOST_BYTES, "the code that it changes is over {MOST_BYTES} bytes long");
        Ok(Self { files, changes })
    }
}

/// A comment is where an author would argue its case, or address its reviewer. Lines keep their
/// numbers.
fn without_new_comments(new: &SourceFile, old: Option<&SourceFile>) -> String {
    let known: HashSet<&str> =
        old.into_iter().flat_map(|old| comments(old).map(|range| &old.text()[range])).collect();
    let (mut text, mut copied) = (String::new(), 0);
    for range in comments(new) {
        let comment = &new.text()[range.clone()];
        // To javac, a Unicode escape or a lone carriage return can end a comment and start code.
        let may_hold_code =
            comment.contains("\\u") || comment.trim_end().lines().any(|it| it.contains('\r'));
        if !known.contains(comment) && !may_hold_code {
            text.extend([&new.text()[copied..range.start], WITHHELD]);
            text.extend(comment.matches('\n'));
            copied = range.end;
        }
    }
    text + &new.text()[copied..]
}

fn comments(source: &SourceFile) -> impl Iterator<Item = Range<usize>> {
    let nodes = walk(source.root(), |node| !is_comment(node));
    nodes.filter(|&node| is_comment(node)).map(|node| node.byte_range())
}

/// The changed lines, within the functions that hold them.
fn rows(old: &str, new: &str, source: Option<SourceFile>) -> Vec<String> {
    let (old, new) = (Vec::from_iter(old.lines()), Vec::from_iter(new.lines()));
    let steps = capture_diff_slices(Algorithm::Patience, &old, &new);
    let nodes = source.iter().flat_map(|source| descendants(source.root()));
    let functions: Vec<Range<usize>> = nodes
        .filter(|&node| is_function(node) || OTHER_BODIES.contains(&node.kind()))
        .map(|node| node.start_position().row..node.end_position().row + 1)
        .collect();

    let mut is_shown = vec![false; new.len()];
    for Range { start, end } in
        steps.iter().filter(|step| step.tag() != DiffTag::Equal).map(|step| step.new_range())
    {
        let near = start.saturating_sub(CONTEXT_LINES)..end + CONTEXT_LINES;
        let holders = functions.iter().filter(|it| it.start < end && start < it.end);
        for lines in holders.chain([&near]) {
            is_shown[lines.start.min(new.len())..lines.end.min(new.len())].fill(true);
        }
    }

    let mut rows = Vec::new();
    for step in &steps {
        let is_kept = step.tag() == DiffTag::Equal;
        if !is_kept {
            rows.extend(old[step.old_range()].iter().map(|line| format!("     - {line}")));
        }
        for index in step.new_range() {
            if is_shown[index] {
                let sign = if is_kept { ' ' } else { '+' };
                rows.push(format!("{:>4} {sign} {}", index + 1, new[index]));
            } else if index > 0 && is_shown[index - 1] {
                rows.push("   …".to_owned());
            }
        }
    }
    rows
}
