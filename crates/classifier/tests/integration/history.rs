//! What the shipped commit adds: carried lines, blame and fixes.

use std::{collections::BTreeMap, fs, path::Path};

use crashlane_schema::{Bucket, CommitId, Triage};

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
