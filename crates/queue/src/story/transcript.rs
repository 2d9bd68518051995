//! The journal of one crash, word for word, with nothing that a request repeats said twice.

use std::collections::HashMap;

use crashlane_schema::{Step, StepKind, digest};
use serde::Serialize;
use serde_json::Value;

/// One request to a model or an agent, one use of a tool, or one test run.
#[derive(Debug, Serialize)]
pub struct Exchange {
    /// From 1.
    pub number: usize,
    /// From 1: the same crash, target commit and basis.
    pub attempt: usize,
    /// `model`, `delegate`, `tool` or `tests`.
    pub kind: StepKind,
    /// Whose conversation a request to a model is of, such as `repro`.
    pub agent: Option<String>,
    pub milliseconds: u32,
    /// The earlier exchange whose conversation this one continues or shares a beginning with.
    pub continues: Option<usize>,
    pub messages: Vec<Message>,
}

#[derive(Debug, Serialize)]
pub struct Message {
    pub role: String,
    /// Null when `same_as` is set.
    pub text: Option<String>,
    /// The exchange that has this very text in full.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub same_as: Option<usize>,
}

/// A shorter text is quicker to read again than to look up.
const LEAST_SHARED_BYTES: usize = 200;

#[derive(Default)]
pub(super) struct Transcriber {
    number: usize,
    attempts: HashMap<String, usize>,
    /// The last exchange to send each beginning of a conversation, by its hash.
    prefixes: HashMap<String, usize>,
    texts: HashMap<String, usize>,
}

impl Transcriber {
    pub fn read(&mut self, attempt: &str, step: Step) -> Exchange {
        let Step { kind, request, response, milliseconds } = step;
        self.number += 1;
        let next = self.attempts.len() + 1;
        let attempt = *self.attempts.entry(attempt.to_owned()).or_insert(next);
        let (mut said, mut continues) = (Vec::new(), None);
        match kind {
            StepKind::Model => {
                continues = self.unsent(&request, &mut said);
                reply(&response, &mut said);
            }
            StepKind::Tool => {
                said.push((
                    format!("call {}", words(&request["tool"])),
                    words(&request["arguments"]),
                ));
                said.push(("result".into(), words(&response["text"])));
            }
            StepKind::Delegate => {
                said.push(("prompt".into(), words(&request["prompt"])));
                said.push(("result".into(), words(&response)));
            }
            StepKind::Tests => {
                said.push(("run".into(), request.to_string()));
                let fields = response.as_object().into_iter().flatten();
                said.extend(fields.map(|(name, value)| match value {
                    Value::Array(all) => {
                        (name.clone(), all.iter().map(|it| format!("{it}\n")).collect())
                    }
                    _ => (name.clone(), words(value)),
                }));
                said.retain(|(_, text)| !text.is_empty());
            }
            _ => said
                .extend([("request".into(), words(&request)), ("result".into(), words(&response))]),
        }
        let messages = said.into_iter().map(|(role, text)| self.message(role, text)).collect();
        let agent = request["agent"].as_str().map(String::from);
        Exchange { number: self.number, attempt, kind, agent, milliseconds, continues, messages }
    }

    /// Adds the part of a request that no earlier one began with, and gives that earlier one.
    fn unsent(&mut self, request: &Value, said: &mut Vec<(String, String)>) -> Option<usize> {
        let opening = ["system", "tools"].map(|name| (name, &request[name]));
        let turns = request["turns"].as_array().into_iter().flatten();
        let turns =
            turns.filter_map(Value::as_object).flatten().map(|(role, it)| (role.as_str(), it));
        let (mut hash, mut continues) = (String::new(), None);
        for (role, content) in opening.into_iter().chain(turns) {
            hash = digest(&(&hash, role, content));
            if let Some(earlier) = self.prefixes.insert(hash.clone(), self.number) {
                continues = Some(earlier);
                continue;
            }
            match (role, content) {
                // It is the reply to the request before, in the provider's own form.
                ("assistant", _) => {}
                ("tool_results", Value::Array(results)) => said.extend(results.iter().map(|it| {
                    let role = if it["is_error"] == true { "tool error" } else { "tool result" };
                    (role.to_owned(), words(&it["text"]))
                })),
                _ => said.push((role.to_owned(), words(content))),
            }
        }
        continues
    }

    fn message(&mut self, role: String, text: String) -> Message {
        let first = *self.texts.entry(digest(&text)).or_insert(self.number);
        let same_as = (first != self.number && text.len() >= LEAST_SHARED_BYTES).then_some(first);
        Message { role, text: same_as.is_none().then_some(text), same_as }
    }
}

fn reply(response: &Value, said: &mut Vec<(String, String)>) {
    let Some(reply) = response.get("reply") else {
        return said.push(("no reply".into(), words(response)));
    };
    said.extend(Some(("reply".into(), words(&reply["text"]))).filter(|(_, text)| !text.is_empty()));
    for call in reply["calls"].as_array().into_iter().flatten() {
        said.push((format!("call {}", words(&call["name"])), words(&call["arguments"])));
    }
    if reply["stop"] != "complete" {
        said.push(("stop".into(), words(&reply["stop"])));
    }
}

fn words(value: &Value) -> String {
    value.as_str().map_or_else(|| format!("{value:#}"), String::from)
}
