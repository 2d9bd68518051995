//! A slash command: `[APP] ISSUE [HINT]`. Its `response_url` is never used.

use axum::Json;
use crashlane_pipeline::{Apps, Job};
use serde_json::{Value, json};

use super::{Asked, Refusal, hint};

const USAGE: &str = "Write an issue's id or link, with its app before it if need be, and a hint \
    after it if you have one: `shop SHOP-4F it began with the new cart`";

pub fn read(body: &[u8], apps: &Apps) -> Result<Asked, Refusal> {
    let field = |name| url::form_urlencoded::parse(body).find(|(key, _)| key == name);
    let (Some(_), Some((_, text))) = (field("command"), field("text")) else {
        return Err(Refusal::malformed("the body must be a slash command's form"));
    };
    // Slack shows a person nothing of a 4xx, so a mistake in the words is answered in words.
    Ok(match job(&text, apps) {
        Ok(job) => Asked::Work(vec![job]),
        Err(why) => Asked::Nothing(format!("Nothing was started: {why}.\n{USAGE}")),
    })
}

fn job(text: &str, apps: &Apps) -> Result<Job, String> {
    let (first, rest) = first_word(text);
    let (app, (issue, rest)) =
        if apps.has(first) { (Some(first), first_word(rest)) } else { (None, (first, rest)) };
    // Slack may write a link as `<address|label>`.
    let issue = issue.split('|').next().unwrap_or(issue);
    let job = apps.find(app, &unescape(issue))?;
    Ok(Job { hint: hint(&unescape(rest))?, is_by_hand: true, ..job })
}

fn first_word(text: &str) -> (&str, &str) {
    let text = text.trim_start();
    let (word, rest) = text.split_once(char::is_whitespace).unwrap_or((text, ""));
    (word.trim_end_matches([',', ':']).trim_matches(['`', '*']), rest)
}

fn unescape(text: &str) -> String {
    text.replace("&lt;", "<").replace("&gt;", ">").replace("&amp;", "&")
}

/// Only the person who asked sees it.
pub fn reply(own_words: &str) -> Json<Value> {
    Json(json!({ "response_type": "ephemeral", "text": own_words }))
}
