//! The ways in which a script declares a dependency.

use super::{
    catalog::{form_of, together},
    outline::{Script, Statement, reference},
    scope::{Expression, Scope, is_known},
};
use crate::{Artifact, Dependency, Form, Role, Version};

/// Configurations that do not reach a release, by a part of their name in lower case.
const UNSHIPPED: &[&str] = &[
    "debug",
    "compileonly",
    "classpath",
    "kapt",
    "ksp",
    "annotationprocessor",
    "lint",
    "detekt",
    "desugaring",
    "dokka",
    "kover",
    "baselineprofile",
];
/// Blocks that stand between `dependencies` and a declaration.
const BETWEEN: &[&str] = &["constraints", "if", "else"];

#[derive(Default)]
pub struct Declared {
    pub dependencies: Vec<Dependency>,
    /// The projects that ship, as paths or as accessors.
    pub projects: Vec<String>,
}

impl Declared {
    /// Adds what `statement` declares, if anything.
    pub fn add<'a>(&mut self, scope: &Scope<'a>, script: &'a Script, statement: &Statement) {
        let Some(mut role) = role_of(script, statement) else { return };
        let mut arguments = script.arguments(statement.value.clone());
        let mut configuration = statement.verb();
        if configuration == "add" && !arguments.is_empty() {
            configuration = &script.source.text[arguments.remove(0)];
        }
        let lower = configuration.to_lowercase();
        if is_for_tests(configuration) || UNSHIPPED.iter().any(|part| lower.contains(part)) {
            role = Role::Unshipped;
        }
        let first = self.dependencies.len();
        let arguments: Vec<_> =
            arguments.into_iter().map(|it| Expression::new(script, it)).collect();
        self.add_all(scope, &arguments, role, 0);

        let rich = rich_version(scope, script, statement);
        if !rich.is_empty() {
            for plain in self.dependencies.split_off(first) {
                let with =
                    |version: &Version| Dependency { version: version.clone(), ..plain.clone() };
                self.dependencies.extend(rich.iter().map(with));
            }
        }
        if matches!(statement.verb(), "force" | "forcedModules") {
            self.make_strict(first);
        }
    }

    fn make_strict(&mut self, first: usize) {
        let added = self.dependencies[first..].iter_mut().map(|it| &mut it.version.form);
        added.filter(|form| **form == Form::Plain).for_each(|form| *form = Form::Strict);
    }

    /// The arguments of one call, or the members of one list or map.
    pub fn add_all<'a>(
        &mut self,
        scope: &Scope<'a>,
        all: &[Expression<'a>],
        role: Role,
        depth: usize,
    ) {
        let labelled = |wanted: &str| {
            all.iter().find_map(|it| {
                let (label, value) = it.script.labelled(it.range.clone())?;
                (label == wanted).then(|| it.part(value))
            })
        };
        let is_word =
            |it: &Expression<'a>| scope.text(it).known().is_some_and(|it| !it.contains(':'));
        let (group, name, version) = match (labelled("group").zip(labelled("name")), all) {
            (Some((group, name)), _) => (group, name, labelled("version")),
            (_, [group, name, rest @ ..]) if is_word(group) => {
                (group.clone(), name.clone(), rest.first().cloned())
            }
            _ => return all.iter().for_each(|one| self.add_one(scope, one, role, depth + 1)),
        };
        let managed = || Version { form: Form::Managed, span: name.span() };
        let version = version.map_or_else(managed, |version| scope.version(&version));
        self.push(&scope.text(&group).text, &scope.text(&name).text, version, role);
    }

    fn add_one<'a>(&mut self, scope: &Scope<'a>, one: &Expression<'a>, role: Role, depth: usize) {
        let script = one.script;
        let parts = |ranges: Vec<_>| Vec::from_iter(ranges.into_iter().map(|it| one.part(it)));
        if depth > 16 {
            return;
        }
        if script.is_properties() {
            return self.add_string(scope, one, role);
        }
        if let Some(members) = script.members(one.range.clone()) {
            return self.add_all(scope, &parts(members), role, depth);
        }
        match script.call(one.range.clone()) {
            Some(("project", arguments)) => {
                let path = arguments
                    .into_iter()
                    .next()
                    .map(|first| one.part(script.labelled(first.clone()).map_or(first, |it| it.1)));
                let path = path.map(|path| scope.text(&path).text);
                return self.projects.extend(path.filter(|_| role != Role::Unshipped));
            }
            Some((verb @ ("platform" | "enforcedPlatform"), arguments)) => {
                let (first, role) = (
                    self.dependencies.len(),
                    if role == Role::Unshipped { role } else { Role::Platform },
                );
                self.add_all(scope, &parts(arguments), role, depth);
                return if verb != "platform" {
                    self.make_strict(first)
                };
            }
            Some(("testFixtures" | "variantOf" | "create", arguments)) => {
                return self.add_all(scope, &parts(arguments), role, depth);
            }
            _ => {}
        }
        let is_string = script.mask[one.range.clone()].starts_with('"');
        let Some(key) = reference(one.raw()).filter(|_| !is_string) else {
            return self.add_string(scope, one, role);
        };
        if let Some(path) = key.strip_prefix("projects.") {
            self.projects.extend((role != Role::Unshipped).then(|| path.to_owned()));
        } else if let Some((catalog, accessor)) = scope.catalog(&key) {
            let pins = catalog.pins(&accessor);
            if let Some((artifact, version)) = catalog.import.clone().filter(|_| pins.is_empty()) {
                self.dependencies.push(Dependency {
                    artifact,
                    version,
                    role,
                    entry: Some(accessor),
                });
            }
            self.dependencies.extend(pins.into_iter().map(|pin| Dependency {
                artifact: pin.artifact,
                version: pin.version,
                role,
                entry: None,
            }));
        } else {
            scope.each_value(&key, Some(one), |value| self.add_one(scope, &value, role, depth + 1));
        }
    }

    /// `group:name:version:classifier@extension`
    fn add_string<'a>(&mut self, scope: &Scope<'a>, string: &Expression<'a>, role: Role) {
        let text = scope.text(string);
        let mut parts = text.text.split('@').next().unwrap_or_default().split(':');
        let (Some(group), Some(name)) = (parts.next(), parts.next()) else { return };
        let version = match parts.next().filter(|part| !part.is_empty()) {
            Some(part) => text.version(part, string),
            None => Version { form: Form::Managed, span: string.span() },
        };
        self.push(group, name, version, role);
    }

    fn push(&mut self, group: &str, name: &str, version: Version, role: Role) {
        if [group, name].iter().all(|part| is_known(part) && !part.contains([' ', '/'])) {
            let artifact = Artifact::maven(format!("{group}:{name}"));
            self.dependencies.push(Dependency { artifact, version, role, entry: None });
        }
    }
}

/// What `version { strictly("1.0") }` says in the block of `statement`.
pub fn rich_version<'a>(
    scope: &Scope<'a>,
    script: &'a Script,
    statement: &Statement,
) -> Vec<Version> {
    let parts = script.inside(statement).iter();
    let parts = parts.filter(|it| matches!(it.verb(), "strictly" | "require" | "prefer"));
    let version = |part: &Statement| {
        let mut version = scope.version(&Expression::new(script, part.value.clone()));
        if version.form == Form::Plain {
            version.form = form_of(part.verb());
        }
        version
    };
    together(parts.map(version).collect())
}

/// `None` if it declares no dependency.
fn role_of(script: &Script, statement: &Statement) -> Option<Role> {
    let mut around = script.around(statement);
    let mut role = Role::Ships;
    if matches!(statement.verb(), "force" | "forcedModules") {
        let is_strategy = |it: &Statement| it.name.contains("resolutionStrategy");
        role = (is_strategy(statement) || script.around(statement).any(is_strategy))
            .then_some(Role::Constraint)?;
    } else if !statement.name.ends_with("dependencies.add") {
        let is_block = |it: &&Statement| {
            it.verb() == "dependencies" || script.mask[it.value.clone()].ends_with(".dependencies")
        };
        around.find(|it| !BETWEEN.contains(&it.verb())).filter(is_block)?;
        if BETWEEN.contains(&statement.verb()) || statement.name.starts_with("print") {
            return None;
        }
    }
    for outer in script.around(statement) {
        let source_set = matches!(outer.verb(), "getByName" | "named" | "create");
        if outer.name == "buildscript"
            || is_for_tests(&outer.name)
            || (source_set && is_for_tests(&script.source.text[outer.value.clone()]))
        {
            return Some(Role::Unshipped);
        }
        if outer.verb() == "constraints" {
            role = Role::Constraint;
        }
    }
    Some(role)
}

fn is_for_tests(name: &str) -> bool {
    name.trim_start_matches(['(', '"', '\'']).starts_with("test") || name.contains("Test")
}
