//! What `crashlane show` prints.

use super::screen::{Screen, Style, Tone};
use crate::{
    Story,
    story::Exchange,
    wording::{labels, particulars, spoken},
};

pub fn story_text(story: &Story, style: Style) -> String {
    let mut screen = Screen::new(style);
    screen.paragraph(0, Tone::Strong, &format!("{}: {}", story.key.app, story.title));
    screen.paragraph(0, Tone::Faint, &particulars(&story.triage.crash));
    screen.paragraph(0, Tone::Faint, &labels(&story.triage));
    screen.copyable(0, "Source", story.triage.crash.link.as_deref());

    for steps in story.steps.chunk_by(|a, b| a.run == b.run) {
        let time = steps[0].time.map(|time| time.strftime("%F %R UTC").to_string());
        screen.gap();
        let run = format!("run {}", steps[0].run);
        screen.line(0, &[(Tone::Strong, &time.unwrap_or_default()), (Tone::Faint, &run)]);
        for step in steps {
            let tone = if step.kind == "failure" { Tone::Bad } else { Tone::Strong };
            screen.toned_field(2, (tone, step.kind), Tone::Plain, &step.summary);
            step.details.iter().for_each(|detail| screen.bullet(12, Tone::Plain, detail));
        }
    }

    for follow_up in &story.follow_ups {
        screen.gap();
        screen.line(0, &[(Tone::Strong, &follow_up.branch), (Tone::Faint, "as it stands")]);
        screen.field(2, "fate", &spoken(follow_up.fate.as_str()));
        if let Some(effect) = &follow_up.effect {
            let kind = spoken(effect.kind.as_str());
            screen.field(
                2,
                "effect",
                &format!("{kind}, since {}. {}", effect.release, effect.reason),
            );
        } else if follow_up.fate.is_merged() {
            screen.field(2, "effect", "No release is known to hold the fix yet.");
        }
    }

    super::cascades::write_cascades(&mut screen, &story.cascades);

    screen.gap();
    match story.transcript.is_empty() {
        true => screen.paragraph(0, Tone::Faint, "The journal has no request or test run for it."),
        false => screen.line(0, &[(Tone::Strong, "Transcript")]),
    }
    story.transcript.iter().for_each(|exchange| write_exchange(&mut screen, exchange));
    screen.finish()
}

fn write_exchange(screen: &mut Screen, exchange: &Exchange) {
    let Exchange { number, attempt, kind, agent, milliseconds, continues, messages } = exchange;
    let seconds = f64::from(*milliseconds) / 1000.0;
    let mut facts = vec![format!("attempt {attempt}"), format!("{seconds:.1} s")];
    facts.extend(continues.map(|earlier| format!("after what it shares with #{earlier}")));
    let title = format!("#{number} {kind} {}", agent.as_deref().unwrap_or_default());
    screen.gap();
    screen.line(0, &[(Tone::Strong, &title), (Tone::Faint, &facts.join(" · "))]);
    for message in messages {
        let same = message.same_as.map(|earlier| format!("as in #{earlier}")).unwrap_or_default();
        screen.line(2, &[(Tone::Caution, &message.role), (Tone::Faint, &same)]);
        // Behind a margin, no line of it can pose as one of ours.
        for line in message.text.iter().flat_map(|text| text.split_terminator('\n')) {
            screen.verbatim(2, Tone::Plain, &format!("│ {line}"));
        }
    }
}
