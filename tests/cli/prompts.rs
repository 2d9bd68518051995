//! `crashlane prompts`. What the check finds is tested in the agent crate.

use std::fs;

use serde_json::json;

use crate::support::{assert_says, crashlane};

#[test]
fn prompts_are_written_around_edits_and_a_mistake_stops_the_run() {
    let folder = tempfile::tempdir().unwrap();
    let call = |args: &[&str]| crashlane(folder.path(), args).run();
    let path = |name: &str| folder.path().join(name);
    assert_says(call(&["prompts", "check"]).expect(2).stderr, "set `prompts`");
    assert_says(call(&["prompts", "write", "words"]).expect(0).stdout, "`prompts = \"words\"`");
    fs::write(path("crashlane.toml"), "prompts = \"words\"").unwrap();
    assert_says(call(&["prompts", "check"]).expect(0).stdout, "No file differs");

    let edit = "Write\r\n{{ evidence.new_tset_path }}";
    fs::write(path("words/repro.md"), edit).unwrap();
    fs::remove_file(path("words/patch.md")).unwrap();
    let written = call(&["prompts", "write", "--json"]).expect(0).json();
    assert_eq!(written["written"], json!(["patch.md"]));
    assert_eq!(fs::read_to_string(path("words/repro.md")).unwrap(), edit);

    let check = call(&["prompts", "check", "--json"]).expect(1).json();
    assert_eq!([&check["changed"], &check["version"]], [&json!(["repro.md"]), &json!(null)]);
    let error = json!({
        "file": "repro.md",
        "line": 2,
        "cause": "`evidence` has no field `new_tset_path`",
        "way_out": "did you mean `new_test_path`?",
    });
    assert_eq!(check["errors"], json!([error]));
    assert_says(call(&["run"]).expect(2).stderr, "repro.md:2: `evidence` has no field");
}
