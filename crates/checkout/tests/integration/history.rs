use crashlane_testkit::git::TestRepo;

use crate::{clone, open};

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
    let head = repo.commit("Rename");
    repo.git(&["config", "blame.ignoreRevsFile", ".git-blame-ignore-revs"]);

    let blame = |lines| open(&repo).blame(&head, "-B [1].java", &lines).unwrap();
    assert_eq!((blame(1..=1).id, blame(1..=1).is_shallow_boundary), (first, false));
    let newest = blame(1..=3);
    assert_eq!((newest.id, &*newest.author, &*newest.subject), (second, "Shop team", "Café"));
    assert_eq!(newest.authored.to_string(), "2026-02-01T00:00:00Z");
}

#[test]
fn the_edge_of_a_shallow_clone_is_marked() {
    let origin = TestRepo::default();
    origin.write("A.java", "one();\n").commit("Start");
    origin.commit("Unrelated");
    let head = origin.write("A.java", "one();\ntwo();\n").commit("Add a line");
    let (_folder, shallow) = clone(&origin, &["--depth=2"]);
    assert!(shallow.blame(&head, "A.java", &(1..=1)).unwrap().is_shallow_boundary);
    assert!(!shallow.blame(&head, "A.java", &(2..=2)).unwrap().is_shallow_boundary);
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
