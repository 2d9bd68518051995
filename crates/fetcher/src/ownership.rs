//! Which frames are the app's, and whether they can be read without symbols.

use std::collections::{HashMap, HashSet};

use anyhow::Result;
use crashlane_checkout::{Snapshot, file_name, file_stem, is_test_path, syntax::SourceFile};
use crashlane_schema::{Frame, Stack};
use crashlane_trace::{jvm::Symbol, mark_app_frames};

use crate::{App, event::Event, libraries::is_well_known};

pub struct Ownership<'a> {
    prefixes: &'a [String],
    code: Option<&'a Snapshot>,
    sources: Option<Sources<'a>>,
}

impl<'a> Ownership<'a> {
    pub fn new(app: &App<'a>) -> Self {
        Self { prefixes: app.prefixes, code: app.code, sources: None }
    }

    /// Sets `in_app` by the best evidence there is: the configuration, the repository, the
    /// application's id, the source's own marks, and last the frames alone.
    pub fn mark(&mut self, event: &mut Event) -> Result<()> {
        let stacks = &mut event.stacks[..];
        if !self.prefixes.is_empty() {
            mark_app_frames(stacks, self.prefixes);
            return Ok(());
        }
        let claimed = claimed_by_source(stacks);
        if let (None, Some(code)) = (&self.sources, self.code) {
            self.sources = Some(Sources::new(code)?);
        }
        if let Some(sources) = &mut self.sources {
            sources.mark(stacks)?;
            if frames(stacks).any(|frame| frame.in_app) {
                return Ok(());
            }
        }

        let is_native = frames(stacks).any(|frame| frame.library.is_some());
        // Beside the app's sources or its id, a guess would take any unknown SDK for the app.
        let may_guess = !self.sources.as_ref().is_some_and(|sources| sources.cover(is_native));
        let prefix = match event.details.application.as_deref() {
            Some(id) if !is_native => Some(organisation(id).to_owned()),
            _ if !may_guess => None,
            _ if is_native => likely_binary(stacks),
            _ => likely_package(stacks),
        };
        mark_app_frames(stacks, prefix.as_slice());
        let is_guess = is_native || event.details.application.is_none();
        if may_guess && !claimed.is_empty() && (is_guess || !frames(stacks).any(|it| it.in_app)) {
            mark_app_frames(stacks, &claimed);
        }
        Ok(())
    }
}

/// The binaries and organisations of the frames that a crash service takes for the app's. Services
/// also claim SDKs, and mark differently from one event to the next, so it is only a hint.
fn claimed_by_source(stacks: &[Stack]) -> Vec<String> {
    let claimed = frames(stacks).filter(|frame| frame.in_app && !is_well_known(frame));
    let owner = |frame: &Frame| match (&frame.library, &frame.symbol) {
        (Some(binary), _) => Some(binary.clone()),
        (None, symbol) => Some(organisation(&Symbol::parse(symbol.as_ref()?).package).to_owned()),
    };
    // Each is compared with every frame.
    claimed.filter_map(owner).take(100).collect()
}

/// Innermost first.
fn frames(stacks: &[Stack]) -> impl Iterator<Item = &Frame> {
    stacks.iter().rev().flat_map(|stack| &stack.frames)
}

/// `com.shop` for `com.shop.app.debug`, since modules and build variants differ below that.
fn organisation(package: &str) -> &str {
    let shared =
        ["github", "gitlab", "codeberg", "google", "android", "example", "co", "com", "org"];
    let is_shared = package.split('.').nth(1).is_some_and(|name| shared.contains(&name));
    let end = package.match_indices('.').nth(if is_shared { 2 } else { 1 });
    end.map_or(package, |(at, _)| &package[..at])
}

fn likely_package(stacks: &[Stack]) -> Option<String> {
    let mut unknown = frames(stacks).filter(|frame| !is_well_known(frame));
    unknown.find_map(|frame| {
        let symbol = Symbol::parse(frame.symbol.as_deref()?);
        match organisation(&symbol.package) {
            _ if was_moved(&symbol, frame) => None,
            "" => Some(symbol.outer_class),
            package => Some(package.to_owned()),
        }
    })
}

/// R8 moves the app's classes and its libraries' into the same short packages.
pub fn was_moved(symbol: &Symbol, frame: &Frame) -> bool {
    symbol.package.split('.').all(is_minified) && is_obfuscated(frame)
}

/// Apple's many private frameworks come with symbols but without source files.
fn likely_binary(stacks: &[Stack]) -> Option<String> {
    let is_built_here = |frame: &&Frame| {
        frame.file.is_some() || frame.symbol.as_deref().is_none_or(|symbol| symbol == "main")
    };
    frames(stacks).filter(|frame| !is_well_known(frame)).find(is_built_here)?.library.clone()
}

pub fn is_symbolicated(stacks: &[Stack]) -> bool {
    unreadable_frames(stacks).next().is_none()
}

/// The app's frames that need a mapping file or a dSYM. Where no frame is known to be the app's,
/// any that is not a well-known library's may be.
pub fn unreadable_frames(stacks: &[Stack]) -> impl Iterator<Item = &Frame> {
    let has_app_frame = frames(stacks).any(|frame| frame.in_app);
    let may_be_app = move |frame: &&Frame| frame.in_app || !(has_app_frame || is_well_known(frame));
    frames(stacks).filter(may_be_app).filter(|frame| is_obfuscated(frame))
}

pub fn is_obfuscated(frame: &Frame) -> bool {
    let Some(symbol) = frame.symbol.as_deref() else { return true };
    if frame.library.is_some() {
        return false;
    }
    let file = frame.file.as_deref().unwrap_or_default();
    let Symbol { outer_class: class, method, .. } = Symbol::parse(symbol);
    let is_renamed = is_minified(&class) || (class.len() <= 2 && method.len() <= 2);
    ["SourceFile", "PG", "ProGuard"].contains(&file)
        || file.starts_with("r8-map-id-")
        || (is_renamed && file_stem(file) != class)
}

fn is_minified(name: &str) -> bool {
    name.len() <= 3 && !name.starts_with(char::is_uppercase)
}

/// The app's source files, apart from its tests.
struct Sources<'a> {
    code: &'a Snapshot,
    by_name: HashMap<&'a str, Vec<&'a str>>,
    endings: HashSet<&'a str>,
    /// The packages that declare a file of each name. Kotlin's folders need not match them.
    packages: HashMap<String, HashSet<String>>,
}

impl<'a> Sources<'a> {
    fn new(code: &'a Snapshot) -> Result<Self> {
        let mut by_name = HashMap::<_, Vec<_>>::new();
        for path in code.paths()?.filter(|path| !is_test_path(path)) {
            by_name.entry(file_name(path)).or_default().push(path);
        }
        let endings = by_name.keys().filter_map(|name| name.rsplit('.').next()).collect();
        Ok(Self { code, by_name, endings, packages: HashMap::new() })
    }

    /// Whether there is any code of the kind that crashed.
    fn cover(&self, is_native: bool) -> bool {
        let endings = if is_native { ["swift", "m"] } else { ["java", "kt"] };
        endings.iter().any(|ending| self.endings.contains(ending))
    }

    fn mark(&mut self, stacks: &mut [Stack]) -> Result<()> {
        // One known file makes its whole binary the app's, since many frames name no file.
        let is_known = |frame: &&Frame| {
            !is_well_known(frame)
                && frame.file.as_deref().is_some_and(|file| self.by_name.contains_key(file))
        };
        let binaries: HashSet<String> =
            frames(stacks).filter(is_known).filter_map(|frame| frame.library.clone()).collect();
        for frame in stacks.iter_mut().flat_map(|stack| &mut stack.frames) {
            frame.in_app = match (&frame.library, &frame.symbol) {
                (Some(binary), _) => binaries.contains(binary),
                (None, Some(symbol)) => self.hold(&Symbol::parse(symbol), frame.file.as_deref())?,
                (None, None) => false,
            };
        }
        Ok(())
    }

    fn hold(&mut self, symbol: &Symbol, file: Option<&str>) -> Result<bool> {
        // Release builds drop or rename the file, and inlining puts another's in its place.
        let class = &symbol.outer_class;
        let by_class = [format!("{class}.java"), format!("{}.kt", class.trim_end_matches("Kt"))];
        for name in file.into_iter().chain(by_class.iter().map(String::as_str)) {
            if self.declare(name, &symbol.package)? {
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn declare(&mut self, name: &str, package: &str) -> Result<bool> {
        let Some(paths) = self.by_name.get(name) else { return Ok(false) };
        if !self.packages.contains_key(name) {
            let mut packages = HashSet::new();
            for path in paths {
                let source = self.code.text(path)?.and_then(|text| SourceFile::parse(path, text));
                packages.extend(source.map(|source| source.package().unwrap_or("").to_owned()));
            }
            self.packages.insert(name.to_owned(), packages);
        }
        Ok(self.packages[name].contains(package))
    }
}
