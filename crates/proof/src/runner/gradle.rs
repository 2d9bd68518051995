//! Gradle, offline, on the distribution and dependencies that this machine already has.

use std::{collections::BTreeSet, env, fs, path::PathBuf};

use anyhow::Result;
use crashlane_checkout::Snapshot;

use super::{Invocation, Runner, Selection};
use crate::{TestSettings, Unavailable, toolchain::Toolchain};

const SETTINGS_FILES: [&str; 2] = ["settings.gradle", "settings.gradle.kts"];
const BUILD_FILES: [&str; 2] = ["build.gradle", "build.gradle.kts"];

pub struct Gradle {
    /// The build's folder, empty or ending in `/`. So are modules.
    root: String,
    program: PathBuf,
    task: Option<String>,
}

/// The folder of the Gradle build that holds `path`.
pub fn build_root(files: &Snapshot, path: &str) -> Result<Option<String>> {
    match nearest(files, path, SETTINGS_FILES)? {
        None => nearest(files, path, BUILD_FILES),
        root => Ok(root),
    }
}

impl Gradle {
    pub fn find(
        root: String,
        settings: &TestSettings,
        toolchain: &mut Toolchain,
        files: &Snapshot,
    ) -> Result<Result<Self, Unavailable>> {
        let user_home = env::var_os("GRADLE_USER_HOME").map(PathBuf::from);
        let user_home =
            user_home.or_else(|| Some(env::home_dir()?.join(".gradle"))).unwrap_or_default();
        // The wrapper itself would download, so its distribution is started directly.
        let wrapper = files.text(&format!("{root}gradle/wrapper/gradle-wrapper.properties"))?;
        let wrapped = wrapper.and_then(|properties| distribution(&properties, &user_home));
        if let Some(program) = &wrapped {
            toolchain.admit(program);
        }
        let Some(program) = wrapped.or_else(|| toolchain.program("gradle")) else {
            let way_out = "run ./gradlew once on this machine, or put Gradle 7.6 or later on PATH";
            return Ok(Err(Unavailable(format!(
                "no toolchain here: Gradle is missing; {way_out}"
            ))));
        };
        if toolchain.program("java").is_none() && !toolchain.env.contains_key("JAVA_HOME") {
            return Ok(Err(Unavailable("no toolchain here: install a JDK".to_owned())));
        }
        // Only the downloaded modules: the rest of that folder holds credentials and scripts.
        let caches = user_home.join("caches");
        if caches.join("modules-2").is_dir() {
            toolchain.readable.push(caches.join("modules-2"));
            toolchain.env.insert("GRADLE_RO_DEP_CACHE".to_owned(), caches.into());
        }
        Ok(Ok(Self { root, program, task: settings.task.clone() }))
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

impl Runner for Gradle {
    fn module_of(&self, files: &Snapshot, path: &str) -> Result<String> {
        // A module that the root build configures has no build file of its own.
        let by_sources = format!("/{path}").find("/src/").map(|end| path[..end].to_owned());
        let by_build_file = nearest(files, path, BUILD_FILES)?;
        let module = [by_sources, by_build_file].into_iter().flatten().max_by_key(String::len);
        Ok(module
            .filter(|module| module.starts_with(&self.root))
            .unwrap_or_else(|| self.root.clone()))
    }

    fn invocation(&self, selection: &Selection<'_>, files: &Snapshot) -> Result<Invocation> {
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

        let options = ["--offline", "--no-daemon", "--console=plain", "--continue"];
        let (mut args, mut reports) = (options.map(String::from).to_vec(), Vec::new());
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
        let program = self.program.to_string_lossy().into_owned();
        Ok(Invocation { folder: self.root.clone(), program, args, reports })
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

/// The launcher of the distribution that a wrapper has already unpacked.
fn distribution(properties: &str, user_home: &std::path::Path) -> Option<PathBuf> {
    let url = properties.lines().find_map(|line| line.trim().strip_prefix("distributionUrl"))?;
    let name = url.rsplit('/').next()?.strip_suffix(".zip")?;
    let (version, _flavour) = name.rsplit_once('-')?;
    let downloads = fs::read_dir(user_home.join("wrapper/dists").join(name)).ok()?;
    let launchers =
        downloads.flatten().map(|download| download.path().join(version).join("bin/gradle"));
    launchers.filter(|launcher| launcher.is_file()).min()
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
        let gradle = Gradle { root, program: "gradle".into(), task: None };

        let all =
            gradle.invocation(&Selection::ModulesOf(&[screen, model, screen]), &files).unwrap();
        assert_eq!(all.folder, "android/");
        assert_eq!(
            all.args[4..],
            [":app:testDebugUnitTest", "--rerun", ":core:model:test", "--rerun"]
        );
        assert_eq!(all.reports[0], "android/app/build/test-results/testDebugUnitTest/*.xml");

        let tests = [("a.B#starts empty".parse().unwrap(), model.to_owned())];
        let one = gradle.invocation(&Selection::Tests(&tests), &files).unwrap();
        assert_eq!(one.args[4..], [":core:model:test", "--rerun", "--tests", "a.B.starts empty"]);
    }

    #[test]
    fn the_wrappers_own_distribution_is_found_once_it_is_unpacked() {
        let home = TestRepo::default();
        let properties = "distributionUrl=https\\://example.com/dist/gradle-8.9-all.zip\r\n";
        assert_eq!(distribution(properties, home.path()), None);
        let launcher = "wrapper/dists/gradle-8.9-all/x1/gradle-8.9/bin/gradle";
        home.write(launcher, "");
        assert_eq!(distribution(properties, home.path()), Some(home.path().join(launcher)));
    }
}
