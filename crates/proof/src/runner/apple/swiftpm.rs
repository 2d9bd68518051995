//! `swift build --build-tests`, then `swift test`.

use anyhow::Result;
use async_trait::async_trait;
use crashlane_checkout::Snapshot;
use crashlane_schema::{TestHome, TestId};

use super::{
    command, dependencies::Dependencies, failed_build, is_build_code, names::Names, not_compiled,
    package::Package, transcript::Transcript,
};
use crate::{
    TestRun,
    downloads::Downloads,
    runner::{Invocation, Runner, Selection, Warmth},
    site::Site,
};

/// SwiftPM's own sandbox cannot start inside another.
const OPTIONS: [&str; 2] = ["--disable-sandbox", "--skip-update"];
const FILTER: &str = "--filter";

pub struct SwiftPm {
    /// The package's folder: empty, or ending in `/`.
    root: String,
    test_target: Option<String>,
    dependencies: Option<Dependencies>,
}

impl SwiftPm {
    pub fn new(root: String, test_target: Option<String>) -> Self {
        Self { root, test_target, dependencies: None }
    }

    pub fn with_dependencies(self, files: &Snapshot) -> Result<Self> {
        let resolve = ["package", "resolve", "--disable-sandbox", "--scratch-path"];
        let resolve = command(&self.root, "swift", resolve);
        let dependencies = Dependencies::new(files, format!("{}.build", self.root), resolve)?;
        Ok(Self { dependencies, ..self })
    }

    fn swift<'a>(&self, words: impl IntoIterator<Item = &'a str>) -> Invocation {
        command(&self.root, "swift", words.into_iter().chain(OPTIONS))
    }
}

#[async_trait(?Send)]
impl Runner for SwiftPm {
    fn invocation(&self, selection: &Selection<'_>, files: &Snapshot) -> Result<Invocation> {
        // One at a time, so that a crash belongs to the test that started last.
        let mut run = self.swift(["test", "--skip-build", "--no-parallel"]);
        if let Selection::Tests(tests) = selection {
            let package = Package::read(files, &self.root)?;
            for (test, path) in *tests {
                let tester = package.as_ref().and_then(|package| package.tester(None, path));
                match tester.filter(|target| target.compiles(path)) {
                    Some(target) => {
                        run.args.extend([FILTER.to_owned(), filter(&target.module(), test)]);
                    }
                    None => return Ok(not_compiled(path)),
                }
            }
        }
        Ok(run)
    }

    async fn run(&self, tests: &Invocation, site: &mut Site<'_>) -> Result<TestRun> {
        let build = self.swift(["build", "--build-tests", "-Xswiftc", "-disable-sandbox"]);
        if let Some(failed) = failed_build(&build, tests, site).await? {
            return Ok(failed);
        }
        let (end, console) = site.run_in_full(tests).await?;
        let transcript = Transcript::read(&console, end, &Names::of(site.files(), &self.root)?);
        Ok(transcript.into_run(tests.args.iter().any(|arg| arg == FILTER)))
    }

    fn warmth(&self) -> Warmth {
        Warmth::Outputs
    }

    fn downloads(&self) -> Option<&dyn Downloads> {
        self.dependencies.as_ref().map(|dependencies| dependencies as _)
    }

    fn test_home(&self, files: &Snapshot, path: &str) -> Result<Option<TestHome>> {
        let package = Package::read(files, &self.root)?;
        let tester = package.as_ref().and_then(|it| it.tester(self.test_target.as_deref(), path));
        tester.map_or(Ok(None), |it| it.home(files))
    }

    fn module_of(&self, _: &Snapshot, _: &str) -> Result<String> {
        Ok(self.root.clone())
    }

    fn owns(&self, path: &str, _: &Snapshot) -> Result<bool> {
        Ok(is_build_code(path) || path.starts_with(&format!("{}Plugins/", self.root)))
    }
}

/// A pattern for this test and none that only starts like it. XCTest's ids are
/// `Module.Class/test`, with no module in Objective-C, and Swift Testing's go on with `(…)/…`.
fn filter(module: &str, test: &TestId) -> String {
    let class = regex::escape(&test.class().replace('$', "/"));
    let method = test.method().map(|name| format!(r"`?{}`?(\(|$)", regex::escape(name)));
    format!(r"^({module}\.)?{class}/{}", method.unwrap_or_default())
}
