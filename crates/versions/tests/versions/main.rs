#![allow(clippy::unwrap_used)]

mod apple;
mod gradle;
mod plans;
mod properties;
mod shipped;

use std::collections::BTreeMap;

use crashlane_checkout::{Repo, Snapshot};
use crashlane_testkit::git::TestRepo;
use crashlane_versions::{Build, Plan, Repository, next_version, plan};

type Files<'a> = &'a [(&'a str, &'a str)];

/// Any number of trees, in one real repository.
struct Trees {
    repo: TestRepo,
    empty: Snapshot,
}

impl Trees {
    fn new() -> Self {
        let repo = TestRepo::default();
        let commit = repo.write("README", "").commit("Start");
        let own = Repo::open(repo.path()).unwrap().scratch(&repo.path().join("own")).unwrap();
        Self { empty: own.snapshot(&commit).unwrap(), repo }
    }

    fn of(&self, files: Files<'_>) -> Snapshot {
        let files = files.iter().map(|(path, text)| (path.to_string(), text.as_bytes().to_vec()));
        self.empty.with_files(&BTreeMap::from_iter(files)).unwrap()
    }

    /// Those whose name starts with `app` are apps.
    fn repository(&self, name: &str, files: Files<'_>) -> Repository {
        let url = format!("https://example.com/team/{name}.git");
        Repository {
            name: name.into(),
            url,
            files: Ok(self.of(files)),
            is_app: name.starts_with("app"),
        }
    }

    /// It publishes `x:NAME:1.0.0`.
    fn gradle(&self, name: &str, dependencies: &str, more: Files<'_>) -> Repository {
        let (settings, script) =
            (format!("rootProject.name = '{name}'"), script("1.0.0", dependencies));
        self.repository(
            name,
            &[&[("settings.gradle", &*settings), ("build.gradle", &script)], more].concat(),
        )
    }
}

fn script(version: &str, dependencies: &str) -> String {
    format!(
        "plugins {{ id 'maven-publish' }}\ngroup = 'x'\nversion = '{version}'\ndependencies {{\n{dependencies}\n}}\n"
    )
}

/// Each dependency with its role, its version and where that is written, which is checked.
fn dependencies(files: Files<'_>) -> Vec<String> {
    let build = Build::read(&Trees::new().of(files), "").unwrap();
    let all = build.modules.iter().flat_map(|module| &module.dependencies);
    let shown = all.map(|it| {
        let (form, span) = (it.version.form, &it.version.span);
        let text = files.iter().find(|file| file.0 == span.path).unwrap().1;
        assert_eq!(text[span.range.clone()], span.text);
        let number = it.version.number().map(|it| format!(" {it} {}:{}", span.path, span.line));
        format!("{:?} {} {form:?}{}", it.role, it.artifact, number.unwrap_or_default())
    });
    shown.collect()
}

/// The plan for a fix of `path` in the first repository.
fn planned(repositories: &[Repository], path: &str) -> Plan {
    plan(repositories, &repositories[0].name, &[path], |claim| {
        Ok(next_version(claim.current).unwrap())
    })
    .unwrap()
}

fn steps(plan: &Plan) -> Vec<String> {
    let shown = plan.steps.iter().map(|step| {
        let edits =
            step.edits().into_iter().map(|(at, to)| format!(" {}:{}={to}", at.path, at.line));
        step.repository.clone() + &edits.collect::<String>()
    });
    shown.collect()
}

fn left(plan: &Plan) -> Vec<String> {
    plan.left.iter().map(ToString::to_string).collect()
}
