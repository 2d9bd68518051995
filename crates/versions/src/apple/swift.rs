//! The packages that `Package.swift` and Xcode projects depend on.

use crashlane_checkout::syntax::SourceFile;

use super::{
    Manifest, package_at,
    tokens::{argument, enclosed, literal},
};
use crate::{
    Dependency, Form, Module, Role, Version, pattern,
    source::{Source, range_in},
};

pub fn package(source: &Source) -> Manifest {
    let (mut module, mut paths) = Manifest::default();
    let Some(manifest) = SourceFile::parse("Package.swift", source.text.clone()) else {
        return (module, paths);
    };
    let tokens = manifest.tokens(manifest.root());
    let span = |from: &str, to: &str| {
        source.span(range_in(manifest.text(), from).start..range_in(manifest.text(), to).end)
    };
    for at in (0..tokens.len()).filter(|at| tokens[*at..].starts_with(&[".", "package", "("])) {
        let call = enclosed(&tokens[at + 2..]);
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
