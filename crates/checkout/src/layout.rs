//! What a path says about a file.

pub fn file_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

/// The file's name up to its first dot.
pub fn file_stem(path: &str) -> &str {
    let name = file_name(path);
    name.split('.').next().unwrap_or(name)
}

/// Whether the file belongs to the tests rather than to what ships.
pub fn is_test_path(path: &str) -> bool {
    let folders: Vec<&str> = path.split('/').rev().skip(1).collect();
    let is_tests = |name: &&str| {
        matches!(*name, "test" | "tests" | "javatests" | "androidTest") || name.ends_with("Tests")
    };
    let mut outermost_first = folders.iter().rev().copied();
    while let Some(folder) = outermost_first.next() {
        if is_tests(&folder) {
            return true;
        }
        if folder == "src" {
            // The source set decides: `src/main/java/a/test/` is a package that ships.
            return outermost_first.next().is_some_and(is_test_source_set);
        }
    }
    false
}

/// Whether it is in a folder of other people's code.
pub fn is_vendored(path: &str) -> bool {
    const FOLDERS: [&str; 5] = ["Pods", "Carthage", "node_modules", "vendor", "third_party"];
    // Below a language's folder, these are the names of packages.
    path.split('/')
        .take_while(|name| *name != "java" && *name != "kotlin")
        .any(|name| FOLDERS.contains(&name))
}

/// `test`, `testDebug`, `androidTest` or `commonTest`, but not `testing` or `latest`.
fn is_test_source_set(name: &str) -> bool {
    let is_word_end = |rest: &str| !rest.starts_with(char::is_lowercase) || rest == "s";
    name.strip_prefix("test").is_some_and(is_word_end)
        || name.split_once("Test").is_some_and(|(_, rest)| is_word_end(rest))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_source_set_decides_what_is_a_test() {
        for path in [
            "src/test/java/a/B.java",
            "app/src/androidTest/kotlin/B.kt",
            "app/src/testFreeDebug/B.kt",
            "test/a/B.java",
            "ShopTests/CartTests.swift",
        ] {
            assert!(is_test_path(path), "{path}");
        }
        for path in ["src/main/java/a/test/B.java", "src/main/java/AbTest.java", "src/testing/B.kt"]
        {
            assert!(!is_test_path(path), "{path}");
        }
    }
}
