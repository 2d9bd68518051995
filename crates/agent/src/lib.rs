//! Model providers, prompts, tools and the one agent loop of crashlane.

pub mod conversation;
pub mod provider;
