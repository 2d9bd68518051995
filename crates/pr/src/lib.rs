//! The PR stage: the lane that a fix takes, and its draft pull request.
//!
//! It reads a patched crash and the forge's pull requests. It writes commits to crashlane's own
//! mirror, intents to the store, one `crash-fix/` branch to the app's repository, and either a
//! draft pull request or a Markdown file. It has no way to merge.

mod branch;
pub mod decision;
mod description;
mod forge;
mod publish;
mod settings;
mod wording;

pub use decision::{LaneSettings, decide};
pub use description::Description;
pub use forge::{Ci, CiFailure, Draft, Forge, ForgeSettings, PullRequest, PullState, connect};
pub use publish::{Destination, find_existing, publish};
pub use settings::PullRequestSettings;
