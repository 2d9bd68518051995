use std::{collections::BTreeMap, fs, os::unix::fs::symlink};

use crashlane_checkout::{Edit, EditError, FileChange, Match, Snapshot};
use crashlane_testkit::git::TestRepo;
use tempfile::TempDir;

use crate::{clone, open};

fn committed(repo: &TestRepo) -> Snapshot {
    open(repo).snapshot(&repo.commit("Change")).unwrap()
}

fn edit(files: &Snapshot, path: &str, old: Option<&str>, new: &str) -> Result<Snapshot, EditError> {
    let edit = Edit { path: path.into(), old: old.map(Into::into), new: new.into() };
    files.edited(&[edit], |_| false).unwrap()
}

fn assert_round_trip(before: &Snapshot, after: &Snapshot) {
    let diff = before.diff_to(after).unwrap();
    assert_eq!(before.apply(&diff).unwrap().id(), after.id(), "{diff}");
}

#[test]
fn an_edit_and_its_diff_keep_line_endings_and_encoding() {
    let cases: [(&[u8], &[u8]); 6] = [
        (b"a\rb\rc\r", b"a\rB\rmore\rc\r"),
        (b"a\r\nb\r\nc\r\n", b"a\r\nB\r\nmore\r\nc\r\n"),
        (b"caf\xe9\nb\nc\n", b"caf\xe9\nB\nmore\nc\n"),
        (b"caf\xe9\r\nb\r\nc", b"caf\xe9\r\nB\r\nmore\r\nc"),
        (b"\xef\xbb\xbfb\nc", b"\xef\xbb\xbfB\nmore\nc"),
        (b"// Licence\na\r\nb\r\nc\r\n", b"// Licence\na\r\nB\r\nmore\r\nc\r\n"),
    ];
    for (content, expected) in cases {
        let repo = TestRepo::default();
        let before = committed(repo.write("A.java", content));
        let after = edit(&before, "A.java", Some("b\nc"), "B\nmore\nc").unwrap();
        assert_eq!(after.read("A.java").unwrap().unwrap(), expected);
        assert_round_trip(&before, &after);
    }
}

fn utf16(text: &str, order: fn(u16) -> [u8; 2]) -> Vec<u8> {
    format!("\u{feff}{text}").encode_utf16().flat_map(order).collect()
}

#[test]
fn utf16_is_read_edited_and_counted_as_text() {
    for order in [u16::to_le_bytes, u16::to_be_bytes] {
        let repo = TestRepo::default();
        let before = committed(repo.write("A.strings", utf16("é\r\nb\r\n", order)));
        assert_eq!(before.text("A.strings").unwrap().unwrap(), "é\r\nb\r\n");
        let after = edit(&before, "A.strings", Some("é\nb"), "é\n😀\nc").unwrap();
        assert_eq!(after.read("A.strings").unwrap().unwrap(), utf16("é\r\n😀\r\nc\r\n", order));
        let counted = FileChange { path: "A.strings".into(), added: 2, removed: 1 };
        assert_eq!(before.changes_to(&after).unwrap(), [counted]);
        assert_round_trip(&before, &after);
    }
}

#[test]
fn bytes_of_a_legacy_encoding_survive_an_edit_or_it_is_refused() {
    // Latin-1 words that look alike once decoded, and Shift-JIS whose second byte is a backslash.
    let content = b"a(\"caf\xe9\");\nb(\"caf\xe8\");\n// \x95\x5c\n// \x94\x5c\nc();\n";
    let repo = TestRepo::default();
    let files = committed(repo.write("A.java", content).write("B.java", b"a\0b\0"));
    let edited = |old: &str, new: &str| {
        let (old, new) = (old.replace('~', "\u{fffd}"), new.replace('~', "\u{fffd}"));
        let after = edit(&files, "A.java", Some(&old), &new)?;
        Ok(after.read("A.java").unwrap().unwrap().escape_ascii().to_string())
    };
    let both = "a(\"caf~\");\nb(\"caf~\");";
    let kept = [
        ("a(\"caf~\");", "if (x) a(\"caf~\", 1);", r#"if (x) a(\"caf\xe9\", 1);\nb(\"caf\xe8"#),
        (both, "b(\"caf~\");\n  a(\"caf~\");", r#"b(\"caf\xe8\");\n  a(\"caf\xe9"#),
        ("// ~\\\n// ~\\\nc", "// ~\\\nd();\n// ~\\\ne", r"\x95\\\nd();\n// \x94\\\ne();"),
        ("b(", "d(", r#"d(\"caf\xe8\");"#),
    ];
    for (old, new, expected) in kept {
        let after = edited(old, new).unwrap();
        assert!(after.contains(expected), "{after}");
    }
    let refused = [
        ("c();", "c(\"é\");"),
        ("c();", "c(\"caf~\");"),
        (both, "d(\"caf~\");\ne(\"caf~\");"),
        ("\\\nc", "\nc"),
    ];
    for (old, new) in refused {
        assert_eq!(edited(old, new), Err(EditError::LegacyEncoding { path: "A.java".into() }));
    }
    let error = edit(&files, "B.java", Some("a"), "c").unwrap_err();
    assert_eq!(error, EditError::NotText { path: "B.java".into() });
}

#[test]
fn each_line_keeps_its_own_ending() {
    let repo = TestRepo::default();
    let before = committed(repo.write("A.java", "a\r\nb\nc\r\nd"));
    let after = edit(&before, "A.java", Some("a\nb\nc\nd"), "A\nb\nc\nd\ne\n").unwrap();
    assert_eq!(after.text("A.java").unwrap().unwrap(), "A\r\nb\nc\r\nd\r\ne");
}

#[test]
fn a_new_file_takes_its_neighbours_line_endings() {
    let repo = TestRepo::default();
    let files = committed(repo.write("win/src/A.java", "a\r\n").write("mac/A.kt", "a\n"));
    let created = |path, text| edit(&files, path, None, text).unwrap().text(path).unwrap().unwrap();
    assert_eq!(created("win/test/B.kt", "b\n"), "b\r\n");
    assert_eq!(created("mac/B.kt", "b\r\n"), "b\n");
}

#[test]
fn appended_text_follows_the_file() {
    let cases: [(&[u8], &[u8]); 4] = [
        (b"", b"b\nc\n"),
        (b"\xef\xbb\xbfa\r\n", b"\xef\xbb\xbfa\r\nb\r\nc\r\n"),
        (b"caf\xe9", b"caf\xe9\nb\nc"),
        (b"\xff\xfea\0\n\0", b"\xff\xfea\0\n\0b\0\n\0c\0\n\0"),
    ];
    for (content, expected) in cases {
        let repo = TestRepo::default();
        let files = committed(repo.write("A.swift", content));
        let after = files.appended("A.swift", "b\nc\n").unwrap().unwrap();
        assert_eq!(after.read("A.swift").unwrap().unwrap(), expected);
        let missing = files.appended("B.swift", "b").unwrap().unwrap_err();
        assert_eq!(missing, EditError::NoSuchFile { path: "B.swift".into() });
    }
}

#[test]
fn an_edit_may_open_with_a_line_break() {
    let repo = TestRepo::default();
    let before = committed(repo.write("A.java", "a\r\nb\r\n"));
    let after = edit(&before, "A.java", Some("\nb"), "\nc").unwrap();
    assert_eq!(after.text("A.java").unwrap().unwrap(), "a\r\nc\r\n");
}

#[test]
fn a_diff_carries_new_deleted_binary_and_executable_files() {
    let repo = TestRepo::default();
    let before = committed(repo.write("gone", "1\n").write("run", "plain\n"));
    fs::remove_file(repo.path().join("gone")).unwrap();
    repo.write("run", "#!/bin/sh\n").write("icon é.png", b"\x00\xff").write("empty", "");
    let after = committed(&repo);
    assert_round_trip(&before, &after);
    let removal = FileChange { path: "gone".into(), added: 0, removed: 1 };
    assert!(before.changes_to(&after).unwrap().contains(&removal));
}

#[test]
fn the_diff_of_no_change_applies() {
    let repo = TestRepo::default();
    let files = committed(repo.write("A.java", "a\n"));
    assert_round_trip(&files, &files);
}

#[test]
fn an_edit_must_match_exactly_once() {
    let repo = TestRepo::default();
    let files = committed(repo.write("A.java", "a\n}\n}\n}\n"));
    let error = |path, old| edit(&files, path, old, "x").unwrap_err();
    let path = || "A.java".to_owned();
    assert_eq!(error("A.java", Some("b")), EditError::NotFound { path: path() });
    assert_eq!(error("A.java", Some("}\n}")), EditError::Ambiguous { path: path(), count: 2 });
    assert_eq!(error("A.java", None), EditError::AlreadyExists { path: path() });
    assert_eq!(error("B.java", Some("a")), EditError::NoSuchFile { path: "B.java".into() });
}

#[test]
fn a_working_copy_holds_the_edited_files() {
    let (repo, folder) = (TestRepo::default(), tempfile::tempdir().unwrap());
    let head = repo.write("src/A.java", "a\r\n").commit("Start");
    let scratch = open(&repo).scratch(&folder.path().join("scratch")).unwrap();
    let objects = repo.git(&["count-objects"]);
    let files = edit(&scratch.snapshot(&head).unwrap(), "src/A.java", Some("a"), "b").unwrap();
    scratch.check_out(&head, &files, &folder.path().join("copy")).unwrap();
    assert_eq!(fs::read(folder.path().join("copy/src/A.java")).unwrap(), b"b\r\n");
    assert_eq!((repo.read("src/A.java"), repo.git(&["count-objects"])), ("a\r\n".into(), objects));
}

#[test]
fn reading_a_partial_clone_fetches_nothing() {
    let origin = TestRepo::default();
    let head = origin.write("A.java", "a\n").commit("Start");
    origin.git(&["config", "uploadpack.allowFilter", "true"]);
    let (folder, partial) = clone(&origin, &["--bare", "--filter=blob:none"]);
    let packs = || fs::read_dir(folder.path().join("objects/pack")).unwrap().count();
    let before = packs();
    assert!(partial.snapshot(&head).unwrap().read("A.java").is_err());
    assert_eq!(packs(), before);
}

/// A repository with links to a private folder, and the paths that would lead out of its files.
fn with_ways_out() -> (TestRepo, TempDir, Snapshot, Vec<String>) {
    let (repo, outside) = (TestRepo::default(), tempfile::tempdir().unwrap());
    let private = outside.path().join("private");
    fs::write(&private, "private\n").unwrap();
    symlink(&private, repo.path().join("file-link")).unwrap();
    symlink(outside.path(), repo.path().join("folder-link")).unwrap();
    repo.git(&["config", "some.private", "private"]);
    let files = committed(repo.write("src/A.java", "class A {}\n"));
    let sibling = outside.path().file_name().unwrap().display();
    let paths = vec![
        private.display().to_string(),
        format!("../{sibling}/private"),
        format!("src/../../{sibling}/private"),
        "file-link".into(),
        "folder-link/private".into(),
        ".git/config".into(),
        "src/.GIT/config".into(),
    ];
    (repo, outside, files, paths)
}

#[test]
fn reads_and_searches_stay_inside_the_commit() {
    let (_repo, _outside, files, paths) = with_ways_out();
    assert_eq!(files.paths().unwrap().collect::<Vec<_>>(), ["src/A.java"]);
    for path in paths.iter().map(String::as_str).chain(["*", ""]) {
        assert_eq!(files.read(path).unwrap(), None, "{path}");
        assert_eq!(files.search("private", path, 5).unwrap(), [], "{path}");
    }
}

#[test]
fn edits_stay_inside_the_commit() {
    let (_repo, outside, files, paths) = with_ways_out();
    for path in paths.into_iter().chain(["src", "src/A.java/B.java", ""].map(String::from)) {
        for old in [None, Some("private")] {
            let error = edit(&files, &path, old, "changed").unwrap_err();
            assert_eq!(error, EditError::BadPath { path: path.clone() });
        }
    }
    assert_eq!(fs::read_to_string(outside.path().join("private")).unwrap(), "private\n");
}

#[test]
fn diffs_and_new_files_stay_inside_the_commit() {
    let (_repo, _outside, files, paths) = with_ways_out();
    for path in paths {
        let diff = format!(
            "diff --git a/{path} b/{path}\nnew file mode 100644\n--- /dev/null\n+++ b/{path}\n\
             @@ -0,0 +1 @@\n+changed\n"
        );
        match files.apply(&diff) {
            // Git reads `b//tmp/x` as `b/tmp/x`.
            Ok(applied) => assert!(applied.has_file(path.strip_prefix('/').unwrap()).unwrap()),
            Err(error) => assert!(error.to_string().contains("does not apply"), "{error}"),
        }
        if !path.contains("link") {
            let file = BTreeMap::from([(path.clone(), b"changed".to_vec())]);
            assert!(files.with_files(&file).is_err(), "{path}");
        }
    }
}

#[test]
fn a_search_gives_committed_lines_of_the_named_paths() {
    let repo = TestRepo::default();
    repo.write("a b/A.java", "x\r\n--total: 1\r\n--total: 2\r\n").write("B.kt", "--total\n");
    let files = committed(&repo);
    repo.write("C.java", "--total\n");
    let first = Match { path: "a b/A.java".into(), line: 2, text: "--total: 1".into() };
    assert_eq!(files.search("--tot(al)", "*.java", 1).unwrap(), [first]);
    assert_eq!(files.search("--total", "", 5).unwrap().len(), 3);
    assert!(files.search("(", "", 5).is_err());
}
