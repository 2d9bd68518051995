//! Runs the agent until its work is accepted or a limit is reached. Each try starts afresh.

use std::time::Duration;

use anyhow::Result;
use crashlane_schema::{ModelUse, StepKind, Tokens};
use crashlane_store::Journal;
use schemars::JsonSchema;
use serde::Serialize;
use serde_json::{Value, json};

use super::{Delegate, Handed, Order, Try, checkout::Untaken};
use crate::{Briefing, Ending, Feedback, Limits, Prompts, Task, tools, variables::Handover};

const GIVE_UP: &str = "give_up";
/// The submit tools' arguments that the agent's files stand for.
const CODE_ARGUMENTS: &[&str] = &["path", "content", "edits", "guard"];
const USUAL_TRY_USD: f64 = 1.0;
/// Of a refused change, when it is shown to the next try.
const MOST_DIFF_BYTES: usize = 16_000;

/// What the next try is told of the last. The words are in `prompts/delegate.md`.
#[derive(Serialize, JsonSchema)]
pub struct Refusal {
    why: Why,
    diff: String,
}

#[derive(Serialize, JsonSchema)]
#[serde(tag = "kind", rename_all = "snake_case")]
enum Why {
    Judged {
        text: String,
    },
    NoAnswer,
    #[serde(untagged)]
    Untaken(Untaken),
}

#[derive(Clone, Copy)]
pub struct Delegation<'a> {
    pub delegate: &'a Delegate,
    pub prompts: &'a Prompts,
    /// All tries share its time and spend.
    pub limits: &'a Limits,
    pub journal: &'a Journal,
}

impl Delegation<'_> {
    pub(crate) async fn run<T: Task>(
        &self,
        briefing: &Briefing<'_>,
        task: &mut T,
    ) -> Result<(Ending<T::Accepted>, ModelUse)> {
        let variables = Handover {
            system: self.prompts.render(T::SYSTEM_PROMPT, &json!({}))?,
            evidence: self.prompts.render("evidence.md", briefing)?,
            task: self.prompts.fill(&task.variables())?,
            submit: T::SUBMIT_TOOL,
            submit_fields: self.fields::<T>(T::SUBMIT_TOOL),
            give_up_fields: self.fields::<T>(GIVE_UP),
            only_reads: T::ONLY_READS,
            refusal: None,
        };
        let mut bill = ModelUse {
            model: self.delegate.name(),
            recorded: false,
            prompt_version: self.prompts.version().to_owned(),
            requests: 0,
            tokens: Tokens::default(),
            usd: 0.0,
            seconds: 0.0,
        };
        let started = self.journal.elapsed();
        let ending = self.keep_trying(variables, task, &mut bill).await?;
        bill.seconds = (self.journal.elapsed() - started).as_secs_f64();
        Ok((ending, bill))
    }

    async fn keep_trying<T: Task>(
        &self,
        mut variables: Handover,
        task: &mut T,
        bill: &mut ModelUse,
    ) -> Result<Ending<T::Accepted>> {
        let Self { delegate, limits: &Limits { seconds, usd, .. }, journal, .. } = *self;
        let (turns, tries) = (delegate.settings.turns, delegate.settings.tries);
        let reached = |limit: String| Ok(Ending::Stopped(format!("it reached the {limit}")));
        let out_of_time = || reached(format!("time limit of {seconds} seconds"));
        let out_of_money = || reached(format!("spend limit of ${usd}"));
        let started = journal.elapsed();
        for number in 1..=tries {
            let time = Duration::from_secs(seconds).saturating_sub(journal.elapsed() - started);
            if time.is_zero() {
                return out_of_time();
            } else if bill.usd >= usd {
                return out_of_money();
            }
            let (prompt, files) = (self.prompts.fill(&variables)?, task.files());
            let order = Order {
                files,
                prompt: &prompt,
                endings: [T::SUBMIT_TOOL, GIVE_UP],
                time,
                usd: usd - bill.usd,
                is_first: number == 1,
            };
            let live = async {
                journal.afford(order.usd.min(USUAL_TRY_USD))?;
                tracing::info!("running {} ({}, try {number})", bill.model, T::NAME);
                let tried = delegate.run(order).await?;
                journal.spend(self.prompts.version(), delegate.cost(&tried.usage))?;
                Ok(tried)
            };
            let request = json!({ "agent": delegate.settings, "tree": files.id(), "prompt": prompt, "try": number });
            let Try { result, usage } = journal.step(StepKind::Delegate, &request, live).await?;
            bill.requests = bill.requests.saturating_add(usage.requests);
            bill.tokens += usage.tokens;
            bill.usd += delegate.cost(&usage);

            let (answer, diff) = match result {
                Handed::Work { answer, diff } => (answer, diff),
                Handed::OutOfTurns => return reached(format!("limit of {turns} turns")),
                Handed::OutOfMoney => return out_of_money(),
                Handed::OutOfTime => return out_of_time(),
            };
            let shown = diff.as_deref().unwrap_or_default();
            let shown = shown[..shown.floor_char_boundary(MOST_DIFF_BYTES)].to_owned();
            match self.judge(task, answer, diff).await? {
                Ok(ending) => return Ok(ending),
                Err(why) => variables.refusal = Some(Refusal { why, diff: shown }),
            }
        }
        Ok(Ending::Stopped(format!(
            "{} {}, in the last of {tries} tries",
            bill.model,
            match variables.refusal.map(|refusal| refusal.why) {
                Some(Why::Judged { .. }) => "was refused",
                Some(Why::NoAnswer) => "ended without its JSON result",
                Some(Why::Untaken(Untaken::Secret { .. })) => "wrote one of its keys into a file",
                _ => "left files that cannot be taken",
            }
        )))
    }

    /// The ending, or why the next try is needed.
    async fn judge<T: Task>(
        &self,
        task: &mut T,
        answer: Option<Value>,
        diff: Result<String, Untaken>,
    ) -> Result<Result<Ending<T::Accepted>, Why>> {
        let Some(answer) = answer else { return Ok(Err(Why::NoAnswer)) };
        let ending: Result<_, Feedback> = if answer[GIVE_UP].is_object() {
            tools::arguments(&answer[GIVE_UP].to_string()).map(Ending::GaveUp)
        } else {
            match (tools::arguments(&answer[T::SUBMIT_TOOL].to_string()), diff) {
                (_, Err(untaken)) => return Ok(Err(Why::Untaken(untaken))),
                (Err(feedback), _) => Err(feedback),
                (Ok(account), Ok(diff)) => {
                    let files = task.files().apply(&diff)?;
                    task.judge(files, account).await?.map(Ending::Accepted)
                }
            }
        };
        Ok(match ending {
            Ok(ending) => Ok(ending),
            Err(feedback) => {
                Err(Why::Judged { text: self.prompts.render("feedback.md", &feedback)? })
            }
        })
    }

    /// The JSON Schema of each argument of `tool` that is not code.
    fn fields<T: Task>(&self, tool: &str) -> String {
        let tool = self.prompts.tools_for::<T>().into_iter().find(|known| known.name == tool);
        let mut fields = tool.map_or(Value::Null, |tool| tool.parameters["properties"].clone());
        if let Some(fields) = fields.as_object_mut() {
            fields.retain(|name, _| !CODE_ARGUMENTS.contains(&name.as_str()));
        }
        fields.to_string()
    }
}
