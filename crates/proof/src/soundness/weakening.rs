//! An existing test file may gain tests, helpers and imports. Nothing in it may change or go.

use std::{collections::BTreeMap, sync::LazyLock};

use crashlane_checkout::syntax::{SourceFile, children, is_comment, is_function, is_type, leaves};
use regex::Regex;
use tree_sitter::Node;

use crate::{
    regex,
    source::{annotations, change::FileChange, is_any, statements, tests::TEST_ANNOTATIONS},
};

const BODIES: &[&str] = &["class_body", "interface_body", "enum_body", "enum_class_body"];
const CONTAINERS: &[&str] = &["import_list", "enum_body_declarations", "companion_object"];
const IMPORTS: &[&str] = &["import_declaration", "import_header"];
/// Code that runs around every test of a class, and so can switch them off.
const HOOKS: &[&str] =
    &["static_initializer", "block", "anonymous_initializer", "constructor_declaration"];
const HOOK_ANNOTATIONS: &[&str] =
    &["Before", "After", "Rule", "ClassRule", "RegisterExtension", "Override"];

static OWN_ASSERTION: LazyLock<Regex> = LazyLock::new(|| {
    regex(
        r"\b(void|fun) (assert(Equals|True|False|Null|NotNull|Same|That|ArrayEquals|Throws)|fail)\b",
    )
});

pub fn fault(file: &FileChange) -> Option<String> {
    let path = file.path();
    if let Some(code) = file.gains(&OWN_ASSERTION) {
        return Some(format!("{path} replaces the test framework's assertions (`{code}`)."));
    }
    let old = file.old.as_ref()?;
    let Some(new) = &file.new else {
        return Some(format!("{path} is an existing test, and was removed."));
    };

    let mut unclaimed: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for member in members(new) {
        unclaimed.entry((member.owner.clone(), member.head.clone())).or_default().push(member);
    }
    let old_members = members(old);
    for member in &old_members {
        let successor =
            unclaimed.get_mut(&(member.owner.clone(), member.head.clone())).and_then(Vec::pop);
        let is_kept = successor.is_some_and(|successor| {
            successor.body == member.body
                || (is_test(old, member.node) && only_grows(&member.body, &successor.body))
        });
        if !is_kept && !is_any(member.node, IMPORTS) {
            let name = old.name_of(member.node).unwrap_or("a declaration");
            return Some(format!(
                "{path} changes or removes `{name}`, which existing tests rely on."
            ));
        }
    }
    let is_hook = |member: &&Member<'_>| {
        let marks = annotations(new, member.node);
        is_any(member.node, HOOKS)
            || marks
                .iter()
                .any(|(name, _)| HOOK_ANNOTATIONS.iter().any(|hook| name.starts_with(hook)))
    };
    let is_in_old_class =
        |member: &&Member<'_>| old_members.iter().any(|old| old.owner == member.owner);
    unclaimed.values().flatten().filter(is_in_old_class).find(is_hook).map(|_| {
        format!("{path} adds set-up code that its existing tests would also run; put the new test in a class of its own.")
    })
}

/// Whether every old statement is still there, in order, with no way out put before it.
fn only_grows(old: &[Vec<&str>], new: &[Vec<&str>]) -> bool {
    let is_way_out =
        |token: &&str| matches!(*token, "return" | "throw") || token.starts_with("assume");
    let mut rest = new.iter();
    old.iter().all(|statement| {
        rest.find(|other| *other == statement || other.iter().any(is_way_out)) == Some(statement)
    })
}

struct Member<'a> {
    owner: Vec<&'a str>,
    /// Its tokens, up to a type's body or a function's statements.
    head: Vec<&'a str>,
    body: Vec<Vec<&'a str>>,
    node: Node<'a>,
}

/// Everything declared outside a function.
fn members(source: &SourceFile) -> Vec<Member<'_>> {
    let (mut members, mut pending) = (Vec::new(), vec![source.root()]);
    while let Some(parent) = pending.pop() {
        for node in children(parent).filter(|&node| node.is_named() && !is_comment(node)) {
            if is_any(node, CONTAINERS) || is_any(node, BODIES) {
                pending.push(node);
                continue;
            }
            let mut head = source.tokens(node);
            let mut body = Vec::new();
            if is_type(node) {
                let (bodies, header): (Vec<_>, Vec<_>) =
                    children(node).partition(|&child| is_any(child, BODIES));
                head = header.into_iter().flat_map(|child| source.tokens(child)).collect();
                pending.extend(bodies);
            } else if is_function(node) {
                let statements = statements(node);
                if let Some(first) = statements.first() {
                    head = leaves(node)
                        .take_while(|leaf| leaf.start_byte() < first.start_byte())
                        .map(|leaf| source.text_of(leaf))
                        .collect();
                }
                body = statements.into_iter().map(|statement| source.tokens(statement)).collect();
            }
            members.push(Member { owner: source.types_around(node), head, body, node });
        }
    }
    members
}

fn is_test(source: &SourceFile, node: Node<'_>) -> bool {
    annotations(source, node).iter().any(|(name, _)| TEST_ANNOTATIONS.contains(name))
}
