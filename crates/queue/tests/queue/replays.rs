//! Replays to look at.

use crashlane_queue::{Attempt, Comparison, Prompt, Replayed, ReplayedCase, Skipped};
use crashlane_schema::*;
use crashlane_testkit::samples;

use crate::nights::{HOSTILE, crash, poisoned};

/// One attempt for each letter: a `P`roven candidate, proven for a `H`uman, proven by another
/// `D`iff, pro`X`y, `R`eproduced only, `B`ackport, `A`lready fixed, `U`nproven patch or `N`othing.
pub fn work(ending: char) -> Decided {
    let Proposed { triage, mut repro, mut patch, mut decision, .. } = samples::proposed();
    let fix = patch.fix.as_mut().unwrap();
    (repro.status, fix.proof.verdict) = match ending {
        'X' => (ReproStatus::Proxy, Verdict::Proxy),
        'A' | 'B' => (ReproStatus::AlreadyFixed, Verdict::Proven),
        'U' | 'N' => (ReproStatus::NotReproduced, Verdict::NotReproduced),
        _ => (ReproStatus::Reproduced, Verdict::Proven),
    };
    if ending == 'D' {
        fix.diff =
            fix.diff.replace("items = new ArrayList<>();\n \n", "items = new Vector<>();\n \n");
    }
    if "RAN".contains(ending) {
        (patch.status, patch.fix) = (PatchStatus::NeedsDiscussion, None);
        patch.reason = "No patch passed the gates in 3 tries.".into();
    }
    if !"PD".contains(ending) {
        let reasons = vec!["The model rates the risk medium.".into()];
        decision = Decision::new(Lane::HumanReviewRequired, reasons);
    }
    Decided { triage, repro, patch, decision }
}

/// The original's letter, then each repeat's.
pub fn case(endings: &str) -> ReplayedCase {
    let mut attempts = endings.chars().map(|it| Attempt { work: work(it), prompts: Vec::new() });
    ReplayedCase {
        name: "shop/3fa9c41d07be".into(),
        run: "20260107T020000Z".parse().unwrap(),
        fate: None,
        expected: None,
        before: attempts.next().unwrap(),
        after: attempts.collect(),
        difference: Some("Patch's first request differs in its system prompt.".into()),
    }
}

pub fn identical() -> ReplayedCase {
    ReplayedCase { difference: None, ..case("PP") }
}

pub fn live(cases: impl IntoIterator<Item = ReplayedCase>) -> Replayed {
    Replayed {
        is_live: true,
        changes: vec!["prompts: 2+1f0c9a7e → 2+b33d01c4".into()],
        estimated_usd: 0.54,
        budget_usd: 5.0,
        spent_usd: 0.48,
        cases: cases.into_iter().collect(),
        skipped: Vec::new(),
    }
}

pub fn exact(cases: impl IntoIterator<Item = ReplayedCase>) -> Replayed {
    Replayed { is_live: false, changes: Vec::new(), ..live(cases) }
}

pub fn skipped() -> Skipped {
    Skipped { name: "shop/77c1".into(), reason: "Commit 9d1f6c0 is not in the repository.".into() }
}

pub fn prompt(part: &'static str, text: &str) -> Prompt {
    Prompt { agent: "patch".into(), part, text: text.into() }
}

/// With a long system prompt, of which the replay changed a word.
pub fn reworded(mut case: ReplayedCase) -> ReplayedCase {
    let rules: String = (1..=20).map(|rule| format!("Rule {rule}.\n")).collect();
    let system = |size| prompt("system", &format!("{rules}Make the {size} change.\n{rules}"));
    case.before.prompts = vec![system("smallest"), prompt("task", "Fix it.")];
    for attempt in &mut case.after {
        attempt.prompts = vec![system("safest"), prompt("task", "Fix it.")];
    }
    case
}

/// A little of everything, three times over.
pub fn tuning() -> Replayed {
    let cases = [
        ("Coupon.apply", "PRRP", Some(Fate::Merged)),
        ("Cart.total", "RPPP", None),
        ("Checkout.pay", "PDDP", Some(Fate::Rejected)),
        ("Shelf.sort", "PHHH", Some(Fate::Draft)),
        ("List.load", "PPPP", None),
    ];
    let cases = cases.map(|(function, endings, fate)| {
        let mut case = reworded(case(endings));
        case.before.work.triage = crash(function, 50);
        for (requests, attempt) in (1..).zip(&mut case.after) {
            let bill = attempt.work.patch.model.as_mut().unwrap();
            (bill.requests, bill.usd) = (requests, f64::from(requests) * 0.02);
        }
        ReplayedCase { name: format!("shop/{}", case.before.work.triage.crash.id), fate, ..case }
    });
    Replayed { skipped: vec![skipped()], ..live(cases) }
}

/// Hostile text wherever a replay can hold it.
pub fn hostile() -> Comparison {
    let attempt = |ending, mark: &str| {
        let Proposed { triage, repro, mut patch, decision, .. } =
            poisoned(Proposed::new(work(ending), None));
        patch.fix.iter_mut().for_each(|fix| fix.diff += mark);
        let text = format!("{}{mark}{HOSTILE}", format!("{HOSTILE}\n").repeat(9));
        let prompts = vec![Prompt { agent: HOSTILE.into(), part: "task", text }];
        Attempt { work: Decided { triage, repro, patch, decision }, prompts }
    };
    let case = ReplayedCase {
        name: HOSTILE.into(),
        difference: Some(HOSTILE.into()),
        before: attempt('P', ""),
        after: vec![attempt('U', HOSTILE), attempt('R', "")],
        ..identical()
    };
    let skipped = vec![Skipped { name: HOSTILE.into(), reason: HOSTILE.into() }];
    Comparison::new(Replayed { changes: vec![HOSTILE.into()], skipped, ..live([case]) })
}
