//! The fake holds to Slack's contract, or the other tests would prove nothing.

use crashlane_testkit::slack::{BOT_TOKEN, CHANNEL, FakeSlack};
use serde_json::{Value, json};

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

#[tokio::test]
async fn the_web_api_refuses_with_200_and_ok_false() {
    let slack = FakeSlack::start();
    slack.add_channel("#private", false);
    let cases = [
        ("wrong", json!({"channel": CHANNEL, "text": "hi"}), "invalid_auth"),
        (BOT_TOKEN, json!({"text": "hi"}), "channel_not_found"),
        (BOT_TOKEN, json!({"channel": "#private", "text": "hi"}), "not_in_channel"),
        (BOT_TOKEN, json!({"channel": CHANNEL}), "no_text"),
        (BOT_TOKEN, json!({"channel": CHANNEL, "text": "x".repeat(40_001)}), "msg_too_long"),
        (
            BOT_TOKEN,
            json!({"channel": CHANNEL, "text": "hi", "thread_ts": "1.0"}),
            "invalid_thread_ts",
        ),
    ];
    let (client, url) = (reqwest::Client::new(), format!("{}/chat.postMessage", slack.api_url()));
    for (token, message, error) in cases {
        let answer = client.post(&url).bearer_auth(token).json(&message).send().await.unwrap();
        assert_eq!(answer.status(), 200);
        assert_eq!(answer.json::<Value>().await.unwrap(), json!({"ok": false, "error": error}));
    }
    assert!(slack.messages().is_empty());
}
