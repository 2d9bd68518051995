//! Who may do what: personal tokens, and an App with its installation's tokens.

use std::sync::LazyLock;

use aws_lc_rs::{
    encoding::AsDer,
    rsa::{KeyPair, KeySize},
    signature::{KeyPair as _, RSA_PKCS1_2048_8192_SHA256, UnparsedPublicKey},
};
use base64::{
    Engine,
    prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD},
};
use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

use super::{
    FakeGithub, Fault,
    hub::{Answer, Hub, not_found, refusal},
};

pub const APP_ID: &str = "4242";
const INSTALLATION: u32 = 77;
/// The length of what PKCS #8 puts before a 2048-bit key in PKCS #1, which is GitHub's form.
const PKCS8_HEADER: usize = 26;

static KEY: LazyLock<KeyPair> = LazyLock::new(|| KeyPair::generate(KeySize::Rsa2048).unwrap());

pub struct Grant {
    token: String,
    permissions: Value,
    pub expires: Timestamp,
}

pub fn pem() -> String {
    let text = BASE64_STANDARD.encode(&KEY.as_der().unwrap().as_ref()[PKCS8_HEADER..]);
    let lines: Vec<_> = text.as_bytes().chunks(64).map(String::from_utf8_lossy).collect();
    let label = "RSA PRIVATE KEY";
    format!("-----BEGIN {label}-----\n{}\n-----END {label}-----\n", lines.join("\n"))
}

fn installed_permissions() -> Value {
    json!({
        "actions": "write",
        "checks": "read",
        "contents": "write",
        "issues": "write",
        "metadata": "read",
        "pull_requests": "write",
        "statuses": "read",
        "workflows": "write",
    })
}

impl Hub {
    pub fn accepts(&mut self, token: &str) -> bool {
        let is_granted = |grant: &Grant| grant.token == token && grant.expires > Timestamp::now();
        let is_known = [FakeGithub::TOKEN, FakeGithub::FINE_GRAINED_TOKEN].contains(&token)
            || self.grants.iter().any(is_granted);
        is_known && !self.strikes(Fault::ExpiredToken)
    }

    pub fn lacks_permission(&self, token: &str, method: &str, route: &[&str]) -> Option<Answer> {
        let needed = match route {
            ["commits", _, "check-runs"] | ["check-runs", ..] => "checks",
            ["commits", _, "status"] => "statuses",
            ["actions", ..] => "actions",
            ["issues"] => "issues",
            ["rules" | "rulesets", ..] => "metadata",
            [] => "contents",
            _ => "pull_requests",
        };
        if token == FakeGithub::FINE_GRAINED_TOKEN && needed == "checks" {
            return Some(refusal(403, "Resource not accessible by personal access token"));
        }
        let held = &self.grants.iter().find(|grant| grant.token == token)?.permissions[needed];
        let is_enough = held == "write" || (held == "read" && method == "GET");
        (!is_enough).then(|| refusal(403, "Resource not accessible by integration"))
    }

    pub fn installation(&self, jwt: &str, is_this_repo: bool) -> Answer {
        let found = (200, json!({ "id": INSTALLATION, "permissions": installed_permissions() }));
        bad_jwt(jwt).unwrap_or_else(|| if is_this_repo { found } else { not_found() })
    }

    pub fn grant(&mut self, jwt: &str, installation: &str, asked: &Value) -> Answer {
        if let Some(refusal) = bad_jwt(jwt) {
            return refusal;
        }
        if installation != INSTALLATION.to_string() {
            return not_found();
        }
        let held = installed_permissions();
        let permissions = asked.get("permissions").unwrap_or(&held).clone();
        let is_held =
            |(name, level): (&String, &Value)| held[name] == *level || held[name] == "write";
        if !permissions.as_object().unwrap().iter().all(is_held) {
            return refusal(422, "The permissions requested are not granted to this installation.");
        }
        let token = format!("fake-installation-token-{}", self.grants.len());
        let expires =
            Timestamp::now() + SignedDuration::from_mins(self.token_minutes.unwrap_or(60));
        let answer = json!({ "token": token, "expires_at": expires, "permissions": permissions });
        self.grants.push(Grant { token, permissions, expires });
        (201, answer)
    }
}

fn bad_jwt(jwt: &str) -> Option<Answer> {
    let claims = || {
        let (signed, signature) = jwt.rsplit_once('.')?;
        let decode = |part| BASE64_URL_SAFE_NO_PAD.decode(part).ok();
        let key = UnparsedPublicKey::new(&RSA_PKCS1_2048_8192_SHA256, KEY.public_key().as_ref());
        key.verify(signed.as_bytes(), &decode(signature)?).ok()?;
        serde_json::from_slice::<Value>(&decode(signed.split_once('.')?.1)?).ok()
    };
    let now = Timestamp::now().as_second();
    let is_good = claims().is_some_and(|claims| {
        claims["iss"].to_string().trim_matches('"') == APP_ID
            && claims["iat"].as_i64().is_some_and(|issued| issued <= now)
            && claims["exp"].as_i64().is_some_and(|end| (now..=now + 600).contains(&end))
    });
    (!is_good).then(|| refusal(401, "A JSON web token could not be decoded"))
}
