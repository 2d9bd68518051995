//! The whole comparison in words, for both views.

use crashlane_schema::grouped;

use super::{
    Case, Comparison, Finding, Group, Skipped,
    case::Failure,
    row::{Row, dollars, number, spread},
    totals::{Test, Total},
};
use crate::wording::count;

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
                    repeats => format!(", each replayed {repeats} times"),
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
                "The difference is too small to mean anything ({outcomes}). It would take more \
                 crashes{} to tell.",
                if totals.repeats > 1 { "" } else { ", or `--repeat 3`," },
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
                format!("The difference of {size} is no more than chance would explain ({cost}).")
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
