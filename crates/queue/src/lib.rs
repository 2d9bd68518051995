//! The morning queue: what the store knows of every unresolved crash, for the terminal, Slack and
//! one HTML file. The text of the one-crash commands is here too.
//!
//! It reads the store and writes nothing. [`send_to_slack`] alone uses the network, and only to
//! reach the webhook that it is given. Where a crash stands is decided once, in `standing`; the
//! views only word it. Each view sends all text through one place that disarms it.

mod html;
mod item;
mod news;
mod queue;
mod slack;
mod standing;
mod terminal;
mod text;
mod wording;

pub use html::html;
pub use item::Item;
pub use news::News;
pub use queue::Queue;
pub use slack::send_to_slack;
pub use standing::{NoFix, Section};
pub use terminal::{
    Style, outcome_text, proof_text, run_table, terminal, triage_list, triage_text,
};
pub use text::{clip, printable};
