//! The files that hold an app's version, and what they say.

use std::{collections::BTreeMap, sync::LazyLock};

use anyhow::Result;
use crashlane_checkout::{Snapshot, file_name, is_test_path, is_vendored};
use crashlane_schema::{Platform, Release};
use regex::Regex;

/// Gradle's logic can be Kotlin code in these.
const BUILD_LOGIC: &[&str] = &["buildSrc", "build-logic"];

/// `name = "1.2"`, as Groovy, Kotlin, properties, TOML, YAML, JSON, XML and Xcode write it.
#[allow(clippy::unwrap_used, reason = "the expression is a constant")]
static SETTING: LazyLock<Regex> = LazyLock::new(|| {
    let between =
        r#"(?:</key>\s*<string>|"?(?:[ \t]*:[ \t]*(?:String|Int))?[ \t]*[ =:(][ \t]*["']?)"#;
    let value = r#"(v?[0-9][-+._0-9a-zA-Z]*)[ \t]*(?:["'<;,)#\r\n]|//|$)"#;
    Regex::new(&format!("(?-u)([a-zA-Z][-._a-zA-Z]*){between}{value}")).unwrap()
});

/// The version files of one module.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Module {
    /// Empty, or ends in a slash.
    pub folder: String,
    /// The first holds the version today.
    pub paths: Vec<String>,
    /// False if it holds only a build number.
    pub has_version: bool,
}

/// What a module's files say at one commit. Flavours and targets may each have a version.
#[derive(Clone, Default)]
pub struct Declared {
    pub versions: Vec<String>,
    pub builds: Vec<String>,
}

impl Declared {
    pub fn has_build(&self, release: &Release) -> bool {
        release.build.as_ref().is_some_and(|build| self.builds.contains(build))
    }

    pub fn has_version(&self, release: &Release) -> bool {
        // A flavour adds a suffix, and a script may work out the whole name: then the build decides.
        let is_stem = |own: &String| release.version.starts_with(&format!("{own}-"));
        self.versions.contains(&release.version)
            || (self.has_build(release)
                && (self.versions.is_empty() || self.versions.iter().any(is_stem)))
    }

    pub fn read(&mut self, path: &str, text: &str) {
        let name = file_name(path);
        // Elsewhere a bare `version` is a library's, a plugin's or the format's.
        let has_bare =
            matches!(name, "pubspec.yaml" | "package.json") || name.ends_with(".properties");
        let is_setting = |line: &&str| {
            ["ersion", "ERSION", "<string>", "uild", "BUILD"].iter().any(|word| line.contains(word))
                && !line.trim_start().starts_with(['#', '/', '*'])
                && !(name == "pubspec.yaml" && line.starts_with(' '))
        };
        let settings = text.lines().filter(is_setting).collect::<Vec<_>>().join("\n");
        let mut parts = [None; 3];
        for (_, [key, value]) in SETTING.captures_iter(&settings).map(|found| found.extract()) {
            let key = key.replace(['-', '.', '_'], "").to_lowercase();
            let ends = |ends: &[&str]| ends.iter().any(|end| key.ends_with(end));
            let is_part =
                |part: &&str| ends(&[&format!("version{part}"), &format!("{part}version")]);
            if ends(&["versionname", "appversion", "marketingversion", "shortversionstring"])
                || (has_bare && key == "version")
            {
                let (version, build) =
                    value.split_once('+').filter(|_| name == "pubspec.yaml").unzip();
                self.versions.push(version.unwrap_or(value).to_owned());
                self.builds.extend(build.map(String::from));
            } else if ends(&[
                "versioncode",
                "currentprojectversion",
                "cfbundleversion",
                "buildnumber",
            ]) {
                self.builds.push(value.replace('_', ""));
            } else if let Some(index) = ["major", "minor", "patch"].iter().position(is_part) {
                parts[index] = Some(value);
            }
        }
        if parts[..2].iter().all(Option::is_some) {
            self.versions.push(parts.into_iter().flatten().collect::<Vec<_>>().join("."));
        }
    }
}

/// The modules that declare an app's version in these files.
pub fn modules(files: &Snapshot, platform: Platform) -> Result<Vec<Module>> {
    let mut modules = BTreeMap::<String, Module>::new();
    for path in files.paths()? {
        let Some(folder) = home(path, platform) else { continue };
        let text = files.text(path)?.unwrap_or_default();
        let mut declared = Declared::default();
        if is_an_apps(path, &text) {
            declared.read(path, &text);
        }
        if !declared.versions.is_empty() || !declared.builds.is_empty() {
            let new =
                || Module { folder: folder.to_owned(), paths: Vec::new(), has_version: false };
            let module = modules.entry(folder.to_owned()).or_insert_with(new);
            module.has_version |= !declared.versions.is_empty();
            module.paths.push(path.to_owned());
            // The script may have been Groovy when the release was made.
            module.paths.extend(path.strip_suffix(".kts").map(String::from));
        }
    }
    Ok(modules.into_values().collect())
}

/// The folder whose version a file may hold.
fn home(path: &str, platform: Platform) -> Option<&str> {
    let name = file_name(path);
    let folder = &path[..path.len() - name.len()];
    let above = |inner: &str| {
        let start = std::iter::once(0).chain(path.match_indices('/').map(|(at, _)| at + 1));
        start
            .into_iter()
            .find(|&at| path[at..].strip_prefix(inner).is_some_and(|rest| rest.starts_with('/')))
            .map(|at| &path[..at])
    };
    let on_apple = !matches!(platform, Platform::Android | Platform::Jvm);
    let on_gradle = !matches!(platform, Platform::Ios | Platform::Macos);
    let home = match name {
        "pubspec.yaml" | "package.json" => folder,
        "project.pbxproj" if on_apple => {
            folder.trim_end_matches('/').trim_end_matches(|c| c != '/')
        }
        _ if name.ends_with("Info.plist") || name.ends_with(".xcconfig") => {
            on_apple.then_some(folder)?
        }
        _ if !on_gradle => return None,
        "AndroidManifest.xml" => above("src").unwrap_or(folder),
        "gradle.properties" | "version.properties" => folder,
        _ if name.ends_with(".versions.toml") => above("gradle").unwrap_or(folder),
        _ if name.ends_with(".gradle")
            || name.ends_with(".gradle.kts")
            || name.ends_with(".kt") =>
        {
            let logic = BUILD_LOGIC
                .iter()
                .filter(|logic| path.contains(**logic))
                .find_map(|logic| above(logic));
            logic.or((!name.ends_with(".kt")).then_some(folder))?
        }
        _ => return None,
    };
    (!is_test_path(path) && !is_vendored(path)).then_some(home)
}

/// As opposed to a library's or a tool's.
fn is_an_apps(path: &str, text: &str) -> bool {
    let says = |words: &[&str]| words.iter().any(|word| text.contains(word));
    match file_name(path) {
        "package.json" => says(&["\"react-native\"", "\"expo\""]),
        "build.gradle" | "build.gradle.kts" => {
            says(&["applicationId", "android.application", "androidApplication"])
                || !says(&["android.library", "androidLibrary"])
        }
        _ => !says(&["<string>FMWK</string>"]),
    }
}
