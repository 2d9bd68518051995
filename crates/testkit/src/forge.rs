//! What a test does and sees as the people on a forge, whichever forge that is.

use crashlane_schema::CiState;

/// A user of every test forge, who can be asked for a review and does not own the token.
pub const REVIEWER: &str = "reviewer";

pub trait TestForge {
    /// The keys of an app's `forge` table, as TOML.
    fn settings(&self) -> String;

    /// The variables that hold its token.
    fn env(&self) -> Vec<(&'static str, String)>;

    /// The location to put in the app's `repo`.
    fn clone_url(&self) -> String;

    /// The same repository for a person's git, with credentials if it needs any.
    fn persons_url(&self) -> String;

    /// Oldest first.
    fn pulls(&self) -> Vec<Pull>;

    /// Oldest first.
    fn tickets(&self) -> Vec<Ticket>;

    /// Replaces any earlier report of `job` on `commit`. `Absent` reports that it was skipped.
    fn report_ci(&self, commit: &str, job: &str, state: CiState, log: &str);

    /// Squashes a pull request onto its base, and deletes its branch.
    fn merge(&self, number: usize);

    /// Closes a pull request, and deletes its branch.
    fn close(&self, number: usize);
}

#[derive(Clone, Debug, PartialEq)]
pub struct Pull {
    /// From 1.
    pub number: usize,
    pub url: String,
    /// Without any prefix that marks a draft.
    pub title: String,
    pub body: String,
    /// The branch that it comes from.
    pub head: String,
    /// Follows the branch while the pull request is open.
    pub head_commit: String,
    pub base: String,
    pub draft: bool,
    pub state: PullState,
    /// The users and teams asked for a review, by their bare names.
    pub reviewers: Vec<String>,
    /// Oldest first.
    pub comments: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum PullState {
    Open,
    Closed,
    Merged,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Ticket {
    pub url: String,
    pub title: String,
    pub body: String,
}
