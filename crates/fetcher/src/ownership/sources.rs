//! The app's source files, apart from its tests.

use std::collections::{HashMap, HashSet};

use anyhow::Result;
use crashlane_checkout::{Snapshot, file_name, is_test_path, syntax::SourceFile};
use crashlane_schema::Frame;
use crashlane_trace::{Language, jvm::Symbol};

use super::{
    dart_package,
    obfuscation::{is_minified, is_obfuscated},
    package_of,
};
use crate::libraries::is_sdk;

/// Where a binary, a Dart package or an application gets its name.
const BUILD_FILES: [&str; 9] = [
    "*.pbxproj",
    "*.xcconfig",
    "*Package.swift",
    "*project.yml",
    "*pubspec.yaml",
    "*.gradle*",
    "*AndroidManifest.xml",
    "*CMakeLists.txt",
    "*.mk",
];

pub(super) struct Sources {
    code: Snapshot,
    by_name: HashMap<String, Vec<String>>,
    endings: HashSet<String>,
    /// The packages that have a folder with sources in it.
    folders: HashSet<String>,
    dart_packages: HashSet<String>,
    /// The packages that declare a file of each name. Kotlin's folders need not match them.
    packages: HashMap<String, HashSet<String>>,
}

impl Sources {
    pub fn new(code: &Snapshot) -> Result<Self> {
        let mut by_name = HashMap::<_, Vec<_>>::new();
        let mut folders = HashSet::new();
        for path in code.paths()?.filter(|path| !is_test_path(path)) {
            by_name.entry(file_name(path).to_owned()).or_default().push(path.to_owned());
            let source = path.split_once("/java/").or_else(|| path.split_once("/kotlin/"));
            folders.extend(source.and_then(|(_, path)| Some(path.rsplit_once('/')?.0)));
        }
        let mut dart_packages = HashSet::new();
        for path in by_name.get("pubspec.yaml").into_iter().flatten() {
            let text = code.text(path)?.unwrap_or_default();
            dart_packages.extend(dart_package(&text).map(String::from));
        }
        let endings = by_name.keys().filter_map(|name| name.rsplit('.').next());
        let endings = HashSet::<&str>::from_iter(endings).into_iter().map(String::from).collect();
        let folders = folders.into_iter().map(|folder| folder.replace('/', ".")).collect();
        Ok(Self {
            code: code.clone(),
            by_name,
            endings,
            folders,
            dart_packages,
            packages: HashMap::new(),
        })
    }

    /// Whether there is any code in this language.
    pub fn cover(&self, language: Language) -> bool {
        let endings: &[&str] = match language {
            Language::Jvm => &["java", "kt"],
            Language::Apple => &["swift", "m"],
            Language::Ndk => &["c", "cc", "cpp", "rs"],
            Language::Dart => &["dart"],
            Language::JavaScript => &["jsx", "ts", "tsx"],
        };
        endings.iter().any(|ending| self.endings.contains(*ending))
    }

    /// Whether the frame's code is here.
    pub fn hold(&mut self, frame: &Frame) -> Result<bool> {
        let file = frame.file.as_deref();
        match (Language::of(frame), &frame.symbol, package_of(frame)) {
            (Language::Jvm, Some(symbol), _) => {
                let symbol = Symbol::parse(symbol);
                Ok(self.hold_class(&symbol, file)? || self.hold_minified(&symbol, frame))
            }
            (Language::Dart, _, Some(package)) => Ok(self.dart_packages.contains(package)),
            _ => Ok(!is_sdk(frame)
                && file.is_some_and(|file| self.by_name.contains_key(file_name(file)))),
        }
    }

    /// Whether any of the prefixes is a package, a class or a binary of this repository.
    pub fn could_match(&self, prefixes: &[String]) -> Result<bool> {
        for prefix in prefixes {
            let name =
                prefix.trim().trim_start_matches("package:").trim_end_matches(['*', '.', '/']);
            let binary = name.strip_suffix(".so").map(|name| name.trim_start_matches("lib"));
            let folder = format!("/{}", name.replace('.', "/"));
            let is_named = |path: &String| {
                let path = format!("/{path}");
                path.match_indices(&folder)
                    .any(|(at, _)| path[at + folder.len()..].starts_with(['/', '.']))
            };
            if self.by_name.values().flatten().any(is_named) {
                return Ok(true);
            }
            let word = regex::escape(binary.unwrap_or(name)).replace("\\-", "-");
            let whole = format!("(^|[^[:alnum:]_.]){word}([^[:alnum:]_]|$)");
            let declared = format!("^package +{word}([.; \r]|$)");
            let searches = BUILD_FILES.map(|files| (&whole, files));
            for (pattern, files) in [(&declared, "*.kt")].into_iter().chain(searches) {
                if !self.code.search(pattern, files, 1)?.is_empty() {
                    return Ok(true);
                }
            }
        }
        Ok(false)
    }

    fn hold_class(&mut self, symbol: &Symbol, file: Option<&str>) -> Result<bool> {
        // Release builds drop or rename the file, and inlining puts another's in its place.
        let class = &symbol.outer_class;
        let by_class = [format!("{class}.java"), format!("{}.kt", class.trim_end_matches("Kt"))];
        for name in file.into_iter().chain(by_class.iter().map(String::as_str)) {
            if self.declare(name, &symbol.package)? {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// A class that was renamed stays in the package that it had, or in a renamed one below it.
    fn hold_minified(&self, symbol: &Symbol, frame: &Frame) -> bool {
        let mut packages = std::iter::successors(Some(symbol.package.as_str()), |package| {
            package.rsplit_once('.').filter(|(_, last)| is_minified(last)).map(|(above, _)| above)
        });
        is_obfuscated(frame) && !is_sdk(frame) && packages.any(|name| self.folders.contains(name))
    }

    fn declare(&mut self, name: &str, package: &str) -> Result<bool> {
        let Some(paths) = self.by_name.get(name) else { return Ok(false) };
        if !self.packages.contains_key(name) {
            let mut packages = HashSet::new();
            for path in paths {
                let source = self.code.text(path)?.and_then(|text| SourceFile::parse(path, text));
                packages.extend(source.map(|source| source.package().unwrap_or("").to_owned()));
            }
            self.packages.insert(name.to_owned(), packages);
        }
        Ok(self.packages[name].contains(package))
    }
}
