use std::fs;

use crashlane_testkit::project_root;
use serde_json::json;
use tempfile::TempDir;

use super::*;
use crate::Feedback;

fn built_in() -> Files {
    let entries = fs::read_dir(project_root().join("prompts")).unwrap().flatten();
    let file = |it: fs::DirEntry| {
        (it.file_name().into_string().unwrap(), fs::read_to_string(it.path()).unwrap())
    };
    entries.map(file).collect()
}

fn folder(file: &str, text: &str) -> TempDir {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join(file), text).unwrap();
    folder
}

/// The errors and the warnings, one a line.
fn found(file: &str, text: &str) -> [String; 2] {
    let check = Prompts::check(&built_in(), folder(file, text).path()).unwrap();
    [check.errors, check.warnings]
        .map(|list| Vec::from_iter(list.iter().map(ToString::to_string)).join("\n"))
}

fn edited(file: &str, old: &str, new: &str) -> String {
    let text = &built_in()[file];
    assert!(text.contains(old), "{old}");
    text.replacen(old, new, 1)
}

#[test]
fn the_built_in_prompts_pass_and_a_copy_keeps_their_version() {
    let check = Prompts::check(&built_in(), &project_root().join("prompts")).unwrap();
    assert!(check.errors.is_empty() && check.warnings.is_empty(), "{}", json!(check));
    assert_eq!(check.version.unwrap(), Prompts::load(built_in(), None).unwrap().version());

    let one_line = json!(parse_tools(&built_in()).unwrap()).to_string();
    let check = Prompts::check(&built_in(), folder(TOOLS_FILE, &one_line).path()).unwrap();
    assert_eq!(check.unchanged, [TOOLS_FILE]);
}

#[test]
fn a_slip_in_a_built_in_file_is_found_on_its_line_with_the_right_name() {
    for (file, old, new, meant) in [
        ("repro.md", "evidence.new_test_path", "evidence.new_tset_path", "new_test_path"),
        ("repro.md", "if runs_shipped", "if run_shipped", "runs_shipped"),
        ("evidence.md", "span.last_line", "span.lastline", "last_line"),
        ("evidence.md", "failed_fix.summary", "failed_fix.sumary", "summary"),
        ("evidence.md", "advice.example.after", "advice.example.afetr", "after"),
        ("evidence.md", "loop.first", "loop.frist", "first"),
        ("evidence.md", "hint | quoted", "hint | qouted", "quoted"),
        ("changes.md", "file.lines", "file.line", "lines"),
        ("runbook.md", "candidate.source.path", "candidate.source.pth", "path"),
        ("review.md", "changes.md", "change.md", "changes.md"),
        ("repair.md", "job.log", "job.logs", "log"),
        ("delegate.md", "why.name", "why.nme", "name"),
        ("feedback.md", "{{ count }} times", "{{ cuont }} times", "count"),
        ("tools.json", "\"search\"", "\"serach\"", "search"),
        ("tools.json", "\"first_line\"", "\"start_line\"", "first_line"),
        ("tools.json", "\"lesson\": {", "\"lessons\": {", "lesson"),
    ] {
        let line = built_in()[file].split(old).next().unwrap().matches('\n').count() + 1;
        let [errors, _] = found(file, &edited(file, old, new));
        let is_right = errors.starts_with(&format!("{file}:{line}: "))
            && errors.ends_with(&format!("did you mean `{meant}`?"));
        assert!(is_right && errors.lines().count() == 1, "{new}: {errors}");
    }
}

#[test]
fn other_mistakes_are_named() {
    let without_old = edited("tools.json", "\"old\":", "\"before\":");
    for (file, text, said) in [
        ("patch.md", "\n{% if is_stall }", "patch.md:2: syntax error"),
        ("patch.md", "{{ evidence }}", "use one of hypothesis, is_continued, is_stall, test"),
        ("patch.md", "{{ test['idd'] }}", "`test` has no field `idd`"),
        ("patch.md", "{{ hypothesis.upper() }}", "has no method `upper`"),
        ("patch.md", "{{ 1 if hypothesis is nome }}", "there is no test `nome`"),
        ("system.md", "{{ crash }}", "system.md has no variable `crash`"),
        ("changes.md", "{{ is_built }}", "changes.md:1: runbook.md has no variable `is_built`"),
        ("repair.md", "{{ jobs.name }}", "it is a list"),
        ("repair.md", "{{ (jobs[1:] | reverse | first).nam }}{{ jobs[0].log }}", "`nam`"),
        ("repair.md", "{{ jobs | map(attribute='nam') | join }}", "an item of `jobs`"),
        ("repair.md", "{% for job in jobs %}{% endfor %}{{ job }}", "no variable `job`"),
        ("repair.md", "{% macro m(it) %}{{ it.nam }}{% endmacro %}{{ m(jobs[0]) }}", "`nam`"),
        ("feedback.md", "{{ path if kind == 'cut_short' }}", "when `kind` is \"cut_short\""),
        ("tools.json", "[\n{\"name\": \"search\"}]", "tools.json:2: missing field `description`"),
        ("tools.json", &without_old, "submit_patch.edits lacks the argument `old`"),
        ("repo.md", "", "did you mean `repro.md`?"),
    ] {
        let [errors, _] = found(file, text);
        assert!(errors.contains(said), "{text}: {errors}");
    }
}

#[test]
fn whatever_can_be_filled_in_is_accepted() {
    let files = [crate::feedback::FileMatches { path: "A.kt".into(), lines: vec!["1: a".into()] }];
    let feedback = Feedback::Matches { files: files.into(), left_out: 0 };
    for text in [
        "{% if extra is defined and extra.a %}{{ extra.b }}{% endif %}{{ extra | default('') }}",
        "{% if extra is undefined or extra.a %}{% else %}{{ extra }}{% endif %}",
        "{% if extra | d(false) %}{{ extra }}{% endif %}{{ extra.a if extra is defined }}",
        "{% if false %}{{ gone }}{% endif %}{% raw %}{{ gone }}{% endraw %}{# {{ gone }} #}",
        "{% if left_out %}{% set it = 1 %}{% else %}{% set it = files[0] %}{% endif %}{{ it.path }}",
        "{% set n = namespace(a=0) %}{% for i in range(2) %}{% set n.a = i %}{% endfor %}{{ n.a }}",
        "{% for key, it in files[0] | items %}{{ loop.cycle(key, it) }}{% endfor %}",
        "{% set a, b = 1, 2 %}{% with c = a %}{{ c < b < 3 }}{% endwith %}{{ files.0.path }}",
        "{% set it | trim %} a {% endset %}{% filter upper %}{{ it }}{% endfilter %}",
        "{% macro a(n) %}{{ b() }}{{ a(n - 1) if n }}{% endmacro %}\
         {% macro b(c=1) %}{{ files[0].path }}{{ c }}{% endmacro %}\
         {% for files in [1] %}{{ a(2) }}{% endfor %}",
        "{% macro a() %}{{ caller(1) }}{% endmacro %}{% call(it) a() %}{{ it }}{% endcall %}",
        "{% set changes = files %}{% include ['no.md', 'changes.md'] %}\
         {% include 'no.md' ignore missing %}{% include 'system' ~ '.md' %}",
        "{% extends 'system.md' %}{% block a %}{{ super() }}{% endblock %}",
        "{{ files | map(attribute='lines.0') | join }}{{ files | selectattr('a', 'defined') | list }}",
    ] {
        let prompts = Prompts::load(built_in(), Some(folder("feedback.md", text).path()));
        let filled = prompts.and_then(|prompts| prompts.render("feedback.md", &feedback));
        assert!(filled.is_ok(), "{text}: {filled:?}");
    }
}

#[test]
fn a_slip_that_stops_nothing_is_a_warning() {
    for (file, text, said) in [
        ("repro.md", "{{ evidence.hnit | default('') }}", "did you mean `hint`?"),
        ("feedback.md", "{{ 1 if kind == 'refsued' }}", "did you mean `refused`?"),
        ("tools.json", &edited("tools.json", "\"checks\":", "\"thoughts\":"), "`thoughts`"),
        ("tools.json", &edited("tools.json", "\"high\"]", "\"grave\"]"), "submit_patch.risk"),
        ("tools.json", &edited("tools.json", "[\"path\",", "[\"pth\","), "requires `pth`"),
        ("tools.json", &edited("tools.json", "integer", "string"), "read_file.first_line"),
        ("system.md", "\n", "it is empty"),
    ] {
        let [errors, warnings] = found(file, text);
        assert!(errors.is_empty() && warnings.contains(said), "{text}: {errors}{warnings}");
    }
}

#[test]
fn the_manual_lists_every_file_with_its_variables() {
    let manual = fs::read_to_string(project_root().join("docs/prompts.md")).unwrap();
    let row = |file: &str| manual.lines().find(|line| line.starts_with(&format!("| `{file}` |")));
    assert!(built_in().keys().all(|file| row(file).is_some()));
    for (file, shape) in variables::shapes() {
        let cell = row(file).unwrap().split('|').nth(3).unwrap();
        let mut listed = Vec::from_iter(cell.split('`').skip(1).step_by(2));
        listed.sort_unstable();
        assert_eq!(listed, shape.fields(), "{file}");
    }
}

#[test]
fn a_slip_behind_a_fallback_a_named_filter_or_an_include_of_itself_is_found() {
    for (file, text, says) in [
        ("patch.md", "{% include \"patch.md\" %} Be brief.", "includes itself"),
        ("evidence.md", "{{ samples | map(\"uper\") | join }}", "`upper`"),
        ("evidence.md", "{% for it in stacks or [] %}{{ it.mesage }}{% endfor %}", "`message`"),
        ("evidence.md", "{% for it in stacks | d([]) %}{{ it.mesage }}{% endfor %}", "`message`"),
        ("patch.md", "{% set it = test if is_stall else test %}{{ it.idd }}", "`id`"),
    ] {
        let [errors, _] = found(file, text);
        assert!(errors.contains(says), "{text}: {errors}");
    }
}
