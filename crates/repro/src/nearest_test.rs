//! Finds the existing test that shows how this code is tested, and where a new one belongs.

use std::{
    cmp::Reverse,
    collections::{BTreeMap, BTreeSet},
};

use anyhow::Result;
use crashlane_checkout::{
    Snapshot, file_stem, is_test_path,
    syntax::{Function, Language, SourceFile, ancestors, descendants, is_type, lines},
};
use crashlane_proof::test_methods;
use crashlane_schema::{Excerpt, Location, TestHome};

use crate::evidence::excerpt;

const MAX_CANDIDATES: usize = 20;
const MAX_EXAMPLE_LINES: usize = 25;
const MAX_HELPER_LINES: usize = 8;
/// Their tests need a device, or drive the app from another process.
const NOT_UNIT_TESTS: &[&str] =
    &["/androidTest", "/androidInstrumentedTest/", "/androidDeviceTest/", "UITests/"];

/// A sample of the nearest test, and the path for a new one: a free path, or one of the home's
/// `compiled_files` if it has any. `frames` starts with the crash's own.
pub fn find(
    frames: &[&Location],
    files: &Snapshot,
    home: Option<&TestHome>,
) -> Result<(Option<Excerpt>, Option<String>)> {
    let Some(site) = frames.first() else { return Ok((None, None)) };
    let Some(language) = Language::of(&site.path) else { return Ok((None, None)) };
    let is_at_home = |path: &str| match home {
        Some(TestHome { compiled_files: Some(compiled), .. }) => {
            compiled.iter().any(|file| file == path)
        }
        Some(home) => path.starts_with(&home.folder),
        None => false,
    };
    let is_unit_test = |path: &str| {
        let rooted = format!("/{path}");
        is_test_path(path) && !NOT_UNIT_TESTS.iter().any(|name| rooted.contains(name))
    };
    let is_akin =
        |path: &&str| Language::of(path).is_some_and(|other| other.is_jvm() == language.is_jvm());
    let mut candidates: Vec<&str> = files
        .paths()?
        .filter(is_akin)
        .filter(|path| is_at_home(path) || is_unit_test(path))
        .collect();
    // Swift and Objective-C see only what the other exports.
    let is_foreign = |path: &str| !language.is_jvm() && Language::of(path) != Some(language);
    candidates
        .sort_by_cached_key(|path| (!is_at_home(path), is_foreign(path), distance(path, frames)));

    // The best shows how to enter the code from as far out as production did.
    let mut best: Option<(Option<usize>, Excerpt)> = None;
    for path in candidates.iter().take(MAX_CANDIDATES) {
        let named_after = named_after(path, frames).filter(|_| home.is_none() || is_at_home(path));
        if best.is_some() && named_after.is_none() {
            break;
        }
        let Some((entered, found)) = files.source(path)?.and_then(|it| sample(path, &it, frames))
        else {
            continue;
        };
        if best.as_ref().is_none_or(|(outermost, _)| entered > *outermost) {
            best = Some((entered, found));
        }
    }
    let nearest = best.map(|(_, sample)| sample);
    let sampled = nearest.as_ref().map(|sample| sample.path.as_str());
    let neighbour = sampled.filter(|path| home.is_none() || is_at_home(path));
    let path = match (home, neighbour) {
        (Some(TestHome { compiled_files: Some(_), .. }), _) => {
            neighbour.or(candidates.into_iter().find(|path| is_at_home(path))).map(String::from)
        }
        (Some(home), _) if language.is_jvm() => Some(in_package(home, neighbour, site, files)?),
        (Some(home), None) => Some(free_path(&home.folder, extension(&site.path), site, files)?),
        (_, Some(test)) => Some(free_path(folder(test), extension(test), site, files)?),
        (None, None) if site.path.contains("src/main/") => {
            let mirrored = folder(&site.path).replacen("src/main/", "src/test/", 1);
            Some(free_path(&mirrored, extension(&site.path), site, files)?)
        }
        (None, None) => None,
    };
    Ok((nearest, path))
}

/// In the package of the code that crashed, where a test sees the most of it.
fn in_package(
    home: &TestHome,
    neighbour: Option<&str>,
    site: &Location,
    files: &Snapshot,
) -> Result<String> {
    let source = files.source(&site.path)?;
    let names = source
        .as_ref()
        .and_then(SourceFile::package)
        .into_iter()
        .flat_map(|package| package.split('.'));
    let package: String = names.map(|name| format!("{}/", name.trim_matches('`'))).collect();
    // Java is not compiled under `kotlin/`, and cannot call all that Kotlin declares.
    let needs_kotlin = home.folder.ends_with("/kotlin/") || extension(&site.path) == "kt";
    let extension = if needs_kotlin { "kt" } else { neighbour.map_or("java", extension) };
    free_path(&format!("{}{package}", home.folder), extension, site, files)
}

/// Smaller is nearer: the crash's module first, then a test named after a frame's file, then the
/// closest package.
fn distance(path: &str, frames: &[&Location]) -> (bool, usize, usize, usize) {
    let module = |path: &str| path.find("src/").unwrap_or(0);
    let site = frames[0].path.as_str();
    let is_elsewhere = path[..module(path)] != site[..module(site)];
    let foreign_folders =
        site.split('/').filter(|name| !path.split('/').any(|other| other == *name)).count();
    (is_elsewhere, named_after(path, frames).unwrap_or(usize::MAX), foreign_folders, path.len())
}

/// The first frame whose file the test is named after.
fn named_after(path: &str, frames: &[&Location]) -> Option<usize> {
    let name = file_stem(path).trim_start_matches("Test");
    let subject = name.trim_end_matches("Tests").trim_end_matches("Test");
    frames.iter().position(|frame| file_stem(&frame.path) == subject)
}

/// One short test that enters the code as the crash did, with its package, imports and class,
/// after the index of the outermost frame whose function it calls.
fn sample(
    path: &str,
    source: &SourceFile,
    frames: &[&Location],
) -> Option<(Option<usize>, Excerpt)> {
    let functions = source.functions().into_iter().map(|function| (function.name, function.node));
    let types = source.nodes(|kind| kind == "class_declaration").into_iter().skip(1);
    let types = types.filter_map(|node| Some((source.name_of(node)?, node)));
    let members = BTreeMap::from_iter(functions.chain(source.fields()).chain(types));
    let helpers = |test: &Function<'_>| {
        let tokens = source.tokens(test.node);
        let names = tokens.windows(2).filter(|it| it[0] != "." && it[1] != test.name);
        let names = BTreeSet::from_iter(names.map(|it| it[1]));
        Vec::from_iter(names.into_iter().filter_map(|name| members.get(name).copied()))
    };
    let entered = |test: &Function<'_>| {
        let nodes = helpers(test).into_iter().chain([test.node]);
        let tokens = BTreeSet::from_iter(nodes.flat_map(|node| source.tokens(node)));
        let is_entered = |frame: &&Location| {
            let mut names = frame.function.iter().flat_map(|name| name.rsplit('.'));
            let is_called = names.next().is_some_and(|function| tokens.contains(function));
            is_called
                && (names.any(|it| tokens.contains(it)) || tokens.contains(file_stem(&frame.path)))
        };
        frames.iter().rposition(is_entered)
    };
    let rank = |test: &Function<'_>| {
        let nodes = helpers(test).into_iter().chain([test.node]);
        let length: usize = nodes.map(|node| lines(node).count()).sum();
        // One that expects a failure shows nothing of how a result is read.
        let text = source.text_of(test.node);
        let is_odd = ["expected", "Throw", "catch"].iter().any(|word| text.contains(word));
        (length > MAX_EXAMPLE_LINES, Reverse(entered(test)), is_odd, length)
    };
    let example = test_methods(source).into_iter().map(|(_, test)| test).min_by_key(rank)?;

    // A class's opening names its runner, such as Robolectric's, or its base class.
    let (mut wanted, mut used) = (Vec::new(), source.tokens(example.node));
    for helper in helpers(&example).into_iter().filter(|&it| lines(it).count() <= MAX_HELPER_LINES)
    {
        used.extend(source.tokens(helper));
        wanted.push(lines(helper));
    }
    for owner in ancestors(example.node).filter(|&node| is_type(node)) {
        let body = descendants(owner).find(|node| node.kind().ends_with("_body"));
        let opening = *lines(owner).start()
            ..=*lines(body.filter(|_| source.language != Language::ObjectiveC).unwrap_or(owner))
                .start();
        let in_opening = source.tokens(owner).into_iter().take_while(|&token| token != "{");
        used.extend(in_opening);
        wanted.push(opening);
    }
    let is_needed = |node| match source.tokens(node)[..] {
        _ if !source.language.is_jvm() => true,
        ["package", ..] => true,
        ["import", .., name, ";"] | ["import", .., name] => {
            name.ends_with('*') || used.contains(&name)
        }
        _ => false,
    };
    let is_header = |kind: &str| {
        matches!(
            kind,
            "package_declaration"
                | "package_header"
                | "import_declaration"
                | "import_header"
                | "preproc_include"
                | "module_import"
        )
    };
    let headers =
        descendants(source.root()).filter(|&node| is_header(node.kind()) && is_needed(node));
    wanted.extend(headers.map(|node| *lines(node).start()).map(|line| line..=line));
    let (first, last) = example.lines.clone().into_inner();
    wanted.push(first..=last.min(first + MAX_EXAMPLE_LINES as u32));
    Some((entered(&example), excerpt(path, source.text(), wanted)))
}

/// Named after the failing function, so that two fixes in one class do not collide.
fn free_path(folder: &str, extension: &str, site: &Location, files: &Snapshot) -> Result<String> {
    let class = file_stem(&site.path);
    let method = site
        .function
        .as_deref()
        .and_then(|name| name.rsplit('.').next())
        .filter(|&name| name != class);
    let mut letters = method.unwrap_or_default().chars().filter(char::is_ascii_alphanumeric);
    let method: String =
        letters.next().map(|first| first.to_ascii_uppercase()).into_iter().chain(letters).collect();
    // The file names its class, and a Swift file may be called `Cart+Total`.
    let class = class.replace(|c: char| !c.is_alphanumeric() && c != '_', "");
    let ending = if matches!(extension, "java" | "kt") { "Test" } else { "Tests" };
    let mut path = format!("{folder}{class}{method}Crash{ending}.{extension}");
    for number in 2.. {
        if !files.has_entry(&path)? {
            break;
        }
        path = format!("{folder}{class}{method}Crash{number}{ending}.{extension}");
    }
    Ok(path)
}

fn folder(path: &str) -> &str {
    &path[..path.rfind('/').map_or(0, |slash| slash + 1)]
}

fn extension(path: &str) -> &str {
    path.rsplit('.').next().unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use crashlane_checkout::Repo;
    use crashlane_schema::LineBasis;
    use crashlane_testkit::git::TestRepo;

    use super::*;

    const KOTLIN: &str = "package shop\n\nimport a.Robolectric\nimport a.Unused\n\n@RunWith(Robolectric::class)\nclass T {\n  val x = 1\n  @Test fun adds() {}\n}\n";
    const XCTEST: &str = "import XCTest\n@testable import Shop\n\nfinal class T: XCTestCase {\n  let x = 1\n  func testAdds() {}\n}\n";
    const SWIFT_TESTING: &str =
        "import Testing\n\n@Suite struct T {\n  let x = 1\n  @Test func adds() {}\n}\n";
    const OBJECTIVE_C: &str = "#import <XCTest/XCTest.h>\n\n@implementation T\n- (void)help {}\n- (void)testAdds {}\n@end\n";

    fn home(folder: &str, compiled: Option<&[&str]>) -> Option<TestHome> {
        let compiled_files =
            compiled.map(|files| files.iter().map(|&file| file.to_owned()).collect());
        Some(TestHome { folder: folder.to_owned(), compiled_files, frameworks: Vec::new() })
    }

    /// The sample's lines and the new path, for a crash in `Cart.total` in the file `site`.
    fn found(
        site: &str,
        tests: &[(&str, &str)],
        home: Option<TestHome>,
    ) -> (String, Option<String>) {
        let repo = TestRepo::default();
        for (path, text) in tests.iter().chain([&(site, "package shop.cart;\n")]) {
            repo.write(path, text);
        }
        let files = Repo::open(repo.path()).unwrap().snapshot(&repo.commit("Add it")).unwrap();
        let function = Some("Cart.total".to_owned());
        let site =
            Location { path: site.to_owned(), line: 1, function, line_basis: LineBasis::Carried };
        let (sample, path) = find(&[&site], &files, home.as_ref()).unwrap();
        (
            sample
                .into_iter()
                .flat_map(|sample| sample.spans)
                .map(|span| span.text + "\n")
                .collect(),
            path,
        )
    }

    #[test]
    fn a_module_with_no_tests_borrows_a_sample_and_keeps_its_own_folder() {
        let tests = [
            ("app/src/test/java/T.kt", KOTLIN),
            ("lib/src/androidTest/java/CartTest.kt", "class D { @Test fun d() {} }"),
        ];
        let (sample, path) =
            found("lib/src/free/java/Cart.java", &tests, home("lib/src/testFree/java/", None));
        assert_eq!(
            sample,
            KOTLIN
                .replace("import a.Unused\n\n", "")
                .replace("  val x = 1\n", "")
                .replace("}\n}", "}")
        );
        assert_eq!(path.unwrap(), "lib/src/testFree/java/shop/cart/CartTotalCrashTest.java");
    }

    #[test]
    fn a_taken_name_is_numbered_and_a_kotlin_folder_gets_kotlin() {
        let tests = [("src/jvmTest/kotlin/shop/cart/CartTotalCrashTest.kt", KOTLIN)];
        let (_, path) =
            found("src/jvmMain/java/Cart.java", &tests, home("src/jvmTest/kotlin/", None));
        assert_eq!(path.unwrap(), "src/jvmTest/kotlin/shop/cart/CartTotalCrash2Test.kt");
    }

    #[test]
    fn without_a_home_the_test_goes_beside_the_sample_or_mirrors_the_source() {
        let site = "src/main/java/a/Cart.java";
        assert_eq!(
            found(site, &[("test/T.kt", KOTLIN)], None).1.unwrap(),
            "test/CartTotalCrashTest.kt"
        );
        assert_eq!(found(site, &[], None).1.unwrap(), "src/test/java/a/CartTotalCrashTest.java");
    }

    #[test]
    fn a_swift_package_is_sampled_from_the_target_that_will_compile_the_test() {
        let tests = [
            ("Tests/OtherTests/CartTests.swift", XCTEST),
            ("Tests/ShopTests/T.swift", SWIFT_TESTING),
        ];
        let (sample, path) =
            found("Sources/Shop/Cart+Sum.swift", &tests, home("Tests/ShopTests/", None));
        assert_eq!(sample, "import Testing\n\n@Suite struct T {\n  @Test func adds() {}\n");
        assert_eq!(path.unwrap(), "Tests/ShopTests/CartSumTotalCrashTests.swift");
    }

    #[test]
    fn where_new_files_are_ignored_the_path_is_a_compiled_file_in_the_crashs_language() {
        let tests = [
            ("Specs/CartTests.swift", XCTEST),
            ("Specs/Listed.swift", XCTEST),
            ("Specs/Old.m", OBJECTIVE_C),
        ];
        let listed = || home("Specs/", Some(&["Specs/Old.m", "Specs/Listed.swift"]));
        let (sample, path) = found("App/Cart.swift", &tests, listed());
        assert!(
            sample
                .contains("@testable import Shop\n\nfinal class T: XCTestCase {\n  func testAdds"),
            "{sample}"
        );
        assert_eq!(path.unwrap(), "Specs/Listed.swift");

        let (sample, path) = found("App/Cart.m", &tests, listed());
        assert_eq!(sample, "#import <XCTest/XCTest.h>\n\n@implementation T\n- (void)testAdds {}\n");
        assert_eq!(path.unwrap(), "Specs/Old.m");
        assert_eq!(found("App/Cart.swift", &tests, home("Specs/", Some(&[]))).1, None);
    }
}
