//! JUnit XML reports. The tests may have written them, so they are found and read warily.

use std::path::{Path, PathBuf};

use anyhow::Result;
use globset::{GlobBuilder, GlobMatcher};
use quick_xml::de::Deserializer;
use serde::Deserialize;
use walkdir::WalkDir;

use super::logcat;
use crate::outcome::{Case, CaseStatus};

/// Stands for the trace of an empty `<failure/>`.
pub const NO_TRACE: &str = "The report gives no cause. The process may have died.";

#[derive(Debug, Default)]
pub struct Report {
    pub cases: Vec<Case>,
    pub stderr: String,
}

pub fn pattern(text: &str) -> Result<GlobMatcher> {
    Ok(GlobBuilder::new(text).literal_separator(true).build()?.compile_matcher())
}

/// The regular files under `checkout` that match. No link is followed.
pub fn find(checkout: &Path, patterns: &[String]) -> Result<Vec<PathBuf>> {
    let mut found = Vec::new();
    for text in patterns {
        let matcher = pattern(text)?;
        let fixed: PathBuf =
            text.split('/').take_while(|name| !name.contains(['*', '?', '[', '{'])).collect();
        let fixed = checkout.join(fixed);
        let entries = WalkDir::new(checkout).sort_by_file_name().into_iter();
        let on_the_way = entries.filter_entry(|entry| {
            fixed.starts_with(entry.path()) || entry.path().starts_with(&fixed)
        });
        for entry in on_the_way.flatten().filter(|entry| entry.file_type().is_file()) {
            if matcher.is_match(entry.path().strip_prefix(checkout)?) {
                found.push(entry.into_path());
            }
        }
    }
    Ok(found)
}

impl Report {
    /// Reads a report, or a device's log that completes the reports read before it.
    pub fn add_file(&mut self, path: &Path, text: &str) -> Result<()> {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        if name.starts_with("logcat-") && name.ends_with(".txt") {
            logcat::add(self, text);
            return Ok(());
        }
        self.add(text)
    }

    /// Reads a `<testsuite>` or `<testsuites>` document.
    pub fn add(&mut self, xml: &str) -> Result<()> {
        let root = Root::deserialize(&mut Deserializer::from_str(xml))?;
        self.add_suite(root.name, root.testcase, root.system_err);
        for suite in root.testsuite {
            self.add_suite(suite.name, suite.testcase, suite.system_err);
        }
        Ok(())
    }

    fn add_suite(&mut self, name: String, cases: Vec<TestCase>, stderr: Vec<String>) {
        for case in cases {
            // A retry that passed does not undo a failure.
            let failures = [case.failure, case.error, case.flaky_failure, case.flaky_error];
            let status = match failures.into_iter().flatten().next() {
                Some(failure) => CaseStatus::Failed { trace: failure.into_trace() },
                None if case.skipped.is_empty() => CaseStatus::Passed,
                None => CaseStatus::Skipped,
            };
            let class = case.classname.unwrap_or_else(|| name.clone());
            self.cases.push(Case { class, name: case.name, status });
            self.stderr.extend(case.system_err.into_iter().map(|text| text + "\n"));
        }
        self.stderr.extend(stderr.into_iter().map(|text| text + "\n"));
    }
}

/// Not recursive, so that no nesting can exhaust the stack.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Root {
    #[serde(rename = "@name")]
    name: String,
    testsuite: Vec<Suite>,
    testcase: Vec<TestCase>,
    #[serde(rename = "system-err")]
    system_err: Vec<String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Suite {
    #[serde(rename = "@name")]
    name: String,
    testcase: Vec<TestCase>,
    #[serde(rename = "system-err")]
    system_err: Vec<String>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct TestCase {
    #[serde(rename = "@name")]
    name: String,
    #[serde(rename = "@classname")]
    classname: Option<String>,
    failure: Vec<Problem>,
    error: Vec<Problem>,
    flaky_failure: Vec<Problem>,
    flaky_error: Vec<Problem>,
    skipped: Vec<Problem>,
    #[serde(rename = "system-err")]
    system_err: Vec<String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Problem {
    #[serde(rename = "@type")]
    kind: String,
    #[serde(rename = "@message")]
    message: String,
    #[serde(rename = "$text")]
    text: String,
}

impl Problem {
    fn into_trace(self) -> String {
        match (self.text.trim(), self.kind.as_str(), self.message.as_str()) {
            ("", "", "") => NO_TRACE.to_owned(),
            ("", "", _) => self.message,
            ("", kind, message) => format!("{kind}: {message}"),
            _ => self.text,
        }
    }
}

#[cfg(test)]
mod tests {
    use std::fs;

    use proptest::{prelude::*, test_runner::RngSeed};

    use super::*;

    fn statuses(xml: &str) -> Vec<(String, CaseStatus)> {
        let mut report = Report::default();
        report.add(xml).unwrap();
        report.cases.into_iter().map(|case| (case.label(), case.status)).collect()
    }

    #[test]
    fn both_root_elements_and_every_status_are_read() {
        let suite = r#"<testsuite name="a.B"><testcase name="ok[Cart@1b6d3586]"/><system-out>x</system-out>
            <testcase classname="a.C" name="bad"><error type="E" message="m"/></testcase>
            <testcase name="off"><skipped/></testcase></testsuite>"#;
        let expected = [
            ("a.B#ok[Cart]".to_owned(), CaseStatus::Passed),
            ("a.C#bad".to_owned(), CaseStatus::Failed { trace: "E: m".to_owned() }),
            ("a.B#off".to_owned(), CaseStatus::Skipped),
        ];
        assert_eq!(statuses(suite), expected);
        assert_eq!(statuses(&format!("\u{feff}<testsuites>{suite}</testsuites>")), expected);
    }

    #[test]
    fn a_link_never_leads_to_a_report_outside_the_checkout() {
        let (checkout, outside) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
        fs::write(outside.path().join("secret.xml"), "").unwrap();
        fs::create_dir(checkout.path().join("b")).unwrap();
        fs::write(checkout.path().join("b/real.xml"), "").unwrap();
        std::os::unix::fs::symlink(outside.path(), checkout.path().join("a")).unwrap();
        std::os::unix::fs::symlink(
            outside.path().join("secret.xml"),
            checkout.path().join("b/link.xml"),
        )
        .unwrap();
        let found = find(checkout.path(), &["a/*.xml".to_owned(), "b/*.xml".to_owned()]).unwrap();
        assert_eq!(found, [checkout.path().join("b/real.xml")]);
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn a_failure_is_never_read_as_a_pass(trace in "[ -~\n\t]{0,80}", cut in 0usize..300) {
            let trace = quick_xml::escape::escape(&trace);
            let xml = format!(r#"<testsuite><testcase name="t"><failure>{trace}</failure></testcase></testsuite>"#);
            let is_failed = matches!(statuses(&xml)[..], [(_, CaseStatus::Failed { .. })]);
            prop_assert!(is_failed);

            let mut report = Report::default();
            let _ = report.add(&xml[..cut.min(xml.len())]);
            prop_assert!(report.cases.iter().all(|case| case.status != CaseStatus::Passed));
        }
    }
}
