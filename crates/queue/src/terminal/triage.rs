//! What `crashlane triage` prints: one crash on one screen, or many as a ranked list.

use crashlane_schema::{Bucket, Crash, LineBasis, Location, Suspect, TestKind, Triage};

use super::screen::{LABEL_WIDTH, Screen, Style, Tone, WIDTH};
use crate::{
    text::clip,
    wording::{self, count, place, spoken},
};

const SCREEN_LINES: usize = 40;
const MOST_LISTED: usize = 17;
const TEXT_WIDTH: usize = WIDTH - LABEL_WIDTH;

/// How much is shown. `--json` has the rest.
#[derive(Clone, Copy)]
struct Room {
    lines_before: u32,
    other_suspects: usize,
    commits: usize,
    notes: usize,
    /// For one piece of text.
    lines: usize,
}

/// The first that fits the screen is used.
const ROOMS: [Room; 4] = [
    Room { lines_before: 4, other_suspects: 3, commits: 2, notes: 4, lines: 3 },
    Room { lines_before: 3, other_suspects: 2, commits: 1, notes: 3, lines: 3 },
    Room { lines_before: 2, other_suspects: 1, commits: 1, notes: 2, lines: 2 },
    Room { lines_before: 2, other_suspects: 1, commits: 1, notes: 2, lines: 1 },
];

/// One crash: where it is and whose, then what kind it is, how urgent, and what is missing.
pub fn triage_text(triage: &Triage, style: Style) -> String {
    let draw = |room| Sheet { screen: Screen::new(style), triage, room }.draw();
    let [roomy @ .., tightest] = ROOMS;
    let fitting = roomy.into_iter().map(draw).find(|text| text.lines().count() <= SCREEN_LINES);
    fitting.unwrap_or_else(|| draw(tightest))
}

/// Several crashes, in the order given, on two lines each.
pub fn triage_list(crashes: &[Triage], style: Style) -> String {
    let mut screen = Screen::new(style);
    let total = count(crashes.len(), "crash", "crashes");
    let help = "the most urgent first; add --crash ID to see one in full";
    screen.line(0, &[(Tone::Strong, &total), (Tone::Faint, help)]);
    screen.gap();
    for triage in crashes.iter().take(MOST_LISTED) {
        let Triage { crash, priority, .. } = triage;
        let mut facts = vec![spoken(triage.bucket.as_str())];
        facts.extend(wording::impact(&crash.impact).into_iter().take(1));
        facts.extend(crash.impact.users.map(|users| count(users, "user", "users")));
        facts.extend(triage.likely_fixed_by.as_ref().map(|_| "likely fixed".to_owned()));
        let (priority, facts) = (priority.to_string(), clip(&facts.join(" · "), 56));
        let title = clip(&crash.title(), WIDTH - 7 - facts.chars().count());
        let parts = [(Tone::Strong, &*priority), (Tone::Strong, &title), (Tone::Plain, &facts)];
        screen.line(3 - priority.len(), &parts);

        let first = triage.suspects.first().filter(|_| triage.bucket != Bucket::External);
        let site = first.map(|first| short_place(&first.location));
        let report = || crash.report.as_deref().map(|path| clip(file_name(path), 32));
        let details = [
            Some(crash.id.to_string()),
            site.or_else(report),
            (!crash.symbolicated).then(|| "no symbols".to_owned()),
            Some(wording::labels(triage)),
        ];
        let details: Vec<_> = details.into_iter().flatten().collect();
        screen.line(5, &[(Tone::Faint, &clip(&details.join(" · "), WIDTH - 5))]);
    }
    if crashes.len() > MOST_LISTED {
        let rest = format!("and {} more: see --json", crashes.len() - MOST_LISTED);
        screen.line(5, &[(Tone::Faint, &rest)]);
    }
    // What holds for them all, such as having no repository, would otherwise go unsaid.
    let is_shared = |note: &&String| crashes.iter().all(|triage| triage.notes.contains(note));
    if let Some(note) = crashes.first().and_then(|first| first.notes.iter().find(is_shared)) {
        screen.brief((Tone::Caution, "Missing"), Tone::Plain, note, 2);
    }
    screen.finish()
}

struct Sheet<'a> {
    screen: Screen,
    triage: &'a Triage,
    room: Room,
}

impl Sheet<'_> {
    fn draw(mut self) -> String {
        self.heading(&self.triage.crash);
        self.screen.gap();
        self.news();
        match self.triage.suspects.as_slice() {
            [first, others @ ..] if self.triage.bucket != Bucket::External => {
                self.suspect(first);
                self.commits();
                self.owner();
                self.other_suspects(others);
            }
            // Code that merely uses the SDK at fault is not shown as if it had failed.
            leads => {
                self.frames();
                self.commits();
                self.other_suspects(leads);
            }
        }
        self.apps();
        self.lock_holder();
        self.screen.gap();
        self.class();
        self.screen.gap();
        self.urgency();
        self.revisions();
        self.notes();
        self.screen.finish()
    }

    /// Those that have a library's crash, each with its call, which may be at fault instead.
    fn apps(&mut self) {
        let Some(library) = &self.triage.library else { return };
        self.field("Library", self.triage.app.as_str());
        for app in &library.apps {
            self.field(
                "App",
                &format!("{}: {}", app.shipment(), count(app.events, "event", "events")),
            );
            if let Some(Suspect { location, reason, .. }) = &app.caller {
                self.screen.copyable(0, "Caller", Some(&place(location)));
                self.evidence(reason);
            }
        }
    }

    fn field(&mut self, label: &'static str, text: &str) {
        self.screen.brief((Tone::Faint, label), Tone::Plain, text, self.room.lines);
    }

    /// Why the line above is claimed.
    fn evidence(&mut self, text: &str) {
        self.screen.brief((Tone::Plain, ""), Tone::Faint, text, self.room.lines);
    }

    fn heading(&mut self, crash: &Crash) {
        self.screen.line(0, &[(Tone::Strong, &clip(&crash.title(), WIDTH))]);
        if let Some(message) = crash.headline().1 {
            let columns = if self.room.lines > 1 { 2 * WIDTH - 30 } else { WIDTH };
            self.screen.paragraph(0, Tone::Plain, &clip(message, columns));
        }
        self.screen.line(0, &[(Tone::Faint, &clip(&wording::particulars(crash), WIDTH))]);
    }

    /// What may spare the reader the rest.
    fn news(&mut self) {
        let Triage { likely_fixed_by, likely_fix, team, .. } = self.triage;
        if let Some(commit) = likely_fixed_by {
            let subject = likely_fix.as_ref().map_or("", |fix| &fix.subject);
            let text = format!("Likely fixed by {} {subject}", commit.short());
            self.screen.brief((Tone::Good, "Fixed?"), Tone::Good, &text, 1);
        }
        if let Some(fix) = likely_fix {
            let release = match &fix.released_in {
                Some(version) => format!("Released in {version}."),
                None => "In no known release yet.".to_owned(),
            };
            let (author, day) = (&fix.author, fix.date.strftime("%F"));
            self.evidence(&format!("{author}, {day}. {release} {}", fix.reason));
        }
        if let Some(note) = &team.known {
            self.screen.brief((Tone::Caution, "Known"), Tone::Plain, note, self.room.lines);
        }
    }

    fn suspect(&mut self, suspect: &Suspect) {
        let Suspect { location, code, reason } = suspect;
        self.screen.copyable(0, "Suspect", Some(&place(location)));
        self.evidence(&match &location.function {
            Some(function) if location.line_basis == LineBasis::Symbol => {
                format!("Somewhere in {function}. {reason}")
            }
            Some(function) => format!("In {function}. {reason}"),
            None => reason.clone(),
        });
        let mut lines: Vec<(u32, &str)> = match &self.triage.listing {
            Some(span) => (span.first_line..=span.last_line).zip(span.text.lines()).collect(),
            None => code
                .iter()
                .flat_map(|code| code.lines().next())
                .map(|it| (location.line, it))
                .collect(),
        };
        let before = self.room.lines_before;
        let shown = location.line.saturating_sub(before)..=location.line.saturating_add(before / 2);
        lines.retain(|(number, _)| shown.contains(number));
        let mark = if location.line_basis == LineBasis::Symbol { '~' } else { '>' };
        self.screen.listing(&lines, (mark, location.line));
    }

    fn other_suspects(&mut self, others: &[Suspect]) {
        for (index, other) in others.iter().take(self.room.other_suspects).enumerate() {
            let text = format!("{}: {}", short_place(&other.location), other.reason);
            let label = if index == 0 { "Also see" } else { "" };
            self.screen.brief((Tone::Faint, label), Tone::Plain, &text, 1);
        }
    }

    /// With no code to show, the stack is the next best thing.
    fn frames(&mut self) {
        let crash = &self.triage.crash;
        let (label, frames): (_, Vec<_>) = match crash.app_stack() {
            Some(stack) => ("App stack", stack.app_frames().collect()),
            None => ("Stack", crash.top_frames.iter().collect()),
        };
        if frames.is_empty() {
            self.field(label, "The report has no frames.");
        }
        for (index, frame) in frames.into_iter().take(self.room.other_suspects + 2).enumerate() {
            let label = if index == 0 { label } else { "" };
            self.screen.brief((Tone::Faint, label), Tone::Plain, &ending(&frame.to_string()), 1);
        }
    }

    /// The fix for a blocked main thread is usually in the thread that blocks it.
    fn lock_holder(&mut self) {
        let Some(stack) = &self.triage.crash.lock_holder else { return };
        let thread = stack.thread.as_deref().unwrap_or("Another thread");
        let frame = stack.app_frames().next().or(stack.frames.first());
        let place = frame.map(|frame| format!(", at {frame}")).unwrap_or_default();
        self.field("Held by", &format!("{thread}{place}"));
    }

    fn commits(&mut self) {
        for (index, it) in self.triage.suspect_commits.iter().take(self.room.commits).enumerate() {
            let label = if index == 0 { "Commit" } else { "" };
            let text = format!("{} {}", it.commit.short(), it.subject);
            self.screen.brief((Tone::Faint, label), Tone::Plain, &text, 1);
            self.evidence(&format!("{}, {}. {}", it.author, it.date.strftime("%F"), it.reason));
        }
    }

    fn owner(&mut self) {
        match &self.triage.owner {
            Some(owner) => self.field("Owner", &format!("{owner} ({})", owner.evidence.join(", "))),
            None => {
                let text = "Neither CODEOWNERS nor crashlane-rules.toml names one.";
                self.screen.brief((Tone::Faint, "Owner"), Tone::Faint, text, 1);
            }
        }
    }

    fn class(&mut self) {
        let class = &self.triage.class;
        self.field("Class", &format!("{} ({})", class.title, class.matched));
        let Some(advice) = &class.advice else { return };
        self.field("Usually", &advice.cause);
        self.field("Sound fix", &advice.fix);
        if !advice.non_fixes.is_empty() {
            self.field("Not a fix", &advice.non_fixes.join("; "));
        }
        let test = match advice.test {
            TestKind::Unit => "A unit test on the host can usually reproduce it.",
            TestKind::Framework => "It needs the framework, a device or a release build.",
            TestKind::None => "No test reproduces this class reliably.",
        };
        self.field("Test", test);
    }

    fn urgency(&mut self) {
        let Triage { bucket, bucket_reason, priority, priority_reason, team, .. } = self.triage;
        self.field("Bucket", &format!("{}: {bucket_reason}", spoken(bucket.as_str())));
        self.field("Priority", &format!("{priority} of 100: {priority_reason}"));
        if let Some(level) = &team.level {
            self.field("", &format!("{}: {}", level.name, level.meaning));
        }
    }

    fn revisions(&mut self) {
        let Triage { crash, shipped, shipped_from, last_clean_release, target, .. } = self.triage;
        let mut sentences = Vec::new();
        if let Some(commit) = shipped {
            let release = crash.release.as_ref().map_or("The release", |it| &it.version);
            let is_approximate = shipped_from.as_ref().is_some_and(|from| from.approximate);
            let is = if is_approximate { "is near" } else { "is" };
            let from = shipped_from.as_ref().map(|from| format!(" ({})", from.evidence));
            sentences.push(format!(
                "{release} {is} {}{}.",
                commit.short(),
                from.unwrap_or_default()
            ));
        }
        sentences
            .extend(last_clean_release.as_ref().map(|it| format!("{} was clean.", it.version)));
        if let Some(target) = target {
            let branch = target.branch.as_ref().map(|name| format!("{name} at "));
            let commit = target.commit.short();
            sentences.push(format!("Lines are those of {}{commit}.", branch.unwrap_or_default()));
        }
        if !sentences.is_empty() {
            self.field("Code", &sentences.join(" "));
        }
    }

    fn notes(&mut self) {
        let notes = &self.triage.notes;
        for (index, note) in notes.iter().take(self.room.notes).enumerate() {
            let label = (Tone::Caution, if index == 0 { "Missing" } else { "" });
            self.screen.brief(label, Tone::Plain, note, self.room.lines.max(2));
        }
        if notes.len() > self.room.notes {
            self.evidence(&format!("and {} more: see --json", notes.len() - self.room.notes));
        }
    }
}

fn short_place(location: &Location) -> String {
    format!("{}:{}", file_name(&location.path), location.line)
}

fn file_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

/// A long frame gives up its start, since its method and line come last.
fn ending(frame: &str) -> String {
    let start = |most| frame.char_indices().nth_back(most).map(|(at, _)| at);
    match start(TEXT_WIDTH).and(start(TEXT_WIDTH - 2)) {
        Some(at) => format!("…{}", &frame[at..]),
        None => frame.to_owned(),
    }
}
