use crashlane_queue::{Queue, send_to_slack};
use crashlane_schema::{ProposalStatus, Stage};
use crashlane_testkit::{
    samples,
    slack::{FakeSlack, Fault, WEBHOOK_SECRET, transcript},
};
use serde_json::{Value, json};

use crate::nights::*;

async fn sent(queue: &Queue) -> Value {
    let slack = FakeSlack::start();
    send_to_slack(queue, &slack.url().into()).await.unwrap();
    let [message] = slack.messages().try_into().unwrap();
    message
}

async fn refusal(slack: &FakeSlack) -> String {
    let error = send_to_slack(&Queue::default(), &slack.url().into()).await.unwrap_err();
    assert!(!format!("{error:#} {error:#?}").contains(WEBHOOK_SECRET));
    format!("{error:#}")
}

#[tokio::test]
async fn the_digest_tells_new_work_from_what_still_waits() {
    let text = transcript(&sent(&busy()).await);
    assert!(text.contains("New: [shop: NullPointerException in Cart.total](https://github.com/"));
    assert!(
        text.contains("Still waiting for review: [shop: NullPointerException in Coupon.apply]")
    );
    assert!(!text.contains("Banner.load"), "an analysis is told once");
    insta::assert_snapshot!(text);
}

#[tokio::test]
async fn a_quiet_night_and_a_broken_source_look_different() {
    let nights = Nights::new().run(&[], &[samples::proposed()]).run(&[], &[]);
    let quiet = sent(&nights.queue()).await;
    let missing = "The folder crashes/ does not exist; set `path` in [apps.shop.source].";
    let broken = sent(&nights.fail(Stage::Fetch, None, missing).queue()).await;
    assert!(quiet["text"].as_str().unwrap().contains("quiet night"));
    assert!(!broken.to_string().contains("quiet") && transcript(&broken).contains(missing));
    insta::assert_snapshot!(format!("{}\n=====\n\n{}", transcript(&quiet), transcript(&broken)));
}

#[tokio::test]
async fn five_hundred_wordy_crashes_fit_one_message_that_counts_them_all() {
    let text = transcript(&sent(&crowded(&"\"🛒\" カート ".repeat(300))).await);
    for count in ["candidates (100)", "required (100)", "only (100)", "Failed (100)", "100 crashes"]
    {
        assert!(text.contains(count), "{count}: {text}");
    }
    let listed = text.matches("• New: ").count();
    assert!(listed >= 4);
    assert_eq!(text.matches(&format!("{} more from this run", 100 - listed / 4)).count(), 4);
}

#[tokio::test]
async fn hostile_text_is_only_ever_a_literal_span() {
    fn check(node: &Value) {
        assert!(!["mrkdwn", "link", "broadcast", "user"].iter().any(|kind| node["type"] == *kind));
        if let Some(text) = node["text"].as_str() {
            assert!(
                !text.contains(['<', '>']) && !text.contains("://") && !text.contains(is_active)
            );
            assert!(node["type"] == "text" || !text.contains("channel"), "{node}");
        }
        node.as_array().into_iter().flatten().for_each(check);
        node.as_object().into_iter().flat_map(|map| map.values()).for_each(check);
    }
    let message = sent(&hostile()).await;
    assert!(transcript(&message).contains("‹!channel›"));
    check(&message);
}

#[tokio::test]
async fn another_change_on_the_branch_is_called_unproven() {
    let text = transcript(&sent(&queue_of(with_status(ProposalStatus::Existing))).await);
    assert!(text.contains("\nunproven · ") && !text.contains("candidate"), "{text}");
}

#[tokio::test]
async fn a_rate_limit_is_waited_out() {
    let slack = FakeSlack::start();
    slack.fail_next(Fault::RateLimit { retry_after_seconds: 2 });
    send_to_slack(&Queue::default(), &slack.url().into()).await.unwrap();
    // A request sent too early would have been refused, and counted.
    assert_eq!((slack.requests(), slack.messages().len()), (2, 1));
}

#[tokio::test]
async fn retries_are_bounded_in_number_and_in_time() {
    let slack = FakeSlack::start();
    for _ in 0..4 {
        slack.fail_next(Fault::RateLimit { retry_after_seconds: 0 });
    }
    assert!(refusal(&slack).await.contains("gave up after 4 attempts"));
    slack.fail_next(Fault::RateLimit { retry_after_seconds: 3600 });
    assert!(refusal(&slack).await.contains("3600 seconds"));
    assert_eq!((slack.requests(), slack.messages().len()), (5, 0));
}

#[tokio::test]
async fn an_error_after_slack_has_posted_duplicates_nothing() {
    let slack = FakeSlack::start();
    slack.fail_next(Fault::ErrorAfterPosting);
    assert!(refusal(&slack).await.contains("may have arrived"));
    assert_eq!(slack.messages().len(), 1);
}

#[tokio::test]
async fn a_removed_webhook_is_reported_with_the_way_out() {
    let slack = FakeSlack::start();
    slack.revoke();
    assert!(refusal(&slack).await.contains("404 no_service; check SLACK_WEBHOOK_URL"));
    assert_eq!(slack.requests(), 1);
}

#[tokio::test]
async fn a_page_that_is_not_slacks_ok_is_neither_success_nor_quoted() {
    let slack = FakeSlack::start();
    slack.fail_next(Fault::Answer { status: 200, body: format!("No {WEBHOOK_SECRET} here") });
    assert!(refusal(&slack).await.contains("200 without `ok`"));
}

#[tokio::test]
async fn the_fake_refuses_what_slack_refuses() {
    let slack = FakeSlack::start();
    let block = |kind, length| json!({"type": kind, "text": {"type": "plain_text", "text": "x".repeat(length)}});
    let cases = [
        (vec![block("header", 150), block("section", 3000)], "ok"),
        (vec![], "no_text"),
        (vec![block("header", 151)], "invalid_blocks"),
        (vec![block("section", 3001)], "invalid_blocks"),
        (vec![block("section", 0)], "invalid_blocks"),
        (vec![block("section", 1); 51], "invalid_blocks"),
        (vec![block("section", 3000); 5], "msg_blocks_too_long"),
    ];
    let client = reqwest::Client::new();
    for (blocks, expected) in cases {
        let answer = client.post(slack.url()).json(&json!({"blocks": blocks})).send().await;
        assert_eq!(answer.unwrap().text().await.unwrap(), expected);
    }
    assert_eq!(slack.messages().len(), 1);
}
