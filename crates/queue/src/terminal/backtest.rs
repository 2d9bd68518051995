//! What `crashlane backtest` prints.

use crashlane_schema::{HindsightResult, Verdict};
use textwrap::core::display_width;

use super::screen::{Screen, Style, Tone};
use crate::{
    backtest::{BacktestCase, Backtested, Count, Seconds, Totals, Use, WorkScore},
    text::one_line,
    wording::{RECORDED, count, spoken},
};

const NOTHING: &str = "-";
const MOST_NAME_COLUMNS: usize = 32;
const LABEL_COLUMNS: usize = 46;

type Cell = (Tone, String);

pub fn backtest_text(result: &Backtested, style: Style) -> String {
    let mut screen = Screen::new(style);
    if result.planned.is_empty() && result.skipped.is_empty() {
        let text = "No case to run. Without a list, a case is a commit whose message holds a stack \
                    trace. To list past crashes yourself, see docs/backtest.md.";
        screen.paragraph(0, Tone::Plain, text);
    } else if result.is_dry_run {
        write_plan(&mut screen, result);
    } else if !result.cases.is_empty() {
        write_scores(&mut screen, result);
    }
    if !result.skipped.is_empty() {
        screen.gap();
        screen.heading((Tone::Bad, "Skipped"), "counted neither way");
        for case in &result.skipped {
            screen.bullet(0, Tone::Plain, &format!("{}: {}", case.name, case.reason));
        }
    }
    screen.finish()
}

fn write_plan(screen: &mut Screen, result: &Backtested) {
    let title = format!("Would run {}", count(result.planned.len(), "case", "cases"));
    let (estimate, budget) = (result.estimated_usd, result.budget_usd);
    let how = if estimate > budget { "but it will stop at" } else { "within" };
    let cost = format!("about ${estimate:.2}, {how} ${budget:.2}");
    screen.heading((Tone::Strong, &title), if result.asks_model { &cost } else { "triage alone" });
    let rows = result.planned.iter().map(|case| {
        let paid = if case.is_on_record { "(paid for) " } else { "" };
        let (day, fix) = (case.time.strftime("%F"), format!("{paid}{}", case.subject));
        [case.name.clone(), day.to_string(), fix].map(|text| (Tone::Plain, text)).to_vec()
    });
    write_table(screen, &["Case", "Date", "Fix"], rows.collect());
}

fn write_scores(screen: &mut Screen, result: &Backtested) {
    let title = format!("Backtest of {}", count(result.cases.len(), "past crash", "past crashes"));
    let spent = format!("${:.2} spent now", result.spent_usd);
    screen.heading((Tone::Strong, &title), if result.asks_model { &spent } else { "triage alone" });
    let headings: &[&str] = if result.asks_model {
        &["Case", "File", "Function", "Outcome", "Patch is in", "Fix's tests", "Guards", "Cost"]
    } else {
        &["Case", "File", "Function", "Crash"]
    };
    write_table(screen, headings, result.cases.iter().map(row).collect());
    let key = "File and Function: where triage ranked one that the real fix changed.";
    screen.paragraph(0, Tone::Faint, key);

    screen.gap();
    write_totals(screen, result);
    screen.gap();
    for case in &result.cases {
        for remark in case.work.iter().flat_map(remarks) {
            screen.bullet(0, Tone::Plain, &format!("{}: {remark}", case.name));
        }
    }
    let mut bills = result.cases.iter().flat_map(|it| &it.work).flat_map(|it| it.bills.values());
    if bills.any(|bill| bill.recorded) {
        screen.paragraph(0, Tone::Caution, &format!("The replies were {RECORDED}."));
    }
    if let cases @ 1.. = result.cases.iter().filter(|case| !case.lacking.is_empty()).count() {
        let cases = count(cases, "case", "cases");
        let text = format!("In {cases}, files whose content the clone lacks were left out.");
        screen.paragraph(0, Tone::Faint, &text);
    }
    if result.asks_model {
        let (name, crash) = (&result.cases[0].name, &result.cases[0].crash);
        screen.paragraph(0, Tone::Faint, "To read a case's prompts and replies:");
        let command = format!("(cd .crashlane/backtest/cases/{name} && crashlane show {crash})");
        screen.verbatim(2, Tone::Plain, &command);
    }
}

fn row(case: &BacktestCase) -> Vec<Cell> {
    let rank = |rank| match rank {
        Some(1) => cell(Tone::Good, "#1"),
        Some(rank) => (Tone::Caution, format!("#{rank}")),
        None => cell(Tone::Bad, "missed"),
    };
    let function = (!case.fix_functions.is_empty()).then(|| rank(case.triage.function_rank));
    let mut row = vec![
        cell(Tone::Plain, &case.name),
        rank(case.triage.file_rank),
        function.unwrap_or(cell(Tone::Faint, NOTHING)),
    ];
    let Some(work) = &case.work else {
        row.push(cell(Tone::Plain, &case.title));
        return row;
    };
    let judged = |result| match result {
        HindsightResult::Pass => cell(Tone::Good, "pass"),
        HindsightResult::Fail => cell(Tone::Bad, "fail"),
        HindsightResult::StillCrashes => cell(Tone::Bad, "still crash"),
        HindsightResult::CannotTell => cell(Tone::Faint, "cannot tell"),
    };
    match &work.patch {
        Some(patch) => row.extend([
            match patch.verdict {
                Verdict::Proven => cell(Tone::Good, "proven"),
                Verdict::Proxy => cell(Tone::Caution, "by proxy"),
                _ => cell(Tone::Caution, "unproven"),
            },
            match (patch.right_function, patch.right_file) {
                (Some(true), _) => cell(Tone::Good, "same function"),
                (_, true) => cell(Tone::Plain, "same file"),
                _ => cell(Tone::Caution, "other file"),
            },
            judged(patch.tests.result),
            judged(patch.guards.result),
        ]),
        None => {
            row.push(cell(Tone::Caution, "no patch"));
            row.extend([NOTHING; 3].map(|text| cell(Tone::Faint, text)));
        }
    }
    let usd = work.bills.values().fold(0.0, |sum, bill| sum + bill.usd);
    row.push((Tone::Plain, format!("${usd:.2}")));
    row
}

/// Why a case is not a plain success.
fn remarks(work: &WorkScore) -> Vec<String> {
    let Some(patch) = &work.patch else {
        return vec![format!("{}. {}", spoken(work.repro.as_str()), work.reason)];
    };
    let doubts = [&patch.tests, &patch.guards].into_iter();
    let doubts = doubts.filter(|it| it.result != HindsightResult::Pass);
    let mut remarks = Vec::from_iter(doubts.map(|it| it.detail.clone()));
    remarks.dedup();
    remarks
}

fn write_totals(screen: &mut Screen, Backtested { totals, asks_model, cases, .. }: &Backtested) {
    let mut line = |label: &str, text: String| {
        let width = LABEL_COLUMNS.min(screen.width() / 2);
        screen.row(&[(Tone::Plain, label), (Tone::Strong, &text)], &[width]);
    };
    line("Right file is the first suspect", share(totals.file_first));
    line("Right file is among the first three", share(totals.file_in_top_3));
    line("Right function is the first suspect", share(totals.function_first));
    line("Right function is among the first three", share(totals.function_in_top_3));
    if !asks_model {
        return;
    }
    line("Reproduced", share(totals.reproduced));
    line("Proven", share(totals.proven));
    line("Patch changes the right file", share(totals.right_file));
    line("Patch changes the right function", share(totals.right_function));
    let Totals { cannot_tell, seconds: Seconds { model, builds, own, .. }, .. } = totals;
    let unknown = (*cannot_tell > 0).then(|| format!("; {cannot_tell} more cannot tell"));
    line("The real fix's tests pass", share(totals.tests_pass) + &unknown.unwrap_or_default());
    line("They and the guard tests pass", share(totals.tests_and_guards_pass));
    line("Called proven, yet those tests still crash", share(totals.proven_yet_crashes));
    let each = |Use { median_requests, tokens, usd, .. }: &Use| {
        let input = tokens.input + tokens.cache_read + tokens.cache_write;
        let [input, output] = [input, tokens.output].map(|sum| sum / cases.len() as u64);
        let usd = usd / cases.len() as f64;
        format!("{median_requests} (median), {input} + {output}, ${usd:.2}")
    };
    line("Repro and Patch: requests, tokens, cost a case", each(&totals.repro_and_patch));
    line("Review and runbook: the same", each(&totals.review_and_runbook));
    let part = 100.0 * own / (model + builds + own);
    line(
        "Seconds in the model, builds and crashlane",
        format!("{model:.0}, {builds:.0} and {own:.1} ({part:.1}%)"),
    );
}

/// The last column takes the room that is left.
fn write_table(screen: &mut Screen, headings: &[&str], rows: Vec<Vec<Cell>>) {
    let widest = |column: usize| {
        let cells = rows.iter().map(|row| display_width(&one_line(&row[column].1)));
        cells.fold(headings[column].len(), usize::max).min(MOST_NAME_COLUMNS)
    };
    let mut widths: Vec<usize> = (0..headings.len() - 1).map(widest).collect();
    let used = widths.iter().map(|width| width + 2).sum();
    widths.push(screen.width().saturating_sub(used).max(8));
    screen.row(&Vec::from_iter(headings.iter().map(|it| (Tone::Faint, *it))), &widths);
    for row in &rows {
        screen.row(&Vec::from_iter(row.iter().map(|(tone, text)| (*tone, &**text))), &widths);
    }
}

fn share(Count { count, of }: Count) -> String {
    match of {
        0 => NOTHING.to_owned(),
        _ => format!("{count} of {of} ({:.0}%)", 100.0 * count as f64 / of as f64),
    }
}

fn cell(tone: Tone, text: &str) -> Cell {
    (tone, text.to_owned())
}
