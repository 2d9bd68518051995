//! A root cause and a way to fix it, in words alone.

use anyhow::Result;
use crashlane_agent::{
    Agent, Briefing, Diagnosis, Ending, Feedback, Task,
    variables::{self, Variables},
};
use crashlane_checkout::{EditError, Snapshot};
use crashlane_schema::{Evidence, Findings, Obstacle, Repro, Triage};
use serde::{Deserialize, de::IgnoredAny};

/// Has the agent explain a crash whose code is not to be changed, for the reason `why`.
pub async fn analyze(
    agent: Agent<'_>,
    triage: &Triage,
    evidence: Evidence,
    target: &Snapshot,
    why: &str,
    basis: String,
) -> Result<Repro> {
    let (ending, bill) = agent.run(&Briefing::new(triage, &evidence), &mut Explain(target)).await?;
    let (said, findings) = match ending {
        Ending::Accepted(Analysis { diagnosis, suggestion }) => (
            format!("The model suggests: {suggestion}"),
            Findings { obstacle: Some(Obstacle::AnalysisOnly), ..diagnosis.into() },
        ),
        Ending::GaveUp(give_up) => (
            format!("The model gave up: {}", give_up.reason),
            // Whatever it names, no patch may follow.
            Findings {
                obstacle: Some(Obstacle::AnalysisOnly),
                ..give_up.findings(Obstacle::LowConfidence)
            },
        ),
        Ending::Stopped(reason) => (
            format!("The analysis stopped, as {reason}."),
            Findings::blocked_by(Obstacle::AnalysisOnly),
        ),
    };
    let skipped = crate::skipped(format!("{why} {said}"), findings, basis);
    Ok(Repro { evidence: Some(evidence), model: Some(bill), ..skipped })
}

struct Explain<'a>(&'a Snapshot);

#[derive(Deserialize)]
struct Analysis {
    #[serde(flatten)]
    diagnosis: Diagnosis,
    suggestion: String,
}

impl Task for Explain<'_> {
    const NAME: &'static str = "analysis";
    const SUBMIT_TOOL: &'static str = "submit_analysis";
    type Code = IgnoredAny;
    type Account = Analysis;
    type Accepted = Analysis;

    fn variables(&self) -> impl Variables {
        variables::Analysis {}
    }

    fn files(&self) -> &Snapshot {
        self.0
    }

    fn write(&self, _: IgnoredAny) -> Result<Result<Snapshot, EditError>> {
        Ok(Ok(self.0.clone()))
    }

    async fn judge(
        &mut self,
        _: Snapshot,
        account: Analysis,
    ) -> Result<Result<Analysis, Feedback>> {
        Ok(Ok(account))
    }
}
