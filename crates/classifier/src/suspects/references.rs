//! Clues from one reference away: the types that the failing code uses, and its own users.

use std::collections::BTreeSet;

use anyhow::Result;

use super::clue::{Anchor, Clue, Standing};
use crate::{
    files::{Files, stem},
    sources::kinship,
    words,
};

/// The share of a frame's weight that goes to a type on its line, or elsewhere in its function.
const ON_LINE: f64 = 0.3;
const IN_FUNCTION: f64 = 0.12;
/// The share that the users of the stack's only file have between them.
const USERS: f64 = 0.25;
const MOST_USERS: usize = 6;
/// How many of the stack's functions are followed.
const MOST_FOLLOWED: usize = 3;

pub fn clues(files: &mut Files, on_stack: &[Clue]) -> Result<Vec<Clue>> {
    let mut firm = Vec::from_iter(on_stack.iter().filter(|clue| clue.standing == Standing::Firm));
    firm.sort_by(|a, b| b.weight.total_cmp(&a.weight));
    let mut clues = Vec::new();
    for from in firm.iter().take(MOST_FOLLOWED) {
        clues.extend(used_by(files, from)?);
    }
    // The system called this code, so the stack does not show who set it up.
    if let Some(first) = firm.first()
        && firm.iter().all(|clue| clue.path == first.path)
    {
        clues.extend(users_of(files, first)?);
    }
    Ok(clues)
}

fn used_by(files: &mut Files, from: &Clue) -> Result<Vec<Clue>> {
    let (found, outline) = (from.locate(files)?, files.outline(&from.path)?);
    let function = found.location.function.as_deref().unwrap_or(stem(&from.path));
    let (line, body) = (found.code.unwrap_or_default(), outline.body_at(found.location.line));
    let (mut clues, mut seen) = (Vec::new(), BTreeSet::new());
    for (code, share, place) in
        [(&line, ON_LINE, "The line in"), (&body, IN_FUNCTION, "The rest of")]
    {
        let names: Vec<&str> = words::names(code).collect();
        for (at, &name) in names.iter().enumerate() {
            let Some(class) = outline.type_of(name).filter(|class| !seen.contains(class)) else {
                continue;
            };
            let paths = files.of_type(class).into_iter().filter(|path| outline.can_see(path));
            let Some(path) = paths.rev().max_by_key(|path| kinship(path, &from.path)) else {
                continue;
            };
            seen.insert(class);
            // In `cart.total()`, the next name is the member that is used.
            let member = names.get(at + 1).filter(|next| code.contains(&format!(".{next}")));
            let names = member.into_iter().chain([&class]).map(|&name| name.to_owned());
            clues.push(Clue {
                path,
                anchor: Anchor::Declaration(names.collect()),
                weight: from.weight * share,
                standing: Standing::Related,
                reason: format!("{place} {function} uses {class}."),
            });
        }
    }
    Ok(clues)
}

fn users_of(files: &mut Files, used: &Clue) -> Result<Vec<Clue>> {
    // A function outside any type is used by its own name.
    let function = used.locate(files)?.location.function.filter(|own| !own.contains('.'));
    let name = function.as_deref().unwrap_or(stem(&used.path));
    let found = files.mentioning_near(&used.path, name)?;
    let others =
        Vec::from_iter(found.iter().filter(|path| stem(path) != stem(&used.path)).cloned());
    let is_use = |line: &str| words::is_statement(line) && words::holds(line, name);
    let users = files.whose_text(&others, |text| text.lines().any(is_use))?;
    let clue = |path: &String| Clue {
        path: path.clone(),
        anchor: Anchor::Use(vec![name.to_owned()]),
        weight: used.weight * USERS / (users.len() as f64).sqrt(),
        standing: Standing::Related,
        reason: format!("It uses {name}, the only app code on the stack."),
    };
    Ok(users.iter().filter(|_| users.len() <= MOST_USERS).map(clue).collect())
}
