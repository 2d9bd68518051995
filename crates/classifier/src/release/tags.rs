//! Releases as tags name them.

use std::collections::HashMap;

use anyhow::Result;
use crashlane_checkout::Repo;
use crashlane_schema::{AppName, CommitId, Platform, Release, release_order, version_order};
use regex::Regex;

use super::{Builds, precedes};
use crate::cache::remembered;

/// What usually follows a tag's prefix: `v2.4`, `2.4+7`, `2.4-beta1-7` or `2.4(7)`.
const USUAL_ENDING: &str = r"v?(?<version>[0-9][^+(/]*?)(?:[-+(](?<build>[0-9][0-9.]*)\)?)?";
/// How many releases after a crash's are searched for a cherry-picked fix.
const MOST_HOTFIXES: usize = 3;

pub struct Tags<'a> {
    app: AppName,
    pattern: Option<String>,
    repo: &'a Repo,
    families: HashMap<Platform, Vec<Vec<Tag>>>,
    containing: HashMap<CommitId, Vec<String>>,
}

pub struct Tag {
    pub(super) name: String,
    commit: CommitId,
    /// Its version is empty if the pattern has none.
    pub release: Release,
}

impl<'a> Tags<'a> {
    pub fn new(app: &AppName, pattern: Option<String>, repo: &'a Repo) -> Self {
        Self {
            app: app.clone(),
            pattern,
            repo,
            families: HashMap::new(),
            containing: HashMap::new(),
        }
    }

    /// The commits tagged for a release, or a sentence on why there are none.
    pub(super) fn builds(
        &mut self,
        release: &Release,
        platform: Platform,
    ) -> Result<Result<Builds, String>> {
        let Release { version, build } = release;
        let is_version =
            |name: &str| name.trim_start_matches('v') == version.trim_start_matches('v');
        // The most exact first. A version may itself end like a build.
        let is_build = |own: &Release| {
            own.build.is_some()
                && own.build == *build
                && (own.version.is_empty() || is_version(&own.version))
        };
        let is_plain = |own: &Release| match &own.build {
            None => is_version(&own.version),
            Some(end) => {
                ["-", "+"].iter().any(|sign| is_version(&format!("{}{sign}{end}", own.version)))
            }
        };
        for tags in self.families(platform)? {
            for fits in [&is_build as &dyn Fn(&Release) -> bool, &is_plain] {
                let mut found = tags.iter().filter(|tag| fits(&tag.release));
                let Some(tag) = found.next() else { continue };
                return Ok(match found.find(|other| other.commit != tag.commit) {
                    Some(other) => Err(format!(
                        "The tags {} and {} are different commits; set `tag_pattern`.",
                        tag.name, other.name
                    )),
                    None => Ok(tag.among(Vec::new())),
                });
            }
            let mut any_build =
                tags.iter().rev().filter(|tag| build.is_none() && is_version(&tag.release.version));
            if let Some(newest) = any_build.next() {
                return Ok(Ok(newest.among(any_build.map(|tag| tag.commit.clone()).collect())));
            }
        }
        Ok(Err(match &self.pattern {
            Some(pattern) => {
                let name = pattern
                    .replace("{version}", version)
                    .replace("{build}", build.as_deref().unwrap_or("*"));
                format!("There is no tag {name}; fetch or create it.")
            }
            None => format!("No tag names release {version}; fetch the tags or set `tag_pattern`."),
        }))
    }

    /// The version and commit of the release before this one.
    pub fn before(
        &mut self,
        version: &str,
        platform: Platform,
    ) -> Result<Option<(String, CommitId)>> {
        let tag =
            self.releases(platform)?.iter().rfind(|tag| precedes(&tag.release.version, version));
        Ok(tag.map(|tag| (tag.release.version.clone(), tag.commit.clone())))
    }

    pub fn first_with(
        &mut self,
        fix: &CommitId,
        after: Option<&Release>,
        platform: Platform,
        mut has_copy: impl FnMut(&CommitId) -> Result<bool>,
    ) -> Result<Option<String>> {
        let list = || Ok(self.repo.tags_containing(fix)?.into_keys().collect());
        let containing = remembered(&mut self.containing, fix.clone(), list)?.clone();
        let mut hotfixes = 0;
        for Tag { name, commit, release } in self.releases(platform)? {
            let is_later = after.is_some_and(|after| {
                version_order(&release.version) > version_order(&after.version)
            });
            hotfixes += usize::from(is_later);
            if containing.contains(name)
                || (is_later && hotfixes <= MOST_HOTFIXES && has_copy(commit)?)
            {
                return Ok(Some(
                    if release.version.is_empty() { name } else { &release.version }.clone(),
                ));
            }
        }
        Ok(None)
    }

    /// The app's own family of tags, oldest first.
    pub fn releases(&mut self, platform: Platform) -> Result<&[Tag]> {
        Ok(self.families(platform)?.iter().find(|tags| !tags.is_empty()).map_or(&[], Vec::as_slice))
    }

    /// Where apps share a repository, an app's own tags come first, then its platform's.
    fn families(&mut self, platform: Platform) -> Result<&[Vec<Tag>]> {
        let read = || {
            let patterns = match &self.pattern {
                Some(pattern) => {
                    let named = |text: String, name: &str| {
                        let mark = regex::escape(&format!("{{{name}}}"));
                        text.replacen(&mark, &format!("(?<{name}>.+)"), 1).replace(&mark, ".+")
                    };
                    vec![named(named(regex::escape(pattern), "version"), "build")]
                }
                None => [
                    format!("{}[/-]", self.app),
                    format!("{platform}[/-]"),
                    "(?:releases?[/-])?".into(),
                ]
                .map(|prefix| prefix + USUAL_ENDING)
                .to_vec(),
            };
            let all = self.repo.tags()?;
            let family = |pattern: &String| {
                let pattern = Regex::new(&format!("^{pattern}$"))?;
                let tag = |(name, commit): (&String, &CommitId)| {
                    let parts = pattern.captures(name)?;
                    let part = |name| Some(parts.name(name)?.as_str().to_owned());
                    let release = Release {
                        version: part("version").unwrap_or_default(),
                        build: part("build"),
                    };
                    Some(Tag { name: name.clone(), commit: commit.clone(), release })
                };
                let mut tags: Vec<Tag> = all.iter().filter_map(tag).collect();
                tags.sort_by_cached_key(|tag| release_order(&tag.release));
                Ok(tags)
            };
            patterns.iter().map(family).collect()
        };
        Ok(remembered(&mut self.families, platform, read)?)
    }
}

impl Tag {
    fn among(&self, others: Vec<CommitId>) -> Builds {
        let evidence = if others.is_empty() {
            format!("tag {}", self.name)
        } else {
            format!("the tags of {}", self.release.version)
        };
        Builds { likeliest: self.commit.clone(), others, evidence }
    }
}
