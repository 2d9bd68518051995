//! Against a real Gitea. A push costs it half a second, so each test checks several things.

use std::{
    fs,
    io::{BufRead, BufReader},
    os::unix::fs::PermissionsExt,
    process::{Command, Stdio},
};

use crashlane_pr::PullState;
use crashlane_schema::CiState;
use crashlane_testkit::{
    forge::TestForge,
    gitea::Gitea,
    project_root,
    relay::{Mishap, Relay},
};
use serde_json::json;

use crate::{
    every_forge::{self, found},
    relayed::{self, client},
    shop::Shop,
};

#[tokio::test]
async fn a_pull_request_lives_until_it_is_merged() {
    every_forge::a_pull_request_lives_until_it_is_merged(&Gitea::start()).await;
}

#[tokio::test]
async fn a_closed_pull_request_is_never_opened_again() {
    every_forge::a_closed_pull_request_is_never_opened_again(&Gitea::start()).await;
}

#[tokio::test]
async fn a_ticket_is_found_by_its_marker_at_once() {
    every_forge::a_ticket_is_found_by_its_marker_at_once(&Gitea::start()).await;
}

#[tokio::test]
async fn nothing_is_lost_doubled_or_leaked_on_the_way() {
    let gitea = Gitea::start();
    relayed::nothing_is_lost_doubled_or_leaked(&gitea, gitea.url()).await;
}

#[tokio::test]
async fn a_branch_has_only_its_own_pull_requests_each_with_its_own_head() {
    let gitea = Gitea::start();
    let mut shop = Shop::on(&gitea, "twice");
    let first = shop.publish().await.unwrap();
    let branch = first.branch.as_str();
    gitea.call("PATCH", "/pulls/1", json!({ "state": "closed" }));
    gitea.call("POST", "/forks", json!({}));
    let from = |head: &str| json!({ "title": "Theirs", "head": head, "base": "main" });
    gitea.call("POST", "/pulls", from(&format!("reviewer:{branch}")));
    assert_eq!(shop.forge().open_branches().await.unwrap(), [""; 0]);

    let theirs = shop.person_commits();
    gitea.call("POST", "/pulls", from(branch));
    let pulls = shop.forge().pull_requests(branch).await.unwrap();
    let pulls: Vec<_> = pulls.into_iter().map(|it| (it.number, it.state, it.head)).collect();
    assert_eq!(
        pulls,
        [(3, PullState::Ready, theirs), (1, PullState::Closed, first.commit.clone())]
    );
}

#[tokio::test]
async fn drafts_reviewers_and_ci_are_what_gitea_says_they_are() {
    let gitea = Gitea::start();
    let mut shop = Shop::on(&gitea, "prefix");
    // As on a server whose prefixes are not crashlane's.
    let settings = gitea.settings() + "draft_prefix = \"Draft:\"";
    shop.forge = Some(client(&gitea, &settings).unwrap());
    let error = shop.failure().await;
    assert!(error.contains("is ready for review, although"), "{error}");
    let (forge, branch) = (shop.forge(), shop.patched.triage.branch());
    let pull = found(forge, &branch).await;
    let error = forge.set_draft(&pull, true).await.unwrap_err().to_string();
    assert!(error.contains("`draft_prefix`"), "{error}");

    gitea.call("PATCH", "/pulls/1", json!({ "title": "[wip] WIP: A person's title" }));
    forge.set_draft(&pull, false).await.unwrap();
    let owners =
        ["@crashlane", "@other/mobile", "@example/none", "@example/mobile"].map(Into::into);
    assert_eq!(forge.request_review(&pull, &owners).await.unwrap(), owners[..3]);
    let [seen] = gitea.pulls().try_into().unwrap();
    assert_eq!((&*seen.title, seen.draft), ("A person's title", false));
    assert_eq!(seen.reviewers, [Gitea::TEAM]);

    let report = |job: &str, state: &str, description: &str| {
        let url = "/example/shop/actions/runs/1";
        let status = json!({ "context": job, "state": state, "description": description, "target_url": url });
        gitea.call("POST", &format!("/statuses/{}", pull.head), status);
    };
    let reports = [
        ("skipped", "", CiState::Absent),
        ("warning", "", CiState::Absent),
        ("success", "Has been skipped", CiState::Absent),
        ("failure", "Has been cancelled", CiState::Pending),
        ("error", "Out of disk", CiState::Red),
    ];
    for (state, description, overall) in reports {
        report("unit", state, description);
        assert_eq!(forge.ci(&pull).await.unwrap().state, overall, "{state}");
    }
    // They push the failure off the first page.
    (0..50).for_each(|shard| report(&format!("shard {shard}"), "success", ""));
    let [failure] = forge.ci(&pull).await.unwrap().failures.try_into().unwrap();
    let url = format!("{}/example/shop/actions/runs/1", gitea.url());
    assert_eq!((&*failure.log, failure.url), ("Out of disk", Some(url)));

    // The old name redirects, which would make a comment vanish.
    gitea.call("PATCH", "", json!({ "name": "renamed" }));
    let error = format!("{:#}", forge.comment(&pull, "Moved").await.unwrap_err());
    assert!(error.contains("update the forge's `repo`"), "{error}");
}

#[tokio::test]
async fn git_keeps_the_token_from_a_host_that_the_forge_redirects_to() {
    let gitea = Gitea::start();
    let shop = Shop::on(&gitea, "redirected");
    let (relay, elsewhere) = (Relay::start(gitea.url()), Relay::start(gitea.url()));
    let mut remote = shop.remote.clone().unwrap();
    // A CI job's clone has such a login of its own.
    let site = relay.url().replace("://", "://job:expired@");
    remote.location = remote.location.replace(gitea.url(), &site);
    let has_credentials =
        |relay: &Relay| relay.take_passages().iter().any(|it| it.credentials.is_some());

    let stored = shop.mirror.git_dir().join("stored");
    let config = shop.mirror.git_dir().join("config");
    let helper = format!("[credential]\nhelper = store --file {}\n", stored.display());
    fs::write(&config, fs::read_to_string(&config).unwrap() + &helper).unwrap();
    assert!(shop.mirror.remote_branch(&remote, "main").unwrap().is_some());
    assert!(has_credentials(&relay) && !stored.exists());

    relay.fail_once(Mishap::Redirect(elsewhere.url().into()));
    shop.mirror.remote_branch(&remote, "main").unwrap_err();
    gitea.call("PATCH", "", json!({ "private": false }));
    relay.fail_once(Mishap::Redirect(elsewhere.url().into()));
    assert!(shop.mirror.remote_branch(&remote, "main").unwrap().is_some());
    assert!(!has_credentials(&elsewhere));
}

#[test]
fn the_server_leaves_nothing_behind_once_its_input_closes() {
    let folder = tempfile::tempdir().unwrap();
    fs::set_permissions(folder.path(), fs::Permissions::from_mode(0o755)).unwrap();
    let is_running = || {
        let commands = fs::read_dir("/proc").unwrap().flatten().map(|it| it.path().join("cmdline"));
        let mut commands = commands.filter_map(|file| fs::read_to_string(file).ok());
        commands.any(|command| command.contains(folder.path().to_str().unwrap()))
    };
    let mut script = Command::new(project_root().join("scripts/lib/gitea.sh"));
    script.env("TMPDIR", folder.path()).stdin(Stdio::piped()).stdout(Stdio::piped());
    let mut script = script.spawn().unwrap();
    BufReader::new(script.stdout.take().unwrap()).read_line(&mut String::new()).unwrap();
    assert!(is_running());

    // Waiting closes its input, as the death of this process would.
    assert!(script.wait().unwrap().success());
    assert!(!is_running());
    assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 0);
}
