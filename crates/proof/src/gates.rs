//! The gates' results as they come in, and the proof that they add up to.

use crashlane_schema::{Callers, Gate, GateResult, GateStatus, Proof, Scope, Verdict};

pub const SOUND: &str =
    "It swallows no exception, weakens no test, and leaves the public API and the build alone.";

#[derive(Default)]
pub struct Gates {
    results: Vec<GateResult>,
    /// Gate 2 saw the function crash, but no line.
    pub is_by_function: bool,
    /// A changed source that the tests' build leaves out.
    pub unbuilt: Option<String>,
    pub callers: Option<Callers>,
}

impl Gates {
    pub fn pass(&mut self, gate: Gate, detail: String) {
        self.results.push(GateResult { gate, status: GateStatus::Passed, detail });
    }

    /// Says what was seen at a gate that it neither opens nor shuts.
    pub fn note(&mut self, gate: Gate, detail: String) {
        self.results.push(GateResult { gate, status: GateStatus::NotReached, detail });
    }

    pub fn fail(&mut self, verdict: Verdict, detail: String) {
        let gate = match verdict {
            Verdict::NotReproduced | Verdict::Flaky => Gate::SameCrash,
            Verdict::NotFixed => Gate::Fixed,
            Verdict::BreaksTests => Gate::NothingBroke,
            Verdict::Unsound => Gate::Sound,
            Verdict::NotRun | Verdict::Skipped | Verdict::Proven | Verdict::Proxy => Gate::Ran,
        };
        self.results.push(GateResult { gate, status: GateStatus::Failed, detail });
    }

    pub fn conclude(self, verdict: Verdict, sandboxed: bool) -> Proof {
        let result = |&gate: &Gate| {
            let not_reached =
                GateResult { gate, status: GateStatus::NotReached, detail: String::new() };
            self.results.iter().find(|result| result.gate == gate).cloned().unwrap_or(not_reached)
        };
        let failed = self.results.iter().filter(|result| result.status == GateStatus::Failed);
        let reasons = failed.map(|result| result.detail.clone()).collect();
        Proof {
            verdict,
            reasons,
            gates: Gate::ALL.iter().map(result).collect(),
            cautions: Vec::new(),
            sandboxed,
            scope: Scope { callers: self.callers, ..Scope::default() },
        }
    }
}
