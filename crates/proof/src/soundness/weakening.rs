//! An existing test file may gain tests, helpers and imports. Nothing in it may change or go.

use std::{collections::BTreeMap, sync::LazyLock};

use crashlane_checkout::syntax::{
    SourceFile, child_of_kind, children, is_comment, is_function, is_type, leaves, lines,
};
use regex::Regex;
use tree_sitter::Node;

use crate::{
    regex,
    source::{annotations, change::FileChange, is_any, statements, tests::test_functions},
};

const BODIES: &[&str] =
    &["class_body", "interface_body", "enum_body", "enum_class_body", "protocol_body"];
const CONTAINERS: &[&str] = &[
    "import_list",
    "enum_body_declarations",
    "companion_object",
    "implementation_definition",
    "preproc_if",
    "preproc_ifdef",
    "preproc_else",
];
/// An Objective-C class has these in place of a body.
const BARE_MEMBERS: &[&str] = &[
    "implementation_definition",
    "method_declaration",
    "property_declaration",
    "instance_variables",
    "preproc_if",
    "preproc_ifdef",
    "preproc_call",
];
const IMPORTS: &[&str] =
    &["import_declaration", "import_header", "preproc_include", "module_import"];
/// Code that runs around every test of a class, and so can switch them off.
const HOOKS: &[&str] = &[
    "static_initializer",
    "block",
    "anonymous_initializer",
    "constructor_declaration",
    "init_declaration",
    "deinit_declaration",
];
const HOOK_NAMES: &[&str] = &[
    "setUp",
    "setUpWithError",
    "tearDown",
    "tearDownWithError",
    "invokeTest",
    "perform",
    "performTest",
    "record",
    "recordIssue",
    "defaultTestSuite",
    "testInvocations",
    "load",
    "initialize",
];
const HOOK_ANNOTATIONS: &[&str] =
    &["Before", "After", "Rule", "ClassRule", "RegisterExtension", "Override"];

static OWN_ASSERTION: LazyLock<Regex> = LazyLock::new(|| {
    regex(
        r"\b(void|fun) (assert(Equals|True|False|Null|NotNull|Same|That|ArrayEquals|Throws)|fail)\b|\b(func|define|undef) XCT\w+|\bmacro (expect|require)\b",
    )
});
static EXCUSES: LazyLock<Regex> = LazyLock::new(|| {
    regex(
        r"\b(XCTSkip\w*|XCTExpectFailure\w*|withKnownIssue)\b|[(,] \. (disabled \(|enabled \( if)",
    )
});

pub fn fault(file: &FileChange) -> Option<String> {
    let path = file.path();
    if let Some(code) = file.gains(&OWN_ASSERTION) {
        return Some(format!("{path} replaces the test framework's assertions (`{code}`)."));
    }
    if let Some(code) = file.gains_code(&EXCUSES) {
        let code = code.trim_matches(['(', ',', ' ']);
        return Some(format!("{path} lets a test be skipped or fail unnoticed (`{code}`)."));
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
    let tests: Vec<_> = test_functions(old).iter().map(|test| test.node).collect();
    for member in &old_members {
        let successor =
            unclaimed.get_mut(&(member.owner.clone(), member.head.clone())).and_then(Vec::pop);
        let is_kept = successor.is_some_and(|successor| {
            successor.body == member.body
                || (tests.contains(&member.node) && only_grows(&member.body, &successor.body))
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
        let is_hook_by_name = file.is_apple()
            && is_function(member.node)
            && new.name_of(member.node).is_some_and(|name| HOOK_NAMES.contains(&name));
        is_any(member.node, HOOKS)
            || is_hook_by_name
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
    let is_way_out = |token: &&str| {
        matches!(*token, "throw" | "#if")
            || token.starts_with("return")
            || token.starts_with("assume")
    };
    let mut rest = new.iter();
    old.iter().all(|statement| {
        rest.find(|other| *other == statement || other.iter().any(is_way_out)) == Some(statement)
    })
}

struct Member<'a> {
    owner: Vec<&'a str>,
    /// Its tokens, up to a type's body or a function's statements, and the `#if`s around it.
    head: Vec<&'a str>,
    body: Vec<Vec<&'a str>>,
    node: Node<'a>,
}

/// Everything declared outside a function.
fn members(source: &SourceFile) -> Vec<Member<'_>> {
    let (mut members, mut pending) = (Vec::new(), vec![source.root()]);
    let conditions = conditions(source);
    while let Some(parent) = pending.pop() {
        let is_member = |&node: &Node<'_>| {
            node.is_named() && !is_comment(node) && (!is_type(parent) || is_any(node, BARE_MEMBERS))
        };
        for node in children(parent).filter(is_member) {
            if is_any(node, CONTAINERS) || is_any(node, BODIES) {
                pending.push(node);
                continue;
            }
            let mut head = source.tokens(node);
            let mut body = Vec::new();
            if is_type(node) {
                let header = children(node)
                    .filter(|&part| !is_any(part, BODIES) && !is_any(part, BARE_MEMBERS));
                head = header.flat_map(|part| source.tokens(part)).collect();
                pending.push(child_of_kind(node, BODIES).unwrap_or(node));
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
            head.extend(conditions.get(*lines(node).start() as usize - 1).into_iter().flatten());
            members.push(Member { owner: source.types_around(node), head, body, node });
        }
    }
    members
}

/// For each line, the `#if` and `#else` lines that decide whether it is compiled.
fn conditions(source: &SourceFile) -> Vec<Vec<&str>> {
    let mut open = Vec::new();
    let around = source.text().lines().map(str::trim).map(|line| {
        if line.starts_with("#endif") {
            open.truncate(open.iter().rposition(|it: &&str| it.starts_with("#if")).unwrap_or(0));
        } else if line.starts_with("#if") || line.starts_with("#el") {
            open.push(line);
        }
        open.clone()
    });
    around.collect()
}
