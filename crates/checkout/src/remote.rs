//! Fetching into a mirror and pushing from it.

use anyhow::{Context, Result, ensure};
use crashlane_schema::{CommitId, Outage, Target};
use percent_encoding::percent_decode_str;
use secrecy::{ExposeSecret, SecretString};

use crate::{Repo, ShutOut, Token, git::Git};

/// A credential helper that answers with the token in its environment, and stores nothing.
const TOKEN_HELPER: &str = r#"!answer() {
    [ "$1" != get ] || printf 'username=%s\npassword=%s\n' "$CRASHLANE_GIT_USER" "$CRASHLANE_GIT_TOKEN"
}; answer"#;

/// With no password after it, a name this long is a token. A shorter one is for the user's helper.
const SHORTEST_TOKEN: usize = 20;

/// git has one exit status for every failure. These are its words, curl's and ssh's, in lower case.
const REFUSED: &[&str] = &[
    "authentication failed",
    "could not read password",
    "could not read username",
    "error: 401",
    "error: 403",
    "host key verification failed",
    "http 401",
    "http 403",
    "permission denied (publickey",
];
const LIMITED: &[&str] = &["error: 429", "http 429"];
const MISSING: &[&str] = &["/' not found", "repository not found"];
const UNREACHED: &[&str] = &[
    "connection closed by",
    "connection reset",
    "could not resolve host",
    "early eof",
    "hung up unexpectedly",
    "is this a git repository?",
    "no dav locking support",
    "rpc failed",
    "ssh: connect to host",
    "unable to access 'http",
    "unexpected disconnect",
];

/// A path or clone URL, and the token that opens it.
#[derive(Clone, Debug)]
pub struct Remote {
    pub location: String,
    /// Given to its own host alone, and never part of a URL, a command line or a file.
    pub token: Option<Token>,
}

impl Remote {
    /// The location without any credentials that its owner wrote into it.
    pub fn name(&self) -> String {
        let Some((scheme, rest)) = self.location.split_once("://") else {
            return self.location.clone();
        };
        let authority = rest.split('/').next().unwrap_or(rest);
        format!("{scheme}://{}", &rest[authority.rfind('@').map_or(0, |at| at + 1)..])
    }

    /// What git is given, on a command line that any user can read.
    fn address(&self) -> String {
        let has_login = self.http_token().is_some() || self.written_login().is_some();
        if has_login { self.name() } else { self.location.clone() }
    }

    /// The name and password in an HTTP location.
    fn written_login(&self) -> Option<(String, SecretString)> {
        let (_, rest) = self.location.split_once("://").filter(|it| it.0.starts_with("http"))?;
        let (login, _) = rest.split('/').next()?.rsplit_once('@')?;
        let token = (login.len() >= SHORTEST_TOKEN).then_some((login, ""));
        let (name, password) = login.split_once(':').or(token)?;
        let decoded = |text| percent_decode_str(text).decode_utf8_lossy().into_owned();
        Some((decoded(name), decoded(password).into()))
    }

    fn http_token(&self) -> Option<&Token> {
        self.token.as_ref().filter(|_| self.location.starts_with("http"))
    }
}

impl Repo {
    /// Where this repository's `origin` is, if it has one.
    pub fn origin(&self) -> Result<Option<String>> {
        self.git("config").args(["--get", "remote.origin.url"]).optional_text()
    }

    /// Fetches a branch of `remote`, by default the one its HEAD names, and its tags.
    pub fn fetch_branch(&self, remote: &Remote, branch: Option<&str>) -> Result<Target> {
        let fetch = || -> Result<Target> {
            let branch = branch.map_or_else(|| self.remote_head(remote), |it| Ok(it.to_owned()))?;
            let commit = self.fetch(remote, &format!("refs/heads/{branch}"))?;
            Ok(Target { branch: Some(branch), commit })
        };
        fetch().map_err(|error| {
            // git takes a proxy's page, or an answer that was cut, for an empty repository.
            let is_garbled = remote.location.starts_with("http")
                && !(error.is::<ShutOut>() || error.is::<Outage>())
                && self.list(remote, "refs/heads/*").is_ok_and(|heads| heads.is_empty());
            if !is_garbled {
                return error;
            }
            let way_out = "check the network and the app's `repo`";
            Outage(format!("{} shows no branch at all; {way_out}", remote.name())).into()
        })
    }

    /// Fetches a full ref name or a commit hash, and every tag.
    pub fn fetch(&self, remote: &Remote, source: &str) -> Result<CommitId> {
        // A ref of this process's own, as the stages of a shell pipeline share the mirror.
        let landing = format!("refs/crashlane/fetching/{}", std::process::id());
        self.talk_to(remote, "fetch")?
            .args(["--quiet", "--update-shallow", "--no-write-fetch-head", "--", &remote.address()])
            .args([&format!("+{source}:{landing}"), "+refs/tags/*:refs/tags/*"])
            .run()
            .map_err(explained)
            .with_context(|| format!("cannot fetch {source} from {}", remote.name()))?;
        let commit = self.resolve(&landing)?.context("fetched no commit")?;
        // Stored payloads name this commit, so it must outlive the branch.
        self.set_ref(&format!("refs/crashlane/kept/{commit}"), &commit)?;
        self.git("update-ref").args(["-d", &landing]).run()?;
        Ok(commit)
    }

    /// The head of `branch` on `remote`, if it is there.
    pub fn remote_branch(&self, remote: &Remote, branch: &str) -> Result<Option<CommitId>> {
        let name = format!("refs/heads/{branch}");
        let listing = self.list(remote, &name)?;
        let hash = listing.lines().find_map(|line| line.strip_suffix(&name)?.strip_suffix('\t'));
        Ok(hash.map(str::parse).transpose()?)
    }

    /// Pushes `commit` to a `crash-fix/` branch, only if that is still at `expected` or absent.
    pub fn push(
        &self,
        remote: &Remote,
        commit: &CommitId,
        branch: &str,
        expected: Option<&CommitId>,
    ) -> Result<()> {
        self.push_ref(remote, Some(commit), &own_branch(branch)?, expected)
            .with_context(|| format!("cannot push {branch} to {}", remote.name()))
    }

    /// Deletes a `crash-fix/` branch, only if that is still at `expected`.
    pub fn delete_branch(&self, remote: &Remote, branch: &str, expected: &CommitId) -> Result<()> {
        self.push_ref(remote, None, &own_branch(branch)?, Some(expected))
            .with_context(|| format!("cannot delete {branch} from {}", remote.name()))
    }

    /// For what stays in this repository, as it has no other.
    pub fn as_remote(&self) -> Remote {
        Remote { location: self.git_dir().display().to_string(), token: None }
    }

    pub(crate) fn push_ref(
        &self,
        remote: &Remote,
        commit: Option<&CommitId>,
        name: &str,
        expected: Option<&CommitId>,
    ) -> Result<()> {
        let [commit, expected] = [commit, expected].map(|it| it.map_or("", CommitId::as_str));
        self.talk_to(remote, "push")?
            .args(["--quiet", &format!("--force-with-lease={name}:{expected}")])
            .args(["--", &remote.address(), &format!("{commit}:{name}")])
            .run()
            .map_err(explained)
    }

    /// Signs in to `remote` as a push of `branch` would, and sends nothing.
    pub fn try_push(&self, remote: &Remote, commit: &CommitId, branch: &str) -> Result<()> {
        self.talk_to(remote, "push")?
            .args(["--dry-run", "--force", "--quiet", "--", &remote.address()])
            .arg(format!("{commit}:refs/heads/{branch}"))
            .run()
            .map_err(explained)
            .with_context(|| format!("cannot push to {}", remote.name()))
    }

    fn remote_head(&self, remote: &Remote) -> Result<String> {
        let listing = self.list(remote, "HEAD")?;
        let branch = listing
            .lines()
            .find_map(|line| line.strip_prefix("ref: refs/heads/")?.strip_suffix("\tHEAD"));
        let branch = branch.with_context(|| {
            format!("{} names no default branch; set the app's `target`", remote.name())
        })?;
        Ok(branch.to_owned())
    }

    pub(crate) fn list(&self, remote: &Remote, pattern: &str) -> Result<String> {
        self.talk_to(remote, "ls-remote")?
            .args(["--symref", "--", &remote.address(), pattern])
            .text()
            .map_err(explained)
            .with_context(|| format!("cannot reach {}", remote.name()))
    }

    fn talk_to(&self, remote: &Remote, subcommand: &'static str) -> Result<Git> {
        // A transfer that stalls for two minutes must not hold up the night.
        let git = Git::as_user(Some(self.git_dir()), subcommand)
            .env("GIT_HTTP_LOW_SPEED_LIMIT", "1")
            .env("GIT_HTTP_LOW_SPEED_TIME", "120");
        // The token wins over a login in the location, such as a CI job's own.
        let (name, password) = match (remote.http_token(), remote.written_login()) {
            (Some(token), _) => ("x-access-token".to_owned(), token.current()?),
            (None, Some(login)) => login,
            (None, None) => return Ok(git),
        };
        let site = remote.name().split('/').take(3).collect::<Vec<_>>().join("/");
        // Not a header, which git would go on sending to wherever it was redirected. The user's
        // own helpers are cleared, as git would have them store the token.
        Ok(git
            .config("credential.helper", "")
            .config(&format!("credential.{site}.helper"), TOKEN_HELPER)
            .env("CRASHLANE_GIT_USER", name)
            .env("CRASHLANE_GIT_TOKEN", password.expose_secret()))
    }
}

fn own_branch(branch: &str) -> Result<String> {
    ensure!(branch.starts_with("crash-fix/"), "crashlane pushes only crash-fix/* branches");
    Ok(format!("refs/heads/{branch}"))
}

/// Gives a failure that is the host's or the network's its type and its way out.
fn explained(error: anyhow::Error) -> anyhow::Error {
    let said = format!("{error:#}");
    let words = said.to_lowercase();
    let says = |phrases: &[&str]| phrases.iter().any(|phrase| words.contains(phrase));
    let with = |way_out: &str| format!("{}; {way_out}", said.trim_end_matches('.'));
    if says(REFUSED) {
        ShutOut(with("give git a token or key that is valid, and may read and write there")).into()
    } else if says(MISSING) {
        ShutOut(with("check the app's `repo`, and that the token or key may see it")).into()
    } else if says(LIMITED) {
        ShutOut(with("that is a rate limit, so run again later")).into()
    } else if says(UNREACHED) {
        Outage(with("check the network and the app's `repo`")).into()
    } else {
        error
    }
}
