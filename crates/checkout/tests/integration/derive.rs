//! Trees that are written without git, and answers that are remembered, against git's own.

use std::{collections::BTreeMap, fs, os::unix::fs::symlink, path::Path, process::Command};

use crashlane_checkout::{Repo, Snapshot};
use crashlane_testkit::git::TestRepo;
use proptest::{
    prelude::*,
    test_runner::{RngSeed, TestRunner},
};

use crate::open;

/// Names that sort differently as a file and as a folder, and one that is left to git.
const PATH: &str = r"((a|a\.b|a-|a0)/){0,3}(a|a\.b|a\.c|a\.d|b c|run|link|é)";

fn paths(files: &Snapshot) -> Vec<&str> {
    files.paths().unwrap().collect()
}

#[test]
fn derived_trees_and_their_listings_are_those_of_git() {
    for format in ["sha1", "sha256"] {
        let repo = TestRepo::default();
        fs::remove_dir_all(repo.path().join(".git")).unwrap();
        repo.git(&["init", "--quiet", &format!("--object-format={format}")]);
        repo.git(&["commit", "--quiet", "--allow-empty", "--message=Nothing"]);
        symlink("run", repo.path().join("link")).unwrap();
        repo.write("run", "#!/bin/sh\n").write("a/a0/a.b", "1\n").write("a.b/a", "2\n");
        repo.git(&["add", "."]);
        repo.git(&["update-index", "--chmod=+x", "run"]);
        repo.git(&["commit", "--quiet", "--message=Start"]);
        let opened = open(&repo);
        let at = |name| opened.snapshot(&opened.resolve(name).unwrap().unwrap()).unwrap();
        let (nothing, start) = (at("HEAD~"), at("HEAD"));

        let steps = prop::collection::vec(
            (
                prop::collection::btree_map(PATH, any::<Vec<u8>>(), 0..3),
                any::<prop::sample::Index>(),
            ),
            3,
        );
        let config = ProptestConfig {
            cases: 8,
            rng_seed: RngSeed::Fixed(1),
            failure_persistence: None,
            ..ProptestConfig::default()
        };
        let check = |steps: Vec<(BTreeMap<String, Vec<u8>>, prop::sample::Index)>| {
            let mut files = start.clone();
            for (written, removed) in steps {
                // Of a new file and a new folder of one name, only one can stand.
                let Ok(more) = files.with_files(&written) else { continue };
                let removed = paths(&more).get(removed.index(5)).copied();
                files = more.with_paths_from(&nothing, removed).unwrap();
                for (path, bytes) in written.iter().filter(|it| Some(it.0.as_str()) != removed) {
                    assert_eq!(files.read(path).unwrap().as_ref(), Some(bytes));
                }
            }
            // Git builds every folder anew, and lists it.
            let rebuilt = nothing.apply(&nothing.diff_to(&files).unwrap()).unwrap();
            assert_eq!((rebuilt.id(), paths(&rebuilt)), (files.id(), paths(&files)));
            Ok(())
        };
        TestRunner::new(config).run(&steps, check).unwrap();
        repo.git(&["fsck", "--strict", "--no-dangling"]);
    }
}

#[test]
fn a_remembered_answer_that_is_damaged_or_whose_tree_is_pruned_is_asked_again() {
    let (repo, folder) = (TestRepo::default(), tempfile::tempdir().unwrap());
    let head = repo.write("src/A.java", "a\n").commit("Start");
    let ask = |repo: &Repo| {
        let before = repo.snapshot(&head).unwrap();
        let diff = "--- a/src/A.java\n+++ b/src/A.java\n@@ -1 +1 @@\n-a\n+b\n";
        let after = before.apply(diff).unwrap();
        let found = after.search("b", "*", 1).unwrap();
        (after.text("src/A.java").unwrap(), before.diff_to(&after).unwrap(), found)
    };
    let ask_own = || ask(&open(&repo).scratch(folder.path()).unwrap());
    let first = ask_own();
    assert_eq!((first.0.as_deref(), first.2.len()), (Some("b\n"), 1));
    assert_eq!(ask_own(), first);

    let mut prune = Command::new("git");
    assert!(prune.arg("--git-dir").arg(folder.path()).arg("prune").status().unwrap().success());
    assert_eq!(ask_own(), first);

    let inside = |folder: &Path| fs::read_dir(folder).unwrap().map(|it| it.unwrap().path());
    let answers = Vec::from_iter(inside(&folder.path().join("answers")).flat_map(|it| inside(&it)));
    assert!(!answers.is_empty());
    for file in answers {
        let whole = fs::read(&file).unwrap();
        fs::remove_file(&file).unwrap();
        fs::write(&file, &whole[..whole.len() - 3]).unwrap();
    }
    assert_eq!(ask_own(), first);

    assert_eq!(ask(&open(&repo)), first);
    assert!(!repo.path().join(".git/answers").exists());
}
