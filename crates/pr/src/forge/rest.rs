//! The JSON calls that GitLab and Gitea have in common: a token in a header, and numbered pages.

use std::collections::BTreeMap;

use anyhow::{Result, bail, ensure};
use crashlane_checkout::Token;
use reqwest::{Client, Method, RequestBuilder, Response, StatusCode, header::HeaderValue};
use secrecy::{ExposeSecret, SecretString};
use serde::de::DeserializeOwned;
use serde_json::Value;
use tokio::sync::Mutex;

use super::http::{self, Refusal, is_refusal, patiently};

/// Stops a server that gives the same page for ever.
const MOST_PAGES: u32 = 2_000;
const MOVED: &str = "the repository has moved, so update the forge's `repo` and `api_url`";

/// What tells one forge's API from another's.
pub struct Dialect {
    pub name: &'static str,
    /// Where a server has its API.
    pub api_path: &'static str,
    pub token_header: &'static str,
    pub token_prefix: &'static str,
    pub page_size: (&'static str, &'static str),
    /// The way out of a 401.
    pub unauthorized: &'static str,
    /// The way out of a 403.
    pub forbidden: &'static str,
}

pub struct Rest {
    dialect: &'static Dialect,
    client: Client,
    api_url: String,
    /// The repository's route, such as `/repos/example/shop`, which every other is under.
    repo: String,
    token: SecretString,
}

/// Gives `None` where the forge refused with one of `statuses`.
pub fn unless_refused<T>(result: Result<T>, statuses: &[u16]) -> Result<Option<T>> {
    match result {
        Err(error) if is_refusal(&error, statuses) => Ok(None),
        other => other.map(Some),
    }
}

impl Rest {
    pub fn new(
        dialect: &'static Dialect,
        api_url: &str,
        repo: String,
        token: &Token,
    ) -> Result<Self> {
        let example = format!("https://HOST{}", dialect.api_path);
        let api_url = http::checked_url("api_url", api_url, &example)?;
        ensure!(
            api_url.ends_with(dialect.api_path),
            "the forge's `api_url` is not the API's; write it like {example:?}"
        );
        Ok(Self { dialect, client: http::client()?, api_url, repo, token: token.current()? })
    }

    pub async fn get<T: DeserializeOwned>(&self, route: &str) -> Result<T> {
        self.read(self.send(|| self.request(Method::GET, route)).await?).await
    }

    /// For a route that is not the repository's.
    pub async fn get_outside<T: DeserializeOwned>(&self, route: &str) -> Result<T> {
        self.read(self.send(|| self.client.get(format!("{}{route}", self.api_url))).await?).await
    }

    pub async fn write<T: DeserializeOwned>(
        &self,
        method: Method,
        route: &str,
        body: &Value,
    ) -> Result<T> {
        let response = self.send(|| self.request(method.clone(), route).json(body)).await?;
        // A permanent redirect turns a POST into a GET, which succeeds and makes nothing.
        let was_moved = !response.url().as_str().ends_with(&format!("{}{route}", self.repo));
        let is_undone = method == Method::POST && response.status() != StatusCode::CREATED;
        ensure!(!(was_moved && is_undone), MOVED);
        self.read(response).await
    }

    /// The end of a text of any length.
    pub async fn tail(&self, route: &str) -> Result<String> {
        let response = self.send(|| self.request(Method::GET, route)).await?;
        let text = http::tail(response).await.map_err(|error| self.unanswered(error))?;
        Ok(self.without_token(&text))
    }

    /// Every page of a list.
    pub async fn all<T: DeserializeOwned>(
        &self,
        route: &str,
        query: &[(&str, &str)],
    ) -> Result<Vec<T>> {
        self.pages(route, query, |page| page, |_| false).await
    }

    /// The `items` of each page, up to the first page that holds one which `is_last`.
    pub async fn pages<Page: DeserializeOwned, T>(
        &self,
        route: &str,
        query: &[(&str, &str)],
        items: impl Fn(Page) -> Vec<T>,
        is_last: impl Fn(&T) -> bool,
    ) -> Result<Vec<T>> {
        let mut all = Vec::new();
        // Pages are counted here, as a link to the next one may name any host.
        for number in 1..=MOST_PAGES {
            let request = || {
                let request = self.request(Method::GET, route).query(query);
                request.query(&[self.dialect.page_size]).query(&[("page", number)])
            };
            let response = self.send(request).await?;
            let has_no_next = header(&response, "x-next-page") == Some("");
            let total = header(&response, "x-total-count").and_then(|total| total.parse().ok());
            let page = items(self.read(response).await?);
            let is_end = has_no_next || page.is_empty() || page.iter().any(&is_last);
            all.extend(page);
            if is_end || total.is_some_and(|total: usize| all.len() >= total) {
                return Ok(all);
            }
        }
        bail!("{} gave more than {MOST_PAGES} pages of one list", self.dialect.name)
    }

    /// A CI job may hold the same token, and print it.
    fn without_token(&self, text: &str) -> String {
        text.replace(self.token.expose_secret(), "<secret>")
    }

    fn request(&self, method: Method, route: &str) -> RequestBuilder {
        self.client.request(method, format!("{}{}{route}", self.api_url, self.repo))
    }

    async fn send(&self, request: impl Fn() -> RequestBuilder) -> Result<Response> {
        let Dialect { token_header, token_prefix, .. } = *self.dialect;
        let mut credentials =
            HeaderValue::from_str(&format!("{token_prefix}{}", self.token.expose_secret()))?;
        credentials.set_sensitive(true);
        patiently(|| async {
            let response = request().header(token_header, &credentials).send().await;
            match response.map_err(|error| self.unanswered(error))? {
                response if response.status().is_success() => Ok(response),
                response => Err(self.refusal(response).await.into()),
            }
        })
        .await
    }

    async fn read<T: DeserializeOwned>(&self, response: Response) -> Result<T> {
        let text = response.text().await.map_err(|error| self.unanswered(error))?;
        serde_json::from_str(&self.without_token(&text)).map_err(|error| self.unanswered(error))
    }

    fn unanswered(&self, error: impl Into<anyhow::Error>) -> anyhow::Error {
        http::unanswered(error, "api_url", &self.api_url)
    }

    async fn refusal(&self, response: Response) -> Refusal {
        let (status, headers) = (response.status(), response.headers().clone());
        let answer: Value = response.json().await.unwrap_or_default();
        let words =
            ["message", "error_description", "error"].iter().find_map(|key| answer.get(key));
        let words = words.map(sentence).filter(|words| !words.is_empty());
        let words = words.as_deref().or(status.canonical_reason()).unwrap_or("with no reason");
        let advice = match status.as_u16() {
            300..400 | 405 => Some(MOVED),
            401 => Some(self.dialect.unauthorized),
            403 => Some(self.dialect.forbidden),
            404 => Some("check the forge's `repo`, and that the token may see it"),
            400 | 422 => {
                Some("check that the app's `repo` and the forge's `repo` are the same repository")
            }
            423 => Some(super::access::ARCHIVED),
            _ => None,
        };
        Refusal::new(self.dialect.name, status.as_u16(), &headers, words, &self.token)
            .advising(|_| advice)
    }
}

fn header<'a>(response: &'a Response, name: &str) -> Option<&'a str> {
    response.headers().get(name)?.to_str().ok()
}

/// GitLab's `message` is a string, a list of them, or such a list for each field.
fn sentence(message: &Value) -> String {
    let parts: Vec<String> = match message {
        Value::String(text) => return text.clone(),
        Value::Array(items) => items.iter().map(sentence).collect(),
        Value::Object(fields) => {
            fields.iter().map(|(field, fault)| format!("{field} {}", sentence(fault))).collect()
        }
        _ => Vec::new(),
    };
    parts.join(", ")
}

/// A list that the forge gives newest first and cannot filter. It is read whole once, and after
/// that only as far as it has grown.
pub struct Listing<T> {
    route: &'static str,
    query: &'static [(&'static str, &'static str)],
    number: fn(&T) -> u64,
    known: Mutex<BTreeMap<u64, T>>,
}

impl<T: DeserializeOwned> Listing<T> {
    pub fn new(
        route: &'static str,
        query: &'static [(&'static str, &'static str)],
        number: fn(&T) -> u64,
    ) -> Self {
        Self { route, query, number, known: Mutex::default() }
    }

    /// What `pick` makes of each entry as it was last read, oldest first.
    pub async fn select<U>(&self, rest: &Rest, pick: impl Fn(&T) -> Option<U>) -> Result<Vec<U>> {
        let mut known = self.known.lock().await;
        // Gitea lists a pull request that it cannot load as null.
        let is_known = |entry: &Option<T>| {
            entry.as_ref().is_some_and(|entry| known.contains_key(&(self.number)(entry)))
        };
        let new = rest.pages(self.route, self.query, |page| page, is_known).await?;
        known.extend(new.into_iter().flatten().map(|entry| ((self.number)(&entry), entry)));
        Ok(known.values().filter_map(pick).collect())
    }
}
