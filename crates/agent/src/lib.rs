//! The one loop that every agent runs on, with its providers, prompts, tools and limits.
//!
//! It reads a git tree and talks to the model's server. No tool starts a program of the model's
//! choosing or touches a disk, and every reply and tool result goes through the journal.

mod briefing;
pub mod conversation;
mod feedback;
mod prompts;
pub mod provider;
mod session;
mod task;
mod tools;

pub use briefing::Briefing;
pub use feedback::Feedback;
pub use prompts::Prompts;
pub use session::{Agent, Limits};
pub use task::{Diagnosis, Ending, GiveUp, Task};
