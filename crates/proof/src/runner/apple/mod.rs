//! Swift and Objective-C: `swift test` for a package, and `xcodebuild` for the rest.

mod apps;
mod dependencies;
mod names;
mod openstep;
mod package;
mod project;
mod scheme;
mod simulator;
mod swiftpm;
#[cfg(test)]
mod tests;
mod transcript;
mod xcode;
mod xcode_plan;
mod xcresult;

use std::{
    collections::BTreeSet,
    env, fs,
    path::{Path, PathBuf},
};

use anyhow::Result;
use crashlane_checkout::{Snapshot, file_name};
use crashlane_schema::TestHome;

use super::{Invocation, Runner};
use crate::{
    RunnerKind, TestRun, TestSettings, Unavailable,
    process::End,
    site::Site,
    toolchain::{Toolchain, on_path},
};
pub use apps::apps;
use package::Package;
use swiftpm::SwiftPm;
pub use transcript::DIED;
use xcode::Xcode;
use xcode_plan::Plan;

/// Without these the backtracer lists every thread, and may wait for a key.
const BACKTRACE: &str = "enable=yes,interactive=no,color=no,threads=crashed,registers=none";

pub fn is_source(path: &str) -> bool {
    [".swift", ".m", ".mm"].iter().any(|extension| path.ends_with(extension))
}

/// The runner for the file at `path`, with its tools added to `toolchain`.
pub fn choose(
    settings: &TestSettings,
    toolchain: &mut Toolchain,
    files: &Snapshot,
    path: &str,
) -> Result<Result<Box<dyn Runner>, Unavailable>> {
    equip(toolchain);
    let has = |tool| toolchain.program(tool).is_some();
    let lacking =
        |what: &str| Ok(Err(Unavailable(format!("no toolchain here: {path} needs {what}"))));
    if !has("swift") && !has("xcodebuild") {
        return lacking("Swift or Xcode, and neither is installed");
    }
    Ok(Ok(match detect(settings, files, path)? {
        Ok(Build::SwiftPm(_)) if !has("swift") => return lacking("Swift 6 or later on PATH"),
        Ok(Build::Xcode(_)) if !has("xcodebuild") => return lacking("Xcode 16 or later"),
        Ok(Build::SwiftPm(runner)) => Box::new(runner.with_dependencies(files)?),
        Ok(Build::Xcode(plan)) => Box::new(Xcode::new(plan, files)?),
        Err(cause) => return Ok(Err(Unavailable(format!("no test runner: {cause}")))),
    }))
}

fn equip(toolchain: &mut Toolchain) {
    // `swift` is often a link to a program that acts on the name it is called by.
    for program in ["swift", "xcodebuild", "xcrun"].into_iter().filter_map(on_path) {
        toolchain.admit(&program);
    }
    let chosen =
        toolchain.env.get("DEVELOPER_DIR").cloned().or_else(|| env::var_os("DEVELOPER_DIR"));
    let selected = || fs::read_link("/var/db/xcode_select_link").ok();
    let default = || Path::new("/Applications/Xcode.app").canonicalize().ok();
    if let Some(folder) = chosen.map(PathBuf::from).or_else(selected).or_else(default) {
        let app = folder.ancestors().find(|it| it.extension().is_some_and(|end| end == "app"));
        toolchain.readable.push(app.unwrap_or(&folder).to_owned());
        toolchain.env.insert("DEVELOPER_DIR".to_owned(), folder.into());
    }
    toolchain.env.entry("SWIFT_BACKTRACE".to_owned()).or_insert_with(|| BACKTRACE.into());
}

enum Build {
    SwiftPm(SwiftPm),
    Xcode(Plan),
}

/// A package with tests of its own comes first, since the sandbox can hold `swift test`.
fn detect(settings: &TestSettings, files: &Snapshot, path: &str) -> Result<Result<Build, String>> {
    let package = match &settings.package {
        Some(folder) => match Package::read(files, &as_folder(folder))? {
            None => {
                return Ok(Err(format!("`package` names {folder}, which has no Package.swift")));
            }
            package => package,
        },
        None if settings.workspace.is_some() || settings.project.is_some() => None,
        None => Package::holding(files, path)?,
    };
    let wants_xcode = settings.scheme.is_some() || settings.destination.is_some();
    let test_target = settings.test_target.clone();
    let by_swiftpm = |package: Package| Build::SwiftPm(SwiftPm::new(package.root, test_target));
    Ok(match (settings.runner, package) {
        (Some(RunnerKind::Swiftpm), Some(package)) => Ok(by_swiftpm(package)),
        (Some(RunnerKind::Swiftpm), None) => Err(format!(
            "no Swift package holds {path}. Set `package` in the app's `tests` table to its folder"
        )),
        (_, Some(package)) if settings.package.is_none() && !package.has_tests() => {
            Plan::of_project(settings, files, path)?.map(Build::Xcode).or(Ok(by_swiftpm(package)))
        }
        (None, Some(package)) if !wants_xcode && !package.needs_simulator(files)? => {
            Ok(by_swiftpm(package))
        }
        (_, Some(package)) => {
            let of_project = Plan::of_project(settings, files, path)?.ok();
            // A project may list the package's sources as its own.
            let own = of_project.filter(|plan| plan.compiles_source && settings.package.is_none());
            Ok(Build::Xcode(own.unwrap_or_else(|| Plan::of_package(settings, &package))))
        }
        (_, None) => Plan::of_project(settings, files, path)?.map(Build::Xcode),
    })
}

/// A target of a package or project, by the sources that it compiles.
#[derive(Clone, Debug, Default)]
struct Target {
    name: String,
    is_test: bool,
    /// The names of the targets that it depends on.
    needs: Vec<String>,
    /// Folders, ending in `/`, whose every source it compiles.
    folders: Vec<String>,
    /// Files and folders within them that it leaves out.
    excluded: Vec<String>,
    /// Files that it lists one by one.
    files: BTreeSet<String>,
}

impl Target {
    fn compiles(&self, path: &str) -> bool {
        let is_left_out = |entry: &String| path == entry || path.starts_with(&as_folder(entry));
        self.files.contains(path)
            || (self.folders.iter().any(|folder| path.starts_with(folder))
                && !self.excluded.iter().any(is_left_out))
    }

    /// The name as Swift spells it.
    fn module(&self) -> String {
        self.name.replace(|c: char| !c.is_alphanumeric(), "_")
    }

    fn home(&self, files: &Snapshot) -> Result<Option<TestHome>> {
        let sources: Vec<&str> =
            files.paths()?.filter(|path| is_source(path) && self.compiles(path)).collect();
        let (mut frameworks, mut holding_tests) = (BTreeSet::new(), Vec::new());
        for &path in &sources {
            let text = files.text(path)?.unwrap_or_default();
            let xctest = if path.ends_with(".swift") { "XCTest" } else { "XCTest (Objective-C)" };
            let used = [("XCTest", xctest), ("import Testing", "Swift Testing")];
            let used: Vec<_> = used.into_iter().filter(|(sign, _)| text.contains(sign)).collect();
            holding_tests.extend(used.first().map(|_| path.to_owned()));
            frameworks.extend(used.into_iter().map(|(_, name)| name.to_owned()));
        }
        let frameworks = Vec::from_iter(frameworks);
        if let Some(folder) = self.folders.first() {
            return Ok(Some(TestHome { folder: folder.clone(), compiled_files: None, frameworks }));
        }
        let holds_all = |folder: &&str| holding_tests.iter().all(|path| path.starts_with(folder));
        let folder = holding_tests.first().and_then(|path| folders_above(path).find(holds_all));
        let Some(folder) = folder.map(str::to_owned) else { return Ok(None) };
        Ok(Some(TestHome { folder, compiled_files: Some(holding_tests), frameworks }))
    }
}

/// The test targets among `targets`, the likeliest to test the file at `path` first.
fn testers<'a>(targets: &[&'a Target], path: &str) -> Vec<&'a Target> {
    let owners = || targets.iter().filter(|target| target.compiles(path));
    let mut testers: Vec<&Target> = targets.iter().copied().filter(|it| it.is_test).collect();
    testers.sort_by_key(|tester| {
        (
            !tester.compiles(path),
            !owners().any(|owner| tester.name == format!("{}Tests", owner.name)),
            !owners().any(|owner| tester.needs.contains(&owner.name)),
            &tester.name,
        )
    });
    testers
}

/// Code that the build runs rather than ships.
fn is_build_code(path: &str) -> bool {
    let name = file_name(path);
    ["Package.swift", "Project.swift", "Workspace.swift"].contains(&name)
        || name.starts_with("Package@swift-")
}

fn command(folder: &str, program: &str, args: impl IntoIterator<Item: Into<String>>) -> Invocation {
    Invocation {
        folder: folder.to_owned(),
        program: program.to_owned(),
        args: args.into_iter().map(Into::into).collect(),
        reports: Vec::new(),
    }
}

/// What stands for a test in no target. A test of its name elsewhere must not run in its place.
fn not_compiled(path: &str) -> Invocation {
    command(
        "",
        "",
        [format!("The test target does not compile {path}. Move the test, or set `test_target`.")],
    )
}

/// The run that ends before any test, if `build` fails or `tests` is [`not_compiled`].
async fn failed_build(
    build: &Invocation,
    tests: &Invocation,
    site: &mut Site<'_>,
) -> Result<Option<TestRun>> {
    if tests.program.is_empty() {
        return Ok(Some(no_tests(End::Exited(0), tests.args.concat())));
    }
    let (end, console) = site.run(build).await?;
    Ok((end != End::Exited(0)).then(|| no_tests(end, console)))
}

fn no_tests(end: End, console: String) -> TestRun {
    TestRun { end, cases: Vec::new(), uncaught: Vec::new(), console }
}

/// The JSON that a tool printed, after any warnings.
fn json_in<T: serde::de::DeserializeOwned>(output: &str) -> serde_json::Result<T> {
    let start = if output.starts_with('{') { 0 } else { output.find("\n{").unwrap_or(0) };
    T::deserialize(&mut serde_json::Deserializer::from_str(&output[start..]))
}

/// Innermost first, each ending in `/`, and lastly the repository's root.
fn folders_above(path: &str) -> impl Iterator<Item = &str> {
    path.rmatch_indices('/').map(|(slash, _)| &path[..=slash]).chain([""])
}

/// `path` from `folder`, without `.` or `..`.
fn join(folder: &str, path: &str) -> String {
    let mut names = Vec::new();
    for name in folder.split('/').chain(path.split('/')) {
        match name {
            "" | "." => {}
            ".." if names.last().is_some_and(|&last| last != "..") => drop(names.pop()),
            name => names.push(name),
        }
    }
    names.join("/")
}

/// Empty, or ending in `/`.
fn as_folder(path: &str) -> String {
    let path = join("", path);
    if path.is_empty() { path } else { path + "/" }
}
