//! Clues from JVM frames that match no function: synthetic code, and code that has moved since a
//! release whose commit is unknown.

use anyhow::Result;
use crashlane_schema::Frame;
use crashlane_trace::{Language, jvm::Symbol};

use super::clue::{Anchor, Clue, Standing};
use crate::{files::Files, leads::Lead, sources, words};

/// A function that more files mention is too common to follow by its name.
const MOST_MENTIONS: usize = 10;

pub fn source(
    files: &mut Files,
    frame: &Frame,
    leads: &[Lead<'_>],
    weight: f64,
) -> Result<Option<Clue>> {
    let printed = frame.symbol.as_deref().filter(|_| Language::of(frame) == Language::Jvm);
    let Some(symbol) = printed.map(Symbol::parse) else { return Ok(None) };
    let (class, method) = (&symbol.outer_class, &symbol.method);
    let clue = |path, standing, reason| {
        let anchor = Anchor::Declaration(vec![method.clone(), class.clone()]);
        Some(Clue { path, anchor, weight, standing, reason })
    };
    let homes = sources::files_of(files, &symbol, sources::file_name_of(frame))?;
    let Some(home) = homes.into_iter().next() else {
        let Some((path, package)) = in_other_package(files, &symbol)? else { return Ok(None) };
        // One company's apps share class names too, but not all of a package's.
        let (standing, weight) = match differs_by_one_name(&symbol.package, &package) {
            true => (Standing::Firm, weight),
            false => (Standing::Weak, weight / 2.0),
        };
        let reason =
            format!("The stack runs through {class}.{method}, which is in {package} here.");
        return Ok(clue(path, standing, reason).map(|clue| Clue { weight, ..clue }));
    };
    if !symbol.is_synthetic()
        && let Some(path) = only_declaration(files, &home, method)?
    {
        let reason = format!("The stack runs through {class}.{method}, which is now only here.");
        return Ok(clue(path, Standing::Firm, reason));
    }
    let mut placed = leads.iter().filter_map(|lead| lead.on_target.as_ref());
    if placed.any(|found| found.location.path == home) {
        return Ok(None);
    }
    let reason = match symbol.is_synthetic() {
        true => format!("The stack runs through code that the compiler made for {class}."),
        false => format!("The stack runs through {class}, where {method} was not found."),
    };
    Ok(clue(home, Standing::Firm, reason))
}

/// The class, with the frame's function, in another package of the same organisation.
fn in_other_package(files: &mut Files, symbol: &Symbol) -> Result<Option<(String, String)>> {
    for path in files.of_type(symbol.outer_class.trim_end_matches("Kt")) {
        let outline = files.outline(&path)?;
        let package = outline.package();
        if package.split('.').take(2).eq(symbol.package.split('.').take(2))
            && outline.declaration(&symbol.method).is_some()
        {
            return Ok(Some((path, package.to_owned())));
        }
    }
    Ok(None)
}

/// As when a class goes into a subpackage, or a build puts its flavour in every package.
fn differs_by_one_name(a: &str, b: &str) -> bool {
    let is_without = |long: &str, short: &str| {
        let names: Vec<&str> = long.split('.').collect();
        (0..names.len()).any(|at| [&names[..at], &names[at + 1..]].concat().join(".") == short)
    };
    is_without(a, b) || is_without(b, a)
}

/// The one other file that declares a function which its own file no longer mentions.
fn only_declaration(files: &mut Files, home: &str, method: &str) -> Result<Option<String>> {
    if !words::is_compound(method) || files.outline(home)?.mentions(method) {
        return Ok(None);
    }
    let paths = files.mentioning_near(home, method)?;
    let mut declaring = Vec::new();
    for path in paths.iter().filter(|_| paths.len() <= MOST_MENTIONS) {
        let outline = files.outline(path)?;
        // A callback that is overridden elsewhere has not moved there.
        let is_own = |line| !outline.body_at(line).to_lowercase().contains("override");
        declaring.extend(outline.declaration(method).filter(|&line| is_own(line)).map(|_| path));
    }
    Ok(declaring.pop().filter(|_| declaring.is_empty()).cloned())
}
