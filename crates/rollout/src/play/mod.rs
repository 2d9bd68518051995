//! Google Play. A track is read and changed inside an edit, which anything else may invalidate.

mod track;
mod vitals;

use anyhow::{Context, Result, bail, ensure};
use async_trait::async_trait;
use crashlane_schema::{Outage, Position, RolloutDay, StoreRelease};
use reqwest::Method;
use serde::Deserialize;
use serde_json::json;

use self::track::Track;
use crate::{
    Listed, PlaySettings, Storefront, Tokens, Unconfirmed,
    http::{Api, Refusal, Request, address, pause},
};

pub const PUBLISHER_SCOPE: &str = "https://www.googleapis.com/auth/androidpublisher";
pub const REPORTING_SCOPE: &str = "https://www.googleapis.com/auth/playdeveloperreporting";

const EDITS: u32 = 3;
const PUBLISHER: (&str, &str) = (
    "Google Play",
    "check the rollout's `package` and `track`, enable the Google Play Android Developer API, and \
     invite the account to the app in the Play Console",
);
const REPORTING: (&str, &str) = (
    "Play's reporting",
    "enable the Google Play Developer Reporting API, and let the account view the app's \
     information in the Play Console",
);

pub struct Play {
    publisher: Api,
    reporting: Api,
    track: String,
}

/// What Play tells of a release without an edit.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Summary {
    #[serde(default)]
    release_name: String,
    #[serde(default)]
    active_artifacts: Vec<Artifact>,
    #[serde(default)]
    release_lifecycle_state: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Artifact {
    version_code: u64,
}

impl Summary {
    fn state(&self) -> &str {
        self.release_lifecycle_state.trim_start_matches("RELEASE_LIFECYCLE_STATE_")
    }

    fn review(&self) -> Option<&'static str> {
        match self.state() {
            "PUBLISHED" | "DRAFT" => None,
            "NOT_SENT_FOR_REVIEW" => Some("waiting to be sent for review"),
            "IN_REVIEW" => Some("in review"),
            "APPROVED_NOT_PUBLISHED" => Some("approved, and waiting to be published"),
            "NOT_APPROVED" => Some("rejected in review"),
            _ => Some("in an unknown state of review"),
        }
    }
}

impl Play {
    /// `tokens` gives those of a scope.
    pub fn new(
        settings: &PlaySettings,
        tokens: impl Fn(&str) -> Result<Box<dyn Tokens>>,
    ) -> Result<Self> {
        let PlaySettings { package, track, api_url, reporting_url, .. } = settings;
        let (url, root) =
            (address("api_url", api_url)?, ["androidpublisher", "v3", "applications", package]);
        let publisher = Api::new(PUBLISHER, url, &root, tokens(PUBLISHER_SCOPE)?)?;
        let (url, root) = (address("reporting_url", reporting_url)?, ["v1beta1", "apps", package]);
        let reporting = Api::new(REPORTING, url, &root, tokens(REPORTING_SCOPE)?)?;
        Ok(Self { publisher, reporting, track: track.clone() })
    }

    async fn summaries(&self, track: &str) -> Result<Vec<Summary>> {
        #[derive(Deserialize)]
        struct Summaries {
            #[serde(default)]
            releases: Vec<Summary>,
        }
        let all: Summaries =
            self.publisher.ask(Request::get(&["tracks", track, "releases"])).await?;
        Ok(all.releases)
    }

    /// Does `work` in a new edit, and again in another if that one is invalidated under it.
    async fn in_edit<T>(&self, work: impl AsyncFn(&str) -> Result<T>) -> Result<T> {
        #[derive(Deserialize)]
        struct Edit {
            id: String,
        }
        let mut attempt = 1;
        loop {
            let Edit { id } =
                self.publisher.ask(Request::with(Method::POST, &["edits"], &json!({}))).await?;
            let done = work(&id).await;
            // One that was committed is gone, and one that cannot be deleted expires.
            let path = ["edits", &id];
            let _ = self
                .publisher
                .once(&Request { method: Method::DELETE, ..Request::get(&path) })
                .await;
            match done {
                Err(error) if is_invalidated(&error) && attempt < EDITS => pause(attempt).await,
                Err(error) if is_invalidated(&error) => {
                    return Err(error.context(
                        "something else keeps changing the app; give crashlane an account of its \
                         own, and try again",
                    ));
                }
                done => return done,
            }
            attempt += 1;
        }
    }

    async fn read_track(&self, edit: &str) -> Result<Track> {
        self.publisher.ask(Request::get(&["edits", edit, "tracks", &self.track])).await
    }

    /// A commit also submits what waits in the console. Of that, Play shows only the releases.
    async fn ensure_nothing_waits(&self, edit: &str) -> Result<()> {
        #[derive(Deserialize)]
        struct Tracks {
            tracks: Vec<Track>,
        }
        let Tracks { tracks } =
            self.publisher.ask(Request::get(&["edits", edit, "tracks"])).await?;
        for track in tracks.iter().filter(|track| !track.is_empty()) {
            let summaries = self.summaries(&track.track).await?;
            if let Some(waiting) = summaries.iter().find(|it| it.state() == "NOT_SENT_FOR_REVIEW") {
                bail!(
                    "{:?} on the track {} waits to be sent for review, and any change through the \
                     API would send it; make this change in the Play Console",
                    waiting.release_name,
                    track.track
                );
            }
        }
        Ok(())
    }

    /// An error that is [`Unconfirmed`] is the commit's.
    async fn commit(&self, edit: &str, track: &Track) -> Result<()> {
        let (path, track) = (["edits", edit, "tracks", &self.track], json!(track));
        self.publisher.ask::<Track>(Request::with(Method::PUT, &path, &track)).await?;
        let path = ["edits", &format!("{edit}:commit")];
        // By default, a commit cancels the review in progress.
        let query = &[("changesInReviewBehavior", "ERROR_IF_IN_REVIEW")];
        let request = Request { method: Method::POST, query, ..Request::get(&path) };
        self.publisher.once(&request).await.map(drop).map_err(|error| {
            let is_about_review = |it: &Refusal| it.words.to_lowercase().contains("review");
            if error.is::<Outage>() {
                error.context(Unconfirmed)
            } else if error.downcast_ref().is_some_and(is_about_review) {
                error.context(
                    "crashlane leaves Google's review alone; make this change in the Play \
                     Console, or once the review has ended",
                )
            } else {
                error
            }
        })
    }
}

#[async_trait(?Send)]
impl Storefront for Play {
    async fn releases(&self, in_full: bool) -> Result<Vec<Listed>> {
        let summaries = self.summaries(&self.track).await?;
        // Opening an edit ends any other of the same account, so none is opened for nothing.
        if !in_full && matches!(&summaries[..], [only] if only.state() == "PUBLISHED") {
            return Ok(Vec::new());
        }
        let mut listed = self.in_edit(async |edit| self.read_track(edit).await).await?.listed()?;
        for Listed { release, review, .. } in &mut listed {
            let is_own = |it: &Artifact| it.version_code.to_string() == release.id;
            let own = summaries.iter().filter(|it| it.active_artifacts.iter().any(is_own));
            *review = own.filter_map(Summary::review).next().map(String::from);
        }
        Ok(listed)
    }

    async fn days(&self, of: &StoreRelease, and: &StoreRelease) -> Result<Option<Vec<RolloutDay>>> {
        vitals::days(&self.reporting, of, and).await.map(Some)
    }

    async fn shift(&self, release: &StoreRelease, from: Position, to: Position) -> Result<()> {
        let attempt = async |may_commit: bool| {
            let work = async |edit: &str| {
                let mut track = self.read_track(edit).await?;
                let found = track.position_of(release)?;
                if found == to {
                    return Ok(true);
                }
                ensure!(
                    found == from,
                    "somebody has changed it meanwhile, and it is now {found}; look again with \
                     `crashlane rollout`"
                );
                if may_commit {
                    track.shift(release, to)?;
                    self.ensure_nothing_waits(edit).await?;
                    self.commit(edit, &track).await?;
                }
                Ok(may_commit)
            };
            self.in_edit(work).await
        };
        let mut tries = 1;
        loop {
            let doubt = match attempt(true).await {
                Err(error) if error.is::<Unconfirmed>() => error,
                done => return done.map(drop),
            };
            pause(tries).await;
            // A new edit ends the doubtful one, so what it shows is final.
            if attempt(false).await.context(Unconfirmed)? {
                return Ok(());
            }
            ensure!(tries < EDITS, "nothing was changed: {}", doubt.root_cause());
            tries += 1;
        }
    }

    async fn examine(&self) -> Result<String> {
        let count = self.summaries(&self.track).await?.len();
        self.in_edit(async |edit| self.read_track(edit).await).await?;
        let end = vitals::fresh_until(&self.reporting).await?.yesterday()?;
        Ok(format!("Releases on the track {}: {count}. Crash rates reach {end}.", self.track))
    }
}

/// Play has no code for it: the edit "has been deleted", has expired, or a change was made
/// "outside of this Edit".
fn is_invalidated(error: &anyhow::Error) -> bool {
    error.downcast_ref().is_some_and(|Refusal { status, words, .. }| {
        let words = words.to_lowercase();
        let signs = ["deleted", "expired", "outside", "invalid", "not found"];
        *status == 409 || (words.contains("edit") && signs.iter().any(|sign| words.contains(sign)))
    })
}
