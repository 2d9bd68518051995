//! The queue, from a real store to what people read.

#![allow(clippy::unwrap_used, reason = "a broken fixture should fail its test")]

mod browser;
mod chromium;
mod comparison;
mod html;
mod items;
mod nights;
mod outcomes;
mod replays;
mod slack;
mod terminal;
