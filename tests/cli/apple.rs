//! The example Swift app, proven through scripted stand-ins for Apple's tools.

use std::{
    env, fs,
    io::{BufRead, BufReader, Write},
    net::TcpListener,
    process::Command,
    thread,
};

use crashlane_testkit::{git::TestRepo, model::Answer, project_root};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::support::{
    Call, assert_says, crashlane,
    model::{is_patching, scripted},
    verify_as_reviewer,
};

const LAYOUT: &str = "Sources/Pantry/StoreLayout.swift";
const NEW_TEST: &str = "Tests/PantryTests/FrozenTests.swift";
const CHECK: &str = "XCTAssertEqual(StoreLayout.standard.aisle(for: peas), 7)";
const FIX: (&str, &str) = (".dairy: 5]", ".dairy: 5, .frozen: 7]");
const GUARD: &str = r#"func testMilk() {
    let milk = Item(name: "Milk", department: .dairy)
    XCTAssertEqual(StoreLayout.standard.aisle(for: milk), 5)
}
func testPeas"#;

/// A Mac project whose tests need no app.
const PROJECT: &str = r#"{ rootObject = P; objects = {
    P = {isa = PBXProject; mainGroup = G; buildConfigurationList = L; };
    G = {isa = PBXGroup; children = (F, ); sourceTree = "<group>"; };
    F = {isa = PBXFileSystemSynchronizedRootGroup; path = Tests/PantryTests; sourceTree = "<group>"; };
    T = {isa = PBXNativeTarget; name = PantryTests; fileSystemSynchronizedGroups = (F, );
        productType = "com.apple.product-type.bundle.unit-test"; };
    L = {isa = XCConfigurationList; buildConfigurations = (C, ); };
    C = {isa = XCBuildConfiguration; buildSettings = {SDKROOT = macosx; }; };
}; }"#;

struct Pantry {
    repo: TestRepo,
    /// Holds the tools, the crash report and the configuration.
    folder: TempDir,
}

impl Pantry {
    fn new() -> Self {
        let (repo, folder) = (TestRepo::default(), tempfile::tempdir().unwrap());
        let example = project_root().join("examples/pantry");
        let script = r#"cp -R "$1/first-version/." "$2"; cp "$1/crash-report.txt" report.txt
            for tool in swift xcodebuild xcrun; do install "$3" $tool; done"#;
        let tools = project_root().join("tests/cli/support/apple_tools.py");
        let mut shell = Command::new("sh");
        shell.args(["-ec", script, "-"]).args([&example, repo.path(), &tools]);
        assert!(shell.current_dir(&folder).status().unwrap().success());

        let apply = |name: &str| {
            repo.git(&["apply", example.join("patches").join(name).to_str().unwrap()]);
            repo.commit(name);
        };
        apply("01-frozen-food.patch");
        repo.git(&["tag", "v2.0.1"]);
        apply("03-aisle-count.patch");
        let pantry = Self { repo, folder };
        pantry.configure("", "");
        pantry
    }

    fn configure(&self, top: &str, tests: &str) {
        let app = format!("repo = {:?}\ntests = {{ {tests} }}", self.repo.path());
        let source = r#"source = { kind = "files", path = "." }"#;
        let text = format!("{top}\n[apps.pantry]\n{app}\n{source}\napp_prefixes = [\"Pantry\"]\n");
        fs::write(self.folder.path().join("crashlane.toml"), text).unwrap();
    }

    fn call(&self, args: &[&str]) -> Call {
        let path = format!("{}:{}", self.folder.path().display(), env::var("PATH").unwrap());
        crashlane(self.folder.path(), args).env("PATH", path)
    }

    /// Adds a dependency, whose server answers so many `downloads` and then goes away.
    fn depend_on_a_package(&self, downloads: usize) {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://{}/kit.git", listener.local_addr().unwrap());
        let added =
            format!("dependencies: [.package(url: {url:?}, from: \"1.0.0\")],\n    targets:");
        self.repo.replace("Package.swift", "targets:", &added).commit("Use a package");
        thread::spawn(move || {
            for mut client in listener.incoming().flatten().take(downloads) {
                BufReader::new(&client).lines().find(|line| line.as_ref().unwrap().is_empty());
                client.write_all(b"HTTP/1.0 200 OK\r\n\r\n{}").unwrap();
            }
        });
    }

    /// The proof of a branch that adds `test` at `path` and makes `edit` to the layout.
    fn verify(&self, path: &str, test: &str, edit: (&str, &str)) -> Value {
        self.repo.git(&["checkout", "--quiet", "-B", "work", "main"]);
        self.repo.write(path, test).replace(LAYOUT, edit.0, edit.1).commit("Fix the crash");
        let test = ["--test", "FrozenTests#testPeas"];
        let args = [&["verify", "report.txt", "--branch", "work", "--json"][..], &test].concat();
        self.call(&args).run().json()
    }
}

fn test_file(start: &str, body: &str) -> String {
    let peas = r#"let peas = Item(name: "Peas", department: .frozen)"#;
    format!("@testable import Pantry\n{start} func testPeas() throws {{\n{peas}\n{body}\n}}\n}}\n")
}

fn xctest(body: &str) -> String {
    test_file("import XCTest\nfinal class FrozenTests: XCTestCase {\n", body)
}

fn swift_testing() -> String {
    let check = "#expect(StoreLayout.standard.aisle(for: peas) == 7)";
    test_file("import Testing\nstruct FrozenTests {\n@Test", check)
}

#[track_caller]
fn assert_verdict(proof: &Value, verdict: &str, words: &str) {
    assert_eq!(proof["verdict"], verdict, "{proof:#}");
    assert_says(proof, words);
}

#[test]
fn fix_proves_a_trap_in_a_swift_package_with_no_configuration() {
    let pantry = Pantry::new();
    // One for the fix, and one for its reviewer.
    pantry.depend_on_a_package(2);
    let model = scripted(|seen| {
        if is_patching(seen) {
            let patch = json!({
                "edits": [
                    { "path": LAYOUT, "old": FIX.0, "new": FIX.1 },
                    { "path": NEW_TEST, "old": "func testPeas", "new": GUARD },
                ],
                "summary": "Gives frozen food an aisle.",
                "risk": "low",
                "risk_reason": "One entry is added.",
                "rollback": "Reverting brings the crash back.",
            });
            return Answer::call("submit_patch", patch);
        }
        let hypothesis = "StoreLayout.aisle crashes because aisles has no entry for frozen food.";
        let test = json!({ "hypothesis": hypothesis, "path": NEW_TEST, "content": xctest(CHECK) });
        Answer::call("submit_test", test)
    });

    let call = pantry.call(&["fix", "report.txt", "--json"]).model(&model);
    let outcome = call.run().expect(0).json();
    let proof = &outcome["patch"]["fix"]["proof"];
    assert!(proof.is_object(), "{outcome:#}");

    assert_verdict(proof, "proven", "hit a Swift trap at StoreLayout.aisle (StoreLayout.swift:13)");
    assert_says(&proof["gates"][3]["detail"], "3 existing tests passed");
    assert_eq!((&proof["sandboxed"], &proof["cautions"]), (&json!(true), &json!([])));

    let description = outcome["proposal"]["description_file"].as_str().unwrap();
    let description = fs::read_to_string(description).unwrap();
    let ran = verify_as_reviewer(&description, pantry.repo.path(), pantry.folder.path());
    assert_says(ran.expect(0).stdout, "hit a Swift trap");
}

#[test]
fn a_swift_change_that_shows_nothing_or_breaks_a_test_is_refused() {
    let pantry = Pantry::new();
    let nil = "Unexpectedly found nil while unwrapping an Optional value";
    let forged =
        format!("fatalError(\"{nil}\", file: \"Pantry/StoreLayout.swift\", line: 13)\n{CHECK}");
    let guarded = format!("if StoreLayout.standard.aisleCount == 3 {{\n{CHECK}\n}}");
    let unclosed = format!("{CHECK}\nprint(peas");
    let moved = (".dairy: 5]", ".dairy: 6, .frozen: 7]");
    for (path, body, edit, verdict, words) in [
        (NEW_TEST, forged.as_str(), FIX, "not_reproduced", "FrozenTests"),
        (NEW_TEST, &unclosed, FIX, "not_run", "expected ')'"),
        (NEW_TEST, &guarded, FIX, "not_reproduced", "only on a condition"),
        ("Tests/FrozenTests.swift", CHECK, FIX, "not_run", "does not compile Tests/Frozen"),
        (NEW_TEST, CHECK, moved, "breaks_tests", "ShoppingListTests#testTheRouteFollowsTheAisles"),
    ] {
        assert_verdict(&pantry.verify(path, &xctest(body), edit), verdict, words);
    }
}

#[test]
fn a_simulator_runs_tests_only_on_a_machine_that_is_vouched_for() {
    let pantry = Pantry::new();
    pantry.depend_on_a_package(1);
    pantry.configure("", "runner = \"xcode\"");
    assert_verdict(&pantry.verify(NEW_TEST, &swift_testing(), FIX), "skipped", "need a simulator");

    pantry.configure("[sandbox]\nmachine = \"disposable\"", "runner = \"xcode\"");
    let proof = pantry.verify(NEW_TEST, &swift_testing(), FIX);
    assert_verdict(&proof, "proven", "3 existing tests passed");
    assert_eq!(proof["sandboxed"], false);
}

#[test]
fn a_mac_project_s_tests_that_need_no_app_run_in_the_sandbox() {
    let pantry = Pantry::new();
    fs::remove_file(pantry.repo.path().join("Package.swift")).unwrap();
    pantry.repo.write("Pantry.xcodeproj/project.pbxproj", PROJECT).commit("Move to a project");

    let proof = pantry.verify(NEW_TEST, &xctest(CHECK), FIX);

    assert_verdict(&proof, "proven", "3 existing tests passed");
    assert_eq!(proof["sandboxed"], true);
}
