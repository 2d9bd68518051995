//! Gradle, offline, on the distribution and dependencies that this machine already has.

mod catalog;
mod frameworks;
mod layout;
mod logic;
mod module;
mod project;
mod script;
mod sdk;
mod variant;

use std::{env, fs, path::PathBuf};

use anyhow::Result;
use crashlane_checkout::Snapshot;
use crashlane_schema::TestHome;

use self::project::Tasks;
pub use self::{layout::folders_above, project::Project, sdk::unmocked};
use super::{Invocation, Runner, Selection};
use crate::{Unavailable, toolchain::Toolchain};

pub struct Gradle {
    project: Project,
    program: PathBuf,
}

impl Gradle {
    pub fn find(
        project: Project,
        toolchain: &mut Toolchain,
        files: &Snapshot,
    ) -> Result<Result<Self, Unavailable>> {
        if let Err(why) = project.equip(files, toolchain)? {
            return Ok(Err(why));
        }
        let root = &project.root;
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
        Ok(Ok(Self { project, program }))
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
        let options = ["--offline", "--no-daemon", "--console=plain", "--continue"];
        let args = options.map(String::from).into_iter().chain(tasks).collect();
        let program = self.program.to_string_lossy().into_owned();
        Ok(Invocation { folder: self.project.root.clone(), program, args, reports })
    }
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
    use crashlane_testkit::git::TestRepo;

    use super::*;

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
