//! GitHub's REST API, through octocrab.

use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use async_trait::async_trait;
use crashlane_schema::CommitId;
use jiff::Timestamp;
use octocrab::{GitHubError, Octocrab};
use secrecy::{ExposeSecret, SecretString};
use serde::Deserialize;
use serde_json::json;

use super::{Draft, Forge, PullRequest, PullState};
use crate::description::inert::one_line;

const API_URL: &str = "https://api.github.com";
const TIMEOUT: Duration = Duration::from_secs(60);
/// A rate limit that lasts longer is left to the next run.
const LONGEST_WAIT: Duration = Duration::from_secs(120);
const RETRIES: u32 = 2;

pub struct Github {
    client: Octocrab,
    api_url: String,
    owner: String,
    /// `owner/name`.
    repo: String,
}

/// The few fields that are used, so that a change to any other cannot break a run.
#[derive(Deserialize)]
struct Pull {
    html_url: String,
    state: State,
    #[serde(default)]
    draft: bool,
    /// Lists have no `merged` field.
    merged_at: Option<Timestamp>,
    head: Head,
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum State {
    Open,
    Closed,
}

#[derive(Deserialize)]
struct Head {
    /// `owner:branch`.
    label: String,
    sha: CommitId,
}

impl From<Pull> for PullRequest {
    fn from(pull: Pull) -> Self {
        let state = match pull.state {
            State::Open if pull.draft => PullState::Draft,
            State::Open => PullState::Ready,
            State::Closed if pull.merged_at.is_some() => PullState::Merged,
            State::Closed => PullState::Closed,
        };
        Self { url: pull.html_url, state, head: pull.head.sha }
    }
}

impl Github {
    pub fn new(repo: &str, api_url: Option<&str>, token: SecretString) -> Result<Self> {
        let is_name = |name: &str| {
            !name.trim_matches('.').is_empty()
                && name.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c))
        };
        let (owner, _) = repo
            .split_once('/')
            .filter(|(owner, name)| is_name(owner) && is_name(name))
            .context("the forge's `repo` is not owner/name; write it like \"example/shop\"")?;

        // octocrab panics on a token that cannot be a header.
        let token = token.expose_secret().trim();
        ensure!(
            !token.is_empty() && token.chars().all(|c| c.is_ascii_graphic()),
            "GITHUB_TOKEN is empty, or holds characters that no token has; set it again"
        );

        let api_url = api_url.unwrap_or(API_URL);
        let bad_url = "the forge's `api_url` is not usable; write it like \"https://HOST/api/v3\"";
        let has_scheme = api_url.starts_with("https://") || api_url.starts_with("http://");
        ensure!(has_scheme && !api_url.contains('@'), bad_url);
        let client = Octocrab::builder()
            .base_uri(api_url)
            .context(bad_url)?
            .personal_token(token)
            .set_connect_timeout(Some(TIMEOUT))
            .set_read_timeout(Some(TIMEOUT))
            .set_write_timeout(Some(TIMEOUT))
            .build()
            .context("cannot make a GitHub client; install the system's CA certificates")?;
        Ok(Self { client, api_url: api_url.into(), owner: owner.into(), repo: repo.into() })
    }

    fn pulls_route(&self) -> String {
        format!("/repos/{}/pulls", self.repo)
    }

    /// Sends a request, and repeats it only after a rate limit, when GitHub is sure not to have
    /// acted on it.
    async fn send<T, F>(&self, request: impl Fn() -> F) -> Result<T>
    where
        F: Future<Output = octocrab::Result<T>>,
    {
        let mut retries = 0;
        loop {
            let refusal = match request().await {
                Ok(answer) => return Ok(answer),
                Err(octocrab::Error::GitHub { source, .. }) => source,
                Err(error) => {
                    let advice = "check the network and the forge's `api_url`";
                    let context = format!("no usable answer from {}; {advice}", self.api_url);
                    return Err(anyhow!(error).context(context));
                }
            };
            match rate_limit_wait(&refusal) {
                Some(wait) if wait <= LONGEST_WAIT && retries < RETRIES => {
                    tracing::info!("waiting {} s for GitHub's rate limit", wait.as_secs());
                    tokio::time::sleep(wait).await;
                    retries += 1;
                }
                _ => return Err(explained(&refusal)),
            }
        }
    }
}

#[async_trait]
impl Forge for Github {
    async fn pull_requests(&self, branch: &str) -> Result<Vec<PullRequest>> {
        let head = format!("{}:{branch}", self.owner);
        let query = [("head", head.as_str()), ("state", "all"), ("per_page", "100")];
        let pulls: Vec<Pull> = self
            .send(|| self.client.get(self.pulls_route(), Some(&query)))
            .await
            .with_context(|| format!("cannot list the pull requests of {}", self.repo))?;
        // GitHub ignores a filter that it does not understand.
        let own = pulls.into_iter().filter(|pull| pull.head.label.eq_ignore_ascii_case(&head));
        Ok(own.map(Into::into).collect())
    }

    async fn open_draft(&self, draft: &Draft<'_>) -> Result<PullRequest> {
        let body = json!({
            "title": draft.description.title,
            "body": draft.description.body,
            "head": draft.branch,
            "base": draft.base,
            "draft": true,
        });
        let pull: Pull = self
            .send(|| self.client.post(self.pulls_route(), Some(&body)))
            .await
            .with_context(|| format!("cannot open a draft pull request in {}", self.repo))?;
        Ok(pull.into())
    }
}

/// How long GitHub asks to be left alone, if this refusal is a rate limit.
fn rate_limit_wait(refusal: &GitHubError) -> Option<Duration> {
    let header = |name| refusal.headers.as_ref()?.get(name)?.to_str().ok()?.parse::<u64>().ok();
    let status = refusal.status_code.as_u16();
    if status != 403 && status != 429 {
        return None;
    }
    if let Some(seconds) = header("retry-after") {
        return Some(Duration::from_secs(seconds));
    }
    if header("x-ratelimit-remaining") == Some(0)
        && let Some(reset) = refusal.rate_limit_reset_at()
    {
        return Some(Timestamp::now().duration_until(reset).try_into().unwrap_or_default());
    }
    (status == 429 || refusal.message.contains("rate limit")).then_some(Duration::from_secs(60))
}

fn explained(refusal: &GitHubError) -> anyhow::Error {
    let mut words = refusal.message.clone();
    for detail in refusal.errors.iter().flatten() {
        match (detail["message"].as_str(), detail["field"].as_str()) {
            (Some(message), _) => words += &format!(": {message}"),
            (None, Some(field)) => words += &format!(": `{field}` is not valid"),
            (None, None) => {}
        }
    }
    let status = refusal.status_code.as_u16();
    let advice = match status {
        _ if rate_limit_wait(refusal).is_some() => "the next run tries again",
        401 => "set GITHUB_TOKEN to a token that has not expired",
        403 => "give the token write access to Contents and Pull requests",
        404 => "check the forge's `repo`, and that the token may see it",
        422 if words.contains("Draft pull requests") => {
            "crashlane opens only drafts, so use a plan that has them, or remove the forge from \
             crashlane.toml to get local branches"
        }
        422 => "check that the app's `repo` and the forge's `repo` are the same repository",
        _ => "the next run tries again",
    };
    anyhow!("GitHub answered {status}, {}; {advice}", one_line(&words, 300).trim_end_matches('.'))
}
