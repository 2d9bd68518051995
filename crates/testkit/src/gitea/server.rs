//! The one Gitea of a test binary, and blocking calls to its API.

use std::{
    io::{BufRead, BufReader},
    os::unix::process::CommandExt,
    process::{Child, Command, Stdio},
    sync::LazyLock,
};

use reqwest::{Client, Method};
use serde_json::{Value, json};
use tokio::runtime::Runtime;

use super::Gitea;
use crate::forge::REVIEWER;

pub static SERVER: LazyLock<Server> = LazyLock::new(Server::start);

pub struct Server {
    pub url: String,
    pub bot_token: String,
    pub reviewer_token: String,
    reviewer_password: String,
    client: Client,
    runtime: Runtime,
    /// The script cleans up when its input closes, which it does however this process ends.
    _script: Child,
}

impl Server {
    fn start() -> Self {
        let mut script = Command::new(crate::project_root().join("scripts/lib/gitea.sh"))
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            // It must outlive a kill of this process's group.
            .process_group(0)
            .spawn()
            .unwrap();
        let mut line = String::new();
        BufReader::new(script.stdout.take().unwrap()).read_line(&mut line).unwrap();
        let [url, bot_token, reviewer_token, password] = line.split(' ').collect::<Vec<_>>()[..]
        else {
            panic!("scripts/lib/gitea.sh started no Gitea; its own words are above");
        };
        let mut runtime = tokio::runtime::Builder::new_multi_thread();
        let server = Self {
            url: url.into(),
            bot_token: bot_token.into(),
            reviewer_token: reviewer_token.into(),
            reviewer_password: password.trim().into(),
            client: Client::builder().no_proxy().build().unwrap(),
            runtime: runtime.worker_threads(1).enable_all().build().unwrap(),
            _script: script,
        };

        server.call("POST", "/orgs", &json!({ "username": Gitea::OWNER }));
        let team = json!({
            "name": Gitea::TEAM,
            "permission": "write",
            "includes_all_repositories": true,
            "units": ["repo.code", "repo.issues", "repo.pulls"],
        });
        let team = server.call("POST", &format!("/orgs/{}/teams", Gitea::OWNER), &team);
        for member in [Gitea::BOT, REVIEWER] {
            server.call("PUT", &format!("/teams/{}/members/{member}", team["id"]), &Value::Null);
        }
        server
    }

    /// Calls the API as the reviewer, and expects a success.
    pub fn call(&self, method: &str, route: &str, body: &Value) -> Value {
        let (status, answer) = self.try_call(method, route, body);
        assert!(status < 300, "Gitea answered {method} {route} with {status}: {answer}");
        answer
    }

    pub fn try_call(&self, method: &str, route: &str, body: &Value) -> (u16, Value) {
        let method: Method = method.parse().unwrap();
        let request = self.client.request(method, format!("{}/api/v1{route}", self.url));
        // A token cannot make tokens.
        let request = if route.ends_with("/tokens") {
            request.basic_auth(REVIEWER, Some(&self.reviewer_password))
        } else {
            request.bearer_auth(&self.reviewer_token)
        };
        let request = request.json(body);
        // A channel, as a test may itself be inside a runtime, where `block_on` panics.
        let (answer, answered) = std::sync::mpsc::channel();
        self.runtime.spawn(async move {
            let response = request.send().await.unwrap();
            answer.send((response.status().as_u16(), response.json().await.unwrap_or_default()))
        });
        answered.recv().unwrap()
    }
}
