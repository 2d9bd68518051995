//! The morning queue: what the store knows of every unresolved crash, for the terminal, Slack and
//! one HTML file. The text of the one-crash commands is here too, and the comparison of a
//! replay with the work that it repeats.
//!
//! It reads the store. [`Slack`] alone writes, to the store's outbox, and alone uses the network, to
//! reach the Slack that it is given. Where a crash stands is decided once, in `standing`; the
//! views only word it. Each view sends all text through one place that disarms it.

mod backtest;
mod cascades;
mod checkup;
mod comparison;
mod html;
mod item;
mod news;
mod queue;
mod rollout;
mod slack;
mod standing;
mod stats;
mod story;
mod terminal;
mod text;
mod wording;

pub use backtest::{
    BacktestCase, Backtested, PatchScore, PlannedCase, Seconds, TriageScore, WorkScore,
};
pub use checkup::{Check, Checkup, Finding, Need, Status};
pub use comparison::{Attempt, Comparison, Expected, Prompt, Replayed, ReplayedCase, Skipped};
pub use html::{comparison_html, html};
pub use item::Item;
pub use news::News;
pub use queue::Queue;
pub use slack::{Notice, Slack, SlackSettings, Topic};
pub use standing::{NoFix, Section};
pub use stats::Stats;
pub use story::{Story, find_crash};
pub use terminal::{
    Style, backtest_text, checkup_text, comparison_text, outcome_text, proof_text, rollout_text,
    run_table, stats_text, story_text, terminal, triage_list, triage_text,
};
pub use text::{clip, printable};
