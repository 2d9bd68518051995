//! The queue as one page that loads nothing and runs nothing.
//!
//! Its filters are radio buttons that the style sheet reads. View 0 is every app, and each app has
//! a view of its own: `data-app` marks what belongs to an app, and `data-view` what one view alone
//! shows, such as its counts.

mod card;
mod cascades;
mod chart;
mod code;
mod comparison;
mod rollout;
mod sides;

pub use comparison::comparison_html;

use std::{cmp::Reverse, collections::BTreeSet};

use anyhow::{Context, Result};
use base64::{Engine, prelude::BASE64_STANDARD};
use crashlane_schema::{AppName, CiState, ReleaseVerdict, RunId, grouped};
use minijinja::{Environment, UndefinedBehavior, Value, context, escape_formatter, value::Serde};
use sha2::{Digest, Sha256};

use crate::{
    Item, Queue, Section,
    standing::DORMANT_DAYS,
    text::{is_plain, printable, web_link},
    wording,
};

/// Of each app, in each section. The rest are folded away.
const MOST_UNFOLDED: usize = 20;
const MOST_PICKS: usize = 3;
const MOST_UNFOLDED_NEWS: usize = 8;
const DORMANT: &str = "dormant";

/// The whole file, for `crashlane queue --html`.
pub fn html(queue: &Queue) -> Result<String> {
    render(queue).context("cannot render the queue as HTML")
}

/// What every page is made with.
fn templates() -> Result<Environment<'static>, minijinja::Error> {
    let mut templates = Environment::new();
    templates.set_undefined_behavior(UndefinedBehavior::Strict);
    templates.set_debug(false);
    // Every value is made printable here, and then escaped because the templates end in `.html`.
    templates.set_formatter(|out, state, value| match value.as_str() {
        Some(text) if !value.is_safe() && !is_plain(text) => {
            escape_formatter(out, state, &printable(text).into())
        }
        _ => escape_formatter(out, state, value),
    });
    templates.add_filter("spoken", wording::spoken);
    templates.add_filter("grouped", grouped);
    templates.add_template("head.html", include_str!("head.html"))?;
    templates.add_template("crash.html", include_str!("crash.html"))?;
    Ok(templates)
}

/// The shared style sheet and then `more`, with the hash by which the page's policy allows it.
fn style(more: &str) -> Value {
    // A browser hashes the style sheet after normalising its line ends.
    let sheet = [include_str!("style.css"), more].concat().replace('\r', "");
    context! {
        hash => Value::from_safe_string(BASE64_STANDARD.encode(Sha256::digest(&sheet))),
        sheet => Value::from_safe_string(sheet),
    }
}

fn render(queue: &Queue) -> Result<String, minijinja::Error> {
    let mut templates = templates()?;
    templates.add_template("page.html", include_str!("page.html"))?;
    templates.add_template("cascades.html", include_str!("cascades.html"))?;
    templates.add_template("rollouts.html", include_str!("rollouts.html"))?;

    let apps = queue.items.iter().map(|item| &item.app);
    let apps = apps.chain(queue.rollouts.iter().map(|it| &it.body.app));
    let apps: BTreeSet<_> = apps.chain(queue.news.iter().map(|news| &news.app)).collect();
    let page = Page { queue, apps: apps.into_iter().collect() };
    let failures = queue.other_failures().into_iter().map(|failure| {
        context! { step => wording::failed_step(failure), message => failure.message.as_str() }
    });
    let rollouts =
        queue.rollouts.iter().map(|it| rollout::card(&it.body, page.view_of(&it.body.app)));
    let day = queue.last_run.as_ref().and_then(RunId::day);
    templates.get_template("page.html")?.render(context! {
        title => "Morning queue",
        style => style(&page.filter_rules()),
        run => Serde(&queue.last_run),
        day => day.map(|day| day.strftime("%A %-d %B %Y").to_string()),
        headline => queue.headline(),
        source_warning => queue.source_warning(),
        recording_notice => queue.recording_notice(),
        failures => failures.collect::<Vec<_>>(),
        rollouts => rollouts.collect::<Vec<_>>(),
        views => page.views(),
        news => page.news(),
        cascades => cascades::section(&queue.cascades),
        most_news => MOST_UNFOLDED_NEWS,
        sections => page.sections(),
    })
}

struct Page<'a> {
    queue: &'a Queue,
    /// Sorted.
    apps: Vec<&'a AppName>,
}

impl Page<'_> {
    fn view_of(&self, app: &AppName) -> usize {
        self.apps.partition_point(|other| *other <= app)
    }

    fn filter_rules(&self) -> String {
        let mut style = String::new();
        let mut hide = |choice: String, what: String| {
            let chosen = format!(".filters:has(#{choice}:checked)");
            style += &format!(":is({chosen}, {chosen} ~ main) {what} {{ display: none; }}\n");
        };
        for view in 0..=self.apps.len() {
            hide(format!("app-{view}"), format!(r#"[data-view]:not([data-view="{view}"])"#));
        }
        for view in 1..=self.apps.len() {
            hide(format!("app-{view}"), format!(r#"[data-app]:not([data-app="{view}"])"#));
        }
        let lanes = self.queue.sections().map(|(section, _)| section.as_str());
        for lane in lanes.chain([DORMANT]) {
            hide(format!("lane-{lane}"), format!("> section:not(#{lane})"));
        }
        style
    }

    fn views(&self) -> Vec<Value> {
        let apps = [None].into_iter().chain(self.apps.iter().copied().map(Some));
        let views = apps.map(|app| {
            let is_shown = |item: &&Item| !item.dormant && app.is_none_or(|app| *app == item.app);
            let items: Vec<_> = self.queue.items.iter().filter(is_shown).collect();
            let today = self.queue.last_run.as_ref().and_then(RunId::day);
            context! {
                name => app.map_or("All", AppName::as_str),
                count => items.len(),
                chart => today.and_then(|today| chart::overview(&items, today)),
                picks => picks(&items),
            }
        });
        views.collect()
    }

    fn news(&self) -> Vec<Value> {
        let stories = self.queue.news.chunk_by(|a, b| (&a.app, &a.branch) == (&b.app, &b.branch));
        let stories = stories.map(|story| {
            let events = story.iter().map(|news| card::event(news.kind, &news.detail, None));
            context! {
                app => story[0].app.as_str(),
                view => self.view_of(&story[0].app),
                title => story[0].title.as_str(),
                link => story[0].url.as_deref().and_then(web_link),
                events => events.collect::<Vec<_>>(),
            }
        });
        stories.collect()
    }

    fn sections(&self) -> Vec<Value> {
        let sections = self.queue.sections().map(|(section, items)| {
            let label = match section {
                Section::AutoApproveCandidate => "Candidates",
                Section::HumanReviewRequired => "Human review",
                Section::Analysis => "Analysis",
                other => other.title(),
            };
            let names = (section.as_str(), label, section.title(), section.meaning());
            self.section(names, &items, MOST_UNFOLDED)
        });
        let dormant: Vec<_> = self.queue.items.iter().filter(|item| item.dormant).collect();
        let meaning = format!("no source has shown these for {DORMANT_DAYS} days");
        let names = (DORMANT, "Set aside", "Set aside", meaning.as_str());
        sections.chain((!dormant.is_empty()).then(|| self.section(names, &dormant, 0))).collect()
    }

    fn section(
        &self,
        (id, label, title, meaning): (&str, &str, &str, &str),
        items: &[&Item],
        most_unfolded: usize,
    ) -> Value {
        let mut counts = vec![0; self.apps.len() + 1];
        let (mut cards, mut folded, mut folded_counts) = (Vec::new(), Vec::new(), counts.clone());
        for item in items {
            let view = self.view_of(&item.app);
            counts[view] += 1;
            if counts[view] <= most_unfolded {
                cards.push(card::card(item, view, false));
            } else {
                folded_counts[view] += 1;
                // Thousands of these would otherwise be most of the file.
                folded.push(card::card(item, view, item.outcome.is_none()));
            }
        }
        (counts[0], folded_counts[0]) = (items.len(), folded.len());
        context! { id, label, title, meaning, counts, cards, folded, folded_counts }
    }
}

/// The fixes to review first: hotfixes, then those that nothing holds up, each by priority.
fn picks(items: &[&Item]) -> Vec<Value> {
    let mut fixes: Vec<_> = items.iter().filter(|item| item.fix().is_some()).collect();
    fixes.sort_by_key(|item| {
        let is_hotfix = item.release_verdict == Some(ReleaseVerdict::Hotfix);
        let is_held = item.release_verdict == Some(ReleaseVerdict::Hold);
        Reverse((is_hotfix, !is_held && item.ci != Some(CiState::Red), item.priority))
    });
    fixes.into_iter().take(MOST_PICKS).map(|item| card::pick(item)).collect()
}
