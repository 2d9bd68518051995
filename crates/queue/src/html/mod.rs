//! The queue as one page that loads nothing and runs nothing.

mod code;

use anyhow::{Context, Result};
use base64::{Engine, prelude::BASE64_STANDARD};
use crashlane_schema::{Fix, Triage};
use minijinja::{Environment, UndefinedBehavior, Value, context, escape_formatter, value::Serde};
use serde::Serialize;
use sha2::{Digest, Sha256};

use self::code::{DiffLine, StackView};
use crate::{
    Item, Queue,
    text::{printable, web_link},
    wording,
};

/// The whole file, for `crashlane queue --html`.
pub fn html(queue: &Queue) -> Result<String> {
    render(queue).context("cannot render the queue as HTML")
}

fn render(queue: &Queue) -> Result<String, minijinja::Error> {
    let mut templates = Environment::new();
    templates.set_undefined_behavior(UndefinedBehavior::Strict);
    // Every value is made printable here, and then escaped because the templates end in `.html`.
    templates.set_formatter(|out, state, value| match value.as_str() {
        Some(text) if !value.is_safe() => escape_formatter(out, state, &printable(text).into()),
        _ => escape_formatter(out, state, value),
    });
    templates.add_filter("spoken", wording::spoken);
    templates.add_template("page.html", include_str!("page.html"))?;
    templates.add_template("crash.html", include_str!("crash.html"))?;

    let sections = queue.sections().map(|(section, items)| {
        let cards: Vec<_> = items.into_iter().map(Card::new).collect();
        context! {
            id => Serde(section),
            title => section.title(),
            meaning => section.meaning(),
            cards => Serde(cards),
        }
    });
    let failures = queue.other_failures().into_iter().map(|failure| {
        context! { step => wording::failed_step(failure), message => failure.message.as_str() }
    });
    // A browser hashes the style sheet after normalising its line ends.
    let style = include_str!("style.css").replace('\r', "");
    templates.get_template("page.html")?.render(context! {
        style_hash => Value::from_safe_string(BASE64_STANDARD.encode(Sha256::digest(&style))),
        style => Value::from_safe_string(style),
        run => Serde(&queue.last_run),
        headline => queue.headline(),
        source_warning => queue.source_warning(),
        recording_notice => queue.recording_notice(),
        failures => failures.collect::<Vec<_>>(),
        sections => sections.collect::<Vec<_>>(),
    })
}

/// What the template may know of one crash.
#[derive(Serialize)]
struct Card<'a> {
    item: &'a Item,
    is_new: bool,
    facts: String,
    labels: String,
    owner: Option<String>,
    no_fix: Option<&'static str>,
    reasons: &'a [String],
    proposal_link: Option<String>,
    crash_link: Option<String>,
    triage: &'a Triage,
    stacks: Vec<StackView<'a>>,
    fix: Option<FixView<'a>>,
    /// The fix, or else a test that reproduces the crash.
    diff: Vec<DiffLine>,
    cost: Option<String>,
}

#[derive(Serialize)]
struct FixView<'a> {
    #[serde(flatten)]
    fix: &'a Fix,
    label: &'static str,
    claims: Vec<&'static str>,
    cautions: Vec<&'a str>,
}

impl<'a> Card<'a> {
    fn new(item: &'a Item) -> Self {
        let crash = &item.triage.crash;
        let outcome = item.outcome.as_deref();
        let repro = outcome.map(|outcome| &outcome.repro);
        let test = repro.and_then(|repro| repro.test.as_ref()).filter(|_| item.branch.is_none());
        let diff = item.fix().map(|fix| &fix.diff).or(test.map(|test| &test.diff));
        Self {
            item,
            is_new: item.is_new(),
            facts: item.facts(),
            labels: wording::labels(&item.triage),
            owner: item.triage.owner.as_ref().map(ToString::to_string),
            no_fix: item.no_fix.map(|no_fix| no_fix.label()),
            reasons: &item.reasons,
            proposal_link: item.url.as_deref().and_then(web_link),
            crash_link: crash.link.as_deref().and_then(web_link),
            triage: &item.triage,
            stacks: crash.stacks.iter().map(StackView::new).collect(),
            fix: item.fix().map(|fix| FixView {
                fix,
                label: fix.proof.verdict.label(),
                claims: fix.proof.gates.iter().map(|result| result.gate.claim()).collect(),
                cautions: wording::cautions(&fix.proof).collect(),
            }),
            diff: diff.map(|diff| code::diff_lines(diff)).unwrap_or_default(),
            cost: outcome.and_then(wording::cost),
        }
    }
}
