//! Signing in to the fake GitHub as an App.

use std::fs;

use crashlane_schema::{CiState, ProposalStatus};
use crashlane_testkit::github::FakeGithub;
use serde_json::{Value, json};

use crate::{every_forge::found, github::hosted_shop, shop::BRANCH};

const ID: &str = "GITHUB_APP_ID";
const KEY: &str = "GITHUB_APP_PRIVATE_KEY";
const KEY_FILE: &str = "GITHUB_APP_PRIVATE_KEY_FILE";

fn grants(github: &FakeGithub) -> Vec<Value> {
    let grants = github.requests().into_iter().filter(|it| it.path.ends_with("/access_tokens"));
    grants.map(|request| request.parameters).collect()
}

#[tokio::test]
async fn one_narrow_token_serves_git_and_the_api_and_is_renewed_in_time() {
    let (mut shop, github) = hosted_shop();
    let env = [github.app_env(), vec![("GITHUB_TOKEN", "of-the-job".into())]].concat();
    shop.connect(&github, &env).unwrap();
    assert_eq!(shop.publish().await.unwrap().status, ProposalStatus::Open);
    let pull = found(shop.forge(), BRANCH).await;
    assert_eq!(shop.forge().ci(&pull).await.unwrap().state, CiState::Absent);
    let permissions = json!({
        "actions": "read",
        "checks": "read",
        "contents": "write",
        "issues": "write",
        "metadata": "read",
        "pull_requests": "write",
        "statuses": "read",
    });
    assert_eq!(grants(&github), [json!({ "repositories": ["shop"], "permissions": permissions })]);
    let config = fs::read_to_string(shop.mirror.git_dir().join("config")).unwrap();
    assert!(!format!("{config}{:?}", shop.remote).contains("installation-token"));

    // A run whose token is near its end, first for git and then for the API.
    shop.connect(&github, &env).unwrap();
    for _ in 0..2 {
        github.expire_app_tokens(5);
        assert_eq!(shop.head().as_ref(), Some(&pull.head));
    }
    github.expire_app_tokens(60);
    assert_eq!(found(shop.forge(), BRANCH).await, pull);
    assert_eq!((shop.head(), grants(&github).len()), (Some(pull.head), 4));
}

#[tokio::test]
async fn a_key_works_however_it_was_saved_and_no_error_quotes_it() {
    let (mut shop, github) = hosted_shop();
    let [id, (_, pem)] = github.app_env().try_into().unwrap();
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("app.pem");
    fs::write(&file, format!("\u{feff}{}", pem.replace('\n', "\r\n"))).unwrap();
    for key in [
        (KEY_FILE, file.display().to_string()),
        (KEY, pem.replace('\n', "\\n")),
        (KEY, pem.replace('\n', " ")),
        ("GITHUB_TOKEN", FakeGithub::TOKEN.into()),
    ] {
        shop.connect(&github, &[id.clone(), key]).unwrap();
        assert_eq!(shop.find_existing().await, None);
    }
    assert_eq!(grants(&github).len(), 3);

    let key = (KEY, pem.clone());
    for (env, advice) in [
        (vec![id.clone()], "so set GITHUB_APP_PRIVATE_KEY or"),
        (vec![key.clone()], "so set GITHUB_APP_ID"),
        (vec![(ID, "Iv1.client".into()), key.clone()], "not the client ID"),
        (vec![id.clone(), (KEY, pem[..400].into())], "whole .pem file"),
        (vec![id, (KEY_FILE, pem.clone())], "cannot read the file"),
        (vec![(ID, "1".into()), key], "check GITHUB_APP_ID, its private key"),
    ] {
        let error = match shop.connect(&github, &env) {
            Ok(()) => shop.failure().await,
            Err(error) => format!("{error:#}"),
        };
        assert!(error.contains(advice) && !error.contains(&pem[50..90]), "{error}");
    }
}
