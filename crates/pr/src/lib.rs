//! The PR stage: the lane that a fix takes, and its draft pull request.
//!
//! It reads a patched crash and the forge's pull requests. It writes commits to crashlane's own
//! mirror, intents to the store, one `crash-fix/` branch to the app's repository, and either a
//! draft pull request or a Markdown file. An analysis can become a ticket or a draft too, and a
//! cascade has a draft in each repository. It has no way to merge.

mod analysis;
mod branch;
mod cascade;
mod comments;
mod decision;
mod description;
mod forge;
mod observe;
mod place;
mod publish;
mod settings;
mod wording;

pub use analysis::{is_analysis_branch, publish_analysis};
pub use cascade::{CascadeDraft, DraftState, bump_branch};
pub use comments::{is_posted, notice, post_once};
pub use decision::{LaneSettings, decide};
pub use description::Description;
pub use forge::{
    Access, Ci, CiFailure, CiSight, Draft, FixRule, Forge, ForgeSettings, Identity, Protection,
    PullRequest, PullState, Role, SAMPLE_BRANCH, connect, for_every_fix, is_outage, is_shut_out,
    try_pull_request, try_ticket,
};
pub use observe::{Sighting, has_ci, is_unchanged, observe};
pub use publish::{Destination, describe_locally, find_existing, publish, revise};
pub use settings::{AnalysisPlace, PullRequestSettings};
