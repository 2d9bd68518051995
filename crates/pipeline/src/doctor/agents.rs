//! One question to the model, and one to the team's own agent.

use std::time::Duration;

use anyhow::Result;
use crashlane_agent::{
    delegate::Delegate,
    provider::{self, Greeting, ModelSettings},
};
use crashlane_queue::{Finding, Need};
use crashlane_schema::Stage;

use super::notes::Notes;
use crate::{Config, env, pipeline::delegate};

const MODEL_PATIENCE: Duration = Duration::from_secs(30);
const AGENT_PATIENCE: Duration = Duration::from_secs(60);
const SET_KEY: &str = "Set ANTHROPIC_API_KEY, OPENAI_API_KEY or OPENAI_BASE_URL where the nightly \
                       job runs.";
const MEND_MODEL: &str = "Check the network, the key, the account's credit, and `name` and `base_url` under \
                          [model]. If a local model was still loading, run this again.";
const MEND_AGENT: &str = "Install the agent on the nightly job's PATH, set its key, and check \
                          [delegate] against docs/own-agent.md.";

/// Gives what it cost.
pub async fn examine(notes: &Notes, config: &Config) -> f64 {
    let (delegate, mut usd) = (delegate(config), 0.0);
    let takes = |stage| delegate.iter().flatten().any(|it| it.takes(stage));
    let is_needed = !(takes(Stage::Repro) && takes(Stage::Patch));
    notes.add(Need::Model, None, model(notes, config, is_needed, &mut usd).await);
    match delegate {
        Ok(None) => {}
        Ok(Some(delegate)) => notes.add(Need::Agent, None, agent(&delegate, &mut usd).await),
        Err(error) => notes.add(Need::Agent, None, Finding::of_error(&error, MEND_AGENT)),
    }
    usd
}

async fn model(notes: &Notes, config: &Config, is_needed: bool, usd: &mut f64) -> Finding {
    let settings = ModelSettings { record_to: None, ..config.settings.model.clone() };
    let model = match provider::connect(&settings, &env) {
        Err(error) => return Finding::of_error(&error, MEND_MODEL),
        Ok(None) if is_needed => {
            return Finding::warning(
                "There is none, so a night triages but fixes nothing.",
                SET_KEY,
            );
        }
        Ok(None) => return Finding::skipped("There is none. Your own agent does all the work."),
        Ok(Some(model)) if model.recorded => {
            return Finding::skipped("Replies are played from recordings, so none is asked.");
        }
        Ok(Some(model)) => model,
    };
    tracing::info!("asking {}", model.name);
    let greeting = notes.ask("the model's server", MODEL_PATIENCE, model.greet()).await;
    let otherwise =
        "Choose a model that can call tools, or raise `max_output_tokens` under [model].";
    let finding = judge(&model.name, "a tool call", greeting, [MEND_MODEL, otherwise], usd);
    finding.by(model.provider.identity())
}

async fn agent(delegate: &Delegate, usd: &mut f64) -> Finding {
    tracing::info!("starting {}", delegate.name());
    let greeting = delegate.greet(AGENT_PATIENCE).await;
    let otherwise = "Have it end with the JSON object that its prompt asks for.";
    let finding =
        judge(&delegate.name(), "its JSON result", greeting, [MEND_AGENT, otherwise], usd);
    finding.by(Some(delegate.variables().join(", ")).filter(|names| !names.is_empty()))
}

fn judge(
    name: &str,
    wanted: &str,
    greeting: Result<Greeting>,
    [if_silent, if_wayward]: [&str; 2],
    total: &mut f64,
) -> Finding {
    let Greeting { has_complied, usd } = match greeting {
        Ok(greeting) => greeting,
        Err(error) => return Finding::of_error(&error, if_silent),
    };
    *total += usd;
    if has_complied {
        Finding::ok(format!("{name} answered with {wanted}. That cost ${usd:.4}."))
    } else {
        let detail = format!("{name} answered, but not with {wanted}. That cost ${usd:.4}.");
        Finding::failed(detail, if_wayward)
    }
}
