//! What is untold, as messages: the digest, each owner's fixes, and each call for review.

use std::collections::BTreeMap;

use crashlane_schema::{EffectKind, Event, EventKind, Failure, Proposed, RunId, Stage};
use crashlane_store::{ProposalRecord, Thread};
use serde_json::Value;

use super::{
    Slack,
    blocks::{
        List, context, header, linked, mention, messages, paragraph, rich_text, section, span,
        styled,
    },
    untold::{Occasion, Untold},
};
use crate::{
    Item, Queue, Section,
    text::{clip, clip_error},
    wording::{self, count, failed_step, labels, tally},
};

const LONGEST_ERROR: usize = 400;
/// Each was told when it was new, so the rest are only counted.
const MOST_REMINDERS: usize = 10;
/// Of the crashes that rules alone set aside, the rest get a line each.
const MOST_DETAILED: usize = 10;

pub(super) fn threads(untold: &Untold, queue: &Queue, slack: &Slack) -> Vec<Thread> {
    let mut threads = Vec::from_iter(digest(untold, queue));
    let mut by_channel = BTreeMap::<_, Vec<_>>::new();
    for item in untold.items.iter().filter(|item| item.lane.is_some()) {
        if let Some(channel) = slack.own_channel(item.channel.as_deref()) {
            by_channel.entry(channel).or_default().push(*item);
        }
    }
    threads.extend(by_channel.into_iter().map(|(channel, fixes)| {
        let title = format!("{} in your code", count(fixes.len(), "crash fix", "crash fixes"));
        let messages = messages(&title, vec![header(&title)], sections(&fixes));
        Thread { channel: Some(channel), messages }
    }));
    let ready = untold.events.iter().filter(|(_, event)| event.kind == EventKind::Ready);
    threads.extend(ready.filter_map(|(record, event)| call_for_review(record, event, slack)));
    threads
}

fn digest(untold: &Untold, queue: &Queue) -> Option<Thread> {
    let news = news(untold);
    let title = match untold.occasion {
        Occasion::Morning => "Morning queue",
        _ if news.is_empty() => return None,
        Occasion::Addition => "More for the morning queue",
        Occasion::OneCrash => "One crash, on request",
    };
    let title = match failures(untold) {
        0 => title.to_owned(),
        failures => format!("⚠ {title}: {}", count(failures, "failure", "failures")),
    };
    let mut headline = match untold.reminders.len() {
        _ if news.is_empty() => queue.headline(),
        0 => format!("{}.", news.join(", ")),
        fixes => {
            let earlier = count(fixes, "earlier fix still waits", "earlier fixes still wait");
            format!("{}. {earlier} for review.", news.join(", "))
        }
    };
    let is_unread = untold.problems.iter().any(|(_, failure)| failure.stage == Stage::Fetch);
    if let Some(warning) = queue.source_warning().filter(|_| is_unread) {
        headline = format!("{warning}\n{headline}");
    }
    let mut opening = vec![header(&title), section(&headline)];
    let is_recorded = untold.items.iter().any(|item| item.recorded);
    opening.extend(queue.recording_notice().filter(|_| is_recorded).map(|it| context(&it)));
    if untold.occasion == Occasion::Morning {
        opening.push(context(&backlog(queue)));
    }

    let problems = untold.problems.iter().map(|(run, failure)| problem(failure, run, queue));
    let events = untold
        .events
        .iter()
        .map(|(record, event)| update(label(record, event), &record.outcome.body, &event.detail));
    let merged =
        untold.found_merged.iter().map(|record| update("Already merged", &record.outcome.body, ""));
    let mut lists = sections(&untold.items);
    lists.push(super::cascades::list(&untold.cascades));
    if untold.occasion == Occasion::Morning {
        lists.insert(0, super::rollout::list(&queue.rollouts));
    }
    lists.push(counted("Problems", problems.collect()));
    lists.push(counted("Earlier proposals", events.chain(merged).collect()));
    lists.push(reminders(&untold.reminders));
    let messages = messages(&format!("{title}. {headline}"), opening, lists);
    Some(Thread { channel: None, messages })
}

/// Such as `1 new candidate` and `2 failures`.
fn news(untold: &Untold) -> Vec<String> {
    let new_in = |section| untold.items.iter().filter(|item| item.section == section).count();
    let updates = untold.events.len() + untold.found_merged.len();
    let others = [
        (new_in(Section::Waiting), "fix held back", "fixes held back"),
        (failures(untold), "failure", "failures"),
        (updates, "update on an earlier proposal", "updates on earlier proposals"),
        (untold.changed_cascades, "cascade with news", "cascades with news"),
    ];
    tally(new_in, others)
}

fn failures(untold: &Untold) -> usize {
    let failed = untold.items.iter().filter(|item| item.section == Section::Failed);
    failed.count() + untold.problems.len()
}

fn backlog(queue: &Queue) -> String {
    let is_left = |item: &&Item| matches!(item.section, Section::Waiting | Section::Failed);
    let left = queue.items.iter().filter(|item| !item.dormant).filter(is_left).count();
    let parts = [
        (left > 0).then(|| format!("{} left for later runs", count(left, "crash", "crashes"))),
        queue.last_run.as_ref().map(|run| format!("run {run}")),
        Some("the whole queue: crashlane queue --html FILE".to_owned()),
    ];
    parts.into_iter().flatten().collect::<Vec<_>>().join(" · ")
}

fn sections(items: &[&Item]) -> Vec<List> {
    let lists = items.chunk_by(|a, b| a.section == b.section).map(|items| {
        let entries = items.iter().enumerate().map(|(place, item)| match item.no_fix {
            Some(why) if item.outcome.is_none() && place >= MOST_DETAILED => {
                paragraph([name_of(item), vec![span(&format!(" · {}", why.label()))]].concat())
            }
            _ => entry(item),
        });
        let title = match items[0].section {
            Section::Waiting => "Held back",
            section => section.title(),
        };
        counted(title, entries.collect())
    });
    lists.collect()
}

fn counted(title: &str, entries: Vec<Value>) -> List {
    List { title: format!("{title} ({})", entries.len()), entries }
}

fn entry(item: &Item) -> Value {
    let mut details =
        format!("\n{}\n{}", clip(&item.facts(), 160), clip(&labels(&item.triage), 140));
    let mut add = |label: &str, text: &str, most| {
        if !text.is_empty() {
            details += &format!("\n{label}{}", clip(text, most));
        }
    };
    add("Fix: ", item.fix().map_or("", |fix| &fix.summary), 280);
    match item.section {
        Section::AutoApproveCandidate => {}
        Section::HumanReviewRequired => add("Why a person: ", &item.reason, 280),
        Section::Failed => {
            add("", &clip_error(&item.labelled_reason(), LONGEST_ERROR), LONGEST_ERROR);
        }
        _ => add("", &item.labelled_reason(), 280),
    }
    if item.lane.is_none() {
        add("Suspect: ", item.first_suspect.as_deref().unwrap_or_default(), 200);
        add("Collect next: ", &item.findings.next_evidence.join(" · "), 600);
    }
    paragraph([name_of(item), vec![span(&details)]].concat())
}

fn reminders(items: &[&Item]) -> List {
    let listed = items.iter().take(MOST_REMINDERS).map(|item| {
        let lane = if item.section == Section::AutoApproveCandidate {
            "candidate"
        } else {
            "human review"
        };
        let facts = [lane.to_owned()].into_iter().chain(item.forge_facts()).collect::<Vec<_>>();
        paragraph([name_of(item), vec![span(&format!(" · {}", facts.join(" · ")))]].concat())
    });
    let rest = items.len().saturating_sub(MOST_REMINDERS);
    let rest = (rest > 0).then(|| paragraph(vec![span(&format!("and {rest} more"))]));
    let title = format!("Still waiting for review ({})", items.len());
    List { title, entries: listed.chain(rest).collect() }
}

fn problem(failure: &Failure, run: &RunId, queue: &Queue) -> Value {
    let when = if queue.last_run.as_ref() == Some(run) {
        String::new()
    } else {
        format!(", in run {run}")
    };
    let message = format!("{when}: {}", clip_error(&failure.message, LONGEST_ERROR));
    paragraph(vec![styled("bold", span(&failed_step(failure))), span(&message)])
}

fn label(record: &ProposalRecord, event: &Event) -> &'static str {
    // Only the latest effect is kept.
    let latest = record.follow_up.as_ref().filter(|follow_up| {
        follow_up.events.iter().rfind(|other| other.kind == EventKind::Effect) == Some(event)
    });
    match latest.and_then(|follow_up| Some(follow_up.effect.as_ref()?.kind)) {
        Some(EffectKind::Gone) => "Gone",
        Some(EffectKind::Persists) => "Still crashing",
        Some(EffectKind::Moved) => "Crashing elsewhere",
        Some(EffectKind::TooLittleData) | None => wording::event(event.kind),
    }
}

fn update(label: &str, outcome: &Proposed, detail: &str) -> Value {
    let proposal = outcome.proposal.as_ref();
    let title = format!("{}: {}", outcome.triage.app, outcome.triage.crash.title());
    let name = name(
        &title,
        proposal.and_then(|proposal| proposal.url.as_deref()),
        proposal.map(|proposal| proposal.branch.as_str()),
    );
    let detail = (!detail.is_empty()).then(|| span(&format!("\n{}", clip(detail, 400))));
    paragraph([vec![span(&format!("{label}: "))], name, Vec::from_iter(detail)].concat())
}

/// The only message that mentions anyone. None if the fix is no longer an open candidate.
fn call_for_review(record: &ProposalRecord, event: &Event, slack: &Slack) -> Option<Thread> {
    record.follow_up.as_ref().filter(|it| it.fate.is_open() && it.demotions.is_empty())?;
    let outcome = &record.outcome.body;
    let (app, owner) = (&outcome.triage.app, outcome.triage.owner.as_ref());
    let mut summary = format!("A crash fix for {app} is ready for review.");
    let mut tags = Vec::new();
    for who in slack.settings.mentions(app, owner.map_or(&[], |owner| &owner.names)) {
        let (tag, markup) = mention(who);
        tags.extend([tag, span(" ")]);
        summary += &format!(" {markup}");
    }
    let mut parts = vec![update(label(record, event), outcome, &event.detail)];
    let fix = outcome.patch.fix.iter().map(|fix| format!("Fix: {}", clip(&fix.summary, 280)));
    parts.extend(fix.map(|fix| paragraph(vec![span(&fix)])));
    parts.extend((!tags.is_empty()).then(|| paragraph(tags)));
    Some(Thread {
        channel: slack.own_channel(owner.and_then(|owner| owner.channel.as_deref())),
        messages: messages(&summary, vec![rich_text(parts)], Vec::new()),
    })
}

fn name_of(item: &Item) -> Vec<Value> {
    name(&format!("{}: {}", item.app, item.title), item.url.as_deref(), item.branch.as_deref())
}

/// The title, linked to the pull request or else followed by the branch.
fn name(title: &str, url: Option<&str>, branch: Option<&str>) -> Vec<Value> {
    let title = styled("bold", span(&clip(title, 120)));
    match (url.and_then(|url| linked(title.clone(), url)), branch) {
        (Some(link), _) => vec![link],
        (None, Some(branch)) => vec![title, span(" on "), styled("code", span(&clip(branch, 140)))],
        (None, None) => vec![title],
    }
}
