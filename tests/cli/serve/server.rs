//! A running `crashlane serve`, and calls to it as each sender signs them.

use std::{
    fs::{self, File},
    io::{BufRead, BufReader, Read, Write},
    net::TcpStream,
    path::PathBuf,
    process::{Child, Command, Stdio},
    thread,
    time::{Duration, Instant},
};

use aws_lc_rs::hmac;
use crashlane_testkit::crash_service::{Service, TOKEN};
use serde_json::{Value, json};

use crate::support::{Call, shop::Shop};

pub const SECRETS: [(&str, &str); 4] = [
    ("/firebase", "CRASHLANE_FIREBASE_SECRET"),
    ("/sentry", "SENTRY_CLIENT_SECRET"),
    ("/alert", "CRASHLANE_WEBHOOK_SECRET"),
    ("/slack", "SLACK_SIGNING_SECRET"),
];

pub fn secret(path: &str) -> String {
    format!("the-test-secret-of{path}")
}

pub fn now() -> i64 {
    jiff::Timestamp::now().as_second()
}

/// With every secret, and the sources' tokens.
pub fn serve(shop: &Shop) -> Call {
    let call = shop.call(&["serve", "--listen", "127.0.0.1:0", "--json"]);
    let call = SECRETS.iter().fold(call, |call, (path, name)| call.env(name, secret(path)));
    let tokens = [Service::Crashlytics, Service::Sentry].map(Service::token_variable);
    tokens.into_iter().fold(call, |call, name| call.env(name, TOKEN))
}

#[derive(Clone)]
pub struct Post {
    pub path: &'static str,
    pub headers: String,
    pub body: String,
}

impl Post {
    pub fn signed(path: &'static str, body: impl ToString) -> Self {
        Self::signed_at(path, body, now())
    }

    pub fn signed_at(path: &'static str, body: impl ToString, time: i64) -> Self {
        let (body, key) =
            (body.to_string(), hmac::Key::new(hmac::HMAC_SHA256, secret(path).as_bytes()));
        let sign = |before: String| hex::encode(hmac::sign(&key, (before + &body).as_bytes()));
        let headers = match path {
            "/sentry" => format!(
                "Sentry-Hook-Timestamp: {time}\r\nSentry-Hook-Signature: {}\r\nRequest-ID: first\r\n",
                sign(String::new())
            ),
            "/slack" => format!(
                "X-Slack-Request-Timestamp: {time}\r\nX-Slack-Signature: v0={}\r\n",
                sign(format!("v0:{time}:"))
            ),
            _ => format!(
                "X-Crashlane-Timestamp: {time}\r\nX-Crashlane-Signature: v1={}\r\n",
                sign(format!("v1:{time}:"))
            ),
        };
        Self { path, headers, body }
    }

    pub fn sentry(action: &str, issue: u64, project: &str) -> Self {
        let issue = json!({ "id": issue.to_string(), "project": { "id": "7", "slug": project } });
        Self::signed("/sentry", json!({ "action": action, "data": { "issue": issue } }))
    }

    pub fn firebase(kind: &str, app_id: &str, issue: u64) -> Self {
        let data =
            json!({ "payload": { "issue": { "id": Service::Crashlytics.issue_id(issue) } } });
        let kind = format!("crashlytics.{kind}");
        Self::signed("/firebase", json!({ "alerttype": kind, "appId": app_id, "data": data }))
    }

    pub fn slack(text: &str) -> Self {
        Self::signed("/slack", format!("command=%2Fcrashlane&text={}", text.replace(' ', "+")))
    }

    pub fn head(&self, length: usize) -> String {
        let Self { path, headers, .. } = self;
        format!(
            "POST {path} HTTP/1.1\r\nHost: localhost\r\nConnection: close\r\n{headers}\
             Content-Length: {length}\r\n\r\n"
        )
    }
}

/// Killed when dropped.
pub struct Server {
    process: Child,
    address: String,
    log: PathBuf,
}

impl Server {
    pub fn start(shop: &Shop, call: Call) -> Self {
        let log = shop.folder().join("serve.log");
        let errors = File::options().create(true).append(true).open(&log).unwrap();
        let mut process =
            call.into_command().stdout(Stdio::piped()).stderr(errors).spawn().unwrap();
        let lines = BufReader::new(process.stdout.take().unwrap()).lines().map(Result::unwrap);
        let found =
            lines.take(3).find_map(|line| Some(line.split_once("http://")?.1.replace('"', "")));
        let address = found.unwrap_or_else(|| panic!("{}", fs::read_to_string(&log).unwrap()));
        Self { process, address, log }
    }

    pub fn open(&self, bytes: &str) -> TcpStream {
        let mut stream = TcpStream::connect(&self.address).unwrap();
        stream.set_read_timeout(Some(Duration::from_secs(60))).unwrap();
        stream.write_all(bytes.as_bytes()).unwrap();
        stream
    }

    pub fn send(&self, post: &Post) -> (u16, String) {
        answer(self.open(&(post.head(post.body.len()) + &post.body)))
    }

    #[track_caller]
    pub fn expect(&self, post: &Post, status: u16, words: &str) {
        let answer = self.send(post);
        assert!(answer.0 == status && answer.1.contains(words), "{}: {answer:?}", post.path);
    }

    pub fn health(&self) -> Value {
        let (_, body) = answer(self.open("GET /health HTTP/1.1\r\nConnection: close\r\n\r\n"));
        serde_json::from_str(&body).unwrap()
    }

    /// Of this start and the earlier ones.
    pub fn log(&self) -> String {
        fs::read_to_string(&self.log).unwrap()
    }

    #[track_caller]
    pub fn wait_for(&self, condition: impl Fn() -> bool) {
        let start = Instant::now();
        while !condition() {
            assert!(start.elapsed() < Duration::from_secs(240), "{}", self.log());
            thread::sleep(Duration::from_millis(50));
        }
    }

    #[track_caller]
    pub fn wait_until_idle(&self) {
        self.wait_for(|| self.health()["backlog"] == 0);
    }

    /// The folder under `/proc` of the job that it has started.
    pub fn job(&self) -> Option<PathBuf> {
        let threads = fs::read_dir(format!("/proc/{}/task", self.process.id())).unwrap().flatten();
        let children = threads.filter_map(|it| fs::read_to_string(it.path().join("children")).ok());
        let children: String = children.collect();
        Some(format!("/proc/{}", children.split_whitespace().next()?).into())
    }

    pub fn terminate(mut self) -> Option<i32> {
        signal("TERM", &self.process.id().to_string());
        self.process.wait().unwrap().code()
    }

    pub fn kill_job(&self) {
        signal("KILL", self.job().unwrap().file_name().unwrap().to_str().unwrap());
    }
}

fn signal(name: &str, process: &str) {
    let kill = format!("kill -{name} {process}");
    assert!(Command::new("sh").args(["-c", &kill]).status().unwrap().success());
}

impl Drop for Server {
    fn drop(&mut self) {
        self.process.kill().unwrap();
        self.process.wait().unwrap();
    }
}

pub fn answer(mut stream: TcpStream) -> (u16, String) {
    let mut text = String::new();
    stream.read_to_string(&mut text).unwrap();
    (text[9..12].parse().unwrap(), text.split_once("\r\n\r\n").unwrap().1.to_owned())
}
