use crashlane_checkout::{Authorship, Doubt, Extent, Line, Repo};
use crashlane_testkit::git::TestRepo;

use crate::{clone, open};

const CART: &str = "package shop;

class Cart {
    int total() {
        log();
        int price = items.get(0).price();
        if (price > limit) {
            warn(price);
        }
        return price;
    }
}
";

/// The cart, whose sixth line is by "Culprit".
fn shop() -> TestRepo {
    let repo = TestRepo::default();
    repo.write("Cart.java", CART.replace("items.get(0)", "first()")).commit("Start");
    repo.write("Cart.java", CART).commit("Culprit");
    repo
}

fn changes(repo: &Repo, path: &str, number: u32, extent: Extent) -> Vec<Authorship> {
    let head = repo.target(None).unwrap().commit;
    let (line, ignored) =
        (Line { path: path.into(), number }, repo.ignored_commits(&head).unwrap());
    repo.blame(&head, &line, extent, &ignored).unwrap().map(Result::unwrap).collect()
}

/// Who last changed the line that holds `text`, and its function.
fn blamed(repo: &TestRepo, path: &str, text: &str) -> [String; 2] {
    let index = repo.read(path).lines().position(|line| line.contains(text)).unwrap();
    [Extent::Line, Extent::Function]
        .map(|extent| changes(&open(repo), path, index as u32 + 1, extent).remove(0).commit.subject)
}

#[test]
fn tags_name_commits_whether_annotated_or_not() {
    let repo = TestRepo::default();
    let commit = repo.commit("Start");
    repo.git(&["tag", "v1"]);
    repo.git(&["tag", "--annotate", "--message=Release", "release/2"]);
    repo.git(&["tag", "a-tree", "HEAD^{tree}"]);
    let expected = ["release/2", "v1"].map(|name| (name.to_owned(), commit.clone()));
    assert_eq!(open(&repo).tags().unwrap(), expected.into());
}

#[test]
fn blame_sees_through_indentation_and_renames() {
    let repo = TestRepo::default();
    let first = repo.write("A.java", "one();\ntwo();\nthree();\n").commit("Start");
    let second = repo.replace("A.java", "two", "deux").commit_at("Café", "2026-02-01T00:00:00Z");
    repo.write("A.java", "\tone();\r\n\tdeux();\r\n\tthree();\r\n").commit("Indent");
    repo.git(&["mv", "--", "A.java", "-B [1].java"]);
    repo.commit("Rename");

    let blame = |line| changes(&open(&repo), "-B [1].java", line, Extent::Line).remove(0);
    assert_eq!((blame(1).commit.id, blame(1).doubt), (first, Some(Doubt::Import)));
    let newest = blame(2).commit;
    assert_eq!((newest.id, &*newest.author, &*newest.subject), (second, "Shop team", "Café"));
    assert_eq!(newest.authored.to_string(), "2026-02-01T00:00:00Z");
}

#[test]
fn blame_sees_through_wrapping_braces_comments_and_new_names() {
    for tidy in [
        CART.replace(".get(0)", "\n.get(0)\n"),
        CART.replace(" {", "\n{"),
        CART.replace("price();", "price(); // The first."),
        CART.replace("price ", "cost ").replace("price)", "cost)").replace("price;", "cost;"),
        CART.replace("total", "sum"),
    ] {
        let repo = shop();
        repo.write("Cart.java", &tidy).commit("Tidy");
        assert_eq!(blamed(&repo, "Cart.java", "get(0)"), ["Culprit"; 2], "{tidy}");
    }
}

#[test]
fn blame_follows_a_function_to_another_file_and_a_line_to_another_function() {
    let repo = shop();
    repo.write("Cart.java", "class Cart {}\n");
    repo.write("Prices.java", CART.replace("Cart", "Prices")).commit("Move");
    assert_eq!(blamed(&repo, "Prices.java", "get(0)"), ["Culprit"; 2]);

    let line = "int price = items.get(0).price();";
    repo.replace("Prices.java", line, "int price = head();");
    let head = format!("int head() {{\n{line}\nreturn price;\n}}\nint total");
    repo.replace("Prices.java", "int total", &head).commit("Extract");
    assert_eq!(blamed(&repo, "Prices.java", "get(0)")[0], "Culprit");
}

#[test]
fn blame_passes_a_conversion_made_in_one_commit_or_two() {
    let kotlin = "package shop\n\nclass Cart {\nfun total(): Int {\nlog()\nval price = items[0].price()\n\
                  return price.also(::check)\n}\n}\n";
    for renames_first in [false, true] {
        let repo = shop();
        repo.git(&["mv", "Cart.java", "Cart.kt"]);
        if renames_first {
            repo.commit("Rename");
        }
        repo.write("Cart.kt", kotlin).commit("Convert");
        assert_eq!(blamed(&repo, "Cart.kt", "items[0]"), ["Culprit"; 2]);
        let reworked = changes(&open(&repo), "Cart.kt", 7, Extent::Line).remove(0);
        assert_eq!(reworked.doubt, Some(Doubt::Conversion));
    }
}

#[test]
fn blame_passes_the_commits_that_the_team_ignores() {
    let repo = shop();
    let lint = repo.replace("Cart.java", "int price", "final int price").commit("Lint");
    assert_eq!(blamed(&repo, "Cart.java", "get(0)"), ["Lint"; 2]);
    repo.write(".git-blame-ignore-revs", format!("# Lint\r\n{lint}\r\n")).commit("Ignore");
    assert_eq!(blamed(&repo, "Cart.java", "get(0)"), ["Culprit"; 2]);
}

#[test]
fn whoever_brought_a_line_back_is_blamed() {
    let repo = shop();
    repo.replace("Cart.java", "items.get(0)", "safe()").commit("Fix");
    repo.write("Cart.java", CART).commit("Revert");
    assert_eq!(blamed(&repo, "Cart.java", "get(0)"), ["Revert"; 2]);
}

#[test]
fn a_merge_is_not_blamed_for_the_work_of_its_branches() {
    let repo = shop();
    repo.git(&["switch", "--quiet", "--create", "feature"]);
    repo.replace("Cart.java", "log()", "trace()").commit_at("Trace", "2026-01-07T00:00:00Z");
    repo.git(&["switch", "--quiet", "main"]);
    repo.replace("Cart.java", "warn(", "fail(").commit_at("Fail", "2026-01-06T00:00:00Z");
    repo.git(&["merge", "--quiet", "--message=Merge", "feature"]);
    let all = changes(&open(&repo), "Cart.java", 6, Extent::Function);
    let subjects: Vec<_> = all.iter().map(|change| &change.commit.subject).collect();
    assert_eq!(subjects, ["Trace", "Fail", "Culprit", "Start"]);
}

#[test]
fn a_commit_that_adds_a_mass_of_files_is_an_import() {
    let repo = TestRepo::default();
    repo.commit("Start");
    for number in 0..100 {
        repo.write(&format!("{number}.txt"), "");
    }
    repo.write("Cart.java", CART).commit("Bring the app in");
    assert_eq!(changes(&open(&repo), "Cart.java", 6, Extent::Line)[0].doubt, Some(Doubt::Import));
}

#[test]
fn the_edge_of_a_shallow_clone_is_marked() {
    let origin = TestRepo::default();
    origin.write("A.java", "one();\n").commit("Start");
    origin.commit("Unrelated");
    origin.write("A.java", "one();\ntwo();\n").commit("Add a line");
    let (_folder, shallow) = clone(&origin, &["--depth=2"]);
    let is_edge =
        |line| changes(&shallow, "A.java", line, Extent::Line)[0].commit.is_shallow_boundary;
    assert_eq!([1, 2].map(is_edge), [true, false]);
}

#[test]
fn a_change_counts_from_when_it_was_merged() {
    let repo = TestRepo::default();
    repo.write("A.java", "a\n").commit_at("Start", "2025-01-01T00:00:00Z");
    repo.git(&["switch", "--quiet", "--create", "feature"]);
    repo.write("A.java", "b\n").commit_at("Change", "2025-01-02T00:00:00Z");
    repo.git(&["switch", "--quiet", "main"]);
    repo.git(&["merge", "--quiet", "--no-ff", "--message=Merge", "feature"]);
    let head = repo.write("B.java", "b\n").commit("Unrelated");
    assert_eq!(open(&repo).last_change(&head, "A.java").unwrap().unwrap().subject, "Merge");
    assert_eq!(open(&repo).last_change(&head, "*.java").unwrap(), None);
}

#[test]
fn many_questions_get_the_answers_that_single_ones_do() {
    let repo = TestRepo::default();
    let paths: Vec<String> = (0..60).map(|number| format!("{number} a.txt")).collect();
    for (branch, step) in [("main", 1), ("feature", 3), ("main", 7)] {
        if step > 1 {
            repo.git(&["checkout", "--quiet", "-B", branch, "main"]);
        }
        for path in paths.iter().step_by(step) {
            repo.write(path, step.to_string());
        }
        repo.commit(branch);
    }
    repo.git(&["merge", "--quiet", "--strategy-option=theirs", "--message=Merge", "feature"]);
    let head = repo.commit("Nothing");
    let paths = Vec::from_iter(paths.iter().map(String::as_str).chain(["absent"]));
    let singly = paths.iter().map(|path| open(&repo).last_edit(&head, path).unwrap());
    assert_eq!(open(&repo).last_edits(&head, &paths).unwrap(), Vec::from_iter(singly));
}
