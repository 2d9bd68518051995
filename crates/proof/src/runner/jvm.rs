//! What Gradle and Maven have in common.

use std::{
    fs,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result};
use serde::Deserialize;

use crate::{
    TestRun, Unavailable,
    downloads::{link_into_home, variables},
    regex,
    sandbox::Walls,
    toolchain::Toolchain,
};

/// Where a JVM is told of a proxy or a trust store.
const JVM_OPTIONS: &[&str] = &["JAVA_OPTS", "JAVA_TOOL_OPTIONS", "JDK_JAVA_OPTIONS"];

pub fn require_jdk(toolchain: &Toolchain) -> Result<(), Unavailable> {
    if toolchain.program("java").is_none() && !toolchain.env.contains_key("JAVA_HOME") {
        return Err(Unavailable("no toolchain here: install a JDK".to_owned()));
    }
    Ok(())
}

/// `~/.m2`, and the local repository that its settings name. Robolectric downloads Android's jars
/// into that, under Gradle too, and uses the network no more once they are there.
pub struct MavenHome {
    folder: PathBuf,
    pub repository: PathBuf,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Settings {
    local_repository: String,
}

impl MavenHome {
    pub fn find() -> Self {
        let home = crate::scratch::home();
        let folder = home.join(".m2");
        let settings = fs::read(folder.join("settings.xml")).unwrap_or_default();
        let named = quick_xml::de::from_str(&String::from_utf8_lossy(&settings)).ok().map(
            |Settings { local_repository }| {
                let expand = |path: String, name| path.replace(name, &home.to_string_lossy());
                let path = local_repository.trim().to_owned();
                PathBuf::from(["${user.home}", "${env.HOME}"].into_iter().fold(path, expand))
            },
        );
        let repository =
            named.filter(|path| path.is_absolute()).unwrap_or_else(|| folder.join("repository"));
        Self { folder, repository }
    }

    pub fn settings(&self) -> PathBuf {
        self.folder.join("settings.xml")
    }

    /// The passwords and tokens in the settings, each with its element's name.
    pub fn secrets(&self) -> Vec<(String, String)> {
        let bytes = fs::read(self.settings()).unwrap_or_default();
        let text = String::from_utf8_lossy(&bytes);
        let secret = regex(r"(?i)<([\w.-]*(?:password|passphrase|token|key|value))>([^<]+)<");
        secret.captures_iter(&text).map(|it| (it[1].to_owned(), it[2].trim().to_owned())).collect()
    }

    /// Shows the tests `part` of the repository, in its usual place.
    pub fn provide(&self, part: &str, walls: &mut Walls) -> Result<()> {
        let folder = self.repository.join(part);
        if folder.is_dir() {
            let place = format!(".m2/repository/{part}");
            link_into_home(walls, place.trim_end_matches('/'), &folder)?;
            walls.readable.push(folder);
        }
        Ok(())
    }

    /// Gives a download the settings and the repository, and the JVM's own options.
    pub fn admit(&self, walls: &mut Walls) -> Result<()> {
        walls.env.extend(variables(|name| JVM_OPTIONS.contains(&name)));
        open_for_writing(&self.folder, walls)?;
        open_for_writing(&self.repository, walls)?;
        link_into_home(walls, ".m2", &self.folder)
    }
}

/// Also shows what the links in `folder` lead to, as settings often live among a user's dotfiles.
pub fn open_for_writing(folder: &Path, walls: &mut Walls) -> Result<()> {
    fs::create_dir_all(folder).with_context(|| format!("cannot make {}", folder.display()))?;
    let links =
        fs::read_dir(folder)?.flatten().map(|entry| entry.path()).filter(|path| path.is_symlink());
    walls.writable.extend(links.filter_map(|link| link.canonicalize().ok()));
    walls.writable.push(folder.to_owned());
    Ok(())
}

/// Whether the build's console holds one of `phrases`, or Robolectric lacked a jar.
pub fn misses_download(run: &TestRun, phrases: &[&str]) -> bool {
    let mut traces = run.cases.iter().filter_map(|case| case.trace());
    phrases.iter().any(|phrase| run.console.contains(phrase))
        || traces.any(|trace| trace.contains("org.robolectric.internal.dependency."))
}
