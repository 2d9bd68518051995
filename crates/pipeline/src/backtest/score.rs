//! Compares what the pipeline did with the real fix. It starts after the last model request.

use std::ops::RangeInclusive;

use anyhow::Result;
use crashlane_checkout::Snapshot;
use crashlane_proof::{Change, Prover};
use crashlane_queue::{PatchScore, TriageScore};
use crashlane_schema::{Fix, HindsightResult, Suspect, Triage};

use super::Case;
use crate::{Pipeline, attempt::attempt_name};

/// What a change does to the app, in terms of the code before it.
pub(super) struct Footprint {
    pub files: Vec<String>,
    functions: Vec<Function>,
}

#[derive(PartialEq)]
struct Function {
    path: String,
    name: String,
    lines: RangeInclusive<u32>,
}

impl Footprint {
    pub fn of(change: &Change, before: &Snapshot, after: &Snapshot) -> Result<Self> {
        let files = change.files().filter(|file| !file.is_test).map(|file| file.path.clone());
        let (files, mut functions) = (Vec::from_iter(files), Vec::new());
        for path in &files {
            let (Some(old), new) = (before.source(path)?, after.source(path)?) else { continue };
            let kept: Vec<_> = new
                .iter()
                .flat_map(|new| {
                    new.functions().into_iter().map(|it| (it.types, new.tokens(it.node)))
                })
                .collect();
            for function in old.functions() {
                if !kept.contains(&(function.types.clone(), old.tokens(function.node))) {
                    let name = function.qualified_name();
                    functions.push(Function { path: path.clone(), name, lines: function.lines });
                }
            }
        }
        Ok(Self { files, functions })
    }

    pub fn function_names(&self) -> Vec<String> {
        self.functions.iter().map(|it| format!("{}::{}", it.path, it.name)).collect()
    }

    pub fn score(&self, suspects: &[Suspect]) -> TriageScore {
        let places = || suspects.iter().map(|suspect| &suspect.location);
        let (mut files, mut functions) = (Vec::new(), Vec::new());
        for place in places() {
            if !files.contains(&&place.path) {
                files.push(&place.path);
            }
            let is_right = |it: &Function| it.path == place.path && it.lines.contains(&place.line);
            let function = (&place.path, &place.function, self.functions.iter().any(is_right));
            if !functions.contains(&function) {
                functions.push(function);
            }
        }
        TriageScore {
            file_rank: files.iter().position(|path| self.files.contains(path)).map(|at| at + 1),
            function_rank: functions.iter().position(|(.., is_right)| *is_right).map(|at| at + 1),
            suspects: places().cloned().collect(),
        }
    }
}

/// The real fix, in a repository that holds it.
pub(super) struct Answer<'a> {
    pub before: &'a Snapshot,
    pub change: Change,
    pub footprint: Footprint,
}

impl Pipeline {
    pub(super) async fn score_patch(
        &self,
        triage: &Triage,
        fix: &Fix,
        real: &Answer<'_>,
        case: &Case,
    ) -> Result<PatchScore> {
        let patched = real.before.apply(&fix.diff)?;
        let change = Change::between(real.before, &patched)?;
        let ours = Footprint::of(&change, real.before, &patched)?;
        let (approach, journal) = (
            self.plan(triage)?.approach,
            self.store.journal(triage.key(), attempt_name(triage, "score")),
        );
        let (tests, guards) = match approach.rig() {
            Ok(rig) => {
                let prover = Prover::new(rig, &journal, triage, real.before)?;
                (
                    prover.real_tests(&real.change, &change, &case.tests).await?,
                    prover.real_guards(&real.change, &change, &case.guards).await?,
                )
            }
            Err(why) => {
                let unknown = HindsightResult::CannotTell.because(why);
                (unknown.clone(), unknown)
            }
        };
        let Footprint { files, functions } = &real.footprint;
        Ok(PatchScore {
            verdict: fix.proof.verdict,
            right_file: ours.files.iter().any(|path| files.contains(path)),
            right_function: (!functions.is_empty())
                .then(|| ours.functions.iter().any(|it| functions.contains(it))),
            tests,
            guards,
            diff: fix.diff.clone(),
        })
    }
}
