//! Holds a patch to the tests of the real fix. Both are changes to the prover's target.

use anyhow::Result;
use crashlane_checkout::{Snapshot, file_name, file_stem, is_test_path, syntax::SourceFile};
use crashlane_schema::{
    Frame, Hindsight,
    HindsightResult::{CannotTell, Fail, Pass, StillCrashes},
    Stack, TestId,
};
use crashlane_trace::jvm;

use crate::{
    Change, Outcome, Prover, TestRun, existing_tests,
    prover::is_assertion,
    runner::{Selection, apple},
    source::tests::{TestSource, test_methods},
};

impl Prover<'_> {
    /// Whether the tests of `real` pass on the app's code of `ours`. They are the `named` ones, or
    /// else those that it adds or changes. At least one must fail before it and pass with it.
    pub async fn real_tests(
        &self,
        real: &Change,
        ours: &Change,
        named: &[TestId],
    ) -> Result<Hindsight> {
        let tests = match named {
            [] => changed_tests(real),
            named => match locate(real, named)? {
                Ok(tests) => tests,
                Err(unknown) => return Ok(unknown),
            },
        };
        if tests.is_empty() {
            return Ok(CannotTell.because("The real fix adds or changes no test."));
        }
        let with_tests = |app: &Snapshot| {
            app.with_paths_from(&real.after, real.test_files().map(|file| file.path()))
        };

        tracing::info!("running the real fix's tests with it, without it, and with the patch");
        let fixed = self.run_once(real.after.clone(), &tests).await?;
        let ids = tests.iter().map(|(id, _)| id);
        let passing: Vec<&TestId> = ids.filter(|id| self.passes(&fixed, id)).collect();
        if passing.is_empty() || (!named.is_empty() && passing.len() < tests.len()) {
            let id = tests.iter().map(|(id, _)| id).find(|id| !passing.contains(id));
            let account = id.map(|id| account(&fixed, id)).unwrap_or_default();
            return Ok(CannotTell.because(format!("Even with the real fix, {account}")));
        }
        let before = self.run_once(with_tests(&real.before)?, &tests).await?;
        if before.outcome(passing[0]) == Outcome::NoReport {
            return Ok(CannotTell.because(
                "The real fix's tests leave no report without it, as when they need API that it adds.",
            ));
        }
        let has_failed =
            |id: &&TestId| matches!(before.outcome(id), Outcome::Failed | Outcome::TimedOut { .. });
        if !passing.iter().any(has_failed) && !self.is_crash(&before.uncaught) {
            return Ok(CannotTell.because("None of the real fix's tests fails without it."));
        }

        let patched = self.run_once(with_tests(&ours.app_alone()?)?, &tests).await?;
        let failing = || passing.iter().filter(|id| !self.passes(&patched, id));
        Ok(match (failing().find(|id| self.crashes(&patched, id)), failing().next()) {
            (Some(id), _) => StillCrashes.because(account(&patched, id)),
            (None, Some(id)) => Fail.because(account(&patched, id)),
            (None, None) => {
                let names: Vec<&str> = passing.iter().map(|id| id.as_str()).collect();
                Pass.because(format!("Passed: {}.", names.join(", ")))
            }
        })
    }

    /// Whether the target's own tests that pass with `real` also pass with `ours`. They are the
    /// `named` ones, or else all in the modules that `ours` touches.
    pub async fn real_guards(
        &self,
        real: &Change,
        ours: &Change,
        named: &[TestId],
    ) -> Result<Hindsight> {
        let tests = match locate(real, named)? {
            Ok(tests) => tests,
            Err(unknown) => return Ok(unknown),
        };
        let paths = self.touched(ours, None);
        let selection =
            if tests.is_empty() { Selection::ModulesOf(&paths) } else { Selection::Tests(&tests) };
        tracing::info!("running the guard tests with the real fix, and with the patch");
        let fixed = existing_tests::baseline(self.bench(real.app_alone()?), &selection).await?;
        let fixed = match fixed {
            Ok(run) => run,
            Err(broken) => {
                let why = format!("They show nothing with the real fix: {}.", broken.cause);
                return Ok(CannotTell.because(why));
            }
        };
        let patched = self.bench(ours.app_alone()?);
        Ok(match existing_tests::compare(&fixed, patched, &selection).await? {
            Ok(_) => Pass.because("Each that passes with the real fix passes with the patch."),
            Err(refusal) => Fail.because(refusal.reason),
        })
    }

    async fn run_once(&self, files: Snapshot, tests: &[(TestId, String)]) -> Result<TestRun> {
        // A run with no report may be the machine's fault, so the journal must not keep it.
        self.bench(files).run_until(&Selection::Tests(tests), |run| !run.cases.is_empty()).await
    }

    fn passes(&self, run: &TestRun, id: &TestId) -> bool {
        run.outcome(id) == Outcome::Passed && !self.is_crash(&run.uncaught)
    }

    /// Wherever the app raises it: a crash that the patch only moved is still there.
    fn crashes(&self, run: &TestRun, id: &TestId) -> bool {
        let shows_it = |trace: &str| {
            if apple::is_source(&self.site.path) {
                return !is_assertion(trace);
            }
            let mut traces = jvm::parse(trace).unwrap_or_default().into_iter();
            traces.any(|trace| self.is_crash(&trace.stacks) || self.is_crash(&trace.suppressed))
        };
        self.is_crash(&run.uncaught)
            || run.cases_of(id).filter_map(|case| case.trace()).any(shows_it)
    }

    fn is_crash(&self, stacks: &[Stack]) -> bool {
        let crash = &self.triage.crash;
        let reported = crash.app_exception().or(crash.exception_type.as_deref());
        // A test that meets another result than it expects can throw the same type by itself.
        let is_the_apps = |frame: &Frame| {
            let mut paths = self.target.paths().into_iter().flatten();
            paths.any(|path| Some(file_name(path)) == frame.file.as_deref() && !is_test_path(path))
        };
        reported.is_some()
            && stacks.iter().any(|stack| {
                stack.exception_type.as_deref() == reported && stack.frames.iter().any(is_the_apps)
            })
    }
}

/// The methods that are new or differ; or, where only their data or helpers do, their classes.
fn changed_tests(real: &Change) -> Vec<(TestId, String)> {
    fn texts(source: Option<&SourceFile>) -> Vec<(TestId, Vec<&str>)> {
        let Some(source) = source else { return Vec::new() };
        let methods = test_methods(source).into_iter();
        methods.map(|(id, method)| (id, source.tokens(method.node))).collect()
    }
    let mut changed = Vec::new();
    for file in real.test_files() {
        let old = texts(file.old.as_ref());
        let new = texts(file.new.as_ref()).into_iter().filter(|test| !old.contains(test));
        changed.extend(new.map(|(id, _)| (id, file.path().to_owned())));
    }
    changed.dedup();
    if changed.is_empty() { real.test_classes() } else { changed }
}

/// Each test with its file.
fn locate(real: &Change, named: &[TestId]) -> Result<Result<Vec<(TestId, String)>, Hindsight>> {
    let mut tests = Vec::new();
    for id in named {
        // A class may inherit all its tests.
        let class = id.class().rsplit('.').next();
        let by_name = real.after.paths()?.find(|path| Some(file_stem(path)) == class);
        match TestSource::find(real, id)?.map(|found| found.path).or(by_name.map(str::to_owned)) {
            Some(path) => tests.push((id.clone(), path)),
            None => return Ok(Err(CannotTell.because(format!("The fix has no test {id}.")))),
        }
    }
    Ok(Ok(tests))
}

fn account(run: &TestRun, id: &TestId) -> String {
    let failure = run.cases_of(id).find_map(|case| case.trace()?.lines().next());
    match (run.outcome(id), failure) {
        (Outcome::Passed, _) => format!("{id} crashed another thread."),
        (_, Some(line)) => format!("{id} failed: {}", &line[..line.floor_char_boundary(300)]),
        (outcome, None) => format!("{id} {}.", outcome.describe()),
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use crashlane_checkout::Repo;
    use crashlane_schema::Target;
    use crashlane_store::Store;
    use crashlane_testkit::{git::TestRepo, samples};
    use serde_json::json;

    use super::*;
    use crate::Rig;

    const APP: &str = "src/main/java/Cart.java";
    const TEST: &str = "src/test/java/CartTest.java";

    /// The app's one word says how its tests end.
    const RUNNER: &str = r#"
        thrown() { printf '<failure>java.lang.%s\n\tat Cart.total(Cart.java:1)</failure>' "$1"; }
        case $(cat src/main/java/Cart.java) in
            crashes) grep -q newApi src/test/java/CartTest.java && exit 2
                     grep -q harmless src/test/java/CartTest.java || new=$(thrown NullPointerException) ;;
            moves) new=$(thrown NullPointerException) ;;
            differs) new=$(thrown AssertionError) ;;
            breaks) old=$(thrown AssertionError) ;;
        esac
        grep -q added src/test/java/CartTest.java &&
            new="<testcase classname='CartTest' name='added'>$new</testcase>" || new=
        echo "<testsuite><testcase classname='CartTest' name='old'>$old</testcase>$new</testsuite>" >report.xml"#;

    #[tokio::test]
    async fn a_patch_is_judged_only_by_tests_that_tell_the_real_fix_from_no_fix() {
        let test = |more: &str| format!("class CartTest {{ @Test void old() {{}} {more} }}");
        let repo = TestRepo::default();
        let commit = repo.write(APP, "crashes").write(TEST, test("")).commit("Start");
        let before = Repo::open(repo.path()).unwrap().snapshot(&commit).unwrap();
        let change = |app: &str, more: &str| {
            let files = [(APP.to_owned(), app.into()), (TEST.to_owned(), test(more).into())];
            Change::between(&before, &before.with_files(&BTreeMap::from(files)).unwrap()).unwrap()
        };
        let settings = json!({ "runner": "command", "command": ["sh", "-c", RUNNER],
            "reports": "report.xml", "timeout_seconds": 60 });
        let settings = serde_json::from_value(settings).unwrap();
        let sandbox = serde_json::from_value(json!({ "machine": "protected" })).unwrap();
        let rig = Rig::find(&settings, &sandbox, &[], &before, APP).unwrap().unwrap();
        let mut triage = samples::triage();
        triage.target = Some(Target { branch: None, commit });
        let journal = Store::in_memory().unwrap().journal(triage.key(), String::new());
        let prover = Prover::new(&rig, &journal, &triage, &before).unwrap();

        let added = "@Test void added() {}";
        for (real, real_test, ours, result, words) in [
            ("fixed", added, "also fixed", Pass, "CartTest#added"),
            ("fixed", added, "moves", StillCrashes, "NullPointerException"),
            ("fixed", added, "differs", Fail, "AssertionError"),
            ("fixed", "", "also fixed", CannotTell, "no test"),
            ("differs", added, "also fixed", CannotTell, "Even with the real fix"),
            ("fixed", "@Test void added() { harmless(); }", "moves", CannotTell, "fails without"),
            ("fixed", "@Test void added() { newApi(); }", "also fixed", CannotTell, "API"),
        ] {
            let (real, ours) = (change(real, real_test), change(ours, "@Test void own() {}"));
            let found = prover.real_tests(&real, &ours, &[]).await.unwrap();
            assert!(found.result == result && found.detail.contains(words), "{words}: {found:?}");
        }
        for (ours, result) in [("also fixed", Pass), ("breaks", Fail)] {
            let found = prover.real_guards(&change("fixed", added), &change(ours, ""), &[]).await;
            assert_eq!(found.unwrap().result, result);
        }
    }
}
