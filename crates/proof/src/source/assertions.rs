//! Gate 3's question about a test: does it assert something about the app's result?

use std::{collections::BTreeSet, sync::LazyLock};

use crashlane_checkout::syntax::{
    Function, SourceFile, ancestors, child_of_kind, children, descendants, is_comment, is_function,
    leaves, lines,
};
use regex::Regex;
use tree_sitter::Node;

use super::{
    BLOCKS, CALLS, CATCHES, CONDITIONALS, LAMBDAS, annotations, callee, caught_types,
    condition_and_branches, is_any, is_identifier, is_try, is_within, statements,
};
use crate::regex;

const ASSERTION_PREFIXES: &[&str] =
    &["assert", "verify", "coVerify", "expect", "should", "XCTAssert", "XCTUnwrap", "OCMVerify"];
/// These say only that the crash is gone. An assertion inside one still counts.
const EMPTY_ASSERTIONS: &[&str] = &[
    "assertDoesNotThrow",
    "assertAll",
    "assertTimeout",
    "assertTimeoutPreemptively",
    "assertThatNoException",
    "shouldNotThrow",
    "shouldNotThrowAny",
    "XCTAssertNoThrow",
];
static FRAMEWORK_ASSERTION: LazyLock<Regex> = LazyLock::new(|| {
    regex(
        r"^assert((Not)?(Null|Same|Equals)|\w+Equals|True|False|That\w*|Throws\w*|Fails\w*|All|Is\w*|InstanceOf|Contains|Timeout\w*|WithMessage|)$",
    )
});
/// Names that cannot be the app's, and that need no import of their own.
const LANGUAGE_NAMES: &str = "java kotlin org null true false var listOf mutableListOf Object String StringBuilder Math \
    System Integer Int Long Double Boolean Character List Map Set ArrayList HashMap HashSet Arrays Collections Objects \
    Optional Assert Assertions Array Bool Data Date Dictionary Float URL UUID Issue nil NULL YES NO \
    NSArray NSDictionary NSMutableArray NSMutableDictionary NSNumber NSString";
const DECLARATIONS: &[&str] = &["variable_declarator", "property_declaration", "init_declarator"];
const ASSIGNMENTS: &[&str] =
    &["assignment_expression", "assignment", "update_expression", "postfix_expression"];
const LOOPS: &[&str] =
    &["for_statement", "enhanced_for_statement", "while_statement", "do_statement"];

/// Whether `test` checks a result of the app's at or after `line`, where it crashed.
pub fn checks_result(source: &SourceFile, test: &Function<'_>, line: u32) -> bool {
    Reader::new(source).checks_result(test, line)
}

pub struct Reader<'a> {
    source: &'a SourceFile,
    helpers: Vec<Function<'a>>,
    /// Names from the language and the test frameworks.
    foreign: BTreeSet<&'a str>,
    /// Functions of other test files that assert, each with its class.
    borrowed: &'a [(String, String)],
}

impl<'a> Reader<'a> {
    pub fn new(source: &'a SourceFile) -> Self {
        Self { source, helpers: source.functions(), foreign: foreign_names(source), borrowed: &[] }
    }

    pub fn borrowing(self, borrowed: &'a [(String, String)]) -> Self {
        Self { borrowed, ..self }
    }

    /// Takes `name` for something that says nothing about the app.
    pub fn ignoring(mut self, name: &'a str) -> Self {
        self.foreign.insert(name);
        self
    }

    pub fn checks_result(&self, test: &Function<'a>, line: u32) -> bool {
        let expects_exception = annotations(self.source, test.node)
            .iter()
            .any(|&(_, node)| self.source.tokens(node).contains(&"expected"));
        expects_exception || self.asserts(test.node, line, &mut BTreeSet::new())
    }

    /// Whether `call` is of such a function, and not of the app's of the same name.
    fn is_borrowed(&self, name: &str, call: Node<'a>) -> bool {
        let tokens = self.source.tokens(call);
        let first = tokens.iter().find(|&&token| token != "[").copied().unwrap_or_default();
        self.borrowed.iter().any(|(class, function)| {
            function == name && [name, class, "self", "this"].contains(&first)
        })
    }

    fn asserts(&self, function: Node<'a>, from_line: u32, visited: &mut BTreeSet<usize>) -> bool {
        if !visited.insert(function.id()) {
            return false;
        }
        let mut inert = self.inert_locals(function);
        inert.extend(self.unrelated_names(function, from_line));
        let mut calls = descendants(function)
            .filter(|&node| is_any(node, CALLS) && *lines(node).end() >= from_line);
        let throws_failure = |node: Node<'a>| {
            node.kind() == "throw_statement"
                && self.source.tokens(node).contains(&"AssertionError")
                && self.is_decided_by_app(node, &inert)
        };
        descendants(function).any(throws_failure)
            || calls.any(|call| {
                let Some(name) = callee(self.source, call).filter(|_| !self.is_defused(call))
                else {
                    return false;
                };
                let helpers: Vec<_> =
                    self.helpers.iter().filter(|helper| helper.name == name).collect();
                if !helpers.is_empty() {
                    return helpers.iter().any(|helper| self.asserts(helper.node, 0, visited));
                }
                let opening = self.source.text_of(call);
                if matches!(name, "fail" | "XCTFail") || opening.starts_with("Issue.record") {
                    // `try { act(); fail(); } catch (Declared e) {}` expects an exception.
                    return self.guarding_tries(call).next().is_some()
                        || self.is_decided_by_app(call, &inert);
                }
                if self.is_borrowed(name, call) {
                    return true;
                }
                (is_assertion(name) || opening.starts_with("#require"))
                    && !opening.contains("throws: Never.self")
                    && !EMPTY_ASSERTIONS.contains(&name)
                    && (is_teams_own(name) || self.touches_app(call, &inert))
                    && !self.is_tautology(name, call, function)
            })
    }

    fn is_decided_by_app(&self, node: Node<'a>, inert: &BTreeSet<&str>) -> bool {
        let mut conditions = ancestors(node)
            .filter(|&node| is_any(node, CONDITIONALS))
            .flat_map(|node| condition_and_branches(node).0);
        conditions.any(|condition| self.touches_app(condition, inert))
    }

    /// The locals and classes that no chain of statements links to the one that crashed. Fields are
    /// given the benefit of the doubt, as set-up code may have linked them.
    fn unrelated_names(&self, function: Node<'a>, crash_line: u32) -> BTreeSet<&'a str> {
        let statements = statements(function);
        let names_in = |node: Node<'a>| self.free_names(node).collect::<BTreeSet<_>>();
        let crashed =
            statements.iter().filter(|&&statement| lines(statement).contains(&crash_line));
        let mut related: BTreeSet<&str> =
            crashed.flat_map(|&statement| names_in(statement)).collect();
        if related.is_empty() {
            return related;
        }
        let is_action = |statement: &&Node<'a>| {
            let mut words = self.source.tokens(**statement).into_iter();
            !words.find(|word| !matches!(*word, "#" | "try" | "await")).is_some_and(is_assertion)
        };
        let links: Vec<_> =
            statements.iter().filter(is_action).map(|&statement| names_in(statement)).collect();
        while let Some(link) =
            links.iter().find(|names| !names.is_disjoint(&related) && !names.is_subset(&related))
        {
            related.extend(link);
        }
        let locals: BTreeSet<&str> =
            descendants(function).filter_map(|node| Some(self.local(node)?.0)).collect();
        let is_known = |name: &&str| locals.contains(name) || name.starts_with(char::is_uppercase);
        self.free_names(function).filter(is_known).filter(|name| !related.contains(name)).collect()
    }

    /// The `try`s whose own body holds `node`.
    fn guarding_tries(&self, node: Node<'a>) -> impl Iterator<Item = Node<'a>> {
        ancestors(node).filter(move |&ancestor| {
            let body = child_of_kind(ancestor, BLOCKS);
            is_try(ancestor) && body.is_some_and(|body| is_within(node, body))
        })
    }

    /// Whether the assertion cannot run, or its failure would be caught.
    fn is_defused(&self, call: Node<'a>) -> bool {
        let mut catches =
            self.guarding_tries(call).flat_map(children).filter(|&node| is_any(node, CATCHES));
        let takes_failures =
            |name: &&str| matches!(*name, "Throwable" | "Error") || name.starts_with("Assertion");
        let is_caught =
            catches.any(|catch| caught_types(self.source, catch).iter().any(takes_failures));
        (is_caught && self.source.language.is_jvm())
            || ancestors(call).any(|node| {
                is_any(node, CONDITIONALS)
                    && matches!(
                        self.source.tokens(node)[..],
                        ["if", "(", "false" | "NO", ")", ..] | ["if", "false", "{", ..]
                    )
            })
    }

    /// Whether `node` uses a name that may stand for the app or for something it returned.
    fn touches_app(&self, node: Node<'a>, inert: &BTreeSet<&str>) -> bool {
        self.free_names(node).any(|name| !inert.contains(name))
    }

    /// The variables, classes and helpers that `node` names, apart from the language's own.
    fn free_names(&self, node: Node<'a>) -> impl Iterator<Item = &'a str> {
        let mut previous = ["", ""];
        leaves(node).filter_map(move |leaf| {
            let name = self.source.text_of(leaf);
            let [receiver, sign] = previous;
            previous = [sign, name];
            let is_member =
                matches!(sign, "." | "?." | "::" | "#") && !matches!(receiver, "self" | "this");
            let is_label = leaf.parent().is_some_and(|parent| match parent.kind() {
                "message_expression" => parent
                    .children_by_field_name("method", &mut parent.walk())
                    .any(|word| word == leaf),
                kind => kind == "value_argument_label",
            });
            let is_callee = is_assertion(name)
                && leaf
                    .next_sibling()
                    .is_some_and(|next| is_any(next, &["argument_list", "call_suffix"]));
            (is_identifier(leaf)
                && !is_member
                && !is_label
                && !is_callee
                && !self.foreign.contains(name))
            .then_some(name)
        })
    }

    /// The local variables whose value the app has no way to influence.
    fn inert_locals(&self, function: Node<'a>) -> BTreeSet<&'a str> {
        let locals: Vec<_> = descendants(function).filter_map(|node| self.local(node)).collect();
        let mut inert: BTreeSet<&str> = locals.iter().map(|&(name, _)| name).collect();
        loop {
            let is_reached = |&&(name, value): &&(&str, Option<Node<'a>>)| {
                let is_constant = value.is_some_and(|value| {
                    !leaves(value).any(is_identifier) && leaves(value).count() <= 2
                });
                inert.contains(name)
                    && (value.is_some_and(|value| self.touches_app(value, &inert))
                        || descendants(function)
                            .any(|node| self.may_change(node, name, is_constant, &inert)))
            };
            let Some(&(name, _)) = locals.iter().find(is_reached) else { return inert };
            inert.remove(name);
        }
    }

    /// A variable's name and first value.
    fn local(&self, node: Node<'a>) -> Option<(&'a str, Option<Node<'a>>)> {
        let name = leaves(Some(node).filter(|&node| is_any(node, DECLARATIONS))?)
            .find(|&leaf| is_identifier(leaf))?;
        let value = children(node)
            .skip_while(|child| child.kind() != "=")
            .skip(1)
            .find(|&child| !is_comment(child));
        Some((self.source.text_of(name), value))
    }

    /// Whether `node` lets the app decide what the variable `name` holds.
    fn may_change(
        &self,
        node: Node<'a>,
        name: &str,
        is_constant: bool,
        inert: &BTreeSet<&str>,
    ) -> bool {
        if is_any(node, ASSIGNMENTS)
            && self.source.tokens(node).iter().take(2).any(|token| *token == name)
        {
            let depends_on_run = |node| {
                [CATCHES, LAMBDAS, CONDITIONALS, LOOPS, &["class_body"]]
                    .iter()
                    .any(|kinds| is_any(node, kinds))
            };
            let mut within_function = ancestors(node).take_while(|&node| !is_top_level(node));
            return self.touches_app(node, inert) || within_function.any(depends_on_run);
        }
        // An object that is handed to the app, or filled with its results.
        let is_action = || callee(self.source, node).is_none_or(|name| !is_assertion(name));
        !is_constant
            && (is_any(node, CALLS) || node.kind() == "object_creation_expression")
            && self.source.tokens(node).contains(&name)
            && is_action()
            && self.touches_app(node, inert)
    }

    /// Assertions that hold whatever the app does.
    fn is_tautology(&self, name: &str, call: Node<'a>, function: Node<'a>) -> bool {
        let list = descendants(call)
            .filter(|&node| is_any(node, &["argument_list", "value_arguments"]))
            .find(|list| list.end_byte() == call.end_byte());
        let arguments: Vec<Vec<&str>> = list
            .into_iter()
            .flat_map(children)
            .filter(Node::is_named)
            .map(|node| self.source.tokens(node))
            .collect();
        let is_constructed = |tokens: &[&str]| {
            let construction = if tokens.first() == Some(&"new") { &tokens[1..] } else { tokens };
            construction.first().is_some_and(|name| name.starts_with(char::is_uppercase))
                && !construction.contains(&".")
        };
        let value_of = |tokens: &[&'a str]| {
            let local = descendants(function)
                .filter_map(|node| self.local(node))
                .find(|(name, _)| [*name] == tokens);
            local
                .and_then(|(_, value)| value)
                .map_or_else(|| tokens.to_vec(), |value| self.source.tokens(value))
        };
        // As in `x == null || x != null`.
        let covers_both_cases = |tokens: &Vec<&str>| {
            let sides: Vec<String> =
                tokens.split(|&token| token == "||").map(|side| side.join(" ")).collect();
            let opposites = [(" == ", " != "), (" < ", " >= "), (" > ", " <= ")];
            sides.iter().any(|side| {
                opposites.iter().any(|(sign, opposite)| {
                    side.contains(sign) && sides.contains(&side.replace(sign, opposite))
                })
            })
        };
        let compares_with_itself = |tokens: &Vec<&str>| {
            let sides: Vec<_> = tokens.split(|&token| token == "==").collect();
            matches!(sides[..], [left, right] if left == right)
        };
        // A team's helper may take an input, the same text as expected, and then the result.
        let is_result = |tokens: &Vec<&str>| is_teams_own(name) && tokens.contains(&"(");
        let repeats = |at: usize| {
            arguments[at - 1] == arguments[at]
                && !arguments[at + 1..].iter().any(|it| is_result(it) && *it != arguments[at])
        };
        (1..arguments.len()).any(repeats)
            || arguments.iter().any(compares_with_itself)
            || arguments.iter().any(covers_both_cases)
            || arguments.iter().any(|tokens| {
                tokens.ends_with(&["||", "true"]) || tokens.starts_with(&["true", "||"])
            })
            || (name == "assertNotNull"
                && arguments.iter().any(|tokens| is_constructed(&value_of(tokens))))
    }
}

/// An inherited helper such as `assertRenders("in", "out")` calls the app itself.
fn is_teams_own(name: &str) -> bool {
    name.starts_with("assert") && !FRAMEWORK_ASSERTION.is_match(name)
}

fn is_assertion(name: &str) -> bool {
    ASSERTION_PREFIXES.iter().any(|prefix| name.starts_with(prefix))
        && !name.starts_with("expectation")
}

/// Whether `node` is a function of a named class, rather than of an anonymous one in a test.
fn is_top_level(node: Node<'_>) -> bool {
    is_function(node) && !ancestors(node).any(is_function)
}

fn foreign_names(source: &SourceFile) -> BTreeSet<&str> {
    let imports = descendants(source.root())
        .filter(|&node| is_any(node, &["import_declaration", "import_header"]));
    let foreign = imports.filter_map(|import| {
        let names: Vec<&str> = leaves(import)
            .filter(|&leaf| is_identifier(leaf))
            .map(|leaf| source.text_of(leaf))
            .collect();
        let is_foreign = matches!(
            names[..],
            ["java" | "kotlin" | "junit", ..] | ["org", "junit" | "hamcrest" | "assertj", ..]
        );
        names.last().copied().filter(|_| is_foreign)
    });
    foreign.chain(LANGUAGE_NAMES.split(' ')).collect()
}
