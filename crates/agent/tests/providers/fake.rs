//! The other tests rely on the fake to object. These show that it does.

use super::*;

async fn violation_after(kind: ProviderKind, tamper: fn(&mut Vec<Turn>)) -> String {
    let fake = FakeModel::start(|_| Answer::call("read", json!({ "path": "A.kt" })));
    let (model, mut talk) = (model(kind, &fake), conversation("repro"));
    advance(&model, &mut talk).await;
    tamper(&mut talk.turns);
    assert_says(&model.provider.reply(&talk).await.unwrap_err(), &["HTTP 400"]);
    assert_eq!(fake.requests().len(), 1);
    fake.violations().concat()
}

#[tokio::test]
async fn a_changed_turn_or_history_is_rejected() {
    let tamperings: [fn(&mut Vec<Turn>); 2] = [
        |turns| turns[1] = Turn::User("Something else.".into()),
        |turns| {
            let Turn::Assistant(raw) = &mut turns[2] else { panic!("not the model's turn") };
            *raw = raw.to_string().replace("A.kt", "B.kt").parse().unwrap();
        },
    ];
    for kind in LIVE {
        for tamper in tamperings {
            assert!(violation_after(kind, tamper).await.contains("was changed"));
        }
    }
}

#[tokio::test]
async fn an_unanswered_call_is_rejected() {
    for kind in LIVE {
        let violation = violation_after(kind, |turns| turns[3] = Turn::User("Go on.".into())).await;
        assert_eq!(violation, "every tool call must be answered next");
    }
}

#[tokio::test]
async fn a_fifth_cache_breakpoint_is_rejected() {
    let add_four = |turns: &mut Vec<Turn>| turns.extend(vec![Turn::Evidence("More.".into()); 4]);
    assert!(violation_after(ProviderKind::Anthropic, add_four).await.contains("at most 4"));
}
