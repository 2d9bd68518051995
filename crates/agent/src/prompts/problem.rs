//! One thing that is amiss in a folder of prompts.

use std::{fmt, path::Path};

use serde::Serialize;

/// The share of its letters that a name must have right to be offered.
const NEAR: f64 = 0.6;

#[derive(Debug, Serialize)]
pub struct Problem {
    pub file: String,
    /// None when it is about the whole file.
    pub line: Option<usize>,
    pub cause: String,
    pub way_out: String,
}

/// An error would fail or spoil a conversation. A warning is about what is likely a slip.
#[derive(Default)]
pub struct Problems {
    pub errors: Vec<Problem>,
    pub warnings: Vec<Problem>,
}

impl Problem {
    pub(super) fn new(file: &str, line: Option<usize>, cause: String, way_out: String) -> Self {
        Self { file: file.to_owned(), line, cause, way_out }
    }

    /// With the path that an editor can open.
    pub fn located_in(&self, folder: &Path) -> String {
        format!("{}{self}", folder.join("").display())
    }
}

impl fmt::Display for Problem {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let line = self.line.map(|line| format!(":{line}")).unwrap_or_default();
        write!(out, "{}{line}: {}; {}", self.file, self.cause, self.way_out)
    }
}

impl Problems {
    /// By place. A file that two prompts include is read twice, and told of once.
    pub fn sorted(mut self) -> Self {
        for list in [&mut self.errors, &mut self.warnings] {
            list.sort_by(|a, b| (&a.file, a.line, &a.cause).cmp(&(&b.file, b.line, &b.cause)));
            list.dedup_by(|a, b| (&a.file, a.line, &a.cause) == (&b.file, b.line, &b.cause));
        }
        self
    }
}

pub fn nearest<'a>(name: &str, known: &[&'a str]) -> Option<&'a str> {
    let name = name.to_lowercase();
    let scored = known
        .iter()
        .map(|it| (strsim::normalized_damerau_levenshtein(&name, &it.to_lowercase()), *it));
    scored.filter(|(score, _)| *score >= NEAR).max_by(|a, b| a.0.total_cmp(&b.0)).map(|it| it.1)
}

/// What to write in place of `name`.
pub fn instead_of(name: &str, known: &[&str]) -> String {
    match nearest(name, known) {
        Some(near) => format!("did you mean `{near}`?"),
        None if known.is_empty() => "there is none to use here, so remove it".to_owned(),
        None => format!("use one of {}", known.join(", ")),
    }
}
