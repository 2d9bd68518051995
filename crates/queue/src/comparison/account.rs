//! One case in words, for both views.

use crashlane_schema::{Fate, Lane};

use super::{
    Case, Outcome,
    case::{Failure, PatchChange},
    row::{Row, dollars, number, spread},
};
use crate::wording::spoken;

impl Case {
    /// Such as `proven fix → proven fix (1 of 3), analysis only (2 of 3)`.
    pub fn gist(&self) -> Option<String> {
        self.change?;
        let (before, after) = (self.before.label(), tally(self.after.iter().map(Outcome::label)));
        if before != after {
            return Some(format!("{before} → {after}"));
        }
        let rows = self.ending_rows().into_iter().filter(|row| row.has_changed);
        let mut changed: Vec<_> = rows.map(|row| row.label.to_lowercase()).collect();
        changed.extend(self.has_another_patch().then(|| "patch".to_owned()));
        Some(match changed.is_empty() {
            true => format!("{before}, as before"),
            false => format!("{before}, with a change of {}", changed.join(" and ")),
        })
    }

    /// Empty when there is no `after`.
    pub fn rows(&self) -> Vec<Row> {
        match self.after.is_empty() {
            true => Vec::new(),
            false => self.ending_rows().into_iter().chain(self.bill_rows()).collect(),
        }
    }

    fn ending_rows(&self) -> [Row; 4] {
        let row = |label, word: fn(&Outcome) -> &'static str| {
            Row::new(label, spoken(word(&self.before)), spoken(&tally(self.after.iter().map(word))))
        };
        [
            row("Bucket", |each| each.bucket.as_str()),
            row("Repro", |each| each.repro.as_str()),
            row("Proof", |each| each.verdict.map_or("no fix", |verdict| verdict.as_str())),
            row("Lane", |each| match each.lane {
                Some(Lane::AutoApproveCandidate) => "candidate",
                Some(Lane::HumanReviewRequired) => "human review",
                None => "none",
            }),
        ]
    }

    fn bill_rows(&self) -> [Row; 2] {
        let row = |label, amount: fn(&Outcome) -> f64, word: fn(f64) -> String| {
            let least = self.after.iter().map(amount).fold(f64::INFINITY, f64::min);
            let most = self.after.iter().map(amount).fold(0.0, f64::max);
            Row::new(
                label,
                word(amount(&self.before)),
                spread(self.mean(amount), least, most, word),
            )
        };
        [
            row("Requests", |each| each.requests as f64, number),
            row("Cost", |each| each.usd, dollars),
        ]
    }

    /// None unless both sides have a patch.
    pub fn patch_note(&self) -> Option<String> {
        use PatchChange::{Absent, Different, Dropped, Gained, Same, SameButForTests};
        let words = self.patches.iter().map(|patch| match patch {
            Same => "the same",
            SameButForTests => "the same but for its tests",
            Different | Gained => "different",
            Absent | Dropped => "none",
        });
        let is_on_both = |patch: &PatchChange| matches!(patch, Same | SameButForTests | Different);
        self.patches.iter().any(is_on_both).then(|| tally(words))
    }

    /// What a reviewer made of the original, and what that says of the replay.
    pub fn review_note(&self) -> Option<String> {
        let fate = self.fate.filter(|fate| !fate.is_open())?;
        let was = match fate {
            Fate::Rejected => "rejected",
            Fate::MergedWithEdits => "merged with edits",
            _ => "merged",
        };
        let sequel = tally(self.patches.iter().map(|patch| match (patch, fate) {
            (PatchChange::Same | PatchChange::SameButForTests, Fate::Rejected) => {
                "repeats that fix"
            }
            (PatchChange::Same | PatchChange::SameButForTests, _) => "makes the same fix",
            (PatchChange::Different | PatchChange::Gained, _) => "makes another fix",
            (_, Fate::Rejected) => "proposes nothing, which may be right",
            _ => "loses that fix",
        }));
        let sequel = if sequel.is_empty() { sequel } else { format!(" The replay {sequel}.") };
        Some(format!("The original was {was}.{sequel}"))
    }

    /// Why the typical repeat got no further, where that is news.
    pub fn new_reason(&self) -> Option<&str> {
        let reason = &self.after[self.typical()?].reason;
        reason.as_deref().filter(|_| *reason != self.before.reason)
    }

    /// Why it fails the replay, where its group does not say so.
    pub fn failure_note(&self) -> Option<String> {
        match self.failure.as_ref()? {
            Failure::Differs | Failure::NotReplayed => None,
            Failure::LostProvenFix => Some("It lost a proven fix.".to_owned()),
            Failure::MissedExpected { miss } => Some(format!("The case {miss}.")),
        }
    }
}

/// The one word, or else each with how often it occurs.
fn tally(words: impl Iterator<Item = &'static str>) -> String {
    let mut words: Vec<_> = words.collect();
    words.sort_unstable();
    let mut runs: Vec<_> = words.chunk_by(|a, b| a == b).collect();
    runs.sort_by_key(|run| std::cmp::Reverse(run.len()));
    let counted = |run: &&[&str]| match run.len() == words.len() {
        true => run[0].to_owned(),
        false => format!("{} ({} of {})", run[0], run.len(), words.len()),
    };
    runs.iter().map(counted).collect::<Vec<_>>().join(", ")
}
