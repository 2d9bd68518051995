//! One crash, before and after.

use std::cmp::Ordering;

use crashlane_schema::{Fate, RunId};
use serde::Serialize;

use super::{Expected, Outcome, Prompt, ReplayedCase};

#[derive(Debug, Serialize)]
pub(crate) struct Case {
    pub name: String,
    pub run: RunId,
    pub title: String,
    /// Null when there is no `after`.
    pub change: Option<Change>,
    pub failure: Option<Failure>,
    pub difference: Option<String>,
    pub fate: Option<Fate>,
    pub expected: Option<Expected>,
    pub before: Outcome,
    pub after: Vec<Outcome>,
    /// How each repeat's patch stands to the original's.
    pub patches: Vec<PatchChange>,
    /// The parts that differ, in the typical repeat.
    pub prompts: Vec<PromptChange>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Change {
    Win,
    Loss,
    Tie,
}

#[derive(Debug, PartialEq, Serialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub(crate) enum Failure {
    Differs,
    NotReplayed,
    LostProvenFix,
    MissedExpected { miss: String },
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum PatchChange {
    /// Neither has one.
    Absent,
    Same,
    SameButForTests,
    Different,
    Gained,
    Dropped,
}

#[derive(Debug, PartialEq, Eq, Hash, Serialize)]
pub(crate) struct PromptChange {
    pub agent: String,
    pub part: &'static str,
    pub before: String,
    pub after: String,
}

/// Where the views put a case.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Group {
    /// In an exact replay, or with no outcome to judge.
    Differing,
    Losses,
    Wins,
    /// Something that a reviewer would see has changed.
    ChangedTies,
    /// Only the way there has.
    QuietTies,
    Identical,
}

impl Case {
    pub fn new(replayed: ReplayedCase, is_live: bool) -> Self {
        let ReplayedCase { name, run, fate, expected, before, after, difference } = replayed;
        let mut case = Self {
            name,
            run,
            title: before.work.triage.crash.title(),
            change: None,
            failure: None,
            difference,
            fate,
            expected,
            before: Outcome::of(&before.work),
            after: after.iter().map(|attempt| Outcome::of(&attempt.work)).collect(),
            patches: Vec::new(),
            prompts: Vec::new(),
        };
        case.patches = case.after.iter().map(|new| PatchChange::of(&case.before, new)).collect();
        if let Some(typical) = case.typical() {
            case.change = Some(case.judge());
            case.prompts = changed_prompts(&before.prompts, &after[typical].prompts);
        }
        case.failure = case.failure(is_live);
        if case.difference.is_none() {
            case.after.iter_mut().chain([&mut case.before]).for_each(|each| each.diff = None);
        }
        case
    }

    /// The repeat that stands for all: the median, on the side to which the case went.
    pub fn typical(&self) -> Option<usize> {
        let mut order: Vec<_> = (0..self.after.len()).collect();
        order.sort_by_key(|&repeat| self.after[repeat].shown);
        let last = order.len().checked_sub(1)?;
        Some(order[if self.judge() == Change::Win { last.div_ceil(2) } else { last / 2 }])
    }

    /// How many repeats showed more, less, or as much as the original.
    pub fn repeats_that(&self, went: Ordering) -> usize {
        self.after.iter().filter(|new| new.shown.cmp(&self.before.shown) == went).count()
    }

    /// Whether its repeats disagree among themselves.
    pub fn is_noisy(&self) -> bool {
        self.after.windows(2).any(|pair| pair[0].shown != pair[1].shown)
    }

    pub fn has_another_patch(&self) -> bool {
        self.patches.iter().any(|patch| !matches!(patch, PatchChange::Absent | PatchChange::Same))
    }

    pub fn group(&self, is_live: bool) -> Group {
        let seen = |each: &Outcome| (each.bucket, each.repro, each.verdict, each.lane);
        let looks_the_same = !self.has_another_patch()
            && self.after.iter().all(|new| seen(new) == seen(&self.before));
        match self.change {
            None => Group::Differing,
            Some(_) if !is_live && self.difference.is_some() => Group::Differing,
            Some(Change::Loss) => Group::Losses,
            Some(Change::Win) => Group::Wins,
            Some(Change::Tie) if self.failure.is_some() || !looks_the_same => Group::ChangedTies,
            Some(Change::Tie) if self.difference.is_some() => Group::QuietTies,
            Some(Change::Tie) => Group::Identical,
        }
    }

    fn is_half(&self, repeats: usize) -> bool {
        repeats * 2 >= self.after.len()
    }

    fn judge(&self) -> Change {
        let (won, lost) = (self.repeats_that(Ordering::Greater), self.repeats_that(Ordering::Less));
        match won.cmp(&lost) {
            Ordering::Greater if self.is_half(won) => Change::Win,
            Ordering::Less if self.is_half(lost) => Change::Loss,
            _ => Change::Tie,
        }
    }

    fn failure(&self, is_live: bool) -> Option<Failure> {
        if !is_live && (self.difference.is_some() || self.after.is_empty()) {
            return Some(Failure::Differs);
        }
        if self.after.is_empty() {
            return Some(Failure::NotReplayed);
        }
        let Some(expected) = self.expected.as_ref().filter(|it| **it != Expected::default()) else {
            let is_lost =
                self.before.is_proven() && self.is_half(self.repeats_that(Ordering::Less));
            return is_lost.then_some(Failure::LostProvenFix);
        };
        let mut misses: Vec<_> =
            self.after.iter().filter_map(|it| expected.missed_by(it)).collect();
        self.is_half(misses.len()).then(|| Failure::MissedExpected { miss: misses.swap_remove(0) })
    }
}

impl PatchChange {
    fn of(before: &Outcome, after: &Outcome) -> Self {
        match (&before.diff, &after.diff) {
            (None, None) => Self::Absent,
            (None, Some(_)) => Self::Gained,
            (Some(_), None) => Self::Dropped,
            (old, new) if old == new => Self::Same,
            _ if before.app_digest == after.app_digest => Self::SameButForTests,
            _ => Self::Different,
        }
    }
}

/// An agent that only one side asked is a change of outcome, and not of prompts.
fn changed_prompts(before: &[Prompt], after: &[Prompt]) -> Vec<PromptChange> {
    let mut parts = Vec::new();
    for Prompt { agent, part, .. } in before.iter().chain(after) {
        let was_asked = |side: &[Prompt]| side.iter().any(|prompt| prompt.agent == *agent);
        if was_asked(before) && was_asked(after) && !parts.contains(&(agent, *part)) {
            parts.push((agent, *part));
        }
    }
    let changes = parts.into_iter().map(|(agent, part)| {
        let text = |side: &[Prompt]| {
            let found = side.iter().filter(|prompt| prompt.agent == *agent && prompt.part == part);
            found.map(|prompt| prompt.text.as_str()).collect::<Vec<_>>().join("\n")
        };
        PromptChange { agent: agent.clone(), part, before: text(before), after: text(after) }
    });
    changes.filter(|change| change.before != change.after).collect()
}
