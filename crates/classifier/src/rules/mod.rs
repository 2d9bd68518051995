//! The rules that people write: the class table, a team's own file and CODEOWNERS.

mod class;
mod codeowners;
mod condition;
mod paths;
mod team;

use std::{fs, path::Path};

use anyhow::{Context, Result, anyhow, ensure};
use crashlane_checkout::Snapshot;
use crashlane_schema::{CrashClass, Owner};
use serde::de::DeserializeOwned;

pub use self::class::ClassTable;
use self::{codeowners::CodeOwners, condition::Condition};
pub(crate) use self::{condition::Facts, team::Team};

/// Where a repository keeps its team's rules. The first that exists is read.
pub const TEAM_FILES: [&str; 3] =
    ["crashlane-rules.toml", ".github/crashlane-rules.toml", ".gitlab/crashlane-rules.toml"];
const MOST_TEAM_BYTES: usize = 1 << 20;

/// All the rules for one app.
pub struct Rules<'a> {
    table: &'a ClassTable,
    pub(crate) team: Team,
    codeowners: Option<CodeOwners>,
    /// Files that could not be used. The other rules still apply.
    pub errors: Vec<anyhow::Error>,
    /// About the app's rules, not about any one crash.
    pub warnings: Vec<String>,
}

impl<'a> Rules<'a> {
    /// `team_file` is on this machine, and takes the place of one among the target's `files`.
    pub fn load(table: &'a ClassTable, team_file: Option<&Path>, files: Option<&Snapshot>) -> Self {
        let (mut errors, mut warnings) = (Vec::new(), Vec::new());
        let team = read_team(table, team_file, files).unwrap_or_else(|error| {
            errors.push(error.context("the team's rules are left out until this is corrected"));
            Team::default()
        });
        let mut read_target = |files| {
            warnings.extend(team.stale_paths(files)?);
            CodeOwners::find(files, team.codeowners, &mut warnings)
        };
        let codeowners = files.map_or(Ok(None), &mut read_target).unwrap_or_else(|error| {
            errors.push(error.context("CODEOWNERS is left out"));
            None
        });
        Self { table, team, codeowners, errors, warnings }
    }

    /// The files that were read.
    pub fn files(&self) -> impl Iterator<Item = &str> {
        self.team.file().into_iter().chain(self.codeowners.as_ref().map(|it| it.file.as_str()))
    }

    /// Everyone who is named as the owner of something.
    pub fn owners(&self) -> impl Iterator<Item = &String> {
        self.team.names().chain(self.codeowners.iter().flat_map(CodeOwners::names))
    }

    /// The modules' Slack channels, as they are written.
    pub fn channels(&self) -> impl Iterator<Item = &String> {
        self.team.channels()
    }

    pub(crate) fn class(&self, facts: &Facts<'_>) -> CrashClass {
        self.table.classify(facts, &self.team)
    }

    /// The team's module decides. CODEOWNERS supplies the names where it gives none.
    pub(crate) fn owner(&self, path: &str) -> Option<Owner> {
        let listed = || self.codeowners.as_ref()?.owner(path);
        let Some(mut owner) = self.team.owner(path) else { return listed() };
        if owner.names.is_empty()
            && let Some(listed) = listed()
        {
            owner.names = listed.names;
            owner.evidence.splice(..0, listed.evidence);
        }
        Some(owner)
    }
}

fn read_team(table: &ClassTable, named: Option<&Path>, files: Option<&Snapshot>) -> Result<Team> {
    let found = match (named, files) {
        (Some(path), _) => {
            let name = path.display().to_string();
            let bytes = fs::read(path)
                .with_context(|| format!("cannot read {name}, which the app's `rules` names"))?;
            Some((name, bytes))
        }
        (None, Some(files)) => first_file(files, &TEAM_FILES)?,
        (None, None) => None,
    };
    let Some((name, bytes)) = found else { return Ok(Team::default()) };
    ensure!(bytes.len() <= MOST_TEAM_BYTES, "{name} is over 1 MiB; shorten it");
    Team::parse(Source::new(name, &bytes), table)
}

fn first_file(files: &Snapshot, paths: &[&str]) -> Result<Option<(String, Vec<u8>)>> {
    for &path in paths {
        if let Some(bytes) = files.read(path).with_context(|| format!("cannot read {path}"))? {
            return Ok(Some((path.to_owned(), bytes)));
        }
    }
    Ok(None)
}

/// A file of rules, which can name its own lines.
#[derive(Default)]
struct Source {
    name: String,
    text: String,
}

impl Source {
    fn new(name: String, bytes: &[u8]) -> Self {
        Self { name, text: encoding_rs::UTF_8.decode(bytes).0.into_owned() }
    }

    fn toml<T: DeserializeOwned>(&self) -> Result<T> {
        toml::from_str(&self.text)
            .map_err(|error| self.error(error.span().unwrap_or_default().start, error.message()))
    }

    fn check(&self, when: &Condition, offset: usize) -> Result<()> {
        when.problem().map_or(Ok(()), |problem| Err(self.error(offset, &problem)))
    }

    fn error(&self, offset: usize, problem: &str) -> anyhow::Error {
        anyhow!("{}:{}: {}", self.name, self.line(offset), problem.trim_end())
    }

    fn line(&self, offset: usize) -> usize {
        self.text.bytes().take(offset).filter(|&byte| byte == b'\n').count() + 1
    }
}
