use crashlane_checkout::Repo;
use crashlane_schema::Excerpt;
use crashlane_testkit::git::TestRepo;

use super::*;

const CART: &str = "src/main/java/shop/Cart.java";
const SAMPLE: &str = "src/test/java/shop/CartTest.java";
const NEW: &str = "src/test/java/shop/CrashTest.java";
const JUNIT_4: &str = "package shop;\n\nimport static org.junit.Assert.assertEquals;\n\nimport org.junit.Test;\n\nclass CartTest {\n  @Test public void adds() {}\n}\n";

/// A repository whose nearest test is the first of `files`, and whose failing file is `Cart`.
fn shop(files: &[(&str, &str)]) -> (TestRepo, Snapshot, Evidence) {
    let repo = TestRepo::default();
    repo.write(CART, "package shop;\r\n\r\nimport java.util.Map;\r\nimport shop.web.Page;\r\n\r\nclass Cart {}\r\n")
        .write("src/main/java/shop/money/Yen.java", "package shop.money;\nclass Yen {}\n")
        .write("src/main/java/shop/pdf/Page.java", "package shop.pdf;\nclass Page {}\n")
        .write("src/main/java/shop/util/String.java", "package shop.util;\nclass String {}\n");
    for (path, text) in files {
        repo.write(path, text);
    }
    let snapshot = Repo::open(repo.path()).unwrap().snapshot(&repo.commit("Add it")).unwrap();
    let excerpt = |path: &str| Excerpt { path: path.to_owned(), spans: Vec::new() };
    let nearest_test = Some(excerpt(files[0].0));
    (repo, snapshot, Evidence { code: vec![excerpt(CART)], nearest_test, ..Evidence::default() })
}

fn completed(sample: (&str, &str), path: &str, code: &str) -> String {
    let (_repo, files, evidence) = shop(&[sample]);
    Scaffold::new(&files, &evidence).unwrap().file(path, code).unwrap()
}

#[test]
fn a_bare_method_gets_its_package_class_and_the_imports_that_its_neighbours_mean() {
    let code = "import java.time.Duration;\n\n@Test\npublic void pays() {\n  String none = null;\n\n  assertNull(new Cart().pay(Yen.ZERO, new Page(), Duration.ZERO));\n}";
    assert_eq!(
        completed((SAMPLE, JUNIT_4), NEW, code),
        "package shop;

import static org.junit.Assert.assertNull;

import java.time.Duration;
import org.junit.Test;
import shop.money.Yen;
import shop.web.Page;

public class CrashTest {
  @Test
  public void pays() {
    String none = null;

    assertNull(new Cart().pay(Yen.ZERO, new Page(), Duration.ZERO));
  }
}
"
    );
}

#[test]
fn common_classes_and_assertions_are_imported_though_the_sample_has_none() {
    let sample = "package shop;\nimport org.junit.jupiter.api.Test;\nimport static shop.Checks.assertCartEquals;\nclass CartTest {}\n";
    let code = "@Test void pays() throws IOException { assertEquals(Arrays.asList(), Cart.of()); }";
    let file = completed((SAMPLE, sample), NEW, code);
    let imports = Vec::from_iter(file.lines().filter_map(|line| line.strip_prefix("import ")));
    assert_eq!(
        imports,
        [
            "static org.junit.jupiter.api.Assertions.assertEquals;",
            "java.io.IOException;",
            "java.util.Arrays;",
            "org.junit.jupiter.api.Test;"
        ]
    );
}

#[test]
fn a_whole_file_or_another_language_is_taken_as_it_is() {
    for (path, code) in [
        (NEW, "package shop;\nclass CrashTest { Yen yen; }\n"),
        ("Tests/CrashTests.swift", "import XCTest\nfunc testPays() {}\n"),
    ] {
        assert_eq!(completed((SAMPLE, JUNIT_4), path, code), code);
    }
}

#[test]
fn the_samples_wildcard_or_junit_3_base_class_is_followed() {
    let wild = JUNIT_4.replace("assertEquals", "*");
    let file = completed((SAMPLE, &wild), NEW, "@Test public void a() { assertTrue(true); }");
    assert!(file.contains("import static org.junit.Assert.*;\n"), "{file}");

    let old =
        "package shop;\nimport junit.framework.TestCase;\nclass CartTest extends TestCase {}\n";
    assert_eq!(
        completed((SAMPLE, old), NEW, "public void testA() { assertTrue(true); }"),
        "package shop;\n\nimport junit.framework.TestCase;\n\npublic class CrashTest extends TestCase {\n    public void testA() { assertTrue(true); }\n}\n"
    );
}

#[test]
fn kotlin_keeps_its_own_class_and_its_raw_strings() {
    let sample = "package shop\n\nimport kotlinx.coroutines.test.runTest\nimport org.junit.Test\nimport org.junit.runner.RunWith\nimport shop.ext.inYen\n\nclass CartTest {\n    @Test fun adds() {}\n}\n";
    let (sample, path) =
        (("src/test/java/shop/CartTest.kt", sample), "src/test/java/shop/CrashTest.kt");
    let class = "@RunWith(Runner::class)\nclass CrashTest {\n    @Test fun a() = runTest { 1.inYen() }\n}\nfun help() {}";
    assert_eq!(
        completed(sample, path, class),
        format!(
            "package shop\n\nimport kotlinx.coroutines.test.runTest\nimport org.junit.Test\nimport org.junit.runner.RunWith\nimport shop.ext.inYen\n\n{class}\n"
        )
    );
    let file = completed(sample, path, "@Test fun a() {\n    read(\"\"\"\n x\n\"\"\")\n}");
    assert!(
        file.ends_with(
            "class CrashTest {\n    @Test fun a() {\n        read(\"\"\"\n x\n\"\"\")\n    }\n}\n"
        ),
        "{file}"
    );
}

#[test]
fn a_guard_goes_after_the_test_in_any_language_with_the_imports_that_it_adds() {
    let swift =
        ("Tests/T.swift", "import XCTest\n\nclass T: XCTestCase {\n    func testA() {}\n}\n");
    let (_repo, files, evidence) = shop(&[(SAMPLE, JUNIT_4), swift]);
    let scaffold = Scaffold::new(&files, &evidence).unwrap();
    let with = |path, after, code| {
        scaffold.beside(path, after, code).unwrap().map(|it| it.text(path).unwrap().unwrap())
    };
    assert_eq!(
        with(SAMPLE, "adds", "    @Test public void b() {\n      assertTrue(Yen.OK);\n    }")
            .unwrap(),
        "package shop;\n\nimport static org.junit.Assert.assertEquals;\nimport static org.junit.Assert.assertTrue;\n\nimport org.junit.Test;\nimport shop.money.Yen;\n\nclass CartTest {\n  @Test public void adds() {}\n\n  @Test public void b() {\n    assertTrue(Yen.OK);\n  }\n}\n"
    );
    assert_eq!(
        with(swift.0, "testA", "import XCTest\nfunc testB() {}").unwrap(),
        swift.1.replace("{}\n", "{}\n\n    func testB() {}\n")
    );
    assert_eq!(
        with(SAMPLE, "gone", "void b() {}"),
        Err(EditError::NotFound { path: SAMPLE.into() })
    );
}

#[test]
fn an_import_is_added_once_in_order_and_in_the_files_line_endings() {
    let (_repo, files, _) = shop(&[(SAMPLE, JUNIT_4)]);
    let names = ["java.util.Set", "import java.util.Map;", "java.io.File"].map(String::from);
    let files = with_imports(files, CART, &names).unwrap().unwrap();
    assert_eq!(
        files.read(CART).unwrap().unwrap(),
        b"package shop;\r\n\r\nimport java.io.File;\r\nimport java.util.Map;\r\nimport java.util.Set;\r\nimport shop.web.Page;\r\n\r\nclass Cart {}\r\n"
    );
}
