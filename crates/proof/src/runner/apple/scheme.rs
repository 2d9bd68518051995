//! Shared schemes, and the test targets that each runs.

use anyhow::Result;
use crashlane_checkout::{Snapshot, file_name};
use serde::Deserialize;

use super::join;

#[derive(Clone, Debug, PartialEq)]
pub struct Scheme {
    pub name: String,
    /// The test plan that holds the target, if the scheme has plans.
    pub test_plan: Option<String>,
    pub configuration: String,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
struct Element {
    test_action: Option<Box<Element>>,
    testables: Option<Box<Element>>,
    test_plans: Option<Box<Element>>,
    testable_reference: Vec<Element>,
    test_plan_reference: Vec<Element>,
    buildable_reference: Option<Box<Element>>,
    #[serde(rename = "@buildConfiguration")]
    configuration: Option<String>,
    #[serde(rename = "@skipped")]
    skipped: String,
    #[serde(rename = "@reference")]
    reference: String,
    #[serde(rename = "@BlueprintName")]
    target: String,
}

impl Scheme {
    /// One that is not shared, and that Xcode makes for itself.
    pub fn named(name: &str) -> Self {
        Self { name: name.to_owned(), test_plan: None, configuration: "Debug".to_owned() }
    }

    /// The shared schemes of `containers` that run `target`, the one with the least to build first.
    pub fn running(files: &Snapshot, containers: &[&str], target: &str) -> Result<Vec<Self>> {
        let mut found = Vec::new();
        for container in containers {
            let folder = format!("{container}/xcshareddata/xcschemes/");
            for path in files.paths()?.filter(|path| path.starts_with(&folder)) {
                let Some(name) = file_name(path).strip_suffix(".xcscheme") else { continue };
                let text = files.text(path)?.unwrap_or_default();
                let scheme = quick_xml::de::from_str::<Element>(&text).unwrap_or_default();
                let Some(action) = scheme.test_action else { continue };
                for (test_plan, targets) in action.test_sets(files, &join(container, ".."))? {
                    if targets.iter().any(|name| name == target) {
                        let mut scheme = Self { test_plan, ..Self::named(name) };
                        scheme.configuration =
                            action.configuration.clone().unwrap_or(scheme.configuration);
                        found.push((targets.len(), scheme));
                    }
                }
            }
        }
        found.sort_by_key(|(count, scheme)| (*count, scheme.name.len()));
        Ok(found.into_iter().map(|(_, scheme)| scheme).collect())
    }
}

impl Element {
    /// The targets that are switched on, by test plan.
    fn test_sets(
        &self,
        files: &Snapshot,
        folder: &str,
    ) -> Result<Vec<(Option<String>, Vec<String>)>> {
        let mut sets = Vec::new();
        for plan in self.test_plans.iter().flat_map(|plans| &plans.test_plan_reference) {
            let path = join(folder, plan.reference.trim_start_matches("container:"));
            let plan: serde_json::Value =
                serde_json::from_str(&files.text(&path)?.unwrap_or_default()).unwrap_or_default();
            let entries = plan["testTargets"].as_array().into_iter().flatten();
            let enabled = entries.filter(|entry| entry["enabled"] != false);
            let targets = enabled.filter_map(|it| Some(it["target"]["name"].as_str()?.to_owned()));
            let name = file_name(&path).trim_end_matches(".xctestplan");
            sets.push((Some(name.to_owned()), targets.collect()));
        }
        if sets.is_empty() {
            let entries = self.testables.iter().flat_map(|list| &list.testable_reference);
            let enabled = entries.filter(|entry| entry.skipped != "YES");
            let targets =
                enabled.filter_map(|it| Some(it.buildable_reference.as_ref()?.target.clone()));
            sets.push((None, targets.collect()));
        }
        Ok(sets)
    }
}
