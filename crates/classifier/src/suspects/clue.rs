//! One piece of evidence against a file. Only the clues that get listed have their file parsed.

use std::collections::BTreeMap;

use anyhow::Result;
use crashlane_schema::LineBasis;

use crate::{files::Files, leads::Located};

pub struct Clue {
    pub path: String,
    pub anchor: Anchor,
    /// The crash site has 100.
    pub weight: f64,
    pub standing: Standing,
    pub reason: String,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Standing {
    /// It might hold for a crash that is not the app's fault.
    Weak,
    /// It hangs on a firm clue.
    Related,
    /// The report itself points at this code.
    Firm,
}

/// Where in its file a clue points.
pub enum Anchor {
    Frame(Located),
    Line(u32),
    /// The first of these names that the file declares.
    Declaration(Vec<String>),
    /// The first use of any of these phrases, the earlier ones preferred.
    Use(Vec<String>),
}

impl Clue {
    pub fn add(&mut self, other: Self) {
        self.weight += other.weight;
        self.standing = self.standing.max(other.standing);
        self.reason = format!("{} {}", self.reason, other.reason);
    }

    pub fn locate(&self, files: &mut Files) -> Result<Located> {
        let outline = files.outline(&self.path)?;
        let line = match &self.anchor {
            // A function starts at its annotations, which show a reader nothing.
            Anchor::Frame(found) if found.is_on_annotation() => {
                let name =
                    found.location.function.as_deref().and_then(|name| name.rsplit('.').next());
                let named = name.and_then(|name| outline.use_in_member(found.location.line, name));
                named.or(Some(found.location.line))
            }
            Anchor::Frame(found) => return Ok(found.clone()),
            Anchor::Line(line) => Some(*line).filter(|&line| outline.has_code_at(line)),
            Anchor::Declaration(names) => names.iter().find_map(|name| outline.declaration(name)),
            Anchor::Use(phrases) => phrases.iter().find_map(|phrase| outline.first_use(phrase)),
        };
        let line = line.unwrap_or_else(|| outline.first_declaration());
        Ok(Located::new(&outline, &self.path, line, LineBasis::Symbol))
    }
}

/// One clue for each file: its heaviest, with the next that says something else added to it.
pub fn by_file(mut clues: Vec<Clue>) -> Vec<Clue> {
    clues.sort_by(|a, b| b.weight.total_cmp(&a.weight));
    let mut files: BTreeMap<String, Vec<Clue>> = BTreeMap::new();
    for clue in clues {
        files.entry(clue.path.clone()).or_default().push(clue);
    }
    let merged = files.into_values().filter_map(|clues| {
        let mut clues = clues.into_iter();
        let mut first = clues.next()?;
        if let Some(second) = clues.find(|clue| clue.reason != first.reason) {
            first.add(second);
        }
        Some(first)
    });
    merged.collect()
}
