//! The `crashlane verify` command. It carries all that it needs, in sight of whoever runs it, and
//! takes nothing from the branch but the change.

use crashlane_schema::{CommitId, CrashOutline, Fix, Target, Triage, Verdict};
use serde_json::{Value, json};

use super::inert::{code, shell_json, shell_word};
use crate::wording::first_few;

pub fn blocks(triage: &Triage, fix: &Fix, commit: &CommitId) -> Vec<String> {
    let (Some(test), Some(crash)) = (&fix.regression_test, CrashOutline::new(triage)) else {
        return Vec::new();
    };
    let scope = &fix.proof.scope;
    // A library's branch also holds its version bump, which the fifth gate forbids a fix.
    let branch = if triage.library.is_some() { commit.to_string() } else { fix.branch(triage) };
    let mut lines = vec![format!("crashlane verify --branch {}", shell_word(&branch))];
    // The reviewer's default branch need not be the one that the fix was proven on.
    if let Some(Target { branch, commit }) = fix.target(triage) {
        lines[0] +=
            &format!(" --target {}", shell_word(branch.as_deref().unwrap_or(commit.as_str())));
    }
    lines.push(format!("--test {}", shell_word(test.as_str())));
    lines.extend(triage.shipped.iter().map(|shipped| format!("--at {shipped}")));
    if !scope.runner.is_empty() {
        lines.push(format!("--runner {}", shell_json(&json!(scope.runner))));
    }
    lines.push(format!("--crash {}", shell_json(&without_nulls(json!(crash)))));

    let mut told = String::from(
        "Paste this into a fresh clone, or after `git fetch`. It runs the test without the change \
         and with it, and touches none of your files.",
    );
    if fix.proof.verdict != Verdict::Proven {
        told += " Expect it to exit with 1, as the fix is not proven.";
    }
    if !scope.local_keys.is_empty() {
        let keys = first_few(scope.local_keys.iter().map(|key| code(key)));
        told += &format!(" The tests may also need your own {keys}, in `[app_defaults.tests]`.");
    }
    vec![told, format!("```sh\n{}\n```", lines.join(" \\\n  "))]
}

fn without_nulls(json: Value) -> Value {
    match json {
        Value::Array(items) => items.into_iter().map(without_nulls).collect(),
        Value::Object(fields) => {
            let fields = fields.into_iter().filter(|(_, value)| !value.is_null());
            fields.map(|(key, value)| (key, without_nulls(value))).collect()
        }
        other => other,
    }
}
