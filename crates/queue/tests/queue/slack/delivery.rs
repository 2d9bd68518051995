//! What happens when Slack does not simply say yes.

use crashlane_testkit::{samples, slack::Fault};

use super::*;
use crate::nights::{candidate, crash};

fn unowned(function: &str) -> Proposed {
    candidate(Triage { owner: None, ..crash(function, 50) })
}

#[tokio::test]
async fn what_could_not_be_sent_comes_later_in_order_and_says_so() {
    for (team, way_out) in [
        (Team::by_webhook(json!({})), "404 no_service; check SLACK_WEBHOOK_URL"),
        (Team::by_bot(json!({})), "200 token_revoked; check SLACK_BOT_TOKEN"),
    ] {
        team.fake.set_revoked(true);
        team.night(&[], &[unowned("First.fix")]).try_send(Topic::Digest).await;
        let problem = team.night(&[], &[unowned("Second.fix")]).try_send(Topic::Digest).await;
        assert_has(&problem, "2 messages for the digest's channel will be sent by the next run");
        assert_has(&problem, way_out);
        assert_eq!(team.fake.requests(), 2);

        team.fake.set_revoked(false);
        let messages = team.night(&[], &[]).send().await;
        let [first, second, third] = [0, 1, 2].map(|place| transcript(&messages[place]));
        assert!(first.starts_with("Late: this is from the run of 2026-01-07 03:00 UTC.\nMorning"));
        assert!(second.starts_with("Late: this is from the run of 2026-01-08"), "{second}");
        assert!(third.starts_with("Morning queue\nA quiet night"), "{third}");
        assert!(team.send().await.is_empty());
    }
}

#[tokio::test]
async fn a_long_digest_that_is_late_still_comes_whole_and_in_order() {
    for (team, is_threaded) in
        [(Team::by_webhook(json!({})), false), (Team::by_bot(json!({})), true)]
    {
        team.night(&[], &Vec::from_iter((0..45).map(|n| unowned(&format!("A.f{n}")))));
        // Slack never confirms the first part, so the second must wait.
        team.fake.fail_next(Fault::ErrorAfterPosting);
        team.fake.fail_next(Fault::ErrorAfterPosting);
        assert_has(&team.try_send(Topic::Digest).await, "2 messages for");
        team.unread();
        let messages = team.send().await;
        assert_has(&transcript(&messages[1]), "Part 2 of 2");
        assert_eq!(messages[1]["thread_ts"] == messages[0]["ts"], is_threaded);
    }
}

#[tokio::test]
async fn a_rate_limit_is_waited_out_within_bounds() {
    let team = Team::by_bot(json!({}));
    team.fake.fail_next(Fault::RateLimit { retry_after_seconds: 1 });
    let messages = team.night(&[], &[]).send().await;
    // A request sent too early would have been refused, and counted.
    assert_eq!(team.fake.requests(), 2);
    assert!(text(&messages).starts_with("Morning queue"));

    (0..4).for_each(|_| team.fake.fail_next(Fault::RateLimit { retry_after_seconds: 0 }));
    assert_has(&team.night(&[], &[]).try_send(Topic::Digest).await, "429 rate_limited");
    team.fake.fail_next(Fault::RateLimit { retry_after_seconds: 3600 });
    assert_has(&team.try_send(Topic::Digest).await, "3600 seconds");
    assert_eq!((team.fake.requests(), team.store.unsent().unwrap().len()), (7, 1));
}

#[tokio::test]
async fn a_message_that_may_have_arrived_is_repeated_and_says_so() {
    let quoting = Fault::Answer { status: 200, body: format!("No {WEBHOOK_SECRET} here") };
    for fault in [Fault::ErrorAfterPosting, Fault::HangAfterPosting, quoting] {
        let mut team = Team::by_webhook(json!({}));
        team.slack.timeout = Duration::from_secs(2);
        team.fake.fail_next(fault);
        let messages = team.night(&[], &[]).send().await;
        assert_has(&transcript(messages.last().unwrap()), "it may be a repeat");
        assert!(team.send().await.is_empty());
    }
}

#[tokio::test]
async fn a_connection_that_fails_is_reported_without_the_url() {
    // The fake speaks no TLS, so every handshake fails.
    let env =
        |fake: &FakeSlack| [("SLACK_WEBHOOK_URL", fake.url().replace("http:", "https:"))].into();
    let team = Team::new(json!({}), env);
    assert_has(&team.night(&[], &[]).try_send(Topic::Digest).await, "could not be reached");
    assert_eq!(team.store.unsent().unwrap()[0].doubts, 0);
}

#[tokio::test]
async fn a_channel_that_takes_nothing_is_reported_and_stops_no_other() {
    let unset = json!({"webhooks": {"#checkout": "CHECKOUT_HOOK", "#billing": "BILLING_HOOK"}});
    for (team, why) in [
        (Team::by_bot(json!({})), "not_in_channel; check that #billing exists, and invite the bot"),
        (Team::by_webhook(unset), "BILLING_HOOK is not set"),
    ] {
        team.fake.add_channel("#billing", false);
        let mut billing = candidate(crash("Tax.round", 50));
        billing.triage.owner.as_mut().unwrap().channel = Some("#billing".into());
        let problem =
            team.night(&[], &[billing, samples::proposed()]).try_send(Topic::Digest).await;
        assert!(
            problem.starts_with("cannot post to #billing") && problem.contains(why),
            "{problem}"
        );
        let messages = team.unread();
        assert_eq!(channels(&messages), [CHANNEL, CHANNEL, "#checkout"]);
        assert_has(&transcript(&messages[1]), "This was meant for #billing");
        assert!(team.send().await.is_empty());
    }
}

#[tokio::test]
async fn a_refused_message_goes_as_plain_text_or_is_given_up() {
    let team = Team::by_bot(json!({}));
    team.fake.fail_next(Fault::Refuse("invalid_blocks"));
    let plain = team.night(&[], &[unowned("First.fix")]).send().await;
    assert_has(plain[0]["text"].as_str().unwrap(), "First.fix <https://github.com/");

    (0..2).for_each(|_| team.fake.fail_next(Fault::Refuse("msg_too_long")));
    let problem = team.night(&[], &[samples::proposed()]).try_send(Topic::Digest).await;
    assert_has(&problem, "gave up a message");
    assert_eq!(channels(&team.send().await), ["#checkout"]);
}

#[tokio::test]
async fn a_message_that_always_breaks_slack_lets_others_pass_and_is_given_up_in_the_end() {
    let team = Team::by_webhook(json!({}));
    let breaks = || team.fake.fail_next(Fault::Answer { status: 500, body: String::new() });
    let mut arrivals = Vec::new();
    for requests in [2, 2, 1, 1, 1, 1, 1, 1] {
        (0..requests).for_each(|_| breaks());
        assert_has(&team.night(&[], &[]).try_send(Topic::Digest).await, "500");
        arrivals.push(team.unread().len());
    }
    assert_eq!(arrivals, [0, 1, 1, 1, 1, 1, 1, 1]);
    assert!(team.store.unsent().unwrap().is_empty());
}
