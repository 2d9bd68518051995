//! What can still be checked of a patch when no test shows the crash.

use std::collections::BTreeMap;

use anyhow::Result;
use crashlane_schema::{Gate, Proof, TestId, Triage, Verdict};

use crate::{
    Change, Prover, Refusal, TestRun, existing_tests,
    fixed::check_fixed,
    gates::{Gates, SOUND},
    process::End,
    runner::{Runner, Selection},
    soundness,
    source::tests::TestSource,
};

/// No compiler accepts a source file that ends in this.
const SYNTAX_ERROR: &[u8] = b"\n) crashlane checks that this file is compiled (\n";

/// Reads a patch that cannot be built here, for the reason `why`.
pub fn inspect(change: &Change, triage: &Triage, why: &str) -> Result<Result<Proof, Refusal>> {
    let refusal = faults(change, triage, None, None)?.or_else(|| soundness::unreadable(change));
    if let Some(reason) = refusal {
        return Ok(Err(reason.into()));
    }
    let mut gates = Gates::default();
    gates.pass(Gate::Sound, format!("{SOUND} This comes from reading it alone."));
    Ok(Ok(Proof {
        reasons: vec![format!("It was never compiled or run: {why}")],
        cautions: soundness::cautions(change),
        ..gates.conclude(Verdict::Skipped, false)
    }))
}

impl Prover<'_> {
    /// Why the crash's module cannot be built here even with no patch, if it cannot.
    pub async fn why_unbuildable(&self) -> Result<Option<String>> {
        let paths = [self.site.path.as_str()];
        let modules = Selection::ModulesOf(&paths);
        let has_tests = self.rig.has_tests_for(self.target, &self.site.path)?;
        let cause = if has_tests {
            self.run_baseline(&modules).await?.err().map(|broken| broken.cause)
        } else {
            let builds = |run: &TestRun| run.end == End::Exited(0);
            let run = self.bench(self.target.clone()).run_until(&modules, builds).await?;
            (!builds(&run)).then(|| "the runner does not succeed".to_owned())
        };
        let Some(cause) = cause else { return Ok(None) };
        let broken = format!("The build or tests fail even without a patch: {cause}.");
        Ok(Some(self.missing_tool()?.unwrap_or(broken)))
    }

    /// After a failed build: says so if the build tool is not installed, and would not download.
    pub fn missing_tool(&self) -> Result<Option<String>> {
        let Some(downloads) = self.rig.runner.downloads() else { return Ok(None) };
        let modules = Selection::ModulesOf(&[self.site.path.as_str()]);
        let tool = self.rig.runner.invocation(&modules, self.target)?.program;
        let is_missing = downloads.command_for_tool(self.target)?.is_some()
            && self.rig.toolchain.program(&tool).is_none();
        let why = format!("no toolchain here: {tool} is not on PATH, and could not be downloaded");
        Ok(is_missing.then_some(why))
    }

    /// Builds a patch and runs the existing tests. `why` says what became of the reproduction,
    /// and `flaky` is a test in the change that crashed in some runs only.
    pub async fn build(
        &self,
        change: &Change,
        flaky: Option<&TestId>,
        why: &str,
    ) -> Result<Result<Proof, Refusal>> {
        let test = flaky.map(|id| TestSource::find(change, id)).transpose()?.flatten();
        if let Some(reason) = faults(change, self.triage, Some(&*self.rig.runner), test.as_ref())? {
            return Ok(Err(reason.into()));
        }
        let mut gates = Gates::default();
        let verdict = if test.is_some() { Verdict::Flaky } else { Verdict::NotReproduced };
        gates.fail(verdict, why.to_owned());
        if let Some(test) = &test {
            let mut fixed = self.bench(change.after.clone());
            if let Err(refusal) = check_fixed(&mut fixed, change, test, &[], &[]).await? {
                return Ok(Err(refusal));
            }
            gates.pass(Gate::Ran, format!("{} is named in a fresh report.", test.id));
            let luck = "It passes with the fix, but it sometimes passed without it too.";
            gates.note(Gate::Fixed, luck.to_owned());
        }

        tracing::info!("building the patch and running the existing tests");
        let paths = self.touched(change, test.as_ref());
        let modules = Selection::ModulesOf(&paths);
        let mut patched = self.bench(change.app_alone()?);
        let (usual, tested) = match self.run_baseline(&modules).await? {
            Ok(before) => match existing_tests::compare(&before, patched, &modules).await? {
                Ok(detail) => (before, Some(detail)),
                Err(refusal) => return Ok(Err(refusal)),
            },
            Err(_) => {
                let run = patched.run(&modules).await?;
                drop(patched);
                if run.end != End::Exited(0) {
                    let output = run.words_on(run.cases.iter());
                    return Ok(Err(Refusal { reason: "The build fails.".to_owned(), output }));
                }
                (run, None)
            }
        };
        if let Some(reason) = soundness::unreadable(change) {
            return Ok(Err(reason.into()));
        }
        let unbuilt = self.first_unbuilt(change, &modules, &usual, None).await?;
        let built = match (&unbuilt, change.app_files().any(|file| file.is_source())) {
            (Some(path), _) => format!("The tests' build does not compile {path}."),
            (None, true) => "It compiles.".to_owned(),
            (None, false) => "It changes no source file.".to_owned(),
        };
        match tested {
            Some(detail) if unbuilt.is_none() => {
                gates.pass(Gate::NothingBroke, format!("{built} {detail}"));
            }
            Some(_) => gates.note(Gate::NothingBroke, built),
            None => gates.note(Gate::NothingBroke, format!("{built} No existing test passed.")),
        }
        gates.pass(Gate::Sound, SOUND.to_owned());
        let verdict = if unbuilt.is_some() { Verdict::Skipped } else { verdict };
        let proof = gates.conclude(verdict, self.is_sandboxed());
        Ok(Ok(Proof {
            cautions: soundness::cautions(change),
            scope: self.rig.scope.clone(),
            ..proof
        }))
    }

    /// A changed source in which a syntax error goes unnoticed, such as one of another flavour.
    /// With no test through it, nothing else shows that a compiler saw it. One ran through `tested`.
    pub(crate) async fn first_unbuilt(
        &self,
        change: &Change,
        modules: &Selection<'_>,
        usual: &TestRun,
        tested: Option<&str>,
    ) -> Result<Option<String>> {
        let patched = change.app_alone()?;
        let sources = change.app_files().filter(|file| file.is_source()).map(|file| file.path());
        for path in sources.filter(|&path| Some(path) != tested) {
            let Some(bytes) = patched.read(path)? else { continue };
            let spoilt = BTreeMap::from([(path.to_owned(), [&bytes[..], SYNTAX_ERROR].concat())]);
            let run = self.bench(patched.with_files(&spoilt)?).run(modules).await?;
            if run.end == usual.end && run.cases.len() == usual.cases.len() {
                return Ok(Some(path.to_owned()));
            }
        }
        Ok(None)
    }
}

pub(crate) fn faults(
    change: &Change,
    triage: &Triage,
    runner: Option<&dyn Runner>,
    test: Option<&TestSource>,
) -> Result<Option<String>> {
    let site = triage.focus().map_or("", |site| &site.path);
    let exception = triage.crash.app_exception();
    let mut faults = soundness::unproven_faults(change, runner, (site, exception), test)?;
    let others = change.test_files().filter(|file| test.is_none_or(|it| it.path != file.path()));
    faults.extend(others.map(|file| {
        format!("{} is a test, and one that never showed the crash would mislead.", file.path())
    }));
    if !soundness::changes_app(change) {
        faults.push("The change leaves the app's code as it was.".to_owned());
    }
    Ok((!faults.is_empty()).then(|| faults.join(" ")))
}
