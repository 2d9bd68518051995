#![allow(clippy::unwrap_used, reason = "a broken fixture should fail its test")]

mod description;
mod every_forge;
mod github;
mod hostile;
mod lanes;
mod local;
mod shop;
