//! CODEOWNERS, in GitHub's dialect and in GitLab's.

use std::collections::{HashMap, HashSet};

use anyhow::{Result, ensure};
use crashlane_checkout::Snapshot;
use crashlane_schema::Owner;
use serde::Deserialize;

use super::{Source, first_file, paths::PathPattern};

/// GitHub ignores a larger file.
const MOST_BYTES: usize = 3_000_000;

#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Dialect {
    Github,
    Gitlab,
}

pub struct CodeOwners {
    pub file: String,
    /// GitHub has only the first, which has no name.
    sections: Vec<Section>,
    /// Lines that the forge skips too.
    invalid: Vec<usize>,
}

#[derive(Default)]
struct Section {
    entries: Vec<Entry>,
    /// No later entry brings an excluded file back.
    exclusions: Vec<PathPattern>,
}

struct Entry {
    pattern: PathPattern,
    owners: Vec<String>,
    line: usize,
}

impl CodeOwners {
    pub fn find(
        files: &Snapshot,
        dialect: Option<Dialect>,
        warnings: &mut Vec<String>,
    ) -> Result<Option<Self>> {
        let all = [".github/CODEOWNERS", "CODEOWNERS", "docs/CODEOWNERS", ".gitlab/CODEOWNERS"];
        let places = match dialect {
            Some(Dialect::Github) => &all[..3],
            Some(Dialect::Gitlab) => &all[1..],
            None => &all,
        };
        let Some((name, bytes)) = first_file(files, places)? else { return Ok(None) };
        ensure!(bytes.len() <= MOST_BYTES, "{name} is over 3 MB; merge its lines with wildcards");
        let source = Source::new(name, &bytes);
        let found = Self::parse(&source, dialect.map_or_else(|| infer(&source, files), Ok)?);
        warnings.extend(found.invalid.first().map(|line| {
            let lines = crate::counted(found.invalid.len() as u64, "invalid line");
            format!("{}:{line}: skipped {lines}, from here on; correct the syntax", found.file)
        }));
        Ok(Some(found))
    }

    fn parse(source: &Source, dialect: Dialect) -> Self {
        let (mut sections, mut invalid) = (vec![Section::default()], Vec::new());
        let (mut places, mut current, mut defaults) = (HashMap::new(), 0, Vec::new());
        for (line, text) in (1..).zip(source.text.lines().map(str::trim)) {
            if text.is_empty() || text.starts_with('#') {
                continue;
            }
            if let Some((name, rest)) = heading(text).filter(|_| dialect == Dialect::Gitlab) {
                current = *places.entry(name.to_lowercase()).or_insert_with(|| {
                    sections.push(Section::default());
                    sections.len() - 1
                });
                defaults = gitlab_owners(rest);
                continue;
            }
            let (pattern, rest) = split_pattern(text);
            let section = &mut sections[current];
            let added = match (dialect, pattern.strip_prefix('!')) {
                (Dialect::Github, _) => PathPattern::github(pattern)
                    .zip(github_owners(rest))
                    .map(|(pattern, owners)| section.entries.push(Entry { pattern, owners, line })),
                (Dialect::Gitlab, Some(excluded)) => PathPattern::gitlab(excluded)
                    .filter(|_| !excluded.is_empty())
                    .map(|pattern| section.exclusions.push(pattern)),
                (Dialect::Gitlab, None) => PathPattern::gitlab(pattern).map(|pattern| {
                    let own = gitlab_owners(rest);
                    let owners = if own.is_empty() { defaults.clone() } else { own };
                    section.entries.push(Entry { pattern, owners, line });
                }),
            };
            invalid.extend(added.is_none().then_some(line));
        }
        Self { file: source.name.clone(), sections, invalid }
    }

    pub fn names(&self) -> impl Iterator<Item = &String> {
        self.sections.iter().flat_map(|section| &section.entries).flat_map(|entry| &entry.owners)
    }

    /// The last entry that fits in each section. One that names nobody clears its section.
    pub fn owner(&self, path: &str) -> Option<Owner> {
        let entries: Vec<&Entry> = (self.sections.iter())
            .filter(|section| !section.exclusions.iter().any(|excluded| excluded.fits(path)))
            .filter_map(|section| section.entries.iter().rfind(|entry| entry.pattern.fits(path)))
            .filter(|entry| !entry.owners.is_empty())
            .collect();
        let mut seen = HashSet::new();
        let names = entries.iter().flat_map(|entry| &entry.owners);
        (!entries.is_empty()).then(|| Owner {
            names: names.filter(|name| seen.insert(name.to_lowercase())).cloned().collect(),
            channel: None,
            evidence: entries.iter().map(|entry| format!("{}:{}", self.file, entry.line)).collect(),
        })
    }
}

/// Both forges read the root and `docs/`, so there the syntax or the repository must tell.
fn infer(source: &Source, files: &Snapshot) -> Result<Dialect> {
    let is_gitlabs = |line: &str| {
        !line.starts_with('#')
            && (heading(line).is_some() || line.starts_with('!') || line.contains("@@"))
    };
    let is_gitlab = source.name.starts_with(".gitlab/")
        || (!source.name.starts_with(".github/")
            && (source.text.lines().map(str::trim).any(is_gitlabs)
                || (files.has_file(".gitlab-ci.yml")?
                    && !files.paths()?.any(|path| path.starts_with(".github/")))));
    Ok(if is_gitlab { Dialect::Gitlab } else { Dialect::Github })
}

/// The name and the rest of `^[Name][2] @default`.
fn heading(line: &str) -> Option<(&str, &str)> {
    let (name, rest) = line.strip_prefix('^').unwrap_or(line).strip_prefix('[')?.split_once(']')?;
    let approvals = rest.strip_prefix('[').and_then(|rest| rest.split_once(']'));
    let rest = approvals.map_or(rest, |(_, rest)| rest);
    (!name.trim().is_empty() && rest.chars().next().is_none_or(char::is_whitespace))
        .then_some((name.trim(), rest))
}

/// At the first space that no backslash escapes.
fn split_pattern(line: &str) -> (&str, &str) {
    let mut spaces = line.match_indices([' ', '\t']).map(|(at, _)| at);
    line.split_at(spaces.find(|&at| !line[..at].ends_with('\\')).unwrap_or(line.len()))
}

/// A word that is no owner spoils its line.
fn github_owners(text: &str) -> Option<Vec<String>> {
    let words = text.split_whitespace().take_while(|word| !word.starts_with('#'));
    words.map(|word| is_owner(word).then(|| word.to_owned())).collect()
}

/// Other words are passed over, and there are no inline comments.
fn gitlab_owners(text: &str) -> Vec<String> {
    let words = text.split_whitespace().map(|word| word.trim_matches([',', '.', '#', '(', ')']));
    words.filter(|word| is_owner(word)).map(String::from).collect()
}

/// `@user`, `@group/team`, `@@role` or a mail address.
fn is_owner(word: &str) -> bool {
    let is_part = |c: char| c.is_alphanumeric() || "@/._-+".contains(c);
    word.rsplit_once('@').is_some_and(|(_, name)| !name.is_empty()) && word.chars().all(is_part)
}

#[cfg(test)]
mod tests;
