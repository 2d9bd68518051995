//! What `crashlane stats` prints.

use std::{collections::BTreeMap, fmt::Display};

use super::screen::{Screen, Style, Tone};
use crate::{
    stats::{Figures, MEANINGS, Rate, Stats},
    text::clip,
    wording::{RECORDED, count, spoken},
};

const NAME_WIDTH: usize = 22;
/// Where there is nothing to work a figure out from.
const NOTHING: &str = "-";

pub fn stats_text(stats: &Stats, style: Style) -> String {
    let mut screen = Screen::new(style);
    if stats.by_app.is_empty() {
        screen.paragraph(0, Tone::Plain, "Nothing to count yet: no crash has been worked on.");
        return screen.finish();
    }
    let heads = ["Reproduced", "Accepted", "Time to PR", "Spent", "Per merged"];
    screen.verbatim(0, Tone::Faint, &row("", heads.map(String::from)));
    write_figures(&mut screen, "Total", &stats.total);
    write_groups(&mut screen, "By app", &stats.by_app);
    write_groups(&mut screen, "By class", &stats.by_class);
    write_groups(&mut screen, "By prompt version", &stats.by_prompt_version);

    screen.gap();
    if stats.total.recorded > 0 {
        let crashes = count(stats.total.recorded, "crash", "crashes");
        screen.paragraph(0, Tone::Caution, &format!("The replies for {crashes} were {RECORDED}."));
    }
    let names = [heads[0], heads[1], heads[2], heads[4], "Proposals", "Effects"];
    for (name, (_, meaning)) in names.into_iter().zip(MEANINGS) {
        screen.bullet(0, Tone::Faint, &format!("{name}: {meaning}"));
    }
    screen.finish()
}

fn write_groups(screen: &mut Screen, title: &str, groups: &BTreeMap<impl Display, Figures>) {
    screen.gap();
    screen.line(0, &[(Tone::Strong, title)]);
    for (name, figures) in groups {
        write_figures(screen, &name.to_string(), figures);
    }
}

fn write_figures(screen: &mut Screen, name: &str, figures: &Figures) {
    let time = &figures.time_to_pull_request;
    let cells = [
        rate(&figures.reproduction),
        rate(&figures.acceptance),
        time.median_seconds
            .map_or(NOTHING.into(), |it| format!("{} (of {})", duration(it), time.of)),
        format!("${:.2}", figures.usd),
        figures.usd_per_merged_fix.map_or(NOTHING.into(), |usd| format!("${usd:.2}")),
    ];
    screen.verbatim(0, Tone::Plain, &row(name, cells));
    if figures.proposals > 0 {
        let proposals = count(figures.proposals, "proposal", "proposals");
        let mut line = format!("{proposals}: {}", listed(&figures.fates));
        if figures.effects.values().any(|&count| count > 0) {
            line += &format!(". Effects: {}", listed(&figures.effects));
        }
        screen.paragraph(2, Tone::Faint, &line);
    }
}

fn row(name: &str, [reproduced, accepted, time, spent, each]: [String; 5]) -> String {
    let name = clip(name, NAME_WIDTH);
    format!("{name:NAME_WIDTH$} {reproduced:>17} {accepted:>17} {time:>17} {spent:>10} {each:>11}")
}

fn rate(Rate { count, of, rate }: &Rate) -> String {
    rate.map_or(NOTHING.into(), |rate| format!("{:.0}% ({count}/{of})", rate * 100.0))
}

fn duration(seconds: f64) -> String {
    match seconds {
        ..120.0 => format!("{seconds:.0} s"),
        ..7_200.0 => format!("{:.0} min", seconds / 60.0),
        ..172_800.0 => format!("{:.0} h", seconds / 3_600.0),
        _ => format!("{:.0} days", seconds / 86_400.0),
    }
}

fn listed(counts: &BTreeMap<impl Display, usize>) -> String {
    let counts = counts.iter().filter(|(_, count)| **count > 0);
    let counts = counts.map(|(name, count)| format!("{count} {}", spoken(&name.to_string())));
    counts.collect::<Vec<_>>().join(", ")
}
