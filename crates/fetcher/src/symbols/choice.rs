//! Which mapping belongs to an event. A wrong one gives plausible, wrong frames, so in doubt none
//! is used.

use std::{cell::OnceCell, sync::LazyLock};

use anyhow::Result;
use crashlane_schema::{Frame, Release, Stack};
use regex::Regex;

use super::{
    files::{Problems, SymbolFile},
    mapping::{self, Header, Mapping},
    retrace::{self, FIRST_INLINED_LINE, Retraced, call, is_made_up},
};
use crate::{
    event::Event,
    libraries::is_well_known,
    ownership::{is_obfuscated, is_renumbered},
    regex,
};

/// Why the mappings that there are did not restore an event.
pub enum Refusal {
    OtherBuilds,
    /// Several may be this build's, and nothing says which.
    Undecided,
    Damaged(SymbolFile),
    Misfit(SymbolFile, Box<Frame>),
    /// These two leave the event retraced, apart from that frame.
    Unlisted(SymbolFile, Box<Frame>),
    Ambiguous(SymbolFile, Box<Frame>),
}

/// What a mapping's header and path say of an event's build, the strongest claim last.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Claim {
    Contradicted,
    Silent,
    SameVersion,
    SameBuild,
    SameId,
}

pub struct Mappings(Vec<Candidate>);

struct Candidate {
    file: SymbolFile,
    header: Header,
    /// As the path names them.
    version: Option<String>,
    build: Option<String>,
    sentry_id: OnceCell<Option<String>>,
    /// None when it is damaged.
    mapping: OnceCell<Option<Mapping>>,
}

impl Mappings {
    pub fn new(files: Vec<(SymbolFile, Header)>) -> Self {
        Self(files.into_iter().map(|(file, header)| Candidate::new(file, header)).collect())
    }

    pub fn retrace(&mut self, event: &mut Event, problems: &mut Problems) -> Result<(), Refusal> {
        let stacks: Vec<&Stack> = event.stacks.iter().chain(&event.details.lock_holder).collect();
        let frames = || stacks.iter().flat_map(|stack| &stack.frames);
        if self.0.is_empty() || !frames().any(|frame| call(frame).is_some()) {
            return Ok(());
        }
        let is_renumbered = is_renumbered(&event.stacks);
        let looks_minified = is_renumbered || frames().any(may_be_minified);
        // Comparing a UUID hashes every mapping, which a readable trace is not worth.
        let ids = mapping_ids(event);
        let ids: Vec<&str> = ids.into_iter().filter(|id| looks_minified || !is_uuid(id)).collect();
        let release = event.details.release.as_ref();
        let claims: Vec<Claim> = self.0.iter().map(|it| it.claim(&ids, release)).collect();
        let best = claims.iter().copied().max().unwrap_or(Claim::Contradicted);
        let mut chosen: Vec<&mut Candidate> =
            self.0.iter_mut().zip(claims).filter(|it| it.1 == best).map(|it| it.0).collect();
        match best {
            Claim::Contradicted => return Err(Refusal::OtherBuilds),
            Claim::Silent if !looks_minified => return Ok(()),
            Claim::Silent if chosen.len() > 1 => return Err(Refusal::Undecided),
            _ => {}
        }

        // One release may have a mapping for each flavour. Those that fit must agree.
        let (mut fitting, mut refusal) = (Vec::new(), None);
        for candidate in &mut chosen {
            let (found, file) = (candidate.read(&stacks, problems), candidate.file.clone());
            match found {
                None if best == Claim::SameId => refusal = Some(Refusal::Damaged(file)),
                None => return Err(Refusal::Damaged(file)),
                Some(found) if !found.was_minified(is_renumbered || best > Claim::Silent) => {
                    return Ok(());
                }
                Some(Retraced { misfit: Some(frame), .. }) if best != Claim::SameId => {
                    refusal = Some(Refusal::Misfit(file, frame.into()));
                }
                Some(found) => fitting.push((file, found)),
            }
        }
        let Some((file, mut found)) = fitting.pop() else { return refusal.map_or(Ok(()), Err) };
        if fitting.iter().any(|(_, other)| other.stacks != found.stacks) {
            return Err(Refusal::Undecided);
        }
        event.details.lock_holder = found.stacks.split_off(event.stacks.len()).pop();
        event.stacks = found.stacks;
        match (found.misfit, found.ambiguous) {
            (Some(frame), _) => Err(Refusal::Unlisted(file, frame.into())),
            (_, Some(frame)) => Err(Refusal::Ambiguous(file, frame.into())),
            (None, None) => Ok(()),
        }
    }
}

/// The ids that the frames and the report give.
pub fn mapping_ids(event: &Event) -> Vec<&str> {
    let files = event.stacks.iter().flat_map(|stack| &stack.frames).map(|it| it.file.as_deref());
    let mut ids: Vec<&str> = files.filter_map(|file| file?.strip_prefix("r8-map-id-")).collect();
    ids.extend(event.details.mapping_id.as_deref());
    ids.dedup();
    ids
}

fn is_uuid(id: &str) -> bool {
    id.parse::<symbolic_common::Uuid>().is_ok()
}

/// Whether a frame is reason enough to open a mapping that nothing else ties to its event.
fn may_be_minified(frame: &Frame) -> bool {
    call(frame).is_some_and(|(_, method)| {
        let is_odd = is_made_up(method)
            || frame.offset.is_some()
            || frame.line.is_some_and(|line| line >= FIRST_INLINED_LINE);
        is_obfuscated(frame) || (is_odd && !is_well_known(frame))
    })
}

impl Candidate {
    fn new(file: SymbolFile, header: Header) -> Self {
        static BUILD: LazyLock<Regex> =
            LazyLock::new(|| regex(r"(?i)^(?:v|b|(?:build|mapping|release)[-_ ]?)?([0-9]+)$"));
        let (version, build) = version_and_build(&file.label).unzip();
        let build = build.unwrap_or_else(|| {
            let mut names = file.label.trim_end_matches(".txt").rsplit(['/', '\\']);
            names.find_map(|name| Some(BUILD.captures(name)?[1].to_owned()))
        });
        Self { file, header, version, build, sentry_id: OnceCell::new(), mapping: OnceCell::new() }
    }

    fn claim(&self, ids: &[&str], release: Option<&Release>) -> Claim {
        if ids.iter().any(|id| self.has_id(id)) {
            return Claim::SameId;
        }
        // R8's id is a hash, which settles the matter. Sentry's plugin may have made its UUID up.
        if !ids.iter().all(|id| is_uuid(id)) {
            return Claim::Contradicted;
        }
        let same = |ours: &Option<String>, theirs: Option<&str>| Some(ours.as_deref()? == theirs?);
        let stated = release.and_then(|release| version_and_build(&release.version));
        let (version, build) = stated.unzip();
        let build = release.and_then(|release| release.build.clone()).or(build.flatten());
        match (same(&self.version, version.as_deref()), same(&self.build, build.as_deref())) {
            (Some(false), _) | (_, Some(false)) => Claim::Contradicted,
            (_, Some(true)) => Claim::SameBuild,
            (Some(true), _) => Claim::SameVersion,
            (None, None) if ids.is_empty() => Claim::Silent,
            (None, None) => Claim::Contradicted,
        }
    }

    fn has_id(&self, id: &str) -> bool {
        if !is_uuid(id) {
            return self.header.ids.iter().any(|own| own.eq_ignore_ascii_case(id));
        }
        let plain = |text: &str| text.replace('-', "").to_ascii_lowercase();
        let of_content = || Some(mapping::sentry_id(&self.file.bytes().ok()?));
        plain(&self.file.label).contains(&plain(id))
            || *self.sentry_id.get_or_init(of_content) == Some(plain(id))
    }

    /// None when the file is damaged, which is reported once.
    fn read(&mut self, stacks: &[&Stack], problems: &mut Problems) -> Option<Retraced> {
        let mut report = |error: &anyhow::Error| problems.add(&self.file, error);
        let open = || self.file.bytes().and_then(Mapping::open).inspect_err(&mut report).ok();
        let mapping = self.mapping.get_or_init(open).as_ref()?;
        let found = retrace::retrace(mapping, self.header.is_r8, stacks).inspect_err(report).ok();
        if found.is_none() {
            self.mapping = OnceCell::from(None);
        }
        found
    }
}

/// The last version in a text, and the build right after it: `2.4.1-310`, `2.4-rc1 (7)`, `2.4/7/`.
fn version_and_build(text: &str) -> Option<(String, Option<String>)> {
    static RELEASE: LazyLock<Regex> = LazyLock::new(|| {
        regex(
            r"(?ix) (?<version> [0-9]+ (?:\.[0-9]+)+ (?: [-.]? (?:alpha|beta|rc|dev|snapshot) (?:\.?[0-9]+)? )? )
            (?: [-+_\x20(/]+ (?:b|build[-_\x20]?)? (?<build>[0-9]+) (?: $ | [-_)/] | \.[a-z] ) )?",
        )
    });
    let found = RELEASE.captures_iter(text).last()?;
    let build = found.name("build").map(|build| build.as_str().to_owned());
    Some((found["version"].to_ascii_lowercase(), build))
}
