//! Public declarations must survive a patch as they are. New ones are allowed.

use std::collections::BTreeSet;

use crashlane_checkout::syntax::{
    Language, SourceFile, ancestors, child_of_kind, is_function, is_type, leaves, walk,
};
use tree_sitter::Node;

use crate::source::{
    ANNOTATIONS,
    change::{Change, FileChange},
    is_any,
};

const FIELDS: &[&str] = &["field_declaration", "constant_declaration", "property_declaration"];
const CONSTANTS: &[&str] = &["enum_constant", "enum_entry"];
/// What holds declarations, as opposed to code.
const SCOPES: &[&str] = &[
    "program",
    "source_file",
    "class_body",
    "interface_body",
    "enum_body",
    "enum_body_declarations",
    "enum_class_body",
    "companion_object",
];
/// Callers cannot tell whether these are there.
const INVISIBLE: &[&str] = &["synchronized", "volatile", "transient", "lateinit", "tailrec"];

pub fn faults(change: &Change) -> Vec<String> {
    // Across files, since a declaration may move between them.
    let kept: BTreeSet<_> =
        change.app_files().flat_map(|file| &file.new).flat_map(declarations).collect();
    let is_kept = |old: &Declaration<'_>| {
        // A type may gain a supertype.
        let next = kept.range(old..).next();
        next.is_some_and(|new| {
            new == old
                || (old.is_type
                    && new.owner == old.owner
                    && new.signature.starts_with(&old.signature))
        })
    };
    let lost_from = |file: &FileChange| {
        let lost = declarations(file.old.as_ref()?).into_iter().find(|old| !is_kept(old))?;
        Some(format!("{} removes or alters the public `{}`.", file.path(), lost.name))
    };
    change.app_files().filter_map(lost_from).collect()
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Declaration<'a> {
    owner: Vec<&'a str>,
    signature: Vec<&'a str>,
    name: &'a str,
    is_type: bool,
}

fn declarations(source: &SourceFile) -> Vec<Declaration<'_>> {
    let is_declaration = |node| {
        is_type(node) || is_function(node) || is_any(node, FIELDS) || is_any(node, CONSTANTS)
    };
    let is_scope = |node| is_any(node, SCOPES) || (is_type(node) && is_public(source, node));
    let public = walk(source.root(), is_scope)
        .filter(|&node| is_declaration(node) && is_public(source, node));
    public
        .map(|node| {
            let signature = signature(source, node);
            let name = source
                .name_of(node)
                .filter(|_| !is_any(node, FIELDS))
                .or_else(|| field_name(&signature));
            let owner = source.package().into_iter().chain(source.types_around(node)).collect();
            Declaration {
                owner,
                name: name.unwrap_or("constructor"),
                signature,
                is_type: is_type(node),
            }
        })
        .collect()
}

fn field_name<'a>(signature: &[&'a str]) -> Option<&'a str> {
    signature.iter().copied().take_while(|&token| token != ":").last()
}

fn is_public(source: &SourceFile, node: Node<'_>) -> bool {
    let modifiers =
        child_of_kind(node, &["modifiers"]).map(|node| source.tokens(node)).unwrap_or_default();
    let has = |words: [&str; 2]| modifiers.iter().any(|modifier| words.contains(modifier));
    let is_public_by_default = source.language == Language::Kotlin
        || is_any(node, CONSTANTS)
        || node.parent().is_some_and(|parent| parent.kind() == "interface_body");
    has(["public", "protected"]) || (is_public_by_default && !has(["private", "internal"]))
}

/// What a caller depends on. Declaring one more exception is not part of it, since that is how a
/// crash becomes a declared error.
fn signature<'a>(source: &'a SourceFile, declaration: Node<'a>) -> Vec<&'a str> {
    if is_any(declaration, CONSTANTS) {
        return source.name_of(declaration).into_iter().collect();
    }
    let is_incidental = |leaf: Node<'_>| {
        let mut around = ancestors(leaf).take_while(|&node| node != declaration);
        let parameter = leaf.parent().filter(|parent| parent.kind() == "formal_parameter");
        parameter.is_some_and(|parameter| parameter.child_by_field_name("name") == Some(leaf))
            || around.any(|node| {
                let is_parameter_modifier = node.kind() == "modifiers"
                    && node.parent() != Some(declaration)
                    && source.language == Language::Java;
                is_any(node, ANNOTATIONS)
                    || is_any(node, &["throws", "constructor_delegation_call"])
                    || is_parameter_modifier
            })
    };
    let mut depth = 0;
    let header = leaves(declaration)
        .filter(|&leaf| !is_incidental(leaf))
        .map(|leaf| source.text_of(leaf))
        .take_while(|&token| {
            depth += i32::from(token == "(") - i32::from(token == ")");
            depth > 0 || !matches!(token, "{" | "=" | ";" | "by")
        });
    header.filter(|token| !INVISIBLE.contains(token)).collect()
}
