//! Finding a line in another version of its file.
//!
//! A diff of whole files pairs equal lines of unrelated functions, so functions are paired first
//! and compared alone.

use std::collections::HashSet;

use similar::{Algorithm, DiffTag, capture_diff_slices};

use super::listing::{Listing, Row, Scope, Signature};

/// The share of its body that a function must keep to be known under another name.
const RENAME_LIKENESS: f64 = 0.5;
/// The words on one side of a line that must agree for it to count as joined to its neighbour.
const CONTEXT_WORDS: usize = 4;

/// One row of a listing.
#[derive(Clone, Copy)]
pub(super) struct Spot<'a> {
    listing: &'a Listing,
    scope: &'a Scope,
    index: usize,
}

pub(super) enum Match {
    Same(u32),
    Spread(u32),
    Near(u32),
}

impl<'a> Spot<'a> {
    /// The first code at or after a line.
    pub fn at(listing: &'a Listing, number: u32) -> Option<Self> {
        let spots = listing.scopes.iter().filter_map(|scope| {
            let index = scope.rows.iter().position(|row| row.number >= number)?;
            Some(Self { listing, scope, index })
        });
        spots.min_by_key(|spot| spot.number())
    }

    pub fn number(self) -> u32 {
        self.row().number
    }

    /// Where this row is in what became of its function; `None` if that is not in `file`.
    pub fn find_in(self, file: &Listing) -> Option<Match> {
        let new = self.successor(file)?;
        let edits = capture_diff_slices(Algorithm::Patience, &self.scope.lines(), &new.lines());
        let edit = edits.iter().find(|edit| edit.old_range().contains(&self.index))?;
        let (tag, removed, replacement) = edit.as_tag_tuple();
        let aligned = replacement.start + self.index - removed.start;
        if tag == DiffTag::Equal {
            return Some(Match::Same(new.rows[aligned].number));
        }
        let added = edits.iter().filter(|edit| edit.tag() != DiffTag::Equal);
        let added: Vec<usize> = added.flat_map(|edit| edit.new_range()).collect();
        // Outside a function, an equal line far away is a move only if nothing took its place.
        let is_credible = |&(first, _): &(usize, usize)| {
            self.scope.function.is_some()
                || replacement.is_empty()
                || replacement.contains(&first)
                || !self.shared_neighbours(new, first).is_empty()
        };
        let mut copies: Vec<_> = self.copies(new, &added).into_iter().filter(is_credible).collect();
        copies.sort_by_key(|&(first, _)| first.abs_diff(aligned));
        Some(match copies[..] {
            [(first, last)] if first == last => Match::Same(new.rows[first].number),
            [(first, _), ..] => Match::Spread(new.rows[first].number),
            [] => {
                let names = self.row().names();
                let score = |row: &Row| likeness(&names, &row.names());
                let rewrites = new.rows[replacement.clone()].iter().rev();
                let closest = rewrites.max_by(|a, b| score(a).total_cmp(&score(b)));
                let next = new.rows.get(replacement.start).or(new.rows.last());
                Match::Near(closest.or(next)?.number)
            }
        })
    }

    /// The lines of `after` that this row may have moved to, given that file as it was `before`
    /// and the row's own `file` as it is now. Equal text alone could be chance, so the row must
    /// have gone with a neighbour or its function's name, or to a function that its own now calls.
    pub fn arrivals(self, file: &Listing, before: &Listing, after: &Listing) -> Vec<u32> {
        let (words, successor) = (&self.row().words, self.successor(file));
        let is_new_in = |scope: &Scope| {
            !before.scopes.iter().any(|old| old.function == scope.function && old.holds(words))
        };
        let took_over = |function: &Signature| match successor {
            Some(successor) => successor.calls(&function.name),
            None => self.scope.is_named(&function.name),
        };
        let has_left = |neighbour: &[String]| !successor.is_some_and(|own| own.holds(neighbour));
        let mut numbers = Vec::new();
        for scope in after.scopes.iter().filter(|scope| scope.holds(words) && is_new_in(scope)) {
            for (index, row) in scope.rows.iter().enumerate() {
                if row.words == *words
                    && (scope.function.as_ref().is_some_and(took_over)
                        || self.shared_neighbours(scope, index).into_iter().any(has_left))
                {
                    numbers.push(row.number);
                }
            }
        }
        numbers
    }

    pub fn scope(self) -> &'a Scope {
        self.scope
    }

    pub fn index(self) -> usize {
        self.index
    }

    pub fn row(self) -> &'a Row {
        &self.scope.rows[self.index]
    }

    fn shared_neighbours(self, other: &Scope, index: usize) -> Vec<&[String]> {
        let pairs = other.neighbours(index).into_iter().zip(self.scope.neighbours(self.index));
        pairs.filter_map(|(theirs, own)| theirs.filter(|_| theirs == own)).collect()
    }

    /// What became of this row's function: the same, with other parameters, or renamed.
    fn successor(self, file: &Listing) -> Option<&Scope> {
        let Some(own) = &self.scope.function else {
            return file.scopes.iter().find(|scope| scope.function.is_none());
        };
        let body = self.scope.body();
        let type_is_gone = file.signatures().all(|function| function.types != own.types);
        let candidates = file.scopes.iter().filter_map(|scope| {
            let (function, new_body) = (scope.function.as_ref()?, scope.body());
            let is_same = function == own;
            let is_namesake =
                function.name == own.name && (function.types == own.types || type_is_gone);
            let kept = likeness(&body, &new_body);
            // Overloads and the methods of anonymous classes each have a past of their own.
            let claims_it = |other: &Scope| {
                other.function == scope.function
                    && (!is_same || likeness(&other.body(), &new_body) > kept)
            };
            ((is_namesake || kept >= RENAME_LIKENESS) && !self.listing.scopes.iter().any(claims_it))
                .then_some(((is_same, is_namesake), kept, scope))
        });
        let (.., best) = candidates.max_by(|a, b| a.0.cmp(&b.0).then(a.1.total_cmp(&b.1)))?;
        Some(best)
    }

    /// The first and last row of each place in `new`, touching an `added` row, that holds this
    /// row's code however it is wrapped. More code on the same line must be its old neighbour's.
    fn copies(self, new: &Scope, added: &[usize]) -> Vec<(usize, usize)> {
        let ((old_words, old_rows), (words, rows)) = (self.scope.stream(), new.stream());
        let (before, rest) = old_words.split_at(old_rows.partition_point(|&row| row < self.index));
        let (code, after) =
            rest.split_at(old_rows.iter().filter(|&&row| row == self.index).count());
        if code.is_empty() {
            return Vec::new();
        }
        let before = &before[before.len().saturating_sub(CONTEXT_WORDS)..];
        let after = &after[..after.len().min(CONTEXT_WORDS)];
        let starts = words.windows(code.len()).enumerate().filter(|(_, window)| *window == code);
        let copy = |(start, _)| {
            let end = start + code.len();
            let (first, last): (usize, usize) = (rows[start], rows[end - 1]);
            let opens = !rows[..start].ends_with(&[first])
                || (!before.is_empty() && words[..start].ends_with(before));
            let closes = !rows[end..].starts_with(&[last])
                || (!after.is_empty() && words[end..].starts_with(after));
            let is_added = (first..=last).any(|row| added.binary_search(&row).is_ok());
            (opens && closes && is_added).then_some((first, last))
        };
        starts.filter_map(copy).collect()
    }
}

/// From 0 for nothing in common to 1 for the same.
pub(super) fn likeness<T: Eq + std::hash::Hash>(a: &HashSet<T>, b: &HashSet<T>) -> f64 {
    2.0 * a.intersection(b).count() as f64 / (a.len() + b.len()).max(1) as f64
}
