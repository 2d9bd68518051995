//! An app's `rollout` table.

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use crashlane_schema::AppStore;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::http::address;

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum RolloutSettings {
    /// A staged rollout on Google Play.
    Play(PlaySettings),
    /// A phased release on Apple's App Store.
    AppStore(AppleSettings),
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct PlaySettings {
    /// The application id, such as `com.example.shop`.
    pub package: String,
    /// The track whose releases are followed.
    #[serde(default = "production")]
    pub track: String,
    /// Rising percentages of users. The last is 100.
    #[serde(default = "stages")]
    pub stages: Vec<f64>,
    /// How many whole days of data a stage needs before the verdict can be `advance`.
    #[serde(default = "days_per_stage")]
    pub days_per_stage: u16,
    /// Let a run start the first stage of a draft whose fixes are all of low or medium risk.
    #[serde(default)]
    pub auto_start: bool,
    /// Let a run halt a release that does clear harm.
    #[serde(default)]
    pub auto_halt: bool,
    /// Google credentials, best of an account that uploads nothing. By default, as for a source.
    pub key_file: Option<PathBuf>,
    /// The address of the Google Play Developer API.
    #[serde(default = "publisher_url")]
    pub api_url: String,
    /// The address of the Play Developer Reporting API.
    #[serde(default = "reporting_url")]
    pub reporting_url: String,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct AppleSettings {
    /// The app's Apple ID, a number in quotes.
    pub app_id: String,
    /// `IOS`, `MAC_OS`, `TV_OS` or `VISION_OS`.
    #[serde(default = "ios")]
    pub platform: String,
    /// The id of an App Store Connect API key.
    pub key_id: String,
    /// The issuer of a team's key. An individual key has none.
    pub issuer_id: Option<String>,
    /// The key's `.p8` file. By default, its text is in `APP_STORE_CONNECT_PRIVATE_KEY`.
    pub key_file: Option<PathBuf>,
    /// Let a run pause a release that does clear harm.
    #[serde(default)]
    pub auto_halt: bool,
    /// The address of the App Store Connect API.
    #[serde(default = "apple_url")]
    pub api_url: String,
}

fn production() -> String {
    "production".into()
}

fn stages() -> Vec<f64> {
    vec![10.0, 50.0, 100.0]
}

fn days_per_stage() -> u16 {
    3
}

fn publisher_url() -> String {
    "https://androidpublisher.googleapis.com".into()
}

fn reporting_url() -> String {
    "https://playdeveloperreporting.googleapis.com".into()
}

fn ios() -> String {
    "IOS".into()
}

fn apple_url() -> String {
    "https://api.appstoreconnect.apple.com".into()
}

impl RolloutSettings {
    pub fn check(&self) -> Result<()> {
        // An error would quote it, and each payload stores the settings.
        ensure!(
            !self.key_file().is_some_and(|it| it.to_string_lossy().contains("PRIVATE KEY")),
            "`key_file` must be the path of a file, not the key's text"
        );
        match self {
            Self::Play(it) => {
                let is_word = |word: &str| {
                    !word.is_empty() && word.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
                };
                ensure!(
                    it.package.contains('.') && it.package.split('.').all(is_word),
                    "`package` must be the application id, such as \"com.example.shop\""
                );
                ensure!(
                    it.track.contains(char::is_alphanumeric),
                    "`track` must be a track's name, such as \"production\""
                );
                ensure!(
                    matches!(it.stages[..], [0.01..100.0, .., 100.0])
                        && it.stages.is_sorted_by(|a, b| a < b),
                    "`stages` must be two or more rising percentages that end with 100, such as \
                     [10, 50, 100]"
                );
                ensure!((1..=30).contains(&it.days_per_stage), "`days_per_stage` must be 1 to 30");
                address("reporting_url", &it.reporting_url)?;
                address("api_url", &it.api_url).map(drop)
            }
            Self::AppStore(it) => {
                ensure!(
                    it.app_id.parse::<u64>().is_ok(),
                    "`app_id` must be the number that App Store Connect calls the Apple ID, not \
                     the bundle id"
                );
                ensure!(
                    ["IOS", "MAC_OS", "TV_OS", "VISION_OS"].contains(&it.platform.as_str()),
                    "`platform` must be IOS, MAC_OS, TV_OS or VISION_OS"
                );
                address("api_url", &it.api_url).map(drop)
            }
        }
    }

    pub fn key_file_mut(&mut self) -> Option<&mut PathBuf> {
        match self {
            Self::Play(it) => it.key_file.as_mut(),
            Self::AppStore(it) => it.key_file.as_mut(),
        }
    }

    pub fn key_file(&self) -> Option<&Path> {
        match self {
            Self::Play(it) => it.key_file.as_deref(),
            Self::AppStore(it) => it.key_file.as_deref(),
        }
    }

    pub fn api_url(&self) -> &str {
        match self {
            Self::Play(it) => &it.api_url,
            Self::AppStore(it) => &it.api_url,
        }
    }

    pub(crate) fn place(&self) -> (AppStore, &str) {
        match self {
            Self::Play(it) => (AppStore::Play, &it.track),
            Self::AppStore(it) => (AppStore::Apple, &it.platform),
        }
    }

    pub(crate) fn play(&self) -> Option<&PlaySettings> {
        match self {
            Self::Play(it) => Some(it),
            Self::AppStore(_) => None,
        }
    }

    pub(crate) fn auto_halt(&self) -> bool {
        match self {
            Self::Play(it) => it.auto_halt,
            Self::AppStore(it) => it.auto_halt,
        }
    }
}
