//! Gives native frames their names and lines, from the dSYM or ELF file with their binary's id.

use std::{cell::OnceCell, collections::HashMap};

use anyhow::{Context, Result, ensure};
use crashlane_schema::{Frame, Stack};
use crashlane_trace::apple;
use symbolic_debuginfo::Archive;

use super::{
    demangle::demangle,
    dwarf::{DebugInfo, Place},
    files::{Problems, SymbolFile},
    unfolded,
};

const DAMAGED: &str = "it is damaged or cut short";

pub struct Binaries {
    /// Those whose ids are yet to be read.
    files: Vec<SymbolFile>,
    by_id: HashMap<String, Binary>,
}

struct Binary {
    file: SymbolFile,
    /// Its place among the architectures of a fat file.
    slice: usize,
    /// None when it is damaged.
    info: OnceCell<Option<DebugInfo>>,
}

impl Binaries {
    pub fn new(files: Vec<SymbolFile>) -> Self {
        Self { files, by_id: HashMap::new() }
    }

    /// The readable file that has this id.
    pub fn file(&self, id: &str) -> Option<&SymbolFile> {
        let binary = self.by_id.get(id)?;
        binary.info.get()?.as_ref().map(|_| &binary.file)
    }

    pub fn symbolicate(&mut self, stack: &mut Stack, problems: &mut Problems) {
        if stack.frames.iter().any(|frame| frame.library_id.is_some()) && self.list(problems) {
            let reported = unfolded(stack);
            let restored = |at| self.restore(&reported, at, problems);
            let frames: Vec<Frame> = (0..reported.len()).flat_map(restored).collect();
            let Stack { frames, cycles, message: trap, .. } = apple::stack(&frames);
            (stack.frames, stack.cycles) = (frames, cycles);
            stack.message = trap.or(stack.message.take());
        }
        for frame in stack.frames.iter_mut().filter(|frame| frame.library.is_some()) {
            frame.symbol = frame.symbol.take().map(|name| demangle(&name).unwrap_or(name));
        }
    }

    /// Reads the files' ids, once, and says whether there are any.
    fn list(&mut self, problems: &mut Problems) -> bool {
        for file in std::mem::take(&mut self.files) {
            match ids(&file) {
                Ok(ids) => {
                    for (slice, id) in ids {
                        let binary = Binary { file: file.clone(), slice, info: OnceCell::new() };
                        self.by_id.entry(id).or_insert(binary);
                    }
                }
                Err(error) if file.is_expected => problems.add(&file, error),
                Err(_) => {}
            }
        }
        !self.by_id.is_empty()
    }

    /// Never empty.
    fn restore(&self, frames: &[&Frame], at: usize, problems: &mut Problems) -> Vec<Frame> {
        let frame = frames[at];
        let mut places = || {
            let offset = frame.offset.filter(|_| !is_complete(frames, at))?;
            let info = self.by_id.get(frame.library_id.as_ref()?)?.info(problems)?;
            // A caller's address is where it would return to, which may be the next line's or the
            // next function's. Android's unwinder has already stepped back into the call.
            let places = info.places(offset.checked_sub((at > 0 && info.is_mach_o).into())?);
            (!places.is_empty()).then_some(places)
        };
        let restored = |Place { name, file, line }| {
            let file = file.filter(|&file| file != "<compiler-generated>").map(str::to_owned);
            let line = line.filter(|_| file.is_some());
            Frame { symbol: Some(name.to_owned()), file, line, ..frame.clone() }
        };
        places().map_or_else(|| vec![frame.clone()], |it| it.into_iter().map(restored).collect())
    }
}

impl Binary {
    fn info(&self, problems: &mut Problems) -> Option<&DebugInfo> {
        let read = || {
            let bytes = self.file.bytes()?;
            let object = Archive::parse(&bytes)?.object_by_index(self.slice)?;
            DebugInfo::read(&object.context("it changed while it was being read")?)
        };
        let read = || read().inspect_err(|error| problems.add(&self.file, error)).ok();
        self.info.get_or_init(read).as_ref()
    }
}

/// The id of each architecture that has DWARF. An archive also holds the stripped binary under
/// the same id, and the few symbols left in that would name the wrong functions.
fn ids(file: &SymbolFile) -> Result<Vec<(usize, String)>> {
    let bytes = file.bytes()?;
    let mut ids = Vec::new();
    for (slice, object) in Archive::parse(&bytes).ok().context(DAMAGED)?.objects().enumerate() {
        let object = object.ok().context(DAMAGED)?;
        let id = object.code_id().filter(|_| object.has_debug_info());
        ids.extend(id.map(|id| (slice, id.to_string())));
    }
    ensure!(!ids.is_empty(), "it lacks DWARF or an id, so it was stripped or cut short");
    Ok(ids)
}

/// Whether the report already says all there is: the line, or what is inlined at the address.
fn is_complete(frames: &[&Frame], at: usize) -> bool {
    let frame = &frames[at];
    let is_in_same_call = |other: &&Frame| {
        other.library == frame.library
            && other.symbol.is_some()
            && other.symbol != frame.symbol
            && other.offset.is_none_or(|offset| Some(offset) == frame.offset)
    };
    let mut neighbours = frames[..at].last().into_iter().chain(frames.get(at + 1));
    frame.symbol.is_some() && (frame.line.is_some() || neighbours.any(is_in_same_call))
}
