//! Each repository, fetched once however many apps live in it, and the team's rules there.

use std::{collections::BTreeMap, path::PathBuf, rc::Rc, sync::mpsc, thread};

use anyhow::{Context, Result};
use crashlane_checkout::{Remote, Repo, Snapshot};
use crashlane_classifier::{Code, Rules, TEAM_FILES};
use crashlane_queue::{Finding, Need};
use serde_json::json;

use super::notes::{Notes, PATIENCE, Subject, failure, silence};
use crate::{
    config::{App, is_url},
    env,
    workspace::Workspace,
};

pub struct Repositories {
    state: PathBuf,
    /// With no workspace for one that cannot be fetched.
    fetched: BTreeMap<String, (Finding, Option<Rc<Workspace>>)>,
    rules: BTreeMap<String, (Finding, People)>,
}

/// Whom an app's rules name.
#[derive(Clone)]
pub struct People {
    pub owners: Vec<String>,
    pub channels: Vec<String>,
    /// False if some of the rules could not be read.
    pub is_whole: bool,
}

impl Repositories {
    pub fn new(state: PathBuf) -> Self {
        Self { state, fetched: BTreeMap::new(), rules: BTreeMap::new() }
    }

    pub fn examine(&mut self, subject: &Subject<'_>) -> Option<Rc<Workspace>> {
        let app = subject.app;
        let inputs = json!([app.repo, app.target, app.release_branch, app.forge]).to_string();
        let (finding, workspace) = self.fetched.entry(inputs).or_insert_with(|| {
            let remedy = "Check the app's `repo` and `target`, and that this machine and its token \
                          or SSH key can clone the repository.";
            match Workspace::open(&self.state, subject.name, app.clone(), None) {
                Err(error) => (failure(&error, remedy), None),
                Ok(workspace) => {
                    let identity = identity(subject, workspace.origin().1);
                    match fetch(subject, &workspace) {
                        Ok(finding) => (finding.by(identity), Some(Rc::new(workspace))),
                        Err(error) => (failure(&error, remedy).by(identity), None),
                    }
                }
            }
        });
        subject.add(Need::Repository, finding.clone());
        workspace.clone()
    }

    pub fn examine_rules(&mut self, subject: &Subject<'_>, code: Option<&Code>) -> People {
        let (file, files) = (subject.app.rules.as_deref(), code.map(|code| &code.files));
        let unshared = files.and_then(|files| unshared_rules(subject.app, files));
        let inputs = format!("{file:?} {unshared:?} {:?}", files.map(|files| files.id()));
        let (finding, people) = self.rules.entry(inputs).or_insert_with(|| {
            let rules = Rules::load(&subject.config.classes, file, files);
            let read = Vec::from_iter(rules.files()).join(" and ");
            let finding = match (rules.errors.first(), code) {
                (Some(error), _) => {
                    Finding::of_error(error, "Correct that line; docs/team-rules.md has each key.")
                }
                (_, None) => Finding::skipped("The repository could not be read."),
                _ if let Some(name) = unshared => Finding::warning(
                    format!("{name} is not on the target branch, so a night goes without it."),
                    "Commit it to that branch. With a forge, push it too.",
                ),
                _ if !rules.warnings.is_empty() => {
                    Finding::warning(format!("Parts of {read} do nothing."), "Update these lines.")
                        .showing(&rules.warnings.join("\n"))
                }
                _ if read.is_empty() => Finding::skipped(
                    "There is no crashlane-rules.toml or CODEOWNERS, so no crash has an owner.",
                ),
                _ => Finding::ok(format!("Read {read}.")),
            };
            let people = People {
                owners: rules.owners().cloned().collect(),
                channels: rules.channels().cloned().collect(),
                is_whole: rules.errors.is_empty() && code.is_some(),
            };
            (finding, people)
        });
        subject.add(Need::Rules, finding.clone());
        people.clone()
    }
}

/// The team's rules, if they are in the user's clone alone.
fn unshared_rules(app: &App, target: &Snapshot) -> Option<&'static str> {
    let is_shared = TEAM_FILES.iter().any(|name| target.has_file(name).unwrap_or(true));
    let clone = app.path().filter(|_| app.rules.is_none() && !is_shared)?;
    TEAM_FILES.into_iter().find(|name| clone.join(name).exists())
}

fn fetch(subject: &Subject<'_>, workspace: &Workspace) -> Result<Finding> {
    let (mirror, remote) = workspace.origin();
    // A first fetch may rightly take minutes, so only a listing is timed.
    if is_url(&remote.location) {
        promptly(subject.notes, mirror, remote, |mirror, remote| {
            mirror.remote_branch(remote, "crash-fix").map(drop)
        })?;
    }
    let target = &workspace.code()?.target;
    let name = target.branch.as_deref().unwrap_or("the target");
    let detail = format!("Fetched {name}, at {}, from {}.", target.commit.short(), remote.name());
    Ok(match workspace.release_branch() {
        _ if target.branch.is_none() && subject.app.forge.is_some() => Finding::failed(
            "The target is no branch, so no pull request can be made against it.",
            "Set the app's `target` to a branch.",
        ),
        Some(Err(why)) => {
            Finding::warning(detail, "Correct or remove `release_branch`.").showing(why)
        }
        _ => Finding::ok(detail),
    })
}

/// git cannot be told to give up on connecting, so it is left to end in a thread of its own.
pub fn promptly(
    notes: &Notes,
    mirror: &Repo,
    remote: &Remote,
    talk: impl FnOnce(&Repo, &Remote) -> Result<()> + Send + 'static,
) -> Result<()> {
    let address = &remote.location;
    let started = notes.begin(address)?;
    let (answer, answered) = mpsc::channel();
    let (mirror, own_remote) = (mirror.clone(), remote.clone());
    thread::Builder::new()
        .spawn(move || drop(answer.send(talk(&mirror, &own_remote))))
        .context("cannot start a thread")?;
    let answer = answered.recv_timeout(PATIENCE);
    notes.end(address, started, answer.unwrap_or_else(|_| Err(silence(address, PATIENCE))))
}

/// Whom git signs in as.
pub fn identity(subject: &Subject<'_>, remote: &Remote) -> Option<String> {
    let own = if remote.location.starts_with("http") { "git login, if any" } else { "SSH key" };
    match subject.app.forge.as_ref().filter(|_| remote.token.is_some()) {
        Some(forge) => Some(forge.credential(&env).to_owned()),
        None if remote.location.starts_with("file:") => None,
        None => is_url(&remote.location).then(|| format!("this user's {own}")),
    }
}
