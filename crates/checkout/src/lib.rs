//! Source code as git holds it: commits, trees, edits, syntax and search.
//!
//! Everything is read from git objects and never from a working tree, so no path or link leads
//! outside a commit. Methods that write objects are for crashlane's own mirrors and scratch clones.

mod answers;
mod bundle;
mod claims;
mod copy;
mod edit;
mod entries;
mod git;
mod globs;
mod history;
mod layout;
mod objects;
mod past;
mod pick;
mod remote;
mod repo;
mod snapshot;
mod survey;
pub mod syntax;
mod text;
mod token;
mod upkeep;
mod write;

pub use claims::Claims;
pub use edit::{Edit, EditError};
pub use git::git_version;
pub use globs::PathGlobs;
pub use history::{Authorship, Blame, Commit, Doubt, Extent, Fate, Line, Remedy, Repair};
pub use layout::{file_name, file_stem, is_test_path, is_vendored};
pub use remote::Remote;
pub use repo::Repo;
pub use snapshot::{FileChange, Match, Snapshot};
pub use text::TextFile;
pub use token::{ShutOut, Token};
pub use upkeep::Lease;
