//! What can still be checked of a patch when no test shows the crash.

use anyhow::Result;
use crashlane_schema::{Gate, Proof, TestId, Triage, Verdict};

use crate::{
    Change, Prover, Refusal, existing_tests,
    fixed::check_fixed,
    gates::{Gates, SOUND},
    process::End,
    runner::{Runner, Selection},
    soundness,
    source::tests::TestSource,
};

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
        match self.run_baseline(&modules).await? {
            Ok(before) => match existing_tests::compare(&before, patched, &modules).await? {
                Ok(detail) => gates.pass(Gate::NothingBroke, format!("It compiles. {detail}")),
                Err(refusal) => return Ok(Err(refusal)),
            },
            // Repro has checked the baseline of a module that has tests, so this one has none.
            Err(_) => {
                let run = patched.run(&modules).await?;
                if run.end != End::Exited(0) {
                    let output = run.words_on(run.cases.iter());
                    return Ok(Err(Refusal { reason: "The build fails.".to_owned(), output }));
                }
                gates.note(Gate::NothingBroke, "It compiles, but no existing test ran.".to_owned());
            }
        }
        if let Some(reason) = soundness::unreadable(change) {
            return Ok(Err(reason.into()));
        }
        gates.pass(Gate::Sound, SOUND.to_owned());
        let proof = gates.conclude(verdict, self.is_sandboxed());
        Ok(Ok(Proof { cautions: soundness::cautions(change), ..proof }))
    }
}

fn faults(
    change: &Change,
    triage: &Triage,
    runner: Option<&dyn Runner>,
    test: Option<&TestSource>,
) -> Result<Option<String>> {
    let site = triage.focus().map_or("", |site| &site.path);
    let exception = triage.crash.app_stack().and_then(|stack| stack.exception_type.as_deref());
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
