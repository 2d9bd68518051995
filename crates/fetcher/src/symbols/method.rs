//! What a position in a minified method stands for.
//!
//! The `proguard` crate's own mapper lists inlined callers and rival readings alike, and passes
//! over a position that it lacks. Both must be known here, so only its parser is used.

use std::collections::HashMap;

use proguard::LineMapping;
use serde::Deserialize;

/// One line of a mapping: `4:7:void total():21:24 -> a`.
pub struct Entry {
    pub class: String,
    pub name: String,
    pub lines: Option<LineMapping>,
    pub notes: Vec<Note>,
}

/// What R8 says in a comment about the line above.
#[derive(Deserialize)]
#[serde(tag = "id")]
pub enum Note {
    #[serde(rename = "sourceFile")]
    SourceFile {
        #[serde(rename = "fileName")]
        name: String,
    },
    /// The method is code that several others had in common.
    #[serde(rename = "com.android.tools.r8.outline")]
    Outline {},
    /// For each position in the outline that is called here, the position that it replaced.
    #[serde(rename = "com.android.tools.r8.outlineCallsite")]
    OutlineCallsite { positions: HashMap<String, usize> },
    #[serde(rename = "com.android.tools.r8.rewriteFrame")]
    RewriteFrame { conditions: Vec<String>, actions: Vec<String> },
}

impl Note {
    /// None for prose, and for the notes that play no part in a stack.
    pub fn read(comment: &[u8]) -> Option<Self> {
        serde_json::from_slice(comment.trim_ascii_start().strip_prefix(b"#")?).ok()
    }
}

/// The entries for one range of positions: an inlined method first, then each of its callers.
pub type Chain<'a> = &'a [Entry];

/// Every chain that `position` may stand for. None means that the mapping is another build's.
pub fn chains(entries: &[Entry], position: Option<usize>) -> Vec<Chain<'_>> {
    // Overloads that ProGuard found on one line share a range too, but give no original line.
    let is_caller = |inner: &Entry, outer: &Entry| {
        inner.range().is_some()
            && inner.range() == outer.range()
            && outer.lines.is_some_and(|lines| lines.original_startline.is_some())
    };
    let all = entries.chunk_by(is_caller);
    let Some(position) = position else { return all.collect() };
    let holds = |chain: &Chain| chain[0].range().is_some_and(|(a, b)| (a..=b).contains(&position));
    let holding: Vec<Chain> = all.clone().filter(holds).collect();
    if holding.is_empty() {
        all.filter(|chain| chain[0].range().is_none()).collect()
    } else {
        holding
    }
}

pub fn is_outline(entries: &[Entry]) -> bool {
    notes(entries).any(|note| matches!(note, Note::Outline {}))
}

/// Where the code at `in_outline` stood, before `chain` called an outline in its place.
pub fn position_before_outlining(chain: Chain, in_outline: usize) -> Option<usize> {
    notes(chain).find_map(|note| match note {
        Note::OutlineCallsite { positions } => positions.get(&in_outline.to_string()).copied(),
        _ => None,
    })
}

/// How many inlined frames were never entered when `exception` was thrown here. R8 notes this
/// where it inlines a call on a receiver that may be null.
pub fn frames_never_entered(chain: Chain, exception: &str) -> usize {
    let thrown = format!("throws({})", proguard::class_name_to_descriptor(exception));
    let actions = notes(chain).flat_map(|note| match note {
        Note::RewriteFrame { conditions, actions } if conditions.iter().all(|c| *c == thrown) => {
            actions.as_slice()
        }
        _ => &[],
    });
    let count = |action: &String| -> Option<usize> {
        action.strip_prefix("removeInnerFrames(")?.strip_suffix(')')?.parse().ok()
    };
    actions.filter_map(count).fold(0, usize::saturating_add)
}

fn notes(entries: &[Entry]) -> impl Iterator<Item = &Note> {
    entries.iter().flat_map(|entry| &entry.notes)
}

impl Entry {
    /// The positions in the minified method.
    pub fn range(&self) -> Option<(usize, usize)> {
        self.lines.and_then(|lines| lines.startline.zip(lines.endline))
    }

    /// The lines in the source. Without any, the positions were not renumbered.
    pub fn original_range(&self) -> Option<(usize, usize)> {
        let lines = self.lines?;
        let stated = lines.original_startline;
        stated.map(|first| (first, lines.original_endline.unwrap_or(first))).or(self.range())
    }

    pub fn original_line(&self, position: Option<usize>) -> Option<usize> {
        let (first, last) = self.original_range()?;
        if first == last {
            return Some(first);
        }
        let line = first.checked_add(position?.checked_sub(self.range()?.0)?)?;
        (line <= last).then_some(line)
    }
}
