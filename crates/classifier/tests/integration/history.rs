//! What the shipped commit adds: carried lines, blame and fixes.

use std::{collections::BTreeMap, fs, path::Path};

use crashlane_schema::{Bucket, CommitId, Crash, Impact, Release, Share, Triage};
use crashlane_testkit::git::TestRepo;

use crate::{
    CART, CART_PATH, SUMMARY, TOTAL, assert_noted, brief, clone, crash, released, repo_with, site,
    triage,
};

fn blamed(triage: &Triage) -> Vec<&CommitId> {
    triage.suspect_commits.iter().map(|suspect| &suspect.commit).collect()
}

#[test]
fn a_line_is_carried_through_a_move_and_a_reformat_that_fix_nothing() {
    let repo = released();
    let moved = "app/src/main/java/store/Basket.java";
    fs::remove_file(repo.path().join(CART_PATH)).unwrap();
    let renamed = CART.replace("shop;", "store;\n\nimport a.B;").replace("Cart", "Basket");
    repo.write(moved, renamed.replace("    ", "\t")).commit("Tidy up");

    let triage = triage(repo.path(), crash(&[TOTAL, SUMMARY]));
    assert_eq!(site(&triage), "Basket.total:9 carried");
    assert_eq!(triage.suspects[0].location.path, moved);
    assert_eq!(brief(&triage.callers[0]), "Basket.summary:13 carried");
    assert_eq!((triage.likely_fixed_by, triage.notes), (None, vec![]));
}

#[test]
fn a_rewritten_line_names_its_fix_and_only_shipped_commits_are_blamed() {
    let repo = repo_with(&[(CART_PATH, &CART.replace("items.get(0)", "first()"))]);
    let start: CommitId = repo.git(&["rev-parse", "HEAD"]).parse().unwrap();
    let culprit = repo.write(CART_PATH, CART).commit("Inline first");
    repo.replace(CART_PATH, "  return items", "return items").commit("Indent");
    repo.git(&["tag", "v1.0"]);
    repo.replace(CART_PATH, "log();", "log();\ncount();").commit("Count");
    let fix =
        repo.replace(CART_PATH, "items.get(0)", "items.isEmpty() ? 0 : items.get(0)").commit("Fix");

    let triage = triage(repo.path(), crash(&[TOTAL, SUMMARY]));
    assert_eq!(site(&triage), "Cart.total:8 symbol");
    assert_eq!(blamed(&triage), [&culprit, &start]);
    assert_eq!(triage.likely_fixed_by, Some(fix));
}

#[test]
fn a_reverted_change_or_a_change_to_a_caller_is_no_fix() {
    let repo = released();
    repo.replace(CART_PATH, "get(0)", "first()").commit("Fix");
    repo.write(CART_PATH, CART.replace("format(", "money(")).commit("Revert, and show money");
    let triage = triage(repo.path(), crash(&[TOTAL, SUMMARY]));
    assert_eq!((site(&triage), triage.likely_fixed_by), ("Cart.total:7 carried".into(), None));
}

#[test]
fn a_deleted_function_has_no_site_though_an_overload_remains() {
    let overload = "    int total(int count) { return count; }\n";
    let repo = repo_with(&[(CART_PATH, &CART.replace("\n}\n", &format!("\n{overload}}}\n")))]);
    repo.git(&["tag", "v1.0"]);
    let fix = repo
        .write(CART_PATH, format!("package shop;\nclass Cart {{\n{overload}}}\n"))
        .commit("Trim");
    let triage = triage(repo.path(), crash(&[TOTAL]));
    assert_noted(&triage, "has been deleted");
    assert_eq!((triage.crash_site, triage.likely_fixed_by), (None, Some(fix)));
    assert_eq!(triage.suspect_commits[0].subject, "Start");
}

#[test]
fn a_class_converted_to_kotlin_is_found_by_its_symbol() {
    let repo = released();
    fs::remove_file(repo.path().join(CART_PATH)).unwrap();
    let kotlin = "package shop\n\nclass Cart {\n\n\n    fun total() =\n        items[0].price\n}\n";
    repo.write("app/src/main/kotlin/Cart.kt", kotlin).commit("Convert");
    assert_eq!(site(&triage(repo.path(), crash(&[TOTAL]))), "Cart.total:6 symbol");
}

#[test]
fn a_line_that_does_not_fit_the_shipped_commit_is_not_carried() {
    let repo = released();
    let edited = CART.replace("class", "\nclass").replace("format(", "money(");
    repo.write(CART_PATH, edited).commit("Show money");
    let triage = triage(repo.path(), crash(&["shop.Cart.total(Cart.java:11)"]));
    assert_noted(&triage, "does not fit shipped commit");
    assert_eq!((site(&triage), triage.likely_fixed_by), ("Cart.total:5 symbol".into(), None));
}

#[test]
fn without_a_line_the_whole_function_is_blamed() {
    let repo = repo_with(&[(CART_PATH, CART)]);
    let change = repo.replace(CART_PATH, "log()", "trace()").commit("Trace");
    repo.replace(CART_PATH, "format(", "money(").commit("Show money");
    let triage = triage(repo.path(), crash(&["shop.Cart.total()"]));
    assert_eq!(blamed(&triage), [&change]);
    assert!(triage.suspect_commits[0].reason.contains("changed Cart.total"));
}

#[test]
fn the_edge_of_a_shallow_clone_is_neither_blamed_nor_a_recent_change() {
    let origin = repo_with(&[(CART_PATH, CART)]);
    origin.commit_at("Unrelated", "2026-06-29T00:00:00Z");
    let triage = triage(clone(&origin, "--depth=1").path(), crash(&[TOTAL]));
    assert_eq!(site(&triage), "Cart.total:7 reported");
    assert_noted(&triage, "--unshallow");
    assert_eq!((triage.suspect_commits, triage.bucket), (vec![], Bucket::New));
}

fn contents(folder: &Path) -> BTreeMap<String, Vec<u8>> {
    let mut files = BTreeMap::new();
    for path in fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()) {
        if path.is_dir() {
            files.extend(contents(&path));
        } else {
            files.insert(path.display().to_string(), fs::read(path).unwrap());
        }
    }
    files
}

#[test]
fn nothing_is_written_to_a_bare_working_or_partial_repository() {
    let origin = released();
    origin.git(&["config", "uploadpack.allowFilter", "true"]);
    let fix = origin.replace(CART_PATH, "get(0)", "first()").commit("Fix");
    for option in ["--bare", "--no-bare", "--filter=blob:none"] {
        let folder = clone(&origin, option);
        let before = contents(folder.path());
        let triage = triage(folder.path(), crash(&[TOTAL]));
        assert!(contents(folder.path()) == before, "{option}");
        if option.contains("filter") {
            assert_noted(&triage, "cannot be read");
            assert_eq!(site(&triage), "Cart.total:7 reported");
        } else {
            assert_eq!(triage.likely_fixed_by.as_ref(), Some(&fix));
        }
    }
}

/// Each suspect commit's subject, after its strength.
fn verdicts(triage: &Triage) -> Vec<String> {
    let commits = triage.suspect_commits.iter();
    commits
        .map(|one| format!("{} {}", one.reason.split(':').next().unwrap(), one.subject))
        .collect()
}

/// The failing line is older than 1.0, and 1.1 lost the check above it.
fn regressed() -> TestRepo {
    let checked = CART.replace("log();", "if (items.isEmpty()) return 0;");
    let repo = repo_with(&[(CART_PATH, &checked.replace("get(0)", "first()"))]);
    repo.write(CART_PATH, checked).commit("Write the line");
    repo.git(&["tag", "v1.0"]);
    repo.write(CART_PATH, CART).commit("Drop the check");
    repo.git(&["tag", "v1.1-beta1"]);
    repo.write(CART_PATH, CART.replace("    ", "  ")).commit("Indent");
    repo.git(&["tag", "v1.1"]);
    repo.replace(CART_PATH, "log()", "trace()").commit("Trace");
    repo.git(&["tag", "v1.2"]);
    repo
}

/// So many events in each version. The stack is the last one's.
fn seen_in(versions: &[(&str, u64)]) -> Crash {
    let share = |&(name, events): &(&str, u64)| Share {
        name: name.into(),
        events,
        of_app: None,
        ..Share::default()
    };
    let impact = Impact {
        events: versions.iter().map(|(_, events)| events).sum(),
        versions: versions.iter().map(share).collect(),
        ..Impact::default()
    };
    let release = versions.last().map(|(name, _)| Release { version: (*name).into(), build: None });
    Crash { impact, release, ..crash(&[TOTAL]) }
}

#[test]
fn a_change_since_the_last_clean_release_comes_before_the_failing_lines_author() {
    let triage = triage(regressed().path(), seen_in(&[("1.1", 30), ("1.2", 9)]));
    assert_eq!(verdicts(&triage), ["Strong Drop the check", "Weak Write the line", "Weak Trace"]);
    let clean = triage.last_clean_release.unwrap();
    assert_eq!((&*clean.version, &*clean.first_crashing), ("1.0", "1.1"));
}

#[test]
fn a_lone_report_a_partial_count_or_an_older_sighting_clears_no_release() {
    let repo = regressed();
    let (mut partial, mut older) = (seen_in(&[("1.1", 30)]), seen_in(&[("1.1", 30)]));
    partial.impact.events += 1;
    older.impact.first_seen = "2025-12-01T00:00:00Z".parse().ok();
    for crash in [seen_in(&[("1.1", 1)]), partial, older] {
        let triage = triage(repo.path(), crash);
        assert_eq!(verdicts(&triage), ["Strong Write the line", "Fair Drop the check"]);
        assert_eq!(triage.last_clean_release, None);
    }
}

#[test]
fn the_first_commit_and_stale_lines_are_weak_evidence() {
    assert_eq!(verdicts(&triage(released().path(), crash(&[TOTAL]))), ["Weak Start"]);
    let stale = triage(regressed().path(), crash(&["shop.Cart.total(Cart.java:70)"]));
    assert_eq!(verdicts(&stale), ["Weak Write the line"]);
}

#[test]
fn a_report_from_another_app_blames_no_one() {
    let triage = triage(regressed().path(), crash(&["shop.Till.open(Till.java:7)"]));
    assert_noted(&triage, "another app");
    assert_eq!((triage.suspect_commits, triage.likely_fixed_by), (vec![], None));
}

#[test]
fn without_a_release_nothing_after_the_crash_is_blamed() {
    let repo = repo_with(&[(CART_PATH, &CART.replace("get(0)", "first()"))]);
    repo.write(CART_PATH, CART).commit_at("Culprit", "2026-02-01T00:00:00Z");
    let fix = repo.replace(CART_PATH, "get(0)", "any()").commit_at("Fix", "2026-04-01T00:00:00Z");
    let on = |day: &str| {
        let time = format!("{day}T00:00:00Z").parse().ok();
        let impact = Impact { events: 1, first_seen: time, last_seen: time, ..Impact::default() };
        triage(repo.path(), Crash { release: None, impact, ..crash(&[TOTAL]) })
    };
    assert_eq!(verdicts(&on("2026-03-01")), ["Fair Culprit"]);
    assert_eq!(on("2026-03-01").likely_fixed_by, Some(fix));
    assert_eq!(on("2025-01-01").suspect_commits, []);
    assert_noted(&on("2025-01-01"), "written after the crash");
}

#[test]
fn a_fix_says_which_release_first_had_it_or_a_copy_of_it() {
    let repo = released();
    repo.commit("Go on");
    let fix = repo.replace(CART_PATH, "log();", "if (items.isEmpty()) return 0;").commit("Guard");
    let released_in = || triage(repo.path(), crash(&[TOTAL])).likely_fix.unwrap().released_in;
    assert_eq!(released_in(), None);
    repo.git(&["tag", "v1.10"]);
    repo.git(&["tag", "v1.9"]);
    assert_eq!(released_in().as_deref(), Some("1.9"));
    repo.git(&["switch", "--quiet", "--detach", "v1.0"]);
    repo.git(&["cherry-pick", fix.as_str()]);
    repo.git(&["tag", "v1.0.1"]);
    assert_eq!(released_in().as_deref(), Some("1.0.1"));

    let release = crash(&[]).release;
    let still = triage(repo.path(), Crash { release, ..seen_in(&[("1.0", 5), ("1.9", 5)]) });
    assert_noted(&still, "1.9 still crashes");
    assert_eq!(still.likely_fixed_by, None);
}

#[test]
fn without_a_line_only_a_commit_that_speaks_of_a_crash_is_a_fix() {
    let repo = released();
    repo.replace(CART_PATH, "log()", "trace()").commit("Trace");
    let fixed_by = || triage(repo.path(), crash(&["shop.Cart.total()"])).likely_fixed_by;
    assert_eq!(fixed_by(), None);
    let fix = repo.replace(CART_PATH, "get(0)", "any()").commit("Fix the crash on an empty cart");
    assert_eq!(fixed_by(), Some(fix));
}

#[test]
fn an_edit_beside_the_line_is_a_fix_only_if_it_names_the_exception() {
    let repo = released();
    let exception_type = Some("java.util.NoSuchElementException".to_owned());
    let crash = Crash { exception_type, ..crash(&[TOTAL]) };
    repo.replace(CART_PATH, "log()", "trace()").commit("Fix a crash in the log");
    assert_eq!(triage(repo.path(), crash.clone()).likely_fixed_by, None);
    let fix = repo.replace(CART_PATH, "trace()", "load()").commit("Load\n\nNoSuchElementException");
    assert_eq!(triage(repo.path(), crash).likely_fixed_by, Some(fix));
}

#[test]
fn a_reason_says_when_its_line_number_is_not_the_targets() {
    let repo = regressed();
    let reason = || triage(repo.path(), seen_in(&[("1.2", 1)])).suspect_commits.remove(0).reason;
    assert!(reason().ends_with("Cart.java:7."), "{}", reason());
    repo.replace(CART_PATH, "class", "\n\nclass").commit("Space out");
    assert!(reason().ends_with("Cart.java:7 as it shipped."), "{}", reason());
}

#[test]
fn a_reformat_or_a_move_makes_no_regression() {
    let (repo, moved) = (repo_with(&[(CART_PATH, CART)]), "core/src/main/java/shop/Cart.java");
    let bucket = || triage(repo.path(), crash(&[TOTAL])).bucket;
    repo.write(CART_PATH, CART.replace("    ", "\t")).commit_at("Indent", "2026-06-20T00:00:00Z");
    fs::remove_file(repo.path().join(CART_PATH)).unwrap();
    repo.write(moved, CART).commit_at("Move", "2026-06-21T00:00:00Z");
    assert_eq!(bucket(), Bucket::New);
    repo.replace(moved, "log()", "trace()").commit_at("Trace", "2026-06-22T00:00:00Z");
    repo.replace(moved, "  trace()", "trace()").commit_at("Indent", "2026-06-23T00:00:00Z");
    assert_eq!(bucket(), Bucket::Regression);
}

#[test]
fn code_that_only_the_message_names_is_blamed_weakly_as_it_shipped() {
    let repo = repo_with(&[(CART_PATH, CART)]);
    repo.replace(CART_PATH, "log()", "trace()").commit("Trace");
    repo.git(&["tag", "v1.0"]);
    repo.replace(CART_PATH, "trace()", "note()").commit("After the release");
    let saying = |message: &str| {
        let crash = crash(&["android.os.Looper.loop(Looper.java:1)"]);
        triage(repo.path(), Crash { message: Some(message.into()), ..crash })
    };
    let named = saying("Failed in shop.Cart.total");
    assert_eq!((verdicts(&named), named.bucket), (vec!["Weak Trace".into()], Bucket::Regression));
    let unnamed = saying("Failed");
    assert_eq!((unnamed.suspect_commits, unnamed.bucket), (vec![], Bucket::External));
}

#[test]
fn only_a_frame_or_a_name_in_the_message_implicates_the_app() {
    let repo = repo_with(&[(CART_PATH, &CART.replace("class", "import com.charts.Pie;class"))]);
    let pie = "com.charts.Pie.draw(Pie.java:1)";
    assert_ne!(triage(repo.path(), crash(&[pie, TOTAL])).bucket, Bucket::External);
    let used = triage(repo.path(), crash(&[pie]));
    assert_eq!((used.bucket, used.suspect_commits, used.notes), (Bucket::External, vec![], vec![]));
    assert_noted(&triage(repo.path(), crash(&["org.bank.Cart.total(Cart.java:7)"])), "another app");
}
