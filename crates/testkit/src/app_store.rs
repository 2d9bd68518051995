//! App Store Connect on loopback: one app, whose version 1.2.4 follows 1.2.3 in phases.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex, MutexGuard},
};

use aws_lc_rs::signature::{
    ECDSA_P256_SHA256_FIXED, ECDSA_P256_SHA256_FIXED_SIGNING, EcdsaKeyPair, KeyPair,
    UnparsedPublicKey,
};
use axum::{
    Json, Router,
    extract::{Query, State},
    http::{HeaderMap, Method, StatusCode, Uri, header},
};
use base64::{
    Engine,
    prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD},
};
use serde_json::{Value, json};

use crate::server::Server;

pub const APP_ID: &str = "1234567890";
pub const KEY_ID: &str = "FAKEKEY123";
pub const ISSUER_ID: &str = "00000000-0000-0000-0000-000000000001";

const KIND: &str = "appStoreVersionPhasedReleases";
/// In no order, two to a page.
const VERSIONS: [(&str, &str); 4] = [
    ("1.3.0", "IN_REVIEW"),
    ("1.2.3", "REPLACED_WITH_NEW_VERSION"),
    ("1.2.2", "REPLACED_WITH_NEW_VERSION"),
    ("1.2.4", "READY_FOR_DISTRIBUTION"),
];

pub struct Phases {
    pub state: String,
    pub day: u32,
    pub paused_days: u32,
    /// The next change is made, and a gateway answers 502.
    pub loses_answer: bool,
    public_key: Vec<u8>,
}

/// Stops when dropped.
pub struct FakeAppStore {
    server: Server,
    phases: Arc<Mutex<Phases>>,
    /// The text of the `.p8` file of the only key that it knows.
    pub key: String,
}

impl FakeAppStore {
    pub fn start() -> Self {
        let key = EcdsaKeyPair::generate(&ECDSA_P256_SHA256_FIXED_SIGNING).unwrap();
        let public_key = key.public_key().as_ref().to_vec();
        let phases = Phases {
            state: "ACTIVE".into(),
            day: 3,
            paused_days: 0,
            loses_answer: false,
            public_key,
        };
        let phases = Arc::new(Mutex::new(phases));
        let server = Server::start(Router::new().fallback(serve).with_state(phases.clone()));
        let body = BASE64_STANDARD.encode(key.to_pkcs8v1().unwrap().as_ref());
        let (first, rest) = body.split_at(64);
        let key =
            format!("-----BEGIN PRIVATE KEY-----\n{first}\n{rest}\n-----END PRIVATE KEY-----\n");
        Self { server, phases, key }
    }

    pub fn url(&self) -> &str {
        &self.server.url
    }

    pub fn phases(&self) -> MutexGuard<'_, Phases> {
        self.phases.lock().unwrap()
    }
}

async fn serve(
    phases: State<Arc<Mutex<Phases>>>,
    (method, uri, headers): (Method, Uri, HeaderMap),
    Query(query): Query<HashMap<String, String>>,
    body: String,
) -> (StatusCode, Json<Value>) {
    let mut phases = phases.lock().unwrap();
    let path = Vec::from_iter(uri.path().split('/').skip(1));
    let answer = match (method.as_str(), &path[..]) {
        _ if phases.verify(&headers).is_none() => {
            Err((401, "Provide a properly signed bearer token."))
        }
        ("GET", ["v1", "apps", APP_ID, "appStoreVersions"]) => Ok(versions(&query)),
        ("GET", ["v1", "appStoreVersions", id, "appStoreVersionPhasedRelease"]) => {
            Ok(if *id == "id-1.2.4" { phases.resource() } else { json!({ "data": null }) })
        }
        ("PATCH", ["v1", KIND, "phases"]) => phases.change(&serde_json::from_str(&body).unwrap()),
        _ => Err((404, "The specified resource does not exist.")),
    };
    match answer {
        Ok(answer) => (StatusCode::OK, Json(answer)),
        Err((status, detail)) => {
            let errors = json!({ "errors": [{ "status": format!("{status}"), "detail": detail }] });
            (StatusCode::from_u16(status).unwrap(), Json(errors))
        }
    }
}

fn versions(query: &HashMap<String, String>) -> Value {
    let skipped: usize = query.get("cursor").map_or(0, |it| it.parse().unwrap());
    let data = VERSIONS.iter().skip(skipped).take(2).map(|(version, state)| {
        let attributes = json!({ "platform": "IOS", "versionString": version, "appVersionState": state });
        json!({ "type": "appStoreVersions", "id": format!("id-{version}"), "attributes": attributes })
    });
    // Only its cursor may be used.
    let next = (skipped == 0).then_some("nowhere:/v1/next?cursor=2&limit=200");
    json!({ "data": data.collect::<Vec<_>>(), "links": { "next": next } })
}

impl Phases {
    fn verify(&self, headers: &HeaderMap) -> Option<()> {
        let token = headers.get(header::AUTHORIZATION)?.to_str().ok()?.strip_prefix("Bearer ")?;
        let (signed, signature) = token.rsplit_once('.')?;
        let key = UnparsedPublicKey::new(&ECDSA_P256_SHA256_FIXED, &self.public_key);
        key.verify(signed.as_bytes(), &BASE64_URL_SAFE_NO_PAD.decode(signature).ok()?).ok()?;
        let read =
            |part| serde_json::from_slice::<Value>(&BASE64_URL_SAFE_NO_PAD.decode(part).ok()?).ok();
        let (head, claims) = signed.split_once('.')?;
        let (head, claims, now) = (read(head)?, read(claims)?, jiff::Timestamp::now().as_second());
        let (issued, expires) = (claims["iat"].as_i64()?, claims["exp"].as_i64()?);
        let is_valid = head == json!({ "alg": "ES256", "kid": KEY_ID, "typ": "JWT" })
            && claims["aud"] == "appstoreconnect-v1"
            && claims["iss"] == ISSUER_ID
            && (issued..expires).contains(&now)
            && expires - issued <= 20 * 60;
        is_valid.then_some(())
    }

    fn resource(&self) -> Value {
        let attributes = json!({
            "phasedReleaseState": self.state,
            "currentDayNumber": self.day,
            "totalPauseDuration": self.paused_days,
        });
        json!({ "data": { "type": KIND, "id": "phases", "attributes": attributes } })
    }

    fn change(&mut self, body: &Value) -> Result<Value, (u16, &'static str)> {
        let wanted = body["data"]["attributes"]["phasedReleaseState"].as_str().unwrap_or_default();
        let attributes = json!({ "phasedReleaseState": wanted });
        let is_whole =
            *body == json!({ "data": { "type": KIND, "id": "phases", "attributes": attributes } });
        let is_allowed = match (self.state.as_str(), wanted) {
            ("ACTIVE", "PAUSED") => self.paused_days < 30,
            ("PAUSED", "ACTIVE") | ("ACTIVE" | "PAUSED", "COMPLETE") => true,
            _ => false,
        };
        if !is_whole || !is_allowed {
            return Err((409, "The request cannot be fulfilled in this state."));
        }
        self.state = wanted.to_owned();
        if std::mem::take(&mut self.loses_answer) {
            Err((502, "Bad Gateway"))
        } else {
            Ok(self.resource())
        }
    }
}
