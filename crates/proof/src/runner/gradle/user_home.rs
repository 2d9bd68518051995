//! The machine's Gradle user home. A download gets all of it, as `./gradlew test` would. The tests
//! get a private one, and read only what was downloaded: the rest holds credentials and scripts.

use std::{env, fs, path::PathBuf};

use anyhow::Result;
use crashlane_checkout::Snapshot;

use crate::{
    TestRun,
    downloads::{Downloads, variables},
    runner::{
        Invocation,
        jvm::{self, MavenHome},
    },
    sandbox::Walls,
};

const PROPERTY_VARIABLE: &str = "ORG_GRADLE_PROJECT_";
const LACKING: &[&str] = &[
    "for offline mode",
    "in offline mode",
    "was not found in any of the following sources",
    "Cannot find a Java installation",
    "UnknownHostException",
    "gradle: not found",
];

/// Gradle 9 fails a module whose test sources are all helpers.
const FOR_TESTS: &str = "\
allprojects {
    tasks.withType(Test).configureEach {
        if (it.hasProperty('failOnNoDiscoveredTests')) it.failOnNoDiscoveredTests = false
    }
}
";

/// A module with no tests yet would not download what its first one needs.
const FOR_DOWNLOADS: &str = "\
allprojects { project ->
    def libraries = project.tasks.register('crashlaneTestLibraries') {
        doLast {
            project.configurations.toList().findAll {
                it.canBeResolved && it.name ==~ /(test|.*UnitTest|jvmTest)(Compile|Runtime)Classpath/
            }.each {
                it.incoming.artifactView { view ->
                    view.lenient(true)
                    view.componentFilter { it instanceof ModuleComponentIdentifier }
                }.files.files
            }
        }
    }
    project.tasks.withType(Test).configureEach { it.dependsOn(libraries) }
}
";
/// In the checkout of a download, beside the build.
const DOWNLOAD_SCRIPT: &str = ".crashlane-download.gradle";

pub struct UserHome {
    folder: PathBuf,
    maven: MavenHome,
    /// The build's folder in the repository.
    root: String,
}

impl UserHome {
    pub fn find(root: &str) -> Self {
        let named = env::var_os("GRADLE_USER_HOME").and_then(|path| std::path::absolute(path).ok());
        let usual = || crate::scratch::home().join(".gradle");
        Self {
            folder: named.unwrap_or_else(usual),
            maven: MavenHome::find(),
            root: root.to_owned(),
        }
    }

    /// The distribution that the wrapper of `own` has unpacked. The wrapper itself needs to write
    /// beside it, so the tests start it directly.
    pub fn distribution(&self, own: &Snapshot) -> Result<Option<PathBuf>> {
        let properties = own.text(&self.wrapper_file("properties"))?;
        Ok(properties.and_then(|properties| self.unpacked(&properties)))
    }

    fn unpacked(&self, properties: &str) -> Option<PathBuf> {
        let url =
            properties.lines().find_map(|line| line.trim().strip_prefix("distributionUrl"))?;
        let name = url.rsplit(['/', '=']).next()?.trim().strip_suffix(".zip")?;
        let inside = |folder: PathBuf| {
            fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path())
        };
        // The wrapper marks a download once it is wholly unpacked.
        let downloads = inside(self.folder.join("wrapper/dists").join(name))
            .filter(|download| download.join(format!("{name}.zip.ok")).exists());
        downloads.flat_map(inside).filter(|folder| folder.join("bin/gradle").is_file()).min()
    }

    fn wrapper_file(&self, extension: &str) -> String {
        format!("{}gradle/wrapper/gradle-wrapper.{extension}", self.root)
    }

    fn put_distribution_first(&self, own: &Snapshot, walls: &mut Walls) -> Result<()> {
        if let Some(folder) = self.distribution(own)? {
            let others = walls.env.get("PATH").cloned().unwrap_or_default();
            let path = std::iter::once(folder.join("bin")).chain(env::split_paths(&others));
            walls.env.insert("PATH".to_owned(), env::join_paths(path)?);
            walls.readable.push(folder);
        }
        Ok(())
    }

    /// The names and values in the user's `gradle.properties`.
    fn properties(&self) -> Vec<(String, String)> {
        let bytes = fs::read(self.folder.join("gradle.properties")).unwrap_or_default();
        let text = String::from_utf8_lossy(&bytes);
        let pairs = text.lines().filter_map(|line| line.split_once('='));
        pairs.map(|(name, value)| (name.trim().to_owned(), value.trim().to_owned())).collect()
    }

    /// The private home's `gradle.properties`.
    fn private_properties(&self, jdks: &[PathBuf]) -> String {
        let mut properties = String::new();
        if !jdks.is_empty() {
            let paths: Vec<_> = jdks.iter().map(|path| path.to_string_lossy()).collect();
            properties += &format!("org.gradle.java.installations.paths={}\n", paths.join(","));
        }
        let own = self.properties();
        let in_file = own.iter().map(|(name, _)| name.as_str());
        let passed = variables(|name| name.starts_with(PROPERTY_VARIABLE));
        let in_variables =
            passed.iter().filter_map(|(name, _)| name.strip_prefix(PROPERTY_VARIABLE));
        // A build that names a repository's login fails without one, even offline.
        for name in in_file.chain(in_variables).filter(|name| is_login(name)) {
            properties += &format!("{name}=withheld\n");
        }
        properties
    }

    /// The JDKs that Gradle has downloaded for a build's toolchain.
    fn jdks(&self) -> Vec<PathBuf> {
        let entries =
            walkdir::WalkDir::new(self.folder.join("jdks")).max_depth(4).sort_by_file_name();
        let folders = entries.into_iter().flatten().map(walkdir::DirEntry::into_path);
        folders.filter(|folder| folder.join("bin/javac").is_file()).collect()
    }
}

impl Downloads for UserHome {
    fn provide(&self, own: &Snapshot, walls: &mut Walls) -> Result<()> {
        self.put_distribution_first(own, walls)?;
        let caches = self.folder.join("caches");
        if caches.join("modules-2").is_dir() {
            walls.readable.push(caches.join("modules-2"));
            walls.env.insert("GRADLE_RO_DEP_CACHE".to_owned(), caches.into());
        }
        let (private, jdks) = (walls.home().join(".gradle"), self.jdks());
        fs::create_dir_all(&private)?;
        fs::write(private.join("gradle.properties"), self.private_properties(&jdks))?;
        fs::write(private.join("init.gradle"), FOR_TESTS)?;
        walls.readable.extend(jdks);
        self.maven.provide("org/robolectric", walls)
    }

    fn are_missed_by(&self, run: &TestRun) -> bool {
        jvm::misses_download(run, LACKING)
    }

    fn admit(&self, own: &Snapshot, walls: &mut Walls) -> Result<()> {
        self.put_distribution_first(own, walls)?;
        // Only Robolectric needs it, and Gradle's home may be writable where the user's is not.
        if let Err(error) = self.maven.admit(walls) {
            tracing::debug!("{error:#}");
        }
        jvm::open_for_writing(&self.folder, walls)?;
        walls.env.insert("GRADLE_USER_HOME".to_owned(), self.folder.clone().into());
        walls
            .env
            .extend(variables(|name| name == "GRADLE_OPTS" || name.starts_with(PROPERTY_VARIABLE)));
        let script = walls.checkout.join(&self.root).join(DOWNLOAD_SCRIPT);
        Ok(fs::write(script, [FOR_TESTS, FOR_DOWNLOADS].concat())?)
    }

    fn secrets(&self) -> Vec<(String, String)> {
        let mut properties = self.properties();
        properties.retain(|(name, _)| !name.starts_with("org.gradle."));
        [properties, self.maven.secrets()].concat()
    }

    /// The tests themselves, since only running them asks for every jar. A cached task asks for
    /// less, and a build scan would be published.
    fn command_for(&self, tests: Invocation) -> Invocation {
        let options = ["--no-daemon", "--no-build-cache", "--no-configuration-cache", "--no-scan"];
        let options =
            options.into_iter().chain(["--init-script", DOWNLOAD_SCRIPT]).map(String::from);
        let rest = tests.args.into_iter().filter(|arg| !matches!(&**arg, "--offline" | "--daemon"));
        Invocation { args: options.chain(rest).collect(), ..tests }
    }

    fn command_for_tool(&self, own: &Snapshot) -> Result<Option<Invocation>> {
        let has_wrapper = own.has_file(&format!("{}gradlew", self.root))?
            && own.has_file(&self.wrapper_file("jar"))?;
        Ok((has_wrapper && self.distribution(own)?.is_none()).then(|| Invocation {
            folder: self.root.clone(),
            // One that was committed on Windows is not executable.
            program: "bash".to_owned(),
            args: vec!["gradlew".to_owned(), "--version".to_owned()],
            reports: Vec::new(),
        }))
    }
}

fn is_login(property: &str) -> bool {
    let name = property.to_lowercase();
    name.chars().all(|c| c.is_ascii_alphanumeric() || "._-".contains(c))
        && !name.starts_with("systemprop.")
        && ["user", "username", "password", "token"].iter().any(|end| name.ends_with(end))
}

#[cfg(test)]
mod tests {
    use crashlane_testkit::git::TestRepo;

    use super::*;

    fn at(folder: &TestRepo) -> UserHome {
        UserHome { folder: folder.path().to_owned(), ..UserHome::find("") }
    }

    #[test]
    fn the_wrappers_own_distribution_is_found_once_it_is_wholly_unpacked() {
        let home = TestRepo::default();
        let properties = "distributionUrl=https\\://example.com/dist/gradle-8.9-all.zip\r\n";
        let download = "wrapper/dists/gradle-8.9-all/x1";
        home.write(&format!("{download}/gradle-8.9/bin/gradle"), "");
        assert_eq!(at(&home).unpacked(properties), None);
        home.write(&format!("{download}/gradle-8.9-all.zip.ok"), "");
        assert_eq!(
            at(&home).unpacked(properties),
            Some(home.path().join(download).join("gradle-8.9"))
        );
    }

    #[test]
    fn the_tests_get_a_logins_names_and_no_value() {
        let home = TestRepo::default();
        let own = "repoUser = secret\r\nrepoPassword=secret\nmapsKey=secret\nsystemProp.http.proxyUser=secret";
        home.write("gradle.properties", own);
        let private = at(&home).private_properties(&[]);
        assert!(private.contains("repoUser=withheld\nrepoPassword=withheld\n"), "{private}");
        assert!(!private.contains("secret") && !private.contains("proxy"));
    }
}
