//! Google's token services on loopback, and credential files that lead only there.

use std::{
    collections::HashMap,
    fs,
    path::PathBuf,
    sync::{Arc, Mutex},
};

use aws_lc_rs::{
    encoding::AsDer,
    rsa::{KeyPair, KeySize},
};
use axum::{
    Json, Router,
    extract::{Query, State},
    http::{HeaderMap, StatusCode, header},
    response::IntoResponse,
    routing::{get, post},
};
use base64::{Engine, prelude::BASE64_STANDARD};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::server::Server;

pub const USER_TOKEN: &str = "token-of-a-user";
pub const FEDERATED_TOKEN: &str = "token-of-a-workload";
pub const IMPERSONATED_TOKEN: &str = "token-of-a-service-account";
pub const MACHINE_TOKEN: &str = "token-of-the-machine";
/// The only one that has not been revoked.
pub const REFRESH_TOKEN: &str = "fake-refresh-token";

const CI_IDENTITY: &str = "fake-identity-from-ci";

type Scopes = State<Arc<Mutex<Vec<String>>>>;
type Answer = (StatusCode, Json<Value>);

/// Stops when dropped.
pub struct FakeTokens {
    server: Server,
    folder: TempDir,
    scopes: Arc<Mutex<Vec<String>>>,
}

impl FakeTokens {
    pub fn start() -> Self {
        let scopes = Arc::<Mutex<Vec<String>>>::default();
        let router = Router::new()
            .route("/token", post(refresh))
            .route("/v1/token", post(exchange))
            .route("/v1/projects/-/serviceAccounts/{call}", post(impersonate))
            .route("/computeMetadata/v1/instance/service-accounts/default/token", get(metadata))
            .with_state(scopes.clone());
        Self { server: Server::start(router), folder: tempfile::tempdir().unwrap(), scopes }
    }

    /// The value for `GCE_METADATA_HOST`.
    pub fn metadata_host(&self) -> &str {
        self.server.url.trim_start_matches("http://")
    }

    /// What each granted request asked for, in order.
    pub fn scopes(&self) -> Vec<String> {
        self.scopes.lock().unwrap().clone()
    }

    /// What `gcloud auth application-default login` writes.
    pub fn user_login(&self, refresh_token: &str) -> PathBuf {
        let login = json!({
            "type": "authorized_user",
            "client_id": "fake-client",
            "client_secret": "fake-client-secret",
            "refresh_token": refresh_token,
            "token_uri": format!("{}/token", self.server.url),
        });
        self.write("application_default_credentials.json", &login.to_string())
    }

    /// Workload identity federation, directly or through a service account.
    pub fn federation(&self, impersonates: bool) -> PathBuf {
        let url = &self.server.url;
        let mut settings = json!({
            "type": "external_account",
            "audience": "//iam.googleapis.com/projects/1/locations/global/workloadIdentityPools/ci/providers/ci",
            "subject_token_type": "urn:ietf:params:oauth:token-type:jwt",
            "token_url": format!("{url}/v1/token"),
            "credential_source": { "file": self.write("identity", CI_IDENTITY) },
        });
        if impersonates {
            settings["service_account_impersonation_url"] =
                format!("{url}/v1/projects/-/serviceAccounts/a@example.com:generateAccessToken")
                    .into();
        }
        self.write("federation.json", &settings.to_string())
    }

    /// A new key. It signs its own tokens, and asks no server.
    pub fn service_account_key(&self) -> PathBuf {
        let der = KeyPair::generate(KeySize::Rsa2048).unwrap().as_der().unwrap();
        let body = BASE64_STANDARD.encode(der.as_ref());
        let key = json!({
            "type": "service_account",
            "project_id": "example-project",
            "client_email": "a@example.com",
            "private_key_id": "1",
            "private_key": format!("-----BEGIN PRIVATE KEY-----\n{body}\n-----END PRIVATE KEY-----\n"),
            "token_uri": format!("{}/token", self.server.url),
        });
        self.write("key.json", &key.to_string())
    }

    fn write(&self, name: &str, content: &str) -> PathBuf {
        let path = self.folder.path().join(name);
        fs::write(&path, content).unwrap();
        path
    }
}

async fn refresh(scopes: Scopes, Json(request): Json<Value>) -> Answer {
    let is_valid =
        request["grant_type"] == "refresh_token" && request["refresh_token"] == REFRESH_TOKEN;
    grant(&scopes, is_valid, request["scope"].as_str().unwrap_or_default(), bearer(USER_TOKEN))
}

async fn exchange(scopes: Scopes, form: String) -> Answer {
    let Query(form): Query<HashMap<String, String>> =
        Query::try_from_uri(&format!("/?{form}").parse().unwrap()).unwrap();
    let is_valid = form["grant_type"] == "urn:ietf:params:oauth:grant-type:token-exchange"
        && form["subject_token"] == CI_IDENTITY;
    let mut token = bearer(FEDERATED_TOKEN);
    token["issued_token_type"] = "urn:ietf:params:oauth:token-type:access_token".into();
    grant(&scopes, is_valid, &form["scope"], token)
}

async fn impersonate(scopes: Scopes, headers: HeaderMap, Json(request): Json<Value>) -> Answer {
    let is_valid = headers[header::AUTHORIZATION] == format!("Bearer {FEDERATED_TOKEN}");
    let expiry = jiff::Timestamp::now() + jiff::SignedDuration::from_hours(1);
    let token = json!({ "accessToken": IMPERSONATED_TOKEN, "expireTime": expiry.to_string() });
    grant(&scopes, is_valid, request["scope"][0].as_str().unwrap(), token)
}

async fn metadata(
    scopes: Scopes,
    headers: HeaderMap,
    Query(query): Query<HashMap<String, String>>,
) -> impl IntoResponse {
    let is_valid = headers["metadata-flavor"] == "Google";
    let (status, token) = grant(&scopes, is_valid, &query["scopes"], bearer(MACHINE_TOKEN));
    (status, [("metadata-flavor", "Google")], token)
}

fn bearer(token: &str) -> Value {
    json!({ "access_token": token, "token_type": "Bearer", "expires_in": 3600 })
}

fn grant(scopes: &Scopes, is_valid: bool, scope: &str, token: Value) -> Answer {
    if !is_valid {
        return (StatusCode::BAD_REQUEST, Json(json!({ "error": "invalid_grant" })));
    }
    scopes.lock().unwrap().push(scope.to_owned());
    (StatusCode::OK, Json(token))
}
