//! From a class that a build tool wrote back to the source that it was written from.

use anyhow::Result;
use crashlane_schema::{Frame, Stack};
use crashlane_trace::{Language, jvm::Symbol};

use super::{
    clue::{Anchor, Clue, Standing},
    message,
};
use crate::{files::Files, sources, words};

/// What annotation processors put around the name of their source. They join other words to it,
/// and a nested class to its outer one, with `_`: `CartDao_Impl`, `Cart_ItemJsonAdapter`.
const PREFIXES: &[&str] = &["Hilt_", "AutoValue_", "Dagger"];
const SUFFIXES: &[&str] = &["JsonAdapter", "Factory", "Directions", "Args"];

pub fn source(
    files: &mut Files,
    frame: &Frame,
    stack: &Stack,
    weight: f64,
) -> Result<Option<Clue>> {
    let printed = frame.symbol.as_deref().filter(|_| Language::of(frame) == Language::Jvm);
    let Some(symbol) = printed.map(Symbol::parse) else { return Ok(None) };
    let class = symbol.outer_class.as_str();
    if !files.of_type(class).is_empty() {
        return Ok(None);
    }
    let found = match class.trim_end_matches("Impl").strip_suffix("Binding") {
        // A library's layout may have the name of one of the app's.
        Some(layout) if symbol.package.ends_with("databinding") => {
            let is_own = frame.in_app || !files.mentioning(&symbol.package)?.is_empty();
            let paths = files.named(&format!("{}.xml", words::snake_case(layout)));
            let mut layouts = paths.into_iter().filter(|path| is_own && path.contains("/layout"));
            let path = layouts.next_back();
            path.map(|path| (path, Anchor::Use(Vec::new())))
        }
        _ => annotated(files, frame, &symbol, stack)?,
    };
    let reason = format!("The stack runs through {class}, which is generated from it.");
    Ok(found.map(|(path, anchor)| Clue { path, anchor, weight, standing: Standing::Firm, reason }))
}

fn annotated(
    files: &mut Files,
    frame: &Frame,
    symbol: &Symbol,
    stack: &Stack,
) -> Result<Option<(String, Anchor)>> {
    let class = symbol.outer_class.as_str();
    let name = PREFIXES.iter().find_map(|prefix| class.strip_prefix(prefix)).unwrap_or(class);
    let name = SUFFIXES.iter().find_map(|suffix| name.strip_suffix(suffix)).unwrap_or(name);
    let parts: Vec<&str> = name.split('_').filter(|part| !part.is_empty()).collect();
    let Some(&outer) = parts.first().filter(|&&outer| outer != class) else { return Ok(None) };
    // Searching every file is kept for frames that are known to be the app's.
    if !frame.in_app && files.of_type(outer).is_empty() {
        return Ok(None);
    }
    let mut origin = symbol.clone();
    origin.outer_class = outer.to_owned();
    let Some(path) = sources::files_of(files, &origin, None)?.into_iter().next() else {
        return Ok(None);
    };
    let outline = files.outline(&path)?;
    // A lambda's class is named after its function: `CartDao_Impl$insert$2.call`.
    let inner = frame.symbol.as_deref().unwrap_or_default().split('$').skip(1);
    let mut names =
        [symbol.method.as_str()].into_iter().chain(inner).chain(parts.into_iter().rev());
    let line = names.find_map(|name| outline.declaration(name));
    let line = line.unwrap_or_else(|| outline.first_declaration());
    // A serialiser names the property that it failed on.
    let mut quoted = message::quoted(stack.message.as_deref().unwrap_or_default());
    let named = quoted.find_map(|name| outline.use_in_member(line, name));
    Ok(Some((path, Anchor::Line(named.unwrap_or(line)))))
}
