//! App Store Connect. Apple fixes the phases, so a release can only be read, paused and resumed.

use std::{cmp::Reverse, fs};

use anyhow::{Context, Result, bail, ensure};
use async_trait::async_trait;
use aws_lc_rs::{
    rand::SystemRandom,
    signature::{ECDSA_P256_SHA256_FIXED_SIGNING, EcdsaKeyPair},
};
use base64::{
    Engine,
    prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD},
};
use crashlane_schema::{Outage, Position, RolloutDay, RolloutState, StoreRelease, version_order};
use jiff::Timestamp;
use reqwest::Method;
use secrecy::SecretString;
use serde::Deserialize;
use serde_json::{Value, json};
use url::Url;

use crate::{
    AppleSettings, Listed, Storefront, Tokens, Unconfirmed,
    http::{Api, Refusal, Request, address},
};

pub const APPLE_KEY: &str = "APP_STORE_CONNECT_PRIVATE_KEY";

const PHASES: [f64; 7] = [1.0, 2.0, 5.0, 10.0, 20.0, 50.0, 100.0];
const PAUSE_DAYS: u32 = 30;
/// Apple refuses a token that lasts over 20 minutes by its own clock.
const TOKEN_SECONDS: i64 = 600;
const MOST_PAGES: usize = 20;
const RELEASED: [&str; 3] =
    ["READY_FOR_DISTRIBUTION", "READY_FOR_SALE", "REPLACED_WITH_NEW_VERSION"];
const SERVICE: (&str, &str) = (
    "App Store Connect",
    "check the rollout's `app_id`, `key_id` and `issuer_id`, this machine's clock, and that the \
     key has the App Manager role",
);

pub struct Apple {
    api: Api,
    settings: AppleSettings,
}

#[derive(Deserialize)]
struct Resource<A> {
    id: String,
    attributes: A,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Version {
    version_string: String,
    app_version_state: Option<String>,
    app_store_state: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Phases {
    phased_release_state: String,
    current_day_number: Option<usize>,
    total_pause_duration: Option<u32>,
}

impl Phases {
    /// None unless the release is phased.
    fn position(&self) -> Option<Position> {
        let percent = PHASES[self.current_day_number.unwrap_or(1).clamp(1, PHASES.len()) - 1];
        match self.phased_release_state.as_str() {
            "ACTIVE" => Some(Position { state: RolloutState::InProgress, percent }),
            "PAUSED" => Some(Position { state: RolloutState::Halted, percent }),
            "COMPLETE" => Some(Position::served_to(100.0)),
            _ => None,
        }
    }

    fn pause_days_left(&self) -> u32 {
        PAUSE_DAYS.saturating_sub(self.total_pause_duration.unwrap_or(0))
    }
}

impl Apple {
    /// `key` is the value of [`APPLE_KEY`], which the settings' `key_file` goes before.
    pub fn new(settings: &AppleSettings, key: Option<String>) -> Result<Self> {
        let (text, origin) = match &settings.key_file {
            Some(file) => {
                let bytes = fs::read(file).with_context(|| {
                    format!("cannot read the rollout's `key_file`, {}", file.display())
                })?;
                (encoding_rs::UTF_8.decode(&bytes).0.into_owned(), file.display().to_string())
            }
            None => {
                let lack = format!("set {APPLE_KEY} to the API key's text, or set `key_file`");
                (key.context(lack)?, APPLE_KEY.to_owned())
            }
        };
        let key = read_key(&text).with_context(|| {
            format!("{origin} is no App Store Connect key; use the .p8 file that Apple gave")
        })?;
        let signer = Box::new(Signer { key, settings: settings.clone() });
        let api = Api::new(SERVICE, address("api_url", &settings.api_url)?, &["v1"], signer)?;
        Ok(Self { api, settings: settings.clone() })
    }

    /// Those that have been released, the newest first.
    async fn versions(&self) -> Result<Vec<StoreRelease>> {
        let (mut versions, mut cursor) = (Vec::new(), None::<String>);
        for pages in 1.. {
            let path = ["apps", &self.settings.app_id, "appStoreVersions"];
            let mut query = vec![("filter[platform]", &*self.settings.platform), ("limit", "200")];
            query.extend(cursor.as_deref().map(|cursor| ("cursor", cursor)));
            let mut page: Value =
                self.api.ask(Request { query: &query, ..Request::get(&path) }).await?;
            let listed: Vec<Resource<Version>> =
                self.api.read(page.get_mut("data").map(Value::take).unwrap_or_default())?;
            for Resource { id, attributes: it } in listed {
                let (state, name) =
                    (it.app_version_state.or(it.app_store_state), it.version_string);
                if state.is_some_and(|state| RELEASED.contains(&state.as_str())) {
                    let version = Some(name.clone());
                    versions.push(StoreRelease { id, name, version, builds: Vec::new() });
                }
            }
            // Only the cursor is taken from the link.
            let Some(next) = page["links"]["next"].as_str() else { break };
            cursor = Url::parse(next).ok().and_then(|next| {
                Some(next.query_pairs().find(|(key, _)| key == "cursor")?.1.into_owned())
            });
            ensure!(cursor.is_some() && pages < MOST_PAGES, self.api.unexpected());
        }
        versions.sort_by_key(|it| Reverse(version_order(&it.name)));
        Ok(versions)
    }

    async fn phases(&self, release: &StoreRelease) -> Result<Option<Resource<Phases>>> {
        let path = ["appStoreVersions", &release.id, "appStoreVersionPhasedRelease"];
        match self.api.ask::<Value>(Request::get(&path)).await {
            Err(error) if error.downcast_ref().is_some_and(|it: &Refusal| it.status == 404) => {
                Ok(None)
            }
            answer => self.api.read(answer?["data"].clone()),
        }
    }
}

#[async_trait(?Send)]
impl Storefront for Apple {
    async fn releases(&self, _: bool) -> Result<Vec<Listed>> {
        let mut versions = self.versions().await?.into_iter();
        let Some(release) = versions.next() else { return Ok(Vec::new()) };
        let phases = self.phases(&release).await?.map(|it| it.attributes);
        let Some(position) = phases.as_ref().and_then(Phases::position) else {
            return Ok(Vec::new());
        };
        let pause_days_left = phases.as_ref().map(Phases::pause_days_left);
        Ok(vec![Listed {
            release,
            previous: versions.next(),
            position,
            review: None,
            pause_days_left,
        }])
    }

    async fn days(&self, _: &StoreRelease, _: &StoreRelease) -> Result<Option<Vec<RolloutDay>>> {
        Ok(None)
    }

    async fn shift(&self, release: &StoreRelease, from: Position, to: Position) -> Result<()> {
        let Resource { id, attributes } =
            self.phases(release).await?.context("it is no longer a phased release")?;
        let word = if to.state == RolloutState::Halted { "PAUSED" } else { "ACTIVE" };
        match attributes.position().map(|found| found.state) {
            _ if attributes.phased_release_state == word => return Ok(()),
            Some(RolloutState::Completed) => bail!(
                "its phases are over, and Apple has no way back; ship a fix, or remove the app \
                 from sale in App Store Connect"
            ),
            found => ensure!(found == Some(from.state), "somebody has changed it meanwhile"),
        }
        ensure!(
            to.is_served() || attributes.pause_days_left() > 0,
            "Apple's {PAUSE_DAYS} days of pause are used up; ship a fix, or remove the app from \
             sale in App Store Connect"
        );
        let kind = "appStoreVersionPhasedReleases";
        let attributes = json!({ "phasedReleaseState": word });
        let body = json!({ "data": { "type": kind, "id": id, "attributes": attributes } });
        let Err(error) =
            self.api.ask::<Value>(Request::with(Method::PATCH, &[kind, &id], &body)).await
        else {
            return Ok(());
        };
        // The answer that was lost may have been a yes.
        match self.phases(release).await {
            Ok(Some(now)) if now.attributes.phased_release_state == word => Ok(()),
            Err(_) if error.is::<Outage>() => Err(error.context(Unconfirmed)),
            _ => Err(error),
        }
    }

    async fn examine(&self) -> Result<String> {
        Ok(match self.releases(true).await?.first() {
            Some(it) => format!("Version {} is {}.", it.release.name, it.position),
            None => "The app can be read, and has no phased release.".to_owned(),
        })
    }
}

/// A PEM file, also as CI's settings leave one: in quotes, on one line, or with `\n` spelled out.
fn read_key(text: &str) -> Option<EcdsaKeyPair> {
    let body = text.split("-----").nth(2).unwrap_or(text).replace("\\r", "").replace("\\n", "");
    let der = BASE64_STANDARD.decode(body.split_whitespace().collect::<String>()).ok()?;
    EcdsaKeyPair::from_pkcs8(&ECDSA_P256_SHA256_FIXED_SIGNING, &der).ok()
}

struct Signer {
    key: EcdsaKeyPair,
    settings: AppleSettings,
}

#[async_trait(?Send)]
impl Tokens for Signer {
    async fn token(&self) -> Result<SecretString> {
        let header = json!({ "alg": "ES256", "kid": self.settings.key_id, "typ": "JWT" });
        // A little early, in case this clock is ahead of Apple's.
        let issued = Timestamp::now().as_second() - 60;
        let mut claims =
            json!({ "aud": "appstoreconnect-v1", "iat": issued, "exp": issued + TOKEN_SECONDS });
        match &self.settings.issuer_id {
            Some(issuer) => claims["iss"] = issuer.as_str().into(),
            None => claims["sub"] = "user".into(),
        }
        let signed =
            [header, claims].map(|it| BASE64_URL_SAFE_NO_PAD.encode(it.to_string())).join(".");
        let signature = self.key.sign(&SystemRandom::new(), signed.as_bytes());
        let signature = signature.ok().context("cannot sign with the App Store Connect key")?;
        Ok(format!("{signed}.{}", BASE64_URL_SAFE_NO_PAD.encode(signature)).into())
    }
}
