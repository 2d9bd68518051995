//! How each agent is started, and what its output means.

use anyhow::Result;
use crashlane_schema::Tokens;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{AgentKind, Launch};
use crate::provider::count;

const MOST_ANSWER_BYTES: usize = 64 << 10;
/// None of them runs a command or fetches a page.
const CLAUDE_TOOLS: &str = "Read,Edit,Write,Glob,Grep";
const GEMINI_TOOLS: &[&str] = &[
    "glob",
    "grep_search",
    "list_directory",
    "read_file",
    "read_many_files",
    "replace",
    "write_file",
];

/// What an agent says of its own run.
pub struct Report {
    pub end: End,
    pub usage: Usage,
}

#[derive(Debug, PartialEq)]
pub enum End {
    /// With its last message.
    Answered(String),
    OutOfTurns,
    OutOfMoney,
    /// In its own words, if it had any.
    Failed(String),
}

#[derive(Default, Serialize, Deserialize)]
pub struct Usage {
    pub requests: u32,
    pub tokens: Tokens,
    /// Where the agent gives its own estimate.
    pub usd: Option<f64>,
}

impl AgentKind {
    pub(super) fn program(self) -> &'static str {
        match self {
            Self::ClaudeCode => "claude",
            Self::Codex => "codex",
            Self::Gemini => "gemini",
            Self::Command => "command",
        }
    }

    pub(super) fn key(self) -> Option<&'static str> {
        match self {
            Self::ClaudeCode => Some("ANTHROPIC_API_KEY"),
            Self::Codex => Some("CODEX_API_KEY"),
            Self::Gemini => Some("GEMINI_API_KEY"),
            Self::Command => None,
        }
    }

    /// Adds this agent's arguments, variables and settings to `launch`.
    pub(super) fn prepare(
        self,
        launch: &mut Launch,
        model: Option<&str>,
        turns: u32,
        usd: f64,
    ) -> Result<()> {
        let mut set =
            |name: &str, value: &str| launch.env.insert(name.to_owned(), value.to_owned());
        let args = match self {
            Self::ClaudeCode => {
                set("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "1");
                let budget = Some(format!(" --max-budget-usd {usd}")).filter(|_| usd.is_finite());
                format!(
                    "--bare --restricted --strict-mcp-config --print --output-format json \
                     --no-session-persistence --permission-mode dontAsk --tools {CLAUDE_TOOLS} \
                     --allowedTools {CLAUDE_TOOLS} --max-turns {turns}{}",
                    budget.unwrap_or_default()
                )
            }
            // With no prompt among its arguments, it reads standard input.
            Self::Codex => "exec --json --sandbox workspace-write --skip-git-repo-check \
                            --ephemeral --ignore-user-config --ignore-rules"
                .to_owned(),
            Self::Gemini => {
                // Only a setting limits its turns. The repository's own `.gemini` is withheld.
                let settings = json!({
                    "model": { "maxSessionTurns": turns },
                    "tools": { "core": GEMINI_TOOLS },
                    "hooksConfig": { "enabled": false },
                });
                let folder = launch.folder.join(".gemini");
                std::fs::create_dir(&folder)?;
                std::fs::write(folder.join("settings.json"), settings.to_string())?;
                set("GEMINI_CLI_TRUST_WORKSPACE", "true");
                // Plain `json` leaves the usage out when it stops at the turn limit.
                "--output-format stream-json --approval-mode auto_edit".to_owned()
            }
            Self::Command => {
                set("CRASHLANE_MAX_TURNS", &turns.to_string());
                set("CRASHLANE_MAX_USD", &usd.to_string());
                String::new()
            }
        };
        launch.args.extend(args.split_whitespace().map(String::from));
        if let Some(model) = model.filter(|_| self != Self::Command) {
            launch.args.push(format!("--model={model}"));
        }
        Ok(())
    }

    pub(super) fn read(self, stdout: &str) -> Report {
        let events = || stdout.lines().filter_map(|line| serde_json::from_str::<Value>(line).ok());
        match self {
            Self::ClaudeCode => {
                claude(&events().rfind(|it| it["type"] == "result").unwrap_or_default())
            }
            Self::Codex => codex(events()),
            Self::Gemini => gemini(events()),
            Self::Command => command(stdout),
        }
    }
}

fn claude(result: &Value) -> Report {
    // `usage` leaves subagents out.
    let models = || result["modelUsage"].as_object().into_iter().flat_map(|it| it.values());
    let sum = |field| models().map(|model| count(&model[field])).fold(0, u64::saturating_add);
    let tokens = Tokens {
        input: sum("inputTokens"),
        cache_read: sum("cacheReadInputTokens"),
        cache_write: sum("cacheCreationInputTokens"),
        output: sum("outputTokens"),
    };
    let end = match result["subtype"].as_str() {
        Some("success") if result["is_error"] != true => End::Answered(text(&result["result"])),
        Some("success") => End::Failed(text(&result["result"])),
        Some("error_max_turns") => End::OutOfTurns,
        Some("error_max_budget_usd") => End::OutOfMoney,
        _ => End::Failed(text(&result["errors"][0])),
    };
    let (requests, usd) = (requests(&result["num_turns"]), dollars(&result["total_cost_usd"]));
    Report { end, usage: Usage { requests, tokens, usd } }
}

fn codex(events: impl Iterator<Item = Value>) -> Report {
    let mut report = Report { end: End::Failed(String::new()), usage: Usage::default() };
    let mut last_message = String::new();
    for event in events {
        match event["type"].as_str().unwrap_or_default() {
            "item.completed" if event["item"]["type"] == "agent_message" => {
                last_message = text(&event["item"]["text"]);
            }
            "turn.completed" => {
                let used = |field| count(&event["usage"][field]);
                let (cache_read, cache_write) =
                    (used("cached_input_tokens"), used("cache_write_input_tokens"));
                let input =
                    used("input_tokens").saturating_sub(cache_read.saturating_add(cache_write));
                report.usage.tokens +=
                    Tokens { input, cache_read, cache_write, output: used("output_tokens") };
                report.usage.requests += 1;
                report.end = End::Answered(std::mem::take(&mut last_message));
            }
            "turn.failed" => report.end = End::Failed(text(&event["error"]["message"])),
            // It also reports each reconnection so, and then goes on.
            "error" => report.end = End::Failed(text(&event["message"])),
            _ => {}
        }
    }
    report
}

fn gemini(events: impl Iterator<Item = Value>) -> Report {
    let mut report = Report { end: End::Failed(String::new()), usage: Usage::default() };
    let (mut last_message, mut is_new_turn) = (String::new(), true);
    for event in events {
        let kind = event["type"].as_str().unwrap_or_default();
        let is_reply = kind == "tool_use" || (kind == "message" && event["role"] == "assistant");
        if is_reply && std::mem::take(&mut is_new_turn) {
            report.usage.requests += 1;
            last_message.clear();
        }
        match kind {
            "message" if is_reply => last_message += &text(&event["content"]),
            "tool_result" => is_new_turn = true,
            "result" => {
                let used = |field| count(&event["stats"][field]);
                report.usage.tokens = Tokens {
                    input: used("input_tokens").saturating_sub(used("cached")),
                    cache_read: used("cached"),
                    cache_write: 0,
                    // Thoughts are counted in the total alone.
                    output: used("total_tokens").saturating_sub(used("input_tokens")),
                };
                report.end = match &event["error"] {
                    _ if event["status"] == "success" => End::Answered(last_message.clone()),
                    error if error["type"] == "FatalTurnLimitedError" => End::OutOfTurns,
                    error => End::Failed(text(&error["message"])),
                };
            }
            _ => {}
        }
    }
    report
}

fn command(stdout: &str) -> Report {
    let usage = last_object(stdout, &["usage"]).unwrap_or_default()["usage"].take();
    let used = |field| count(&usage[field]);
    let tokens = Tokens {
        input: used("input"),
        cache_read: used("cache_read"),
        cache_write: used("cache_write"),
        output: used("output"),
    };
    Report {
        end: End::Answered(stdout.to_owned()),
        usage: Usage {
            requests: requests(&usage["requests"]),
            tokens,
            usd: dollars(&usage["usd"]),
        },
    }
}

/// The last JSON object near the end of `text` that has one of `keys`, whatever stands around it.
pub fn last_object(text: &str, keys: &[&str]) -> Option<Value> {
    let text = &text[text.ceil_char_boundary(text.len().saturating_sub(MOST_ANSWER_BYTES))..];
    text.rmatch_indices('{').take(200).find_map(|(start, _)| {
        let mut values = serde_json::Deserializer::from_str(&text[start..]).into_iter::<Value>();
        values.next()?.ok().filter(|object| keys.iter().any(|key| object[key].is_object()))
    })
}

fn text(value: &Value) -> String {
    value.as_str().unwrap_or_default().to_owned()
}

fn requests(value: &Value) -> u32 {
    count(value).try_into().unwrap_or(u32::MAX)
}

fn dollars(value: &Value) -> Option<f64> {
    value.as_f64().filter(|usd| (0.0..1e9).contains(usd))
}
