//! Against the fake GitLab, which also fails a test for any quick action or field that could merge.

use std::fs;

use crashlane_pr::{Draft, ForgeSettings, PullRequest, PullState};
use crashlane_schema::{CiState, ProposalStatus};
use crashlane_testkit::{
    forge::TestForge,
    gitlab::{FakeGitlab, Job, JobKind, Quirk},
};

use crate::{
    every_forge::{self, description, found},
    relayed::{self, client},
    shop::Shop,
};

async fn published(quirks: &[Quirk]) -> (FakeGitlab, Shop, PullRequest) {
    let gitlab = FakeGitlab::start();
    quirks.iter().for_each(|quirk| gitlab.adopt(*quirk));
    let mut shop = Shop::on(&gitlab, "cart");
    let branch = shop.publish().await.unwrap().branch;
    let pull = found(shop.forge(), &branch).await;
    (gitlab, shop, pull)
}

fn job(kind: JobKind, name: &str, status: &'static str, log: &str) -> Job {
    Job { kind, name: name.into(), status, log: log.into() }
}

#[tokio::test]
async fn a_merge_request_lives_until_it_is_merged() {
    every_forge::a_pull_request_lives_until_it_is_merged(&FakeGitlab::start()).await;
}

#[tokio::test]
async fn it_does_so_too_with_merged_results_and_fast_forwards() {
    let gitlab = FakeGitlab::start();
    gitlab.adopt(Quirk::MergedResults);
    gitlab.adopt(Quirk::FastForward);
    every_forge::a_pull_request_lives_until_it_is_merged(&gitlab).await;
}

#[tokio::test]
async fn a_closed_merge_request_is_never_opened_again() {
    every_forge::a_closed_pull_request_is_never_opened_again(&FakeGitlab::start()).await;
}

#[tokio::test]
async fn a_ticket_is_found_by_its_marker_at_once() {
    every_forge::a_ticket_is_found_by_its_marker_at_once(&FakeGitlab::start()).await;
}

#[tokio::test]
async fn nothing_is_lost_doubled_or_leaked_on_the_way() {
    let gitlab = FakeGitlab::start();
    relayed::nothing_is_lost_doubled_or_leaked(&gitlab, gitlab.url()).await;
}

#[tokio::test]
async fn no_text_runs_as_a_quick_action() {
    let (gitlab, shop, pull) = published(&[]).await;
    let text = " /approve\n/merge\r\n\r/ready\n````\n/CLOSE\n````\nsee a/b";
    let (forge, hostile) = (shop.forge(), description("Fix", text));
    forge.describe(&pull, &hostile).await.unwrap();
    forge.comment(&pull, text).await.unwrap();
    forge.open_ticket(&hostile).await.unwrap();
    shop.work.git(&["push", "--quiet", "origin", "main:other"]);
    forge
        .open_draft(&Draft { branch: "other", base: "main", description: &hostile })
        .await
        .unwrap();

    let [first, second] = gitlab.pulls().try_into().unwrap();
    let comment = first.comments.last().unwrap();
    for sent in [&first.body, comment, &second.body, &gitlab.tickets()[0].body] {
        assert_eq!((sent.matches('\u{200b}').count(), &*sent.replace('\u{200b}', "")), (4, text));
    }
}

#[tokio::test]
async fn a_configured_push_option_is_not_sent() {
    let gitlab = FakeGitlab::start();
    let mut shop = Shop::on(&gitlab, "cart");
    let config = shop.mirror.git_dir().join("config");
    let option = "[push]\npushOption = merge_request.auto_merge\n";
    fs::write(&config, fs::read_to_string(&config).unwrap() + option).unwrap();
    assert_eq!(shop.publish().await.unwrap().status, ProposalStatus::Open);
}

#[tokio::test]
async fn a_server_that_ignores_drafts_is_reported_and_asked_once() {
    let gitlab = FakeGitlab::start();
    gitlab.adopt(Quirk::IgnoresDrafts);
    let mut shop = Shop::on(&gitlab, "cart");
    let error = shop.failure().await;
    assert!(error.contains("is ready for review, although"), "{error}");
    let pull = found(shop.forge(), &shop.patched.triage.branch()).await;
    let error = shop.forge().set_draft(&pull, true).await.unwrap_err().to_string();
    assert!(error.contains("a draft yourself"), "{error}");
    assert_eq!(shop.find_existing().await.unwrap().url, Some(pull.url));
    assert_eq!(gitlab.pulls().len(), 1);
}

#[tokio::test]
async fn a_title_keeps_a_persons_words_and_gitlabs_limit() {
    let (gitlab, shop, pull) = published(&[]).await;
    gitlab.retitle(1, "[DRAFT] (draft)Draft: Drafting crashes");
    shop.forge().set_draft(&pull, false).await.unwrap();
    let pull_now = found(shop.forge(), &gitlab.pulls()[0].head).await;
    assert_eq!((&*pull_now.title, pull_now.state), ("Drafting crashes", PullState::Ready));

    // `pull` still says that it is a draft.
    let long = description(&format!("Draft: {}", "é".repeat(300)), "");
    shop.forge().describe(&pull, &long).await.unwrap();
    let [seen] = gitlab.pulls().try_into().unwrap();
    assert_eq!((seen.title, seen.draft), ("é".repeat(255), false));
}

#[tokio::test]
async fn every_page_is_read_and_forks_are_left_out() {
    let (gitlab, shop, pull) = published(&[Quirk::IgnoresFilter]).await;
    let (forge, branch) = (shop.forge(), shop.patched.triage.branch());
    gitlab.open_from_fork(&branch);
    (0..100).for_each(|number| gitlab.open_from_fork(&format!("crash-fix/{number}")));
    assert_eq!(found(forge, &branch).await, pull);
    assert_eq!(forge.open_branches().await.unwrap(), [branch]);

    gitlab.add_comments(1, (0..250).map(|number| number.to_string()));
    assert_eq!(forge.comments(&pull).await.unwrap(), gitlab.pulls()[0].comments);

    // The second time, the list has grown by more than a page.
    for first in [0, 150] {
        gitlab.add_tickets((first..first + 150).map(|number| format!("Crash [{number}]")));
        let url = forge.find_ticket(&format!("[{first}]")).await.unwrap();
        assert_eq!(url.as_ref(), Some(&gitlab.tickets()[first].url));
    }
}

#[tokio::test]
async fn reviewers_are_added_by_exact_name_and_those_left_out_are_named() {
    let owners = ["@crashlane", "@review", "@example/mobile", "@@maintainer", "Tester@example.com"];
    for (quirks, reviewers, unasked) in
        [(&[][..], &["reviewer", "tester"][..], 4), (&[Quirk::FreeTier], &["reviewer"], 5)]
    {
        let (gitlab, shop, pull) = published(quirks).await;
        shop.forge().request_review(&pull, &["@Reviewer".into()]).await.unwrap();
        let left_out = shop.forge().request_review(&pull, &owners.map(Into::into)).await.unwrap();
        assert_eq!(left_out, owners[..unasked]);
        assert_eq!(gitlab.pulls()[0].reviewers, reviewers);
    }
}

#[tokio::test]
async fn only_a_pipeline_that_succeeded_is_green() {
    let (gitlab, shop, pull) = published(&[]).await;
    let waiting = "created waiting_for_resource preparing waiting_for_callback pending running \
                   canceling canceled manual scheduled";
    let statuses = waiting.split(' ').map(|status| (status, CiState::Pending));
    for (status, state) in
        statuses.chain([("skipped", CiState::Absent), ("success", CiState::Green)])
    {
        let optional = job(JobKind::AllowedToFail, "lint", "failed", "");
        gitlab.run_pipeline(pull.head.as_str(), status, vec![optional]);
        let ci = shop.forge().ci(&pull).await.unwrap();
        assert_eq!((ci.state, ci.failures), (state, vec![]), "{status}");
    }
}

#[tokio::test]
async fn a_project_with_ci_turned_off_has_none() {
    let (_gitlab, shop, pull) = published(&[Quirk::NoPipelines]).await;
    assert_eq!(shop.forge().ci(&pull).await.unwrap().state, CiState::Absent);
}

#[tokio::test]
async fn a_failed_pipeline_gives_the_telling_end_of_each_log() {
    let (gitlab, shop, pull) = published(&[Quirk::MergedResults]).await;
    let long = format!("{}token {}\nCartTest failed", "é\n".repeat(5_000), FakeGitlab::TOKEN);
    let jobs = vec![
        job(JobKind::Required, "build", "success", "Built"),
        job(JobKind::AllowedToFail, "lint", "failed", "Untidy"),
        job(JobKind::Required, "unit", "failed", &long),
        job(JobKind::Required, "ui", "failed", "No device"),
        job(JobKind::External, "farm", "failed", "2 tests failed"),
    ];
    gitlab.run_pipeline(pull.head.as_str(), "failed", jobs);
    let [unit, ui, farm] = shop.forge().ci(&pull).await.unwrap().failures.try_into().unwrap();
    assert!(unit.log.len() <= 8_000 && unit.log.ends_with("token <secret>\nCartTest failed"));
    assert_eq!((&*ui.name, &*ui.log), ("ui", "Getting source\n$ ./run-tests\nNo device"));
    assert_eq!(
        (&*farm.log, farm.url.as_deref()),
        ("2 tests failed", Some("https://ci.example/builds/1"))
    );

    gitlab.run_pipeline(pull.head.as_str(), "failed", Vec::new());
    let [failure] = shop.forge().ci(&pull).await.unwrap().failures.try_into().unwrap();
    assert_eq!((&*failure.name, &*failure.log), ("pipeline", "jobs config is invalid"));
}

#[test]
fn bad_settings_are_refused_with_the_way_out() {
    let gitlab = FakeGitlab::start();
    let cases = [
        ("repo = \"shop\"", "write it like \"example/mobile/shop\""),
        ("repo = \"https://gitlab.com/example/shop\"", "write it like \"example/mobile/shop\""),
        ("repo = \"example/../shop\"", "write it like \"example/mobile/shop\""),
        ("repo = \"a/b\"\napi_url = \"https://git.example\"", "\"https://HOST/api/v4\""),
        ("repo = \"a/b\"\napi_url = \"https://me:secret@git.example/api/v4\"", "not usable"),
    ];
    for (keys, words) in cases {
        let error =
            client(&gitlab, &format!("kind = \"gitlab\"\n{keys}")).err().unwrap().to_string();
        assert!(error.contains(words) && !error.contains("secret"), "{error}");
    }
}

#[test]
fn git_gets_the_token_for_the_forges_own_site_alone() {
    let hosts = |keys: &str, location| {
        let settings = format!("repo = \"example/shop\"\n{keys}");
        toml::from_str::<ForgeSettings>(&settings).unwrap().hosts(location)
    };
    assert!(hosts("kind = \"gitlab\"", "https://gitlab.com/example/shop.git"));
    assert!(!hosts("kind = \"gitlab\"", "http://gitlab.com/example/shop.git"));
    for kind in ["gitlab", "gitea", "forgejo"] {
        let keys = format!("kind = {kind:?}\napi_url = \"https://git.example/code/api/v4\"");
        assert!(hosts(&keys, "https://git.example/code/example/shop.git"));
        assert!(!hosts(&keys, "https://gitlab.com/example/shop.git"));
        assert!(!hosts(&keys, "https://git.example:8443/example/shop.git"));
    }
}
