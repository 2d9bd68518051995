//! From a crash's frames to their code, as it shipped and as it stands on the target.

use std::collections::HashMap;

use anyhow::Result;
use crashlane_checkout::{Fate, Line};
use crashlane_schema::{CommitId, Crash, Frame, LineBasis, Location};
use crashlane_trace::jvm::Symbol;

use crate::{
    Code,
    cache::remembered,
    member::Kind,
    sources::{Place, Sources},
};

/// App frames below these say nothing more about a crash.
const MOST_FRAMES: usize = 100;
const STACK_OVERFLOW: &str = "java.lang.StackOverflowError";

/// What is known of one app frame.
pub struct Lead<'c> {
    pub frame: &'c Frame,
    /// At the shipped commit or, when that is unknown, on the target.
    pub origin: Option<Place>,
    pub on_target: Option<Located>,
    /// Its very line was rewritten or deleted after the release.
    pub has_changed: bool,
}

pub struct Located {
    pub location: Location,
    /// Where its function starts, which tells overloads apart; else its own line.
    pub function_start: u32,
    pub code: Option<String>,
}

/// The app frame where a reproduction must crash, then those under it.
pub fn frames(crash: &Crash) -> Vec<&Frame> {
    let Some(stack) = crash.app_stack() else { return Vec::new() };
    // Where an endless recursion ran out of stack is chance.
    let is_overflow = stack.exception_type.as_deref() == Some(STACK_OVERFLOW);
    let mut cycle = stack.main_cycle().iter().filter(|frame| is_overflow && frame.in_app);
    let first = cycle.find(|frame| !frame.symbol.as_deref().is_some_and(is_synthetic));
    let is_above = |frame: &&Frame| first.is_some_and(|first| !std::ptr::eq(first, *frame));
    stack.app_frames().skip_while(is_above).take(MOST_FRAMES).collect()
}

fn is_synthetic(symbol: &str) -> bool {
    Symbol::parse(symbol).is_synthetic()
}

pub struct Locator<'a> {
    code: &'a Code,
    sources: HashMap<CommitId, Sources>,
    fates: HashMap<(CommitId, Line), Fate>,
}

impl<'a> Locator<'a> {
    pub fn new(code: &'a Code) -> Self {
        Self { code, sources: HashMap::new(), fates: HashMap::new() }
    }

    /// Takes the frames' lines to be the target's, where they fit.
    pub fn by_symbol<'c>(&mut self, frames: &[&'c Frame]) -> Result<Vec<Lead<'c>>> {
        let places = self.target()?.place(frames)?;
        let lead = |(&frame, origin): (&&'c Frame, Option<Place>)| {
            let located = origin.as_ref().map(|place| {
                let basis = if place.is_exact() { LineBasis::Reported } else { LineBasis::Symbol };
                self.located(&place.path, place.line, basis)
            });
            Ok(Lead { frame, on_target: located.transpose()?, origin, has_changed: false })
        };
        frames.iter().zip(places).map(lead).collect()
    }

    /// Places the frames in the shipped commit, and carries each to the target.
    pub fn by_history<'c>(
        &mut self,
        shipped: &CommitId,
        frames: &[&'c Frame],
    ) -> Result<Vec<Lead<'c>>> {
        let places = self.sources(shipped)?.place(frames)?;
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
        frames.iter().zip(places).map(lead).collect()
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
        let Some(place) = self.target()?.place(&[frame])?.pop().flatten() else { return Ok(None) };
        let Some(member) = &place.member else { return Ok(None) };
        let is_new = match origin {
            None => true,
            Some(origin) if origin.path == place.path => {
                let kinds = [Some(member.kind), origin.member.as_ref().map(|old| old.kind)];
                kinds != [Some(Kind::Function); 2]
            }
            Some(_) => !self.sources(shipped)?.has_file(&place.path)?,
        };
        is_new
            .then(|| self.located(&place.path, *member.lines.start(), LineBasis::Symbol))
            .transpose()
    }

    fn located(&mut self, path: &str, line: u32, line_basis: LineBasis) -> Result<Located> {
        let outline = self.target()?.outline(path)?;
        let member = outline.member_at(line);
        let function = member.map(|member| member.name.clone());
        Ok(Located {
            location: Location { path: path.to_owned(), line, function, line_basis },
            function_start: member.map_or(line, |member| *member.lines.start()),
            code: outline.line(line).map(String::from),
        })
    }

    fn target(&mut self) -> Result<&mut Sources> {
        self.sources(&self.code.target.commit)
    }

    fn sources(&mut self, commit: &CommitId) -> Result<&mut Sources> {
        let Code { target, files, .. } = self.code;
        remembered(&mut self.sources, commit.clone(), || {
            let is_target = *commit == target.commit;
            Sources::new(if is_target { files.clone() } else { files.repo().snapshot(commit)? })
        })
    }
}
