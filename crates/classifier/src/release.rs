//! An app's releases: the commit that one was built from, the one before it, and those after it.

mod bumps;
mod convention;
mod tags;
mod version_file;

use std::collections::HashMap;

use anyhow::Result;
use crashlane_checkout::Commit;
use crashlane_schema::{
    AppName, CleanRelease, CommitId, Crash, Platform, Release, ShippedBasis, ShippedFrom,
    version_order,
};
use jiff::SignedDuration;

pub use self::convention::{TagConvention, tag_convention};
use self::{bumps::Bumps, tags::Tags};
use crate::{Code, Settings, cache::remembered};

/// Clocks and time zones can date a crash this much before its commit.
const CLOCK_SLACK: SignedDuration = SignedDuration::from_hours(24);

#[derive(Clone)]
pub struct Shipped {
    pub commit: CommitId,
    pub from: ShippedFrom,
}

/// Between the last release without a crash and the first with it.
pub struct Range {
    pub clean: CleanRelease,
    pub first_crashing: CommitId,
}

/// What tells a crash's app from others in its repository, and its build from others of its version.
pub struct Clues<'c> {
    pub crash: &'c Crash,
    /// The files of its frames, on the target.
    pub paths: Vec<String>,
}

pub struct Releases<'a> {
    code: &'a Code,
    tags: Tags<'a>,
    bumps: Bumps<'a>,
    stamps: HashMap<CommitId, Option<CommitId>>,
}

impl<'a> Releases<'a> {
    pub fn new(app: &AppName, tag_pattern: Option<String>, code: &'a Code) -> Self {
        let (tags, bumps) = (Tags::new(app, tag_pattern, code.files.repo()), Bumps::new(app, code));
        Self { code, tags, bumps, stamps: HashMap::new() }
    }

    /// The shipped commit, or a sentence on why it is unknown. `misfits` counts the frames whose
    /// lines do not fit a commit.
    pub fn shipped(
        &mut self,
        clues: &Clues<'_>,
        mut misfits: impl FnMut(&CommitId) -> usize,
    ) -> Result<Result<Shipped, String>> {
        let (crash, repo) = (clues.crash, self.code.files.repo());
        let found = |commit, basis, evidence: &str, approximate| {
            let from = ShippedFrom { basis, evidence: evidence.to_owned(), approximate };
            Ok(Shipped { commit, from })
        };
        if let Some(named) = self.code.shipped.clone() {
            return Ok(named
                .map_err(|why| format!("The shipped commit is unknown: {why}."))
                .and_then(|commit| found(commit, ShippedBasis::Named, "--at", false)));
        }
        if let Some(stamp) = &crash.revision {
            return Ok(
                match remembered(&mut self.stamps, stamp.clone(), || repo.resolve(stamp.as_str()))?
                {
                    Some(commit) if crash.library.is_some() => {
                        let evidence = "the version in the app's build files";
                        found(commit.clone(), ShippedBasis::Dependency, evidence, false)
                    }
                    Some(commit) => {
                        found(commit.clone(), ShippedBasis::Stamp, "the report's stamp", false)
                    }
                    None => Err(format!(
                        "The report was built from {stamp}, which this repository lacks; fetch it, or \
                     check that this is the report's app."
                    )),
                },
            );
        }
        let Some(release) = &crash.release else {
            return Ok(Err(match crash.library {
                Some(_) => "The library's version in the app is unknown.".to_owned(),
                None => "The report names no release.".to_owned(),
            }));
        };
        let (basis, builds) = match self.builds(release, clues)? {
            Ok(found) => found,
            Err(why) => return Ok(Err(why)),
        };
        let mut best = (usize::MAX, &builds.likeliest);
        if !builds.others.is_empty() {
            for commit in std::iter::once(&builds.likeliest).chain(&builds.others) {
                if best.0 > 0 {
                    best =
                        std::cmp::min_by_key(best, (misfits(commit), commit), |(count, _)| *count);
                }
            }
        }
        Ok(found(best.1.clone(), basis, &builds.evidence, !builds.others.is_empty()))
    }

    /// The commits that a release may have been built from, the likeliest first.
    pub fn candidates(&mut self, release: &Release, clues: &Clues<'_>) -> Result<Vec<CommitId>> {
        let builds = self.builds(release, clues)?.into_iter();
        Ok(builds.flat_map(|(_, it)| std::iter::once(it.likeliest).chain(it.others)).collect())
    }

    pub fn newest_tagged(&mut self, platform: Platform, most: usize) -> Result<Vec<String>> {
        let versions = self.tags.releases(platform)?.iter().rev().map(|tag| &tag.release.version);
        Ok(versions.filter(|version| !version.is_empty()).take(most).cloned().collect())
    }

    fn builds(
        &mut self,
        release: &Release,
        clues: &Clues<'_>,
    ) -> Result<Result<(ShippedBasis, Builds), String>> {
        Ok(match self.tags.builds(release, clues.crash.platform)? {
            Ok(builds) => Ok((ShippedBasis::Tag, builds)),
            Err(why) => match self.bumps.builds(release, clues)? {
                Ok(builds) => Ok((ShippedBasis::VersionFile, builds)),
                Err(more) => Err(format!("{why} {more}")),
            },
        })
    }

    /// Only a full count of several events shows that earlier releases did not have the crash.
    pub fn range(&mut self, clues: &Clues<'_>, shipped: &CommitId) -> Result<Option<Range>> {
        let (crash, repo) = (clues.crash, self.code.files.repo());
        // No app need have shipped a library's earlier release.
        if crash.library.is_some() {
            return Ok(None);
        }
        let mut versions = crash.impact.versions.iter().filter(|share| share.events > 0);
        let counted = versions.clone().map(|share| share.events).fold(0, u64::saturating_add);
        let Some(first) = versions.next().filter(|_| counted >= crash.impact.events.max(2)) else {
            return Ok(None);
        };
        let release = Release { version: first.name.clone(), build: None };
        let is_own = crash.release.as_ref().is_some_and(|own| own.version == first.name);
        let (builds, before) = match self.tags.builds(&release, crash.platform)? {
            Ok(builds) => (Some(builds), self.tags.before(&first.name, crash.platform)?),
            Err(_) => {
                (self.bumps.builds(&release, clues)?.ok(), self.bumps.before(&release, clues)?)
            }
        };
        let Some((builds, (version, commit))) = builds.zip(before) else { return Ok(None) };
        // Versions are counted within a window, but the crash may have been seen before it.
        let mut earliest = repo.describe(&builds.likeliest)?.committed;
        for other in &builds.others {
            earliest = earliest.min(repo.describe(other)?.committed);
        }
        if crash.impact.first_seen.is_some_and(|seen| earliest.duration_since(seen) > CLOCK_SLACK) {
            return Ok(None);
        }
        let clean = CleanRelease { version, commit, first_crashing: first.name.clone() };
        Ok(Some(Range {
            clean,
            first_crashing: if is_own { shipped.clone() } else { builds.likeliest },
        }))
    }

    /// The first release with `fix`, which came after the crash's. `has_copy` tells whether a
    /// commit has it cherry-picked.
    pub fn first_with(
        &mut self,
        clues: &Clues<'_>,
        fix: &Commit,
        has_copy: impl FnMut(&CommitId) -> Result<bool>,
    ) -> Result<Option<String>> {
        let Crash { release, platform, .. } = clues.crash;
        if self.tags.releases(*platform)?.is_empty() {
            return self.bumps.first_with(fix, clues);
        }
        self.tags.first_with(&fix.id, release.as_ref(), *platform, has_copy)
    }
}

/// The commits that the build with `crash` may have been made from, the likeliest first.
pub fn shipped_commits(
    app: &AppName,
    settings: &Settings,
    code: &Code,
    crash: &Crash,
) -> Result<Vec<CommitId>> {
    let mut releases = Releases::new(app, settings.tag_pattern.clone(), code);
    let clues = Clues { crash, paths: Vec::new() };
    match (releases.shipped(&clues, |_| 0)?, &crash.release) {
        (Ok(shipped), Some(release)) if shipped.from.approximate => {
            releases.candidates(release, &clues)
        }
        (shipped, _) => Ok(Vec::from_iter(shipped.map(|it| it.commit))),
    }
}

/// The commit of a release, if one tag settles it.
pub fn tagged_commit(
    app: &AppName,
    settings: &Settings,
    code: &Code,
    release: &Release,
    platform: Platform,
) -> Result<Option<CommitId>> {
    let builds =
        Releases::new(app, settings.tag_pattern.clone(), code).tags.builds(release, platform)?;
    Ok(builds.ok().filter(|it| it.others.is_empty()).map(|it| it.likeliest))
}

/// The commits that a release may have been built from.
#[derive(Clone)]
struct Builds {
    likeliest: CommitId,
    others: Vec<CommitId>,
    evidence: String,
}

/// Whether `older` comes before `newer`, and had the users to show that it was clean: a beta does
/// not clear a full release.
fn precedes(older: &str, newer: &str) -> bool {
    let (older, newer) = (version_order(older), version_order(newer));
    older < newer && (older.1 || !newer.1)
}
