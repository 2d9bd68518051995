//! The packages that `Package.swift` and Xcode projects depend on.

use crashlane_checkout::syntax::SourceFile;

use super::{
    Manifest, package_at,
    tokens::{argument, enclosed, literal},
};
use crate::{
    Artifact, Dependency, Form, Module, Role, Version, pattern,
    source::{Source, range_in},
};

/// `Package.swift`, or one that a version of Swift reads in its place.
pub fn is_manifest(path: &str) -> bool {
    pattern!(r"(?:^|/)Package(?:@swift-[0-9.]+)?\.swift$").is_match(path)
}

pub fn package(source: &Source) -> Manifest {
    let (mut module, mut paths) = Manifest::default();
    let Some(manifest) = SourceFile::parse("Package.swift", source.text.clone()) else {
        return (module, paths);
    };
    let tokens = manifest.tokens(manifest.root());
    let span = |from: &str, to: &str| {
        source.span(range_in(manifest.text(), from).start..range_in(manifest.text(), to).end)
    };
    for call in package_calls(&tokens) {
        let text = |value| string(&tokens, value);
        paths.extend(text(argument(call, "path")).map(String::from));
        let (Some(url), Some(last)) = (text(argument(call, "url")), call.last()) else { continue };
        let after = |words: &[&str]| {
            let start = call.windows(words.len()).position(|it| it == words)? + words.len();
            call[start..].split(|token| matches!(*token, "," | ")")).next()
        };
        let exact = after(&["exact", ":"]).or(after(&["exact", "("])).map(|it| (it, Form::Plain));
        let whole = |form| Version { form, span: span(call[0], last) };
        let version = match exact.or(after(&["from", ":"]).map(|it| (it, Form::Floor))) {
            Some((value, form)) => match text(value) {
                Some(number) => Version::written(span(number, number), form),
                None => whole(Form::Computed),
            },
            None => whole(Form::Range),
        };
        module.dependencies.push(dependency(url, version));
    }
    (module, paths)
}

/// A manifest that takes each of `packages` from the folder of its name in `folder`.
/// `None` unless it named one of them.
pub fn with_local_packages(
    mut text: String,
    packages: &[&Artifact],
    folder: &str,
) -> Option<String> {
    let manifest = SourceFile::parse("Package.swift", text.clone())?;
    let tokens = manifest.tokens(manifest.root());
    let path = |package: &Artifact| format!("path: \"{folder}{package}\"");
    let mut named = Vec::new();
    for call in package_calls(&tokens).into_iter().rev() {
        let package = string(&tokens, argument(call, "url")).map(package_at);
        let Some(package) = package.filter(|it| packages.contains(&it)) else { continue };
        let [first, last] = [call.first()?, call.last()?].map(|it| range_in(manifest.text(), it));
        let name = argument(call, "name").first().map(|name| format!("name: {name}, "));
        text.replace_range(first.start..last.end, &(name.unwrap_or_default() + &path(&package)));
        named.push(package);
    }
    for indirect in packages.iter().filter(|it| !named.contains(it)) {
        text += &format!("\npackage.dependencies.append(.package({}))\n", path(indirect));
    }
    (!named.is_empty()).then_some(text)
}

/// The arguments of each `.package(…)` that is not inside another.
fn package_calls<'a, 'b>(mut tokens: &'a [&'b str]) -> Vec<&'a [&'b str]> {
    let mut calls = Vec::new();
    while let Some(at) = tokens.windows(3).position(|words| words == [".", "package", "("]) {
        let call = enclosed(&tokens[at + 2..]);
        tokens = &tokens[at + 3 + call.len()..];
        calls.push(call);
    }
    calls
}

/// The inside of a literal, or of the one that a constant is set to.
fn string<'a>(all: &[&'a str], value: &[&'a str]) -> Option<&'a str> {
    let [only] = value else { return None };
    literal(only).or_else(|| {
        let mut definitions = (0..all.len()).filter(|at| all[*at..].starts_with(&["let", only]));
        let rest = &all[definitions.next().filter(|_| definitions.next().is_none())? + 2..];
        let ([":", _, "=", value, rest @ ..] | ["=", value, rest @ ..]) = rest else { return None };
        literal(value).filter(|_| !matches!(rest.first(), Some(&("+" | "." | "?" | "=="))))
    })
}

/// Xcode writes these entries itself, always in one shape.
pub fn project(source: &Source) -> Manifest {
    let mut module = Module::default();
    let reference = pattern!(r#"repositoryURL = "?([^";]+)"?;\s*requirement = \{([^}]*)\}"#);
    for (_, [url, requirement]) in reference.captures_iter(&source.text).map(|it| it.extract()) {
        let field = |name: &str| {
            let mut fields = requirement.split(';').filter_map(|it| it.split_once('='));
            fields.find(|it| it.0.trim() == name).map(|it| it.1.trim().trim_matches('"'))
        };
        let written = match field("kind") {
            Some("exactVersion") => field("version").zip(Some(Form::Plain)),
            Some("upToNextMajorVersion" | "upToNextMinorVersion") => {
                field("minimumVersion").zip(Some(Form::Floor))
            }
            _ => None,
        };
        let version = match written {
            Some((number, form)) => Version::written(source.span_of(number), form),
            None => Version { form: Form::Range, span: source.span_of(requirement.trim()) },
        };
        module.dependencies.push(dependency(url, version));
    }
    (module, Vec::new())
}

fn dependency(url: &str, version: Version) -> Dependency {
    Dependency { artifact: package_at(url), version, role: Role::Ships, entry: None }
}
