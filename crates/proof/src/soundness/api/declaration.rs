//! The public declarations of Java, Kotlin and Swift, as their callers see them.

use std::collections::BTreeSet;

use crashlane_checkout::syntax::{
    Language, SourceFile, ancestors, child_of_kind, children, is_comment, is_function, is_type,
    leaves, walk,
};
use tree_sitter::Node;

use crate::source::{ANNOTATIONS, annotations, is_any, is_extension};

const FIELDS: &[&str] = &[
    "field_declaration",
    "constant_declaration",
    "property_declaration",
    "protocol_property_declaration",
    "class_parameter",
];
const CONSTANTS: &[&str] = &["enum_constant", "enum_entry"];
const OTHER_DECLARATIONS: &[&str] = &[
    "primary_constructor",
    "protocol_function_declaration",
    "associatedtype_declaration",
    "typealias_declaration",
    "type_alias",
];
/// What holds declarations, as opposed to code.
const SCOPES: &[&str] = &[
    "program",
    "source_file",
    "class_body",
    "interface_body",
    "protocol_body",
    "enum_body",
    "enum_body_declarations",
    "enum_class_body",
    "companion_object",
    "primary_constructor",
];
const PARAMETERS: &[&str] =
    &["formal_parameter", "spread_parameter", "parameter", "class_parameter"];
const SUPERTYPES: &[&str] = &[
    "superclass",
    "super_interfaces",
    "extends_interfaces",
    "delegation_specifier",
    "inheritance_specifier",
];
/// Where a declaration's header ends.
const BODIES: &[&str] = &["{", "=", ";", "by", "get", "set"];
/// Storyboards and Core Data find these by name at run time, whatever their visibility.
const BOUND: &[&str] = &["IBAction", "IBOutlet", "IBInspectable", "IBSegueAction", "NSManaged"];

#[derive(Default)]
pub struct Declaration<'a> {
    owner: Vec<&'a str>,
    pub name: &'a str,
    /// The words of its header that must stay as they are.
    shape: Vec<&'a str>,
    /// Its type or result, unless that is inferred.
    result: Option<Vec<&'a str>>,
    parameters: Vec<Parameter<'a>>,
    /// Supertypes and modifiers that it may gain but not lose.
    abilities: BTreeSet<&'a str>,
    /// A constant's value.
    pub value: Option<Vec<&'a str>>,
    pub is_inherited: bool,
}

struct Parameter<'a> {
    words: Vec<&'a str>,
    has_default: bool,
}

impl Declaration<'_> {
    pub fn serves_callers_of(&self, old: &Self) -> bool {
        let keeps_result = match (&old.result, &self.result) {
            (Some(old), Some(new)) => old == new,
            (Some(stated), None) | (None, Some(stated)) => stated.last() != Some(&"?"),
            (None, None) => true,
        };
        // A parameter may come to accept null, and new ones may be added with a default.
        let mut wanted = old.parameters.iter().peekable();
        let takes_old_arguments = self.parameters.iter().all(|new| {
            let is_same = |old: &&Parameter<'_>| {
                matches!(new.words.strip_prefix(&old.words[..]), Some([] | ["?"]))
                    && new.has_default >= old.has_default
            };
            wanted.next_if(is_same).is_some() || new.has_default
        });
        (&self.owner, &self.shape) == (&old.owner, &old.shape)
            && self.abilities.is_superset(&old.abilities)
            && keeps_result
            && takes_old_arguments
            && wanted.peek().is_none()
    }
}

pub fn declarations(source: &SourceFile) -> Vec<Declaration<'_>> {
    if source.language == Language::ObjectiveC {
        return Vec::new();
    }
    let is_declaration = |&node: &Node<'_>| match node.kind() {
        "class_parameter" => child_of_kind(node, &["binding_pattern_kind"]).is_some(),
        "primary_constructor" => child_of_kind(node, PARAMETERS).is_some(),
        kind => {
            (is_type(node) && !is_extension(node))
                || is_function(node)
                || [FIELDS, CONSTANTS, OTHER_DECLARATIONS].concat().contains(&kind)
        }
    };
    let mut found = Vec::new();
    for node in walk(source.root(), |node| is_any(node, SCOPES) || is_type(node)) {
        if !is_declaration(&node) {
            continue;
        }
        let (modifiers, marks) = (modifiers(source, node), annotations(source, node));
        let is_private = modifiers.iter().any(|word| word.ends_with("private"));
        let bindings = marks.iter().map(|&(name, _)| name);
        let bindings: Vec<&str> = bindings
            .filter(|name| BOUND.contains(name) || (*name == "objc" && !is_private))
            .collect();
        let mut holders = ancestors(node).filter(|&holder| {
            (is_type(holder) && !is_extension(holder)) || holder.kind() == "companion_object"
        });
        let is_public = is_public(source, node) && holders.all(|holder| is_public(source, holder));
        // An override's signature is its supertype's, and callers keep that one.
        let overrides =
            modifiers.contains(&"override") || marks.iter().any(|(name, _)| *name == "Override");
        if !is_public && bindings.is_empty() {
            continue;
        }
        let types = source.types_around(node).into_iter().flat_map(|name| name.split('.'));
        let owner: Vec<&str> = source.package().into_iter().chain(types).collect();
        if is_any(node, CONSTANTS) {
            found.extend(cases(source, node, &owner));
            continue;
        }
        let mut declaration = Declaration { owner, ..read(source, node, &modifiers) };
        declaration.abilities.extend(bindings);
        if !is_public {
            // The run time sees a name and labels, so an outlet may become optional.
            declaration.result = None;
            declaration.abilities.retain(|word| BOUND.contains(word) || *word == "objc");
            declaration.parameters.iter_mut().for_each(|parameter| parameter.words.truncate(1));
        }
        declaration.is_inherited = overrides;
        found.push(declaration);
    }
    found
}

/// One Swift `case` can declare several.
fn cases<'a>(source: &'a SourceFile, entry: Node<'a>, owner: &[&'a str]) -> Vec<Declaration<'a>> {
    let case = |name: Node<'a>| {
        let payload = name.next_sibling().filter(|next| next.kind() == "enum_type_parameters");
        Declaration {
            owner: owner.to_vec(),
            name: source.text_of(name),
            shape: payload.map(|payload| source.tokens(payload)).unwrap_or_default(),
            ..Declaration::default()
        }
    };
    let names = children(entry).filter(|&node| is_any(node, &["identifier", "simple_identifier"]));
    names.map(case).collect()
}

fn read<'a>(source: &'a SourceFile, node: Node<'a>, modifiers: &[&'a str]) -> Declaration<'a> {
    let is_java = source.language == Language::Java;
    // In Java, declaring one more exception is how a crash becomes a declared error.
    let is_apart = |part: Node<'_>| {
        part != node
            && ([ANNOTATIONS, PARAMETERS, SUPERTYPES].iter().any(|kinds| is_any(part, kinds))
                || is_any(part, &["modifiers", "parameter_modifiers", "primary_constructor"])
                || part.kind() == "constructor_delegation_call"
                || (is_java && part.kind() == "throws"))
    };
    let is_alias = node.kind().contains("alias");
    let (mut header, mut parameters, mut supertypes) = (Vec::new(), Vec::new(), Vec::new());
    let (mut end, mut default_until) = (None, 0);
    for part in walk(node, |part| !is_apart(part)) {
        if part.start_byte() < default_until {
            continue;
        } else if part != node && is_any(part, PARAMETERS) {
            let sign = part.next_sibling().filter(|next| next.kind() == "=");
            default_until = sign.and_then(|sign| sign.next_sibling()).map_or(0, |it| it.end_byte());
            parameters.push(parameter(source, part, sign.is_some()));
        } else if is_any(part, SUPERTYPES) {
            let types = walk(part, |inner| inner.kind() != "value_arguments");
            supertypes.extend(types.filter(|inner| inner.kind() == "type_identifier"));
        } else if is_any(part, BODIES) && !is_alias {
            end = Some(part);
            break;
        } else if part.child_count() == 0 && !is_apart(part) && !is_comment(part) {
            header.push(source.text_of(part));
        }
    }

    let has = |word| modifiers.contains(&word);
    let is_variable = header.contains(&"var");
    let is_settable = is_variable && !has("(set)") && end.is_none_or(|end| end.kind() != "get");
    header.retain(|word| !matches!(*word, "(" | ")" | "," | "val" | "var" | "let"));
    let colon = header.iter().position(|&word| word == ":").filter(|_| !is_java);
    let stated = colon.map(|colon| header.split_off(colon));
    let is_inferred = end.is_some_and(|end| is_any(end, &["=", "by", "get"])) && !is_java;
    let result = stated.or((!is_inferred).then(Vec::new)).filter(|_| !is_type(node));
    let name = match node.kind() {
        _ if is_any(node, FIELDS) => header.last().copied(),
        "primary_constructor" | "secondary_constructor" => source.types_around(node).pop(),
        _ => source.name_of(node),
    };
    header.extend(["static", "class", "suspend"].into_iter().filter(|word| has(word)));
    header.retain(|&word| word != "constructor");

    let is_fixed = has("const") || (has("static") && !is_variable && (has("final") || !is_java));
    let is_constant = is_any(node, FIELDS) && (is_fixed || node.kind() == "constant_declaration");
    let value = end.filter(|_| is_constant).map(|end| {
        let rest = leaves(node).filter(|leaf| leaf.start_byte() > end.start_byte());
        rest.map(|leaf| source.text_of(leaf)).collect()
    });
    let abilities = [
        ("settable", is_settable),
        ("unprotected", !has("protected")),
        ("concrete", !has("abstract")),
        ("open", if is_java { !has("final") } else { has("open") || has("abstract") }),
        ("nonmutating", !has("mutating")),
    ];
    let abilities = abilities.into_iter().filter_map(|(name, is_so)| is_so.then_some(name));
    let abilities = abilities.chain(supertypes.into_iter().map(|name| source.text_of(name)));
    Declaration {
        name: name.unwrap_or("constructor"),
        shape: header,
        result,
        parameters,
        abilities: abilities.collect(),
        value,
        ..Declaration::default()
    }
}

/// What a caller says of a parameter: its type, and its name or label where the language has them.
fn parameter<'a>(source: &'a SourceFile, node: Node<'a>, has_default: bool) -> Parameter<'a> {
    let is_unseen =
        source.language == Language::Java || node.child_by_field_name("external_name").is_some();
    let inner_name = node.child_by_field_name("name").filter(|_| is_unseen);
    let is_seen = |&part: &Node<'_>| {
        Some(part) != inner_name && !is_any(part, &["modifiers", "binding_pattern_kind"])
    };
    let parts = children(node).take_while(|part| part.kind() != "=").filter(is_seen);
    Parameter {
        words: parts.flat_map(|part| source.tokens(part)).collect(),
        has_default: has_default || child_of_kind(node, &["="]).is_some(),
    }
}

/// Its modifiers without its annotations. Swift's `private(set)` is given as `(set)`.
fn modifiers<'a>(source: &'a SourceFile, node: Node<'a>) -> Vec<&'a str> {
    let all = child_of_kind(node, &["modifiers"]).into_iter().flat_map(children);
    let words = all.filter(|&word| !is_any(word, ANNOTATIONS)).map(|word| source.text_of(word));
    words.map(|word| if word.ends_with("(set)") { "(set)" } else { word }).collect()
}

/// By its own modifiers, or by the default of what holds it.
fn is_public(source: &SourceFile, node: Node<'_>) -> bool {
    let has = |node, words: &[&str]| modifiers(source, node).iter().any(|it| words.contains(it));
    let body = node.parent();
    let is_public_by_default = source.language == Language::Kotlin
        || is_any(node, CONSTANTS)
        || body.is_some_and(|body| is_any(body, &["interface_body", "protocol_body"]))
        || body
            .and_then(|body| body.parent())
            .is_some_and(|owner| is_extension(owner) && has(owner, &["public"]));
    has(node, &["public", "protected"])
        || (source.language == Language::Swift && has(node, &["open"]))
        || (is_public_by_default && !has(node, &["private", "fileprivate", "internal"]))
}
