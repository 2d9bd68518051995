//! Reading CI from the fake GitHub.

use crashlane_pr::{Ci, Forge, PullRequest};
use crashlane_schema::CiState::{Absent, Green, Pending, Red};
use crashlane_testkit::github::{
    Check, FakeGithub, Fault,
    Reporter::{self, Actions, App, BareWorkflow, Status},
};

use crate::github::{client, drafted};

type Report<'a> = (Reporter, &'a str, &'static str);

/// The pull request at a commit of its own, on which these were reported.
fn reported(github: &FakeGithub, pull: &PullRequest, reports: &[Report], log: &str) -> PullRequest {
    let commit = format!("{:c>40}", github.requests().len());
    for &(reporter, name, outcome) in reports {
        let (commit, name, log) = (commit.clone(), name.into(), log.into());
        github.report(Check { reporter, commit, name, outcome, log });
    }
    PullRequest { head: commit.parse().unwrap(), ..pull.clone() }
}

fn fine_grained(github: &FakeGithub) -> Box<dyn Forge> {
    client("example/shop", github.url(), FakeGithub::FINE_GRAINED_TOKEN).unwrap()
}

fn logs(ci: Ci) -> Vec<String> {
    ci.failures.into_iter().map(|failure| format!("{}: {}", failure.name, failure.log)).collect()
}

#[tokio::test]
async fn green_needs_a_job_that_passed_and_none_that_is_open_or_failed() {
    let (shop, github, pull) = drafted().await;
    let passed = (Actions, "unit", "success");
    let cases: [(&[Report], _); 13] = [
        (&[passed], Green),
        (&[(Status, "bitrise", "success")], Green),
        (&[passed, (Actions, "deploy", "skipped")], Green),
        (&[(Actions, "unit", "cancelled"), passed], Green),
        (&[(Actions, "unit", "skipped"), (App, "bot", "neutral")], Absent),
        (&[passed, (Actions, "ui", "cancelled")], Pending),
        (&[passed, (BareWorkflow, "ui", "action_required")], Pending),
        (&[passed, (BareWorkflow, "ui", "queued")], Pending),
        (&[passed, (Status, "bitrise", "pending")], Pending),
        (&[passed, (Actions, "unit", "queued")], Pending),
        (&[passed, (Status, "bitrise", "error")], Red),
        (&[passed, (BareWorkflow, "ui", "startup_failure")], Red),
        (&[(Actions, "unit", "queued"), (Actions, "ui", "timed_out")], Red),
    ];
    let narrow = fine_grained(&github);
    for (reports, state) in cases {
        let pull = reported(&github, &pull, reports, "Failed");
        for forge in [shop.forge(), &*narrow] {
            let ci = forge.ci(&pull).await.unwrap();
            assert_eq!(
                (ci.state, ci.failures.len()),
                (state, usize::from(state == Red)),
                "{reports:?}"
            );
        }
    }

    let mut many = vec![(App, "shard", "success"); 100];
    many.push((App, "last", "failure"));
    assert_eq!(shop.forge().ci(&reported(&github, &pull, &many, "")).await.unwrap().state, Red);

    let pull = reported(&github, &pull, &[passed], "");
    github.fail(Fault::HidesStatuses);
    assert_eq!(shop.forge().ci(&pull).await.unwrap().state, Pending);
    github.fail(Fault::RateLimited(3600));
    assert!(shop.forge().ci(&pull).await.is_err());
}

#[tokio::test]
async fn a_failure_comes_with_the_end_of_its_log_or_else_its_annotations() {
    let (shop, github, pull) = drafted().await;
    let reports =
        [(Actions, "unit", "failure"), (App, "xcode", "failure"), (Status, "ci", "failure")];
    let failed = reported(&github, &pull, &reports, "\u{1b}[31mCartTest failed\u{1b}[0m");
    let unit = "unit: CartTest failed\n##[error]Process completed with exit code 1.";
    let xcode = "xcode: Summary of xcode\nCart.java:7: CartTest failed";
    assert_eq!(logs(shop.forge().ci(&failed).await.unwrap()), [unit, xcode, "ci: CartTest failed"]);
    assert_eq!(
        logs(fine_grained(&github).ci(&failed).await.unwrap()),
        [unit, "ci: CartTest failed"]
    );

    let long = format!("{}CartTest failed", "テスト成功\n".repeat(2_000));
    let long = reported(&github, &pull, &reports[..1], &long);
    let log = shop.forge().ci(&long).await.unwrap().failures.remove(0).log;
    assert!((7_900..=8_000).contains(&log.len()) && log.contains("CartTest failed"));

    github.fail(Fault::ExpiredLogs);
    assert_eq!(
        logs(shop.forge().ci(&failed).await.unwrap())[0],
        "unit: Cart.java:7: CartTest failed"
    );
}
