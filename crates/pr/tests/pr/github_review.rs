//! Reviewers, readiness, comments and tickets on the fake GitHub.

use crashlane_testkit::{
    forge::TestForge,
    github::{FakeGithub, Fault},
};

use crate::{
    every_forge::{description, found},
    github::{client, drafted},
    shop::BRANCH,
};

#[tokio::test]
async fn owners_who_cannot_be_asked_do_not_stop_the_others() {
    let (shop, github, pull) = drafted().await;
    let owners = ["@crashlane", "@example/gone", "@other/mobile", "@Example/Mobile", "@Reviewer"];
    let owners = owners.map(String::from);
    assert_eq!(shop.forge().request_review(&pull, &owners).await.unwrap(), owners[..3]);
    assert_eq!(github.pulls()[0].reviewers, ["mobile", "reviewer"]);
}

#[tokio::test]
async fn graphql_is_found_on_enterprise_server_and_its_errors_under_200_are_errors() {
    let (_shop, github, pull) = drafted().await;
    let url = format!("{}/api/v3", github.url());
    let forge = client("example/shop", &url, FakeGithub::TOKEN).unwrap();
    github.fail_once(Fault::QuotaSpent(-5));
    forge.set_draft(&pull, false).await.unwrap();
    assert_eq!(github.requests().pop().unwrap().path, "/api/graphql");

    github.fail(Fault::RefusesDrafts);
    let error = format!("{:#}", forge.set_draft(&pull, true).await.unwrap_err());
    assert!(error.contains("Draft pull requests are not supported"), "{error}");
    assert!(!github.pulls()[0].draft);

    github.fail_once(Fault::GraphqlQuotaSpent(-5));
    forge.set_draft(&pull, true).await.unwrap();
    for fault in [Fault::QuotaSpent(3600), Fault::GraphqlQuotaSpent(3600)] {
        github.fail(fault);
        let error = format!("{:#}", forge.set_draft(&pull, false).await.unwrap_err());
        assert!(error.ends_with("rate limit exceeded; the next run tries again"), "{error}");
    }
    assert!(github.pulls()[0].draft);
}

#[tokio::test]
async fn a_comment_or_ticket_whose_answer_was_lost_is_made_once_and_can_be_found() {
    let (shop, github, pull) = drafted().await;
    let forge = shop.forge();
    for (fault, marker) in
        [(Fault::ErrorAfterCreating, "[a]"), (Fault::TimeoutAfterCreating, "[b]")]
    {
        github.fail(fault);
        assert!(forge.comment(&pull, marker).await.is_err());
        assert_eq!(forge.find_ticket(marker).await.unwrap(), None);
        assert!(forge.open_ticket(&description(marker, "Why")).await.is_err());
        assert_eq!(
            forge.find_ticket(marker).await.unwrap(),
            github.tickets().pop().map(|it| it.url)
        );
    }
    assert_eq!(forge.comments(&pull).await.unwrap(), ["[a]", "[b]"]);
    assert_eq!(github.tickets().len(), 2);
}

#[tokio::test]
async fn every_page_is_read_and_a_forks_branch_is_not_taken_for_its_own() {
    let (shop, github, pull) = drafted().await;
    let forge = shop.forge();
    let numbered = |count| (0..count).map(|number| format!("[{number}]"));
    github.add_comments(1, numbered(200));
    assert!(forge.comments(&pull).await.unwrap().into_iter().eq(numbered(200)));

    github.open_from_fork(BRANCH);
    assert_eq!(found(forge, BRANCH).await, pull);
    for number in 0..100 {
        github.open_from_fork(&format!("crash-fix/{number}"));
    }
    assert_eq!(forge.open_branches().await.unwrap(), [BRANCH]);

    github.add_closed_tickets(numbered(150));
    assert_eq!(forge.find_ticket("[0]").await.unwrap(), Some(github.tickets().remove(0).url));
    let before = github.requests().len();
    assert_eq!(forge.find_ticket("[150]").await.unwrap(), None);
    assert_eq!(github.requests().len(), before + 1, "the list is read only once");
}
