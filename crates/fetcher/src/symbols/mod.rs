//! Restores names and lines from mapping files and dSYMs.
//!
//! `files` finds them. Java and Kotlin frames go through `choice`, which decides which `mapping`
//! may be used, and `retrace`. Native frames go through `native`, by their binary's UUID alone.

mod choice;
mod demangle;
mod dwarf;
mod files;
mod mapping;
mod method;
mod missing;
mod native;
mod retrace;

use std::path::PathBuf;

use crashlane_schema::{Cycle, Frame, Stack};

use crate::event::Event;
use choice::Mappings;
pub use choice::Refusal;
use files::Problems;
use native::Binaries;

pub struct Symbols {
    mappings: Mappings,
    binaries: Binaries,
    problems: Problems,
}

impl Symbols {
    /// Looks at the first bytes of each file. The rest is read when an event first needs it.
    pub fn new(paths: &[PathBuf]) -> Self {
        let mut problems = Problems::default();
        let (mappings, binaries) = files::find(paths, &mut problems);
        Self { mappings: Mappings::new(mappings), binaries: Binaries::new(binaries), problems }
    }

    /// Restores what it can, and says why if it would not use the mappings that there are.
    pub fn apply(&mut self, event: &mut Event) -> Option<Refusal> {
        for stack in event.stacks.iter_mut().chain(&mut event.details.lock_holder) {
            self.binaries.symbolicate(stack, &mut self.problems);
        }
        self.mappings.retrace(event, &mut self.problems).err()
    }

    /// What the event's app frames still lack, one sentence each.
    pub fn missing(&self, event: &Event, refusal: Option<Refusal>) -> Vec<String> {
        missing::sentences(event, refusal, &self.binaries)
    }

    /// The symbol files that could not be read.
    pub fn take_problems(&mut self) -> Vec<String> {
        self.problems.take()
    }
}

/// The frames as they were called. Restoring them changes what repeats, so they are folded anew.
fn unfolded(stack: &Stack) -> Vec<&Frame> {
    let (mut frames, mut done) = (Vec::new(), 0);
    for &Cycle { start, len, times } in &stack.cycles {
        frames.extend(&stack.frames[done..start]);
        done = start + len;
        frames.extend(stack.frames[start..done].iter().cycle().take(len * times));
    }
    frames.extend(&stack.frames[done..]);
    frames
}
