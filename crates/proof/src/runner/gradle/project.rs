//! A Gradle build as its files describe it: its modules, and the tasks that test them.

use std::collections::BTreeSet;

use anyhow::Result;
use crashlane_checkout::Snapshot;

use crate::{TestSettings, runner::Selection};

const SETTINGS_FILES: [&str; 2] = ["settings.gradle", "settings.gradle.kts"];
const BUILD_FILES: [&str; 2] = ["build.gradle", "build.gradle.kts"];

pub struct Project {
    /// The build's folder, empty or ending in `/`. So are modules.
    pub root: String,
    task: Option<String>,
}

/// The part of a command line that says what to test, and where the results go.
pub struct Tasks {
    pub args: Vec<String>,
    pub reports: Vec<String>,
}

/// The folder of the Gradle build that holds `path`.
pub fn build_root(files: &Snapshot, path: &str) -> Result<Option<String>> {
    match nearest(files, path, SETTINGS_FILES)? {
        None => nearest(files, path, BUILD_FILES),
        root => Ok(root),
    }
}

impl Project {
    pub fn new(root: String, settings: &TestSettings) -> Self {
        Self { root, task: settings.task.clone() }
    }

    pub fn module_of(&self, files: &Snapshot, path: &str) -> Result<String> {
        // A module that the root build configures has no build file of its own.
        let by_sources = format!("/{path}").find("/src/").map(|end| path[..end].to_owned());
        let by_build_file = nearest(files, path, BUILD_FILES)?;
        let module = [by_sources, by_build_file].into_iter().flatten().max_by_key(String::len);
        Ok(module
            .filter(|module| module.starts_with(&self.root))
            .unwrap_or_else(|| self.root.clone()))
    }

    pub fn tasks(&self, selection: &Selection<'_>, files: &Snapshot) -> Result<Tasks> {
        let wanted: Vec<(&str, Option<String>)> = match selection {
            Selection::Tests(tests) => tests
                .iter()
                .map(|(id, path)| (path.as_str(), Some(id.as_str().replace('#', "."))))
                .collect(),
            Selection::ModulesOf(paths) => paths.iter().map(|path| (*path, None)).collect(),
        };
        let mut filters = BTreeSet::new();
        for (path, filter) in wanted {
            filters.insert((self.module_of(files, path)?, filter));
        }

        let (mut args, mut reports) = (Vec::new(), Vec::new());
        let filters = Vec::from_iter(filters);
        for group in filters.chunk_by(|a, b| a.0 == b.0) {
            let module = &group[0].0;
            let task = self.task_of(files, module)?;
            args.push(format!(":{}{task}", module[self.root.len()..].replace('/', ":")));
            // Without it, Gradle answers a repeat from its cache and runs nothing.
            args.push("--rerun".to_owned());
            for filter in group.iter().filter_map(|(_, filter)| filter.clone()) {
                args.extend(["--tests".to_owned(), filter]);
            }
            reports.push(format!(
                "{}/*.xml",
                globset::escape(&format!("{module}build/test-results/{task}"))
            ));
        }
        Ok(Tasks { args, reports })
    }

    fn task_of(&self, files: &Snapshot, module: &str) -> Result<String> {
        let mut is_android = files.has_file(&format!("{module}src/main/AndroidManifest.xml"))?;
        for name in BUILD_FILES {
            let script = files.text(&format!("{module}{name}"))?.unwrap_or_default();
            is_android |= script.lines().any(|line| line.starts_with("android {"));
        }
        Ok(match &self.task {
            Some(task) => task.clone(),
            None if is_android => "testDebugUnitTest".to_owned(),
            None => "test".to_owned(),
        })
    }
}

/// The closest folder above `path` that holds one of `names`.
fn nearest(files: &Snapshot, path: &str, names: [&str; 2]) -> Result<Option<String>> {
    let folders = path.rmatch_indices('/').map(|(slash, _)| &path[..=slash]).chain([""]);
    for folder in folders {
        for name in names {
            if files.has_file(&format!("{folder}{name}"))? {
                return Ok(Some(folder.to_owned()));
            }
        }
    }
    Ok(None)
}

#[cfg(test)]
mod tests {
    use crashlane_checkout::Repo;
    use crashlane_testkit::git::TestRepo;

    use super::*;

    #[test]
    fn each_module_of_a_nested_build_gets_its_own_task() {
        let fixture = TestRepo::default();
        fixture
            .write("android/settings.gradle.kts", "")
            .write("android/app/build.gradle.kts", "android {\n}");
        let files =
            Repo::open(fixture.path()).unwrap().snapshot(&fixture.commit("Add a build")).unwrap();
        let (screen, model) = ("android/app/src/main/A.kt", "android/core/model/src/test/B.kt");
        let root = build_root(&files, screen).unwrap().unwrap();
        let project = Project { root, task: None };

        let all = project.tasks(&Selection::ModulesOf(&[screen, model, screen]), &files).unwrap();
        assert_eq!(project.root, "android/");
        assert_eq!(all.args, [":app:testDebugUnitTest", "--rerun", ":core:model:test", "--rerun"]);
        assert_eq!(all.reports[0], "android/app/build/test-results/testDebugUnitTest/*.xml");

        let tests = [("a.B#starts empty".parse().unwrap(), model.to_owned())];
        let one = project.tasks(&Selection::Tests(&tests), &files).unwrap();
        assert_eq!(one.args, [":core:model:test", "--rerun", "--tests", "a.B.starts empty"]);
    }
}
