//! What the loop can tell a model. The words are in `prompts/feedback.md`.

use crashlane_checkout::EditError;
use crashlane_schema::TestId;
use schemars::JsonSchema;
use serde::Serialize;

#[derive(Debug, Serialize, JsonSchema)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Feedback {
    File {
        path: String,
        first_line: usize,
        last_line: usize,
        line_count: usize,
        text: String,
    },
    NoFile {
        path: String,
        similar: Vec<String>,
    },
    Matches {
        files: Vec<FileMatches>,
        left_out: usize,
    },
    BadArguments {
        error: String,
    },
    WrongTool {
        name: String,
        submit: &'static str,
    },
    TooManyCalls {
        most: usize,
    },
    NoCall {
        submit: &'static str,
    },
    CutShort,
    BadEdit(EditError),
    TestCount {
        count: usize,
    },
    NoGuard {
        test: TestId,
    },
    /// A gate's reason, and the compiler's or runner's own words.
    Refused {
        reason: String,
        output: String,
    },
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct FileMatches {
    pub path: String,
    pub lines: Vec<String>,
}

impl Feedback {
    pub(crate) fn is_error(&self) -> bool {
        !matches!(self, Self::File { .. } | Self::Matches { .. })
    }

    /// Whether the model failed to speak the protocol, rather than failing at the task.
    pub(crate) fn is_malformed(&self) -> bool {
        matches!(
            self,
            Self::BadArguments { .. }
                | Self::WrongTool { .. }
                | Self::NoCall { .. }
                | Self::CutShort
        )
    }
}
