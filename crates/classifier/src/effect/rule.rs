//! The rule that says what a shipped fix did. It is a function of counts alone.

use crashlane_schema::{Baseline, CrashId, EffectKind, chance_of_silence, grouped};

/// "Gone" needs silence that would be this unlikely, had the fix changed nothing.
const MOST_CHANCE: f64 = 0.05;
/// However common the crash was, a handful of early adopters prove nothing.
const LEAST_EVENTS: u64 = 10;
const LEAST_SESSIONS: u64 = 100;

/// A crash among some releases.
#[derive(Clone, Copy, Debug, Default)]
pub struct Side {
    pub events: u64,
    /// How much those releases were used: their sessions, or the events of their other crashes.
    pub usage: u64,
}

pub struct Counts {
    pub baseline: Baseline,
    /// In the releases without the fix.
    pub before: Side,
    /// The users behind `before.events`, where they are counted.
    pub users: Option<u64>,
    /// In the releases that hold it.
    pub after: Side,
    /// A crash near the fix that only those releases have, and its events.
    pub successor: Option<(CrashId, u64)>,
    /// Why the crash could have happened in those releases without being counted, as a sentence.
    pub doubt: Option<String>,
}

/// The verdict and its reason. The first that fits wins:
///
/// 1. **Persists**: it happened in a release that holds the fix. Older releases never count.
/// 2. **Too little data**: there is a doubt about the counts.
/// 3. **Moved**: a new crash has taken its place.
/// 4. **Gone**: the fixed releases have been used enough, and at the old rate the chance that none
///    of its events fell in them is at most 5%.
/// 5. **Too little data** otherwise.
pub fn verdict(counts: &Counts) -> (EffectKind, String) {
    let Counts { baseline, before, after, users, successor, doubt } = counts;
    let events = |count: u64| amount(count, "event", "events");
    let (usage, least): (fn(u64) -> String, _) = match baseline {
        Baseline::Sessions => (|count| amount(count, "session", "sessions"), LEAST_SESSIONS),
        Baseline::Events => (
            |count| amount(count, "event of other crashes", "events of other crashes"),
            LEAST_EVENTS,
        ),
    };
    let then = format!("{} beside {} without it", events(before.events), usage(before.usage));
    if after.events > 0 {
        let now = format!("{} beside {}", events(after.events), usage(after.usage));
        let reason = format!("It has {now} in releases with the fix, against {then}.");
        return (EffectKind::Persists, reason);
    }
    let silence = format!(
        "It has no event beside {} in releases with the fix, against {then}.",
        usage(after.usage)
    );
    if let Some(doubt) = doubt {
        return (EffectKind::TooLittleData, format!("{doubt} As far as was read: {silence}"));
    }
    if let Some((crash, count)) = successor {
        let news =
            format!("But {crash} is new there, at or beside the fix, with {}.", events(*count));
        return (EffectKind::Moved, format!("{silence} {news}"));
    }
    // One user's crash loop is one piece of evidence.
    let cases = before.events.min(users.unwrap_or(u64::MAX));
    let chance = chance_of_silence(cases, before.usage, after.usage);
    let percent = match chance * 100.0 {
        ..0.1 => "under 0.1%".to_owned(),
        percent => format!("{percent:.1}%"),
    };
    let odds = format!("{silence} At the old rate, the chance of that is {percent}");
    if chance > MOST_CHANCE {
        let most = MOST_CHANCE * 100.0;
        (EffectKind::TooLittleData, format!("{odds}; \"gone\" needs {most:.0}% or less."))
    } else if after.usage < least {
        (EffectKind::TooLittleData, format!("{odds}, but \"gone\" needs {}.", usage(least)))
    } else {
        (EffectKind::Gone, format!("{odds}."))
    }
}

pub(super) fn amount(count: u64, one: &str, many: &str) -> String {
    format!("{} {}", grouped(count), if count == 1 { one } else { many })
}

#[cfg(test)]
mod tests {
    use EffectKind::{Gone, Moved, Persists, TooLittleData};

    use super::*;

    fn counts(events: u64, old_usage: u64, new_usage: u64) -> Counts {
        Counts {
            baseline: Baseline::Events,
            before: Side { events, usage: old_usage },
            users: None,
            after: Side { events: 0, usage: new_usage },
            successor: None,
            doubt: None,
        }
    }

    #[test]
    fn gone_needs_enough_use_for_the_old_rate_to_have_shown() {
        let kind = |counts: Counts| verdict(&counts).0;
        assert_eq!([11, 12].map(|usage| kind(counts(4, 8, usage))), [TooLittleData, Gone]);
        assert_eq!([9, 10].map(|usage| kind(counts(900, 5, usage))), [TooLittleData, Gone]);
        assert_eq!(kind(counts(0, 8, 1_000_000)), TooLittleData);
        assert_eq!(kind(Counts { users: Some(1), ..counts(400, 80, 100) }), TooLittleData);
        let sessions =
            |usage| Counts { baseline: Baseline::Sessions, ..counts(100, 100_000, usage) };
        assert_eq!([2_000, 4_000].map(|usage| kind(sessions(usage))), [TooLittleData, Gone]);
    }

    #[test]
    fn an_event_outweighs_a_doubt_and_a_doubt_outweighs_silence() {
        let moved = || Counts { successor: Some((CrashId::new("ab"), 3)), ..counts(50, 50, 500) };
        let doubted = || Counts { doubt: Some("A file is cut short.".into()), ..moved() };
        let seen = Counts { after: Side { events: 1, usage: 500 }, ..doubted() };
        assert_eq!(
            [moved(), doubted(), seen].map(|it| verdict(&it).0),
            [Moved, TooLittleData, Persists]
        );
    }
}
