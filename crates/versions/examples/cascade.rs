//! Prints what is read from one repository, or the plan for several, for `benchmarks/cascade`.
//!
//! Usage: `cascade REPO`, or `cascade LIBRARY CHANGED_FILE REPO... APP`.

use std::{env, path::Path};

use anyhow::{Context, Result, bail};
use crashlane_checkout::{Repo, Snapshot};
use crashlane_versions::{Build, Repository, next_version, plan};

fn main() -> Result<()> {
    match &Vec::from_iter(env::args().skip(1))[..] {
        [only] => show(only),
        [library, changed, others @ ..] => show_plan(library, changed, others),
        [] => bail!("name a repository"),
    }
}

fn head(folder: &str) -> Result<Snapshot> {
    let repo = Repo::open(Path::new(folder))?;
    repo.snapshot(&repo.require("HEAD")?.commit)
}

fn show(folder: &str) -> Result<()> {
    let build = Build::read(&head(folder)?, folder)?;
    for module in &build.modules {
        let own =
            module.artifacts.iter().map(|it| ("Publishes".to_owned(), it, module.version.as_ref()));
        let used = module
            .dependencies
            .iter()
            .map(|it| (format!("{:?}", it.role), &it.artifact, Some(&it.version)));
        let pins =
            module.pins.iter().map(|it| ("Pins".to_owned(), &it.artifact, Some(&it.version)));
        for (role, artifact, version) in own.filter(|_| module.is_published).chain(used).chain(pins)
        {
            let version = version.map(|it| {
                format!("{:?}\t{:?}\t{}:{}", it.form, it.span.text, it.span.path, it.span.line)
            });
            println!("/{}\t{role}\t{artifact}\t{}", module.folder, version.unwrap_or_default());
        }
        for needed in &module.needs {
            println!("/{}\tNeeds\t/{}", module.folder, build.modules[*needed].folder);
        }
    }
    build.unreadable.iter().for_each(|(path, cause)| println!("{path}\tUnreadable\t{cause}"));
    Ok(())
}

fn show_plan(library: &String, changed: &str, others: &[String]) -> Result<()> {
    let repositories =
        Vec::from_iter([library].into_iter().chain(others).map(|folder| Repository {
            name: folder.clone(),
            url: folder.clone(),
            files: head(folder).map_err(|error| error.to_string()),
            is_app: Some(folder) == others.last(),
        }));
    let plan = plan(&repositories, library, &[changed], |claim| {
        next_version(claim.current).context("no number")
    })?;
    plan.left.iter().for_each(|left| eprintln!("{left}"));
    let edits: usize = plan.steps.iter().map(|step| step.edits().len()).sum();
    let (steps, left) = (plan.steps.len(), plan.left.len());
    println!(r#"{{"steps": {steps}, "edits": {edits}, "left": {left}}}"#);
    Ok(())
}
