//! One app's releases: what the store, git and the source say of each, and moving one.

use std::fs::File;

use anyhow::{Context, Result};
use async_trait::async_trait;
use crashlane_fetcher::Google;
use crashlane_rollout::{
    APPLE_KEY, Apple, Counted, Evidence, Play, RolloutSettings, Storefront, Tokens, Unconfirmed,
    calendar, count_crashes, follow, judge, name_version, record,
};
use crashlane_schema::{
    AppCrashes, AppName, Judgement, Move, Mover, Payload, Position, Rollout, RolloutState,
    RolloutVerdict,
};
use secrecy::SecretString;
use serde_json::json;

use crate::{Pipeline, Run, env, pipeline::wait_for_lock, without_secrets};

/// Only one is at work in a folder at a time.
pub struct Tracker<'a> {
    pipeline: &'a Pipeline,
    run: &'a Run,
    pub settings: RolloutSettings,
    front: Box<dyn Storefront>,
    /// Not the run's lock, since a halt must not wait for a night's work.
    _alone: File,
}

impl<'a> Tracker<'a> {
    /// With the rollouts that are not over, the newest first, as the store now has them.
    pub async fn look(
        pipeline: &'a Pipeline,
        run: &'a Run,
        name: &AppName,
        in_full: bool,
    ) -> Result<(Self, Vec<Rollout>)> {
        let _alone = wait_for_lock(&pipeline.config.state_folder().join("rollout.lock"))?;
        let mut open = pipeline.store.rollouts(name)?;
        let stories = Vec::from_iter(open.iter().map(|it| it.body.clone()));
        open.retain(|it| !it.body.is_over);
        let read = async {
            let settings = pipeline.config.rollout_of(name)?;
            let front = connect(&settings)?;
            let listed = front.releases(in_full || !open.is_empty()).await?;
            anyhow::Ok((settings, front, listed))
        };
        let (settings, front, listed) = match read.await {
            Ok(read) => read,
            Err(error) => {
                for mut old in open {
                    let Judgement { verdict, reasons, .. } = &mut old.body.judgement;
                    let stale = format!(
                        "The store could not be read; this is from {}.",
                        old.time.strftime("%F")
                    );
                    if *verdict != RolloutVerdict::Halt {
                        *verdict = RolloutVerdict::TooLittleData;
                    }
                    reasons.retain(|it| *it != stale);
                    reasons.insert(0, stale);
                    pipeline.store.keep_rollout(&old)?;
                }
                return Err(error);
            }
        };
        let tracker = Self { pipeline, run, settings, front, _alone };
        let follow = |listed| follow((name, &tracker.settings), &stories, listed, run.time);
        let mut rollouts = Vec::from_iter(listed.into_iter().map(follow));
        for Payload { body: old, .. } in open {
            let found = rollouts.iter().find(|it| it.key() == old.key());
            tracker.keep(found.unwrap_or(&Rollout { is_over: true, ..old }))?;
        }
        rollouts.retain(|it| !it.is_over);
        Ok((tracker, rollouts))
    }

    /// Gives it its fixes, counts and verdict. Returns what could not be read for that.
    pub async fn assess(
        &self,
        rollout: &mut Rollout,
        source: Option<&AppCrashes>,
    ) -> Result<Vec<anyhow::Error>> {
        for release in [&mut rollout.release].into_iter().chain(&mut rollout.previous) {
            name_version(release, source);
        }
        let mut problems = Vec::new();
        let found = self.pipeline.fixes_in(rollout, self.run.time);
        let found = found.map_err(|error| problems.push(error)).ok().flatten();
        rollout.is_placed = found.is_some();
        // While git cannot tell, the fixes that are known stay.
        if let Some(fixes) = found {
            rollout.fixes = fixes;
        }
        let is_draft = rollout.position.state == RolloutState::Draft;
        let days = match &rollout.previous {
            Some(previous) if !is_draft => self.front.days(&rollout.release, previous).await,
            _ => Ok(None),
        };
        // Play's rates are not replaced by the source's, or the same days would be tested twice.
        let days = days.unwrap_or_else(|error| {
            problems.push(error);
            Some(Vec::new())
        });
        let Counted { rates, mut gaps } = count_crashes(rollout, source, days);
        let unread = problems.iter().map(|error| format!("Not all could be read: {error:#}."));
        gaps.splice(..0, unread);
        gaps.extend(rollout.review.as_ref().map(|review| format!("It is {review}.")));
        let unplaced =
            "git cannot tell which fixes it holds; tag its commit, and its libraries' versions.";
        let unplaced = (!rollout.is_placed).then(|| unplaced.to_owned());
        gaps.extend(unplaced.clone());
        gaps.iter_mut().for_each(|gap| *gap = without_secrets(gap));
        let Rollout { fixes, new_crashes, .. } = &*rollout;
        let calendar = calendar(&self.settings, rollout, self.run.time);
        rollout.judgement = match is_draft {
            true => {
                Judgement::without_counts(RolloutVerdict::TooLittleData, "It has not been started.")
            }
            false => judge(Evidence { calendar, rates, fixes, new_crashes, gaps }),
        };
        if rollout.position.state == RolloutState::Halted {
            rollout.judgement.hold_back("It is halted, and its crashes show no harm.");
        }
        rollout.judgement.reasons.extend(unplaced.filter(|_| is_draft));
        self.keep(rollout)?;
        Ok(problems)
    }

    /// The intent is stored first, so that after a kill the move is not taken for a person's.
    pub async fn shift(&self, rollout: &mut Rollout, to: Position, by: Mover) -> Result<()> {
        let step = Move { time: self.run.time, by, from: rollout.position, to };
        rollout.intent = Some(step);
        self.keep(rollout)?;
        let moved = self.front.shift(&rollout.release, step.from, to).await;
        let (app, name) = (rollout.app.clone(), crashlane_queue::clip(&rollout.release.name, 80));
        match &moved {
            Ok(()) => {
                record(&self.settings, rollout, step);
                let (mark, why) =
                    ((by == Mover::Crashlane).then_some("decision"), &rollout.judgement.reasons[0]);
                let decision = mark.map(|_| "rollout");
                tracing::info!(mark, decision, %app, "{name} is now {to}. {why}");
            }
            Err(error) if error.is::<Unconfirmed>() => {}
            Err(_) => rollout.intent = None,
        }
        self.keep(rollout)?;
        moved.with_context(|| format!("could not leave {name:?} {to}"))
    }

    pub fn keep(&self, rollout: &Rollout) -> Result<()> {
        self.pipeline.store.keep_rollout(&self.payload(rollout))
    }

    pub fn payload(&self, rollout: &Rollout) -> Payload<Rollout> {
        self.run.payload(json!(self.settings), rollout.clone())
    }
}

pub(crate) fn connect(settings: &RolloutSettings) -> Result<Box<dyn Storefront>> {
    Ok(match settings {
        RolloutSettings::Play(play) => Box::new(Play::new(play, |scope| {
            Ok(Box::new(GoogleTokens(Google::new(settings.key_file(), scope, &env)?)))
        })?),
        RolloutSettings::AppStore(apple) => Box::new(Apple::new(apple, env(APPLE_KEY))?),
    })
}

struct GoogleTokens(Google);

#[async_trait(?Send)]
impl Tokens for GoogleTokens {
    async fn token(&self) -> Result<SecretString> {
        self.0.token().await
    }
}
