//! A Gradle build as its files describe it: its modules, and the tasks that test them.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::PathBuf,
};

use anyhow::Result;
use crashlane_checkout::Snapshot;
use crashlane_schema::{TestHome, TestId};

use super::{
    frameworks,
    layout::{Layout, Place, build_root},
    logic::Logic,
    module::{Module, Target},
    sdk,
};
use crate::{TestSettings, Unavailable, runner::Selection, toolchain::Toolchain};

/// Gradle's words for a failure, and the way out.
const ADVICE: &[(&[&str], &str)] = &[
    (
        &["No connected devices", "No online devices found"],
        "No device is attached. Start an emulator or connect a phone, so that `adb devices` lists it.",
    ),
    (
        &["Cannot locate tasks that match", "is ambiguous in"],
        "The test task was read from the build files, and Gradle has no such task. Set `task` in \
         the app's `tests` table in crashlane.toml.",
    ),
    (
        &["No tests found for given includes"],
        "This task compiles no such test. Tests under src/androidTest run only where the app's \
         `tests` table turns `devices` on.",
    ),
];

pub struct Project {
    /// The build's folder, empty or ending in `/`. So are modules.
    pub root: String,
    /// The file that crashed, whose source set decides the variant.
    site: String,
    task: Option<String>,
    /// Whether tests under `src/androidTest` run, which takes every test out of the sandbox.
    pub has_devices: bool,
    /// The team's own checkout, if it is on this machine.
    checkout: Option<PathBuf>,
    // A change may not touch the build, so these hold for every tree of a proof.
    layout: Layout,
    logic: Logic,
}

/// The part of a command line that says what to test, and where the results go.
#[derive(Default)]
pub struct Tasks {
    pub args: Vec<String>,
    pub reports: Vec<String>,
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Task {
    folder: String,
    project: String,
    name: String,
    is_on_device: bool,
}

impl Project {
    /// The build that holds the file `site`, in which the app crashed.
    pub fn find(files: &Snapshot, site: &str, settings: &TestSettings) -> Result<Option<Self>> {
        let Some(root) = build_root(files, site)? else { return Ok(None) };
        let layout = Layout::read(files, &root)?;
        let logic = Logic::read(files, &layout, &root)?;
        let (task, checkout) = (settings.task.clone(), settings.checkout.clone());
        let mut project =
            Self { root, site: site.to_owned(), task, has_devices: false, checkout, layout, logic };
        let target = project.module(files, site)?.target(site, site);
        project.has_devices = settings.devices && target.is_some_and(|target| target.is_android());
        Ok(Some(project))
    }

    /// Adds the Android SDK to `toolchain`, or says why the module that crashed cannot be tested.
    pub fn equip(
        &self,
        files: &Snapshot,
        toolchain: &mut Toolchain,
    ) -> Result<Result<(), Unavailable>> {
        let site = &self.site;
        let has_sdk =
            sdk::equip(toolchain, self.checkout.as_ref().map(|folder| folder.join(&self.root)));
        let problem = match self.module(files, site)?.target(site, site) {
            None if self.task.is_none() => format!(
                "{site} is compiled for neither the JVM nor Android. Set `command` and `reports` in \
                 the app's `tests` table in crashlane.toml"
            ),
            Some(target) if target.is_android() && !has_sdk => format!(
                "{site} is in an Android module, and there is no Android SDK with a platform \
                 installed. Install one and set ANDROID_HOME, or `sdk.dir` in {}local.properties",
                self.root
            ),
            _ => return Ok(Ok(())),
        };
        Ok(Err(Unavailable(format!("no toolchain here: {problem}"))))
    }

    pub fn module_of(&self, files: &Snapshot, path: &str) -> Result<String> {
        Ok(self.place_of(files, path)?.folder)
    }

    pub fn tasks(&self, selection: &Selection<'_>, files: &Snapshot) -> Result<Tasks> {
        let wanted: Vec<(&str, Option<&TestId>)> = match selection {
            Selection::Tests(tests) => {
                tests.iter().map(|(id, path)| (path.as_str(), Some(id))).collect()
            }
            Selection::ModulesOf(paths) => paths.iter().map(|path| (*path, None)).collect(),
        };
        let mut filters = BTreeMap::<Task, BTreeSet<&str>>::new();
        for (path, test) in wanted {
            filters
                .entry(self.task_for(files, path)?)
                .or_default()
                .extend(test.map(TestId::as_str));
        }

        let (mut tasks, mut on_device) = (Tasks::default(), Vec::new());
        for (Task { folder, project, name, is_on_device }, tests) in filters {
            // Without `--rerun`, Gradle answers a repeat from its cache and runs nothing.
            tasks.args.extend([format!("{project}:{name}"), "--rerun".to_owned()]);
            let build = globset::escape(&format!("{folder}build"));
            if is_on_device {
                let results = format!("{build}/outputs/androidTest-results/connected/**");
                tasks
                    .reports
                    .extend(["TEST-*.xml", "logcat-*.txt"].map(|name| format!("{results}/{name}")));
                on_device.extend(tests);
            } else {
                tasks
                    .reports
                    .push(format!("{build}/test-results/{}/*.xml", globset::escape(&name)));
                tasks.args.extend(
                    tests.iter().flat_map(|test| ["--tests".to_owned(), test.replace('#', ".")]),
                );
            }
        }
        if !on_device.is_empty() {
            // A connected task refuses `--tests`.
            tasks.args.push(format!(
                "-Pandroid.testInstrumentationRunnerArguments.class={}",
                on_device.join(",")
            ));
        }
        Ok(tasks)
    }

    pub fn test_home(&self, files: &Snapshot, path: &str) -> Result<TestHome> {
        let module = self.module(files, path)?;
        let scripts = format!("{}{}", module.scripts.own, module.scripts.inherited);
        let mut dependencies = frameworks::test_dependencies(&scripts);
        // Many builds gather their test libraries in a module of their own.
        let is_used = |place: &&Place| frameworks::names_project(&dependencies, &place.path);
        for place in self.layout.places().filter(is_used).collect::<Vec<_>>() {
            dependencies +=
                &frameworks::exported_dependencies(&self.logic.scripts(files, place)?.own);
        }
        let folder = module.test_folder(files, path)?;
        let mut frameworks = frameworks::named_in(&dependencies);
        if folder.contains("/commonTest/") {
            // Every target compiles this folder, so the JVM's libraries are out of reach.
            frameworks.retain(|name| frameworks::MULTIPLATFORM.contains(&name.as_str()));
        }
        if self.has_devices
            && let Some(folder) = module.device_test_folder()
        {
            frameworks.push(format!("instrumented tests on a device, in {folder}"));
        }
        Ok(TestHome { folder, compiled_files: None, frameworks })
    }

    fn task_for(&self, files: &Snapshot, path: &str) -> Result<Task> {
        let module = self.module(files, path)?;
        let target = module.target(path, &self.site).or_else(|| module.target("", &self.site));
        let target = target.unwrap_or(Target::Jvm);
        let Place { folder, path: mut project, .. } = module.place.clone();
        let mut unit_task = self.task.clone().unwrap_or_else(|| target.unit_task());
        // A whole path is for settings that compute a project's name.
        if let Some((named, name)) = self.task.as_deref().and_then(|task| task.rsplit_once(':')) {
            if folder == self.module_of(files, &self.site)? {
                named.clone_into(&mut project);
            }
            name.clone_into(&mut unit_task);
        }
        // A configured unit-test task also names the variant for the device.
        let variant = unit_task.strip_prefix("test").and_then(|name| name.strip_suffix("UnitTest"));
        let target = variant.map_or(target, |variant| Target::Android(variant.to_owned()));
        let device_task =
            target.device_task().filter(|_| self.has_devices && module.is_device_test(path));
        Ok(Task {
            folder,
            project,
            is_on_device: device_task.is_some(),
            name: device_task.unwrap_or(unit_task),
        })
    }

    fn place_of(&self, files: &Snapshot, path: &str) -> Result<Place> {
        let root =
            || Place { folder: self.root.clone(), path: String::new(), build: self.root.clone() };
        Ok(self.layout.place_of(files, path)?.unwrap_or_else(root))
    }

    fn module(&self, files: &Snapshot, path: &str) -> Result<Module> {
        let place = self.place_of(files, path)?;
        let scripts = self.logic.scripts(files, &place)?;
        Module::new(files, place, scripts)
    }
}

/// The way out of a failure that is the machine's or the configuration's, not the code's.
pub fn advice(console: &str) -> Option<&'static str> {
    let found = ADVICE.iter().find(|(signs, _)| signs.iter().any(|sign| console.contains(sign)));
    found.map(|(_, advice)| *advice)
}

#[cfg(test)]
mod tests;
