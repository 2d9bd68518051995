//! The rules that the three formats share, over a request reduced to what a model reads.

use std::collections::HashSet;

use axum::http::HeaderMap;
use crashlane_schema::digest;
use serde_json::{Map, Value};

use super::answer::Said;

pub struct Dialect {
    pub path: &'static str,
    /// The fields of a request. `temperature` and `tool_choice` are not among them, since current
    /// models reject the one and the forcing forms of the other.
    pub fields: &'static [&'static str],
    /// Checks what is particular to the format.
    pub read: fn(&HeaderMap, &Value) -> Result<Prompt, String>,
    /// The unsigned turn, given its number.
    pub turn: fn(&Said, usize) -> Value,
    /// A JSON pointer into a turn.
    pub signature_at: &'static str,
    /// The part of a turn that must come back.
    pub signed_part: fn(Value) -> Value,
    pub response: fn(Value, &Said, &Usage) -> Value,
}

pub struct Prompt {
    /// The model and the tools.
    pub head: String,
    pub entries: Vec<Entry>,
    /// The entries that end a prefix to cache. `None` where caching is automatic.
    pub breakpoints: Option<Vec<usize>>,
}

#[derive(Debug)]
pub enum Entry {
    Text(String),
    Result { call_id: String, text: String },
    Assistant { turn: Value, call_ids: Vec<String> },
}

/// Everything up to and including one entry.
pub struct Prefix {
    pub digest: String,
    pub tokens: usize,
}

/// `prompt` includes the two counts of the cache.
pub struct Usage {
    pub prompt: usize,
    pub cache_read: usize,
    pub cache_write: usize,
    pub output: usize,
}

impl Dialect {
    pub fn check(
        &self,
        headers: &HeaderMap,
        body: &Value,
        met_with_silence: &HashSet<String>,
    ) -> Result<Prompt, String> {
        let is_json = headers.get("content-type").is_some_and(|kind| kind == "application/json");
        require(is_json, "content-type must be application/json")?;
        for field in body.as_object().ok_or("the body must be an object")?.keys() {
            require(self.fields.contains(&field.as_str()), &format!("{field} is not permitted"))?;
        }
        string(body, "model")?;
        let prompt = (self.read)(headers, body)?;
        prompt.check_order()?;

        for (before, entry) in prompt.prefixes().iter().zip(&prompt.entries[1..]) {
            let Entry::Assistant { turn, call_ids } = entry else { continue };
            let signature = turn.pointer(self.signature_at).and_then(Value::as_str);
            let is_intact = signature == Some(self.signature(&before.digest, turn).as_str());
            let is_stand_in = call_ids.is_empty() && met_with_silence.contains(&before.digest);
            require(is_intact || is_stand_in, "an assistant turn or its history was changed")?;
        }
        Ok(prompt)
    }

    pub fn signature(&self, before: &str, turn: &Value) -> String {
        let mut turn = (self.signed_part)(turn.clone());
        turn.pointer_mut(self.signature_at).map(Value::take);
        // As text, so that the order of keys counts too.
        digest(&(before, turn.to_string()))
    }
}

impl Prompt {
    pub fn new(body: &Value, entries: Vec<Entry>) -> Self {
        Self { head: format!("{}{}", body["model"], body["tools"]), entries, breakpoints: None }
    }

    pub fn prefixes(&self) -> Vec<Prefix> {
        let (mut last, mut total) = (digest(&self.head), tokens(&self.head));
        let extend = |entry: &Entry| {
            let text = match entry {
                Entry::Text(text) | Entry::Result { text, .. } => text.clone(),
                Entry::Assistant { turn, .. } => turn.to_string(),
            };
            last = digest(&(&last, &text));
            total += tokens(&text);
            Prefix { digest: last.clone(), tokens: total }
        };
        self.entries.iter().map(extend).collect()
    }

    fn check_order(&self) -> Result<(), String> {
        let unanswered = "every tool call must be answered next";
        let mut open: Vec<&String> = Vec::new();
        for entry in &self.entries {
            match entry {
                Entry::Result { call_id, .. } => {
                    let call = open.iter().position(|id| *id == call_id);
                    open.remove(call.ok_or("a tool result answers no open call")?);
                }
                _ if !open.is_empty() => return Err(unanswered.into()),
                Entry::Assistant { call_ids, .. } => open.extend(call_ids),
                Entry::Text(_) => {}
            }
        }
        require(open.is_empty(), unanswered)?;
        let is_users = |entry: Option<&Entry>| entry.and_then(Entry::text).is_some();
        require(
            is_users(self.entries.get(1)) && is_users(self.entries.last()),
            "after the system prompt, the user speaks first and last",
        )
    }
}

impl Entry {
    /// `None` for the model's own turns.
    pub fn text(&self) -> Option<String> {
        match self {
            Self::Text(text) | Self::Result { text, .. } => Some(text.clone()),
            Self::Assistant { .. } => None,
        }
    }
}

pub fn tokens(text: &str) -> usize {
    text.len().div_ceil(4)
}

pub fn require(holds: bool, rule: &str) -> Result<(), String> {
    if holds { Ok(()) } else { Err(rule.into()) }
}

pub fn string(json: &Value, field: &str) -> Result<String, String> {
    json[field].as_str().map(str::to_owned).ok_or_else(|| format!("{field} must be a string"))
}

/// An array that may be absent, but not empty.
pub fn list<'a>(json: &'a Value, field: &str) -> Result<&'a [Value], String> {
    match &json[field] {
        Value::Null => Ok(&[]),
        Value::Array(items) if !items.is_empty() => Ok(items),
        _ => Err(format!("{field} must be an array that is not empty")),
    }
}

pub fn check_tool(tool: &Value, schema_field: &str) -> Result<(), String> {
    let name = string(tool, "name")?;
    let is_allowed = |c: char| c.is_ascii_alphanumeric() || c == '_' || c == '-';
    require((1..=64).contains(&name.len()) && name.chars().all(is_allowed), "invalid tool name")?;
    require(tool[schema_field]["type"] == "object", &format!("{schema_field} must be an object"))
}

pub fn as_object(arguments: &str) -> Option<Map<String, Value>> {
    serde_json::from_str(arguments).ok()
}
