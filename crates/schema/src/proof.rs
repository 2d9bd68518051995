//! What running the tests showed. Nothing here comes from a model's word.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Proof {
    pub verdict: Verdict,
    /// Why it is not proven; empty when it is.
    pub reasons: Vec<String>,
    /// All five, in order.
    pub gates: Vec<GateResult>,
    /// What a person should weigh although the gates allow it.
    pub cautions: Vec<Caution>,
    /// False on a machine that the configuration declares disposable or trusted.
    pub sandboxed: bool,
    #[serde(default)]
    pub scope: Scope,
}

/// How the tests were run, and how far they reach.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Scope {
    /// The keys of the app's `tests` table that hold on any machine.
    pub runner: Map<String, Value>,
    /// The names of its other keys that were set, which a reviewer may have to set too.
    pub local_keys: Vec<String>,
    /// Null when the report shows no caller, or the crash is a recursion or a freeze.
    pub callers: Option<Callers>,
    /// Changed functions that no new test names, directly or through the changed files.
    pub uncalled: Vec<String>,
}

/// How many of the production crash's callers, counted from the crash, a test's stack shares.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Callers {
    pub matched: usize,
    pub total: usize,
}

worded_enum! {
    pub enum Verdict {
        Proven = "proven",
        /// Every gate passed, but for an ANR: the test shows only that the work changed thread.
        Proxy = "proxy",
        /// Nothing could be run here: no sandbox, toolchain or runner.
        Skipped = "skipped",
        NotRun = "not_run",
        NotReproduced = "not_reproduced",
        Flaky = "flaky",
        NotFixed = "not_fixed",
        /// An existing test fails, or none could be run.
        BreaksTests = "breaks_tests",
        Unsound = "unsound",
    }
}

impl Verdict {
    /// Whether all five gates passed.
    pub fn passed(self) -> bool {
        matches!(self, Self::Proven | Self::Proxy)
    }

    /// What every view calls a fix with this verdict.
    pub fn label(self) -> &'static str {
        match self {
            Self::Proven => "proven",
            Self::Proxy => "unproven, tested by proxy",
            Self::Skipped => "unproven, not built",
            _ => "unproven",
        }
    }
}

worded_enum! {
    pub enum Gate {
        Ran = "ran",
        SameCrash = "same_crash",
        Fixed = "fixed",
        NothingBroke = "nothing_broke",
        Sound = "sound",
    }
}

impl Gate {
    /// What passing it shows.
    pub fn claim(self) -> &'static str {
        match self {
            Self::Ran => "The test ran",
            Self::SameCrash => "It is the same crash",
            Self::Fixed => "It is fixed",
            Self::NothingBroke => "Nothing else broke",
            Self::Sound => "The patch is sound",
        }
    }
}

worded_enum! {
    pub enum GateStatus {
        Passed = "passed",
        Failed = "failed",
        NotReached = "not_reached",
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct GateResult {
    pub gate: Gate,
    pub status: GateStatus,
    /// One or two sentences. They may quote code and test output.
    pub detail: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Caution {
    pub kind: CautionKind,
    /// One sentence.
    pub detail: String,
}

worded_enum! {
    pub enum CautionKind {
        /// The fix throws something else where the app crashed.
        ThrowsInstead = "throws_instead",
        /// The fix only skips the work that crashed.
        SkipsWork = "skips_work",
        /// The fix catches an exception, narrowly.
        Catches = "catches",
        /// The crash was matched by function, as its line on the target is unknown.
        LineUnknown = "line_unknown",
        /// The fix is in code that the test calls but the crash's stack does not show.
        OffStack = "off_stack",
        /// The test reaches private state through reflection.
        Reflection = "reflection",
        /// The fix changes a keep rule, an Android manifest or an Info.plist.
        Configuration = "configuration",
        /// The fix changes the value of a public constant.
        ChangesConstant = "changes_constant",
        /// The test asserts only on other static members of the class that crashed.
        LooseAssertion = "loose_assertion",
        /// The tests' build leaves out a file that the fix changes.
        NotCompiled = "not_compiled",
    }
}
