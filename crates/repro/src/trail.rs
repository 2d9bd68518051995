//! The code that a reader of the stack would open next: the functions on it, and then where the
//! values on their lines come from, the likeliest first, until the room is used up.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use crashlane_checkout::{
    Snapshot, file_stem, is_test_path,
    syntax::{Function, Language, SourceFile, ancestors, is_comment, is_type, lines},
};
use crashlane_schema::Location;

use crate::slice::{Slice, Use, is_changed, is_declared, words};

/// For all that is not on the stack. A request for more costs about as much as 2,500 bytes do.
const ROOM_BYTES: usize = 3600;
/// A longer function is cut to the lines that bear on its frame: the first frame's, the next
/// one's, and any other's.
const WHOLE_FRAME_LINES: [usize; 3] = [70, 36, 14];
const WHOLE_CALLEE_LINES: usize = 45;
/// For a callee that gave the value which the message names.
const WHOLE_SOURCE_LINES: usize = 70;
const WHOLE_WRITER_LINES: usize = 16;
const DOC_LINES: usize = 12;
/// A field that more functions change than this points to none of them.
const MOST_WRITERS: usize = 7;
const MOST_RELATED_FILES: usize = 16;
const LEAST_WEIGHT: f32 = 0.32;

type Lines = BTreeSet<u32>;

/// Lines of one file that are shown together or not at all.
struct Lead {
    weight: f32,
    file: usize,
    lines: Lines,
}

struct File {
    path: String,
    source: SourceFile,
}

/// What the report says besides its frames.
#[derive(Default)]
pub struct Clues<'a> {
    /// The exception's.
    pub message: &'a str,
    /// How many of the first frames call each other without end.
    pub cycle: usize,
    /// The app's stack goes on beyond the frames given.
    pub is_cut: bool,
}

/// The lines to show of each file that crashlane can parse, with the files of `stack` first.
pub fn follow(
    stack: &[&Location],
    suspects: &[&Location],
    clues: &Clues<'_>,
    snapshot: &Snapshot,
) -> Result<Vec<(String, Lines)>> {
    let files = related_files(stack, suspects, snapshot)?;
    let find = |place: &Location| files.iter().position(|file| file.path == place.path);
    let mut shown = BTreeMap::<usize, Lines>::new();
    let mut leads = Vec::new();
    let frames = Vec::from_iter(stack.iter().filter_map(|it| Some((find(it)?, it.line))));
    let named = BTreeSet::from_iter(clues.message.split(|c: char| !c.is_alphanumeric()));
    let mut spare_lines = 0;
    for (depth, &(file, line)) in frames.iter().enumerate() {
        let (source, shown) = (&files[file].source, shown.entry(file).or_default());
        let Some(function) = source.function_at(line) else {
            shown.extend(line.saturating_sub(8).max(1)..=line + 4);
            continue;
        };
        let slice = Slice::of(source, &function, line);
        let most = WHOLE_FRAME_LINES[if depth < clues.cycle { 0 } else { depth.min(2) }];
        shown.extend(cut(source, &function, &slice, line, most + spare_lines));
        // A short function that fails was mostly given a bad value by its caller.
        let unused = most.saturating_sub(function.lines.clone().count());
        spare_lines = if depth == 0 { unused / 3 } else { 0 };
        // A test goes in by one of these two, and their contracts say what is right.
        let is_entry = depth + 1 == frames.len() && !clues.is_cut;
        if depth == 0 || is_entry {
            let doc = function.node.prev_sibling().filter(|&node| is_comment(node)).map(lines);
            shown.extend(doc.filter(|doc| doc.clone().count() <= DOC_LINES).into_iter().flatten());
            let owners = ancestors(function.node).filter(|&node| is_type(node));
            shown.extend(owners.map(|owner| source.line_of_name(owner)));
            leads.extend(is_entry.then(|| Lead {
                weight: 0.5,
                file,
                lines: constructors(source, &function),
            }));
        }
        // A recursion is at fault itself, whatever its values.
        if depth < clues.cycle {
            continue;
        }
        let is_on_stack = |file: usize, function: &Function<'_>| {
            frames.iter().any(|frame| frame.0 == file && function.lines.contains(&frame.1))
        };
        for used in &slice.uses {
            let is_named =
                named.contains(used.name) || used.feeds.is_some_and(|it| named.contains(it));
            let weight =
                0.7f32.powi((depth as u32 + used.hops) as i32) * if is_named { 2.0 } else { 1.0 };
            let homes = homes(&files, file, &function, used);
            leads.extend(match used.is_call {
                true => callees(&files, &homes, used.name, weight, &is_on_stack),
                false => writers(&files, &homes, used.name, weight, &is_on_stack),
            });
        }
    }
    for (file, line) in suspects.iter().filter_map(|it| Some((find(it)?, it.line))) {
        let source = &files[file].source;
        let Some(function) = source.function_at(line) else { continue };
        let slice = Slice::of(source, &function, line);
        let lines = cut(source, &function, &slice, line, WHOLE_FRAME_LINES[2]);
        leads.push(Lead { weight: 0.4, file, lines });
    }

    leads.retain(|lead| lead.weight >= LEAST_WEIGHT && !lead.lines.is_empty());
    leads.sort_by(|a, b| b.weight.total_cmp(&a.weight));
    let mut room = ROOM_BYTES;
    for Lead { file, mut lines, .. } in leads {
        lines.retain(|line| shown.get(&file).is_none_or(|shown| !shown.contains(line)));
        let numbered = (1..).zip(files[file].source.text().lines());
        let bytes: usize = numbered.filter(|it| lines.contains(&it.0)).map(|it| it.1.len()).sum();
        if let Some(left) = room.checked_sub(bytes) {
            room = left;
            shown.entry(file).or_default().extend(lines);
        }
    }
    Ok(shown.into_iter().map(|(file, lines)| (files[file].path.clone(), lines)).collect())
}

/// The files of `stack` and `suspects`, and then those of the types that the stack's functions
/// and their classes name. Nothing is searched, so the repository's size hardly matters.
fn related_files(
    stack: &[&Location],
    suspects: &[&Location],
    snapshot: &Snapshot,
) -> Result<Vec<File>> {
    let mut files: Vec<File> = Vec::new();
    let open = |files: &mut Vec<File>, path: &str| {
        if files.iter().all(|file| file.path != path) {
            files.extend(
                snapshot.source(path)?.map(|source| File { path: path.to_owned(), source }),
            );
        }
        anyhow::Ok(())
    };
    for place in stack.iter().chain(suspects) {
        open(&mut files, &place.path)?;
    }
    let mut names: Vec<(String, &str)> = Vec::new();
    for place in stack.iter().take(3) {
        let Some(File { source, .. }) = files.iter().find(|it| it.path == place.path) else {
            continue;
        };
        let Some(function) = source.function_at(place.line) else { continue };
        let mut tokens = source.tokens(function.node);
        let fields = source.fields().into_iter().filter(|(name, _)| tokens.contains(name));
        tokens.extend(Vec::from_iter(fields.flat_map(|(_, field)| source.tokens(field))));
        for owner in ancestors(function.node).filter(|&node| is_type(node)) {
            tokens.extend(source.tokens(owner).into_iter().take_while(|&token| token != "{"));
        }
        // A nested type is in the file of the type that its import names before it.
        let imports = source.nodes(|kind| matches!(kind, "import_declaration" | "import_header"));
        let imports = imports.into_iter().map(|import| source.tokens(import));
        let imports = imports.filter(|it| {
            it.iter().rev().take(2).any(|last| is_capital(last) && tokens.contains(last))
        });
        tokens.extend(Vec::from_iter(imports.flatten()));
        names.extend(
            tokens
                .into_iter()
                .filter(|it| is_capital(it))
                .map(|it| (it.to_owned(), place.path.as_str())),
        );
    }
    let wanted = BTreeSet::from_iter(names.iter().map(|(name, _)| name.as_str()));
    let is_wanted = |path: &&str| {
        wanted.contains(file_stem(path)) && Language::of(path).is_some() && !is_test_path(path)
    };
    let paths = Vec::from_iter(snapshot.paths()?.filter(is_wanted));
    let most = files.len() + MOST_RELATED_FILES;
    for (name, from) in &names {
        let nearness =
            |path: &&&str| path.bytes().zip(from.bytes()).take_while(|(a, b)| a == b).count();
        let nearest = paths.iter().filter(|path| file_stem(path) == name).max_by_key(nearness);
        if let Some(path) = nearest.filter(|_| files.len() < most) {
            open(&mut files, path)?;
        }
    }
    Ok(files)
}

fn is_capital(name: &str) -> bool {
    name.starts_with(char::is_uppercase)
}

/// The files that may declare what `function` uses, each with the type that would, if known.
fn homes<'a>(
    files: &'a [File],
    file: usize,
    function: &Function<'a>,
    used: &Use<'a>,
) -> Vec<usize> {
    let source = &files[file].source;
    let types: Vec<&str> = match used.receiver {
        None if used.is_call && is_capital(used.name) => vec![used.name],
        Some(receiver) if is_capital(receiver) => vec![receiver],
        None | Some("super") => {
            let owners = ancestors(function.node).filter(|&node| is_type(node));
            let heads =
                owners.flat_map(|it| source.tokens(it).into_iter().take_while(|&it| it != "{"));
            let inherited = declaring(files, &Vec::from_iter(heads));
            return [file]
                .into_iter()
                .chain(inherited.into_iter().filter(|&it| it != file))
                .collect();
        }
        Some(receiver) => {
            let words = words(source, function);
            let declared =
                (0..words.len()).find(|&at| words[at].text == receiver && is_declared(&words, at));
            match declared {
                Some(at) => words[at - 1..].iter().take(5).map(|word| word.text).collect(),
                None => {
                    let fields = source.fields().into_iter().filter(|it| it.0 == receiver);
                    fields.flat_map(|(_, field)| source.tokens(field)).collect()
                }
            }
        }
    };
    declaring(files, &types)
}

fn declaring(files: &[File], types: &[&str]) -> Vec<usize> {
    let declares = |File { source, .. }: &File| {
        let nodes =
            source.nodes(|kind| kind.ends_with("_declaration") || kind.starts_with("class_"));
        let names = nodes.into_iter().filter(|&it| is_type(it)).filter_map(|it| source.name_of(it));
        names.into_iter().any(|name| types.contains(&name))
    };
    (0..files.len()).filter(|&index| declares(&files[index])).collect()
}

type IsOnStack<'a> = &'a dyn Fn(usize, &Function<'_>) -> bool;

fn callees(
    files: &[File],
    homes: &[usize],
    name: &str,
    weight: f32,
    is_on_stack: IsOnStack<'_>,
) -> Vec<Lead> {
    for &file in homes {
        let source = &files[file].source;
        let mut found = source.functions();
        found.retain(|it| it.name == name && source.text_of(it.node).contains(['{', '=']));
        if found.iter().any(|function| is_on_stack(file, function)) {
            break;
        }
        // Overloads share the odds.
        let weight = weight / (found.len() as f32).sqrt();
        let lead = |function: &Function<'_>| match function.lines.clone().count() {
            ..=WHOLE_SOURCE_LINES if weight > 1.0 => {
                Lead { weight, file, lines: function.lines.clone().collect() }
            }
            length @ ..=WHOLE_CALLEE_LINES => {
                let weight = if length > WHOLE_WRITER_LINES { weight * 0.5 } else { weight };
                Lead { weight, file, lines: function.lines.clone().collect() }
            }
            _ => Lead { weight, file, lines: signature(source, function) },
        };
        if !found.is_empty() {
            return found.iter().map(lead).collect();
        }
    }
    Vec::new()
}

/// A field's declaration, and the functions that change it.
fn writers(
    files: &[File],
    homes: &[usize],
    name: &str,
    weight: f32,
    is_on_stack: IsOnStack<'_>,
) -> Vec<Lead> {
    for &file in homes {
        let source = &files[file].source;
        let fields = source.fields().into_iter().filter(|field| field.0 == name);
        let declared = Lines::from_iter(fields.flat_map(|it| lines(it.1).take(DOC_LINES)));
        if declared.is_empty() {
            continue;
        }
        let mut found = Vec::new();
        for function in source.functions() {
            if !source.text_of(function.node).contains(name) || is_on_stack(file, &function) {
                continue;
            }
            let words = words(source, &function);
            let named = (0..words.len()).filter(|&at| words[at].text == name);
            let changes = named.filter(|&at| is_changed(&words, at) && !is_declared(&words, at));
            let changes = Vec::from_iter(changes.map(|at| words[at].line));
            if changes.is_empty() {
                continue;
            }
            found.push(if function.lines.clone().count() <= WHOLE_WRITER_LINES {
                function.lines.collect()
            } else {
                let near = changes.iter().flat_map(|&line| line - 1..=line + 1);
                near.chain(signature(source, &function)).collect()
            });
        }
        let each = weight * 0.9 / (found.len() as f32).powf(0.25);
        let writers = found.iter().filter(|_| found.len() <= MOST_WRITERS);
        let writers =
            writers.map(|lines: &Lines| Lead { weight: each, file, lines: lines.clone() });
        return writers.chain([Lead { weight: weight * 2.0, file, lines: declared }]).collect();
    }
    Vec::new()
}

/// The whole function, or if it is longer than `most`, what bears on `line`.
fn cut(
    source: &SourceFile,
    function: &Function<'_>,
    slice: &Slice<'_>,
    line: u32,
    most: usize,
) -> Lines {
    if function.lines.clone().count() <= most {
        return function.lines.clone().collect();
    }
    let reach = most as u32 / 3;
    let near =
        (line.saturating_sub(reach)..=line + reach / 2).filter(|it| function.lines.contains(it));
    let sliced = slice.lines.iter().rev().take(most / 2).copied();
    near.chain(sliced).chain(signature(source, function)).collect()
}

fn signature(source: &SourceFile, function: &Function<'_>) -> Lines {
    let first = source.line_of_name(function.node);
    let body = words(source, function).into_iter().find(|it| it.line >= first && it.text == "{");
    (first..=body.map_or(first, |brace| brace.line.min(first + 3))).collect()
}

/// How a test would build the class of `function`.
fn constructors(source: &SourceFile, function: &Function<'_>) -> Lines {
    let is_constructor = |other: &&Function<'_>| {
        other.types == function.types
            && !source.tokens(other.node).starts_with(&["private"])
            && (Some(&other.name) == other.types.last() || other.name == "init")
    };
    let functions = source.functions();
    let constructors = functions.iter().filter(is_constructor).take(3);
    let primary = source.nodes(|kind| kind == "primary_constructor").into_iter();
    let primary = primary.filter(|&node| source.types_around(node) == function.types);
    let primary = primary.flat_map(|node| lines(node).take(DOC_LINES));
    constructors.flat_map(|constructor| signature(source, constructor)).chain(primary).collect()
}

#[cfg(test)]
mod tests;
