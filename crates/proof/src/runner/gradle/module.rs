//! One module: what kind it is, the task that tests a file of it, and where its tests live.

use anyhow::Result;
use crashlane_checkout::Snapshot;

use super::{
    layout::Place,
    logic::Scripts,
    script::{self, pattern},
    variant::{Variants, capitalised},
};

const ANDROID_PLUGINS: &[&str] = &[
    "com.android.application",
    "com.android.library",
    "com.android.dynamic-feature",
    "com.android.test",
    "android",
    "android-library",
];
const MULTIPLATFORM_PLUGINS: &[&str] =
    &["org.jetbrains.kotlin.multiplatform", "kotlin-multiplatform"];
/// It has no variants, and names of its own for tasks and source sets.
const MULTIPLATFORM_ANDROID_PLUGIN: &str = "com.android.kotlin.multiplatform.library";

pub struct Module {
    pub place: Place,
    pub scripts: Scripts,
    kind: Kind,
    variants: Variants,
}

enum Kind {
    Jvm,
    Android,
    Multiplatform {
        /// The name of its JVM target.
        jvm: Option<String>,
        android: Option<AndroidTarget>,
    },
}

#[derive(Clone, Copy)]
enum AndroidTarget {
    WithVariants,
    Single,
}

/// What compiles a file for unit tests.
#[derive(Debug, PartialEq)]
pub enum Target {
    Jvm,
    /// With its variant, such as `FreeDebug`.
    Android(String),
    MultiplatformJvm(String),
    MultiplatformAndroid,
}

impl Target {
    pub fn unit_task(&self) -> String {
        match self {
            Self::Jvm => "test".to_owned(),
            Self::Android(variant) => format!("test{variant}UnitTest"),
            Self::MultiplatformJvm(name) => format!("{name}Test"),
            Self::MultiplatformAndroid => "testAndroidHostTest".to_owned(),
        }
    }

    pub fn is_android(&self) -> bool {
        matches!(self, Self::Android(_) | Self::MultiplatformAndroid)
    }

    /// Only Android targets have one.
    pub fn device_task(&self) -> Option<String> {
        match self {
            Self::Android(variant) => Some(format!("connected{variant}AndroidTest")),
            Self::MultiplatformAndroid => Some("connectedAndroidDeviceTest".to_owned()),
            Self::Jvm | Self::MultiplatformJvm(_) => None,
        }
    }
}

impl Module {
    pub fn new(files: &Snapshot, place: Place, scripts: Scripts) -> Result<Self> {
        let applies = |ids: &[&str]| ids.iter().any(|id| scripts.plugins.contains(*id));
        let has = |prefix: &str| has_files(files, &format!("{}{prefix}", place.folder));
        // Where a plugin comes from outside the repository, only its traces show.
        let is_android = applies(ANDROID_PLUGINS)
            || pattern!(r"(?m)^android *\{").is_match(&scripts.own)
            || has("src/main/AndroidManifest.xml")?;
        let kind = if applies(MULTIPLATFORM_PLUGINS) || has("src/commonMain/")? {
            let jvm = pattern!(r#"\bjvm *(?:\( *"(\w+)"|\( *\)|\{)"#).captures(&scripts.own);
            let jvm = jvm.map(|found| found.get(1).map_or("jvm", |name| name.as_str()).to_owned());
            let android = if applies(&[MULTIPLATFORM_ANDROID_PLUGIN]) {
                Some(AndroidTarget::Single)
            } else {
                (is_android || has("src/androidMain/")?).then_some(AndroidTarget::WithVariants)
            };
            Kind::Multiplatform { jvm: jvm.or(has("src/jvm")?.then(|| "jvm".to_owned())), android }
        } else if is_android {
            Kind::Android
        } else {
            Kind::Jvm
        };
        Ok(Self { variants: Variants::read(&scripts), place, scripts, kind })
    }

    /// What compiles the file at `path`, and the crash's file `site` too where it can.
    /// There is none for code that runs on no JVM.
    pub fn target(&self, path: &str, site: &str) -> Option<Target> {
        let sets = [source_set(path), source_set(site)];
        let variant = || Target::Android(self.variants.covering(&sets));
        let Kind::Multiplatform { jvm, android } = &self.kind else {
            return Some(if matches!(self.kind, Kind::Android) { variant() } else { Target::Jvm });
        };
        let android = android.map(|android| match android {
            AndroidTarget::WithVariants => variant(),
            AndroidTarget::Single => Target::MultiplatformAndroid,
        });
        if pattern!("^(ios|apple|macos|tvos|watchos|native|linux|mingw|js|wasm|web)[A-Z]")
            .is_match(sets[0])
        {
            return None;
        }
        let is_android = |set: &str| set.starts_with("android");
        let wants_android =
            is_android(sets[0]) || (sets[0].starts_with("common") && is_android(sets[1]));
        let jvm = jvm.clone().map(Target::MultiplatformJvm);
        if wants_android { android.or(jvm) } else { jvm.or(android) }
    }

    pub fn flavours(&self) -> Vec<String> {
        self.variants.flavours()
    }

    pub fn device_test_folder(&self) -> Option<String> {
        let set = match self.kind {
            Kind::Android => "androidTest",
            Kind::Multiplatform { android: Some(AndroidTarget::WithVariants), .. } => {
                "androidInstrumentedTest"
            }
            Kind::Multiplatform { android: Some(AndroidTarget::Single), .. } => "androidDeviceTest",
            _ => return None,
        };
        Some(self.moved_sources(set).unwrap_or_else(|| format!("{}src/{set}/", self.place.folder)))
    }

    /// Also for a variant's own, as in `src/androidTestFree`.
    pub fn is_device_test(&self, path: &str) -> bool {
        self.device_test_folder()
            .is_some_and(|folder| path.starts_with(folder.trim_end_matches('/')))
    }

    /// The root of the test sources that can see the file at `path`.
    pub fn test_folder(&self, files: &Snapshot, path: &str) -> Result<String> {
        let (folder, set) = (&self.place.folder, source_set(path));
        let tests = match (&self.kind, self.target(path, path)) {
            // In `src/test` it would stop the other variants' tests from compiling.
            (Kind::Android, _) if self.variants.is_partial(set) => {
                format!("test{}", capitalised(set))
            }
            (Kind::Jvm | Kind::Android, _) => "test".to_owned(),
            (_, Some(Target::MultiplatformAndroid)) if set == "androidMain" => {
                "androidHostTest".to_owned()
            }
            (_, Some(Target::Android(_))) if set.starts_with("android") => {
                "androidUnitTest".to_owned()
            }
            (_, Some(Target::MultiplatformJvm(name))) if set != "commonMain" => {
                format!("{name}Test")
            }
            _ => "commonTest".to_owned(),
        };
        if let Some(moved) = self.moved_sources(&tests) {
            return Ok(moved);
        }
        let is_multiplatform = matches!(self.kind, Kind::Multiplatform { .. });
        let is_under_kotlin = path.starts_with(&format!("{folder}src/{set}/kotlin/"));
        let languages = if is_multiplatform || is_under_kotlin {
            ["kotlin", "java"]
        } else {
            ["java", "kotlin"]
        };
        let [usual, other] = languages.map(|language| format!("{folder}src/{tests}/{language}/"));
        let is_other = !has_files(files, &usual)? && has_files(files, &other)?;
        Ok(if is_other { other } else { usual })
    }

    /// The folder that the scripts put in place of a source set's usual one.
    fn moved_sources(&self, set: &str) -> Option<String> {
        let opening = pattern!(r#"\b(\w*[tT]est\w*)(?:"[)\]])? *([{.])"#);
        let replaces =
            pattern!(r"\b(?:java|kotlin)\s*[.{]\s*(?:srcDirs *=|setSrcDirs)|\bsetRoot\b");
        let text = &self.scripts.own;
        let blocks = script::blocks(text, pattern!(r#"\b(\w*[tT]est\w*)(?:"[)\]])? *\{"#));
        let lines = text.lines().filter_map(|line| Some((opening.captures(line)?, line)));
        blocks.into_iter().chain(lines).filter(|(head, _)| &head[1] == set).find_map(|(_, body)| {
            let (how, folders) = script::statements(body, replaces).into_iter().next()?;
            let first = format!("\"{}\"", script::strings(folders).next()?);
            let folder = script::folder_in(&first, &self.place.folder, &self.place.build)?;
            Some(if &how[0] == "setRoot" { folder + "java/" } else { folder })
        })
    }
}

/// `free`, for `app/src/free/java/A.java`.
fn source_set(path: &str) -> &str {
    let names: Vec<&str> = path.split('/').collect();
    let usual = names.windows(3).find(|names| matches!(names, ["src", _, "java" | "kotlin"]));
    usual.or(names.windows(3).find(|names| names[0] == "src")).map_or("", |names| names[1])
}

fn has_files(files: &Snapshot, prefix: &str) -> Result<bool> {
    Ok(files.paths()?.any(|path| path.starts_with(prefix)))
}
