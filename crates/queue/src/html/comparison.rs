//! A replay's comparison as one page that loads nothing and runs nothing.

use std::collections::HashMap;

use anyhow::{Context, Result};
use crashlane_schema::Fate;
use minijinja::{Value, context, value::Serde};

use super::{code, sides::sides, style, templates};
use crate::{
    Comparison,
    comparison::{Case, Group, Outcome, PromptChange},
    wording::spoken,
};

/// Of each group. The rest are folded away.
const MOST_UNFOLDED: usize = 20;
/// Of each group. The rest go without their prompts and patches, which are most of the page.
const MOST_IN_FULL: usize = 100;

/// The whole file, for `crashlane replay --html`.
pub fn comparison_html(comparison: &Comparison) -> Result<String> {
    render(comparison).context("cannot render the comparison as HTML")
}

fn render(comparison: &Comparison) -> Result<String, minijinja::Error> {
    let mut templates = templates()?;
    templates.add_template("comparison.html", include_str!("comparison.html"))?;
    let mut page = Page::default();
    for change in comparison.cases.iter().flat_map(|case| &case.prompts) {
        *page.uses.entry(change).or_default() += 1;
    }
    let groups = comparison.groups().into_iter();
    let groups: Vec<_> = groups.map(|(group, cases)| page.group(group, &cases)).collect();
    let shared = page.shared.iter().map(|change| {
        context! { uses => page.uses[change], prompt => prompt(change) }
    });
    templates.get_template("comparison.html")?.render(context! {
        title => "Replay",
        style => style(include_str!("comparison.css")),
        headline => comparison.headline(),
        why_failed => comparison.why_failed(),
        advice => comparison.advice(),
        changes => Serde(&comparison.changes),
        is_measured => comparison.is_measured(),
        findings => Serde(comparison.findings()),
        rows => Serde(comparison.rows()),
        has_repeats => comparison.totals.repeats > 1,
        spending => comparison.is_live.then(|| comparison.spending()),
        skipped => Serde(&comparison.skipped),
        shared => shared.collect::<Vec<_>>(),
        most_unfolded => MOST_UNFOLDED,
        groups,
    })
}

#[derive(Default)]
struct Page<'a> {
    /// How many cases have each change.
    uses: HashMap<&'a PromptChange, usize>,
    /// Those that several have, such as a system prompt's. Each is shown once.
    shared: Vec<&'a PromptChange>,
}

impl<'a> Page<'a> {
    fn group(&mut self, group: Group, cases: &[&'a Case]) -> Value {
        let (id, mark) = match group {
            Group::Differing => ("differing", "≠"),
            Group::Losses => ("losses", "▼"),
            Group::Wins => ("wins", "▲"),
            Group::ChangedTies => ("changed", "≈"),
            Group::QuietTies => ("quiet", "="),
            Group::Identical => ("identical", "="),
        };
        let (title, meaning) = group.names();
        let (cards, names): (Vec<_>, Vec<_>) = match group {
            Group::Identical => (Vec::new(), cases.iter().map(|case| case.name.clone()).collect()),
            _ => {
                let cases = cases.iter().enumerate();
                (cases.map(|(at, case)| self.card(case, at < MOST_IN_FULL)).collect(), Vec::new())
            }
        };
        context! { id, mark, title, meaning, count => cases.len(), cards, names }
    }

    fn card(&mut self, case: &'a Case, is_in_full: bool) -> Value {
        let prompts = case.prompts.iter().filter(|_| is_in_full).map(|change| {
            if self.uses[change] == 1 {
                return prompt(change);
            }
            let place = self.shared.iter().position(|shared| *shared == change);
            let place = place.unwrap_or_else(|| {
                self.shared.push(change);
                self.shared.len() - 1
            });
            context! { agent => &*change.agent, part => change.part, shared => place + 1 }
        });
        let fate = case.fate.filter(|fate| !fate.is_open()).map(|fate| {
            let tone = if fate == Fate::Rejected { "caution" } else { "good" };
            context! { tone, text => format!("original {}", spoken(fate.as_str())) }
        });
        context! {
            name => &*case.name,
            run => case.run.as_str(),
            title => &*case.title,
            fails => case.failure.is_some(),
            is_noisy => case.is_noisy(),
            gist => case.gist(),
            difference => case.difference.as_deref(),
            rows => Serde(case.rows()),
            notes => Serde([
                ("Fails", case.failure_note()),
                ("Why", case.new_reason().map(str::to_owned)),
                ("Reviewer", case.review_note()),
                ("Patch", case.patch_note()),
                ("Differs first", case.difference.clone()),
            ]),
            prompts => prompts.collect::<Vec<_>>(),
            patches => if is_in_full { patches(case) } else { Vec::new() },
            fate,
            is_in_full,
        }
    }
}

fn prompt(change: &PromptChange) -> Value {
    let PromptChange { agent, part, before, after } = change;
    context! { agent => &**agent, part => *part, sides => sides(before, after), shared => false }
}

/// Each new patch once, beside the original's. One with nothing to stand beside is a plain diff.
fn patches(case: &Case) -> Vec<Value> {
    let old = case.before.diff.as_deref();
    let mut distinct: Vec<(&Outcome, Vec<usize>)> = Vec::new();
    for (repeat, new) in (1..).zip(&case.after) {
        match distinct.iter_mut().find(|(seen, _)| seen.diff == new.diff) {
            Some((_, repeats)) => repeats.push(repeat),
            None => distinct.push((new, vec![repeat])),
        }
    }
    let patches = distinct.into_iter().filter_map(|(outcome, repeats)| {
        let (title, is_paired, markup) = match (old, outcome.diff.as_deref()) {
            (Some(old), Some(new)) if old != new => ("Patch", true, sides(old, new)),
            (Some(old), None) => ("The patch that is gone", false, code::diff(old)),
            (None, Some(new)) => ("The new patch", false, code::diff(new)),
            _ => return None,
        };
        let repeats = if repeats.len() < case.after.len() { repeats } else { Vec::new() };
        Some(context! { title, is_paired, markup, repeats })
    });
    patches.collect()
}
