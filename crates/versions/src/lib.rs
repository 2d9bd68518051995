//! What build files say about versions, and the bumps that carry a library's fix to the apps.
//!
//! Everything is read from git's objects. No build is run, so only what a file states is known.

pub mod apple;
mod build;
pub mod gradle;
mod locks;
mod number;
mod plan;
mod shipped;
mod source;

pub use build::{Artifact, Build, Dependency, Ecosystem, Form, Module, Pin, Role, Version};
pub use locks::StaleFile;
pub use number::next_version;
pub use plan::{Bump, Claim, Left, Plan, Planner, Reason, Release, Repository, Step, plan};
pub use shipped::{Library, Shipped, shipped};
pub use source::Span;

#[doc(hidden)]
pub fn regex(pattern: &str) -> regex::Regex {
    regex::Regex::new(pattern).expect("built-in patterns are valid")
}
