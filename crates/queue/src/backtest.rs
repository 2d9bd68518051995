//! What a backtest found. Its JSON is the output of `crashlane backtest --json`.

use std::{collections::BTreeMap, path::PathBuf};

use crashlane_schema::{
    AppName, CommitId, CrashId, Hindsight, HindsightResult, Lane, Location, ModelUse, ReproStatus,
    Tokens, Verdict,
};
use jiff::Timestamp;
use serde::Serialize;

use crate::Skipped;

#[derive(Default, Serialize)]
pub struct Backtested {
    /// If not, triage alone is scored.
    pub asks_model: bool,
    pub is_dry_run: bool,
    pub estimated_usd: f64,
    pub budget_usd: f64,
    /// By this command. Replies that were on record cost nothing.
    pub spent_usd: f64,
    pub totals: Totals,
    /// Oldest first, like `planned`.
    pub cases: Vec<BacktestCase>,
    /// None counts for or against.
    pub skipped: Vec<Skipped>,
    pub planned: Vec<PlannedCase>,
}

#[derive(Serialize)]
pub struct PlannedCase {
    pub name: String,
    pub app: AppName,
    pub fix: CommitId,
    pub subject: String,
    pub time: Timestamp,
    /// An earlier backtest has paid for it.
    pub is_on_record: bool,
}

#[derive(Serialize)]
pub struct BacktestCase {
    pub name: String,
    pub app: AppName,
    pub crash: CrashId,
    pub title: String,
    pub fix: CommitId,
    pub parent: CommitId,
    /// The parent's, which the pipeline took as the present.
    pub time: Timestamp,
    /// Where `crashlane show` tells its story.
    pub folder: PathBuf,
    /// What the real fix changed, tests aside. A function is `path::Type.name`.
    pub fix_files: Vec<String>,
    pub fix_functions: Vec<String>,
    /// The parent's files that were left out, as the clone lacks their content.
    pub lacking: Vec<String>,
    pub triage: TriageScore,
    /// Null when triage alone is scored.
    pub work: Option<WorkScore>,
    pub seconds: Seconds,
}

#[derive(Serialize)]
pub struct TriageScore {
    /// Among the distinct suspect files, the place of the first that the real fix changed.
    pub file_rank: Option<usize>,
    pub function_rank: Option<usize>,
    pub suspects: Vec<Location>,
}

#[derive(Serialize)]
pub struct WorkScore {
    /// Whether the real fix changed a test, or the list names one.
    pub has_real_tests: bool,
    pub repro: ReproStatus,
    /// Why it ended as it did.
    pub reason: String,
    /// These two are null when no patch was made.
    pub lane: Option<Lane>,
    pub patch: Option<PatchScore>,
    /// By agent: `repro`, `patch`, `review` and `runbook`.
    pub bills: BTreeMap<String, ModelUse>,
}

#[derive(Serialize)]
pub struct PatchScore {
    pub verdict: Verdict,
    pub right_file: bool,
    /// Null when the real fix changes no existing function.
    pub right_function: Option<bool>,
    pub tests: Hindsight,
    pub guards: Hindsight,
    pub diff: String,
}

/// Steps that were answered from the journal count as long as they took when they ran.
#[derive(Clone, Copy, Default, Serialize)]
pub struct Seconds {
    pub model: f64,
    pub builds: f64,
    /// The rest of the pipeline's time.
    pub own: f64,
    /// Copying history and running the real fix's tests, which no nightly run does.
    pub scoring: f64,
}

#[derive(Clone, Copy, Default, Serialize)]
pub struct Count {
    pub count: usize,
    /// The cases in which it can be told.
    pub of: usize,
}

#[derive(Default, Serialize)]
pub struct Totals {
    pub file_first: Count,
    pub file_in_top_3: Count,
    pub file_in_top_5: Count,
    pub function_first: Count,
    pub function_in_top_3: Count,
    pub reproduced: Count,
    pub patched: Count,
    pub proven: Count,
    /// These two are among the patches.
    pub right_file: Count,
    pub right_function: Count,
    /// A case with no patch counts against these two.
    pub tests_pass: Count,
    pub tests_and_guards_pass: Count,
    pub cannot_tell: usize,
    pub proven_yet_crashes: Count,
    pub repro_and_patch: Use,
    pub review_and_runbook: Use,
    pub seconds: Seconds,
}

/// Summed over the cases, but for the median.
#[derive(Default, Serialize)]
pub struct Use {
    pub requests: u32,
    pub median_requests: f64,
    pub tokens: Tokens,
    pub usd: f64,
}

impl Backtested {
    pub fn with_totals(self) -> Self {
        Self { totals: Totals::of(&self.cases), ..self }
    }
}

impl WorkScore {
    /// `None` when the real fix's tests cannot tell.
    fn passes(&self, with_guards: bool) -> Option<bool> {
        let Some(PatchScore { tests, guards, .. }) = &self.patch else {
            return self.has_real_tests.then_some(false);
        };
        match (tests.result, guards.result) {
            (HindsightResult::CannotTell, _) => None,
            (HindsightResult::Pass, HindsightResult::CannotTell) if with_guards => None,
            (HindsightResult::Pass, guards) => {
                Some(!with_guards || guards == HindsightResult::Pass)
            }
            _ => Some(false),
        }
    }
}

impl Totals {
    fn of(cases: &[BacktestCase]) -> Self {
        let within = |rank: Option<usize>, top| rank.is_some_and(|rank| rank <= top);
        let files = |top| count(cases.iter().map(|case| within(case.triage.file_rank, top)));
        let functions = |top| {
            let known = cases.iter().filter(|case| !case.fix_functions.is_empty());
            count(known.map(|case| within(case.triage.function_rank, top)))
        };
        let works = || cases.iter().filter_map(|case| case.work.as_ref());
        let patches = || works().filter_map(|work| work.patch.as_ref());
        let is_proven = |patch: &&PatchScore| patch.verdict == Verdict::Proven;
        let seconds =
            |part: fn(&Seconds) -> f64| cases.iter().fold(0.0, |sum, it| sum + part(&it.seconds));
        Self {
            file_first: files(1),
            file_in_top_3: files(3),
            file_in_top_5: files(5),
            function_first: functions(1),
            function_in_top_3: functions(3),
            reproduced: count(works().map(|work| work.repro == ReproStatus::Reproduced)),
            patched: count(works().map(|work| work.patch.is_some())),
            proven: count(works().map(|work| work.patch.as_ref().filter(is_proven).is_some())),
            right_file: count(patches().map(|patch| patch.right_file)),
            right_function: count(patches().filter_map(|patch| patch.right_function)),
            tests_pass: count(works().filter_map(|work| work.passes(false))),
            tests_and_guards_pass: count(works().filter_map(|work| work.passes(true))),
            cannot_tell: works().filter(|work| work.passes(false).is_none()).count(),
            proven_yet_crashes: count(
                patches()
                    .filter(is_proven)
                    .filter(|patch| patch.tests.result != HindsightResult::CannotTell)
                    .map(|patch| patch.tests.result == HindsightResult::StillCrashes),
            ),
            repro_and_patch: Use::of(works(), ["repro", "patch"]),
            review_and_runbook: Use::of(works(), ["review", "runbook"]),
            seconds: Seconds {
                model: seconds(|it| it.model),
                builds: seconds(|it| it.builds),
                own: seconds(|it| it.own),
                scoring: seconds(|it| it.scoring),
            },
        }
    }
}

impl Use {
    fn of<'a>(works: impl Iterator<Item = &'a WorkScore>, agents: [&str; 2]) -> Self {
        let (mut total, mut each) = (Self::default(), Vec::new());
        for work in works {
            let before = total.requests;
            for bill in agents.iter().filter_map(|agent| work.bills.get(*agent)) {
                total.requests += bill.requests;
                total.tokens += bill.tokens;
                total.usd += bill.usd;
            }
            each.push(total.requests - before);
        }
        each.sort_unstable();
        if let Some(upper) = each.get(each.len() / 2) {
            total.median_requests = f64::from(each[(each.len() - 1) / 2] + upper) / 2.0;
        }
        total
    }
}

fn count(answers: impl Iterator<Item = bool>) -> Count {
    answers.fold(Count::default(), |sum, answer| Count {
        count: sum.count + usize::from(answer),
        of: sum.of + 1,
    })
}
