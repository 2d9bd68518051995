//! One night with a canary in every variable, watched from each program that it starts.

use std::{fs, process::Command};

use crashlane_testkit::{
    forge::TestForge,
    github::FakeGithub,
    model::FakeModel,
    slack::{FakeSlack, WEBHOOK_SECRET},
};
use serde_json::{Value, json};

use super::{holding, json_lines, last_run};
use crate::{
    github::on_github,
    support::{
        assert_says, jdk,
        model::competent,
        shop::{Bug, Shop},
    },
};

const VARIABLES: &[&str] = &[
    "ANTHROPIC_API_KEY",
    "CI_JOB_TOKEN",
    "CODEX_API_KEY",
    "CRASHLANE_WEBHOOK_SECRET",
    "GITEA_TOKEN",
    "GITLAB_TOKEN",
    "GOOGLE_OAUTH_ACCESS_TOKEN",
    "SENTRY_AUTH_TOKEN",
    "SLACK_BOT_TOKEN",
    "SLACK_SIGNING_SECRET",
    "SOMETHING_ELSE",
];
const AGENT_SOCKET: &str = "/nonexistent/agent";

/// Puts a recorder before each of git, bubblewrap and ssh. This ssh only fails.
const SPIES: &str = r#"mkdir spies calls
for name in git bwrap ssh; do
    [ $name = ssh ] && real=false || real=$(command -v $name)
    printf '#!/bin/sh\n{ echo %s "$@"; env; } >%s/calls/$$\nexec %s "$@"\n' $name "$PWD" "$real" >spies/$name
    chmod +x spies/$name
done"#;

#[test]
fn no_secret_reaches_a_log_a_file_or_a_program_that_does_not_need_it() {
    let (shop, model, slack) = (Shop::new(), competent(), FakeSlack::start());
    let github = on_github(&shop);
    shop.repo.git(&["remote", "set-url", "origin", &github.clone_url()]);
    assert!(
        Command::new("sh")
            .args(["-ec", SPIES])
            .current_dir(shop.folder())
            .status()
            .unwrap()
            .success()
    );
    fs::create_dir(shop.folder().join("none")).unwrap();
    let app = |name: &str, repo: &str| {
        format!(
            "[apps.{name}]\nrepo = {repo:?}\nsource = {{ kind = \"files\", path = \"none\" }}\n"
        )
    };
    let signed = |login: &str| github.clone_url().replace("://", &format!("://{login}@"));
    let configuration = fs::read_to_string(shop.folder().join("crashlane.toml")).unwrap()
        + &app(
            "login",
            &signed(&format!("x-access-token:{}", FakeGithub::TOKEN.replace('-', "%2D"))),
        )
        + &app("refused", &signed("me:canary-password"))
        + &app("ssh", "ssh://git@localhost/shop.git");
    shop.write("crashlane.toml", &configuration);
    shop.write("crashes/canary-GITLAB_TOKEN\n{\"mark\":\"fatal\"}.txt", "No crash.");

    let call = |args: &[&str]| {
        let call = VARIABLES
            .iter()
            .fold(shop.call(args), |call, name| call.env(name, format!("canary-{name}")));
        call.env("PATH", format!("{}/spies:{}", shop.folder().display(), jdk::path()))
            .env("GITHUB_TOKEN", FakeGithub::TOKEN)
            .env("SLACK_WEBHOOK_URL", slack.url())
            .env("SSH_AUTH_SOCK", AGENT_SOCKET)
            .env("CRASHLANE_LOG", "trace")
            .env("CRASHLANE_LOG_FORMAT", "json")
            .model(&model)
    };
    let with_model = format!("[model]\nprovider = \"openai\"\n{configuration}");
    shop.write("crashlane.toml", &with_model);
    let night = call(&["run", "--json", "--result", "out/result.json"]).run().expect(1);

    let (result, [pull]) = (last_run(&shop), github.pulls().try_into().ok().unwrap());
    let log = json_lines(&night.stderr);
    let copy: Value =
        serde_json::from_slice(&fs::read(shop.folder().join("out/result.json")).unwrap()).unwrap();
    assert_eq!([&night.json()["result"], &log.last().unwrap()["result"], &copy], [&result; 3]);
    assert_eq!(
        [&result["links"], &result["repositories"]],
        [&json!([pull.url]), &json!(["team/shop"])]
    );
    assert_says(&result["summary"], "1 crash: 1 proposed; 3 failures; $0.");
    assert!(result["cost_usd"].as_f64().unwrap() > 0.0 && result["exit_status"] == 1);
    assert!(log.iter().all(|entry| entry["run"] == result["run"] && entry["time"].is_string()));
    let marked = |mark: &'static str| log.iter().filter(move |entry| entry["mark"] == mark);
    assert_eq!(
        Vec::from_iter(marked("decision").map(|it| &it["decision"])),
        ["taken_up", "lane", "opened"]
    );
    assert_eq!(Vec::from_iter(marked("failure").map(|it| &it["app"])), ["refused", "shop", "ssh"]);
    assert_eq!(marked("fatal").count(), 0);
    let testing = log.iter().find(|entry| entry["message"] == "running the test with the fix");
    assert_eq!(testing.unwrap()["crash"], result["crashes"][0]["crash"]);

    let agent = "[delegate]\nagent = \"command\"\ncommand = [\"sh\", \"-c\", \"env\"]\nenv = [\"CODEX_API_KEY\"]\n";
    shop.write("crashlane.toml", &format!("{agent}{with_model}"));
    shop.write("report.txt", &Bug::Coupon.report());
    let by_hand = call(&["fix", "report.txt", "--app", "shop", "--log-format", "text"]).run();

    let secrets = ["canary", "%2Dgithub", FakeGithub::TOKEN, FakeModel::KEY, WEBHOOK_SECRET];
    let told = format!("{:?}{:?}", slack.messages(), github.pulls());
    for secret in secrets {
        for text in [&night.stdout, &night.stderr, &by_hand.stdout, &by_hand.stderr, &told] {
            assert!(!text.contains(secret), "{secret} in {text}");
        }
        let files = holding(&shop.folder().join(".crashlane"), secret);
        assert!(files.is_empty(), "{secret} in {files:?}");
    }
    let mut given = Vec::new();
    for file in fs::read_dir(shop.folder().join("calls")).unwrap() {
        let record = fs::read_to_string(file.unwrap().path()).unwrap();
        let command = record.lines().next().unwrap();
        let is_remote = command.starts_with("ssh")
            || [" fetch ", " push ", " ls-remote "].iter().any(|word| command.contains(word));
        let is_secret =
            |line: &&str| secrets.iter().chain([&AGENT_SOCKET]).any(|secret| line.contains(secret));
        for line in record.lines().filter(is_secret) {
            let name = line.split('=').next().unwrap();
            let is_needed = match name {
                "SSH_AUTH_SOCK" => is_remote,
                "CRASHLANE_GIT_TOKEN" => is_remote && command.contains(github.url()),
                "CODEX_API_KEY" => command.starts_with("bwrap") && command.ends_with("-c env"),
                _ => false,
            };
            assert!(is_needed, "{command} was given {line}");
            given.push(name.to_owned());
        }
    }
    given.sort();
    given.dedup();
    assert_eq!(
        given,
        ["CODEX_API_KEY", "CRASHLANE_GIT_TOKEN", "SSH_AUTH_SOCK"],
        "{}",
        by_hand.stderr
    );
}
