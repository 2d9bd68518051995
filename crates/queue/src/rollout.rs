//! A rollout in words, for every view.

use crashlane_schema::{
    AppStore, Baseline, CrashRates, Exposure, ExposureUnit, Move, Mover, Rollout, RolloutState,
    RolloutVerdict, grouped,
};

use crate::wording::count;

pub(crate) fn title(rollout: &Rollout) -> String {
    let store = match rollout.store {
        AppStore::Play => format!("Google Play ({})", rollout.track),
        AppStore::Apple => "the App Store".to_owned(),
    };
    format!("{}: {} is {} on {store}", rollout.app, rollout.release.name, rollout.position)
}

pub(crate) fn verdict(rollout: &Rollout) -> &'static str {
    match rollout.judgement.verdict {
        RolloutVerdict::Advance => "Advance",
        RolloutVerdict::Hold => "Hold",
        RolloutVerdict::Halt => "Halt",
        RolloutVerdict::TooLittleData => "Too little data",
    }
}

/// The reasons, the counts and what to do, each under its label.
pub(crate) fn account(rollout: &Rollout) -> Vec<(&'static str, Vec<String>)> {
    let previous = rollout.previous.as_ref().map_or("the release before", |it| &it.name);
    let events = |number| count(number, "event", "events");
    let fixes = rollout.fixes.iter().map(|fix| {
        let risk = fix.risk.map_or("unknown", |risk| risk.as_str());
        let is_out = rollout.position.state != RolloutState::Draft;
        let counts = fix.events.zip(fix.events_before).filter(|_| is_out);
        let counts = counts.map_or_else(String::new, |(now, then)| {
            format!(": {}, against {} in {previous}", events(now), grouped(then))
        });
        let library = fix.library.as_ref().map_or_else(String::new, |it| format!(" in {it}"));
        format!("{} ({}{library}, {risk} risk){counts}", fix.title, fix.crash)
    });
    let mut fixes = Vec::from_iter(fixes);
    if fixes.is_empty() && rollout.is_placed && rollout.usage.is_some() {
        fixes.push("None of crashlane's, so no run starts or halts it.".to_owned());
    }
    let new = rollout.new_crashes.iter().map(|it| {
        let users = it.users.map(|users| format!(", {}", count(users, "user", "users")));
        format!("{} ({}): {}{}", it.title, it.crash, events(it.events), users.unwrap_or_default())
    });
    let usage = rollout.usage.filter(|it| it.release > 0).map(|it| {
        let own = match it.baseline {
            Baseline::Sessions => count(it.release, "session", "sessions"),
            Baseline::Events => count(it.release, "crash event", "crash events"),
        };
        format!("{own}, against {} in {previous}", grouped(it.previous))
    });
    let parts = [
        ("Why", rollout.judgement.reasons.clone()),
        ("Rate", rollout.judgement.crash_rate.map_or_else(Vec::new, |it| rates(it, previous))),
        ("Fixes", fixes),
        ("New", new.collect()),
        ("Source", Vec::from_iter(usage)),
        ("Moved", Vec::from_iter(rollout.moves.last().map(last_move))),
        ("Next", next_steps(rollout)),
    ];
    parts.into_iter().filter(|(_, lines)| !lines.is_empty()).collect()
}

/// Such as `99.10% (90 of 10,000)`.
pub(crate) fn crash_free(Exposure { crashed, of }: Exposure) -> String {
    let whole = |number: f64| grouped(number.round() as u64);
    let share = (1.0 - crashed / of).max(0.0) * 100.0;
    format!("{share:.2}% ({} of {} crashed)", whole(crashed), whole(of))
}

fn rates(rates: CrashRates, previous: &str) -> Vec<String> {
    let unit = match rates.unit {
        ExposureUnit::UserDays => "daily users",
        ExposureUnit::Sessions => "sessions",
    };
    let (own, other) = (crash_free(rates.release), crash_free(rates.previous));
    let ratio = rates.ratio.zip(rates.at_most).map(|(ratio, most)| {
        format!("It crashes {ratio:.2} times as often (from {:.2} to {most:.2}).", rates.at_least)
    });
    let free = format!("Crash-free {unit}: {own}, against {other} in {previous}.");
    [free].into_iter().chain(ratio).collect()
}

fn last_move(Move { time, by, from, to }: &Move) -> String {
    let who = match by {
        Mover::Crashlane => "by crashlane",
        Mover::Command => "by a person's command",
        Mover::Console => "in the store",
    };
    format!("It was {from} and is now {to}, {who} ({}).", time.strftime("%F"))
}

fn next_steps(rollout: &Rollout) -> Vec<String> {
    let command = |verb: &str| format!("`crashlane rollout {verb} --app {}`", rollout.app);
    let may_advance = rollout.judgement.verdict == RolloutVerdict::Advance;
    let step = match (rollout.position.state, rollout.next_percent) {
        _ if rollout.needs_halt() => Some(format!("{} stops it.", command("halt"))),
        (RolloutState::Halted, _) => {
            Some(format!("Those who have it keep it. {} goes on.", command("resume")))
        }
        (RolloutState::Draft, Some(next)) => {
            Some(format!("{} gives it to {next}%.", command("start")))
        }
        (_, Some(next)) if may_advance => {
            Some(format!("{} takes it to {next}%.", command(&format!("advance --to {next}"))))
        }
        _ => None,
    };
    let apple = rollout.pause_days_left.and_then(|days| match rollout.position.state {
        RolloutState::Halted => Some(format!(
            "Apple allows {} more of pause, and anyone can still update by hand.",
            count(days, "day", "days")
        )),
        RolloutState::InProgress => {
            Some("Apple widens it each day unless it is halted.".to_owned())
        }
        _ => None,
    });
    step.into_iter().chain(apple).collect()
}
