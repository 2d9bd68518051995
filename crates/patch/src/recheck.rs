//! Carries a fix to a newer target, and checks it there as far as it was checked before.

use anyhow::Result;
use crashlane_checkout::Snapshot;
use crashlane_proof::Change;
use crashlane_schema::{CommitId, Fix, Repro, Triage};

use crate::Check;

/// `fix` was made on `old`, and `triage` is its crash on `new`. The error says what stood in the way.
pub async fn recheck(
    fix: &Fix,
    check: Check<'_>,
    (triage, repro): (&Triage, &Repro),
    (old, new): (&CommitId, &Snapshot),
) -> Result<Result<Fix, String>> {
    let before = new.repo().snapshot(old)?;
    let Some(files) = new.picked(&before, &before.apply(&fix.diff)?, old)? else {
        return Ok(Err("The fix conflicts with it.".to_owned()));
    };
    let (change, test) = (Change::between(new, &files)?, fix.regression_test.as_ref());
    let checked = match (check, test.filter(|_| fix.proof.verdict.passed())) {
        (Check::Build(prover), Some(test)) => {
            let proof = prover.prove(&change, test, &fix.guard_tests).await?.proof;
            if proof.verdict.passed() { Ok(proof) } else { Err(proof.reasons.join(" ")) }
        }
        (Check::Read(why), Some(_)) => Err(format!("It cannot be proven again: {why}")),
        (Check::Build(prover), None) if prover.why_unbuildable().await?.is_none() => {
            prover.build(&change, test, &repro.reason).await?.map_err(|refusal| refusal.reason)
        }
        (check, None) => {
            let why =
                if let Check::Read(why) = check { why } else { "The build fails without it." };
            crashlane_proof::inspect(&change, triage, why)?.map_err(|refusal| refusal.reason)
        }
    };
    let (diff, files) = (change.diff()?, change.files().cloned().collect());
    Ok(checked.map(|proof| Fix { diff, files, proof, ..fix.clone() }))
}
