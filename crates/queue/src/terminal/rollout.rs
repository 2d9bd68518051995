//! Rollouts, in the queue and for `crashlane rollout`.

use crashlane_schema::{Payload, Rollout, RolloutVerdict};

use super::screen::{Screen, Style, Tone};
use crate::rollout::{account, crash_free, title, verdict};

const MOST_DAYS: usize = 14;

/// What `crashlane rollout` prints: the queue's account, and the days behind it.
pub fn rollout_text(rollouts: &[Payload<Rollout>], style: Style) -> String {
    let mut screen = Screen::new(style);
    for Payload { body: rollout, .. } in rollouts {
        write_rollout(&mut screen, 0, rollout);
        let days = &rollout.judgement.days;
        if !days.is_empty() {
            screen.gap();
            let head = ["Day", "Crash-free users", "In the previous release"];
            screen.row(&head.map(|it| (Tone::Faint, it)), &[10, 40]);
        }
        for day in &days[days.len().saturating_sub(MOST_DAYS)..] {
            let cells = [day.day.to_string(), crash_free(day.release), crash_free(day.previous)];
            screen.row(&cells.each_ref().map(|it| (Tone::Plain, it.as_str())), &[10, 40]);
        }
        screen.gap();
    }
    screen.finish()
}

pub(super) fn write_rollouts(screen: &mut Screen, rollouts: &[Payload<Rollout>]) {
    if !rollouts.is_empty() {
        screen.gap();
        let title = format!("Rollouts ({})", rollouts.len());
        screen.heading((Tone::Strong, &title), "releases on their way to users");
    }
    rollouts.iter().for_each(|it| write_rollout(screen, 2, &it.body));
}

fn write_rollout(screen: &mut Screen, indent: usize, rollout: &Rollout) {
    let tone = match rollout.judgement.verdict {
        RolloutVerdict::Advance => Tone::Good,
        RolloutVerdict::Hold => Tone::Caution,
        RolloutVerdict::Halt => Tone::Bad,
        RolloutVerdict::TooLittleData => Tone::Plain,
    };
    screen.paragraph(indent, Tone::Strong, &title(rollout));
    screen.toned_field(indent + 2, (Tone::Faint, "Verdict"), tone, verdict(rollout));
    for (label, lines) in account(rollout) {
        screen.fields(indent + 2, label, &lines);
    }
}
