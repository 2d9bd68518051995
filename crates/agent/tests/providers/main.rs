//! The real clients against loopback servers.

#![allow(clippy::unwrap_used, reason = "a broken fixture should fail its test")]

mod choosing;
mod conversations;
mod failures;
mod fake;
mod recordings;
mod replies;

use crashlane_agent::{
    conversation::{Conversation, Reply, Tool, ToolResult, Turn},
    provider::{DefaultNames, Model, ModelSettings, Prices, ProviderKind, connect},
};
use crashlane_testkit::model::{Answer, FakeModel};
use serde_json::json;

const LIVE: [ProviderKind; 3] =
    [ProviderKind::Anthropic, ProviderKind::Openai, ProviderKind::OpenaiCompatible];

fn settings() -> ModelSettings {
    ModelSettings {
        provider: None,
        name: None,
        base_url: None,
        effort: None,
        max_output_tokens: 4000,
        recordings: None,
        record_to: None,
        default_names: DefaultNames {
            anthropic: "claude-usual".into(),
            openai: "gpt-usual".into(),
        },
        prices: Prices { input: 3.0, cache_read: 0.3, cache_write: 6.0, output: 15.0 },
    }
}

fn settings_for(kind: ProviderKind, root: &str) -> ModelSettings {
    ModelSettings { provider: Some(kind), base_url: Some(format!("{root}/v1")), ..settings() }
}

fn connect_in(settings: &ModelSettings, env: &[(&str, &str)]) -> anyhow::Result<Option<Model>> {
    let lookup = |name: &str| Some(env.iter().find(|(key, _)| *key == name)?.1.to_owned());
    connect(settings, &lookup)
}

fn with_keys(settings: &ModelSettings) -> Model {
    let env = [("ANTHROPIC_API_KEY", FakeModel::KEY), ("OPENAI_API_KEY", FakeModel::KEY)];
    connect_in(settings, &env).unwrap().unwrap()
}

fn model(kind: ProviderKind, fake: &FakeModel) -> Model {
    with_keys(&settings_for(kind, &fake.url()))
}

/// Gives each answer in turn.
fn answering(answers: Vec<Answer>) -> FakeModel {
    FakeModel::start(move |seen| answers[seen.replies_so_far].clone())
}

fn conversation(agent: &str) -> Conversation {
    Conversation {
        subject: "shop/0123456789ab".into(),
        agent: agent.into(),
        system: "You fix crashes.".into(),
        tools: vec![Tool {
            name: "read".into(),
            description: "Reads a file.".into(),
            parameters: json!({ "type": "object", "properties": { "path": { "type": "string" } } }),
        }],
        inherited: 0,
        turns: vec![
            Turn::Evidence("NullPointerException in Cart.total. ".repeat(50)),
            Turn::User(format!("Do the work of {agent}.")),
        ],
    }
}

/// Takes one turn as an agent would: each call gets a result, and anything else a reminder.
async fn advance(model: &Model, conversation: &mut Conversation) -> Reply {
    let reply = model.provider.reply(conversation).await.unwrap();
    let results = reply.calls.iter().map(|call| ToolResult {
        call_id: call.id.clone(),
        text: format!("result of {}", call.arguments),
        is_error: false,
    });
    let next = match reply.calls.len() {
        0 => Turn::User("Go on.".into()),
        _ => Turn::ToolResults(results.collect()),
    };
    conversation.turns.extend([Turn::Assistant(reply.raw.clone()), next]);
    reply
}

async fn first_reply(model: &Model) -> anyhow::Result<Reply> {
    model.provider.reply(&conversation("repro")).await
}

#[track_caller]
fn assert_says(error: &anyhow::Error, phrases: &[&str]) {
    let message = format!("{error:#}");
    for phrase in phrases {
        assert!(message.contains(phrase), "{phrase:?} is not in: {message}");
    }
}
