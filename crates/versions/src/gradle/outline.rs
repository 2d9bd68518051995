//! A script as a tree of statements, and the names that these give values to.

use std::{collections::HashMap, iter::successors, ops::Range};

use super::script::{self, enclosed, until};
use crate::{
    pattern,
    source::{Source, range_in},
};

/// Deeper blocks and maps are not read.
const DEEPEST: usize = 32;
/// Words on the way to a value that are no part of its name.
const DETOURS: &[&str] = &[
    "project",
    "rootProject",
    "parent",
    "target",
    "settings",
    "gradle",
    "this",
    "ext",
    "extra",
    "extraProperties",
    "extensions",
    "properties",
    "providers",
    "as",
    "String",
    "value",
    "requiredVersion",
    "displayName",
];
/// Calls that look a value up, or hand it on as it is.
const LOOKUPS: &[&str] = &[
    "property",
    "findProperty",
    "getProperty",
    "gradleProperty",
    "get",
    "getValue",
    "getOrNull",
    "toString",
    "asProvider",
    "trim",
    "forUseAtConfigurationTime",
    "findLibrary",
];
/// Blocks that may configure other projects than the script's own.
const OUTWARD: &[&str] = &["allprojects", "subprojects", "configure", "project"];
/// Blocks in which `version` and `group` are still the project's.
const TRANSPARENT: &[&str] = &[
    "allprojects",
    "subprojects",
    "project",
    "afterEvaluate",
    "configure",
    "if",
    "else",
    "withId",
    "withPlugin",
    "with",
    "class",
    "override",
];

pub struct Script {
    pub source: Source,
    /// The text in [masked](script::masked) form.
    pub mask: String,
    pub statements: Vec<Statement>,
    pub bindings: HashMap<String, Vec<Binding>>,
    /// From the first block that may configure other projects to the end of the last.
    outward: Option<Range<usize>>,
}

/// `name = value`, `name value` or `name(value)`, up to any block.
pub struct Statement {
    pub name: String,
    /// With its brackets, if it is a call.
    pub value: Range<usize>,
    parent: Option<usize>,
    /// The statements of its block, at any depth.
    inner: Range<usize>,
}

pub struct Binding {
    pub value: Range<usize>,
    pub statement: usize,
    /// The objects around it, such as `Libraries.Network.`.
    pub owner: String,
}

impl Statement {
    /// The last word of its name: `dependencies` in `commonMain.dependencies`.
    pub fn verb(&self) -> &str {
        self.name.rsplit('.').next().unwrap_or_default()
    }
}

impl Script {
    /// A file of properties has bindings and no statements.
    pub fn parse(source: Source) -> Self {
        let (statements, bindings) = Default::default();
        let mut script = Self { source, mask: String::new(), statements, bindings, outward: None };
        if script.is_properties() {
            let line = pattern!(r"(?m)^[ \t]*([^#!\s=:][^\s=:]*)[ \t]*[=: \t][ \t]*(.*?)[ \t]*$");
            for found in line.captures_iter(&script.source.text) {
                let value = found.get(2).map(|value| value.range()).unwrap_or_default();
                let binding = Binding { value, statement: 0, owner: String::new() };
                script.bindings.insert(found[1].to_owned(), vec![binding]);
            }
            return script;
        }
        let mask = script::masked(&script.source.text, script.is_kotlin());
        script.mask.clone_from(&mask);
        let (mut at, mut open) = (0, Vec::new());
        while at < mask.len() {
            let head = script::head(&mask[at..]);
            if open.len() < DEEPEST {
                script.add(range_in(&mask, head.trim()), open.last().copied().flatten());
            }
            at += head.len() + 1;
            match mask.as_bytes().get(at - 1) {
                Some(b'{') => open.push(script.statements.len().checked_sub(1)),
                Some(b'}') => {
                    if let Some(index) = open.pop().flatten() {
                        script.statements[index].inner = index + 1..script.statements.len();
                        if OUTWARD.contains(&script.statements[index].verb()) {
                            let start =
                                script.outward.as_ref().map_or(index, |it| it.start.min(index));
                            script.outward = Some(start..script.statements.len());
                        }
                    }
                }
                _ => {}
            }
        }
        script
    }

    /// No other statement can configure a project below, so each need not read the whole script.
    pub fn for_other_projects(&self) -> &[Statement] {
        &self.statements[self.outward.clone().unwrap_or_default()]
    }

    pub fn is_properties(&self) -> bool {
        self.source.path.ends_with(".properties")
    }

    pub fn is_kotlin(&self) -> bool {
        self.source.path.ends_with(".kts") || self.source.path.ends_with(".kt")
    }

    fn add(&mut self, mut range: Range<usize>, parent: Option<usize>) {
        if let Some(guard) =
            pattern!(r"^(?:(?:else\s+)?if\s*\(|else\b)").find(&self.mask[range.clone()])
        {
            let mut end = range.start + guard.end();
            if guard.as_str().ends_with('(') {
                end += enclosed(&self.mask[end..range.end]).len() + 1;
            }
            let guarded = self.trimmed(end.min(range.end)..range.end);
            range = if guarded.is_empty() { range } else { guarded };
        }
        if range.is_empty() {
            return;
        }
        let opening = pattern!(concat!(
            r"^((?:(?:private|internal|public|const|static|final|val|var|def|String|Map)\s+)*)",
            r#"([A-Za-z0-9_.]+(?:\["_*"\])?|"_*"|`[a-z-]+`)?(?:<[A-Za-z]*>)?\s*"#,
            r"(?::\s*[A-Za-z<>?, ]+?\s*(=|by\s)|(\+?=|by\s))?\s*"
        ));
        let Some(found) = opening.captures(&self.mask[range.clone()]) else { return };
        let name = found.get(2).map_or("", |it| &self.source.text[range.start..][it.range()]);
        let sign = found.get(3).or(found.get(4)).map_or("", |sign| sign.as_str().trim());
        let (sign, is_declared) = (sign.to_owned(), !found[1].is_empty());
        let value = range.start + found.get_match().end()..range.end;
        let name = name.trim_matches(['"', '\'', '`']).to_owned();
        self.statements.push(Statement { name, value, parent, inner: 0..0 });
        for (key, value) in self.assigned(&sign, is_declared, range) {
            self.bind(key, value, 0);
        }
    }

    /// The names that the latest statement gives a value to.
    fn assigned(
        &self,
        sign: &str,
        is_declared: bool,
        whole: Range<usize>,
    ) -> Vec<(String, Range<usize>)> {
        let Some(statement) = self.statements.last() else { return Vec::new() };
        let within = |verbs: &[&str]| self.around(statement).any(|it| verbs.contains(&it.verb()));
        let is_extra =
            |it: &Statement| script::words(&it.name).any(|it| it == "ext" || it == "extra");
        let is_extra = is_extra(statement) || self.around(statement).any(is_extra);
        let is_plain = || self.around(statement).all(|it| TRANSPARENT.contains(&it.verb()));
        // What is added to is no longer what a literal says.
        let value = if sign == "+=" { whole } else { statement.value.clone() };
        let key = match (statement.name.as_str(), sign) {
            (name, "by") => {
                let rest = self.mask[value.clone()].strip_prefix("extra(");
                return Vec::from_iter(
                    rest.map(|it| (name.to_owned(), self.range_of(enclosed(it)))),
                );
            }
            (name, "=") if is_declared => Some(name.to_owned()),
            (_, "") if is_extra && statement.verb() == "set" => {
                let [key, value] = &self.arguments(value)[..] else { return Vec::new() };
                return Vec::from_iter(
                    self.literal(key.clone()).map(|it| (it.to_owned(), value.clone())),
                );
            }
            (_, "") if statement.verb() == "coordinates" => {
                let named =
                    self.arguments(value).into_iter().zip(["groupId", "artifactId", "version"]);
                let named = named.map(|(it, key)| self.labelled(it.clone()).unwrap_or((key, it)));
                return named.map(|(key, value)| (format!("@{key}"), value)).collect();
            }
            (name, "=" | "+=") if is_extra => reference(name),
            (name @ ("groupId" | "artifactId" | "version"), _)
                if within(&["publications", "publishing", "mavenDeployer"])
                    && !within(&["withXml", "relocation"]) =>
            {
                Some(format!("@{name}"))
            }
            ("version" | "group", "") if is_plain() => Some(statement.name.clone()),
            (name, "=" | "+=") if is_plain() => reference(name),
            _ => None,
        };
        Vec::from_iter(key.filter(|_| !value.is_empty()).map(|key| (key, value)))
    }

    fn bind(&mut self, key: String, value: Range<usize>, depth: usize) {
        for member in self.members(value.clone()).filter(|_| depth < DEEPEST).unwrap_or_default() {
            if let Some((label, value)) = self.labelled(member) {
                self.bind(format!("{key}.{label}"), value, depth + 1);
            }
        }
        let statement = self.statements.len() - 1;
        let objects = self.around(&self.statements[statement]).filter_map(|outer| {
            let name = script::words(&self.mask[outer.value.clone()]).next();
            name.filter(|_| matches!(&*outer.name, "object" | "class" | "interface"))
        });
        let is_setting = key.starts_with('@')
            || (matches!(&*key, "version" | "group")
                && self.statements[statement]
                    .parent
                    .is_none_or(|it| self.statements[it].name != "object"));
        let owner = objects.fold(String::new(), |inner, name| format!("{name}.{inner}"));
        let key = if is_setting { key } else { format!("{owner}{key}") };
        self.bindings.entry(key).or_default().push(Binding { value, statement, owner });
    }

    /// The blocks that a statement is in, innermost first.
    pub fn around(&self, statement: &Statement) -> impl Iterator<Item = &Statement> {
        let parent = |it: &Statement| it.parent.map(|index| &self.statements[index]);
        successors(parent(statement), move |it| parent(it))
    }

    pub fn inside(&self, statement: &Statement) -> &[Statement] {
        &self.statements[statement.inner.clone()]
    }

    /// `part` is a slice of the mask.
    pub fn range_of(&self, part: &str) -> Range<usize> {
        range_in(&self.mask, part)
    }

    pub fn trimmed(&self, range: Range<usize>) -> Range<usize> {
        self.range_of(self.mask[range].trim())
    }

    /// The arguments in `(a, b)`, whatever follows it, or in `a, b`.
    pub fn arguments(&self, range: Range<usize>) -> Vec<Range<usize>> {
        let text = &self.mask[range];
        let parts = script::split(text.strip_prefix('(').map_or(text, enclosed), &[',']);
        parts.into_iter().map(|part| self.range_of(part)).collect()
    }

    /// The last word of a call's name, and its arguments.
    pub fn call(&self, range: Range<usize>) -> Option<(&str, Vec<Range<usize>>)> {
        let text = &self.mask[range.clone()];
        let name = until(text, |_, sign| !sign.is_ascii_alphanumeric() && sign != '.');
        let rest = text[name.len()..].trim_start();
        let verb = name.rsplit('.').next().filter(|_| rest.starts_with('('))?;
        Some((verb, self.arguments(self.range_of(rest))))
    }

    /// The members of a list or a map.
    pub fn members(&self, range: Range<usize>) -> Option<Vec<Range<usize>>> {
        if let Some(rest) = self.mask[range.clone()].strip_prefix('[') {
            return Some(self.arguments(self.range_of(enclosed(rest))));
        }
        let (verb, members) = self.call(range)?;
        matches!(verb, "mapOf" | "listOf" | "setOf" | "arrayOf").then_some(members)
    }

    /// The two sides of `a: b`, `a = b` or `"a" to b`.
    pub fn labelled(&self, range: Range<usize>) -> Option<(&str, Range<usize>)> {
        let label = pattern!(r#"^([A-Za-z0-9_]+|"_*")\s*(?::|=|to\s)\s*"#);
        let found = label.captures(&self.mask[range.clone()])?;
        let name = &self.source.text[range.start..][..found[1].len()];
        Some((name.trim_matches(['"', '\'']), range.start + found[0].len()..range.end))
    }

    /// The inside of a string, if `range` is nothing else.
    pub fn literal(&self, range: Range<usize>) -> Option<&str> {
        let inside = self.mask[range.clone()].strip_prefix('"')?.strip_suffix('"')?;
        (!inside.contains('"')).then(|| self.source.text[range].trim_matches(['"', '\'']))
    }
}

/// The name in `rootProject.ext["a"]`, `property("a") as String` or `libs.versions.a.get()`.
/// `None` for an expression that does more than look a value up.
pub fn reference(expression: &str) -> Option<String> {
    let (mut names, mut rest) = (Vec::new(), expression);
    let mut is_after_name = false;
    loop {
        // In `libs.core.extensions`, the last word is no detour.
        let is_member = is_after_name && rest.starts_with('.');
        is_after_name = false;
        rest = rest.trim_start_matches([' ', '.', '(', ')', '[', ']', '!', '?']);
        let Some(first) = rest.chars().next() else { break };
        if matches!(first, '"' | '\'') {
            let (name, after) = rest[1..].split_once(first).filter(|it| !it.0.contains('$'))?;
            names.push(name);
            rest = after;
            continue;
        }
        let end = rest.find(|sign: char| !sign.is_alphanumeric() && sign != '_');
        let word;
        (word, rest) = rest.split_at(end.unwrap_or(rest.len()));
        match word {
            "" => return None,
            "findVersion" => names.push("versions"),
            "findBundle" => names.push("bundles"),
            _ if rest.starts_with('(') && LOOKUPS.contains(&word) => {}
            _ if rest.starts_with('(') => return None,
            "orNull" => {}
            _ if DETOURS.contains(&word) && !is_member => {}
            _ => {
                names.push(word);
                is_after_name = true;
            }
        }
    }
    (!names.is_empty()).then(|| names.join("."))
}
