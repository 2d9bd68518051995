//! Podspecs and Podfiles, which are Ruby, read without running them.

use std::collections::HashMap;

use super::Manifest;
use crate::{
    Artifact, Dependency, Ecosystem, Form, Role, Version,
    gradle::script::{mask_with, split},
    pattern,
    source::{Source, range_in},
};

struct Ruby<'a> {
    source: &'a Source,
    mask: String,
    /// The inside of the string that each name is set to. `None` for anything else.
    values: HashMap<&'a str, Option<&'a str>>,
}

pub fn podspec(source: &Source) -> Manifest {
    let ruby = Ruby::new(source);
    let (mut module, paths) = ruby.dependencies(pattern!(r"^\w+(?:\.\w+)?\.dependency\b"));
    let spec = pattern!(r"Spec(?:ification)?\.new\s*(?:do|\{)\s*\|\s*(\w+)").captures(&ruby.mask);
    let attribute = |name: &str| {
        let wanted = format!("{}.{name}", &spec.as_ref()?[1]);
        assignments(&ruby.mask).find(|(name, _)| *name == wanted).map(|(_, value)| value)
    };
    let file = crashlane_checkout::file_name(&source.path).trim_end_matches(".podspec");
    let name = attribute("name").and_then(|name| ruby.string(name)).unwrap_or(file);
    module.artifacts.push(pod(name));
    module.is_published = true;
    module.version = attribute("version").map(|value| match ruby.string(value) {
        Some(number) => Version::written(source.span_of(number), Form::Plain),
        None => ruby.whole(value, Form::Computed),
    });
    (module, paths)
}

pub fn podfile(source: &Source) -> Manifest {
    Ruby::new(source).dependencies(pattern!(r"^pod\b"))
}

impl<'a> Ruby<'a> {
    fn new(source: &'a Source) -> Self {
        let hidden = pattern!(concat!(
            r#"(?ms)"(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*'"#,
            r#"|#[^\n]*|^=begin\b.*?^=end\b|<<[-~]?['"]?[A-Z_]+\b"#
        ));
        let end = |found: regex::Match<'_>| {
            let Some(word) = found.as_str().strip_prefix("<<") else { return found.end() };
            let word = word.trim_start_matches(['-', '~', '\'', '"']);
            let last = source.text[found.end()..].lines().skip(1).find(|it| it.trim() == word);
            last.map_or(source.text.len(), |line| range_in(&source.text, line).end)
        };
        let mask = mask_with(&source.text, hidden, end);
        let mut ruby = Self { source, mask: mask.clone(), values: HashMap::new() };
        for (name, value) in assignments(&mask) {
            let value = ruby.string(&ruby.mask[range_in(&mask, value)]);
            let name = &source.text[range_in(&mask, name)];
            ruby.values.entry(name).and_modify(|twice| *twice = None).or_insert(value);
        }
        ruby
    }

    /// `part` is a slice of the mask.
    fn raw(&self, part: &str) -> &'a str {
        &self.source.text[range_in(&self.mask, part)]
    }

    fn whole(&self, part: &str, form: Form) -> Version {
        Version { form, span: self.source.span_of(self.raw(part)) }
    }

    /// Where the string that an expression stands for is written.
    fn string(&self, expression: &str) -> Option<&'a str> {
        let raw = self.raw(expression.trim_end_matches(".freeze"));
        if !pattern!(r#"^"_*"(\.freeze)?$"#).is_match(expression) {
            return self.named(raw);
        }
        let inside = &raw[1..raw.len() - 1];
        match inside.strip_prefix("#{").and_then(|it| it.strip_suffix('}')) {
            Some(name) => self.named(name),
            None => (!inside.contains("#{")).then_some(inside),
        }
    }

    fn named(&self, name: &str) -> Option<&'a str> {
        *self.values.get(name.trim_end_matches(".to_s"))?
    }

    fn dependencies(&self, opening: &regex::Regex) -> Manifest {
        let (mut module, mut paths) = Manifest::default();
        // The indentation of the block of tests that the line is in.
        let mut tests = None;
        let line = pattern!(r"(?m)^([ \t]*)((?:[^\n]*,[ \t]*\n\s*)*[^\n]*)");
        for (_, [indent, text]) in line.captures_iter(&self.mask).map(|it| it.extract()) {
            let text = text.trim_end();
            let opens_tests = pattern!(r#"^(?:\w+\.(?:test|app)_spec\b|target\b.*Tests['"])"#);
            if tests.is_some_and(|outer| !text.is_empty() && indent.len() <= outer) {
                tests = None;
            }
            if tests.is_none() && opens_tests.is_match(self.raw(text)) {
                tests = Some(indent.len());
            }
            let Some(call) = opening.find(text) else { continue };
            let rest =
                pattern!(r"\s(?:if|unless)\s").split(&text[call.end()..]).next().unwrap_or(text);
            let arguments = split(rest.trim_start().trim_start_matches('('), &[',']);
            let Some(name) = arguments.first().and_then(|name| self.string(name)) else { continue };
            let (options, numbers): (Vec<&str>, Vec<&str>) =
                arguments[1..].iter().partition(|it| it.contains(':'));
            let option = |wanted: &str| {
                options.iter().find_map(|option| {
                    let (key, value) = option.split_once("=>").or(option.split_once(": "))?;
                    (key.trim().trim_start_matches(':') == wanted).then_some(value.trim())
                })
            };
            if let Some(path) = option("path") {
                paths.extend(self.string(path).map(String::from));
                continue;
            }
            let version = match (option("tag"), &numbers[..]) {
                (Some(only), _) | (None, &[only]) => self.requirement(only),
                _ => self.whole(text, Form::Range),
            };
            let configurations = option("configurations").or(option("configuration"));
            let is_debug = configurations.is_some_and(|it| {
                !self.raw(it).contains("Release") && self.raw(it).contains("Debug")
            });
            let role = if tests.is_some() || is_debug { Role::Unshipped } else { Role::Ships };
            module.dependencies.push(Dependency {
                artifact: pod(name),
                version,
                role,
                entry: None,
            });
        }
        (module, paths)
    }

    fn requirement(&self, expression: &str) -> Version {
        let template = pattern!(r#"^"([~>= ]*)#\{([\w.]+)\}"$"#).captures(self.raw(expression));
        let parts = match template.map(|it| it.extract()) {
            Some((_, [sign, name])) => self.named(name).map(|number| (sign, number)),
            None => self.string(expression).map(|text| {
                text.split_at(
                    text.len() - text.trim_start_matches(['~', '>', '<', '=', '!', ' ']).len(),
                )
            }),
        };
        let Some((sign, number)) = parts else { return self.whole(expression, Form::Computed) };
        let form = match sign.trim() {
            "" | "=" => Form::Plain,
            ">=" => Form::Floor,
            // `~> 1.2` allows 1.3, and `~> 1.2.1` would not.
            "~>" if number.matches('.').count() >= 2 => Form::Floor,
            "~>" => Form::UpToMajor,
            _ => return self.whole(expression, Form::Range),
        };
        Version::written(self.source.span_of(number), form)
    }
}

fn assignments(mask: &str) -> impl Iterator<Item = (&str, &str)> {
    let found =
        pattern!(r"(?m)^[ \t]*([$@\w.]+)[ \t]*=[ \t]*([^=>~\s].*?)[ \t]*$").captures_iter(mask);
    found.map(|found| found.extract::<2>().1.into())
}

/// A subspec has its pod's version.
fn pod(name: &str) -> Artifact {
    let name = name.split('/').next().unwrap_or(name).to_owned();
    Artifact { ecosystem: Ecosystem::Pod, name }
}
