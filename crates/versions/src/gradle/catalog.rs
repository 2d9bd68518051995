//! Version catalogs.

use std::collections::BTreeMap;

use toml::{
    Spanned,
    de::{DeTable, DeValue},
};

use crate::{Artifact, Form, Pin, Span, Version, source::Source};

#[derive(Default)]
pub struct Catalog {
    /// By accessor without the catalog's name, such as `plugins.android.library`.
    pub entries: BTreeMap<String, Entry>,
    /// The accessors of each bundle's libraries, by its own: `bundles.network`.
    pub bundles: BTreeMap<String, Vec<String>>,
    pub(super) versions: BTreeMap<String, Vec<Version>>,
    /// The published catalog that it is made from.
    pub(super) import: Option<(Artifact, Version)>,
}

pub struct Entry {
    /// `group:artifact`, or a plugin's id.
    pub name: String,
    /// A rich version may have several numbers.
    pub(super) versions: Vec<Version>,
    pub(super) reference: Option<String>,
}

type Value<'a> = Spanned<DeValue<'a>>;

impl Catalog {
    pub fn parse(path: &str, text: String) -> Result<Self, String> {
        let source = Source::new(path, text);
        let table = DeTable::parse(&source.text).map_err(|error| {
            let before = error.span().and_then(|span| source.text.get(..span.start));
            format!("line {}: {}", before.unwrap_or("").matches('\n').count() + 1, error.message())
        })?;
        let section = |name: &str| {
            let entries = table.get_ref().get(name).and_then(|it| it.get_ref().as_table());
            entries.into_iter().flatten().map(|(alias, value)| (accessor(alias.get_ref()), value))
        };
        let mut catalog = Self::default();
        catalog.versions.extend(section("versions").map(|(name, it)| (name, rich(&source, it))));
        for (name, prefix) in [("libraries", ""), ("plugins", "plugins.")] {
            for (alias, value) in section(name) {
                let entry = Entry::parse(&source, value, if prefix.is_empty() { 2 } else { 1 });
                catalog.entries.insert(format!("{prefix}{alias}"), entry);
            }
        }
        for (alias, value) in section("bundles") {
            let members = value.get_ref().as_array().into_iter().flatten();
            let members = members.filter_map(|member| member.get_ref().as_str().map(accessor));
            catalog.bundles.insert(format!("bundles.{alias}"), members.collect());
        }
        Ok(catalog)
    }

    /// What a library's, a plugin's or a bundle's accessor stands for.
    pub(super) fn pins(&self, accessor: &str) -> Vec<Pin> {
        let own = [accessor.to_owned()];
        let members = self.bundles.get(accessor).map_or(&own[..], Vec::as_slice);
        let mut pins = Vec::new();
        for entry in members.iter().filter_map(|member| self.entries.get(member)) {
            let named = entry.reference.as_ref().and_then(|name| self.versions.get(name));
            pins.extend(named.unwrap_or(&entry.versions).iter().map(|version| Pin {
                entry: accessor.to_owned(),
                artifact: Artifact::maven(&entry.name),
                version: version.clone(),
                reference: entry.reference.clone(),
            }));
        }
        pins
    }

    pub(super) fn all_pins(&self) -> impl Iterator<Item = Pin> {
        self.entries.keys().chain(self.bundles.keys()).flat_map(|accessor| self.pins(accessor))
    }
}

impl Entry {
    /// In a string, the version follows `parts` names.
    fn parse(source: &Source, value: &Value<'_>, parts: usize) -> Self {
        let unversioned = || vec![Version { form: Form::Managed, span: source.span(value.span()) }];
        if let Some(span) = string(source, value) {
            let names: Vec<&str> = span.text.splitn(parts + 1, ':').collect();
            let written = |text: &&str| vec![Version::written(span.narrowed(text), Form::Plain)];
            let versions = names.get(parts).map_or_else(unversioned, written);
            let name = names[..parts.min(names.len())].join(":");
            return Self { name, versions, reference: None };
        }
        let field = |name| value.get_ref().get(name).and_then(|it| it.get_ref().as_str());
        let name = Vec::from_iter(["id", "module", "group", "name"].into_iter().filter_map(field));
        let version = value.get_ref().get("version");
        let reference = version.and_then(|it| it.get_ref().get("ref")?.get_ref().as_str());
        let versions = version.map_or_else(unversioned, |version| rich(source, version));
        Self { name: name.join(":"), versions, reference: reference.map(accessor) }
    }
}

fn rich(source: &Source, value: &Value<'_>) -> Vec<Version> {
    let parts = ["strictly", "require", "prefer"].into_iter();
    let parts = parts.filter_map(|key| Some((key, value.get_ref().get(key)?)));
    let versions = parts
        .chain([("", value)])
        .filter_map(|(key, value)| Some(Version::written(string(source, value)?, form_of(key))));
    let computed = || Version { form: Form::Computed, span: source.span(value.span()) };
    let versions = together(versions.collect());
    if versions.is_empty() { vec![computed()] } else { versions }
}

pub(super) fn form_of(keyword: &str) -> Form {
    if keyword == "strictly" { Form::Strict } else { Form::Plain }
}

/// The parts of one rich version. If one is no number, raising the others settles nothing.
pub(super) fn together(versions: Vec<Version>) -> Vec<Version> {
    match versions.iter().find(|version| version.number().is_none()) {
        Some(open) => vec![open.clone()],
        None => versions,
    }
}

/// The inside of a string.
fn string(source: &Source, value: &Value<'_>) -> Option<Span> {
    value.get_ref().as_str()?;
    Some(source.span_of(source.text[value.span()].trim_matches(['"', '\''])))
}

pub fn accessor(alias: &str) -> String {
    alias.replace(['-', '_'], ".")
}
