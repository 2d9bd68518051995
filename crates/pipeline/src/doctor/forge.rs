//! What the forge lets crashlane do, and what it keeps crashlane from doing.

use std::collections::{BTreeMap, btree_map::Entry};

use anyhow::Result;
use crashlane_pr::{
    AnalysisPlace, CiSight, FixRule, Forge, ForgeSettings, Identity, Protection, Role,
    SAMPLE_BRANCH,
};
use crashlane_queue::{Finding, Need};
use jiff::{SignedDuration, Timestamp};
use serde_json::json;

use super::{
    notes::{PATIENCE, Subject, failure},
    repository::{self, promptly},
};
use crate::{config::is_url, env, workspace::Workspace};

const SOON: SignedDuration = SignedDuration::from_hours(14 * 24);
const RIGHTS: [Need; 4] = [Need::PullRequests, Need::Ci, Need::Protection, Need::FixBranches];

/// Each forge's repository, with a session if it accepts the token.
#[derive(Default)]
pub struct Forges(BTreeMap<String, (Finding, Option<Session>)>);

struct Session {
    forge: Box<dyn Forge>,
    identity: Identity,
}

impl Forges {
    pub async fn examine(&mut self, subject: &Subject<'_>, workspace: Option<&Workspace>) {
        let Some(settings) = &subject.app.forge else {
            return subject.skip(&[Need::Forge], "None is named, so fixes become local branches.");
        };
        let (credential, repo) = (settings.credential(&env), json!(settings).to_string());
        let grant = format!("Give {credential} the access that docs/access.md lists.");
        if let Entry::Vacant(place) = self.0.entry(repo.clone()) {
            let signed_in = match sign_in(subject, settings).await {
                Ok(session) => (welcome(&session.identity, credential, subject.now), Some(session)),
                Err(error) => {
                    let remedy = format!(
                        "Check the app's `forge`, and set {credential} as docs/access.md says."
                    );
                    (failure(&error, &remedy).by(Some(credential.to_owned())), None)
                }
            };
            place.insert(signed_in);
        }
        let (finding, session) = &self.0[&repo];
        subject.add(Need::Forge, finding.clone());

        let Some((workspace, code)) = workspace.and_then(|it| Some((it, it.code().ok()?))) else {
            let needs = [&[Need::Push], &RIGHTS[..]].concat();
            return subject.skip(&needs, "The repository could not be read.");
        };
        let (commit, (mirror, remote)) = (&code.target.commit, workspace.origin());
        let is_reader = session.as_ref().is_some_and(|it| it.identity.role == Role::Reader);
        let push = async {
            let remedy = "Give it write access to the repository.";
            let commit = commit.clone();
            let pushed = promptly(subject.notes, mirror, remote, move |mirror, remote| {
                mirror.try_push(remote, &commit, SAMPLE_BRANCH)
            });
            match pushed {
                Ok(()) if is_reader && remote.token.is_some() => Finding::failed(
                    format!("The token's account may only read {}.", remote.name()),
                    remedy,
                ),
                Ok(()) if is_url(&remote.location) && !settings.is_at(&remote.location) => {
                    Finding::warning(
                        format!("Fixes would go to {}, which is not the forge's `repo`.", remote.name()),
                        "Make the app's `repo`, or its origin, and the forge's `repo` the same repository.",
                    )
                }
                Ok(()) => Finding::ok(format!("{} allows a dry run of a push.", remote.name())),
                Err(error) => failure(&error, remedy),
            }
            .by(repository::identity(subject, remote))
        };
        subject.once(Need::Push, json!([repo, remote.location]), push).await;

        let Some(Session { forge, identity }) = session else {
            return subject.skip(&RIGHTS, "The forge could not be signed in to.");
        };
        let Some(target) = code.target.branch.as_deref() else {
            return subject.skip(&RIGHTS, "The target is no branch.");
        };
        let (forge, probe) =
            (&**forge, Probe { subject, site: settings.site(), repo: &repo, grant });

        let pull_request = async {
            crashlane_pr::try_pull_request(forge, target).await?;
            Ok(Finding::ok("It may open them: an empty one was refused only for being empty."))
        };
        probe.once(Need::PullRequests, "", pull_request).await;
        if subject.app.pull_requests.analysis == AnalysisPlace::Ticket {
            let ticket = async {
                crashlane_pr::try_ticket(forge).await?;
                Ok(Finding::ok("It may open them: one with no title was refused only for that."))
            };
            probe.once(Need::Tickets, "", ticket).await;
        }
        probe.once(Need::Ci, "", async { Ok(ci(forge.ci_sight(commit).await?)) }).await;

        let release = workspace.release_branch().and_then(|it| it.as_ref().ok()?.branch.as_deref());
        for branch in [target].into_iter().chain(release.filter(|release| *release != target)) {
            let guard = async { Ok(protection(branch, forge.protection(branch, identity).await?)) };
            probe.once(Need::Protection, branch, guard).await;
        }
        let rule = async {
            let existing = forge.open_branches().await?;
            Ok(fix_rule(forge.fix_rule(existing.first().map(String::as_str), identity).await?))
        };
        probe.once(Need::FixBranches, "", rule).await;
    }
}

/// Asks about one repository on a forge.
struct Probe<'a> {
    subject: &'a Subject<'a>,
    site: String,
    repo: &'a str,
    /// The remedy for a refusal.
    grant: String,
}

impl Probe<'_> {
    async fn once(&self, need: Need, branch: &str, check: impl Future<Output = Result<Finding>>) {
        let check = async {
            let answer = self.subject.notes.ask(&self.site, PATIENCE, check).await;
            answer.unwrap_or_else(|error| failure(&error, &self.grant))
        };
        self.subject.once(need, json!([self.repo, branch]), check).await;
    }
}

async fn sign_in(subject: &Subject<'_>, settings: &ForgeSettings) -> Result<Session> {
    let forge = crashlane_pr::connect(settings, settings.token(&env)?)?;
    let identity = subject.notes.ask(&settings.site(), PATIENCE, forge.identity()).await?;
    Ok(Session { forge, identity })
}

fn welcome(identity: &Identity, credential: &str, now: Timestamp) -> Finding {
    let lasts = identity.expires.map(|end| format!(" It expires on {}.", end.strftime("%F")));
    let detail = format!("The token can read the repository.{}", lasts.unwrap_or_default());
    let finding = if identity.expires.is_some_and(|end| now.duration_until(end) < SOON) {
        Finding::warning(
            detail,
            format!("Make a new token before then, and put it in {credential}."),
        )
    } else if identity.role == Role::Administrator {
        Finding::warning(
            detail + " Its account can also change the repository's rules.",
            "Use an account of crashlane's own, which may only write.",
        )
    } else {
        Finding::ok(detail)
    };
    finding.by(Some(match &identity.name {
        Some(name) => format!("{name}, by {credential}"),
        None => format!("the account of {credential}, which may not ask its own name"),
    }))
}

fn ci(sight: CiSight) -> Finding {
    match sight {
        CiSight::All => Finding::ok("The results of CI can be read."),
        CiSight::NoCheckRuns => Finding::warning(
            "The token sees GitHub Actions and statuses, but no other service's check runs. A fix \
             could be marked ready while one of those fails.",
            "If any CI reports through checks, as Xcode Cloud does, use a GitHub App that may read \
             Checks. A fine-grained token cannot.",
        ),
        CiSight::TurnedOff => Finding::warning(
            "The project's pipelines cannot be listed, so every fix counts as having no CI.",
            "Turn on CI/CD under the project's Settings, General, Visibility.",
        ),
    }
}

fn protection(branch: &str, protection: Protection) -> Finding {
    let remedy = format!(
        "In the repository's settings, protect {branch}: require a pull request with one approval, \
         and give crashlane's account no exemption."
    );
    match protection {
        Protection::Protected => {
            Finding::ok(format!("The token cannot change {branch} without a person."))
        }
        Protection::Unknown(why) => {
            Finding::warning(format!("The token might be able to change {branch}: {why}."), remedy)
        }
        Protection::MayMerge => {
            Finding::warning(format!("Merging into {branch} needs no approval."), remedy)
        }
        Protection::MayPush => {
            Finding::failed(format!("No rule keeps the token from pushing to {branch}."), remedy)
        }
    }
}

fn fix_rule(rule: FixRule) -> Finding {
    let remedy = "In the repository's settings, leave crash-fix/* out of that rule.";
    match rule {
        FixRule::None => Finding::ok("No branch rule stands in their way."),
        FixRule::Unknown(why) => {
            Finding::skipped(format!("Whether one applies is not known: {why}."))
        }
        FixRule::Hinders(rule) => Finding::warning(
            format!("Pushing or refreshing a fix may be refused by {rule}."),
            remedy,
        ),
        FixRule::Blocks(rule) => Finding::failed(format!("Pushes are refused by {rule}."), remedy),
    }
}
