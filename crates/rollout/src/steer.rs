//! Who may move a release where, and keeping track of who has.

use anyhow::{Context, Result, bail, ensure};
use crashlane_schema::{
    AppName, CrashId, Judgement, Move, Mover, Position, Risk, Rollout, RolloutState,
    RolloutVerdict, StoreRelease,
};
use jiff::{SignedDuration, Timestamp};

use crate::{Listed, RolloutSettings, judge::Calendar, store_day};

/// For so long, a release is still judged at 100%.
const AFTERCARE: SignedDuration = SignedDuration::from_hours(7 * 24);

/// A person's command.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Order {
    Start,
    /// To the next stage, or to this percentage. `force` does without the verdict, and only
    /// comes with a percentage, so that giving it twice moves the release once.
    Advance {
        to: Option<f64>,
        force: bool,
    },
    Halt,
    Resume,
}

/// The story so far, brought up to what the store now shows.
pub fn follow(
    (app, settings): (&AppName, &RolloutSettings),
    stories: &[Rollout],
    Listed { release, previous, position, review, pause_days_left }: Listed,
    now: Timestamp,
) -> Rollout {
    let (store, track) = settings.place();
    let new = Rollout {
        app: app.clone(),
        store,
        track: track.to_owned(),
        release,
        previous,
        position,
        next_percent: next_stage(settings, position),
        review,
        pause_days_left,
        judgement: Judgement::without_counts(
            RolloutVerdict::TooLittleData,
            "It has not been judged.",
        ),
        fixes: Vec::new(),
        is_placed: true,
        new_crashes: Vec::new(),
        usage: None,
        first_seen: now,
        moves: Vec::new(),
        intent: None,
        is_overruled: false,
        is_over: false,
    };
    let mut rollout = match stories.iter().find(|it| it.key() == new.key()).cloned() {
        Some(mut old) => {
            let intent = old.intent.take().filter(|it| it.to.state == position.state);
            if old.position != position {
                let seen = Move { time: now, by: Mover::Console, from: old.position, to: position };
                let own = intent.filter(|it| it.to == position || it.from.state != position.state);
                record(settings, &mut old, own.map_or(seen, |it| Move { to: position, ..it }));
            }
            // At 100%, the track no longer shows the release before, which tells the two apart.
            let (release, previous) = match new.previous {
                None => (StoreRelease { id: old.release.id, ..new.release }, old.previous),
                previous => (new.release, previous),
            };
            Rollout { release, previous, review: new.review, pause_days_left, ..old }
        }
        None => new,
    };
    rollout.next_percent = next_stage(settings, position);
    let is_settled = rollout.moves.last().is_none_or(|it| now.duration_since(it.time) > AFTERCARE);
    rollout.is_over = position.state == RolloutState::Completed && is_settled;
    rollout
}

/// Enters a move that has been made.
pub fn record(settings: &RolloutSettings, rollout: &mut Rollout, made: Move) {
    let Move { from, to, .. } = made;
    let is_resumed = from.state == RolloutState::Halted && to.is_served();
    let was_own_halt = rollout.moves.last().is_some_and(|it| it.by == Mover::Crashlane);
    let is_harmful = rollout.judgement.verdict == RolloutVerdict::Halt;
    // Apple widens a release by itself.
    let is_widened = from.is_served() && to.percent > from.percent && settings.play().is_some();
    // A pause for some other reason is no decision about harm that shows later.
    rollout.is_overruled |=
        (is_resumed && was_own_halt) || (is_harmful && (is_resumed || is_widened));
    (rollout.position, rollout.next_percent) = (to, next_stage(settings, to));
    (rollout.intent, rollout.is_over) = (None, false);
    rollout.moves.push(made);
    // The verdict was on the stage before.
    let judgement = &mut rollout.judgement;
    if from.state == RolloutState::Draft {
        *judgement =
            Judgement::without_counts(RolloutVerdict::TooLittleData, "It has just started.");
    } else {
        judgement.hold_back("It has been moved since it was judged.");
    }
}

pub fn calendar(settings: &RolloutSettings, rollout: &Rollout, now: Timestamp) -> Calendar {
    // A start in the console is noticed up to a day late, which costs that day's few users.
    let start = rollout.moves.iter().find(|it| it.from.state == RolloutState::Draft);
    // Apple's testers have other builds, and its looks are counted from the first.
    let start = start.map(|it| it.time).or(settings.play().is_none().then_some(rollout.first_seen));
    // Neither store says when a stage began.
    let staged = rollout.moves.iter().rfind(|it| it.to.is_served());
    Calendar {
        today: store_day(now),
        started: start.map(store_day),
        staged: store_day(staged.map_or(rollout.first_seen, |it| it.time)),
        days_per_stage: settings.play().map_or(0, |it| it.days_per_stage.into()),
    }
}

/// Where a run may move the release on its own. An error says why it leaves to a person what the
/// app has asked it to do.
pub fn own_move(settings: &RolloutSettings, rollout: &Rollout) -> Result<Option<Position>> {
    let Rollout { position, fixes, .. } = rollout;
    if fixes.is_empty() {
        return Ok(None);
    }
    if rollout.needs_halt() && settings.auto_halt() {
        ensure!(!rollout.is_overruled, "one has chosen to go on with it");
        ensure!(position.state != RolloutState::Completed, "it is fully rolled out");
        return Ok(Some(Position { state: RolloutState::Halted, ..*position }));
    }
    if position.state != RolloutState::Draft || !settings.play().is_some_and(|it| it.auto_start) {
        return Ok(None);
    }
    fixes.iter().try_for_each(|fix| ensure_mild(&fix.crash, fix.risk))?;
    ensure!(
        rollout.is_placed && fixes.iter().all(|fix| fix.is_certain),
        "git cannot tell for sure which fixes it holds; tag its commit"
    );
    ensure!(rollout.moves.is_empty(), "it has been started before");
    if let Some(review) = &rollout.review {
        bail!("it is {review}");
    }
    ensure!(rollout.previous.is_some(), "there is no earlier release to compare it with");
    Ok(rollout.next_percent.map(Position::served_to))
}

/// Whether a run may start a release with this fix.
pub fn ensure_mild(crash: &CrashId, risk: Option<Risk>) -> Result<()> {
    let word = risk.map_or("unknown", Risk::as_str);
    ensure!(matches!(risk, Some(Risk::Low | Risk::Medium)), "the fix of {crash} is of {word} risk");
    Ok(())
}

/// Which of an app's releases, the newest first, an order is about, and where it takes it.
pub fn target(
    settings: &RolloutSettings,
    rollouts: &[Rollout],
    order: Order,
) -> Result<(usize, Position)> {
    ensure!(
        settings.play().is_some() || matches!(order, Order::Halt | Order::Resume),
        "Apple fixes the phases, so crashlane can only halt and resume them; use App Store Connect"
    );
    let is_draft = |it: &Rollout| it.position.state == RolloutState::Draft;
    let place = rollouts.iter().position(|it| is_draft(it) == (order == Order::Start));
    let place = place.context(match order {
        Order::Start => "the track has no draft release; upload one first",
        _ => "no release is rolling out",
    })?;
    let Rollout { release, position, next_percent, judgement, .. } = &rollouts[place];
    let (name, percent) = (&release.name, position.percent);
    let to = match (order, position.state) {
        (Order::Halt, _) => Position { state: RolloutState::Halted, percent },
        // Apple's last phase is at 100%, and can be paused like the others.
        (Order::Resume, RolloutState::Halted) if settings.play().is_none() => {
            Position { state: RolloutState::InProgress, percent }
        }
        (Order::Resume, RolloutState::Halted) => Position::served_to(percent),
        (Order::Resume, _) => *position,
        (Order::Advance { .. }, RolloutState::Halted) => {
            bail!("{name:?} is halted; resume it first")
        }
        (Order::Start, _) => Position::served_to(next_percent.context("it has no stage")?),
        (Order::Advance { to: Some(to), .. }, _) if to == percent => *position,
        (Order::Advance { to, force }, _) => {
            let next = next_percent.with_context(|| format!("{name:?} is at 100% already"))?;
            let to = (to.unwrap_or(next) * 1e6).round() / 1e6;
            ensure!(to > percent && to <= 100.0, "--to must be above {percent} and at most 100");
            ensure!(
                force || judgement.verdict == RolloutVerdict::Advance,
                "the verdict on {name:?} is {}: {} Give `--force --to {to}` to advance it all the same",
                judgement.verdict.as_str().replace('_', " "),
                judgement.reasons.first().map_or("", String::as_str)
            );
            Position::served_to(to)
        }
    };
    Ok((place, to))
}

fn next_stage(settings: &RolloutSettings, position: Position) -> Option<f64> {
    settings.play()?.stages.iter().copied().find(|stage| *stage > position.percent)
}
