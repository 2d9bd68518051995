//! What a single commit did to a line, in either direction. Over one commit, a renamed variable or
//! a conversion to Kotlin can be told from a rewrite.

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
};

use anyhow::Result;
use crashlane_schema::CommitId;
use similar::{Algorithm, DiffTag, capture_diff_slices};

use super::{
    carry::{Fate, Line},
    file::{File, extension},
    listing::{Row, Scope, is_name, words},
    log::Status,
    spot::{Spot, likeness},
};
use crate::{Repo, file_stem};

/// The share of its names that a line must keep to be known in another language.
const CONVERSION_LIKENESS: f64 = 0.6;
/// How many of a commit's files are searched for a renamed declaration.
const MOST_DECLARERS: usize = 200;

pub(super) enum Step {
    /// The same code, though it may have been moved or re-indented, or its names changed.
    Same(Line),
    /// The same code is spread over several lines, of which this is the first.
    Spread(Line),
    /// The file is in another language. This is the line's counterpart, if it has a clear one.
    Converted(Option<Line>),
    /// The closest line in what became of its function.
    Changed(Line),
    Gone,
}

/// The names that a commit changed in one function.
#[derive(Default)]
pub(super) struct Renames(HashMap<String, String>);

impl Renames {
    /// Whether the two say the same, but for these names.
    pub fn equate(&self, old: &[&str], new: &[&str]) -> bool {
        let is_same =
            |(a, b): (&&str, &&str)| a == b || self.0.get(*a).is_some_and(|name| name == b);
        old.len() == new.len() && old.iter().zip(new).all(is_same)
    }
}

impl Repo {
    /// What `line` of `from` is in `to`, which is its parent or its child.
    pub(super) fn step(&self, from: &CommitId, line: &Line, to: &CommitId) -> Result<Step> {
        let old = self.require_file(from, &line.path)?;
        let Some(spot) = Spot::at(old.listing(), line.number) else { return Ok(Step::Gone) };
        if let Some(new) = self.conversion(from, &old, to)? {
            let number = counterpart(spot, &new);
            return Ok(Step::Converted(
                number.map(|number| Line { path: new.path.clone(), number }),
            ));
        }
        let near = match self.carry(from, line, to)? {
            Fate::Kept(line) => return Ok(Step::Same(line)),
            Fate::Rewrapped(line) => return Ok(Step::Spread(line)),
            Fate::Gone => return Ok(Step::Gone),
            Fate::Changed(near) => near,
        };
        let new = self.require_file(to, &near.path)?;
        let Some(other) = Spot::at(new.listing(), near.number) else { return Ok(Step::Gone) };
        let renames = self.renames((from, &old, spot.scope()), (to, &new, other.scope()))?;
        let code = Vec::from_iter(spot.row().code());
        let is_renamed = |row: &&Row| {
            let other = Vec::from_iter(row.code());
            other != code && renames.equate(&code, &other)
        };
        let copies = other.scope().rows.iter().filter(is_renamed);
        Ok(match copies.min_by_key(|row| row.number.abs_diff(near.number)) {
            Some(row) => Step::Same(Line { number: row.number, ..near }),
            None => Step::Changed(near),
        })
    }

    /// Names that one version of a function has wherever the other has another. `first()` for
    /// `firstOrNull()` is no rename: the declaration must have changed too.
    pub(super) fn renames(
        &self,
        (from, old_file, old): (&CommitId, &File, &Scope),
        (to, new_file, new): (&CommitId, &File, &Scope),
    ) -> Result<Renames> {
        let (old, new) = (old.stream().0, new.stream().0);
        let edits = capture_diff_slices(Algorithm::Myers, &old, &new);
        let swaps = edits.iter().map(|edit| edit.as_tag_tuple());
        let swaps = swaps.filter(|(tag, a, b)| *tag == DiffTag::Replace && a.len() == b.len());
        let pairs: HashSet<_> = swaps.flat_map(|(_, a, b)| old[a].iter().zip(&new[b])).collect();
        let mut renames = Renames::default();
        for (&a, &b) in pairs {
            // Another type's member may share the name.
            let uses = |words: &[&str], name| {
                words.windows(2).any(|pair| pair[0] != "." && pair[1] == name)
            };
            if !uses(&new, a)
                && !uses(&old, b)
                && is_name(a)
                && is_name(b)
                && (is_redeclared(old_file, a, new_file, b) || self.redeclares(from, a, to, b)?)
            {
                renames.0.insert(a.to_owned(), b.to_owned());
            }
        }
        Ok(renames)
    }

    /// Whether any file that differs declares `new` in place of `old`, or is named so.
    fn redeclares(&self, from: &CommitId, old: &str, to: &CommitId, new: &str) -> Result<bool> {
        let changes = self.changes(from, to)?;
        let with = |wanted| {
            changes.iter().filter(move |(_, status)| **status == wanted).map(|(path, _)| path)
        };
        let has = |status, stem| with(status).any(|path| file_stem(path) == stem);
        if has(Status::Deleted, old) && has(Status::Added, new) {
            return Ok(true);
        }
        for path in with(Status::Modified).take(MOST_DECLARERS) {
            if let Some((before, after)) = self.file(from, path)?.zip(self.file(to, path)?)
                && is_redeclared(&before, old, &after, new)
            {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// The same class in `to`, if it is Kotlin there and Java here or the other way round.
    pub(super) fn conversion(
        &self,
        from: &CommitId,
        old: &File,
        to: &CommitId,
    ) -> Result<Option<Arc<File>>> {
        let other = match extension(&old.path) {
            "java" => "kt",
            "kt" => "java",
            _ => return Ok(None),
        };
        let mut new = self.file(to, &old.path)?;
        if new.is_none() {
            let changes = self.changes(from, to)?;
            let twins = changes.iter().filter(|(path, status)| {
                **status == Status::Added
                    && extension(path) == other
                    && file_stem(path) == file_stem(&old.path)
            });
            let shared =
                |path: &str| path.bytes().zip(old.path.bytes()).take_while(|(a, b)| a == b).count();
            let twin = twins.map(|(path, _)| path).max_by_key(|path| shared(path));
            new = twin.map(|path| self.require_file(to, path)).transpose()?;
        }
        Ok(new.filter(|new| new.language() != old.language()))
    }
}

/// The one line of the same function that has much the same names.
fn counterpart(spot: Spot<'_>, file: &File) -> Option<u32> {
    let name = &spot.scope().function.as_ref()?.name;
    let names = |row: &Row| -> HashSet<String> {
        // Kotlin reads `getPrice()` as `price` and `get(0)` as `[0]`, and infers types.
        let spelt =
            row.code().filter(|word| is_name(word) && !word.starts_with(char::is_uppercase));
        let bare = spelt.map(|word| word.trim_start_matches("get").trim_start_matches("set"));
        bare.filter(|word| !word.is_empty()).map(str::to_lowercase).collect()
    };
    let own = names(spot.row());
    let namesakes = file.listing().scopes.iter().filter(|scope| scope.is_named(name));
    let rows = namesakes.flat_map(|scope| &scope.rows);
    let mut scored: Vec<_> = rows.map(|row| (likeness(&own, &names(row)), row.number)).collect();
    scored.sort_by(|a, b| a.0.total_cmp(&b.0));
    let (best, number) = scored.pop()?;
    (best >= CONVERSION_LIKENESS && scored.last().is_none_or(|next| next.0 < best))
        .then_some(number)
}

fn is_redeclared(before: &File, old: &str, after: &File, new: &str) -> bool {
    declarations(after, old) < declarations(before, old)
        && declarations(after, new) > declarations(before, new)
}

/// How often a name follows a declaring keyword or a type, or is followed by its type.
fn declarations(file: &File, name: &str) -> usize {
    let declares = |around: &[String]| {
        let [before, word, after, next] = [0, 1, 2, 3].map(|index| around[index].as_str());
        let is_type = is_name(before)
            || ["int", "long", "boolean", "double", "float", "void", "]"].contains(&before);
        word == name
            && (["val", "var", "let", "fun", "func", "class", "object", "struct"].contains(&before)
                || (is_type && ["=", ";", ",", ")", "(", ":"].contains(&after))
                || (before == ">" && ["=", ";", ","].contains(&after))
                || (after == ":" && next.starts_with(char::is_uppercase)))
    };
    let lines = file.text.lines().filter(|line| line.contains(name));
    lines
        .map(|line| words(&format!("; {line} ; ;")).windows(4).filter(|w| declares(w)).count())
        .sum()
}
