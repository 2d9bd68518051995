//! The table of crash classes, and choosing one.

use std::collections::BTreeMap;

use anyhow::Result;
use crashlane_schema::{Advice, ClassName, CrashClass, Example, TestKind};
use serde::Deserialize;
use toml::Spanned;

use super::{Facts, Source, Team, condition::Condition};

/// `config/classes.toml`.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ClassTable {
    pub(super) rules: Vec<ClassRule>,
    pub(super) classes: Classes,
}

pub type Classes = BTreeMap<Spanned<ClassName>, Class>;

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ClassRule {
    pub class: Spanned<ClassName>,
    pub when: Condition,
}

/// A team's entry for a built-in class gives only the fields that it replaces.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Class {
    title: Option<String>,
    cause: Option<String>,
    fix: Option<String>,
    non_fixes: Option<Vec<String>>,
    test: Option<TestKind>,
    example: Option<Example>,
}

impl ClassTable {
    pub fn parse(text: &str) -> Result<Self> {
        Source::new("config/classes.toml".to_owned(), text.as_bytes()).toml()
    }

    pub(super) fn classify(&self, facts: &Facts<'_>, team: &Team) -> CrashClass {
        let chosen = team.rules.iter().chain(&self.rules).find_map(|rule| {
            let matched = rule.when.fit(facts)?;
            self.describe(rule.class.get_ref(), &team.classes, matched)
        });
        chosen.unwrap_or_default()
    }

    /// Refuses `rules` and `classes` that could not be laid over this table.
    pub(super) fn check(&self, source: &Source, rules: &[ClassRule], own: &Classes) -> Result<()> {
        for name in own.keys().chain(rules.iter().map(|rule| &rule.class)) {
            if self.describe(name.get_ref(), own, String::new()).is_none() {
                let problem = format!(
                    "`{0}` is no built-in class; check its spelling, or give [classes.{0}] a \
                     `title`, `cause`, `fix` and `test`",
                    name.get_ref()
                );
                return Err(source.error(name.span().start, &problem));
            }
        }
        rules.iter().try_for_each(|rule| source.check(&rule.when, rule.class.span().start))
    }

    fn describe(&self, name: &ClassName, own: &Classes, matched: String) -> Option<CrashClass> {
        let key = Spanned::new(0..0, name.clone());
        let layers = || [own, &self.classes].into_iter().filter_map(|classes| classes.get(&key));
        Some(CrashClass {
            name: name.clone(),
            title: layers().find_map(|class| class.title.clone())?,
            matched,
            advice: Some(Advice {
                cause: layers().find_map(|class| class.cause.clone())?,
                fix: layers().find_map(|class| class.fix.clone())?,
                non_fixes: layers().find_map(|class| class.non_fixes.clone()).unwrap_or_default(),
                test: layers().find_map(|class| class.test)?,
                example: layers().find_map(|class| class.example.clone()),
            }),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The binary skips this check, which compiles expressions.
    #[test]
    fn the_built_in_table_passes_a_teams_checks_and_uses_every_class() {
        let text = crashlane_testkit::class_table();
        let (table, source) =
            (ClassTable::parse(&text).unwrap(), Source::new("table".into(), text.as_bytes()));
        table.check(&source, &table.rules, &table.classes).unwrap();
        for (name, class) in &table.classes {
            assert!(table.rules.iter().any(|rule| rule.class == *name), "{name:?}");
            assert!(class.non_fixes.as_ref().is_some_and(|list| !list.is_empty()), "{name:?}");
        }
    }
}
