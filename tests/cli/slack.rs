//! Slack through the binary, on sample payloads and reports that need no model.

use std::fs;

use crashlane_schema::{Payload, RunId};
use crashlane_testkit::{
    samples,
    slack::{BOT_TOKEN, CHANNEL, FakeSlack, WEBHOOK_SECRET, transcript},
};
use serde_json::json;

use crate::support::{
    assert_says, crashlane,
    shop::{Bug, Shop},
};

#[test]
fn an_outage_and_reruns_deliver_each_message_once_and_leave_no_secret_behind() {
    let (folder, slack) = (tempfile::tempdir().unwrap(), FakeSlack::start());
    slack.add_channel("#checkout", false);
    let settings = format!(
        "[slack]\nchannel = \"{CHANNEL}\"\napi_url = \"{}\"\nwebhooks.checkout = \"CHECKOUT_HOOK\"\n",
        slack.api_url()
    );
    fs::write(folder.path().join("crashlane.toml"), &settings).unwrap();
    let time = "2026-01-07T03:00:00Z".parse().unwrap();
    let payload = Payload::new(RunId::starting_at(time), time, json!({}), samples::proposed());
    let queue = || {
        crashlane(folder.path(), &["stage", "queue"])
            .input(&payload.to_json().unwrap().to_string())
            .env("SLACK_BOT_TOKEN", BOT_TOKEN)
            .env("CHECKOUT_HOOK", slack.webhook("#checkout"))
            .run()
    };

    slack.set_revoked(true);
    let outage = queue().expect(1).stderr;
    assert_says(&outage, "token_revoked; check SLACK_BOT_TOKEN");
    slack.set_revoked(false);
    queue().expect(0);
    queue().expect(0);

    let messages = slack.messages();
    assert_eq!(Vec::from_iter(messages.iter().map(|it| &it["channel"])), [CHANNEL, CHANNEL]);
    assert_says(transcript(&messages[1]), "meant for #checkout: Slack answered 404 no_service");
    for message in &messages {
        assert_says(transcript(message), "Late: ");
        assert_says(transcript(message), "Cart.total");
    }

    let delegate = "[delegate]\nagent = \"codex\"\nenv = [\"CHECKOUT_HOOK\"]\n";
    fs::write(folder.path().join("crashlane.toml"), settings + delegate).unwrap();
    let refusal = queue().expect(2).stderr;
    assert_says(&refusal, "would give the agent CHECKOUT_HOOK");
    let database = fs::read(folder.path().join(".crashlane/crashlane.db")).unwrap();
    for text in [outage, refusal, String::from_utf8_lossy(&database).into_owned()] {
        assert!(!text.contains(BOT_TOKEN) && !text.contains(WEBHOOK_SECRET));
    }
}

#[test]
fn fix_tells_of_its_own_crash_and_a_run_that_never_sent_is_told_by_the_next() {
    let (shop, slack) = (Shop::new(), FakeSlack::start());
    shop.crashes(&[Bug::Sdk]);
    let call = |args: &[&str]| shop.call(args).env("SLACK_WEBHOOK_URL", slack.url());
    let crashes = call(&["stage", "fetch"]).run().expect(0).stdout;
    call(&["stage", "classify"]).input(&crashes).run().expect(0);

    shop.write("one.txt", &Bug::LastPrice.report());
    call(&["fix", "one.txt"]).run();
    call(&["run"]).run().expect(0);

    let [own, digest] = slack.messages().try_into().unwrap();
    assert_says(transcript(&own), "Cart.lastPrice");
    assert!(!transcript(&own).contains("Uploader"));
    assert_says(transcript(&digest), "Uploader");
}
