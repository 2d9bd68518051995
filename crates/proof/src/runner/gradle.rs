//! Gradle: offline, with a daemon for the repeats.

mod apps;
mod catalog;
mod frameworks;
mod logic;
mod module;
mod project;
mod sdk;
mod user_home;
mod variant;

use anyhow::Result;
use crashlane_checkout::Snapshot;
use crashlane_schema::TestHome;
use crashlane_versions::gradle::{layout, script};

pub use self::{
    apps::apps, frameworks::named_in as frameworks_named_in, layout::folders_above,
    project::Project, sdk::unmocked,
};
use self::{project::Tasks, user_home::UserHome};
use super::{Invocation, Runner, Selection, Warmth, jvm};
use crate::{TestSettings, Unavailable, downloads::Downloads, toolchain::Toolchain};

pub struct Gradle {
    project: Project,
    user_home: UserHome,
}

impl Gradle {
    pub fn find(
        project: Project,
        settings: &TestSettings,
        toolchain: &mut Toolchain,
        files: &Snapshot,
    ) -> Result<Result<Self, Unavailable>> {
        if let Err(why) = project.equip(files, toolchain)? {
            return Ok(Err(why));
        }
        let user_home = UserHome::find(&project.root);
        let is_here =
            user_home.distribution(files)?.or_else(|| toolchain.program("gradle")).is_some();
        let can_download =
            settings.fetch != Some(false) && user_home.command_for_tool(files)?.is_some();
        if !is_here && !can_download {
            let way_out = "run ./gradlew once on this machine, or put Gradle 7.6 or later on PATH";
            return Ok(Err(Unavailable(format!(
                "no toolchain here: Gradle is missing; {way_out}"
            ))));
        }
        Ok(jvm::require_jdk(toolchain).map(|()| Self { project, user_home }))
    }
}

impl Runner for Gradle {
    fn advice(&self, console: &str) -> Option<&str> {
        project::advice(console)
    }

    fn device(&self) -> Option<&str> {
        self.project.has_devices.then_some("an Android device")
    }

    fn test_home(&self, files: &Snapshot, path: &str) -> Result<Option<TestHome>> {
        self.project.test_home(files, path).map(Some)
    }

    fn module_of(&self, files: &Snapshot, path: &str) -> Result<String> {
        self.project.module_of(files, path)
    }

    fn invocation(&self, selection: &Selection<'_>, files: &Snapshot) -> Result<Invocation> {
        let Tasks { args: tasks, reports } = self.project.tasks(selection, files)?;
        let options = ["--offline", "--daemon", "--console=plain", "--continue"];
        let args = options.map(String::from).into_iter().chain(tasks).collect();
        let program = "gradle".to_owned();
        Ok(Invocation { folder: self.project.root.clone(), program, args, reports })
    }

    fn filters_classes(&self) -> bool {
        true
    }

    fn warmth(&self) -> Warmth {
        Warmth::Daemon
    }

    fn downloads(&self) -> Option<&dyn Downloads> {
        Some(&self.user_home)
    }
}
