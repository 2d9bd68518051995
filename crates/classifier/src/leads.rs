//! From a crash's frames to their code, as it shipped and as it stands on the target.

use std::{cell::RefCell, collections::HashMap, rc::Rc};

use anyhow::{Result, bail};
use crashlane_checkout::{Fate, Line};
use crashlane_schema::{CommitId, Crash, Frame, LineBasis, Location, STACK_OVERFLOW, Stack};
use crashlane_trace::jvm::Symbol;

use crate::{
    Code,
    cache::remembered,
    files::{Files, Shelf},
    member::Kind,
    outline::Outline,
    sources::{self, Place},
};

/// App frames below these say nothing more about a crash.
const MOST_FRAMES: usize = 100;
/// Exceptions around these say nothing more either.
pub const MOST_STACKS: usize = 8;

/// What is known of one app frame.
pub struct Lead<'c> {
    pub frame: &'c Frame,
    /// At the shipped commit or, when that is unknown, on the target.
    pub origin: Option<Place>,
    pub on_target: Option<Located>,
    /// Its very line was rewritten or deleted after the release.
    pub has_changed: bool,
}

#[derive(Clone)]
pub struct Located {
    pub location: Location,
    /// Where its function starts, which tells overloads apart; else its own line.
    pub function_start: u32,
    pub code: Option<String>,
}

impl Located {
    pub fn new(outline: &Outline, path: &str, line: u32, line_basis: LineBasis) -> Self {
        let member = outline.member_at(line);
        let function = member.map(|member| member.name.clone());
        Self {
            location: Location { path: path.to_owned(), line, function, line_basis },
            function_start: member.map_or(line, |member| *member.lines.start()),
            code: outline.line(line).map(String::from),
        }
    }

    pub fn is_on_annotation(&self) -> bool {
        self.location.line_basis == LineBasis::Symbol
            && self.location.line == self.function_start
            && self.code.as_deref().is_some_and(|code| code.starts_with('@'))
    }
}

/// The app frame where a reproduction must crash, then those under it.
pub fn frames(crash: &Crash) -> Vec<&Frame> {
    app_stack(crash).map(app_frames).unwrap_or_default()
}

/// The innermost stack with an app frame that is not a signal handler's.
pub fn app_stack(crash: &Crash) -> Option<&Stack> {
    crash.stacks.iter().rfind(|stack| stack.interrupted_frames().iter().any(|frame| frame.in_app))
}

pub fn app_frames(stack: &Stack) -> Vec<&Frame> {
    // Where an endless recursion ran out of stack is chance.
    let is_overflow = stack.exception_type.as_deref() == Some(STACK_OVERFLOW);
    let mut cycle = stack.main_cycle().iter().filter(|frame| is_overflow && frame.in_app);
    let first = cycle.find(|frame| !frame.symbol.as_deref().is_some_and(is_synthetic));
    let is_above = |frame: &&Frame| first.is_some_and(|first| !std::ptr::eq(first, *frame));
    let frames = stack.interrupted_frames().iter().filter(|frame| frame.in_app);
    frames.skip_while(is_above).take(MOST_FRAMES).collect()
}

/// Swift puts traps, thunks and inlined library code in frames of their own in the app's binary.
fn is_written((frame, place): &(&&Frame, Option<Place>)) -> bool {
    let is_trap = frame.symbol.as_deref().is_some_and(|name| name.starts_with("Swift runtime"));
    !is_trap && (place.is_some() || !frame.is_swift_support())
}

fn is_synthetic(symbol: &str) -> bool {
    Symbol::parse(symbol).is_synthetic()
}

pub struct Locator<'a> {
    code: &'a Code,
    shelf: Rc<RefCell<Shelf>>,
    files: HashMap<CommitId, Files>,
    fates: HashMap<(CommitId, Line), Fate>,
}

impl<'a> Locator<'a> {
    pub fn new(code: &'a Code) -> Self {
        Self { code, shelf: Rc::default(), files: HashMap::new(), fates: HashMap::new() }
    }

    /// By history where the shipped commit is known and can be read, and otherwise by symbol.
    pub fn leads<'c>(
        &mut self,
        shipped: Option<&CommitId>,
        frames: &[&'c Frame],
    ) -> Result<Vec<Lead<'c>>> {
        let carried = shipped.and_then(|shipped| self.by_history(shipped, frames).ok());
        carried.map_or_else(|| self.by_symbol(frames), Ok)
    }

    /// Takes the frames' lines to be the target's, where they fit.
    pub fn by_symbol<'c>(&mut self, frames: &[&'c Frame]) -> Result<Vec<Lead<'c>>> {
        let places = sources::place(self.target()?, frames)?;
        let lead = |(&frame, origin): (&&'c Frame, Option<Place>)| {
            let located = origin.as_ref().map(|place| {
                let basis = if place.is_exact() { LineBasis::Reported } else { LineBasis::Symbol };
                self.located(&place.path, place.line, basis)
            });
            Ok(Lead { frame, on_target: located.transpose()?, origin, has_changed: false })
        };
        frames.iter().zip(places).filter(is_written).map(lead).collect()
    }

    /// Places the frames in the shipped commit, and carries each to the target.
    pub fn by_history<'c>(
        &mut self,
        shipped: &CommitId,
        frames: &[&'c Frame],
    ) -> Result<Vec<Lead<'c>>> {
        let files = self.files(shipped)?;
        let places = sources::place(files, frames)?;
        if let Some(path) = files.absent.take() {
            bail!("this copy of the repository lacks its {path}");
        }
        let lead = |(&frame, origin): (&&'c Frame, Option<Place>)| {
            let (mut on_target, mut has_changed) = (None, false);
            if let Some(origin) = &origin {
                let fate = self.fate(shipped, origin)?;
                has_changed = origin.is_exact() && fate.survivor().is_none();
                on_target = self.carried(origin, fate)?;
            }
            if on_target.is_none() {
                on_target = self.replacement(shipped, frame, origin.as_ref())?;
            }
            Ok(Lead { frame, origin, on_target, has_changed })
        };
        frames.iter().zip(places).filter(is_written).map(lead).collect()
    }

    fn fate(&mut self, shipped: &CommitId, origin: &Place) -> Result<Fate> {
        let Code { target, files, .. } = self.code;
        let line = Line { path: origin.path.clone(), number: origin.line };
        let carry = || files.repo().carry(shipped, &line, &target.commit);
        remembered(&mut self.fates, (shipped.clone(), line.clone()), carry).cloned()
    }

    fn carried(&mut self, origin: &Place, fate: Fate) -> Result<Option<Located>> {
        let (line, basis) = match &fate {
            Fate::Kept(line) if origin.is_exact() => (line, LineBasis::Carried),
            Fate::Kept(line) | Fate::Rewrapped(line) | Fate::Changed(line) => {
                (line, LineBasis::Symbol)
            }
            Fate::Gone => return Ok(None),
        };
        let located = self.located(&line.path, line.number, basis)?;
        let Some(member) = &origin.member else { return Ok(Some(located)) };
        // Outside functions, the line nearest to a deleted one may be in any declaration.
        if fate.survivor().is_none()
            && member.kind != Kind::Function
            && located.location.function.as_ref() != Some(&member.name)
        {
            return Ok(None);
        }
        let number = if origin.line_fits { line.number } else { located.function_start };
        self.located(&line.path, number, basis).map(Some)
    }

    /// The frame's function on the target when history does not lead there, as after a conversion
    /// to Kotlin. An overload or a flavour's twin that already stood beside it is not that function.
    fn replacement(
        &mut self,
        shipped: &CommitId,
        frame: &Frame,
        origin: Option<&Place>,
    ) -> Result<Option<Located>> {
        let Some(place) = sources::place(self.target()?, &[frame])?.pop().flatten() else {
            return Ok(None);
        };
        let Some(member) = &place.member else { return Ok(None) };
        let is_new = match origin {
            None => true,
            Some(origin) if origin.path == place.path => {
                let kinds = [Some(member.kind), origin.member.as_ref().map(|old| old.kind)];
                kinds != [Some(Kind::Function); 2]
            }
            Some(_) => !self.files(shipped)?.has(&place.path)?,
        };
        is_new
            .then(|| self.located(&place.path, *member.lines.start(), LineBasis::Symbol))
            .transpose()
    }

    fn located(&mut self, path: &str, line: u32, line_basis: LineBasis) -> Result<Located> {
        Ok(Located::new(&*self.target()?.outline(path)?, path, line, line_basis))
    }

    pub fn target(&mut self) -> Result<&mut Files> {
        self.files(&self.code.target.commit)
    }

    fn files(&mut self, commit: &CommitId) -> Result<&mut Files> {
        let Code { target, files, .. } = self.code;
        remembered(&mut self.files, commit.clone(), || {
            let is_target = *commit == target.commit;
            let snapshot = if is_target { files.clone() } else { files.repo().snapshot(commit)? };
            Files::new(snapshot, Rc::clone(&self.shelf))
        })
    }
}
