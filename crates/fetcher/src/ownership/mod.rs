//! Which frames are the app's, and whether they can be read without symbols.
//!
//! A frame arrives with `in_app` as its report's hint, and leaves with the verdict.

mod library;
mod obfuscation;
mod prefixes;
mod sources;

use std::collections::HashSet;

use anyhow::{Result, bail};
use crashlane_checkout::Snapshot;
use crashlane_schema::{AppName, Frame, Stack};
use crashlane_trace::{
    Language, claims, dart,
    jvm::{self, Symbol},
};

use crate::{
    App,
    event::Event,
    libraries::{is_known_package, is_sdk, is_well_known},
};
use library::Shelves;
pub use library::{Build, Libraries, Owner};
pub use obfuscation::*;
pub use prefixes::{Packages, dart_package};
use sources::Sources;

const LANGUAGES: [Language; 5] =
    [Language::Jvm, Language::Apple, Language::Ndk, Language::Dart, Language::JavaScript];

pub struct Ownership<'a> {
    name: &'a AppName,
    prefixes: &'a [String],
    code: Option<&'a Snapshot>,
    sources: Option<Sources>,
    libraries: Option<&'a dyn Libraries>,
    shelves: Shelves,
    /// Whether the prefixes are known to name something real.
    are_prefixes_sound: bool,
}

impl<'a> Ownership<'a> {
    pub fn new(app: &App<'a>) -> Self {
        Self {
            name: app.name,
            libraries: app.libraries,
            shelves: Shelves::default(),
            prefixes: app.prefixes,
            code: app.code,
            sources: None,
            are_prefixes_sound: false,
        }
    }

    /// Sets `in_app` by the best evidence there is: the configuration, the repository, what the
    /// report says, and last the frames alone.
    pub fn mark(&mut self, event: &mut Event) -> Result<()> {
        let application = event.details.application.as_deref();
        let stacks = event.stacks.iter_mut().rev().chain(&mut event.details.lock_holder);
        let mut all: Vec<&mut Frame> = stacks.flat_map(|stack| &mut stack.frames).collect();
        let prefixes = self.prefixes;
        let is_claimed = |frame: &Frame| prefixes.iter().any(|prefix| claims(prefix, frame));
        let names_app =
            application.is_some_and(|id| prefixes.iter().any(|prefix| jvm::is_within(id, prefix)));
        if !prefixes.is_empty() && !all.iter().any(|frame| is_claimed(frame)) {
            self.check_prefixes(&all)?;
        }

        for language in LANGUAGES {
            let mut frames: Vec<_> =
                all.extract_if(.., |frame| Language::of(frame) == language).collect();
            let is_configured = match language {
                Language::Jvm | Language::Apple | Language::Ndk => !prefixes.is_empty(),
                // Prefixes for the platform's code say nothing of the code that runs on top of it.
                Language::Dart => {
                    frames.iter().any(|frame| is_claimed(frame))
                        || (prefixes.iter().any(|prefix| prefix.starts_with("package:"))
                            && frames.iter().any(|frame| package_of(frame).is_some()))
                }
                Language::JavaScript => false,
            };
            if is_configured {
                for frame in frames {
                    // An application id claims the native code that was installed under it.
                    let is_installed = names_app && language == Language::Ndk && is_hinted(frame);
                    frame.in_app = is_claimed(frame) || is_installed;
                }
            } else if !frames.is_empty() {
                self.infer(language, &mut frames, application)?;
            }
        }
        Ok(())
    }

    fn sources(&mut self) -> Result<Option<&mut Sources>> {
        if let (None, Some(code)) = (&self.sources, self.code) {
            self.sources = Some(Sources::new(code)?);
        }
        Ok(self.sources.as_mut())
    }

    /// Mistyped prefixes would make every crash look like someone else's.
    fn check_prefixes(&mut self, frames: &[&mut Frame]) -> Result<()> {
        let (prefixes, are_sound) = (self.prefixes, self.are_prefixes_sound);
        let Some(sources) = self.sources()?.filter(|_| !are_sound) else { return Ok(()) };
        for frame in frames.iter().filter(|frame| !is_sdk(frame)) {
            let (Some(name), true) = (prefix_for(frame), sources.hold(frame)?) else { continue };
            if !sources.could_match(prefixes)? {
                bail!(
                    "the app prefixes ({}) match nothing in the repository, though the crash runs \
                     through its code; correct them, perhaps to {name}, or leave them out",
                    prefixes.join(", ")
                );
            }
            self.are_prefixes_sound = true;
            break;
        }
        Ok(())
    }

    /// `frames` are of one language, innermost first.
    fn infer(
        &mut self,
        language: Language,
        frames: &mut [&mut Frame],
        application: Option<&str>,
    ) -> Result<()> {
        let mut sources = self.sources()?;
        // Beside the app's sources, a guess or a hint would take any unknown SDK for the app.
        let has_sources = sources.as_ref().is_some_and(|sources| sources.cover(language));
        let mut held = Vec::new();
        for frame in frames.iter() {
            held.push(sources.as_mut().map_or(Ok(false), |sources| sources.hold(frame))?);
        }
        let verdicts = match language {
            Language::Apple | Language::Ndk => by_binary(frames, &held, has_sources),
            _ if held.contains(&true) => held,
            Language::Jvm => by_package(frames, application, has_sources),
            _ if has_sources => held,
            Language::Dart => by_dart_package(frames),
            Language::JavaScript => frames.iter().map(|frame| !is_sdk(frame)).collect(),
        };
        frames.iter_mut().zip(verdicts).for_each(|(frame, in_app)| frame.in_app = in_app);
        Ok(())
    }
}

/// Innermost first.
fn frames(stacks: &[Stack]) -> impl Iterator<Item = &Frame> {
    stacks.iter().rev().flat_map(|stack| &stack.frames)
}

fn is_hinted(frame: &Frame) -> bool {
    frame.in_app && !is_sdk(frame)
}

fn package_of(frame: &Frame) -> Option<&str> {
    dart::package(frame.file.as_deref()?)
}

/// A prefix that would claim the frame.
fn prefix_for(frame: &Frame) -> Option<String> {
    match Language::of(frame) {
        Language::Jvm => {
            Some(organisation(&Symbol::parse(frame.symbol.as_deref()?).package).to_owned())
        }
        Language::Apple | Language::Ndk => frame.library.clone(),
        Language::Dart => Some(format!("package:{}", package_of(frame)?)),
        Language::JavaScript => None,
    }
}

/// `com.shop` for `com.shop.app.debug`, since modules and build variants differ below that.
fn organisation(package: &str) -> &str {
    let shared =
        ["github", "gitlab", "codeberg", "google", "android", "example", "co", "com", "org"];
    let is_shared = package.split('.').nth(1).is_some_and(|name| shared.contains(&name));
    let end = package.match_indices('.').nth(if is_shared { 2 } else { 1 });
    end.map_or(package, |(at, _)| &package[..at])
}

fn by_package(frames: &[&mut Frame], application: Option<&str>, has_sources: bool) -> Vec<bool> {
    // The app of a company that also makes an SDK does not own that SDK.
    let own = application.map(|id| {
        if is_known_package(id) { id.trim_end_matches(".debug") } else { organisation(id) }
    });
    let within = |prefix: Option<&str>| -> Vec<bool> {
        frames.iter().map(|frame| prefix.is_some_and(|prefix| claims(prefix, frame))).collect()
    };
    let by_id = within(own);
    if has_sources || by_id.contains(&true) {
        return by_id;
    }
    // Services mark differently from one event to the next, so a hint goes for its organisation.
    let hints = frames.iter().filter(|frame| is_hinted(frame));
    let hinted: HashSet<String> = hints.filter_map(|frame| prefix_for(frame)).collect();
    if hinted.is_empty() && application.is_none() {
        return within(likely_package(frames).as_deref());
    }
    let is_own = |frame: &Frame| {
        !is_sdk(frame) && prefix_for(frame).is_some_and(|name| hinted.contains(&name))
    };
    frames.iter().map(|frame| !hinted.is_empty() && is_own(frame)).collect()
}

fn likely_package(frames: &[&mut Frame]) -> Option<String> {
    let mut unknown = frames.iter().filter(|frame| !is_sdk(frame));
    unknown.find_map(|frame| {
        let symbol = Symbol::parse(frame.symbol.as_deref()?);

        match organisation(&symbol.package) {
            _ if was_moved(&symbol, frame) => None,
            "" => Some(symbol.outer_class),
            package => Some(package.to_owned()),
        }
    })
}

/// One known file makes its whole binary the app's, since many frames name no file.
fn by_binary(frames: &[&mut Frame], held: &[bool], has_sources: bool) -> Vec<bool> {
    let binaries = |is_wanted: &dyn Fn(&Frame, bool) -> bool| -> HashSet<&str> {
        let wanted = frames.iter().zip(held).filter(|&(frame, &held)| is_wanted(frame, held));
        wanted.filter_map(|(frame, _)| frame.library.as_deref()).collect()
    };
    let mut own = binaries(&|frame, held| held && (is_hinted(frame) || !is_well_known(frame)));
    // Built from other sources than these, though it may be in the app's bundle.
    let foreign = binaries(&|frame, _| !own.is_empty() && frame.file.is_some());
    // A report that lists its binaries has already said which are the app's.
    let is_informed = |frame: &&mut Frame| frame.in_app || frame.library_id.is_some();
    if own.is_empty() && !has_sources && !frames.iter().any(is_informed) {
        own.extend(likely_binary(frames));
    }
    let hinted = binaries(&|frame, _| is_hinted(frame));
    let is_own = |frame: &Frame| {
        let binary = frame.library.as_deref().unwrap_or_default();
        own.contains(binary) || (hinted.contains(binary) && !foreign.contains(binary))
    };
    frames.iter().map(|frame| is_own(frame)).collect()
}

/// Apple's many private frameworks come with symbols but without source files.
fn likely_binary<'a>(frames: &'a [&mut Frame]) -> Option<&'a str> {
    let is_built_here = |frame: &Frame| {
        frame.file.is_some() || frame.symbol.as_deref().is_none_or(|symbol| symbol == "main")
    };
    let is_unknown =
        |frame: &Frame| Language::of(frame) == Language::Apple && !is_well_known(frame);
    // Few of them are in Swift.
    let is_swift =
        |name: &str| name.ends_with("()") || name.ends_with(":)") || name.contains(") -> ");
    let in_swift = |frame: &Frame| {
        frame.symbol.as_deref().is_some_and(|name| is_swift(name) && !name.contains("::"))
    };
    let unknown = || frames.iter().filter(|frame| is_unknown(frame));
    let likeliest = unknown().find(|frame| is_built_here(frame));
    likeliest.or_else(|| unknown().find(|frame| in_swift(frame)))?.library.as_deref()
}

fn by_dart_package(frames: &[&mut Frame]) -> Vec<bool> {
    let unknown = || frames.iter().filter(|frame| !is_sdk(frame));
    let is_laid_out_as_app = |frame: &&&mut Frame| {
        frame.in_app || frame.file.as_deref().is_some_and(|file| !file.contains("/src/"))
    };
    // The app calls its libraries more often than they call it, so the outermost is the likeliest.
    let likeliest = unknown().rfind(is_laid_out_as_app).or_else(|| unknown().next_back());
    let package = likeliest.and_then(|frame| package_of(frame));
    frames
        .iter()
        .map(|frame| is_hinted(frame) || (!is_sdk(frame) && package_of(frame) == package))
        .collect()
}
