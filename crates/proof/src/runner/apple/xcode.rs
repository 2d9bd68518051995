//! `xcodebuild build-for-testing`, then the tests, then their result bundle.

use std::fs;

use anyhow::Result;
use async_trait::async_trait;
use crashlane_checkout::Snapshot;
use crashlane_schema::{TestHome, TestId};

use super::{
    Target, as_folder, command,
    dependencies::Dependencies,
    failed_build, is_build_code, join, json_in,
    names::Names,
    no_tests, not_compiled,
    scheme::Scheme,
    transcript::Transcript,
    xcode_plan::{Container, Destination, MAC, Plan},
    xcresult,
};
use crate::{
    TestRun,
    downloads::Downloads,
    outcome::Case,
    process::End,
    runner::{Invocation, Runner, Selection, Warmth},
    site::Site,
};

/// Both lie in the checkout's root, so that no link can lead their removal elsewhere.
const DERIVED_DATA: &str = ".crashlane-derived-data";
const RESULTS: &str = ".crashlane.xcresult";
/// For one test, in seconds.
const ALLOWANCE: u64 = 120;
const ONLY: &str = "-only-testing:";

/// Xcode's own sandboxes cannot start inside another, and the tests need no team's certificate.
const BUILD_OPTIONS: [&str; 8] = [
    "-IDEPackageSupportDisableManifestSandbox=YES",
    "-IDEPackageSupportDisablePluginExecutionSandbox=YES",
    "-skipPackagePluginValidation",
    "-skipMacroValidation",
    "-skipPackageUpdates",
    "OTHER_SWIFT_FLAGS=$(inherited) -disable-sandbox",
    "ENABLE_USER_SCRIPT_SANDBOXING=NO",
    "CODE_SIGNING_ALLOWED=NO",
];

pub struct Xcode {
    pub plan: Plan,
    dependencies: Option<Dependencies>,
}

/// What only this machine can say.
struct Setup {
    scheme: Scheme,
    destination: String,
    /// The simulator's id, if it was chosen here.
    simulator: Option<String>,
}

impl Xcode {
    pub fn new(plan: Plan, files: &Snapshot) -> Result<Self> {
        let mut args = vec!["-resolvePackageDependencies", BUILD_OPTIONS[0]];
        args.extend(plan.container.options());
        args.extend(plan.scheme.iter().flat_map(|scheme| ["-scheme", &scheme.name]));
        args.push("-clonedSourcePackagesDirPath");
        let resolve = command(plan.folder(), "xcodebuild", args);
        let place = format!("{DERIVED_DATA}/SourcePackages");
        Ok(Self { dependencies: Dependencies::new(files, place, resolve)?, plan })
    }

    fn tool<'a>(&self, program: &str, args: impl IntoIterator<Item = &'a str>) -> Invocation {
        command(self.plan.folder(), program, args)
    }

    /// The way from where the tools start to `name` in the checkout's root.
    fn at_root(&self, name: &str) -> String {
        "../".repeat(self.plan.folder().matches('/').count()) + name
    }

    fn xcodebuild(&self, action: &str, setup: &Setup) -> Invocation {
        let derived_data = self.at_root(DERIVED_DATA);
        let mut args = [vec![action], self.plan.container.options()].concat();
        args.extend(["-scheme", &setup.scheme.name, "-destination", &setup.destination]);
        args.extend(setup.scheme.test_plan.iter().flat_map(|plan| ["-testPlan", plan]));
        args.extend(["-derivedDataPath", &derived_data]);
        self.tool("xcodebuild", args)
    }

    async fn set_up(&self, site: &mut Site<'_>) -> Result<Result<Setup, String>> {
        let scheme = match &self.plan.scheme {
            Some(scheme) => scheme.clone(),
            None => {
                let listing =
                    site.run_in_full(&self.tool("xcodebuild", ["-list", "-json"])).await?.1;
                match package_scheme(&listing) {
                    Some(name) => Scheme::named(&name),
                    None => return Ok(Err(format!("{listing}\nerror: no scheme. Set `scheme`."))),
                }
            }
        };
        let (destination, simulator) = match &self.plan.destination {
            Destination::Given(destination) => (destination.clone(), None),
            Destination::Bundle => (MAC.to_owned(), None),
            Destination::Simulator(platform) => {
                let list = self.tool("xcrun", ["simctl", "list", "devices", "available", "--json"]);
                let name = platform.name();
                let Some(id) = platform.simulator_in(&site.run_in_full(&list).await?.1) else {
                    let way_out = "Install one in Xcode, or set `destination`";
                    return Ok(Err(format!("error: this Mac has no {name} simulator. {way_out}.")));
                };
                (format!("platform={name} Simulator,id={id}"), Some(id))
            }
        };
        Ok(Ok(Setup { scheme, destination, simulator }))
    }

    /// `xcodebuild` has a service start the tests, outside any sandbox. `xctest` runs them itself.
    async fn run_bundle(
        &self,
        selection: &[String],
        setup: &Setup,
        names: &Names,
        site: &mut Site<'_>,
    ) -> Result<TestRun> {
        let target = self.plan.test_target.as_deref().unwrap_or_default();
        let bundle =
            format!("{DERIVED_DATA}/Build/Products/{}/{target}.xctest", setup.scheme.configuration);
        let module = Target { name: target.to_owned(), ..Target::default() }.module();
        let tests = selection.iter().filter_map(|only| Some(only.split_once('/')?.1));
        // A Swift class goes by its module, and an Objective-C class does not.
        let tests: Vec<String> = tests.map(|test| format!("{module}.{test},{test}")).collect();
        let chosen = if tests.is_empty() { "All".to_owned() } else { tests.join(",") };
        let run = self.tool("xcrun", ["xctest", "-XCTest", &chosen, &bundle]);
        let (end, console) = site.run_in_full(&run).await?;
        Ok(Transcript::read(&console, end, names).into_run(!tests.is_empty()))
    }

    async fn run_on_destination(
        &self,
        selection: &[String],
        setup: &Setup,
        names: &Names,
        site: &mut Site<'_>,
    ) -> Result<TestRun> {
        let stale = site.checkout().join(RESULTS);
        if stale.symlink_metadata().is_ok() {
            fs::remove_dir_all(&stale).or_else(|_| fs::remove_file(&stale))?;
        }
        let (results, allowance) = (self.at_root(RESULTS), ALLOWANCE.to_string());
        let options = [
            ["-resultBundlePath", &results],
            ["-parallel-testing-enabled", "NO"],
            ["-collect-test-diagnostics", "never"],
            ["-test-timeouts-enabled", "YES"],
            ["-maximum-test-execution-time-allowance", &allowance],
        ];
        let mut tests = self.xcodebuild("test-without-building", setup);
        tests.args.extend(options.as_flattened().iter().map(|&word| word.to_owned()));
        tests.args.extend_from_slice(selection);
        let (end, console) = site.run_in_full(&tests).await?;
        let mut run = Transcript::read(&console, end, names).into_run(true);
        if let (End::TimedOut { .. }, Some(id)) = (end, &setup.simulator) {
            // Its processes are not descendants of ours.
            site.run(&self.tool("xcrun", ["simctl", "shutdown", id])).await?;
            return Ok(run);
        }

        let read = ["xcresulttool", "get", "test-results", "tests", "--path", &results];
        let json = site.run_in_full(&self.tool("xcrun", read)).await?.1;
        let reported = xcresult::cases(&json).unwrap_or_else(|_| {
            let said = json.lines().next().unwrap_or_default();
            run.console +=
                &format!("\nNo readable result bundle; Xcode 16 or later is needed. {said}\n");
            Vec::new()
        });
        run.cases = xcresult::merge(reported, run.cases);
        let is_overdue = |trace: &str| trace.contains("exceeded execution time allowance");
        let are_chosen = selection.iter().any(|only| only.contains('/'));
        if are_chosen && run.cases.iter().filter_map(Case::trace).any(is_overdue) {
            run.end = End::TimedOut { seconds: ALLOWANCE };
        }
        Ok(run)
    }
}

#[async_trait(?Send)]
impl Runner for Xcode {
    /// Only the choice of tests: [`Self::run`] adds what depends on the machine.
    fn invocation(&self, selection: &Selection<'_>, files: &Snapshot) -> Result<Invocation> {
        let mut chosen = Vec::new();
        match selection {
            Selection::Tests(tests) => {
                for (test, path) in *tests {
                    match self.plan.tester(files, path)?.filter(|target| target.compiles(path)) {
                        Some(target) => chosen.push(identifier(&target.name, test, path, files)?),
                        None => return Ok(not_compiled(path)),
                    }
                }
            }
            Selection::ModulesOf(_) => chosen.extend(self.plan.test_target.clone()),
        }
        chosen.sort();
        chosen.dedup();
        Ok(command(self.plan.folder(), "xcodebuild", chosen.iter().map(|id| format!("{ONLY}{id}"))))
    }

    async fn run(&self, tests: &Invocation, site: &mut Site<'_>) -> Result<TestRun> {
        let setup = match self.set_up(site).await? {
            Ok(setup) => setup,
            Err(console) => return Ok(no_tests(End::Exited(1), console)),
        };
        let mut build = self.xcodebuild("build-for-testing", &setup);
        build.args.extend(BUILD_OPTIONS.map(String::from));
        if let Some(failed) = failed_build(&build, tests, site).await? {
            return Ok(failed);
        }
        let names = Names::of(site.files(), self.plan.folder())?;
        match self.plan.destination {
            Destination::Bundle => self.run_bundle(&tests.args, &setup, &names, site).await,
            _ => self.run_on_destination(&tests.args, &setup, &names, site).await,
        }
    }

    fn device(&self) -> Option<&str> {
        match &self.plan.destination {
            Destination::Bundle => None,
            Destination::Simulator(_) => Some("a simulator"),
            Destination::Given(given) if given == MAC => Some("a running Mac app"),
            Destination::Given(_) => Some("a simulator or device"),
        }
    }

    fn warmth(&self) -> Warmth {
        Warmth::Outputs
    }

    fn downloads(&self) -> Option<&dyn Downloads> {
        self.dependencies.as_ref().map(|dependencies| dependencies as _)
    }

    fn test_home(&self, files: &Snapshot, path: &str) -> Result<Option<TestHome>> {
        self.plan.tester(files, path)?.map_or(Ok(None), |target| target.home(files))
    }

    fn module_of(&self, _: &Snapshot, _: &str) -> Result<String> {
        Ok(match &self.plan.container {
            Container::Package(root) => root.clone(),
            Container::Project { path, .. } => as_folder(&join(path, "..")),
        })
    }

    fn owns(&self, path: &str, _: &Snapshot) -> Result<bool> {
        Ok(is_build_code(path))
    }
}

/// Swift Testing's functions are spelled differently from release to release, and a wrong
/// spelling runs nothing, so their whole suite is chosen.
fn identifier(target: &str, test: &TestId, path: &str, files: &Snapshot) -> Result<String> {
    let class = format!("{target}/{}", test.class().replace('$', "/"));
    let is_xctest = !files.text(path)?.unwrap_or_default().contains("@Test");
    Ok(match test.method().filter(|_| is_xctest) {
        Some(method) => format!("{class}/{method}"),
        None => class,
    })
}

/// A package with several products has its tests in the scheme `NAME-Package`.
fn package_scheme(listing: &str) -> Option<String> {
    let listing: serde_json::Value = json_in(listing).ok()?;
    let schemes = listing["workspace"]["schemes"].as_array()?.iter().filter_map(|it| it.as_str());
    schemes.min_by_key(|name| !name.ends_with("-Package")).map(str::to_owned)
}
