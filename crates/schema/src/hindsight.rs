//! How a patch fares against the tests of the fix that people later made.

use serde::Serialize;

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Hindsight {
    pub result: HindsightResult,
    /// One or two sentences. They may quote test output.
    pub detail: String,
}

worded_enum! {
    pub enum HindsightResult {
        Pass = "pass",
        /// A test fails in another way than the crash, as when it expects another result.
        Fail = "fail",
        StillCrashes = "still_crashes",
        /// The tests do not tell a fix from no fix, or cannot be run here.
        CannotTell = "cannot_tell",
    }
}

impl HindsightResult {
    pub fn because(self, detail: impl Into<String>) -> Hindsight {
        Hindsight { result: self, detail: detail.into() }
    }
}
