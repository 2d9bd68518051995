//! The one loop that every agent runs on, with its providers, prompts, tools and limits.
//!
//! It reads a git tree and talks to the model's server. No tool starts a program of the model's
//! choosing or touches a disk, and every reply and tool result goes through the journal.
//! A [`delegate`] works in a throwaway folder instead, and is started by the caller's `Host`.

mod agent;
mod briefing;
pub mod conversation;
pub mod delegate;
mod feedback;
mod lookup;
mod prompts;
pub mod provider;
mod scaffold;
mod session;
mod task;
mod tools;

pub use agent::Agent;
pub use briefing::Briefing;
pub use feedback::Feedback;
pub use prompts::{PromptCheck, Prompts, variables};
pub use scaffold::{Scaffold, with_imports};
pub use session::{Limits, Session};
pub use task::{Diagnosis, Ending, GiveUp, Task};
