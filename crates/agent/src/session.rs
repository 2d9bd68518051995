//! The loop: ask the model, answer its calls, and stop at an accepted submission or a limit.

use std::time::Duration;

use anyhow::{Context, Result, bail};
use crashlane_checkout::Snapshot;
use crashlane_schema::{ModelUse, Outage, StepKind, Tokens, Transcript, digest};
use crashlane_store::Journal;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::{
    Briefing, Ending, Feedback, Prompts, Task,
    conversation::{Conversation, Reply, Stop, ToolCall, ToolResult, Turn},
    lookup::lookup,
    provider::{ContextFull, Model},
    tools,
};

const MAX_CALLS_PER_TURN: usize = 10;
const MAX_MALFORMED_IN_A_ROW: u32 = 3;

/// For one conversation. Each is checked before every request.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Limits {
    /// The most replies of the model.
    pub turns: u32,
    /// The most time, test runs included.
    pub seconds: u64,
    /// The most to spend, in US dollars.
    #[schemars(range(min = 0))]
    pub usd: f64,
}

#[derive(Clone, Copy)]
pub struct Session<'a> {
    pub model: &'a Model,
    pub prompts: &'a Prompts,
    pub limits: &'a Limits,
    pub journal: &'a Journal,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Answer {
    Reply(Reply),
    OutOfTime,
    ContextFull,
}

/// What a conversation has used so far.
struct Meter {
    started: Duration,
    requests: u32,
    tokens: Tokens,
}

/// The end of the conversation, or the words that go back to the model.
enum Step<T> {
    End(Ending<T>),
    Answer(Said),
}

#[derive(Serialize, Deserialize)]
struct Said {
    text: String,
    is_error: bool,
    is_malformed: bool,
}

impl Said {
    fn answering(self, call: &ToolCall) -> ToolResult {
        ToolResult { call_id: call.id.clone(), text: self.text, is_error: self.is_error }
    }
}

impl Session<'_> {
    pub(crate) async fn run<T: Task>(
        &self,
        briefing: &Briefing<'_>,
        task: &mut T,
    ) -> Result<(Ending<T::Accepted>, ModelUse)> {
        let mut conversation = Conversation {
            subject: format!("{}/{}", briefing.key.app, briefing.key.crash),
            agent: T::NAME.to_owned(),
            system: self.prompts.render(T::SYSTEM_PROMPT, &json!({}))?,
            tools: self.prompts.tools_for::<T>(),
            turns: vec![Turn::Evidence(self.prompts.render("evidence.md", briefing)?)],
            inherited: 0,
        };
        if let Some((earlier, answer)) = task.go_on_from(&self.opening(&conversation)) {
            for turn in &earlier.turns {
                let turn = Turn::deserialize(turn).context("the payload's transcript is damaged");
                conversation.turns.push(turn?);
            }
            let (call_id, text) = (earlier.call_id.clone(), answer.to_owned());
            let result = ToolResult { call_id, text, is_error: false };
            match conversation.turns.last_mut() {
                Some(Turn::ToolResults(others)) => others.push(result),
                _ => conversation.turns.push(Turn::ToolResults(vec![result])),
            }
            conversation.inherited = conversation.replies();
        }
        conversation.turns.push(Turn::User(self.prompts.fill(&task.variables())?));
        let mut meter =
            Meter { started: self.journal.elapsed(), requests: 0, tokens: Tokens::default() };
        let ending = self.converse(conversation, task, &mut meter).await?;
        let bill = ModelUse {
            model: self.model.name.clone(),
            recorded: self.model.recorded,
            prompt_version: self.prompts.version().to_owned(),
            requests: meter.requests,
            tokens: meter.tokens,
            usd: self.model.prices.usd(meter.tokens),
            seconds: (self.journal.elapsed() - meter.started).as_secs_f64(),
        };
        Ok((ending, bill))
    }

    /// A reply is valid, and cached, only after the words that it was given to, by its own model.
    fn opening(&self, Conversation { system, tools, turns, .. }: &Conversation) -> String {
        digest(&(&self.model.name, self.model.recorded, system, tools, turns.first()))
    }

    async fn converse<T: Task>(
        &self,
        mut conversation: Conversation,
        task: &mut T,
        meter: &mut Meter,
    ) -> Result<Ending<T::Accepted>> {
        let mut malformed_in_a_row = 0;
        while malformed_in_a_row < MAX_MALFORMED_IN_A_ROW {
            let reply = match self.ask(&conversation, meter).await? {
                Ok(reply) => reply,
                Err(reason) => return Ok(Ending::Stopped(reason)),
            };
            let mut results = Vec::new();
            let mut is_malformed = true;
            for (index, call) in reply.calls.iter().enumerate() {
                let step = match reply.stop {
                    Stop::Complete if index < MAX_CALLS_PER_TURN => self.call(call, task).await?,
                    Stop::Complete => Step::Answer(
                        self.say(&Feedback::TooManyCalls { most: MAX_CALLS_PER_TURN })?,
                    ),
                    _ => Step::Answer(self.say(&Feedback::CutShort)?),
                };
                let said = match step {
                    Step::End(ending) => {
                        if matches!(ending, Ending::Accepted(_)) {
                            self.hand_on(conversation, &reply, results, task).await?;
                        }
                        return Ok(ending);
                    }
                    Step::Answer(said) => said,
                };
                is_malformed &= said.is_malformed;
                results.push(said.answering(call));
            }
            malformed_in_a_row = if is_malformed { malformed_in_a_row + 1 } else { 0 };

            conversation.turns.push(Turn::Assistant(reply.raw));
            conversation.turns.push(match reply.stop {
                _ if !results.is_empty() => Turn::ToolResults(results),
                Stop::Complete => {
                    Turn::User(self.say(&Feedback::NoCall { submit: T::SUBMIT_TOOL })?.text)
                }
                _ => Turn::User(self.say(&Feedback::CutShort)?.text),
            });
        }
        Ok(Ending::Stopped(format!(
            "the model sent {MAX_MALFORMED_IN_A_ROW} malformed replies in a row"
        )))
    }

    /// Gives `task` its conversation, with the code that was asked for beside the accepted call,
    /// which follows those that have `results`. That saves the next agent a request.
    async fn hand_on<T: Task>(
        &self,
        mut conversation: Conversation,
        reply: &Reply,
        mut results: Vec<ToolResult>,
        task: &mut T,
    ) -> Result<()> {
        let [accepted, rest @ ..] = &reply.calls[results.len()..] else { return Ok(()) };
        if reply.calls.len() > MAX_CALLS_PER_TURN || !rest.iter().all(is_look) {
            return Ok(());
        }
        for call in rest {
            results.push(self.look(call, task.files()).await?.answering(call));
        }
        conversation.turns.push(Turn::Assistant(reply.raw.clone()));
        conversation.turns.extend((!results.is_empty()).then_some(Turn::ToolResults(results)));
        task.keep(Transcript {
            opening: self.opening(&conversation),
            turns: conversation.turns[1..].iter().map(|it| json!(it)).collect(),
            call_id: accepted.id.clone(),
        });
        Ok(())
    }

    /// The next reply, or the reason why there will be none.
    async fn ask(
        &self,
        conversation: &Conversation,
        meter: &mut Meter,
    ) -> Result<Result<Reply, String>> {
        let Limits { turns, seconds, usd } = *self.limits;
        let time_left =
            Duration::from_secs(seconds).saturating_sub(self.journal.elapsed() - meter.started);
        let out_of_time = || Ok(Err(format!("it reached the time limit of {seconds} seconds")));
        if meter.requests >= turns {
            return Ok(Err(format!("it reached the limit of {turns} turns")));
        } else if self.model.prices.usd(meter.tokens) >= usd {
            return Ok(Err(format!("it reached the spend limit of ${usd}")));
        } else if time_left.is_zero() {
            return out_of_time();
        }

        let live = async {
            if !self.model.recorded {
                self.journal.afford(self.model.prices.usd(conversation.likely_tokens()))?;
            }
            tracing::info!(
                "asking {} ({}, request {})",
                self.model.name,
                conversation.agent,
                meter.requests + 1
            );
            match tokio::time::timeout(time_left, self.model.provider.reply(conversation)).await {
                Ok(Ok(reply)) => {
                    if !self.model.recorded {
                        self.journal
                            .spend(self.prompts.version(), self.model.prices.usd(reply.tokens))?;
                    }
                    Ok(Answer::Reply(reply))
                }
                Ok(Err(error)) if error.is::<ContextFull>() => Ok(Answer::ContextFull),
                Ok(Err(error)) => Err(error),
                // Silence from the start, or for most of the limit, is an outage, and the crash
                // deserves another try.
                Err(_) if meter.requests == 0 || time_left > Duration::from_secs(seconds) / 2 => {
                    bail!(Outage(format!(
                        "{} did not answer within the time limit of {seconds} seconds; check the \
                     server, or raise `limits.seconds`",
                        self.model.name
                    )))
                }
                Err(_) => Ok(Answer::OutOfTime),
            }
        };
        let reply = match self.journal.step(StepKind::Model, conversation, live).await? {
            Answer::Reply(reply) => reply,
            Answer::OutOfTime => return out_of_time(),
            Answer::ContextFull => {
                return Ok(Err("the conversation outgrew the model's context".to_owned()));
            }
        };
        meter.requests += 1;
        meter.tokens += reply.tokens;
        Ok(if reply.stop == Stop::Refused {
            Err("the model refused the task".to_owned())
        } else {
            Ok(reply)
        })
    }

    async fn call<T: Task>(&self, call: &ToolCall, task: &mut T) -> Result<Step<T::Accepted>> {
        let feedback = match call.name.as_str() {
            _ if is_look(call) => {
                return self.look(call, task.files()).await.map(Step::Answer);
            }
            "give_up" => match tools::arguments(&call.arguments) {
                Ok(give_up) => return Ok(Step::End(Ending::GaveUp(give_up))),
                Err(feedback) => feedback,
            },
            name if name == T::SUBMIT_TOOL => match submit(&call.arguments, task).await? {
                Ok(accepted) => return Ok(Step::End(Ending::Accepted(accepted))),
                Err(feedback) => feedback,
            },
            name => Feedback::WrongTool { name: name.to_owned(), submit: T::SUBMIT_TOOL },
        };
        self.say(&feedback).map(Step::Answer)
    }

    async fn look(&self, call: &ToolCall, files: &Snapshot) -> Result<Said> {
        let live = async {
            let json = &call.arguments;
            let parts = match call.name.as_str() {
                "search" => tools::arguments(json).map(|it| Ok(vec![tools::search(files, it)])),
                "lookup" => tools::arguments(json).map(|it| lookup(files, it)),
                _ => tools::arguments(json).map(|it| Ok(vec![tools::read(files, it)?])),
            };
            let parts = parts.unwrap_or_else(|mistake| Ok(vec![mistake]))?;
            let texts = parts.iter().map(|part| self.prompts.render("feedback.md", part));
            Ok(Said {
                text: texts.collect::<Result<Vec<_>>>()?.join("\n"),
                is_error: parts.iter().all(Feedback::is_error),
                is_malformed: parts.iter().any(Feedback::is_malformed),
            })
        };
        let request = json!({ "tree": files.id(), "tool": call.name, "arguments": call.arguments });
        self.journal.step(StepKind::Tool, &request, live).await
    }

    fn say(&self, feedback: &Feedback) -> Result<Said> {
        let text = self.prompts.render("feedback.md", feedback)?;
        Ok(Said { text, is_error: feedback.is_error(), is_malformed: feedback.is_malformed() })
    }
}

fn is_look(call: &ToolCall) -> bool {
    matches!(call.name.as_str(), "read_file" | "search" | "lookup")
}

async fn submit<T: Task>(arguments: &str, task: &mut T) -> Result<Result<T::Accepted, Feedback>> {
    let (code, account) = match (tools::arguments(arguments), tools::arguments(arguments)) {
        (Ok(code), Ok(account)) => (code, account),
        (Err(feedback), _) | (_, Err(feedback)) => return Ok(Err(feedback)),
    };
    match task.write(code)? {
        Ok(files) => task.judge(files, account).await,
        Err(error) => Ok(Err(Feedback::BadEdit(error))),
    }
}
