//! The proof demands a crash at exactly the line given, so the JVM is asked where that is.

use std::process::Command;

use crashlane_schema::{Crash, LineBasis};
use crashlane_testkit::git::TestRepo;
use crashlane_trace::{jvm, mark_app_frames};

use crate::{CART_PATH, crash, repo_with, triage};

const CRASHES: usize = 10;
const SOURCE: &str = r#"package shop;

import java.util.List;

public class Cart {
    static List<String> none;

    public static void main(String[] args) {
        for (Runnable step : List.<Runnable>of(
                () -> total(), () -> total(1), () -> later().run(), () -> nested().run(),
                () -> local(), () -> new Field(), () -> new Block(), () -> new Static(),
                () -> Size.values(), () -> new Child())) {
            try {
                step.run();
            } catch (RuntimeException | Error crash) {
                crash.printStackTrace();
            }
        }
    }

    static int total() {
        return none.size();
    }

    static int total(int count) {
        return none.size();
    }

    static Runnable later() {
        return new Runnable() {
            @Override
            public void run() {
                List.of("a").stream()
                    .map(name -> none.get(0))
                    .forEach(name -> {});
            }
        };
    }

    static Runnable nested() {
        return () -> List.of("a").forEach(name -> {
            none.add(name);
        });
    }

    static void local() {
        class Sum {
            int total() { return none.size(); }
        }
        new Sum().total();
    }

    static class Field {
        int size =
            none.size();
    }

    static class Block {
        {
            none.clear();
        }
    }

    static class Static {
        static {
            none.clear();
        }
    }

    enum Size {
        SMALL(1),
        LARGE(none.size());

        Size(int grams) {}
    }

    static class Child extends Block {}
}
"#;

fn run(repo: &TestRepo) -> Vec<Crash> {
    let mut java = Command::new("java");
    let output =
        java.args(["-XX:TieredStopAtLevel=1", CART_PATH]).current_dir(repo.path()).output();
    let text = String::from_utf8(output.expect("a JDK is on PATH").stderr).unwrap();
    let traces = jvm::parse(&text).unwrap();
    assert_eq!(traces.len(), CRASHES, "{text}");
    let crashes = traces.into_iter().map(|mut trace| {
        mark_app_frames(&mut trace.stacks, &["shop".to_owned()]);
        Crash { stacks: trace.stacks, ..crash(&[]) }
    });
    crashes.collect()
}

/// Triage of `reported` gives the lines where the code now crashes, as `actual` did.
fn assert_agree(repo: &TestRepo, reported: &[Crash], actual: &[Crash], basis: LineBasis) {
    for (reported, actual) in reported.iter().zip(actual) {
        let frames = Vec::from_iter(actual.app_stack().unwrap().app_frames());
        let mut expected = Vec::from_iter(frames.iter().map(|frame| (frame.line.unwrap(), basis)));
        expected.dedup();
        let triage = triage(repo.path(), reported.clone());
        let places = triage.crash_site.iter().chain(&triage.callers);
        let places = Vec::from_iter(places.map(|place| (place.line, place.line_basis)));
        assert_eq!(places, expected, "{frames:#?}");
    }
}

#[test]
fn placed_and_carried_lines_are_where_the_jvm_crashes() {
    let repo = repo_with(&[(CART_PATH, SOURCE)]);
    let shipped = run(&repo);
    assert_agree(&repo, &shipped, &shipped, LineBasis::Reported);

    repo.git(&["tag", "v1.0"]);
    let overload = "    static int total(int count) {\n        return none.size();\n    }\n";
    let edited = SOURCE
        .replace(overload, "")
        .replace(
            "    static List<String> none;\n",
            &format!("{overload}static List<String> none;\n"),
        )
        .replace("none.clear();", "// Start afresh.\nnone.clear();")
        .replace("    ", "\t")
        .replace('\n', "\r\n");
    repo.write(CART_PATH, edited).commit("Tidy up");
    assert_agree(&repo, &shipped, &run(&repo), LineBasis::Carried);
}
