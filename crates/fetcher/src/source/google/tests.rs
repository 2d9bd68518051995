use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use crashlane_testkit::google::*;
use secrecy::ExposeSecret;

use super::*;

const SCOPE: &str = "https://www.googleapis.com/auth/bigquery";

/// Whatever a test leaves unset, the last resort is its own server.
fn google(fake: &FakeTokens, key_file: Option<&Path>, set: &[(&str, &str)]) -> Result<Google> {
    assert!(std::env::var_os("GCE_METADATA_HOST").is_none(), "it would override the fake's");
    let last_resort = [("GCE_METADATA_HOST", fake.metadata_host())];
    let env = |name: &str| {
        set.iter().chain(&last_resort).find(|(key, _)| *key == name).map(|set| set.1.to_owned())
    };
    Google::new(key_file, SCOPE, &env)
}

async fn token(fake: &FakeTokens, key_file: Option<&Path>, set: &[(&str, &str)]) -> String {
    google(fake, key_file, set).unwrap().token().await.unwrap().expose_secret().to_owned()
}

#[tokio::test]
async fn key_file_signs_a_token_for_the_scope_and_outranks_the_environment() {
    let fake = FakeTokens::start();
    let key = fake.service_account_key();
    let token = token(&fake, Some(&key), &[("GOOGLE_OAUTH_ACCESS_TOKEN", "other")]).await;
    let claims = BASE64_URL_SAFE_NO_PAD.decode(token.split('.').nth(1).unwrap()).unwrap();
    let claims: Value = serde_json::from_slice(&claims).unwrap();
    assert_eq!([&claims["iss"], &claims["scope"]], ["a@example.com", SCOPE]);
}

#[tokio::test]
async fn plain_token_is_used_as_it_was_pasted() {
    let fake = FakeTokens::start();
    assert_eq!(token(&fake, None, &[("GOOGLE_OAUTH_ACCESS_TOKEN", "plain\n")]).await, "plain");
    assert!(fake.scopes().is_empty());
}

#[tokio::test]
async fn gcloud_login_is_found_in_the_home_folder_and_refreshed_once() {
    let (fake, home) = (FakeTokens::start(), tempfile::tempdir().unwrap());
    let (login, folder) = (fake.user_login(REFRESH_TOKEN), home.path().join(".config/gcloud"));
    fs::create_dir_all(&folder).unwrap();
    fs::copy(&login, folder.join(login.file_name().unwrap())).unwrap();
    let google = google(&fake, None, &[("HOME", home.path().to_str().unwrap())]).unwrap();
    for _ in 0..2 {
        assert_eq!(google.token().await.unwrap().expose_secret(), USER_TOKEN);
    }
    assert_eq!(fake.scopes().len(), 1);
}

#[tokio::test]
async fn federation_works_directly_and_through_a_service_account() {
    let fake = FakeTokens::start();
    for (impersonates, expected) in [(false, FEDERATED_TOKEN), (true, IMPERSONATED_TOKEN)] {
        let file = fake.federation(impersonates);
        let set = [("GOOGLE_APPLICATION_CREDENTIALS", file.to_str().unwrap())];
        assert_eq!(token(&fake, None, &set).await, expected);
        assert_eq!(fake.scopes().last().unwrap(), SCOPE);
    }
}

#[tokio::test]
async fn metadata_server_is_the_last_resort() {
    let fake = FakeTokens::start();
    let empty = [("GOOGLE_OAUTH_ACCESS_TOKEN", ""), ("GOOGLE_APPLICATION_CREDENTIALS", "")];
    assert_eq!(token(&fake, None, &empty).await, MACHINE_TOKEN);
    assert_eq!(fake.scopes(), [SCOPE]);
}

#[tokio::test]
async fn revoked_login_says_why_without_its_secrets() {
    let fake = FakeTokens::start();
    let google = google(&fake, Some(&fake.user_login("revoked-secret")), &[]).unwrap();
    let error = google.token().await.unwrap_err().to_string();
    assert!(error.contains("invalid_grant") && error.contains("gcloud auth"), "{error}");
    assert!(!error.contains("-secret"), "{error}");
}

#[tokio::test]
async fn unusable_file_is_named_and_nothing_else_is_tried() {
    let (fake, folder) = (FakeTokens::start(), tempfile::tempdir().unwrap());
    let file = folder.path().join("google-services.json");
    let error = || google(&fake, Some(&file), &[]).err().unwrap().to_string();
    assert!(error().contains("google-services.json: No such file"), "{}", error());
    for (content, cause) in [("{}", "not a service account key"), ("key", "not JSON")] {
        fs::write(&file, content).unwrap();
        assert!(error().contains(cause), "{}", error());
    }
}
