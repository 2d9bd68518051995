use crashlane_schema::Tokens;

use super::*;

#[test]
fn nothing_names_a_model_when_variables_are_absent_or_empty() {
    let env = [("OPENAI_BASE_URL", ""), ("ANTHROPIC_API_KEY", " \n"), ("OPENAI_API_KEY", "")];
    assert!(connect_in(&settings(), &[]).unwrap().is_none());
    assert!(connect_in(&settings(), &env).unwrap().is_none());
}

#[tokio::test]
async fn the_most_specific_variable_chooses_the_provider() {
    let fake = answering(vec![Answer::text("Hello.")]);
    let (root, v1) = (fake.url(), format!("{}/v1/", fake.url()));
    let pasted_key = format!("{}\r\n", FakeModel::KEY);
    let env = [
        ("OPENAI_BASE_URL", v1.as_str()),
        ("ANTHROPIC_BASE_URL", root.as_str()),
        ("ANTHROPIC_API_KEY", pasted_key.as_str()),
        ("OPENAI_API_KEY", pasted_key.as_str()),
    ];
    let addressed = ModelSettings { base_url: Some(v1.clone()), ..settings() };
    let named = ModelSettings { provider: Some(ProviderKind::Openai), ..settings() };
    for (settings, env, name, telltale) in [
        (&settings(), &env[..], "gpt-usual", "/messages/2"),
        (&settings(), &env[..1], "gpt-usual", "/messages/2"),
        (&settings(), &env[1..], "claude-usual", "/system"),
        (&addressed, &env[3..], "gpt-usual", "/instructions"),
        (&named, &env[..], "gpt-usual", "/instructions"),
    ] {
        let before = fake.requests().len();
        let model = connect_in(settings, env).unwrap().unwrap();
        assert_eq!((model.name.as_str(), model.recorded), (name, false));
        assert_eq!(fake.requests().len(), before, "connecting asks nothing");
        assert_eq!(first_reply(&model).await.unwrap().text, "Hello.");
        let body = &fake.requests()[before].body;
        assert_eq!(body["model"], name);
        assert!(body.pointer(telltale).is_some(), "{telltale} in {body}");
    }
}

#[tokio::test]
async fn the_configured_address_and_name_win_over_the_environment() {
    let (configured, other) = (answering(vec![Answer::text("Hi.")]), answering(vec![]));
    let elsewhere = other.url();
    let env = [
        ("OPENAI_BASE_URL", elsewhere.as_str()),
        ("ANTHROPIC_BASE_URL", elsewhere.as_str()),
        ("ANTHROPIC_API_KEY", FakeModel::KEY),
        ("OPENAI_API_KEY", FakeModel::KEY),
    ];
    for kind in LIVE {
        let name = Some("ours".into());
        let settings = ModelSettings { name, ..settings_for(kind, &configured.url()) };
        first_reply(&connect_in(&settings, &env).unwrap().unwrap()).await.unwrap();
    }
    let names: Vec<_> = configured.requests().iter().map(|s| s.body["model"].clone()).collect();
    assert_eq!(names, ["ours"; 3]);
}

#[test]
fn a_named_provider_says_what_it_lacks() {
    for (kind, way_out) in [
        (ProviderKind::Anthropic, "set ANTHROPIC_API_KEY"),
        (ProviderKind::Openai, "set OPENAI_API_KEY"),
        (ProviderKind::OpenaiCompatible, "set model.base_url or OPENAI_BASE_URL"),
        (ProviderKind::Recorded, "set model.recordings"),
    ] {
        let settings = ModelSettings { provider: Some(kind), ..settings() };
        assert_says(&connect_in(&settings, &[]).err().unwrap(), &[way_out]);
    }
}

#[test]
fn a_malformed_variable_is_named_but_not_repeated() {
    for (variable, value) in [
        ("OPENAI_BASE_URL", "sk-secret"),
        ("OPENAI_BASE_URL", "localhost:11434/secret"),
        ("ANTHROPIC_API_KEY", "“sk-secret”"),
        ("OPENAI_API_KEY", "sk-secret\nsk-other"),
    ] {
        let error = connect_in(&settings(), &[(variable, value)]).err().unwrap();
        assert_says(&error, &[variable]);
        assert!(!format!("{error:?}").contains("secret"), "{error:?}");
    }
}

#[test]
fn a_price_that_would_disable_the_spend_limit_is_refused() {
    for output in [f64::NAN, -1.0] {
        let prices = Prices { output, ..settings().prices };
        let error = connect_in(&ModelSettings { prices, ..settings() }, &[]).err().unwrap();
        assert_says(&error, &["model.prices"]);
    }
}

#[test]
fn each_kind_of_token_has_its_own_price() {
    let tokens =
        Tokens { input: 1_000_000, cache_read: 10_000_000, cache_write: 500_000, output: 100_000 };
    assert_eq!(settings().prices.usd(tokens), 3.0 + 3.0 + 3.0 + 1.5);
}
