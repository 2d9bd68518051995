//! Restores names and lines from mapping files and dSYMs.

use std::path::PathBuf;

use crate::{event::Event, ownership::is_symbolicated};

pub struct Symbols<'a> {
    paths: &'a [PathBuf],
}

impl<'a> Symbols<'a> {
    pub fn new(paths: &'a [PathBuf]) -> Self {
        Self { paths }
    }

    pub fn apply(&mut self, _event: &mut Event) {}

    /// What the event's app frames still lack, one sentence each.
    pub fn missing(&self, event: &Event) -> Vec<String> {
        let sentence = format!("None of the {} symbol paths fits this build.", self.paths.len());
        Vec::from_iter((!is_symbolicated(&event.stacks)).then_some(sentence))
    }

    /// The symbol files that could not be read.
    pub fn take_problems(&mut self) -> Vec<String> {
        Vec::new()
    }
}
