//! What can be checked, with no build, of a fix whose proof was made on another machine.

use anyhow::{Context, Result, bail, ensure};
use crashlane_checkout::Snapshot;
use crashlane_schema::{Caution, Fix, GateStatus, Triage};

use crate::{
    Change, RunnerKind, TestSettings,
    runner::{Runner, command::Command},
    soundness,
    source::{honesty, tests::TestSource},
    unproven,
};

/// An error unless `fix` applies to `target`, is sound, and says of itself what its diff shows.
pub fn audit(fix: &Fix, triage: &Triage, target: &Snapshot, tests: &TestSettings) -> Result<()> {
    // Of all runners, only a team's own command has files that the rules do not know by name.
    let command = (tests.runner_kind() == Some(RunnerKind::Command)).then(|| Command::new(tests));
    let command = command.transpose()?;
    let runner = command.as_ref().map(|command| command as &dyn Runner);
    let change = Change::between(target, &target.apply(&fix.diff)?)?;
    ensure!(change.files().eq(&fix.files), "its list of changed files is not its diff's");
    let find = |id| TestSource::find(&change, id)?.context("its diff lacks the test that it names");
    let test = fix.regression_test.as_ref().map(find).transpose()?;

    let (fault, cautions) = if fix.proof.verdict.passed() {
        let test = test.context("it is called proven, but has no test")?;
        let passed = fix.proof.gates.iter().filter(|gate| gate.status == GateStatus::Passed);
        ensure!(passed.count() == 5, "it is called proven, but did not pass five gates");
        let site = &triage.focus().context("the crash has no place in the code")?.path;
        let crash = (site.as_str(), triage.crash.app_exception());
        let fault = soundness::faults(&change, runner, crash, Some(&test))?.into_iter().next();
        ensure!(soundness::changes_app(&change), "it leaves the app's code as it was");
        (fault, read_cautions(&change, triage, &test))
    } else {
        (unproven::faults(&change, triage, runner, test.as_ref())?, soundness::cautions(&change))
    };
    if let Some(fault) = fault.or_else(|| soundness::unreadable(&change)) {
        bail!("it is unsound: {fault}");
    }
    for Caution { kind, .. } in cautions {
        let is_named = fix.proof.cautions.iter().any(|named| named.kind == kind);
        ensure!(is_named, "its proof leaves out the caution {kind}");
    }
    Ok(())
}

/// The cautions of a proven fix that come from reading it.
pub(crate) fn read_cautions(change: &Change, triage: &Triage, test: &TestSource) -> Vec<Caution> {
    let mut cautions = soundness::cautions(change);
    cautions.extend(soundness::off_stack(change, triage, test));
    cautions.extend(soundness::loose_assertion(triage, test));
    cautions.extend(honesty::reflection(change));
    cautions
}
