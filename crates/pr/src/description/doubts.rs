//! What is most worth doubting in one fix, chosen by rules. Each doubt names something of this fix.

use std::sync::LazyLock;

use crashlane_schema::{Callers, Decided, Fix, Origin, Triage};
use regex::Regex;

use super::inert::{one_line, pattern};
use crate::wording::{counted, first_few};

static UNEXPLAINED: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?i)\b(unexplained|unclear|not explain|(cannot|can't|could not) (tell|say|explain|confirm))",
    )
});
static ALL_EXPLAINED: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?i)\b(nothing|none|no)\b[\w ]{0,30}\bun(explained|clear)|unexplained\W*(nothing|none)\b",
    )
});
static ASSERTION: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(\bassert\w*|\bXCTAssert\w*|#expect) ?[({<]|\bshould(Be|Equal)\b"));
static NEXT_TEST: LazyLock<Regex> = LazyLock::new(|| pattern(r"@\w*Test\b|\b(func |void\) ?)test"));

/// The weightiest first. They are text, with `code`: make them inert.
pub fn ranked(decided: &Decided, fix: &Fix) -> Vec<String> {
    let Decided { triage, repro, patch, decision } = decided;
    let findings = decision.review.iter().flat_map(|review| &review.findings).map(|finding| {
        let file = crashlane_checkout::file_name(&finding.path);
        format!("The review agent, at `{file}:{}`: {}", finding.line, finding.problem)
    });
    let cautions = fix.proof.cautions.iter().map(|caution| caution.detail.clone());
    let checks = repro.findings.updated_by(&patch.findings).checks;
    let others = [
        recurrence(triage),
        history(triage, fix),
        uncalled(fix),
        callers(triage, fix),
        checks.as_deref().and_then(unexplained),
        shipped(triage),
        expectation(fix),
        untested(triage, fix),
    ];
    findings.chain(cautions).chain(others.into_iter().flatten()).collect()
}

fn recurrence(triage: &Triage) -> Option<String> {
    (triage.recurrence > 0).then(|| {
        let times = counted(triage.recurrence.into(), "time");
        format!("This crash has come back {times} after a fix shipped. Why would this one hold?")
    })
}

fn history(triage: &Triage, fix: &Fix) -> Option<String> {
    match &fix.origin {
        Origin::Revert { commit } => {
            let suspect = triage.suspect_commits.iter().find(|it| it.commit == *commit);
            let subject = suspect.map(|it| format!(", “{}”", one_line(&it.subject, 80)));
            let (commit, subject) = (commit.short(), subject.unwrap_or_default());
            Some(format!("It undoes part of {commit}{subject}. Does later work rely on that?"))
        }
        Origin::Backport { commit, release } => Some(format!(
            "{} was written for newer code than `{}`. Does it rely on anything that is not there?",
            commit.short(),
            release.branch.as_deref().unwrap_or(release.commit.short())
        )),
        // A test that crashes on the target has settled it.
        Origin::Model if fix.proof.verdict.passed() => None,
        Origin::Model => triage.likely_fixed_by.as_ref().map(|commit| {
            format!(
                "{} changed the failing code after the release, and may have fixed it already.",
                commit.short()
            )
        }),
    }
}

fn uncalled(fix: &Fix) -> Option<String> {
    let names = first_few(fix.proof.scope.uncalled.iter().map(|name| format!("`{name}`")));
    (!names.is_empty()).then(|| format!("It changes {names}, which no new test seems to call."))
}

/// A unit test leaves out the outer callers as a rule, so only a small share is remarked on.
fn callers(triage: &Triage, fix: &Fix) -> Option<String> {
    let Callers { matched, total } = fix.proof.scope.callers?;
    let missed = triage.callers.get(matched).and_then(|caller| caller.function.as_deref());
    let missed =
        missed.map(|name| format!(" Could `{name}` pass something that the test does not?"));
    (matched < total.div_ceil(2)).then(|| {
        let total = counted(total as u64, "caller");
        format!("The test shares {matched} of the report's {total}.{}", missed.unwrap_or_default())
    })
}

fn unexplained(checks: &str) -> Option<String> {
    let sentences = checks.lines().flat_map(|line| line.split_inclusive(". "));
    let mut admissions =
        sentences.filter(|it| UNEXPLAINED.is_match(it) && !ALL_EXPLAINED.is_match(it));
    admissions.next().map(|sentence| format!("The model itself says: “{}”", sentence.trim()))
}

fn shipped(triage: &Triage) -> Option<String> {
    let from = triage.shipped_from.as_ref().filter(|from| from.approximate)?;
    Some(format!(
        "The shipped commit, {}, is a guess from {}. If it is wrong, the crash's line may be too.",
        triage.shipped.as_ref()?.short(),
        from.evidence
    ))
}

/// The regression test's last assertion. Under a revert or a backport, the team's code agrees with it.
fn expectation(fix: &Fix) -> Option<String> {
    let test = fix.regression_test.as_ref().filter(|_| fix.origin == Origin::Model)?;
    let name = test.method().or(test.class().rsplit(['.', '$']).next())?;
    let declaration =
        Regex::new(&format!(r"\b(void|func?|class|struct)\W+{}\b", regex::escape(name)));
    let declaration = declaration.ok()?;
    let added = fix.diff.lines().filter_map(|line| line.strip_prefix('+'));
    let mut lines = added.skip_while(|line| !declaration.is_match(line)).map(str::trim);
    let is_inside = |line: &&str| {
        !line.starts_with("++ ") && (test.method().is_none() || !NEXT_TEST.is_match(line))
    };
    let body: Vec<&str> = lines.next().into_iter().chain(lines.take_while(is_inside)).collect();
    let start =
        body.iter().rposition(|line| !line.starts_with("//") && ASSERTION.is_match(line))?;
    let mut assertion = String::new();
    for line in body[start..].iter().take(6) {
        assertion += &format!(" {line}");
        if assertion.matches('(').count() <= assertion.matches(')').count() {
            break;
        }
    }
    let assertion = one_line(assertion.trim_end_matches(';'), 120).replace('`', "'");
    Some(format!("Only the model says that this is what users should get: `{assertion}`."))
}

fn untested(triage: &Triage, fix: &Fix) -> Option<String> {
    let place = triage.focus().filter(|_| !fix.proof.verdict.passed())?;
    let name = place.function.as_deref().unwrap_or(&place.path);
    Some(format!(
        "No test showed why `{name}` fails, so the cause is the model's reading of the code."
    ))
}
