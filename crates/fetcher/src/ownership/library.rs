//! Whether an event is the bug of one of the app's own libraries, and which frames are that one's.

use std::collections::{HashMap, hash_map::Entry};

use anyhow::Result;
use crashlane_checkout::Snapshot;
use crashlane_schema::{AppName, CommitId, CrashKind, Frame, Release, STACK_OVERFLOW};
use crashlane_trace::{Language, claims};

use super::{Ownership, sources::Sources};
use crate::{event::Event, libraries::is_well_known};

/// The repositories that an app builds on. Their code is asked for only where prefixes leave doubt.
pub trait Libraries: std::fmt::Debug {
    /// Each with its prefixes. With none, its sources decide.
    fn prefixes(&self) -> &[(AppName, Vec<String>)];

    /// The files of a library, or of the app itself, that went into one of the app's builds. Where
    /// those are unknown, the target's.
    fn shipped(&self, name: &AppName, build: &Build) -> Result<Snapshot>;
}

/// What a report says of the app's build.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Build {
    pub platform: crashlane_schema::Platform,
    pub release: Option<Release>,
    pub revision: Option<CommitId>,
}

#[derive(Clone, PartialEq)]
pub enum Owner {
    App,
    Library(AppName),
    /// It may be that of a library which cannot be read, for this reason.
    Unknown(AppName, String),
}

/// The sources of each tree that was asked for, and each repository's tree in each build.
#[derive(Default)]
pub(super) struct Shelves {
    sources: HashMap<String, Sources>,
    trees: HashMap<(AppName, Build), Result<String, String>>,
}

impl Ownership<'_> {
    /// Whose bug an event is that has been marked. If it is a library's, `in_app` then marks that
    /// library's frames, and the frame from which the app called it is given too.
    pub fn assign(&mut self, event: &mut Event) -> Result<(Owner, Option<Frame>)> {
        if self.libraries.is_none() {
            return Ok((Owner::App, None));
        }
        let build = Build {
            platform: event.platform,
            release: event.details.release.clone(),
            revision: event.details.revision(),
        };
        let is_overflow = event.exception_type() == Some(STACK_OVERFLOW);
        let library = match self.at_fault(event, is_overflow, &build)? {
            library @ Owner::Library(_) => library,
            other => return Ok((other, None)),
        };

        let (mut caller, mut owners) = (None, Vec::new());
        for frame in event.stacks.iter().rev().flat_map(|stack| &stack.frames) {
            let owner = self.owner(frame, &build)?;
            if owner == Some(Owner::App) && owners.contains(&Some(library.clone())) {
                caller.get_or_insert_with(|| frame.clone());
            }
            owners.push(owner);
        }
        // Where time or memory ran out is chance, and the work was the app's to ask for.
        let stays = caller.is_some() && (event.kind.is_stall() || event.kind == CrashKind::Oom);
        let mut owners = owners.into_iter();
        for stack in event.stacks.iter_mut().rev() {
            // Below a caller, the library's frames differ from app to app.
            let (mut has_begun, mut has_ended) = (false, false);
            for (frame, owner) in stack.frames.iter_mut().zip(&mut owners) {
                let is_its = owner.as_ref() == Some(&library);
                has_begun |= is_its;
                has_ended |= has_begun && !is_its && owner.is_some() && !is_overflow;
                frame.in_app = match stays {
                    true => frame.in_app && !matches!(owner, Some(Owner::Library(_))),
                    false => is_its && !has_ended,
                };
            }
        }
        if stays {
            return Ok((Owner::App, None));
        }
        for frame in event.details.lock_holder.iter_mut().flat_map(|stack| &mut stack.frames) {
            frame.in_app = self.owner(frame, &build)?.as_ref() == Some(&library);
        }
        Ok((library, caller))
    }

    /// The owner of the innermost frame that has one. The top of an overflow is chance, so there the
    /// cycle decides, and one that passes through the app is the app's.
    fn at_fault(&mut self, event: &Event, is_overflow: bool, build: &Build) -> Result<Owner> {
        for stack in event.stacks.iter().rev() {
            let mut in_cycle = Vec::new();
            for frame in stack.main_cycle().iter().filter(|_| is_overflow) {
                in_cycle.extend(self.owner(frame, build)?);
            }
            let first = in_cycle.into_iter().min_by_key(|owner| match owner {
                Owner::App => (0, None),
                Owner::Unknown(name, _) => (1, Some(name.clone())),
                Owner::Library(name) => (2, Some(name.clone())),
            });
            if let Some(owner) = first {
                return Ok(owner);
            }
            for frame in stack.interrupted_frames() {
                if let Some(owner) = self.owner(frame, build)? {
                    return Ok(owner);
                }
            }
        }
        Ok(Owner::App)
    }

    /// Of several repositories that could have the frame, it is the one whose shipped sources do,
    /// and else the one with the longest prefix. A tie goes to the app.
    fn owner(&mut self, frame: &Frame, build: &Build) -> Result<Option<Owner>> {
        let Some(libraries) = self.libraries.filter(|_| !frame.is_swift_support()) else {
            return Ok(None);
        };
        let claim = |prefixes: &[String]| {
            prefixes.iter().filter(|it| claims(it, frame)).map(|it| it.trim().len()).max()
        };
        // A package that is linked statically is in the app's binary, whatever its own name.
        let is_linked_in = frame.in_app && Language::of(frame) == Language::Apple;
        let is_open = frame.in_app || !is_well_known(frame);
        let mut rivals = Vec::new();
        for (name, prefixes) in libraries.prefixes() {
            let length = claim(prefixes);
            if length.is_some() || is_linked_in || (prefixes.is_empty() && is_open) {
                rivals.push((length, name));
            }
        }
        let is_unclaimed = rivals.iter().all(|(length, _)| length.is_none());
        if rivals.is_empty() || (is_unclaimed && frame.in_app && self.is_on_target(frame)?) {
            return Ok(frame.in_app.then_some(Owner::App));
        }
        if let ([(Some(_), name)], false) = (rivals.as_slice(), frame.in_app) {
            return Ok(Some(Owner::Library((*name).clone())));
        }

        // By name, so that every app decides alike.
        rivals.sort_by_key(|&(_, name)| name);
        if frame.in_app {
            rivals.insert(0, (claim(self.prefixes).or(Some(0)), self.name));
        }
        rivals.sort_by_key(|&(length, _)| std::cmp::Reverse(length));
        let app = self.name;
        let owner = |name: &AppName| match name == app {
            true => Some(Owner::App),
            false => Some(Owner::Library(name.clone())),
        };
        let mut unread = None;
        for &(length, name) in &rivals {
            match self.shelves.hold(libraries, name, build, frame)? {
                Ok(true) => return Ok(owner(name)),
                Err(why) if length.is_none() => unread = Some(Owner::Unknown(name.clone(), why)),
                _ => {}
            }
        }
        Ok(unread.or_else(|| rivals.first().and_then(|&(length, name)| length.and(owner(name)))))
    }

    fn is_on_target(&mut self, frame: &Frame) -> Result<bool> {
        self.sources()?.map_or(Ok(false), |sources| sources.hold(frame))
    }
}

impl Shelves {
    /// Whether the repository had the frame's code in that build, or why it cannot be read.
    fn hold(
        &mut self,
        libraries: &dyn Libraries,
        name: &AppName,
        build: &Build,
        frame: &Frame,
    ) -> Result<Result<bool, String>> {
        let sources = &mut self.sources;
        let read = || {
            let files = libraries.shipped(name, build)?;
            if let Entry::Vacant(place) = sources.entry(files.id().to_owned()) {
                place.insert(Sources::new(&files)?);
            }
            anyhow::Ok(files.id().to_owned())
        };
        let tree = self.trees.entry((name.clone(), build.clone()));
        Ok(match tree.or_insert_with(|| { read }().map_err(|error| format!("{error:#}"))) {
            Ok(tree) => Ok(self.sources.get_mut(tree).map_or(Ok(false), |it| it.hold(frame))?),
            Err(why) => Err(why.clone()),
        })
    }
}
