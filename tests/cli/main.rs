//! The binary as users run it, on real git, SQLite, javac, Gradle and bubblewrap.

#![allow(clippy::unwrap_used, reason = "a broken fixture should fail its test")]

mod agents;
mod android;
mod apple;
mod backtest;
mod bad_input;
mod cascade;
mod cheats;
mod ci;
mod config_schema;
mod delegate;
mod demo;
mod doctor;
mod faults;
mod follow;
mod github;
mod gradle;
mod history;
mod honest_fixes;
mod init;
mod libraries;
mod limits;
mod maven;
mod mcp;
mod nightly;
mod operations;
mod outcomes;
mod overlap;
mod progress;
mod project;
mod prompts;
mod released;
mod replay;
mod review;
mod rollout;
mod rules;
mod sandbox;
mod serve;
mod slack;
mod sources;
mod support;
mod symbols;
mod unproven;
