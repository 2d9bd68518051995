//! A Maven build as its `pom.xml` files describe it.

use std::collections::BTreeMap;

use anyhow::Result;
use crashlane_checkout::{Snapshot, file_name};
use crashlane_schema::{Platform, TestHome};
use serde::Deserialize;

use crate::{
    BuiltApp, RunnerKind,
    runner::gradle::{folders_above, frameworks_named_in},
};

#[derive(Default, Deserialize)]
#[serde(default)]
struct Pom {
    modules: Modules,
    dependencies: Dependencies,
    build: Build,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Modules {
    module: Vec<String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Dependencies {
    dependency: Vec<Dependency>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Dependency {
    group_id: String,
    artifact_id: String,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Build {
    test_source_directory: Option<String>,
}

impl Pom {
    /// One that cannot be read says nothing here; Maven will say what is wrong with it.
    fn parse(text: &str) -> Self {
        quick_xml::de::from_str(text).unwrap_or_default()
    }
}

fn text_of(files: &Snapshot, project: &str) -> Result<String> {
    Ok(files.text(&format!("{project}pom.xml"))?.unwrap_or_default())
}

/// The folders above `path` that hold a project, nearest first. Each is empty or ends in `/`.
pub fn projects_above(files: &Snapshot, path: &str) -> Result<Vec<String>> {
    let mut projects = Vec::new();
    for folder in folders_above(path) {
        if files.has_file(&format!("{folder}pom.xml"))? {
            projects.push(folder.to_owned());
        }
    }
    Ok(projects)
}

/// The project of `path`, and then each that has the one before among its modules.
fn lineage(files: &Snapshot, path: &str) -> Result<Vec<String>> {
    let mut lineage: Vec<String> = Vec::new();
    for project in projects_above(files, path)? {
        let Modules { module: modules } = Pom::parse(&text_of(files, &project)?).modules;
        let lists = |inner: &String| {
            modules.iter().any(|module| format!("{project}{}", folder(module)) == *inner)
        };
        if lineage.last().is_none_or(lists) {
            lineage.push(project);
        }
    }
    Ok(lineage)
}

/// The folder of the Maven build that holds `path`.
pub fn build_root(files: &Snapshot, path: &str) -> Result<Option<String>> {
    Ok(lineage(files, path)?.pop())
}

/// The builds whose `pom.xml` is among `paths`.
pub fn builds(files: &Snapshot, paths: &[&str]) -> Result<Vec<BuiltApp>> {
    let mut builds = BTreeMap::new();
    for path in paths.iter().filter(|path| file_name(path) == "pom.xml") {
        let Some(root) = build_root(files, path)? else { continue };
        let new = BuiltApp::library(Platform::Jvm, &root, Some(RunnerKind::Maven));
        let module = path[root.len()..].strip_suffix("/pom.xml").map(String::from);
        builds.entry(root).or_insert(new).modules.extend(module);
    }
    Ok(builds.into_values().collect())
}

pub fn test_home(files: &Snapshot, path: &str) -> Result<Option<TestHome>> {
    let lineage = lineage(files, path)?;
    let Some(module) = lineage.first() else { return Ok(None) };
    let (mut named, mut has_kotlin_folder, mut libraries) = (None, false, String::new());
    for project in &lineage {
        let text = text_of(files, project)?;
        let pom = Pom::parse(&text);
        named = named.or(pom.build.test_source_directory);
        // Kotlin's plugin has a list of folders of its own.
        has_kotlin_folder |= text.contains("src/test/kotlin");
        for Dependency { group_id, artifact_id } in pom.dependencies.dependency {
            libraries += &format!("{}:{}:\n", group_id.trim(), artifact_id.trim());
        }
    }
    let frameworks = frameworks_named_in(&libraries);
    let tests = match named.as_deref().map(folder) {
        _ if has_kotlin_folder && path.ends_with(".kt") => "src/test/kotlin/".to_owned(),
        // It depends on a property, or lies outside the module.
        Some(named) if named.contains(['$']) || named.starts_with(['/', '.']) => return Ok(None),
        Some(named) => named,
        None => "src/test/java/".to_owned(),
    };
    Ok(Some(TestHome { folder: format!("{module}{tests}"), compiled_files: None, frameworks }))
}

/// A folder as a pom names it, relative to that pom and ending in `/`.
fn folder(written: &str) -> String {
    let starts = ["${project.basedir}/", "${basedir}/", "./"];
    let path = starts.iter().fold(written.trim(), |path, start| path.trim_start_matches(start));
    format!("{}/", path.trim_end_matches("pom.xml").trim_end_matches('/'))
}

#[cfg(test)]
mod tests {
    use crashlane_checkout::Repo;
    use crashlane_testkit::git::TestRepo;

    use super::*;

    #[test]
    fn a_module_belongs_to_the_outermost_project_that_lists_it_and_inherits_its_frameworks() {
        let depends = |on: &str| {
            format!(
                "<dependencies><dependency><artifactId>{on}</artifactId></dependency></dependencies>"
            )
        };
        let fixture = TestRepo::default();
        fixture
            .write(
                "jvm/pom.xml",
                format!(
                    "\u{feff}<?xml version=\"1.0\"?>\r\n<project xmlns=\"x\"><modules><module>./libs/core/</module>\
                     <!-- <module>sample</module> --></modules>{}<dependencyManagement>{}</dependencyManagement></project>",
                    depends("junit-jupiter-api"),
                    depends("testng")
                ),
            )
            .write(
                "jvm/libs/core/pom.xml",
                format!(
                    "<project>{}<build><testSourceDirectory>${{project.basedir}}/tests</testSourceDirectory></build></project>",
                    depends("mockito-core")
                ),
            )
            .write("jvm/sample/pom.xml", "<project");
        let files =
            Repo::open(fixture.path()).unwrap().snapshot(&fixture.commit("Add a build")).unwrap();
        let (core, sample) = ("jvm/libs/core/src/main/java/A.java", "jvm/sample/src/B.java");

        let roots = [core, sample, "app/C.java"].map(|path| build_root(&files, path).unwrap());
        assert_eq!(roots, [Some("jvm/".to_owned()), Some("jvm/sample/".to_owned()), None]);
        let home = test_home(&files, core).unwrap().unwrap();
        assert_eq!(home.folder, "jvm/libs/core/tests/");
        assert_eq!(home.frameworks, ["JUnit 5", "Mockito"]);
        assert_eq!(test_home(&files, sample).unwrap().unwrap().folder, "jvm/sample/src/test/java/");
    }
}
