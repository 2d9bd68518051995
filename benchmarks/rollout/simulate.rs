//! Simulated rollouts, judged every day by the product's own code. docs/benchmarks.md has the model.
//!
//! cargo run -p crashlane-rollout --example simulate

use crashlane_rollout::{Calendar, Evidence, Rates, judge};
use crashlane_schema::{Exposure, RolloutDay, RolloutVerdict};
use fastrand::Rng;
use jiff::{ToSpan, civil::Date};

const ROLLOUTS: usize = 1000;
const DAYS: i32 = 21;
/// A crash-prone user's chance on any day.
const PRONE: f64 = 0.6;
/// Of those who are offered the release and lack it, each day.
const ADOPTION: f64 = 0.4;
const STAGES: [f64; 3] = [0.1, 0.5, 1.0];
const APPLE_PHASES: [f64; 7] = [0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 1.0];
const SESSIONS_A_DAY: f64 = 3.0;

#[derive(Clone, Copy)]
struct World {
    users: f64,
    /// The previous release's share of a day's users who crash.
    rate: f64,
    harm: f64,
    /// The range of how much more the release's users crash on the same code.
    adopters: (f64, f64),
    /// The share of crashes that crash-prone users have.
    repeats: f64,
    /// The standard deviation of each release's own daily log rate.
    wobble: f64,
}

/// The days of the first verdicts.
#[derive(Default)]
struct Course {
    halted: Option<i32>,
    advanced: Option<i32>,
}

struct Dice(Rng);

impl Dice {
    fn normal(&mut self) -> f64 {
        (-2.0 * (1.0 - self.0.f64()).ln()).sqrt() * (std::f64::consts::TAU * self.0.f64()).cos()
    }

    /// With a mean of one.
    fn factor(&mut self, deviation: f64) -> f64 {
        (deviation * self.normal() - deviation * deviation / 2.0).exp()
    }

    fn between(&mut self, (low, high): (f64, f64)) -> f64 {
        low * (high / low).powf(self.0.f64())
    }

    fn poisson(&mut self, mean: f64) -> f64 {
        if mean > 50.0 {
            return (mean + mean.sqrt() * self.normal()).round().max(0.0);
        }
        let (mut count, mut product) = (0.0, self.0.f64());
        while product > (-mean).exp() {
            (count, product) = (count + 1.0, product * self.0.f64());
        }
        count
    }

    fn binomial(&mut self, tries: f64, chance: f64) -> f64 {
        if tries < 100.0 {
            return (0..tries as u32).filter(|_| self.0.f64() < chance).count() as f64;
        } else if chance < 0.1 {
            return self.poisson(tries * chance).min(tries);
        }
        let (mean, deviation) = (tries * chance, (tries * chance * (1.0 - chance)).max(0.0).sqrt());
        (mean + deviation * self.normal()).round().clamp(0.0, tries)
    }
}

fn date(day: i32) -> Date {
    Date::constant(2026, 3, 1) + day.days()
}

fn verdict(rates: Rates, today: i32, staged: i32) -> RolloutVerdict {
    let (started, staged) = (Some(date(0)), date(staged));
    let calendar = Calendar { today: date(today), started, staged, days_per_stage: 3 };
    judge(Evidence { calendar, rates, fixes: &[], new_crashes: &[], gaps: Vec::new() }).verdict
}

/// As Play gives them: users to two digits, or to tens, and the rate to four places.
fn rounded(Exposure { crashed, of: users }: Exposure) -> Exposure {
    let step = 10_f64.powf((users.max(100.0).log10().floor() - 1.0).min(3.0));
    let of = (users / step).round() * step;
    Exposure { crashed: (crashed / users.max(1.0) * 1e4).round() / 1e4 * of, of }
}

/// An app's ordinary and crash-prone users.
struct Audience {
    world: World,
    all: [f64; 2],
    updated: [f64; 2],
    /// The release's true rate over the previous one's.
    excess: f64,
}

impl Audience {
    fn new(world: World, dice: &mut Dice) -> Self {
        let prone = dice.poisson(world.users * world.rate * world.repeats / PRONE);
        let excess = world.harm * dice.between(world.adopters);
        Self { world, all: [world.users - prone, prone], updated: [0.0; 2], excess }
    }

    /// Who crashed in the release and in the previous one, on a day when this share is offered it.
    fn live(&mut self, offered: f64, dice: &mut Dice) -> [Exposure; 2] {
        let Self { world, all, updated, excess } = self;
        let share = (updated[0] + updated[1]) / world.users;
        let chance = ADOPTION * (offered - share).max(0.0) / (1.0 - share).max(1e-9);
        *updated =
            [0, 1].map(|kind| updated[kind] + dice.binomial(all[kind] - updated[kind], chance));
        let (common, others) = (dice.factor(0.15), [0, 1].map(|kind| all[kind] - updated[kind]));
        [(*updated, *excess), (others, 1.0)].map(|([plain, prone], excess)| {
            // A crash-prone user cannot crash on more than every day, so the rest make up the rate.
            let level = common * dice.factor(world.wobble) * excess;
            let of_prone = (PRONE * level).min(0.95);
            let of_plain = world.rate * (level - world.repeats * of_prone / PRONE);
            let crashed = dice.binomial(plain, of_plain) + dice.binomial(prone, of_prone);
            Exposure { crashed, of: plain + prone }
        })
    }
}

/// A person advances on the morning that the verdict says so.
fn on_play(world: World, dice: &mut Dice) -> Course {
    let mut audience = Audience::new(world, dice);
    let (mut course, mut days, mut stage, mut staged) = (Course::default(), Vec::new(), 0, 0);
    for today in 0..=DAYS {
        let counted = days.len().saturating_sub(dice.0.usize(0..=1));
        match verdict(Rates::Daily(days[..counted].to_vec()), today, staged) {
            RolloutVerdict::Halt => return Course { halted: Some(today), ..course },
            RolloutVerdict::Advance if stage + 1 < STAGES.len() => {
                course.advanced.get_or_insert(today);
                (stage, staged) = (stage + 1, today);
            }
            _ => {}
        }
        let [release, previous] = audience.live(STAGES[stage], dice).map(rounded);
        days.push(RolloutDay { day: date(today), release, previous });
    }
    course
}

/// Judged by a source's last seven days. The release is first seen after its first day.
fn at_apple(world: World, dice: &mut Dice) -> Course {
    let (mut audience, mut course) = (Audience::new(world, dice), Course::default());
    let mut days = Vec::from_iter((0..7).map(|_| audience.live(0.0, dice)));
    for (phase, day) in APPLE_PHASES.into_iter().zip(1..) {
        days.push(audience.live(phase, dice));
        let both = [0, 1].map(|side| {
            let Exposure { crashed, of } = days.iter().rev().take(7).map(|it| it[side]).sum();
            Exposure { crashed, of: of * SESSIONS_A_DAY }
        });
        // Without sessions, the product gives no rate.
        let rates = if both[0].of > 0.0 { Rates::BySession(both.into()) } else { Rates::Unknown };
        match verdict(rates, day - 1, 0) {
            RolloutVerdict::Halt => return Course { halted: Some(day), ..course },
            RolloutVerdict::Advance => drop(course.advanced.get_or_insert(day)),
            _ => {}
        }
    }
    course
}

/// How often, without and with the median day.
fn summary(days: impl Iterator<Item = Option<i32>>) -> (String, String) {
    let mut days = Vec::from_iter(days.flatten());
    days.sort_unstable();
    let percent = 100.0 * days.len() as f64 / ROLLOUTS as f64;
    let day = days.get(days.len() / 2).map_or_else(String::new, |day| format!(", day {day}"));
    (format!("{percent:.1}%"), format!("{percent:.1}%{day}"))
}

fn main() {
    let adopters = (1.0 / 1.2, 1.2);
    let usual = World { users: 0.0, rate: 0.0, harm: 1.0, adopters, repeats: 0.3, wobble: 0.08 };
    let harsh = World { repeats: 0.6, wobble: 0.16, ..usual };
    let worlds = [
        usual,
        World { adopters: (1.2, 1.2), ..harsh },
        World { harm: 2.0, ..usual },
        World { harm: 2.0, adopters: (1.0 / 1.2, 1.0 / 1.2), ..harsh },
    ];
    println!(
        "| Store | Daily users | Base rate | Harmless: halted | harsh | told to advance \
         | Doubled: halted | harsh | told to advance | harsh |\n|---|{}",
        "--:|".repeat(9)
    );
    for (store, roll) in [("Play", on_play as fn(World, &mut Dice) -> Course), ("Apple", at_apple)]
    {
        for users in [2_000, 50_000, 2_000_000] {
            for rate in [0.002, 0.01, 0.03] {
                let [harmless, harsh, doubled, harsh_doubled] = worlds.map(|world| {
                    let world = World { users: users as f64, rate, ..world };
                    let mut dice = Dice(Rng::with_seed(users));
                    Vec::from_iter((0..ROLLOUTS).map(|_| roll(world, &mut dice)))
                });
                let halted = |courses: &[Course]| summary(courses.iter().map(|it| it.halted));
                let advanced = |courses: &[Course]| summary(courses.iter().map(|it| it.advanced));
                let cells = [
                    crashlane_schema::grouped(users),
                    format!("{}%", rate * 100.0),
                    halted(&harmless).0,
                    halted(&harsh).0,
                    advanced(&harmless).1,
                    halted(&doubled).1,
                    halted(&harsh_doubled).1,
                    advanced(&doubled).0,
                    advanced(&harsh_doubled).0,
                ];
                println!("| {store} | {} |", cells.join(" | "));
            }
        }
    }
}
