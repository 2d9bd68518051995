//! Cases as folders of readable files, for a team to keep in git.

use std::{
    fs,
    path::{Path, PathBuf},
    sync::Arc,
};

use anyhow::{Context, Result, ensure};
use crashlane_queue::Expected;
use crashlane_schema::{Fate, Payload, Step};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use walkdir::WalkDir;

use super::case::Case;

const EXPECTED: &str = "expected.toml";
const DECISION: &str = "decision.json";
const JOURNAL: &str = "journal.json";
/// For people alone.
const DIFF: &str = "fix.diff";
const JOURNAL_SCHEMA: &str = "case-journal-v1";

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Journal {
    schema: String,
    fate: Option<Fate>,
    was_read_before: bool,
    steps: Vec<Step>,
}

/// The folders at or under `root` that hold any file of a case, so that half a case is noticed.
pub(super) fn find(root: &Path) -> Result<Vec<PathBuf>> {
    let mut found = Vec::new();
    if !root.is_dir() {
        return Ok(found);
    }
    for entry in WalkDir::new(root).follow_links(true).sort_by_file_name() {
        let folder = entry.context("cannot read the cases")?.into_path();
        if [EXPECTED, DECISION, JOURNAL].iter().any(|name| folder.join(name).exists()) {
            found.push(folder);
        }
    }
    Ok(found)
}

pub(super) fn read(folder: &Path) -> Result<Case> {
    let text = |name: &str| {
        let bytes = fs::read(folder.join(name)).with_context(|| format!("cannot read {name}"))?;
        anyhow::Ok(encoding_rs::UTF_8.decode(&bytes).0.into_owned())
    };
    let damaged = |name| format!("{name} cannot be used; restore it, or export the case again");
    let payload = || anyhow::Ok(Payload::from_json(serde_json::from_str(&text(DECISION)?)?)?);
    let journal = || {
        let json: Value = serde_json::from_str(&text(JOURNAL)?)?;
        let schema = &json["schema"];
        ensure!(schema == JOURNAL_SCHEMA, "this crashlane knows no schema {schema}");
        Ok(serde_json::from_value::<Journal>(json)?)
    };
    let Journal { fate, was_read_before, steps, .. } =
        journal().with_context(|| damaged(JOURNAL))?;
    Ok(Case {
        payload: payload().with_context(|| damaged(DECISION))?,
        steps: steps.into_iter().map(Arc::new).collect(),
        was_read_before,
        fate,
        expected: Some(toml::from_str(&text(EXPECTED)?).context(EXPECTED)?),
    })
}

/// What is expected of a case is the team's to say, so that file is written only once.
pub(super) fn write(case: &Case, folder: &Path) -> Result<()> {
    let work = &case.payload.body;
    let steps = case.steps.iter().map(|step| Step::clone(step)).collect();
    let (fate, was_read_before) = (case.fate, case.was_read_before);
    let journal = Journal { schema: JOURNAL_SCHEMA.to_owned(), fate, was_read_before, steps };
    let mut files = vec![
        (DECISION, format!("{:#}\n", case.payload.to_json()?)),
        (JOURNAL, format!("{}\n", serde_json::to_string_pretty(&journal)?)),
    ];
    files.extend(work.patch.fix.as_ref().map(|fix| (DIFF, fix.diff.clone())));
    if !folder.join(EXPECTED).exists() {
        let title = crashlane_queue::printable(&work.triage.crash.title()).replace('\n', " ");
        let outcome =
            toml::to_string(&case.expected.clone().unwrap_or_else(|| Expected::of(work)))?;
        let advice =
            "A replay fails if the case ends worse than this. Remove a line to allow that.";
        files.push((EXPECTED, format!("# {title}\n# {advice}\n{outcome}")));
    }
    let write = || {
        fs::create_dir_all(folder)?;
        if work.patch.fix.is_none() && folder.join(DIFF).exists() {
            fs::remove_file(folder.join(DIFF))?;
        }
        files.iter().try_for_each(|(name, text)| fs::write(folder.join(name), text))
    };
    write().with_context(|| format!("cannot write to {}", folder.display()))
}

#[cfg(test)]
mod tests {
    use crashlane_testkit::project_root;

    use super::*;

    #[test]
    fn a_released_case_is_read_whole() {
        let folder = project_root().join("tests/released/case-0.3.0");
        let journal: Value =
            serde_json::from_slice(&fs::read(folder.join(JOURNAL)).unwrap()).unwrap();

        let case = read(&folder).unwrap();

        let steps: Vec<&Step> = case.steps.iter().map(Arc::as_ref).collect();
        assert_eq!(serde_json::to_value(steps).unwrap(), journal["steps"]);
        assert!(case.expected.is_some() && case.payload.body.patch.fix.is_some());
    }
}
