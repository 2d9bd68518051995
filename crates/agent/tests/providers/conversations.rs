use crashlane_agent::conversation::Stop;
use serde_json::Value;

use super::*;

#[tokio::test]
async fn calls_and_results_go_round_with_reasoning_intact() {
    for kind in LIVE {
        let fake = answering(vec![
            Answer::calls(vec![
                ("read", json!({ "path": "カート.kt", "line": 0.1 })),
                ("read", json!({ "path": "B.kt" })),
            ]),
            Answer::text("I see."),
            Answer::text("Done."),
        ]);
        let (model, mut talk) = (model(kind, &fake), conversation("repro"));
        let first = advance(&model, &mut talk).await;
        assert_eq!((first.calls[0].name.as_str(), first.stop), ("read", Stop::Complete));
        assert_eq!(advance(&model, &mut talk).await.text, "I see.");
        assert_eq!(advance(&model, &mut talk).await.text, "Done.");

        let last = fake.requests().pop().unwrap();
        assert_eq!(last.texts[0], "You fix crashes.");
        assert!(last.texts[1].starts_with("NullPointerException"));
        let after_evidence = [
            "Do the work of repro.",
            r#"result of {"path":"カート.kt","line":0.1}"#,
            r#"result of {"path":"B.kt"}"#,
            "Go on.",
        ];
        assert_eq!(last.texts[2..], after_evidence, "{kind:?}");
    }
}

#[tokio::test]
async fn no_kind_of_turn_spoils_the_next_request() {
    let read = Answer::call("read", json!({}));
    let (answers, stops): (Vec<_>, Vec<_>) = [
        (Answer::text(""), Stop::Complete),
        (Answer::text("").cut_short(), Stop::Incomplete),
        (Answer::text("The cause is").cut_short(), Stop::Incomplete),
        (read.clone().cut_short(), Stop::Incomplete),
        (Answer::raw_arguments("read", r#"{"path": "A"#).cut_short(), Stop::Incomplete),
        (Answer::raw_arguments("read", "[1]"), Stop::Complete),
        (Answer::refusal(), Stop::Refused),
        (read, Stop::Complete),
    ]
    .into_iter()
    .unzip();
    for kind in LIVE {
        let fake = answering(answers.clone());
        let (model, mut talk) = (model(kind, &fake), conversation("repro"));
        for (number, stop) in stops.iter().enumerate() {
            assert_eq!(advance(&model, &mut talk).await.stop, *stop, "{kind:?}, reply {number}");
        }
    }
}

#[tokio::test]
async fn broken_arguments_reach_the_agent_as_written() {
    for kind in [ProviderKind::Openai, ProviderKind::OpenaiCompatible] {
        let fake = answering(vec![Answer::raw_arguments("read", "{path: A.kt")]);
        let reply = first_reply(&model(kind, &fake)).await.unwrap();
        assert_eq!(reply.calls[0].arguments, "{path: A.kt");
    }
}

#[tokio::test]
async fn the_next_request_and_the_next_agent_read_from_the_cache() {
    for kind in LIVE {
        let fake = FakeModel::start(|_| Answer::call("read", json!({})));
        let (model, mut repro) = (model(kind, &fake), conversation("repro"));
        let first = advance(&model, &mut repro).await.tokens;
        let second = advance(&model, &mut repro).await.tokens;
        let patch = advance(&model, &mut conversation("patch")).await.tokens;

        assert_eq!(first.cache_read, 0);
        assert_eq!(second.cache_read, first.input + first.cache_write, "{kind:?}");
        assert!(patch.cache_read > 450, "the evidence is cached: {kind:?}, {patch:?}");
        assert!(patch.input + patch.cache_write < 10, "only the task is new: {kind:?}, {patch:?}");
    }
}

#[tokio::test]
async fn anthropic_keeps_two_breakpoints_of_an_hour_however_long_the_conversation() {
    let fake = FakeModel::start(|_| Answer::call("read", json!({})));
    let (model, mut talk) = (model(ProviderKind::Anthropic, &fake), conversation("repro"));
    for _ in 0..6 {
        advance(&model, &mut talk).await;
    }
    let body = fake.requests().pop().unwrap().body;
    assert_eq!(body.to_string().matches("cache_control").count(), 2);
    for message in [0, 10] {
        assert_eq!(body["messages"][message]["content"][0]["cache_control"]["ttl"], "1h");
    }
}

#[tokio::test]
async fn openai_gets_one_cache_key_for_each_crash() {
    let fake = answering(vec![Answer::text("Hi.")]);
    let model = model(ProviderKind::Openai, &fake);
    let other = Conversation { subject: "long".repeat(40), ..conversation("repro") };
    for mut talk in [conversation("repro"), conversation("patch"), other] {
        advance(&model, &mut talk).await;
    }
    let keys: Vec<_> = fake.requests().iter().map(|s| s.body["prompt_cache_key"].clone()).collect();
    assert!(keys[0].is_string() && keys[0] == keys[1] && keys[0] != keys[2], "{keys:?}");
}

#[tokio::test]
async fn effort_and_the_cap_on_output_take_each_formats_name() {
    let fields = [
        ("/output_config/effort", "max_tokens"),
        ("/reasoning/effort", "max_output_tokens"),
        ("/reasoning_effort", "max_tokens"),
    ];
    for (kind, (effort_at, cap)) in LIVE.into_iter().zip(fields) {
        for effort in [None, Some("high")] {
            let fake = answering(vec![Answer::text("Hi.")]);
            let settings = settings_for(kind, &fake.url());
            let settings = ModelSettings { effort: effort.map(Into::into), ..settings };
            first_reply(&with_keys(&settings)).await.unwrap();
            let body = &fake.requests()[0].body;
            assert_eq!(body.pointer(effort_at), effort.map(Value::from).as_ref());
            assert_eq!(body[cap], 4000);
        }
    }
}

#[tokio::test]
async fn a_server_that_wants_the_newer_name_of_the_cap_has_to_say_so_once() {
    let message = "Unsupported parameter: 'max_tokens' is not supported with this model. Use \
                   'max_completion_tokens' instead.";
    let fake = FakeModel::start(move |seen| match seen.body.get("max_tokens") {
        Some(_) => Answer::http(400, json!({ "error": { "message": message } })),
        None => Answer::text("Hi."),
    });
    let (model, mut talk) = (model(ProviderKind::OpenaiCompatible, &fake), conversation("repro"));
    advance(&model, &mut talk).await;
    advance(&model, &mut talk).await;
    let requests = fake.requests();
    let caps: Vec<_> = requests.iter().map(|s| s.body["max_completion_tokens"].as_u64()).collect();
    assert_eq!(caps, [None, Some(4000), Some(4000)]);
}
