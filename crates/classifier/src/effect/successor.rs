//! Whether another crash is at a fix, or right beside it.

use anyhow::Result;
use crashlane_checkout::Repo;
use crashlane_schema::{Crash, Proposed};
use crashlane_trace::written_function;

use super::Change;

pub struct Vicinity {
    /// The innermost type and the name of each function that the fix changed.
    changed: Vec<Vec<String>>,
    /// The app's functions on the old stack, innermost first.
    stack: Vec<String>,
}

impl Vicinity {
    pub fn of(outcome: &Proposed, change: &Change, repo: &Repo) -> Result<Self> {
        let mut changed = Vec::new();
        let base = outcome.patch.fix.as_ref().and_then(|fix| fix.target(&outcome.triage));
        if let Some(base) = base.map(|it| repo.resolve(it.commit.as_str())).transpose()?.flatten() {
            let places = Vec::from_iter(change.places());
            for places in places.chunk_by(|a, b| a.0 == b.0) {
                let Some(source) = repo.source_at(&base, places[0].0)? else { continue };
                for function in places.iter().filter_map(|&(_, line)| source.function_at(line)) {
                    let words = function.types.last().into_iter().chain([&function.name]);
                    changed.push(words.map(ToString::to_string).collect());
                }
            }
        }
        Ok(Self { changed, stack: functions(&outcome.triage.crash) })
    }

    /// Whether `other` fails in a fixed function, in what that calls, or in its neighbour on the
    /// old stack.
    pub fn holds(&self, other: &Crash) -> bool {
        let functions = functions(other);
        let is_neighbour = |own: &String| {
            let mut pairs =
                self.stack.windows(2).flat_map(|it| [(&it[0], &it[1]), (&it[1], &it[0])]);
            pairs.any(|(one, next)| one == own && self.is_fixed(next))
        };
        functions.iter().take(2).any(|function| self.is_fixed(function))
            || functions.first().is_some_and(is_neighbour)
    }

    /// A fix that changed nothing on the stack, such as a field, was for where the app crashed.
    fn is_fixed(&self, function: &str) -> bool {
        self.is_changed(function)
            || (self.stack.first().is_some_and(|site| site == function)
                && !self.stack.iter().any(|function| self.is_changed(function)))
    }

    fn is_changed(&self, function: &str) -> bool {
        let words = || function.split(|c: char| !c.is_alphanumeric() && c != '_');
        self.changed.iter().any(|name| name.iter().all(|part| words().any(|word| word == part)))
    }
}

fn functions(crash: &Crash) -> Vec<String> {
    let frames = crash.app_stack().into_iter().flat_map(|stack| stack.app_frames());
    let mut functions = Vec::from_iter(frames.filter_map(written_function));
    functions.dedup();
    functions
}
