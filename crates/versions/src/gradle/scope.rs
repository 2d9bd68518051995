//! What an expression stands for in one project, and where each piece of that is written.

use std::{
    cell::{Cell, RefCell},
    collections::BTreeMap,
    ops::Range,
    ptr,
};

use super::{
    catalog::{Catalog, accessor},
    outline::{Binding, Script, Statement, reference},
    script::{enclosed, until},
};
use crate::{Form, Span, Version, pattern, source::range_in};

/// Stands in a text for what only running the script would tell.
const UNKNOWN: &str = "\0";
/// Names that one expression may lead to. Definitions can double at each step.
const MOST_LOOKUPS: usize = 64;

#[derive(Clone)]
pub struct Expression<'a> {
    pub script: &'a Script,
    pub range: Range<usize>,
    /// The objects around it, whose members it may name alone.
    pub owner: &'a str,
}

/// A string, and the literals that it is made of.
#[derive(Default)]
pub struct Text {
    pub text: String,
    /// Each with its start in `text`.
    pieces: Vec<(usize, Version)>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Layer {
    Own,
    /// Of a project above, or of the build's logic.
    Outer,
    Root,
}

pub struct Scope<'a> {
    /// Nearest first.
    pub layers: Vec<(&'a Script, Layer)>,
    pub catalogs: &'a BTreeMap<String, Catalog>,
    /// Such as `:core:model`.
    pub path: &'a str,
    pub name: &'a str,
    /// `val a = property("a")` means another `a`.
    in_progress: RefCell<Vec<&'a Binding>>,
    lookups: Cell<usize>,
}

impl<'a> Expression<'a> {
    pub fn new(script: &'a Script, range: Range<usize>) -> Self {
        Self { script, range, owner: "" }
    }

    pub fn part(&self, range: Range<usize>) -> Self {
        Self { range, ..self.clone() }
    }

    pub fn raw(&self) -> &'a str {
        &self.script.source.text[self.range.clone()]
    }

    pub fn span(&self) -> Span {
        self.script.source.span(self.range.clone())
    }
}

impl Text {
    fn push(&mut self, span: Span) {
        if !span.text.is_empty() {
            self.push_version(Version::written(span.clone(), Form::Plain), &span.text);
        }
    }

    fn push_version(&mut self, version: Version, text: &str) {
        self.pieces.push((self.text.len(), version));
        self.text.push_str(text);
    }

    pub fn known(&self) -> Option<&str> {
        is_known(&self.text).then_some(&self.text)
    }

    /// What `part`, which is a slice of this text, is as a version. `whole` is the expression.
    pub fn version(&self, part: &str, whole: &Expression<'_>) -> Version {
        let range = range_in(&self.text, part);
        let index = self.pieces.partition_point(|(start, _)| *start <= range.start);
        let end = self.pieces.get(index).map_or(self.text.len(), |next| next.0);
        let piece = self.pieces[..index].last().filter(|_| is_known(part));
        let rest = self.text.get(end..range.end).unwrap_or_default();
        match piece {
            Some((start, piece)) if rest.is_empty() || rest == "!!" => {
                let inside = range.start - start..range.end.min(end) - start;
                let mut version = match piece.span.text.get(inside.clone()) {
                    Some(text) if inside != (0..end - start) => {
                        Version::written(piece.span.narrowed(text), Form::Plain)
                    }
                    _ => piece.clone(),
                };
                if rest == "!!" && version.form == Form::Plain {
                    version.form = Form::Strict;
                }
                version
            }
            _ => Version { form: Form::Computed, span: whole.span() },
        }
    }
}

pub fn is_known(text: &str) -> bool {
    !text.is_empty() && !text.contains(UNKNOWN)
}

impl<'a> Scope<'a> {
    pub fn new(
        layers: Vec<(&'a Script, Layer)>,
        catalogs: &'a BTreeMap<String, Catalog>,
        path: &'a str,
        name: &'a str,
    ) -> Self {
        Self {
            layers,
            catalogs,
            path,
            name,
            in_progress: RefCell::default(),
            lookups: Cell::new(0),
        }
    }

    /// Whether a statement of a script in `layer` configures this project.
    pub fn is_reached(&self, script: &Script, layer: Layer, statement: &Statement) -> bool {
        let target = script.around(statement).find_map(|outer| match outer.verb() {
            "allprojects" => Some(true),
            "subprojects" => Some(layer != Layer::Own),
            "configure" if script.mask[outer.value.clone()].contains("projects") => {
                Some(layer != Layer::Own)
            }
            "project" => {
                let path = script.literal(script.arguments(outer.value.clone()).pop()?)?;
                Some(path.trim_start_matches(':') == self.path.trim_start_matches(':'))
            }
            _ => None,
        });
        target.unwrap_or(layer == Layer::Own)
    }

    /// Every value that the nearest file which sets `key` gives it.
    fn bound(&self, key: &str, of_root: bool) -> Vec<(&'a Script, &'a Binding)> {
        let is_inherited = !key.starts_with('@') && !matches!(key, "version" | "group");
        let has_root = of_root && self.layers.iter().any(|it| it.1 == Layer::Root);
        for &(script, layer) in self.layers.iter().filter(|it| !has_root || it.1 != Layer::Own) {
            let counts = |binding: &&Binding| {
                !self.in_progress.borrow().iter().any(|other| ptr::eq(*other, *binding))
                    && (is_inherited
                        || script.is_properties()
                        || (of_root && layer == Layer::Root)
                        || self.is_reached(script, layer, &script.statements[binding.statement]))
            };
            let found = script.bindings.get(key).into_iter().flatten().filter(counts);
            let found: Vec<_> = found.map(|binding| (script, binding)).collect();
            if !found.is_empty() {
                return found;
            }
        }
        Vec::new()
    }

    /// Calls `visit` with each value of `key`, as `from` would see it.
    pub fn each_value(
        &self,
        key: &str,
        from: Option<&Expression<'a>>,
        mut visit: impl FnMut(Expression<'a>),
    ) {
        if self.in_progress.borrow().is_empty() {
            self.lookups.set(0);
        }
        let of_root = from.is_some_and(|it| it.raw().contains("rootProject"));
        let owner = from.map_or("", |it| it.owner);
        let owners = owner.rmatch_indices('.').map(|(dot, _)| &owner[..=dot]).chain([""]);
        let mut found = owners.map(|owner| self.bound(&format!("{owner}{key}"), of_root));
        for (script, binding) in found.find(|found| !found.is_empty()).unwrap_or_default() {
            if self.lookups.replace(self.lookups.get() + 1) >= MOST_LOOKUPS {
                return;
            }
            self.in_progress.borrow_mut().push(binding);
            visit(Expression { script, range: binding.value.clone(), owner: &binding.owner });
            self.in_progress.borrow_mut().pop();
        }
    }

    /// The catalog that a name such as `libs.okhttp` starts with, and the accessor after it.
    pub fn catalog(&self, key: &str) -> Option<(&'a Catalog, String)> {
        let (name, rest) = key.split_once('.')?;
        Some((self.catalogs.get(name)?, accessor(rest)))
    }

    pub fn text(&self, expression: &Expression<'a>) -> Text {
        let mut text = Text::default();
        self.append(expression, &mut text, 0);
        text
    }

    pub fn version(&self, expression: &Expression<'a>) -> Version {
        let text = self.text(expression);
        text.version(&text.text, expression)
    }

    fn append(&self, expression: &Expression<'a>, text: &mut Text, depth: usize) {
        let script = expression.script;
        if script.is_properties() {
            return text.push(expression.span());
        }
        let mask = script.mask[expression.range.clone()].trim();
        // What follows `?:` is only a default for a value that the command line may give.
        let mut rest = until(mask, |at, _| mask[at..].starts_with("?:"));
        loop {
            let term = until(rest, |_, sign| sign == '+');
            let part = expression.part(script.range_of(term.trim()));
            let inside = term.trim().strip_prefix('(').map(enclosed);
            if let Some(string) = script.literal(part.range.clone()) {
                self.append_string(&part, string, text);
            } else if let Some(inside) =
                inside.filter(|it| it.len() + 2 == part.range.len() && depth < 8)
            {
                self.append(&part.part(script.range_of(inside)), text, depth + 1);
            } else {
                self.append_named(&part, text);
            }
            let Some(next) = rest.get(term.len() + 1..) else { return };
            rest = next;
        }
    }

    fn append_string(&self, whole: &Expression<'a>, string: &str, text: &mut Text) {
        let source = &whole.script.source;
        let template = if whole.script.is_kotlin() {
            pattern!(r"\$(?:\{([^}]*)\}|([A-Za-z0-9_]+))")
        } else {
            pattern!(r"\$(?:\{([^}]*)\}|([A-Za-z0-9_]+(?:\.[A-Za-z_][A-Za-z0-9_]*)*))")
        };
        let mut at = 0;
        for found in template.captures_iter(string).filter(|_| whole.raw().starts_with('"')) {
            text.push(source.span_of(&string[at..found.get_match().start()]));
            let name = found.extract::<1>().1[0];
            self.append_named(&whole.part(range_in(&source.text, name)), text);
            at = found.get_match().end();
        }
        text.push(source.span_of(&string[at..]));
    }

    fn append_named(&self, name: &Expression<'a>, text: &mut Text) {
        let key = reference(name.raw()).unwrap_or_default();
        let listed = self.catalog(&key).and_then(|(catalog, accessor)| {
            catalog.versions.get(accessor.strip_prefix("versions.")?)
        });
        if let Some([version]) = listed.map(Vec::as_slice) {
            return text.push_version(version.clone(), &version.span.text);
        }
        let mut values = Vec::new();
        self.each_value(&key, Some(name), |value| values.push(self.text(&value)));
        values.dedup_by(|a, b| a.text == b.text && a.pieces == b.pieces);
        match values.pop() {
            Some(value) if values.is_empty() => {
                let start = text.text.len();
                text.pieces.extend(value.pieces.into_iter().map(|(at, it)| (start + at, it)));
                text.text.push_str(&value.text);
            }
            other => {
                let is_name = other.is_none() && key == "name";
                let computed = Version { form: Form::Computed, span: name.span() };
                text.push_version(computed, if is_name { self.name } else { UNKNOWN });
            }
        }
    }
}
