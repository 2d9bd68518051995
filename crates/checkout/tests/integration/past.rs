use std::{collections::BTreeSet, process::Command};

use crashlane_checkout::Repo;
use crashlane_testkit::git::TestRepo;

use crate::{clone, open};

fn objects(repo: &Repo) -> BTreeSet<String> {
    let list = ["cat-file", "--batch-all-objects", "--batch-check=%(objectname)"];
    let output = Command::new("git").arg("--git-dir").arg(repo.git_dir()).args(list).output();
    String::from_utf8(output.unwrap().stdout).unwrap().lines().map(String::from).collect()
}

#[test]
fn a_cut_holds_exactly_its_heads_history_also_when_it_builds_on_an_older_one() {
    let repo = TestRepo::default();
    let text = "a line that every version shares\n".repeat(50);
    let version = |name: &str| repo.write("a.txt", format!("{text}{name}")).commit(name);
    let first = version("first");
    repo.git(&["tag", "--annotate", "--message", "Crashes; fixed later", "v1"]);
    let second = version("second");
    version("much, much later");
    repo.git(&["tag", "v2"]);
    // Old versions become deltas against later ones.
    repo.git(&["repack", "-adfq"]);
    let (whole, folder) = (open(&repo), tempfile::tempdir().unwrap());

    let older = whole.cut(&folder.path().join("1"), &[&first], None).unwrap();
    let newer = whole.cut(&folder.path().join("2"), &[&second], Some((&older, &first))).unwrap();

    for (cut, head) in [(&older, &first), (&newer, &second)] {
        let history = repo.git(&["rev-list", "--objects", "--no-object-names", head.as_str()]);
        assert_eq!(objects(cut), history.lines().map(String::from).collect());
        assert_eq!(cut.tags().unwrap(), [("v1".to_owned(), first.clone())].into());
        assert!(cut.alternates().unwrap().is_empty());
        assert_eq!(cut.text_at(&first, "a.txt").unwrap().unwrap(), format!("{text}first"));
    }
}

#[test]
fn a_clone_that_lacks_large_files_is_cut_and_read_without_them() {
    let repo = TestRepo::default();
    repo.git(&["config", "uploadpack.allowFilter", "true"]);
    let head = repo.write("big.bin", [7; 5000]).write("a.txt", "small").commit("Start");
    let (_clone, partial) = clone(&repo, &["--bare", "--filter=blob:limit=1k"]);
    let (folder, before) = (tempfile::tempdir().unwrap(), objects(&partial));

    let cut = partial.cut(folder.path(), &[&head], None).unwrap();
    let (files, lacking) = cut.snapshot(&head).unwrap().without_lacking().unwrap();

    assert_eq!(lacking, ["big.bin"]);
    assert_eq!(Vec::from_iter(files.paths().unwrap()), ["a.txt"]);
    assert_eq!(objects(&partial), before);
}
