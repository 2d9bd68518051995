//! The queue as one Block Kit message.
//!
//! Crash text goes only into `rich_text` spans, which Slack does not parse. In `mrkdwn` there is
//! no way to escape `*`, `_` or a backtick.

use crashlane_schema::Failure;
use serde_json::{Value, json};

use crate::{
    Item, Queue, Section,
    text::{clip, web_link},
    wording::{count, failed_step, labels},
};

/// Slack has refused messages near 13,000 characters, whatever their number of blocks.
const MOST_BYTES: usize = 12_000;
const MOST_ENTRIES: usize = 10;
const MOST_LINK_BYTES: usize = 500;

pub(super) fn digest(queue: &Queue) -> Value {
    // What is old gives way before any news does.
    let sizes = [(MOST_ENTRIES, 5), (MOST_ENTRIES, 2)].into_iter();
    let sizes = sizes.chain((1..=MOST_ENTRIES).rev().map(|new| (new, 0)));
    sizes
        .map(|(new, old)| message(queue, new, old))
        .find(|message| message.to_string().len() <= MOST_BYTES)
        .unwrap_or_else(|| message(queue, 0, 0))
}

/// Each section lists at most `most_new` and `most_old` entries, and counts the rest.
fn message(queue: &Queue, most_new: usize, most_old: usize) -> Value {
    let title = match queue.failures.len() {
        0 => "Morning queue".to_owned(),
        failures => format!("⚠ Morning queue: {}", count(failures, "failure", "failures")),
    };
    let headline = match queue.source_warning() {
        Some(warning) => format!("{warning}\n{}", queue.headline()),
        None => queue.headline(),
    };
    let mut blocks = vec![
        json!({"type": "header", "text": plain(&title)}),
        json!({"type": "section", "text": plain(&headline)}),
    ];
    blocks.extend(queue.recording_notice().map(|notice| context(&notice)));

    let mut footer = Vec::new();
    for (section, items) in queue.sections() {
        if section == Section::Waiting {
            footer.push(format!("{} waiting", count(items.len(), "crash", "crashes")));
            continue;
        }
        let (new, old): (Vec<_>, Vec<_>) = items.iter().copied().partition(|item| item.is_new());
        // An analysis is told once. A fix is told until someone has reviewed it.
        let most_old = if section == Section::Analysis { 0 } else { most_old };
        let told = new.iter().take(most_new).map(|item| new_entry(item));
        let told = told.chain(old.iter().take(most_old).map(|item| old_entry(item)));
        let untold = [
            (new.len().saturating_sub(most_new), "more from this run"),
            (old.len().saturating_sub(most_old), "from earlier runs"),
        ];
        blocks.push(list(section.title(), items.len(), told.collect(), &untold));
    }
    let failures = queue.other_failures();
    if !failures.is_empty() {
        let told = failures.iter().take(most_new).map(|failure| failure_entry(failure));
        let untold = [(failures.len().saturating_sub(most_new), "more")];
        blocks.push(list("Problems in the last run", failures.len(), told.collect(), &untold));
    }
    footer.extend(queue.last_run.as_ref().map(|run| format!("run {run}")));
    footer.push("the whole queue: crashlane queue --html FILE".to_owned());
    blocks.push(context(&footer.join(" · ")));
    json!({
        "text": format!("Morning queue: {headline}"),
        "blocks": blocks,
        "unfurl_links": false,
        "unfurl_media": false,
    })
}

fn list(title: &str, total: usize, mut entries: Vec<Value>, untold: &[(usize, &str)]) -> Value {
    let untold = untold.iter().filter(|(number, _)| *number > 0);
    let untold: Vec<_> = untold.map(|(number, what)| format!("{number} {what}")).collect();
    if !untold.is_empty() {
        entries.push(paragraph(vec![span(&format!("Not listed: {}", untold.join(", ")))]));
    }
    json!({"type": "rich_text", "elements": [
        paragraph(vec![styled("bold", span(&format!("{title} ({total})")))]),
        {"type": "rich_text_list", "style": "bullet", "elements": entries},
    ]})
}

fn new_entry(item: &Item) -> Value {
    let mut details =
        format!("\n{}\n{}", clip(&item.facts(), 160), clip(&labels(&item.triage), 140));
    let mut add = |label: &str, text: &str| details += &format!("\n{label}{}", clip(text, 280));
    if let Some(fix) = item.fix() {
        add("Fix: ", &fix.summary);
    }
    match item.section {
        Section::AutoApproveCandidate => {}
        Section::HumanReviewRequired => add("Why a person: ", &item.reason),
        _ => add("", &item.labelled_reason()),
    }
    if let (None, Some(suspect)) = (item.lane, &item.first_suspect) {
        add("Suspect: ", suspect);
    }
    paragraph([vec![span("New: ")], name(item), vec![span(&details)]].concat())
}

fn old_entry(item: &Item) -> Value {
    let lead = if item.lane.is_some() { "Still waiting for review: " } else { "Failed earlier: " };
    paragraph([vec![span(lead)], name(item)].concat())
}

/// The title, linked to the pull request or else followed by the branch.
fn name(item: &Item) -> Vec<Value> {
    let mut title = styled("bold", span(&clip(&format!("{}: {}", item.app, item.title), 120)));
    let link = item.url.as_deref().and_then(web_link);
    match (link.filter(|link| link.len() <= MOST_LINK_BYTES), &item.branch) {
        (Some(link), _) => {
            title["type"] = "link".into();
            title["url"] = link.into();
            vec![title]
        }
        (None, Some(branch)) => vec![title, span(" on "), styled("code", span(&clip(branch, 140)))],
        (None, None) => vec![title],
    }
}

fn failure_entry(failure: &Failure) -> Value {
    let message = format!(": {}", clip(&failure.message, 400));
    paragraph(vec![styled("bold", span(&failed_step(failure))), span(&message)])
}

/// Mentions and addresses are defused as well, for whatever reads the message as markup after
/// all: a notification, a bridge, another bot.
fn span(text: &str) -> Value {
    let text = text.replace('<', "‹").replace('>', "›").replace("://", "[:]//");
    json!({"type": "text", "text": text})
}

fn styled(style: &str, mut span: Value) -> Value {
    span["style"] = json!({style: true});
    span
}

fn paragraph(spans: Vec<Value>) -> Value {
    json!({"type": "rich_text_section", "elements": spans})
}

fn context(own_words: &str) -> Value {
    json!({"type": "context", "elements": [plain(own_words)]})
}

fn plain(own_words: &str) -> Value {
    json!({"type": "plain_text", "text": own_words, "emoji": false})
}
