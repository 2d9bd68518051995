#![allow(clippy::unwrap_used, reason = "a broken fixture should fail its test")]

mod analysis;
mod description;
mod every_forge;
mod first_screen;
mod gitea;
mod github;
mod github_app;
mod github_ci;
mod github_review;
mod gitlab;
mod hostile;
mod lanes;
mod local;
mod relayed;
mod shop;
