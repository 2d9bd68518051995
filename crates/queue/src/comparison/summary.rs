//! The comparison in words, for both views.

use crashlane_schema::{Fate, Lane, grouped};
use serde::Serialize;

use super::{
    Case, Comparison, Finding, Group, Outcome, Skipped,
    case::{Failure, PatchChange},
    totals::{Test, Total},
};
use crate::wording::{count, spoken};

/// One thing, before and after.
#[derive(Serialize)]
pub(crate) struct Row {
    pub label: &'static str,
    pub before: String,
    pub after: String,
    pub has_changed: bool,
}

impl Row {
    fn new(label: &'static str, before: String, after: String) -> Self {
        Self { label, has_changed: before != after, before, after }
    }
}

pub(super) fn failures(cases: &[Case], skipped: &[Skipped]) -> Vec<String> {
    let that = |is: fn(&Failure) -> bool| {
        cases.iter().filter_map(|case| case.failure.as_ref()).filter(|it| is(it)).count()
    };
    let kinds = [
        (that(|it| *it == Failure::LostProvenFix), "lost a proven fix"),
        (that(|it| matches!(it, Failure::MissedExpected { .. })), "did not end as expected"),
        (that(|it| *it == Failure::Differs), "did not replay exactly"),
        (skipped.len() + that(|it| *it == Failure::NotReplayed), "could not be replayed"),
    ];
    let kinds = kinds.into_iter().filter(|(number, _)| *number > 0);
    kinds.map(|(number, what)| format!("{} {what}", crashes(number))).collect()
}

impl Comparison {
    pub(crate) fn headline(&self) -> String {
        let totals = &self.totals;
        let differing = self.cases.iter().filter(|case| case.failure.is_some()).count();
        let all = crashes(self.cases.len());
        match (self.is_live, differing) {
            _ if self.cases.is_empty() => "No crash was replayed.".to_owned(),
            (false, 0) => format!("Replayed {all} exactly: byte-identical, offline and free."),
            (false, 1) => format!("Replayed {all} offline, and 1 differs."),
            (false, _) => {
                format!("Replayed {all} offline, and {} differ.", grouped(differing as u64))
            }
            (true, _) => format!(
                "{}, {} and {} in {}{}.",
                count(totals.wins, "win", "wins"),
                count(totals.losses, "loss", "losses"),
                count(totals.ties, "tie", "ties"),
                crashes(totals.compared()),
                match totals.repeats {
                    0 | 1 => String::new(),
                    repeats => format!(", replayed {repeats} times"),
                },
            ),
        }
    }

    /// Whether there are totals worth showing.
    pub(crate) fn is_measured(&self) -> bool {
        self.is_live && self.totals.compared() > 0
    }

    /// What to make of the outcomes, the cost and the noise, each after its label.
    pub(crate) fn findings(&self) -> Vec<(&'static str, Finding, String)> {
        let (totals, usd) = (&self.totals, &self.totals.usd);
        let (outcomes, cost) = (p_value(&totals.outcomes), p_value(&totals.cost));
        let mut on_outcomes = match totals.outcomes.finding {
            Finding::Same => "No crash ended better or worse.".to_owned(),
            Finding::Better => format!("Better, by more than chance would explain ({outcomes})."),
            Finding::Worse => format!("Worse, by more than chance would explain ({outcomes})."),
            Finding::TooSmallToTell => format!(
                "The difference is too small to mean anything ({outcomes}). Replay more crashes{}.",
                if totals.repeats > 1 { "" } else { ", or add `--repeat 3`" },
            ),
        };
        let is_clear = matches!(totals.outcomes.finding, Finding::Better | Finding::Worse);
        if is_clear && self.cases.iter().any(|case| case.expected.is_some()) {
            on_outcomes += " Cases that were picked for how they ended overstate this.";
        }
        let gap = (usd.after - usd.before).abs();
        let size = match 100.0 * gap / usd.before {
            _ if usd.before <= 0.0 => dollars(gap),
            share if share < 1.0 => "under 1%".to_owned(),
            share => format!("{share:.0}%"),
        };
        let on_cost = match totals.cost.finding {
            Finding::Same => "The same.".to_owned(),
            Finding::Better => format!("Lower by {size}, more than chance would explain ({cost})."),
            Finding::Worse => format!("Higher by {size}, more than chance would explain ({cost})."),
            Finding::TooSmallToTell => {
                format!("The difference, {size}, could be chance and means nothing yet ({cost}).")
            }
        };
        let noise = totals.noisy.map(|noisy| {
            let all = crashes(totals.compared());
            let text = format!("Repeats disagreed on {} of {all}.", grouped(noisy as u64));
            ("Noise", Finding::Same, text)
        });
        let tests = [
            ("Outcomes", totals.outcomes.finding, on_outcomes),
            ("Cost", totals.cost.finding, on_cost),
        ];
        tests.into_iter().chain(noise).collect()
    }

    pub(crate) fn rows(&self) -> Vec<Row> {
        let totals = &self.totals;
        let row = |label, total: &Total, word: fn(f64) -> String| {
            Row::new(label, word(total.before), spread(total.after, total.least, total.most, word))
        };
        vec![
            row("Reproduced", &totals.reproduced, number),
            row("Proven fixes", &totals.proven, number),
            row("Candidates", &totals.candidates, number),
            row("Requests", &totals.requests, number),
            row("Cost", &totals.usd, dollars),
        ]
    }

    pub(crate) fn spending(&self) -> String {
        let [spent, estimate, budget] =
            [self.spent_usd, self.estimated_usd, self.budget_usd].map(dollars);
        format!(
            "This replay spent {spent}, against an estimate of {estimate} and a budget of {budget}."
        )
    }

    /// The way on from an exact replay that differs.
    pub(crate) fn advice(&self) -> Option<&'static str> {
        self.cases.iter().any(|case| case.failure == Some(Failure::Differs)).then_some(
            "Add `--live` to ask the model and run the tests from each difference on, and see \
             whether the outcomes are better or worse.",
        )
    }

    pub(crate) fn why_failed(&self) -> Option<String> {
        self.has_failed().then(|| format!("Failed: {}.", self.failures.join("; ")))
    }
}

impl Group {
    /// Its title, and what it means.
    pub fn names(self) -> (&'static str, &'static str) {
        match self {
            Self::Differing => ("Differences", "the first in each crash"),
            Self::Losses => ("Losses", "tests showed less than before"),
            Self::Wins => ("Wins", "tests showed more than before"),
            Self::ChangedTies => {
                ("Ties that changed", "tests showed as much, but something differs")
            }
            Self::QuietTies => ("Ties that ended the same", "only prompts, wording or cost differ"),
            Self::Identical => ("Identical", "byte for byte"),
        }
    }
}

impl Case {
    /// Such as `proven fix → proven fix (1 of 3), analysis only (2 of 3)`.
    pub fn gist(&self) -> Option<String> {
        let (before, after) = (self.before.label(), tally(self.after.iter().map(Outcome::label)));
        let gist = if before == after {
            format!("still {after}")
        } else {
            format!("{before} → {after}")
        };
        self.change.map(|_| gist)
    }

    /// Empty when there is no `after`.
    pub fn rows(&self) -> Vec<Row> {
        if self.after.is_empty() {
            return Vec::new();
        }
        let words = |label, word: fn(&Outcome) -> &'static str| {
            Row::new(label, spoken(word(&self.before)), spoken(&tally(self.after.iter().map(word))))
        };
        let amounts = |label, amount: fn(&Outcome) -> f64, word: fn(f64) -> String| {
            let least = self.after.iter().map(amount).fold(f64::INFINITY, f64::min);
            let most = self.after.iter().map(amount).fold(0.0, f64::max);
            Row::new(
                label,
                word(amount(&self.before)),
                spread(self.mean(amount), least, most, word),
            )
        };
        vec![
            words("Bucket", |each| each.bucket.as_str()),
            words("Repro", |each| each.repro.as_str()),
            words("Proof", |each| each.verdict.map_or("no fix", |verdict| verdict.as_str())),
            words("Lane", |each| match each.lane {
                Some(Lane::AutoApproveCandidate) => "candidate",
                Some(Lane::HumanReviewRequired) => "human review",
                None => "none",
            }),
            amounts("Requests", |each| each.requests as f64, number),
            amounts("Cost", |each| each.usd, dollars),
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

fn spread(mean: f64, least: f64, most: f64, word: fn(f64) -> String) -> String {
    let [mean, least, most] = [mean, least, most].map(word);
    if least == most { mean } else { format!("{mean} ({least} to {most})") }
}

fn p_value(test: &Test) -> String {
    match test.p_value {
        p if p < 0.001 => "p < 0.001".to_owned(),
        p if p < 0.1 => format!("p = {p:.3}"),
        p => format!("p = {p:.2}"),
    }
}

fn crashes(number: usize) -> String {
    count(number, "crash", "crashes")
}

fn number(mean: f64) -> String {
    let tenths = (mean * 10.0).round() as u64;
    match tenths % 10 {
        0 => grouped(tenths / 10),
        tenth => format!("{}.{tenth}", grouped(tenths / 10)),
    }
}

/// A cheap model's bill is often less than a cent.
fn dollars(usd: f64) -> String {
    if usd > 0.0 && usd < 0.01 { format!("${usd:.4}") } else { format!("${usd:.2}") }
}
