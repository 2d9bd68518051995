//! The code in a function that decides whether, and with what, one of its lines runs.
//!
//! It is read from words and brackets, which serves every language with braces.

use std::{collections::HashSet, ops::Range};

use super::{
    listing::{LAYOUT_SIGNS, is_name},
    repair::Remedy,
    spot::Spot,
};

const CONDITIONS: &[&str] = &["if", "guard", "while", "for", "when", "switch"];
const PROTECTIONS: &[&str] = &["try", "do", "synchronized", "withLock", "runCatching"];
const EXITS: &[&str] = &["return", "continue", "break", "throw"];
/// Checks of a screen's life or of the system's version, which protect code that they do not name.
const STATE_CHECKS: &[&str] = &[
    "isAdded",
    "isDetached",
    "isFinishing",
    "isDestroyed",
    "isStateSaved",
    "isResumed",
    "isAttachedToWindow",
    "isViewLoaded",
    "mounted",
    "SDK_INT",
    "available",
];

pub(super) struct Guard<'a> {
    pub remedy: Remedy,
    /// Without layout.
    pub words: Vec<&'a str>,
    /// It plainly bears on the line, whatever the commit that wrote it says.
    pub is_plain: bool,
}

/// A function's words, with the index of each one's row.
struct Code<'a> {
    words: Vec<&'a str>,
    rows: Vec<usize>,
}

pub(super) fn guards(spot: Spot<'_>) -> Vec<Guard<'_>> {
    let rows = spot.scope().rows.iter().enumerate();
    let words =
        rows.flat_map(|(index, row)| row.words.iter().map(move |word| (word.as_str(), index)));
    let (words, rows) = words.unzip();
    let code = Code { words, rows };
    let start = code.rows.partition_point(|&row| row < spot.index());
    let end = code.rows.partition_point(|&row| row <= spot.index());
    let statement = code.statement(start);
    let used = code.roots(statement.start..statement.end.max(end));
    let is_source = |&at: &usize| code.assigns(at) && used.contains(code.words[at]);
    let sources: Vec<_> =
        (0..statement.start).filter(is_source).map(|at| code.statement(at)).collect();
    let mut related = used.clone();
    related.extend(sources.iter().flat_map(|source| code.roots(source.clone())));

    let guard =
        |remedy, range: Range<usize>, is_plain| Guard { remedy, words: code.text(range), is_plain };
    let mut guards = Vec::new();
    for at in (start..end).filter(|&at| at == start || code.is_boundary(at)) {
        guards.push(guard(Remedy::Rewrote, code.statement(at), true));
    }
    guards.retain(|guard| !guard.words.is_empty());
    for at in 0..statement.start {
        let word = code.words[at];
        let is_safe_call = code.words[at..].starts_with(&["?", ".", "let"]);
        if CONDITIONS.contains(&word) || is_safe_call {
            let (mut head, body) = code.clause(at);
            if is_safe_call {
                head.start = code.statement(at).start;
            }
            let leaves = code.words[body.clone()].iter().any(|word| EXITS.contains(word));
            let is_check = matches!(word, "if" | "guard") && code.is_open(at, start);
            if body.contains(&start)
                || (is_check && (leaves || body.clone().any(|at| is_source(&at))))
            {
                let is_plain = !code.roots(head.clone()).is_disjoint(&related)
                    || code.words[head.clone()].iter().any(|word| STATE_CHECKS.contains(word));
                guards.push(guard(Remedy::Guarded, head, is_plain));
            }
        } else if PROTECTIONS.contains(&word) && code.clause(at).1.contains(&start) {
            let (head, body) = code.clause(at);
            let mut next = body.end;
            while code.words.get(next) == Some(&"catch") {
                let (head, body) = code.clause(next);
                guards.push(guard(Remedy::Guarded, head, true));
                next = body.end;
            }
            if !matches!(word, "try" | "do") {
                guards.push(guard(Remedy::Guarded, head, true));
            }
        }
    }
    for source in sources {
        let has_fallback =
            code.words[source.clone()].windows(2).any(|pair| matches!(pair, ["?", ":" | "?"]));
        let remedy = if has_fallback { Remedy::Guarded } else { Remedy::ChangedInput };
        guards.push(guard(remedy, source, has_fallback));
    }
    let is_elvis_exit =
        |&at: &usize| matches!(code.words[at..], ["?", ":", exit, ..] if EXITS.contains(&exit));
    for at in (0..statement.start).filter(is_elvis_exit) {
        let check = code.statement(at);
        guards.push(guard(
            Remedy::Guarded,
            check.clone(),
            !code.roots(check).is_disjoint(&related),
        ));
    }
    guards
}

impl<'a> Code<'a> {
    fn text(&self, range: Range<usize>) -> Vec<&'a str> {
        self.words[range].iter().copied().filter(|word| !LAYOUT_SIGNS.contains(word)).collect()
    }

    /// The variables and calls that expressions start from: `items` in `this.items.get(0)`.
    fn roots(&self, range: Range<usize>) -> HashSet<&'a str> {
        let is_root = |&at: &usize| {
            let word = self.words[at];
            let is_type = word.starts_with(char::is_uppercase) && word.contains(char::is_lowercase);
            let is_member =
                matches!(self.words[..at], [.., owner, "."] if !matches!(owner, "this" | "self"));
            is_name(word) && !is_type && !is_member
        };
        range.filter(is_root).map(|at| self.words[at]).collect()
    }

    fn assigns(&self, at: usize) -> bool {
        matches!(self.words[at + 1..], ["=", next, ..] if next != "=")
    }

    /// Whether the block that holds `at` is still open at `later`.
    fn is_open(&self, at: usize, later: usize) -> bool {
        let mut depths = self.words[at..later].iter().scan(0, |depth, &word| {
            *depth += i32::from(word == "{") - i32::from(word == "}");
            Some(*depth)
        });
        depths.all(|depth| depth >= 0)
    }

    /// Whether a statement ends just before `at`.
    fn is_boundary(&self, at: usize) -> bool {
        if at == 0 || at >= self.words.len() {
            return true;
        }
        let (before, after) = (self.words[at - 1], self.words[at]);
        let joins = |word: &str| word.len() == 1 && ".,=+-*/&|?:".contains(word);
        let is_wrapped = joins(before)
            || joins(after)
            || matches!(before, "(" | "[")
            || matches!(after, ")" | "]");
        matches!(before, ";" | "{" | "}" | "else")
            || (before == ")" && after.starts_with(char::is_alphabetic))
            || matches!(after, "{" | "}")
            || (self.rows[at - 1] != self.rows[at] && !is_wrapped)
    }

    /// The statement around a word, up to any block in it.
    fn statement(&self, at: usize) -> Range<usize> {
        let start = (0..=at).rfind(|&at| self.is_boundary(at)).unwrap_or(0);
        start
            ..(at + 1..self.words.len())
                .find(|&at| self.is_boundary(at))
                .unwrap_or(self.words.len())
    }

    /// The head that starts with the keyword at `at`, and its body with any `else`.
    fn clause(&self, at: usize) -> (Range<usize>, Range<usize>) {
        let (head, mut body) = self.branch(at);
        while self.words.get(body.end) == Some(&"else") {
            let is_chained = self.words.get(body.end + 1) == Some(&"if");
            body.end = if is_chained {
                self.branch(body.end + 1).1.end
            } else {
                self.body_end(body.end + 1)
            };
        }
        (head, body)
    }

    fn branch(&self, at: usize) -> (Range<usize>, Range<usize>) {
        let end = match self.words.get(at + 1) {
            Some(&"(") => self.closing(at + 1, "(", ")"),
            _ => self.statement(at).end,
        };
        (at..end, end..self.body_end(end))
    }

    fn body_end(&self, start: usize) -> usize {
        match self.words.get(start) {
            Some(&"{") => self.closing(start, "{", "}"),
            Some(_) => self.statement(start).end,
            None => self.words.len(),
        }
    }

    /// Just after the bracket that closes the one at `start`.
    fn closing(&self, start: usize, open: &str, close: &str) -> usize {
        let mut depth = 0;
        let length = self.words[start..].iter().position(|&word| {
            depth += i32::from(word == open) - i32::from(word == close);
            depth == 0
        });
        length.map_or(self.words.len(), |length| start + length + 1)
    }
}
