//! Fixes that no model writes: undoing a commit, and carrying the team's own fix to a release.

use anyhow::Result;
use crashlane_checkout::{Snapshot, file_name, is_test_path, syntax::Language};
use crashlane_proof::{Change, Prover};
use crashlane_schema::{
    Bucket, CommitId, Findings, Fix, Origin, Patch, PatchStatus, Proof, ReproTest, Risk, Target,
    Triage,
};

use crate::{Claims, needs_discussion, patched};

/// For a fresh regression, also tries undoing the suspect commit's part in it. A revert that passes
/// the gates is offered beside the model's fix, or in its place if there is none.
pub async fn with_revert(mut patch: Patch, prover: &Prover<'_>, test: &ReproTest) -> Result<Patch> {
    let triage = prover.triage;
    let suspect = triage.suspect_commits.first().filter(|_| triage.bucket == Bucket::Regression);
    let Some(commit) = suspect.map(|suspect| &suspect.commit) else { return Ok(patch) };
    let Some((before, after)) = around(prover.target, commit)? else { return Ok(patch) };

    tracing::info!("trying a revert of {}", commit.short());
    let parts = parts(&after, &before, triage)?;
    let with_test = prover.target.apply(&test.diff)?;
    let short = commit.short();
    // The whole commit is more than a crash calls for.
    match first_proven(prover, &with_test, test, &after, &parts[..2]).await? {
        Ok((_, change, proof)) => {
            let claims = Claims {
                summary: format!("Reverts the part of {short} that bears on the crash."),
                risk: Risk::Medium,
                risk_reason: format!("Whatever {short} meant to achieve there is lost."),
                rollback: format!("Reverting this restores {short}, and with it the crash."),
            };
            let fix = claims.about(&change, Origin::Revert { commit: commit.clone() }, proof)?;
            let fix = Fix { regression_test: Some(test.id.clone()), ..fix };
            patch.reason += &format!(" Reverting part of {short} passes all five gates.");
            match patch.fix {
                Some(_) => patch.revert = Some(Box::new(fix)),
                None => (patch.status, patch.fix) = (PatchStatus::Patched, Some(fix)),
            }
        }
        Err(why) => patch.reason += &format!(" A revert of {short} is not offered: {why}"),
    }
    Ok(patch)
}

/// The team asked for backports, so it is told why none could be tried.
pub fn no_backport(why: &str) -> Patch {
    needs_discussion(format!("No backport can be proven: {why}"), Findings::default())
}

/// Carries `commit`, which fixed the crash on `target`, to the branch that `release` judges.
pub async fn backport(
    release: &Prover<'_>,
    branch: &Target,
    target: &Snapshot,
    commit: &CommitId,
    test: &ReproTest,
) -> Result<Patch> {
    let (short, name) = (commit.short(), branch.branch.as_deref().unwrap_or("the release"));
    let refused = |why: &str| {
        let reason = format!("No backport of {short} to {name} is offered: {why}");
        Ok(needs_discussion(reason, Findings::default()))
    };
    let Some((before, after)) = around(target, commit)? else {
        return refused("It has no parent.");
    };
    let with_test = release.target.picked(target, &target.apply(&test.diff)?, release.head)?;
    let Some(with_test) = with_test else { return refused("The test conflicts with that branch.") };

    tracing::info!("trying a backport of {short} to {name}");
    // The team reviewed its fix as a whole, so that comes first.
    let mut parts = parts(&before, &after, release.triage)?;
    parts.reverse();
    let (part, change, proof) =
        match first_proven(release, &with_test, test, &before, &parts).await? {
            Ok(proven) => proven,
            Err(why) => return refused(&why),
        };
    let is_whole = part.changes_to(&after)?.iter().all(|file| is_test_path(&file.path));
    let rest = if is_whole { "" } else { " The rest of that commit is left out." };
    let claims = Claims {
        summary: format!("Carries the fix in {short} to {name}, with a test.{rest}"),
        risk: Risk::Medium,
        risk_reason: format!("{short} was written and reviewed against other code than {name}'s."),
        rollback: format!("Reverting this brings the crash back on {name} alone."),
    };
    let origin = Origin::Backport { commit: commit.clone(), release: branch.clone() };
    let fix =
        Fix { regression_test: Some(test.id.clone()), ..claims.about(&change, origin, proof)? };
    Ok(patched(format!("A backport of {short} passes all five gates on {name}."), fix))
}

/// The trees before and after `commit`.
fn around(any: &Snapshot, commit: &CommitId) -> Result<Option<(Snapshot, Snapshot)>> {
    let repo = any.repo();
    let parent = repo.describe(commit)?.parents.into_iter().next();
    parent.map(|parent| Ok((repo.snapshot(&parent)?, repo.snapshot(commit)?))).transpose()
}

/// `from`, with ever more of the app code of `to`: the crash's functions, their files, all of it.
fn parts(from: &Snapshot, to: &Snapshot, triage: &Triage) -> Result<[Snapshot; 3]> {
    let changes = from.changes_to(to)?;
    let is_app = |path: &&str| {
        !is_test_path(path) && (Language::of(path).is_some() || path.contains("/res/"))
    };
    let all: Vec<&str> = changes.iter().map(|file| file.path.as_str()).filter(is_app).collect();
    let places = || triage.on_stack().chain(triage.suspects.iter().map(|it| &it.location));
    // By name, as a file may have moved since.
    let is_implicated = |path: &&str| places().any(|it| file_name(&it.path) == file_name(path));
    let files: Vec<&str> = all.iter().copied().filter(is_implicated).collect();
    let functions: Vec<&str> = places().filter_map(|place| place.function.as_deref()).collect();
    Ok([
        from.with_functions_from(to, &files, &functions)?,
        from.with_paths_from(to, files)?,
        from.with_paths_from(to, all)?,
    ])
}

/// The first of `parts` whose change from `base`, put on `with_test`, passes the gates.
async fn first_proven(
    prover: &Prover<'_>,
    with_test: &Snapshot,
    test: &ReproTest,
    base: &Snapshot,
    parts: &[Snapshot],
) -> Result<Result<(Snapshot, Change, Proof), String>> {
    let (mut tried, mut why) = (vec![base.id()], None);
    for part in parts {
        if tried.contains(&part.id()) {
            continue;
        }
        tried.push(part.id());
        let Some(files) = with_test.picked(base, part, prover.head)? else {
            why.get_or_insert_with(|| "It conflicts with other changes to that code.".to_owned());
            continue;
        };
        if files.id() == with_test.id() {
            return Ok(Err("The branch already has that change.".to_owned()));
        }
        let change = Change::between(prover.target, &files)?;
        let proof = prover.prove(&change, &test.id, &[]).await?.proof;
        if proof.verdict.passed() {
            return Ok(Ok((part.clone(), change, proof)));
        }
        why = Some(proof.reasons.join(" "));
    }
    Ok(Err(why.unwrap_or_else(|| "It changes none of the crash's code.".to_owned())))
}
