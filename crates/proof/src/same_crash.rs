//! Gate 2's question: is this stack the production crash?

mod apple;
pub mod apple_stacks;
#[cfg(test)]
mod apple_tests;

use std::collections::BTreeSet;

use anyhow::{Context, Result};
use crashlane_checkout::{Snapshot, file_name, file_stem, syntax::is_jvm_source};
use crashlane_schema::{Callers, Crash, Frame, LineBasis, Location, STACK_OVERFLOW, Stack};
use crashlane_trace::jvm::{self, Symbol};

use crate::{marker::Marker, runner};

pub struct Matcher<'a> {
    production: &'a Stack,
    site: &'a Location,
    marker: &'a Marker,
    /// Whether the crash is in Swift or Objective-C.
    is_apple: bool,
    /// Every source file of the project for that platform, the tests included.
    sources: Vec<&'a str>,
}

impl<'a> Matcher<'a> {
    pub fn new(
        crash: &'a Crash,
        site: &'a Location,
        marker: &'a Marker,
        files: &'a Snapshot,
    ) -> Result<Self> {
        let production = crash.app_stack().context("the crash has no frame in the app")?;
        let is_apple = runner::apple::is_source(&site.path);
        let is_source = if is_apple { runner::apple::is_source } else { is_jvm_source };
        let sources = files.paths()?.filter(|path| is_source(path)).collect();
        Ok(Self { production, site, marker, is_apple, sources })
    }

    pub fn exception_type(&self) -> &str {
        if self.is_apple {
            return self.apple_failure();
        }
        self.production.exception_type.as_deref().unwrap_or("the crash")
    }

    /// What a test does with the crash, in the present and the past.
    pub fn verb(&self) -> (&'static str, &'static str) {
        if self.is_apple { ("hit", "hit") } else { ("throw", "threw") }
    }

    /// The stacks in a failed test's trace.
    pub fn read(&self, trace: &str) -> Vec<Stack> {
        if self.is_apple {
            return apple_stacks::read(trace);
        }
        // `assertAll` reports what it caught as suppressed.
        let traces = jvm::parse(trace).unwrap_or_default().into_iter();
        traces.flat_map(|trace| [trace.suppressed, trace.stacks].concat()).collect()
    }

    pub fn is_overflow(&self) -> bool {
        self.exception_type() == STACK_OVERFLOW
            && self.production.main_cycle().iter().any(|frame| frame.in_app)
    }

    pub fn compare(&self, stack: &Stack) -> Option<Callers> {
        if self.is_apple {
            return self.compare_apple(stack);
        }
        if stack.exception_type != self.production.exception_type {
            return None;
        }
        if self.is_overflow() {
            return self.compare_cycles(stack);
        }
        let at = stack.frames.iter().position(|frame| self.is_site(frame, self.site.line_basis))?;
        let production_top: Vec<_> =
            self.production.frames.iter().take_while(|frame| !frame.in_app).map(function).collect();
        // Otherwise it was raised by a test's callback, a mock or deeper app code.
        let is_raised_there = stack.frames[..at]
            .iter()
            .all(|frame| !self.is_project_code(frame) || production_top.contains(&function(frame)));
        is_raised_there.then(|| {
            // Accessors and lambda classes come and go with the compiler.
            let is_written = |frame: &&Frame| !symbol(frame).is_synthetic();
            let callers = || self.production.app_frames().skip(1).filter(is_written).map(function);
            let mut observed = stack.frames[at + 1..].iter().map(function);
            let matched =
                callers().take_while(|caller| observed.any(|frame| frame == *caller)).count();
            Callers { matched, total: callers().count() }
        })
    }

    /// The lines of `test_path` that led into the app, without its callbacks further up.
    pub fn entry_lines(&self, stack: &Stack, test_path: &str) -> Vec<u32> {
        let is_app = |frame| !self.is_apple && self.is_app_class(frame);
        let entry = stack.frames.iter().rposition(is_app).unwrap_or(0);
        let in_test = |frame: &&Frame| frame.file.as_deref() == Some(file_name(test_path));
        stack.frames[entry..].iter().filter(in_test).filter_map(|frame| frame.line).collect()
    }

    /// Whether the stack names the crash's line as it stood before the marker moved it.
    pub fn is_made_up(&self, stack: &Stack) -> bool {
        stack.frames.iter().any(|frame| {
            self.is_in_site_file(frame)
                && frame.line.is_some_and(|line| self.marker.original(line).is_none())
        })
    }

    /// The top frame of an overflow is chance, so the repeating functions are compared.
    fn compare_cycles(&self, stack: &Stack) -> Option<Callers> {
        let functions = |stack: &Stack| -> BTreeSet<_> {
            stack
                .main_cycle()
                .iter()
                .filter(|frame| self.is_app_class(frame))
                .map(function)
                .collect()
        };
        let is_same = functions(stack) == functions(self.production)
            && stack.main_cycle().iter().any(|frame| self.is_site(frame, LineBasis::Symbol));
        let total = functions(self.production).len();
        is_same.then_some(Callers { matched: total, total })
    }

    fn is_site(&self, frame: &Frame, basis: LineBasis) -> bool {
        let line = frame.line.and_then(|line| self.marker.original(line));
        let Some(line) = line.filter(|_| self.is_in_site_file(frame)) else { return false };
        if basis != LineBasis::Symbol {
            return line == self.site.line;
        }
        // Kotlin numbers inlined code past the end of the file.
        let is_inlined = line > self.marker.line_count
            && self.production.app_frames().next().map(function) == Some(function(frame));
        self.marker.function.contains(&line) || is_inlined
    }

    fn is_in_site_file(&self, frame: &Frame) -> bool {
        if self.is_apple {
            return self.is_in_apple_site_file(frame);
        }
        frame.file.as_deref() == Some(file_name(&self.site.path))
            && symbol(frame).package == self.marker.package
    }

    fn is_app_class(&self, frame: &Frame) -> bool {
        let Symbol { package, outer_class, .. } = symbol(frame);
        self.production
            .app_frames()
            .map(symbol)
            .any(|app| app.package == package && app.outer_class == outer_class)
    }

    fn is_project_code(&self, frame: &Frame) -> bool {
        let Symbol { package, outer_class, .. } = symbol(frame);
        let folder = package.replace('.', "/");
        let is_named = |path: &str| {
            file_stem(path) == outer_class || frame.file.as_deref() == Some(file_name(path))
        };
        // Kotlin files need not sit in their package's folder.
        let is_placed = |path: &str| {
            package == self.marker.package
                || path.rsplit_once('/').is_some_and(|(parent, _)| parent.ends_with(&folder))
        };
        self.sources.iter().any(|path| is_named(path) && is_placed(path))
    }
}

fn symbol(frame: &Frame) -> Symbol {
    Symbol::parse(frame.symbol.as_deref().unwrap_or_default())
}

/// A frame's function, whatever its line or lambda number.
fn function(frame: &Frame) -> (String, String) {
    let Symbol { outer_class, method, .. } = symbol(frame);
    (outer_class, method)
}
