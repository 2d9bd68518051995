//! A replay beside the work that it repeats.

mod replayed;

pub use replayed::{Attempt, Expected, Prompt, Replayed, ReplayedCase, Skipped};
