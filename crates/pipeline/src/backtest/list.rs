//! The list of past crashes that a person writes.

use std::{fs, path::Path, path::PathBuf};

use anyhow::{Context, Result, anyhow, bail, ensure};
use crashlane_schema::{AppName, TestId};
use serde::Deserialize;
use toml::{Table, Value};

use super::{Case, Entry, Report};
use crate::{AppChoice, config::absolute};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Row {
    fix: String,
    report: Option<PathBuf>,
    trace: Option<String>,
    app: Option<AppName>,
    repo: Option<PathBuf>,
    #[serde(default)]
    app_prefixes: Vec<String>,
    shipped: Option<String>,
    #[serde(default)]
    tests: Vec<TestId>,
    #[serde(default)]
    guards: Vec<TestId>,
}

/// Each `[[case]]` is parsed alone, so that a mistake in one spares the others.
pub(super) fn read(path: &Path, choice: &AppChoice) -> Result<Vec<Entry>> {
    let file = path.display();
    let bytes = fs::read(path).with_context(|| format!("cannot read {file}"))?;
    let text = encoding_rs::UTF_8.decode(&bytes).0;
    let mut parts = vec![(0, String::new())];
    for (index, line) in text.lines().enumerate() {
        let code = line.split('#').next().unwrap_or_default();
        if code.split_whitespace().collect::<String>() == "[[case]]" {
            parts.push((index + 1, String::new()));
        } else if let Some((_, part)) = parts.last_mut() {
            part.extend([line, "\n"]);
        }
    }
    ensure!(
        parts.len() > 1,
        "{file} has no [[case]]; give each a `fix`, and a `report` or `trace`"
    );
    let shared = table(0, &parts[0].1).with_context(|| format!("{file} is not valid TOML"))?;
    let folder = std::path::absolute(path)?.with_file_name("");

    let entry = |(line, text): &(usize, String)| {
        // Whichever lines can be read still name a damaged case.
        let own = table(*line, text);
        let keys: Table = match &own {
            Ok(own) => own.clone(),
            Err(_) => text.lines().filter_map(|line| table(0, line).ok()).flatten().collect(),
        };
        let word = |key| Some(keys.get(key)?.as_str()?.trim()).filter(|word| !word.is_empty());
        let name = word("name").map(str::to_owned).or(word("fix").map(short));
        let case = own.and_then(|own| {
            let keys = shared.clone().into_iter().chain(own).filter(|(key, _)| key != "name");
            case(keys.collect(), &folder, choice)
        });
        Entry {
            name: name.unwrap_or_else(|| format!("line-{line}")),
            case: case.with_context(|| format!("the case at line {line} of {file}")),
        }
    };
    Ok(parts[1..].iter().map(entry).collect())
}

/// `text` starts after line `above` of its file.
fn table(above: usize, text: &str) -> Result<Table> {
    text.parse().map_err(|error: toml::de::Error| {
        let before = error.span().and_then(|span| text.get(..span.start)).unwrap_or_default();
        anyhow!("line {}: {}", above + 1 + before.matches('\n').count(), error.message())
    })
}

fn case(keys: Table, folder: &Path, choice: &AppChoice) -> Result<Case> {
    let row: Row = serde_path_to_error::deserialize(Value::Table(keys)).map_err(|error| {
        let key = error.path().iter().next().map(|key| format!("{key}: ")).unwrap_or_default();
        anyhow!("{key}{}", error.inner().message())
    })?;
    let report = match (row.report, row.trace) {
        (Some(path), None) => Report::File(absolute(folder, &path)),
        (None, Some(trace)) => Report::Pasted(trace),
        _ => bail!("give either `report`, which is a file, or `trace`, which is its text"),
    };
    let choice = AppChoice {
        app: row.app.or(choice.app.clone()),
        repo: row.repo.map(|repo| absolute(folder, &repo)).or(choice.repo.clone()),
        prefixes: if row.app_prefixes.is_empty() { &choice.prefixes } else { &row.app_prefixes }
            .clone(),
        shipped: row.shipped,
        ..choice.clone()
    };
    let fix = row.fix.trim().to_owned();
    Ok(Case { report, fix, choice, tests: row.tests, guards: row.guards })
}

fn short(revision: &str) -> String {
    let is_hash = revision.bytes().all(|byte| byte.is_ascii_hexdigit());
    revision.get(..10).filter(|_| is_hash).unwrap_or(revision).to_owned()
}
