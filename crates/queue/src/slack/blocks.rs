//! Block Kit: the parts of a message, and spreading a long list over several.
//!
//! Crash text goes only into `rich_text` spans, which Slack does not parse. In `mrkdwn` there is
//! no way to escape `*`, `_` or a backtick.

use serde_json::{Value, json};

use super::settings::Mention;
use crate::text::{clip, web_link};

/// Slack has refused messages near 13,000 characters, whatever their number of blocks. This leaves
/// room for the notes that delivery may add.
const MOST_BYTES: usize = 11_500;
const MOST_LINK_BYTES: usize = 500;

/// A titled list, each entry of which fits a message with room to spare.
pub(super) struct List {
    pub title: String,
    pub entries: Vec<Value>,
}

/// As many messages as `lists` need. The first opens with `opening`, and `summary`, which is
/// markup, stands for it in notifications.
pub(super) fn messages(summary: &str, opening: Vec<Value>, lists: Vec<List>) -> Vec<Value> {
    // With its comma.
    let size = |part: &Value| part.to_string().len() + 1;
    let mut used: usize = opening.iter().map(size).sum();
    let (mut pages, mut page) = (Vec::new(), opening);
    for List { mut title, entries } in lists {
        let continued = format!("{title}, continued");
        let frame = size(&list(&continued, Vec::new()));
        let mut listed = Vec::new();
        used += frame;
        for entry in entries {
            if used + size(&entry) > MOST_BYTES {
                if !listed.is_empty() {
                    page.push(list(&title, std::mem::take(&mut listed)));
                    title.clone_from(&continued);
                }
                pages.push(std::mem::take(&mut page));
                used = frame;
            }
            used += size(&entry);
            listed.push(entry);
        }
        page.extend((!listed.is_empty()).then(|| list(&title, listed)));
    }
    pages.push(page);

    let total = pages.len();
    let messages = pages.into_iter().zip(1..).map(|(mut blocks, number)| {
        let part = format!("Part {number} of {total}");
        blocks.extend((total > 1).then(|| context(&part)));
        let text = if number == 1 { summary } else { &part };
        json!({"text": text, "blocks": blocks, "unfurl_links": false, "unfurl_media": false})
    });
    messages.collect()
}

fn list(title: &str, entries: Vec<Value>) -> Value {
    rich_text(vec![
        paragraph(vec![styled("bold", span(title))]),
        json!({"type": "rich_text_list", "style": "bullet", "elements": entries}),
    ])
}

/// `message`, led by a remark about its delivery.
pub(super) fn with_note(mut message: Value, note: &str) -> Value {
    let note = clip(note, 300);
    if let Some(blocks) = message["blocks"].as_array_mut() {
        blocks.insert(0, context(&note));
    }
    message["text"] = format!("{note} {}", message["text"].as_str().unwrap_or_default()).into();
    message
}

/// The same words without blocks, for when Slack refuses those.
pub(super) fn as_text(message: &Value) -> Value {
    fn read(node: &Value) -> String {
        let children = || node["elements"].as_array().into_iter().flatten().map(read);
        let field = |name| node[name].as_str().unwrap_or_default();
        // Here Slack would read `&` as markup, and may look up what follows an `@`.
        let text = || field("text").replace('&', "&amp;").replace('@', "＠");
        match field("type") {
            "user" => format!("<@{}>", field("user_id")),
            "usergroup" => format!("<!subteam^{}>", field("usergroup_id")),
            "link" => format!("{} <{}>", text(), field("url").replace('&', "&amp;")),
            "text" | "plain_text" => text(),
            "header" | "section" => read(&node["text"]),
            "rich_text_section" => children().collect(),
            _ => children().collect::<Vec<_>>().join("\n"),
        }
    }
    let text = read(&json!({"elements": message["blocks"]}));
    json!({"text": text, "mrkdwn": false, "unfurl_links": false, "unfurl_media": false})
}

/// Mentions and addresses are defused as well, for whatever reads the message as markup after
/// all: a notification, a bridge, another bot.
pub(super) fn span(text: &str) -> Value {
    let text = text.replace('<', "‹").replace('>', "›").replace("://", "[:]//");
    json!({"type": "text", "text": text})
}

/// None unless `address` may become a link.
pub(super) fn linked(mut span: Value, address: &str) -> Option<Value> {
    span["url"] = web_link(address).filter(|link| link.len() <= MOST_LINK_BYTES)?.into();
    span["type"] = "link".into();
    Some(span)
}

/// As a span, and as markup.
pub(super) fn mention(who: &Mention) -> (Value, String) {
    let id = who.id();
    match who.is_group() {
        true => (json!({"type": "usergroup", "usergroup_id": id}), format!("<!subteam^{id}>")),
        false => (json!({"type": "user", "user_id": id}), format!("<@{id}>")),
    }
}

pub(super) fn styled(style: &str, mut span: Value) -> Value {
    span["style"] = json!({style: true});
    span
}

pub(super) fn paragraph(spans: Vec<Value>) -> Value {
    json!({"type": "rich_text_section", "elements": spans})
}

pub(super) fn rich_text(parts: Vec<Value>) -> Value {
    json!({"type": "rich_text", "elements": parts})
}

pub(super) fn header(own_words: &str) -> Value {
    json!({"type": "header", "text": plain(own_words)})
}

pub(super) fn section(own_words: &str) -> Value {
    json!({"type": "section", "text": plain(own_words)})
}

pub(super) fn context(own_words: &str) -> Value {
    json!({"type": "context", "elements": [plain(own_words)]})
}

fn plain(own_words: &str) -> Value {
    json!({"type": "plain_text", "text": own_words, "emoji": false})
}
