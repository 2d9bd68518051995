//! Commands about reports in hand. They read the user's repository in place and keep nothing.

use std::{
    fs,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, bail, ensure};
use crashlane_checkout::{Repo, file_name};
use crashlane_classifier::Code;
use crashlane_fetcher::{Fetched, read_reports};
use crashlane_proof::{Change, Prover, Rig, Trial, Unavailable};
use crashlane_schema::{
    AppName, CommitId, CrashOutline, Failure, Proof, ShippedBasis, Target, TestId, Triage,
};
use crashlane_store::Store;
use jiff::Timestamp;
use serde::Serialize;

use crate::{
    AppChoice, Config,
    config::{App, FILE, absolute},
    intake::{classify_app, describe},
    libraries::{Repositories, set_apart, sightings},
    pipeline::private_folders,
};

#[derive(Default, Serialize)]
pub struct Triaged {
    /// The most urgent first.
    pub crashes: Vec<Triage>,
    pub failures: Vec<Failure>,
    /// About the app's rules.
    pub warnings: Vec<String>,
}

#[derive(Serialize)]
pub struct Verification {
    #[serde(flatten)]
    pub proof: Proof,
    pub crash: String,
    pub test: TestId,
    pub target: Target,
    pub commit: CommitId,
    /// The compiler's or runner's own words, when a gate stayed shut.
    pub output: String,
}

/// The crash that a branch claims to fix.
pub enum Subject {
    Report(PathBuf),
    /// It is located afresh, as the target may have moved since it was stored.
    Stored(Box<Triage>),
    /// From the command in a pull request.
    Outline(Box<CrashOutline>),
}

pub fn triage(
    config: &Config,
    reports: &[PathBuf],
    choice: &AppChoice,
    now: Timestamp,
) -> Result<Triaged> {
    let choice = &without_library_repo(config, choice);
    let (name, app) = choose_app(config, choice, reports)?;
    let code = match open_code(config, &app, choice) {
        Ok(code) => Some(code),
        // A report alone is worth reading, unless the user asked about some code.
        Err(_) if choice.repo.is_none() && choice.shipped.is_none() && app.target.is_none() => None,
        Err(error) => return Err(error),
    };
    Ok(triage_in(config, (&name, &app), code.as_ref(), reports, now))
}

/// The crashes in one app's reports, its libraries' among them.
fn triage_in(
    config: &Config,
    (name, app): (&AppName, &App),
    code: Option<&Code>,
    reports: &[PathBuf],
    now: Timestamp,
) -> Triaged {
    let repositories = Repositories::in_place(config, name, code);
    let mut libraries = repositories.of_app(name, app);
    let warnings = libraries.drop_unreadable();
    warnings.iter().for_each(|warning| tracing::warn!("{}", crashlane_queue::printable(warning)));
    let mut fetched = read_reports(&libraries.added_to(describe(name, app, code)), reports);
    let theirs = set_apart(&mut fetched.crashes);
    let mut triaged = classify_app(config, name, app, code, fetched.crashes, |_| None, now);
    triaged.failures.splice(..0, fetched.failures);
    triaged.warnings.extend(warnings);
    for (name, mut shared) in repositories.gather(sightings(name, theirs, &mut triaged)) {
        let code = repositories.code(&name);
        let Ok(library) = config.app(&name) else { continue };
        let crashes = std::mem::take(&mut shared.crashes);
        let mut more =
            classify_app(config, &name, &library, code.as_ref().ok(), crashes, |_| None, now);
        shared.mark(&mut more.crashes);
        if let Err(error) = code {
            let note =
                crate::without_secrets(&format!("The library {name} cannot be read: {error:#}."));
            more.crashes.iter_mut().for_each(|triage| triage.notes = vec![note.clone()]);
        }
        triaged.crashes.extend(more.crashes);
        triaged.failures.extend(more.failures);
        triaged.warnings.extend(more.warnings);
    }
    crashlane_classifier::rank(&mut triaged.crashes);
    triaged
}

/// A report is an app's, even where `--repo` names the library that it fails in.
pub(crate) fn without_library_repo(config: &Config, choice: &AppChoice) -> AppChoice {
    let is_a_library = |repo: &PathBuf| {
        let is_there = |name| is_at(config, name, repo);
        config.library_names().any(is_there) && !config.app_names().any(is_there)
    };
    AppChoice { repo: choice.repo.clone().filter(|repo| !is_a_library(repo)), ..choice.clone() }
}

/// A report of an app in `cascade` mode is read first, to find the repository that the branch is in.
fn follow_report(
    config: &Config,
    subject: Subject,
    choice: &AppChoice,
    now: Timestamp,
) -> Result<(Subject, AppChoice)> {
    let Subject::Report(report) = &subject else { return Ok((subject, choice.clone())) };
    let (reports, choice) = ([report.clone()], without_library_repo(config, choice));
    let (name, mut app) = choose_app(config, &choice, &reports)?;
    if app.cascades_to().is_empty() {
        return Ok((subject, choice));
    }
    // `--target` may be a branch that only the library has.
    let code = open_code(config, &app, &choice).or_else(|_| {
        app.target = config.app_or_unnamed(&name)?.target;
        open_code(config, &app, &choice)
    })?;
    let Triaged { crashes, failures, .. } =
        triage_in(config, (&name, &app), Some(&code), &reports, now);
    let triage = most_urgent(&crashes, &failures)?.clone();
    let choice = match triage.library {
        Some(_) => AppChoice { repo: None, shipped: None, ..choice },
        None => choice,
    };
    Ok((Subject::Stored(Box::new(triage)), choice))
}

/// Applies the five gates to what merging `branch` into the target would give.
pub async fn verify(
    config: &Config,
    subject: Subject,
    choice: &AppChoice,
    branch: &str,
    test: TestId,
    now: Timestamp,
) -> Result<Verification> {
    refuse_branchs_configuration(config, choice, branch)?;
    let (subject, ref choice) = follow_report(config, subject, choice, now)?;
    let (reports, choice) = match &subject {
        Subject::Report(path) => (vec![path.clone()], choice.clone()),
        Subject::Stored(triage) => (Vec::new(), as_when_stored(config, choice, triage)?),
        Subject::Outline(outline) => (Vec::new(), in_reviewers_clone(config, choice, &outline.app)),
    };
    let (name, mut app) = choose_app(config, &choice, &reports)?;
    app.tests = app.tests.with_runner(&choice.runner).context("--runner")?;
    let code = open_code(config, &app, &choice)?;
    // An editor's agent can name its own commit, and a download runs that with the team's logins.
    let is_trusted = choice.target.is_none() || is_merged(config, &name, &code)?;
    if let Some(Err(unknown)) = &code.shipped {
        bail!("{unknown}");
    }
    let commit = code.files.repo().require(branch)?.commit;
    ensure!(
        commit != code.target.commit,
        "{branch} is the target itself; name what it would be merged into with --target"
    );
    let fetched = match subject {
        Subject::Report(_) => read_reports(&describe(&name, &app, Some(&code)), &reports),
        Subject::Stored(triage) => Fetched { crashes: vec![triage.crash], ..Fetched::default() },
        Subject::Outline(it) => Fetched { crashes: vec![it.into_crash()], ..Fetched::default() },
    };
    let Triaged { crashes, failures, .. } =
        classify_app(config, &name, &app, Some(&code), fetched.crashes, |_| None, now);
    let triage = most_urgent(&crashes, &[fetched.failures, failures].concat())?;

    // The gates write trees, which must not land in the user's repository.
    let folder = crashlane_proof::Scratch::new()?;
    let scratch = code.files.repo().scratch(folder.path())?;
    let target = scratch.snapshot(&code.target.commit)?;
    let merged = scratch.merged(&code.target.commit, &commit)?.with_context(|| {
        format!("{branch} conflicts with the target; rebase it, or name its base with --target")
    })?;
    let rig = match crashlane_repro::site(triage) {
        Ok(site) => Rig::find(
            &app.tests,
            &config.settings.sandbox,
            &private_folders(config, &app),
            &target,
            &site.path,
        )?,
        Err(reason) => Err(Unavailable(reason)),
    };
    let Trial { proof, output } = match rig {
        Ok(rig) => {
            let rig = if is_trusted { rig } else { rig.distrusting_target() };
            let journal = Store::in_memory()?.journal(triage.key(), String::new());
            let change = Change::between(&target, &merged)?;
            let prover = Prover::new(&rig, &journal, triage, &target)?;
            let trial = prover.prove(&change, &test, &[]).await?;
            crate::progress::built(rig.builds());
            trial
        }
        Err(why) => Trial { proof: crashlane_proof::unavailable(why), output: String::new() },
    };
    Ok(Verification {
        proof,
        crash: triage.crash.title(),
        test,
        target: code.target,
        commit,
        output,
    })
}

/// With `branch` checked out, the configuration could be its own, and choose what runs and where.
fn refuse_branchs_configuration(config: &Config, choice: &AppChoice, branch: &str) -> Result<()> {
    let Ok(in_use) = fs::read(config.folder.join(FILE)) else { return Ok(()) };
    let Ok(repo) = Repo::open(&config.folder) else { return Ok(()) };
    let (Ok(head), Ok(target)) = (repo.require(branch), repo.target(choice.target.as_deref()))
    else {
        return Ok(());
    };
    let base = repo.merge_base(&target.commit, &head.commit)?.unwrap_or(target.commit.clone());
    let trusted = repo.snapshot(&target.commit)?;
    for change in repo.snapshot(&base)?.changes_to(&repo.snapshot(&head.commit)?)? {
        ensure!(
            !file_name(&change.path).eq_ignore_ascii_case(FILE)
                || trusted.read(&change.path)?.as_ref() == Some(&in_use),
            "{branch} changes a {FILE}, and the one in this folder is not the target's; check out \
             the target, as a branch may not choose how it is tested"
        );
    }
    Ok(())
}

/// `choice`, with the configured `app` if its repository is here, or else the current folder.
fn in_reviewers_clone(config: &Config, choice: &AppChoice, app: &AppName) -> AppChoice {
    let name = choice.app.as_ref().or(config.repository_names().find(|name| *name == app));
    let configured = name.and_then(|name| config.app(name).ok());
    let is_here = configured.is_some_and(|app| app.path().is_some_and(Path::is_dir));
    let repo = choice.repo.clone().or((!is_here).then(|| config.folder.clone()));
    AppChoice { app: name.cloned(), repo, ..choice.clone() }
}

/// Whether the target of `code` is in the history of the branch that the app usually targets.
fn is_merged(config: &Config, name: &AppName, code: &Code) -> Result<bool> {
    let (repo, commit) = (code.files.repo(), &code.target.commit);
    let configured = config.app(name).ok().and_then(|app| app.target);
    let Ok(usual) = repo.target(configured.as_deref()) else { return Ok(false) };
    Ok(repo.merge_base(&usual.commit, commit)?.as_ref() == Some(commit))
}

/// `choice`, with the app of a stored crash and the shipped commit that a person named for it.
fn as_when_stored(config: &Config, choice: &AppChoice, triage: &Triage) -> Result<AppChoice> {
    let was_named = triage.shipped_from.as_ref().is_some_and(|it| it.basis == ShippedBasis::Named);
    let named = triage.shipped.as_ref().filter(|_| was_named).map(ToString::to_string);
    let mut repo = choice.repo.clone();
    if let Some(library) = triage.library.as_ref().filter(|_| config.is_library(&triage.app)) {
        // An editor's server may have been started for one of the apps.
        repo.take_if(|repo| library.names().any(|app| is_at(config, app, repo)));
        ensure!(
            repo.is_some() || config.app(&triage.app)?.path().is_some(),
            "the crash is in the library {}, whose `repo` is a URL; paste its pull request's \
             command into a clone of it",
            triage.app
        );
    }
    Ok(AppChoice {
        app: config.repository_names().find(|name| **name == triage.app).cloned(),
        shipped: choice.shipped.clone().or(named),
        repo,
        ..choice.clone()
    })
}

fn is_at(config: &Config, name: &AppName, repo: &Path) -> bool {
    config.app(name).is_ok_and(|it| it.path() == Some(&absolute(&config.folder, repo)))
}

fn open_code(config: &Config, app: &App, choice: &AppChoice) -> Result<Code> {
    // These commands fetch no code, so a clone URL means the clone that they are run in.
    let repo = Repo::open(app.path().unwrap_or(&config.folder))?;
    let target = repo.target(app.target.as_deref())?;
    let find = |revision| Ok(repo.require(revision).map_err(|error| format!("{error:#}"))?.commit);
    Ok(Code {
        files: repo.snapshot(&target.commit)?,
        target,
        shipped: choice.shipped.as_deref().map(find),
    })
}

/// The first crash with a place in the code, or else the first.
pub(crate) fn most_urgent<'a>(ranked: &'a [Triage], failures: &[Failure]) -> Result<&'a Triage> {
    let Some(triage) = ranked.iter().find(|triage| triage.crash_site.is_some()).or(ranked.first())
    else {
        bail!(
            "{}",
            failures.iter().map(|failure| failure.message.as_str()).collect::<Vec<_>>().join("\n")
        );
    };
    if ranked.len() > 1 {
        tracing::warn!(
            "the report holds {} different crashes; taking the most urgent",
            ranked.len()
        );
    }
    Ok(triage)
}

/// The configured app that the reports belong to, or else one made of the defaults.
pub(crate) fn choose_app(
    config: &Config,
    choice: &AppChoice,
    reports: &[PathBuf],
) -> Result<(AppName, App)> {
    if let Some(name) = choice.app.as_ref().filter(|name| config.is_library(name)) {
        // The report's release would be taken for the library's.
        ensure!(
            reports.is_empty(),
            "{name} is a library; give --app the app that the report is from"
        );
    }
    let repo = choice.repo.as_ref().map(|repo| absolute(&config.folder, repo));
    let names: Vec<&AppName> =
        choice.app.as_ref().map_or_else(|| config.app_names().collect(), |name| vec![name]);
    let must_choose = names.len() > 1 || (repo.is_some() && choice.app.is_none());
    let (mut apps, mut mistake) = (Vec::new(), None);
    for name in names {
        match config.app(name) {
            Ok(app) => apps.push((name.clone(), app)),
            Err(error) => mistake = mistake.or(Some(error)),
        }
    }
    if must_choose {
        // A pipe can be read only once.
        let on_disk: Vec<PathBuf> =
            reports.iter().filter(|path| path.is_file() || path.is_dir()).cloned().collect();
        apps.retain(|(name, app)| {
            let has_frames = || {
                read_reports(&describe(name, app, None), &on_disk)
                    .crashes
                    .iter()
                    .any(|crash| crash.first_app_frame.is_some())
            };
            (repo.is_some() && app.path() == repo.as_deref())
                || (!app.app_prefixes.is_empty() && has_frames())
        });
    }
    // A mistake in another app's table matters only if that app may be the one.
    if let Some(mistake) = mistake.filter(|_| apps.is_empty()) {
        return Err(mistake);
    }
    if must_choose && repo.is_none() && apps.len() != 1 {
        let names: Vec<&str> = config.app_names().map(AppName::as_str).collect();
        bail!(
            "cannot tell which app of {FILE} this is; add --app with one of {}",
            names.join(", ")
        );
    }
    let (name, mut app) = match apps.into_iter().next() {
        Some(configured) => configured,
        None => (name_after(repo.as_deref().unwrap_or(&config.folder))?, config.unnamed_app()?),
    };
    if let Some(repo) = repo {
        app.repo = repo.to_string_lossy().into_owned();
    }
    app.symbols.splice(..0, choice.symbols.iter().map(|path| absolute(&config.folder, path)));
    app.target = choice.target.clone().or(app.target);
    if !choice.prefixes.is_empty() {
        app.app_prefixes = choice.prefixes.clone();
        // Whoever names the code to look at keeps the crash there.
        app.libraries.clear();
    }
    Ok((name, app))
}

fn name_after(folder: &Path) -> Result<AppName> {
    let name = folder.file_name().unwrap_or_default().to_string_lossy();
    let name = name.replace(|c: char| !c.is_ascii_alphanumeric(), "-");
    Ok(name.trim_matches('-').parse().or_else(|_| "app".parse())?)
}
