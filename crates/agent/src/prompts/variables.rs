//! What each prompt is filled in with. The check of a team's prompts reads the same types.

use crashlane_schema::{Evidence, Precedent, TestId};
use schemars::JsonSchema;
use serde::Serialize;

use super::shape::Shape;
use crate::{Briefing, Feedback, delegate::Refusal};

/// The variables of one file. Only the list below implements it.
pub trait Variables: Serialize + listed::Listed {
    const FILE: &'static str;
}

mod listed {
    pub trait Listed {}
}

macro_rules! prompts {
    ($($file:literal => $variables:ty,)+) => {
        $(
            impl listed::Listed for $variables {}
            impl Variables for $variables {
                const FILE: &'static str = $file;
            }
        )+

        /// Each file that the code fills in. The others are only included.
        pub(super) fn shapes() -> Vec<(&'static str, Shape)> {
            let fixed = ["system.md", "reader.md"].map(|file| (file, Shape::of::<Analysis>()));
            fixed.into_iter().chain([$(($file, Shape::of::<$variables>())),+]).collect()
        }
    };
}

prompts! {
    "evidence.md" => Briefing<'_>,
    "repro.md" => Repro<'_>,
    "patch.md" => Patch<'_>,
    "cautious.md" => Cautious<'_>,
    "repair.md" => Repair<'_>,
    "analysis.md" => Analysis,
    "review.md" => Review<'_>,
    "runbook.md" => Runbook<'_>,
    "delegate.md" => Handover,
    "feedback.md" => Feedback,
}

/// None, as for the system prompts.
#[derive(Serialize, JsonSchema)]
pub struct Analysis {}

#[derive(Serialize, JsonSchema)]
pub struct Repro<'a> {
    pub evidence: &'a Evidence,
    pub is_stall: bool,
    pub appends: bool,
    pub runs_shipped: bool,
}

#[derive(Serialize, JsonSchema)]
pub struct Patch<'a> {
    pub test: NewTest<'a>,
    pub hypothesis: &'a str,
    /// Whether the model wrote the test in this same conversation, and so has seen both.
    pub is_continued: bool,
    pub is_stall: bool,
}

#[derive(Serialize, JsonSchema)]
pub struct NewTest<'a> {
    pub id: &'a TestId,
    pub diff: &'a str,
}

#[derive(Serialize, JsonSchema)]
pub struct Cautious<'a> {
    pub is_built: bool,
    pub is_stall: bool,
    pub hypothesis: Option<&'a str>,
    pub repro_reason: Option<&'a str>,
}

#[derive(Serialize, JsonSchema)]
pub struct Repair<'a> {
    pub diff: &'a str,
    pub summary: &'a str,
    pub jobs: &'a [FailedJob],
}

/// A CI job's name, and the end of its log.
#[derive(Serialize, JsonSchema)]
pub struct FailedJob {
    pub name: String,
    pub log: String,
}

#[derive(Serialize, JsonSchema)]
pub struct Review<'a> {
    pub changes: &'a [FileListing],
    pub is_backport: bool,
    pub is_built: bool,
}

#[derive(Serialize, JsonSchema)]
pub struct FileListing {
    pub path: String,
    /// Each starts with its number or sign, so that none can pose as the prompt's own words.
    pub lines: Vec<String>,
}

#[derive(Serialize, JsonSchema)]
pub struct Runbook<'a> {
    pub changes: &'a [FileListing],
    pub candidates: Vec<ShownIncident<'a>>,
    pub most: usize,
}

#[derive(Serialize, JsonSchema)]
pub struct ShownIncident<'a> {
    #[serde(flatten)]
    pub precedent: &'a Precedent,
    pub detail: &'a str,
}

/// All that a delegated agent is told. The first three are other prompts, filled in.
#[derive(Serialize, JsonSchema)]
pub(crate) struct Handover {
    pub system: String,
    pub evidence: String,
    pub task: String,
    pub submit: &'static str,
    pub submit_fields: String,
    pub give_up_fields: String,
    pub only_reads: bool,
    pub refusal: Option<Refusal>,
}
