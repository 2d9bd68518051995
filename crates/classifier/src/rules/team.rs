//! A team's own rules, from one TOML file.

use anyhow::Result;
use crashlane_checkout::{Snapshot, file_name};
use crashlane_schema::{Owner, PriorityLevel};
use serde::Deserialize;
use toml::Spanned;

use super::{
    ClassTable, Facts, Source,
    class::{ClassRule, Classes},
    codeowners::Dialect,
    condition::Condition,
    paths::PathPattern,
};
use crate::{priority::Priority, systems::System};

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Team {
    conventions: Vec<Spanned<String>>,
    pub(super) codeowners: Option<Dialect>,
    /// The oldest version of each OS that counts as current.
    pub current_systems: Vec<System>,
    modules: Vec<Spanned<Module>>,
    known: Vec<Spanned<Known>>,
    priorities: Vec<Spanned<Level>>,
    pub(super) rules: Vec<ClassRule>,
    pub(super) classes: Classes,
    #[serde(skip)]
    source: Source,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Module {
    paths: Vec<Spanned<PathPattern>>,
    #[serde(default)]
    owners: Vec<String>,
    channel: Option<String>,
}

/// A crash that keeps coming back.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Known {
    when: Condition,
    note: String,
    priority: Option<Score>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Level {
    name: String,
    meaning: String,
    from: Score,
    /// Raises a crash to this level, whatever it scored.
    when: Option<Condition>,
}

#[derive(Clone, Copy, Deserialize)]
#[serde(try_from = "i64")]
struct Score(u8);

impl TryFrom<i64> for Score {
    type Error = String;

    fn try_from(score: i64) -> Result<Self, String> {
        let valid = u8::try_from(score).ok().filter(|&score| score <= 100);
        valid.map(Self).ok_or_else(|| format!("{score} is no priority; use 0 to 100"))
    }
}

impl Team {
    pub(super) fn parse(source: Source, table: &ClassTable) -> Result<Self> {
        let team: Self = source.toml()?;
        table.check(&source, &team.rules, &team.classes)?;
        team.conditions().try_for_each(|(when, at)| source.check(when, at))?;
        for module in &team.modules {
            let Module { paths, owners, channel } = module.get_ref();
            if paths.is_empty() || (owners.is_empty() && channel.is_none()) {
                let problem = "a module needs `paths`, and `owners` or a `channel`";
                return Err(source.error(module.span().start, problem));
            }
        }
        Ok(Self { source, ..team })
    }

    pub fn conventions(&self) -> Vec<String> {
        self.conventions.iter().map(|text| text.get_ref().trim().to_owned()).collect()
    }

    pub(super) fn file(&self) -> Option<&str> {
        Some(self.source.name.as_str()).filter(|name| !name.is_empty())
    }

    pub(super) fn names(&self) -> impl Iterator<Item = &String> {
        self.modules.iter().flat_map(|module| &module.get_ref().owners)
    }

    pub(super) fn channels(&self) -> impl Iterator<Item = &String> {
        self.modules.iter().flat_map(|module| &module.get_ref().channel)
    }

    /// As in CODEOWNERS, the last module that fits wins.
    pub(super) fn owner(&self, path: &str) -> Option<Owner> {
        self.modules.iter().map(Spanned::get_ref).rev().find_map(|module| {
            let pattern = module.paths.iter().find(|pattern| pattern.get_ref().fits(path))?;
            let line = self.source.line(pattern.span().start);
            Some(Owner {
                names: module.owners.clone(),
                channel: module.channel.clone(),
                evidence: vec![format!("{}:{line}", file_name(&self.source.name))],
            })
        })
    }

    pub fn note(&self, facts: &Facts<'_>) -> Option<String> {
        self.known(facts).map(|known| known.note.trim().to_owned())
    }

    /// Applies the team's own priorities, and names the result. What it says of one known crash
    /// wins over what it says of a whole level.
    pub fn weigh(&self, facts: &Facts<'_>, priority: &mut Priority) -> Option<PriorityLevel> {
        let levels = || self.priorities.iter().map(Spanned::get_ref);
        let raised = levels()
            .filter(|level| level.from.0 > priority.score)
            .filter_map(|level| Some((level, level.when.as_ref()?.fit(facts)?)))
            .max_by_key(|(level, _)| level.from.0);
        if let Some(Score(score)) = self.known(facts).and_then(|known| known.priority) {
            priority.set(score, &format!("The team sets this known crash to {score}."));
        } else if let Some((Level { name, from: Score(from), .. }, matched)) = raised {
            priority.set(*from, &format!("The team's {name} raises it to {from}, for {matched}."));
        }
        let level =
            levels().filter(|level| level.from.0 <= priority.score).max_by_key(|it| it.from.0)?;
        Some(PriorityLevel { name: level.name.clone(), meaning: level.meaning.clone() })
    }

    /// A warning for each path that fits none of `files`.
    pub(super) fn stale_paths(&self, files: &Snapshot) -> Result<Vec<String>> {
        let quoted: Vec<_> = self.conventions.iter().flat_map(quoted_paths).collect();
        let conditions = self.conditions().map(|(when, _)| when);
        let conditions = conditions.chain(self.rules.iter().map(|rule| &rule.when));
        let patterns = (quoted.iter())
            .chain(self.modules.iter().flat_map(|module| &module.get_ref().paths))
            .chain(conditions.flat_map(|when| &when.paths));
        let mut warnings = Vec::new();
        for pattern in patterns {
            if !files.paths()?.any(|path| pattern.get_ref().fits(path)) {
                let text = &pattern.get_ref().text;
                let problem = format!("`{text}` fits no file on the target; update or remove it");
                warnings.push(self.source.error(pattern.span().start, &problem).to_string());
            }
        }
        Ok(warnings)
    }

    fn known(&self, facts: &Facts<'_>) -> Option<&Known> {
        self.known.iter().map(Spanned::get_ref).find(|known| known.when.fit(facts).is_some())
    }

    /// Those of known crashes and levels, each with where its table starts.
    fn conditions(&self) -> impl Iterator<Item = (&Condition, usize)> {
        let known = self.known.iter().map(|it| (&it.get_ref().when, it.span().start));
        let levels = self.priorities.iter();
        known.chain(levels.filter_map(|it| Some((it.get_ref().when.as_ref()?, it.span().start))))
    }
}

/// The paths in a convention: in backticks, with a slash, and ending in one or in an extension.
fn quoted_paths(text: &Spanned<String>) -> impl Iterator<Item = Spanned<PathPattern>> {
    let is_path = |word: &&str| {
        let name = word.rsplit_once('/').map(|(_, name)| name);
        name.is_some_and(|name| name.is_empty() || name.contains('.'))
            && !word.contains("..")
            && word.chars().all(|c| c.is_alphanumeric() || "/._-+*".contains(c))
    };
    let words = text.get_ref().split('`').skip(1).step_by(2).filter(is_path);
    // Prose often leaves out the start of a path, which GitLab's reading allows.
    words.filter_map(|word| Some(Spanned::new(text.span(), PathPattern::gitlab(word)?)))
}
