//! A model's replies as readable files, `FOLDER/SUBJECT/AGENT.json`, written live and played
//! offline. They are matched by position, so they survive changes to prompts and paths.

use std::path::{Component, Path, PathBuf};

use anyhow::{Context, Result, ensure};
use async_trait::async_trait;
use crashlane_schema::Tokens;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use tokio::fs;

use super::{
    Provider,
    dialect::{call_id, view},
};
use crate::conversation::{Conversation, Reply, Stop, ToolCall};

const FORMAT_VERSION: u64 = 1;

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Recording {
    version: u64,
    model: String,
    replies: Vec<RecordedReply>,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct RecordedReply {
    text: String,
    calls: Vec<RecordedCall>,
    stop: Stop,
    tokens: Tokens,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct RecordedCall {
    name: String,
    /// An object, or the text that the model wrote in place of one.
    arguments: Value,
}

pub struct Player {
    pub folder: PathBuf,
}

#[async_trait]
impl Provider for Player {
    async fn reply(&self, conversation: &Conversation) -> Result<Reply> {
        let path = file_of(&self.folder, conversation)?;
        let way_out = "record it with model.record_to, or use a live model";
        let recording =
            read(&path).await.with_context(|| format!("cannot play {}; {way_out}", path.display()));
        let number = reply_number(conversation);
        let reply = recording?.replies.into_iter().nth(number).with_context(|| {
            format!("{} ends before reply {}; {way_out}", path.display(), number + 1)
        })?;
        reply.play(number)
    }
}

pub struct Recorder {
    pub live: Box<dyn Provider>,
    pub model: String,
    pub folder: PathBuf,
}

#[async_trait]
impl Provider for Recorder {
    async fn reply(&self, conversation: &Conversation) -> Result<Reply> {
        let path = file_of(&self.folder, conversation)?;
        // Whatever can be known to fail does so before a reply is paid for.
        let earlier = prepare(&path, reply_number(conversation)).await;
        let mut replies = earlier.with_context(|| {
            format!("cannot record to {}; change or remove model.record_to", path.display())
        })?;
        let reply = self.live.reply(conversation).await?;
        replies.push(RecordedReply::of(&reply));
        let recording = Recording { version: FORMAT_VERSION, model: self.model.clone(), replies };
        if let Err(error) = write(&path, &recording).await {
            tracing::error!("a reply is missing from {}: {error:#}", path.display());
        }
        Ok(reply)
    }
}

impl RecordedReply {
    fn of(reply: &Reply) -> Self {
        let calls = reply.calls.iter().map(|ToolCall { name, arguments, .. }| RecordedCall {
            name: name.clone(),
            arguments: serde_json::from_str(arguments)
                .map_or_else(|_| arguments.as_str().into(), Value::Object),
        });
        let Reply { text, stop, tokens, .. } = reply;
        Self { text: text.clone(), calls: calls.collect(), stop: *stop, tokens: *tokens }
    }

    fn play(self, number: usize) -> Result<Reply> {
        let raw = serde_json::to_value(&self)?;
        let calls = self.calls.into_iter().enumerate().map(|(index, call)| ToolCall {
            id: call_id(number, index),
            name: call.name,
            arguments: match call.arguments {
                Value::String(text) => text,
                object => object.to_string(),
            },
        });
        let Self { text, stop, tokens, .. } = self;
        Ok(Reply { raw, text, calls: calls.collect(), stop, tokens })
    }
}

/// Which of its own agent's replies a conversation is waiting for, from 0.
fn reply_number(conversation: &Conversation) -> usize {
    conversation.replies() - conversation.inherited
}

fn file_of(folder: &Path, conversation: &Conversation) -> Result<PathBuf> {
    let file = Path::new(&conversation.subject).join(format!("{}.json", conversation.agent));
    ensure!(
        file.components().all(|part| matches!(part, Component::Normal(_))),
        "the recording {file:?} would lie outside {}",
        folder.display()
    );
    Ok(folder.join(file))
}

/// Makes the file's folder, and gives the replies that stay before the one with this number.
async fn prepare(path: &Path, number: usize) -> Result<Vec<RecordedReply>> {
    fs::create_dir_all(path.parent().unwrap_or(path)).await?;
    let mut replies = if number == 0 { Vec::new() } else { read(path).await?.replies };
    ensure!(replies.len() >= number, "it lacks the start of this conversation");
    replies.truncate(number);
    Ok(replies)
}

async fn read(path: &Path) -> Result<Recording> {
    let text = fs::read_to_string(path).await?;
    let json: Value = serde_json::from_str(text.trim_start_matches('\u{feff}'))?;
    let version = &json["version"];
    ensure!(*version == FORMAT_VERSION, "its format version is {version}, not {FORMAT_VERSION}");
    view(&json)
}

/// By renaming, so that a killed run leaves the replies before this one.
async fn write(path: &Path, recording: &Recording) -> Result<()> {
    let draft = path.with_extension("json.draft");
    fs::write(&draft, serde_json::to_string_pretty(recording)? + "\n").await?;
    Ok(fs::rename(draft, path).await?)
}
