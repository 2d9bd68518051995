//! Requests to GitHub's REST and GraphQL APIs. octocrab pins the API's version.

use anyhow::{Context, Result, ensure};
use crashlane_checkout::Token;
use octocrab::Octocrab;
use reqwest::header::{HeaderMap, LOCATION};
use secrecy::SecretString;
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::{Value, json};
use url::{Url, form_urlencoded};

use crate::forge::http::{self, Refusal, patiently};

const PAGE: usize = 100;
const MOST_PAGES: usize = 2_000;

pub struct Api {
    client: reqwest::Client,
    url: String,
    token: Token,
}

#[derive(Clone, Copy)]
pub enum Call<'a> {
    Get,
    Post(&'a Value),
    Patch(&'a Value),
}

struct Answer {
    status: u16,
    headers: HeaderMap,
    body: String,
    /// What it was asked with.
    token: SecretString,
}

impl Api {
    pub fn new(url: String, token: Token) -> Result<Self> {
        Ok(Self { client: http::client()?, url, token })
    }

    pub async fn call<T: DeserializeOwned>(&self, call: Call<'_>, route: &str) -> Result<T> {
        let answer = patiently(|| async { self.send(&self.url, call, route).await?.accepted() });
        serde_json::from_str(&answer.await?.body).map_err(|error| self.unanswered(error))
    }

    /// The answer, and its header of this name.
    pub async fn get_with_header<T: DeserializeOwned>(
        &self,
        route: &str,
        name: &str,
    ) -> Result<(T, Option<String>)> {
        let Answer { body, headers, .. } =
            self.send(&self.url, Call::Get, route).await?.accepted()?;
        let header = headers.get(name).and_then(|value| value.to_str().ok()).map(str::to_owned);
        Ok((serde_json::from_str(&body).map_err(|error| self.unanswered(error))?, header))
    }

    /// Every item of a list, which is the answer or else its `field`.
    pub async fn list<T: DeserializeOwned>(
        &self,
        route: &str,
        query: &[(&str, &str)],
        field: Option<&str>,
    ) -> Result<Vec<T>> {
        self.list_until(route, query, field, |_| false).await
    }

    /// Reads no page after one with an item that `is_last`.
    pub async fn list_until<T: DeserializeOwned>(
        &self,
        route: &str,
        query: &[(&str, &str)],
        field: Option<&str>,
        is_last: impl Fn(&T) -> bool,
    ) -> Result<Vec<T>> {
        let query = form_urlencoded::Serializer::new(String::new())
            .extend_pairs(query)
            .append_pair("per_page", &PAGE.to_string())
            .finish();
        let mut items = Vec::new();
        for page in 1.. {
            ensure!(page <= MOST_PAGES, "GitHub lists more than {} of them", PAGE * MOST_PAGES);
            let answer: Value =
                self.call(Call::Get, &format!("{route}?{query}&page={page}")).await?;
            let page = Vec::<T>::deserialize(field.map_or(&answer, |field| &answer[field]))
                .map_err(|error| self.unanswered(error))?;
            let is_end = page.len() < PAGE || page.iter().any(&is_last);
            items.extend(page);
            if is_end {
                break;
            }
        }
        Ok(items)
    }

    /// Gives the answer's `data`.
    pub async fn graphql(&self, query: &str, variables: Value) -> Result<Value> {
        // Enterprise Server has `/api/graphql` beside `/api/v3`.
        let root = self.url.strip_suffix("/v3").unwrap_or(&self.url);
        let request = json!({ "query": query, "variables": variables });
        patiently(|| async {
            let answer = self.send(root, Call::Post(&request), "/graphql").await?.accepted()?;
            let mut body: Value =
                serde_json::from_str(&answer.body).map_err(|error| self.unanswered(error))?;
            // A failure arrives under 200.
            ensure!(body["errors"].get(0).is_none(), answer.refusal());
            Ok(body.get_mut("data").map(Value::take).unwrap_or_default())
        })
        .await
    }

    /// The end of a file that GitHub keeps on another host, which is asked without the token.
    pub async fn download(&self, route: &str) -> Result<String> {
        let answer = self.send(&self.url, Call::Get, route).await?;
        let Some(location) = answer.headers.get(LOCATION) else {
            return Ok(answer.accepted()?.body);
        };
        let location = Url::parse(location.to_str()?)?;
        ensure!(location.scheme() == "https" || self.url.starts_with("http:"), "it is not HTTPS");
        let file = async { self.client.get(location).send().await?.error_for_status() };
        // The address is signed, so it is a secret.
        Ok(async { http::tail(file.await?).await }.await.map_err(reqwest::Error::without_url)?)
    }

    async fn send(&self, root: &str, call: Call<'_>, route: &str) -> Result<Answer> {
        let source = self.token.clone();
        let token = tokio::task::spawn_blocking(move || source.current()).await??;
        // An App's token changes in the night, so only the connections are kept.
        let github = Octocrab::builder()
            .base_uri(root)
            .and_then(|it| it.personal_token(token.clone()).build_with_reqwest(self.client.clone()))
            .context("cannot make a GitHub client; check the forge's `api_url`")?;
        let exchange = async {
            let response = match call {
                Call::Get => github._get(route).await?,
                Call::Post(body) => github._post(route, Some(body)).await?,
                Call::Patch(body) => github._patch(route, Some(body)).await?,
            };
            let (status, headers) = (response.status().as_u16(), response.headers().clone());
            let body = github.body_to_string(response).await?;
            Ok::<_, octocrab::Error>(Answer { status, headers, body, token })
        };
        exchange.await.map_err(|error| self.unanswered(error))
    }

    fn unanswered(&self, error: impl Into<anyhow::Error>) -> anyhow::Error {
        http::unanswered(error, "api_url", &self.url)
    }
}

impl Answer {
    fn accepted(self) -> Result<Self> {
        ensure!((200..300).contains(&self.status), self.refusal());
        Ok(self)
    }

    fn refusal(&self) -> Refusal {
        let body: Value = serde_json::from_str(&self.body).unwrap_or_default();
        let details = body["errors"].as_array().into_iter().flatten().filter_map(|detail| {
            let invalid = detail["field"].as_str().map(|field| format!("`{field}` is not valid"));
            detail["message"].as_str().or(detail.as_str()).map(str::to_owned).or(invalid)
        });
        let words: Vec<_> =
            body["message"].as_str().map(str::to_owned).into_iter().chain(details).collect();
        let words = if words.is_empty() { "with no reason".into() } else { words.join(": ") };
        Refusal::new("GitHub", self.status, &self.headers, &words, &self.token).advising(advice)
    }
}

fn advice(refusal: &Refusal) -> Option<&'static str> {
    let says = |words| refusal.words.contains(words);
    Some(match refusal.status {
        _ if refusal.is_about_drafts() => {
            "crashlane opens only drafts, so use a plan that has them, or remove the forge from \
             crashlane.toml to get local branches"
        }
        301 | 302 | 307 | 308 => {
            "the repository has moved, so update the forge's `repo` and `api_url`"
        }
        401 => "set GITHUB_TOKEN to a token that has not expired",
        403 if says("GitHub Actions is not permitted") => {
            "allow it under the repository's Settings, Actions, General"
        }
        200 | 403 if says("not accessible") => {
            "give the token or App the permissions that docs/access.md lists"
        }
        403 => "check that the token or App may write to the repository",
        404 => "check the forge's `repo`, and that the token may see it",
        410 => "turn on Issues in the repository's settings",
        422 => "check that the app's `repo` and the forge's `repo` are the same repository",
        _ => return None,
    })
}
