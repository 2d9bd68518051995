//! Publishing through octocrab to the fake GitHub.

use std::fs;

use anyhow::Result;
use crashlane_pr::{Description, Draft, Forge, ForgeSettings, PullRequest, connect};
use crashlane_schema::ProposalStatus;
use crashlane_testkit::{
    forge::TestForge,
    git::TestRepo,
    github::{FakeGithub, Fault},
};
use serde_json::json;

use crate::{
    every_forge,
    shop::{BRANCH, Shop},
};

pub fn client(repo: &str, api_url: &str, token: &str) -> Result<Box<dyn Forge>> {
    let settings = ForgeSettings::Github { repo: repo.into(), api_url: Some(api_url.into()) };
    connect(&settings, settings.token(&|name| (name == "GITHUB_TOKEN").then(|| token.into()))?)
}

pub fn hosted_shop() -> (Shop, FakeGithub) {
    let mut shop = Shop::new();
    let github = FakeGithub::start("example/shop", shop.host());
    shop.forge = Some(client("example/shop", github.url(), FakeGithub::TOKEN).unwrap());
    (shop, github)
}

/// With the fix published as a draft.
pub async fn drafted() -> (Shop, FakeGithub, PullRequest) {
    let (mut shop, github) = hosted_shop();
    shop.publish().await.unwrap();
    let pull = every_forge::found(shop.forge(), BRANCH).await;
    (shop, github, pull)
}

/// The state that a run leaves when it is killed between pushing and creating.
async fn pushed_only() -> (Shop, FakeGithub) {
    let (mut shop, github) = hosted_shop();
    github.fail_once(Fault::ErrorBeforeCreating);
    assert!(shop.failure().await.contains("GitHub answered 500"));
    assert!(shop.head().is_some() && github.pulls().is_empty());
    (shop, github)
}

/// Those that list or create pull requests.
fn exchanges(github: &FakeGithub) -> Vec<String> {
    let requests = github.requests().into_iter().filter(|it| it.path.ends_with("/pulls"));
    requests.map(|it| format!("{} {}", it.method, it.status)).collect()
}

#[tokio::test]
async fn it_does_what_every_forge_must() {
    let hosted = TestRepo::default();
    hosted.git(&["config", "core.bare", "true"]);
    let github = FakeGithub::start("example/shop", hosted.path().join(".git"));
    every_forge::a_pull_request_lives_until_it_is_merged(&github).await;
    every_forge::a_closed_pull_request_is_never_opened_again(&github).await;
    every_forge::a_ticket_is_found_by_its_marker_at_once(&github).await;
}

#[tokio::test]
async fn a_fix_becomes_one_draft_however_often_it_is_published() {
    let (mut shop, github) = hosted_shop();
    let proposal = shop.publish().await.unwrap();
    assert_eq!(shop.publish().await.unwrap(), proposal);
    shop.lose_database_and_mirror();
    assert_eq!(shop.publish().await.unwrap(), proposal);

    let [pull] = &github.pulls()[..] else { panic!("not one pull request") };
    assert!(pull.draft);
    assert_eq!((&*pull.head, &*pull.base), (BRANCH, "main"));
    assert_eq!(pull.title, "Fix NullPointerException in Cart.total");
    assert!(pull.body.contains(&format!("**Proven** for commit {}", proposal.commit.short())));
    assert_eq!(pull.head_commit, proposal.commit.as_str());
    assert_eq!((proposal.status, proposal.url), (ProposalStatus::Open, Some(pull.url.clone())));
    assert_eq!(exchanges(&github), ["GET 200", "POST 201", "GET 200", "GET 200"]);
    assert!(!shop.descriptions.exists());
}

#[tokio::test]
async fn an_open_pull_request_keeps_its_commit_when_the_fix_differs() {
    let (mut shop, github) = hosted_shop();
    let first = shop.publish().await.unwrap();
    shop.reword_fix();
    let second = shop.publish().await.unwrap();
    assert_eq!((second.status, &second.url), (ProposalStatus::Existing, &first.url));
    assert_eq!(shop.find_existing().await, Some(second));
    assert_eq!((shop.head(), github.pulls().len()), (Some(first.commit), 1));
}

#[tokio::test]
async fn a_persons_branch_gets_no_push_and_no_pull_request() {
    let (mut shop, github) = hosted_shop();
    let theirs = shop.person_commits();
    let proposal = shop.publish().await.unwrap();
    assert_eq!((proposal.status, proposal.url), (ProposalStatus::Existing, None));
    assert_eq!((shop.head(), github.pulls()), (Some(theirs), vec![]));
}

#[tokio::test]
async fn killed_after_push_opens_one_pull_request_even_with_no_database() {
    let (mut shop, github) = pushed_only().await;
    let pushed = shop.head();
    shop.lose_database_and_mirror();
    assert_eq!(shop.find_existing().await, None);
    let proposal = shop.publish().await.unwrap();
    assert_eq!((proposal.status, Some(proposal.commit)), (ProposalStatus::Open, pushed));
    assert_eq!(github.pulls().len(), 1);
}

#[tokio::test]
async fn an_unfinished_push_of_its_own_gives_way_to_a_new_fix() {
    let (mut shop, github) = pushed_only().await;
    let pushed = shop.head();
    shop.reword_fix();
    let proposal = shop.publish().await.unwrap();
    assert_eq!(proposal.status, ProposalStatus::Open);
    assert_ne!(shop.head(), pushed);
    assert_eq!(github.pulls()[0].head_commit, proposal.commit.as_str());
}

#[tokio::test]
async fn a_push_that_it_cannot_recognise_is_never_overwritten() {
    let (mut shop, github) = pushed_only().await;
    let pushed = shop.head();
    shop.lose_database_and_mirror();
    shop.reword_fix();
    assert_eq!(shop.publish().await.unwrap().status, ProposalStatus::Existing);
    assert_eq!((shop.head(), github.pulls()), (pushed, vec![]));
}

#[tokio::test]
async fn an_error_after_the_forge_acted_is_settled_by_looking_again() {
    for (fault, post) in
        [(Fault::ErrorAfterCreating, "POST 500"), (Fault::TimeoutAfterCreating, "POST 0")]
    {
        let (mut shop, github) = hosted_shop();
        github.fail(fault);
        assert_eq!(shop.publish().await.unwrap().status, ProposalStatus::Open);
        assert_eq!(exchanges(&github), ["GET 200", post, "GET 200"]);
        assert_eq!(github.pulls().len(), 1);
    }
}

#[tokio::test]
async fn a_refused_push_opens_nothing() {
    let (mut shop, github) = hosted_shop();
    // git cannot have both a branch `crash-fix` and branches under it.
    shop.work.git(&["push", "--quiet", "origin", "main:crash-fix"]);
    assert!(shop.failure().await.contains(&format!("cannot push {BRANCH}")));
    assert_eq!(exchanges(&github), ["GET 200"]);
}

#[tokio::test]
async fn a_repository_that_refuses_drafts_gets_no_ready_pull_request() {
    let (mut shop, github) = hosted_shop();
    github.fail(Fault::RefusesDrafts);
    assert!(shop.failure().await.contains("crashlane opens only drafts"));
    assert_eq!(exchanges(&github), ["GET 200", "POST 422"]);
    github.recover();
    assert_eq!(shop.publish().await.unwrap().status, ProposalStatus::Open);
}

#[tokio::test]
async fn a_draft_that_comes_back_ready_is_a_failure_that_names_it() {
    let (mut shop, github) = hosted_shop();
    github.fail(Fault::IgnoresDrafts);
    assert!(shop.failure().await.contains("/pull/1 is ready for review"));
}

#[tokio::test]
async fn an_expired_token_says_so_and_pushes_nothing() {
    let (mut shop, github) = hosted_shop();
    github.fail(Fault::ExpiredToken);
    insta::assert_snapshot!(shop.failure().await, @"cannot list the pull requests of example/shop: GitHub answered 401, Bad credentials; set GITHUB_TOKEN to a token that has not expired");
    assert_eq!(shop.head(), None);
}

#[tokio::test]
async fn a_short_rate_limit_is_waited_out_and_a_long_one_is_left_to_the_next_run() {
    let (mut shop, github) = hosted_shop();
    github.fail(Fault::RateLimited(3600));
    assert!(shop.failure().await.contains("rate limit; the next run tries again"));
    github.fail(Fault::RateLimited(0));
    assert!(shop.failure().await.contains("rate limit"));
    assert_eq!(exchanges(&github), ["GET 403"; 4]);

    github.fail_once(Fault::RateLimited(0));
    assert_eq!(shop.publish().await.unwrap().status, ProposalStatus::Open);
    assert_eq!(exchanges(&github)[4..], ["GET 403", "GET 200", "POST 201"]);
}

#[tokio::test]
async fn another_branchs_pull_request_is_not_taken_for_this_one() {
    let (mut shop, github) = hosted_shop();
    shop.publish().await.unwrap();
    github.fail(Fault::IgnoresFilter);
    shop.patched.triage.crash.id = "another".parse().unwrap();
    assert_eq!(shop.find_existing().await, None);
}

#[tokio::test]
async fn a_target_that_is_no_branch_is_refused_before_anything_is_pushed() {
    let (mut shop, _github) = hosted_shop();
    shop.patched.triage.target.as_mut().unwrap().branch = None;
    assert!(shop.failure().await.contains("needs a branch as its base"));
    assert_eq!(shop.head(), None);
}

#[tokio::test]
async fn an_enterprise_url_another_letter_case_and_a_pasted_token_work() {
    let (mut shop, github) = hosted_shop();
    let (url, token) = (format!("{}/api/v3/", github.url()), format!("{}\n", FakeGithub::TOKEN));
    shop.forge = Some(client("Example/Shop", &url, &token).unwrap());
    let proposal = shop.publish().await.unwrap();
    assert_eq!(shop.find_existing().await.unwrap().url, proposal.url);
    assert_eq!(github.requests()[0].path, "/api/v3/repos/Example/Shop/pulls");
}

#[test]
fn git_gets_the_token_only_for_the_forges_own_host() {
    let enterprise = Some("https://api.example.com/api/v3");
    for (api_url, location, is_hosted) in [
        (None, "https://GitHub.com/example/shop.git", true),
        (None, "http://github.com/example/shop.git", false),
        (None, "https://github.com.example.com/shop.git", false),
        (None, "https://github.com:8443/example/shop.git", false),
        (None, "git@github.com:example/shop.git", false),
        (Some("https://api.team.ghe.com"), "https://team.ghe.com/example/shop", true),
        (enterprise, "https://api.example.com/example/shop", true),
        (enterprise, "https://example.com/example/shop", false),
        (enterprise, "https://github.com/example/shop", false),
    ] {
        let api_url = api_url.map(Into::into);
        let settings = ForgeSettings::Github { repo: "example/shop".into(), api_url };
        assert_eq!(settings.hosts(location), is_hosted, "{settings:?} {location}");
    }
}

#[tokio::test]
async fn bad_settings_are_refused_by_name() {
    let (mut shop, github) = hosted_shop();
    let refusal = |repo, url, token| client(repo, url, token).err().unwrap().to_string();
    for repo in ["shop", "example/shop/pulls", "example/..", "example/shop?x"] {
        assert!(refusal(repo, github.url(), "token").contains("owner/name"), "{repo}");
    }
    for url in
        ["not a url", "ftp://localhost", "https://me:hunter2@localhost", "http://localhost?a"]
    {
        let refusal = refusal("example/shop", url, "token");
        assert!(refusal.contains("`api_url`") && !refusal.contains("hunter2"), "{refusal}");
    }
    assert!(refusal("example/shop", github.url(), "to\nken").contains("GITHUB_TOKEN"));
    let misspelt = json!({ "kind": "github", "repo": "example/shop", "apiurl": "" });
    assert!(serde_json::from_value::<ForgeSettings>(misspelt).is_err());

    shop.forge = Some(client("example/other", github.url(), FakeGithub::TOKEN).unwrap());
    assert!(shop.failure().await.contains("check the forge's `repo`"));
}

#[tokio::test]
async fn the_forges_own_reason_for_a_refusal_is_passed_on() {
    let (mut shop, github) = hosted_shop();
    shop.publish().await.unwrap();
    let description =
        Description { title: "Title".into(), body: "Body".into(), comments: Vec::new() };
    for (branch, reason) in
        [(BRANCH, "already exists"), ("crash-fix/absent", "`head` is not valid")]
    {
        let draft = Draft { branch, base: "main", description: &description };
        let error = shop.forge.as_ref().unwrap().open_draft(&draft).await.unwrap_err();
        assert!(format!("{error:#}").contains(reason), "{error:#}");
    }
    assert_eq!(github.pulls().len(), 1);
}

#[tokio::test]
async fn a_push_that_lands_while_it_decides_is_not_overwritten() {
    let (mut shop, github) = hosted_shop();
    // The repository hides the branch from the first look, as if it had been pushed just after.
    let theirs = shop.person_commits();
    let config = format!("{}/config", shop.remote.as_ref().unwrap().location);
    let hidden = format!("[uploadpack]\nhideRefs = refs/heads/{BRANCH}\n");
    let visible = fs::read_to_string(&config).unwrap();
    fs::write(&config, format!("{visible}{hidden}")).unwrap();
    assert!(shop.failure().await.contains("stale info"));
    fs::write(&config, visible).unwrap();
    assert_eq!((shop.head(), github.pulls()), (Some(theirs), vec![]));
}
