//! What one repository publishes and depends on, at one commit.

use std::{collections::BTreeSet, fmt};

use anyhow::Result;
use crashlane_checkout::Snapshot;
use crashlane_schema::version_order;

use crate::{Span, apple, gradle, number};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Ecosystem {
    Maven,
    SwiftPackage,
    Pod,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Artifact {
    pub ecosystem: Ecosystem,
    /// `group:artifact`, a package's identity or a pod's name.
    pub name: String,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Version {
    pub form: Form,
    /// The number where it is really written, or else whatever stands for it.
    pub span: Span,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Form {
    Plain,
    /// It wins over higher versions that others ask for.
    Strict,
    /// The lowest that is allowed, as in `from: "1.2.0"`.
    Floor,
    /// Any from this one up to the next major version, as in a pod's `~> 1.2`.
    UpToMajor,
    Range,
    Computed,
    /// None is given: a BOM or a constraint decides.
    Managed,
    /// A Swift package's own version, which no file holds.
    Tag,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    Ships,
    /// It sets the version of what others bring in.
    Constraint,
    /// A BOM.
    Platform,
    /// For tests, for compiling or for the build itself.
    Unshipped,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Dependency {
    pub artifact: Artifact,
    pub version: Version,
    pub role: Role,
    /// If `artifact` is a published catalog: the entry that is taken from it.
    pub entry: Option<String>,
}

/// An entry of a catalog or a BOM.
#[derive(Clone, Debug, PartialEq)]
pub struct Pin {
    /// Such as `okhttp.core` or `bundles.network`; empty in a BOM.
    pub entry: String,
    pub artifact: Artifact,
    pub version: Version,
    /// The catalog's name for the version.
    pub reference: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Module {
    /// Empty, or ending in `/`.
    pub folder: String,
    /// The names under which it is, or would be, published.
    pub artifacts: Vec<Artifact>,
    /// Whether its files speak of publishing. A plugin may publish it all the same.
    pub is_published: bool,
    pub version: Option<Version>,
    pub dependencies: Vec<Dependency>,
    /// The modules of the same repository that it ships, by index.
    pub needs: Vec<usize>,
    /// What it lists, if it is a catalog or a BOM.
    pub pins: Vec<Pin>,
}

#[derive(Debug, Default, PartialEq)]
pub struct Build {
    pub modules: Vec<Module>,
    /// Each file that could not be read, with the cause.
    pub unreadable: Vec<(String, String)>,
    /// Versions of plugins and of catalog entries, used or not, with what each is for.
    pub(crate) mentions: Vec<(String, Span)>,
    pub(crate) version_names: Vec<Span>,
    /// A published catalog, its name for a version, and what the settings put in its place.
    pub(crate) overrides: Vec<(Artifact, String, Version)>,
}

impl Build {
    /// `url` is the repository's address, which gives a Swift package its identity.
    pub fn read(files: &Snapshot, url: &str) -> Result<Self> {
        let mut build = Self::default();
        gradle::read(files, &mut build)?;
        apple::read(files, url, &mut build)?;
        Ok(build)
    }

    /// The modules with the nearest folder above `path`.
    pub fn holding(&self, path: &str) -> Vec<usize> {
        let above = || self.modules.iter().enumerate().filter(|it| path.starts_with(&it.1.folder));
        let nearest = above().map(|(_, module)| module.folder.len()).max();
        above().filter(|it| Some(it.1.folder.len()) == nearest).map(|(index, _)| index).collect()
    }

    pub(crate) fn publisher(&self, artifact: &Artifact) -> Option<&Module> {
        self.modules.iter().find(|module| module.artifacts.contains(artifact))
    }

    /// `roots`, and every module that they ship.
    pub fn needed_by(&self, roots: impl IntoIterator<Item = usize>) -> BTreeSet<usize> {
        let (mut found, mut waiting) = (BTreeSet::new(), Vec::from_iter(roots));
        while let Some(index) = waiting.pop() {
            if found.insert(index) {
                waiting.extend(&self.modules[index].needs);
            }
        }
        found
    }

    /// The version that this build puts in the place of a published catalog's.
    pub(crate) fn overriding(&self, catalog: &Artifact, pin: &Pin) -> Option<&Version> {
        let name = pin.reference.as_ref()?;
        self.overrides.iter().find(|it| it.0 == *catalog && it.1 == *name).map(|it| &it.2)
    }
}

impl Artifact {
    pub(crate) fn maven(name: impl Into<String>) -> Self {
        Self { ecosystem: Ecosystem::Maven, name: name.into() }
    }

    /// The artifact that this is one platform's variant of, as Kotlin Multiplatform names them.
    pub(crate) fn common(&self) -> Option<Self> {
        let name = ["-android", "-jvm"].iter().find_map(|end| self.name.strip_suffix(end))?;
        (self.ecosystem == Ecosystem::Maven).then(|| Self::maven(name))
    }
}

impl fmt::Display for Artifact {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&self.name)
    }
}

impl Version {
    /// What a literal says: one number, which has `form`, or else a range.
    pub(crate) fn written(span: Span, form: Form) -> Self {
        match span.text.trim().strip_suffix("!!").filter(|it| number::is_number(it)) {
            Some(strict) => Self::written(span.narrowed(strict), Form::Strict),
            None if number::is_number(span.text.trim()) => {
                Self { form, span: span.narrowed(span.text.trim()) }
            }
            None => Self { form: Form::Range, span },
        }
    }

    /// The number, if one is written.
    pub fn number(&self) -> Option<&str> {
        matches!(self.form, Form::Plain | Form::Strict | Form::Floor).then_some(&self.span.text)
    }

    /// Whether it takes the release `number` with no edit.
    pub(crate) fn admits(&self, number: &str) -> bool {
        let (lowest, (numbers, is_release, ..)) =
            (version_order(&self.span.text).0, version_order(number));
        self.form == Form::UpToMajor
            && is_release
            && numbers >= lowest
            && numbers.first() == lowest.first()
    }
}
