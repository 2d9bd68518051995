//! What code gathers for the agents before their first request.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Travels from Repro to Patch, so that both open with the same words.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Evidence {
    /// The failing function first, then its callers and what it calls.
    pub code: Vec<Excerpt>,
    /// The opening of the existing test nearest to the crash.
    pub nearest_test: Option<Excerpt>,
    /// Where a new test is compiled: a free path, unless `test_home` says that none would be.
    pub new_test_path: Option<String>,
    pub test_home: Option<TestHome>,
    /// How the functions on the stack have changed since the shipped commit.
    pub since_release: Option<String>,
    /// For a regression, what the suspect commit did to them.
    pub suspect_change: Option<String>,
    /// What the person who ran `crashlane fix` added.
    pub hint: Option<String>,
}

/// Where the build compiles a new test, and what that test can use.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct TestHome {
    /// The root of the test sources, ending in `/`.
    pub folder: String,
    /// Set where the build ignores a new file: the existing files that a test can be added to.
    pub compiled_files: Option<Vec<String>>,
    /// Such as `JUnit 4`, `Robolectric` or `Swift Testing`.
    pub frameworks: Vec<String>,
}

/// Parts of one file, in order.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Excerpt {
    pub path: String,
    pub spans: Vec<Span>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Span {
    pub first_line: u32,
    pub last_line: u32,
    pub text: String,
}
