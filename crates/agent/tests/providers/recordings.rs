use std::{fs, path::Path};

use serde_json::Value;

use super::*;

const FILE: &str = "shop/0123456789ab/repro.json";

fn recorder(kind: ProviderKind, fake: &FakeModel, folder: &Path) -> Model {
    with_keys(&ModelSettings { record_to: Some(folder.into()), ..settings_for(kind, &fake.url()) })
}

fn player(folder: &Path) -> Model {
    let (provider, recordings) = (Some(ProviderKind::Recorded), Some(folder.into()));
    connect_in(&ModelSettings { provider, recordings, ..settings() }, &[]).unwrap().unwrap()
}

fn saved(folder: &Path) -> Value {
    fs::read_to_string(folder.join(FILE)).unwrap().parse().unwrap()
}

fn gist(reply: Reply) -> Value {
    let calls: Vec<_> = reply.calls.iter().map(|call| (&call.name, &call.arguments)).collect();
    json!([reply.text, calls, reply.stop, reply.tokens])
}

#[tokio::test]
async fn what_was_recorded_plays_offline_to_its_end() {
    for kind in LIVE {
        let folder = tempfile::tempdir().unwrap();
        let fake = answering(vec![
            Answer::calls(vec![("read", json!({ "path": "A.kt" })), ("read", json!({}))]),
            Answer::raw_arguments("read", r#""A.kt""#),
            Answer::text("It is").cut_short(),
        ]);
        let (live, mut talk) = (recorder(kind, &fake, folder.path()), conversation("repro"));
        let mut heard = Vec::new();
        for _ in 0..3 {
            heard.push(gist(advance(&live, &mut talk).await));
        }
        drop(fake);

        let file = saved(folder.path());
        assert_eq!((&file["version"], &file["model"]), (&json!(1), &json!(live.name)));
        assert_eq!(file["replies"][0]["calls"][0]["arguments"], json!({ "path": "A.kt" }));

        let (played, mut talk) = (player(folder.path()), conversation("repro"));
        assert_eq!((played.name.as_str(), played.recorded), ("recorded", true));
        for reply in heard {
            assert_eq!(gist(advance(&played, &mut talk).await), reply);
        }
        let error = played.provider.reply(&talk).await.unwrap_err();
        assert_says(&error, &[FILE, "ends before reply 4", "model.record_to"]);
    }
}

#[tokio::test]
async fn a_new_conversation_replaces_the_whole_of_an_old_recording() {
    let folder = tempfile::tempdir().unwrap();
    for (text, turns) in [("old", 3), ("new", 1)] {
        let fake = FakeModel::start(move |_| Answer::text(text));
        let (live, mut talk) = (recorder(LIVE[0], &fake, folder.path()), conversation("repro"));
        for _ in 0..turns {
            advance(&live, &mut talk).await;
        }
    }
    let replies = &saved(folder.path())["replies"];
    assert_eq!((&replies[0]["text"], replies.get(1)), (&json!("new"), None));
}

#[tokio::test]
async fn a_recording_that_cannot_be_made_costs_no_request() {
    let (folder, fake) = (tempfile::tempdir().unwrap(), FakeModel::start(|_| Answer::text("Hi.")));
    let mut begun_unrecorded = conversation("repro");
    advance(&model(LIVE[0], &fake), &mut begun_unrecorded).await;
    let escaping = Conversation { subject: "../shop".into(), ..conversation("repro") };

    let live = recorder(LIVE[0], &fake, &folder.path().join("replay"));
    for (talk, phrase) in [(begun_unrecorded, "cannot record to"), (escaping, "outside")] {
        assert_says(&live.provider.reply(&talk).await.unwrap_err(), &[phrase]);
    }
    assert_eq!(fake.requests().len(), 1);
}

#[tokio::test]
async fn an_edited_recording_plays_or_says_what_is_wrong_with_it() {
    let (folder, fake) = (tempfile::tempdir().unwrap(), answering(vec![Answer::text("Hi.")]));
    let (played, path) = (player(folder.path()), folder.path().join(FILE));
    assert_says(&first_reply(&played).await.unwrap_err(), &[FILE, "No such file", "record it"]);

    first_reply(&recorder(LIVE[0], &fake, folder.path())).await.unwrap();
    let text = fs::read_to_string(&path).unwrap();
    fs::write(&path, format!("\u{feff}{}", text.replace('\n', "\r\n"))).unwrap();
    assert_eq!(first_reply(&played).await.unwrap().text, "Hi.");

    for (old, new, phrase) in [
        ("\"version\": 1", "\"version\": 2", "format version is 2"),
        ("\"complete\"", "\"done\"", "replies[0].stop"),
        ("\"Hi.\",", "\"Hi.\"", "line 7"),
    ] {
        fs::write(&path, text.replace(old, new)).unwrap();
        assert_says(&first_reply(&played).await.unwrap_err(), &[FILE, phrase]);
    }
}
