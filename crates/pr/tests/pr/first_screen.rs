//! What the reviewer sees first: its length, the release verdict and the doubts.

use crashlane_schema::*;
use crashlane_testkit::samples;

use crate::shop::{decided, describe, describe_decided, fix};

type Change = fn(&mut Patched);

fn changed(change: impl FnOnce(&mut Patched)) -> Patched {
    let mut patched = samples::patched();
    change(&mut patched);
    patched
}

fn first_screen(body: &str) -> &str {
    body.split("\n\n###").next().unwrap()
}

fn doubts(body: &str) -> Vec<String> {
    let (_, doubts) = first_screen(body).split_once("**Worth doubting**\n\n").unwrap();
    doubts.lines().map(|line| line.replace('\u{200b}', "")).collect()
}

fn caution(patched: &mut Patched, kind: CautionKind) {
    let detail = "The fix in Cart.java only skips the work that crashed.".into();
    fix(patched).proof.cautions.push(Caution { kind, detail });
}

fn reach(patched: &mut Patched, users: u64, direction: Direction) {
    patched.triage.crash.impact.users = Some(users);
    patched.triage.trend.as_mut().unwrap().direction = direction;
}

#[test]
fn the_release_verdict_follows_the_proof_and_the_reach_and_never_the_model() {
    use Direction::*;
    use ReleaseVerdict::*;
    let cases: [(u64, Direction, Change, ReleaseVerdict, &str); 14] = [
        (99, New, |_| {}, NextRelease, "has 99 users, and a hotfix takes 100"),
        (100, New, |_| {}, Hotfix, "a new crash has 100 users"),
        (100, Rising, |_| {}, Hotfix, "a growing crash"),
        (999, Steady, |_| {}, NextRelease, "a hotfix takes 1,000"),
        (1000, Falling, |_| {}, Hotfix, "the crash has 1,000 users"),
        (100, Steady, |it| it.triage.bucket = Bucket::Regression, Hotfix, "a regression"),
        (100, Falling, |it| it.triage.bucket = Bucket::Regression, NextRelease, "1,000"),
        (1, New, |it| it.triage.crash.impact.users = None, Hotfix, "128 events"),
        (5000, Quiet, |_| {}, NextRelease, "not been seen"),
        (5000, New, |it| it.triage.crash.kind = CrashKind::Nonfatal, NextRelease, "survives"),
        (5000, New, |it| caution(it, CautionKind::SkipsWork), NextRelease, "a caution"),
        (5000, New, |it| fix(it).files[0].added = 27, NextRelease, "31 lines"),
        (1, New, |it| caution(it, CautionKind::NotCompiled), Hold, "First build"),
        (5000, New, |it| fix(it).proof.verdict = Verdict::Proxy, Hold, "gone, and soon"),
    ];
    for (users, direction, change, verdict, words) in cases {
        for &risk in Risk::ALL {
            let mut patched = changed(|it| reach(it, users, direction));
            change(&mut patched);
            fix(&mut patched).risk = risk;
            let advice = ReleaseAdvice::new(&patched.triage, patched.patch.fix.as_ref().unwrap());
            assert_eq!(
                (advice.verdict, advice.reason.contains(words)),
                (verdict, true),
                "{advice:?}"
            );
        }
    }
}

#[test]
fn each_doubt_names_something_of_this_fix() {
    let cases: [(Change, &str); 10] = [
        (|_| {}, "users should get: `assertEquals(0, new Cart().total())`"),
        (|it| caution(it, CautionKind::SkipsWork), "Cart.java only skips"),
        (|it| it.triage.recurrence = 1, "come back 1 time"),
        (|it| fix(it).proof.scope.uncalled = vec!["Cart.clear".into()], "`Cart.clear`, which no"),
        (
            |it| fix(it).proof.scope.callers = Some(Callers { matched: 1, total: 4 }),
            "1 of the report's 4 callers. Could `CartScreen.render`",
        ),
        (
            |it| {
                it.repro.findings.checks = Some("It fits. Unexplained: why only now. Done.".into())
            },
            "“Unexplained: why only now.”",
        ),
        (
            |it| it.repro.findings.checks = Some("Nothing is unexplained.".into()),
            "users should get",
        ),
        (
            |it| {
                let (basis, evidence) = (ShippedBasis::VersionFile, "build.gradle".into());
                it.triage.shipped_from = Some(ShippedFrom { basis, evidence, approximate: true });
            },
            "4be07a91c3, is a guess from build.gradle",
        ),
        (
            |it| {
                fix(it).origin =
                    Origin::Revert { commit: it.triage.suspect_commits[0].commit.clone() }
            },
            "c7a3e5d19b, “Create the cart's item list on first use”",
        ),
        (
            |it| (fix(it).regression_test, fix(it).proof.verdict) = (None, Verdict::Skipped),
            "No test showed why `Cart.total` fails",
        ),
    ];
    for (change, words) in cases {
        let doubts = doubts(&describe(changed(change)).body);
        assert!(doubts[0].contains(words), "{words} in {doubts:?}");
    }
}

#[test]
fn a_swift_expectation_is_quoted_whole_and_not_the_next_tests() {
    let patched = changed(|it| {
        fix(it).regression_test = "FrozenTests#peas".parse().ok();
        fix(it).diff =
            "+@Test func peas() {\n+  #expect(list.isEmpty)\n+  #expect(\n+    aisle == 7)\n\
                        +}\n+@Test func milk() {\n+  #expect(aisle == 5)\n+}\n"
                .into();
    });
    assert!(doubts(&describe(patched).body)[0].ends_with("`#expect( aisle == 7)`."));
}

#[test]
fn the_reviews_findings_come_first_and_no_doubt_or_bill_is_lost() {
    let mut decided = decided(changed(|it| caution(it, CautionKind::SkipsWork)));
    let finding =
        ReviewFinding { path: "src/Cart.java".into(), line: 7, problem: "It is shared.".into() };
    let model = decided.patch.model.clone();
    decided.decision.review = Some(Review { findings: vec![finding], failure: None, model });
    let body = describe_decided(&decided).body;

    let [first, second] = &doubts(&body)[..] else { panic!("{body}") };
    assert!(first.ends_with("`Cart.java:7`: It is shared.") && second.contains("only skips"));
    for words in ["users should get", "- Review: model", r"In all, about \$0.090"] {
        assert!(body.contains(words), "{words} in {body}");
    }
}

/// A forge's column holds about 115 characters.
#[test]
fn the_first_screen_fits_however_much_there_is_to_say() {
    let long = "several more words ".repeat(100);
    for &verdict in Verdict::ALL {
        let mut patched = changed(|it| reach(it, 1_234_567, Direction::Spiking));
        let triage = &mut patched.triage;
        (triage.crash.message, triage.crash.exception_type) =
            (Some(long.clone()), Some(long.clone()));
        triage.class.title.clone_from(&long);
        triage.crash.impact.versions = vec![Share { name: long.clone(), ..Share::default() }; 50];
        let fix = fix(&mut patched);
        (fix.risk, fix.risk_reason, fix.proof.verdict) = (Risk::High, long.clone(), verdict);
        fix.proof.reasons = vec![long.clone(); 5];
        fix.proof.gates.iter_mut().for_each(|gate| gate.detail.clone_from(&long));
        let cautions = CautionKind::ALL.iter().map(|&kind| Caution { kind, detail: long.clone() });
        fix.proof.cautions = cautions.collect();

        let body = describe(patched).body;
        let rows = |line: &str| line.replace(['*', '`'], "").chars().count().div_ceil(115);
        assert!(first_screen(&body).lines().map(rows).sum::<usize>() <= 25, "{body}");
    }
}

#[test]
fn a_proxy_a_revert_and_a_backport_each_say_what_was_not_shown() {
    let commit = samples::triage().suspect_commits.remove(0).commit;
    let release = Target { branch: Some("release/2.4".into()), commit: commit.clone() };
    let proxy = changed(|it| {
        (it.triage.crash.kind, fix(it).proof.verdict) = (CrashKind::Anr, Verdict::Proxy);
    });
    let origins = [Origin::Revert { commit: commit.clone() }, Origin::Backport { commit, release }];
    let [revert, backport] = origins.map(|origin| changed(|it| fix(it).origin = origin));
    let screens = [proxy, revert, backport].map(|mut patched| {
        reach(&mut patched, 2400, Direction::Spiking);
        first_screen(&describe(patched).document()).to_owned()
    });
    let verdicts = ["Release: hold", "Release: hotfix", "Release: hotfix"];
    assert!(screens.iter().zip(verdicts).all(|(screen, verdict)| screen.contains(verdict)));
    insta::assert_snapshot!(screens.join("\n\n"));
}
