//! Syntax trees of Java, Kotlin, Swift and Objective-C, and the outline that other crates ask about.

use std::{
    cell::RefCell,
    collections::{BTreeMap, VecDeque},
    ops::{Range, RangeInclusive},
    sync::{Arc, OnceLock},
};

use tree_sitter::{Node, Parser, Tree};

/// Larger files are generated code, and are treated as plain text.
const MAX_BYTES: usize = 4 << 20;

/// An attempt asks for the same few files again and again, so each thread keeps this many.
const RECENT_FILES: usize = 12;

thread_local! {
    static RECENT: RefCell<VecDeque<SourceFile>> = RefCell::default();
}

const TYPE_KINDS: &[&str] = &[
    "class_declaration",
    "interface_declaration",
    "enum_declaration",
    "record_declaration",
    "annotation_type_declaration",
    "object_declaration",
    "protocol_declaration",
    "class_interface",
    "class_implementation",
];
const FUNCTION_KINDS: &[&str] = &[
    "method_declaration",
    "constructor_declaration",
    "compact_constructor_declaration",
    "function_declaration",
    "secondary_constructor",
    "init_declaration",
    "deinit_declaration",
    "subscript_declaration",
    "method_definition",
    "function_definition",
];
const LITERAL_KINDS: &[&str] =
    &["string_literal", "character_literal", "line_string_literal", "multi_line_string_literal"];

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Language {
    Java,
    Kotlin,
    Swift,
    ObjectiveC,
}

impl Language {
    pub fn of(path: &str) -> Option<Self> {
        match path.rsplit_once('.')?.1 {
            "java" => Some(Self::Java),
            "kt" => Some(Self::Kotlin),
            "swift" => Some(Self::Swift),
            "m" | "mm" => Some(Self::ObjectiveC),
            _ => None,
        }
    }

    /// As [`Self::of`], but a C header counts as Objective-C.
    pub fn of_source_or_header(path: &str) -> Option<Self> {
        Self::of(path).or(path.ends_with(".h").then_some(Self::ObjectiveC))
    }

    pub fn is_jvm(self) -> bool {
        matches!(self, Self::Java | Self::Kotlin)
    }
}

/// Whether the file is Java or Kotlin.
pub fn is_jvm_source(path: &str) -> bool {
    Language::of(path).is_some_and(Language::is_jvm)
}

/// Whether the file is Swift, Objective-C or a header.
pub fn is_apple_source(path: &str) -> bool {
    Language::of_source_or_header(path).is_some_and(|language| !language.is_jvm())
}

#[derive(Clone)]
pub struct SourceFile {
    pub language: Language,
    text: String,
    tree: Tree,
    index: Arc<Index>,
}

/// What one walk of the whole file found, since a walk costs a third as much as parsing it.
#[derive(Default)]
struct Index {
    tokens: OnceLock<Vec<Range<usize>>>,
    /// For each kind of node, their places among the root's [`descendants`].
    places: OnceLock<BTreeMap<u16, Vec<usize>>>,
}

/// A method, constructor or function.
#[derive(Clone, Debug)]
pub struct Function<'a> {
    /// A JVM constructor has its class's name, and an Objective-C method its selector's first word.
    pub name: &'a str,
    /// The named types around it, outermost first.
    pub types: Vec<&'a str>,
    /// From its first annotation to its closing brace, counted from 1.
    pub lines: RangeInclusive<u32>,
    pub node: Node<'a>,
}

impl Function<'_> {
    /// `Outer.Inner.name`.
    pub fn qualified_name(&self) -> String {
        [self.types.as_slice(), &[self.name]].concat().join(".")
    }
}

impl SourceFile {
    /// `None` for a language that crashlane does not parse.
    pub fn parse(path: &str, text: String) -> Option<Self> {
        Self::parse_as(Language::of(path)?, text)
    }

    pub(crate) fn parse_as(language: Language, text: String) -> Option<Self> {
        if text.len() > MAX_BYTES {
            return None;
        }
        RECENT.with_borrow_mut(|recent| {
            let known = recent.iter().position(|it| it.language == language && it.text == text);
            let known = known.and_then(|index| recent.remove(index));
            recent.push_front(known.or_else(|| Self::parse_anew(language, text))?);
            recent.truncate(RECENT_FILES);
            recent.front().cloned()
        })
    }

    fn parse_anew(language: Language, text: String) -> Option<Self> {
        let grammar = match language {
            Language::Java => tree_sitter_java::LANGUAGE,
            Language::Kotlin => tree_sitter_kotlin_sg::LANGUAGE,
            Language::Swift => tree_sitter_swift::LANGUAGE,
            Language::ObjectiveC => tree_sitter_objc::LANGUAGE,
        };
        let mut parser = Parser::new();
        parser.set_language(&grammar.into()).ok()?;
        let tree = match language {
            Language::ObjectiveC => parser.parse(without_region_macros(&text), None),
            _ => parser.parse(&text, None),
        }?;
        Some(Self { language, text, tree, index: Arc::default() })
    }

    pub fn text(&self) -> &str {
        &self.text
    }

    pub fn root(&self) -> Node<'_> {
        self.tree.root_node()
    }

    pub fn text_of(&self, node: Node<'_>) -> &str {
        self.text.get(node.byte_range()).unwrap_or_default()
    }

    pub fn package(&self) -> Option<&str> {
        let header = child_of_kind(self.root(), &["package_declaration", "package_header"])?;
        Some(self.text_of(child_of_kind(header, &["scoped_identifier", "identifier"])?))
    }

    /// A declaration's name, without backticks. An extension or category has its type's.
    pub fn name_of(&self, declaration: Node<'_>) -> Option<&str> {
        let name = match declaration.kind() {
            "init_declaration" | "deinit_declaration" | "subscript_declaration" => {
                child_of_kind(declaration, &["init", "deinit", "subscript"])
            }
            "class_interface" | "class_implementation" | "method_definition" => {
                child_of_kind(declaration, &["identifier"])
            }
            // C wraps a function's name in its pointers and parameters.
            "function_definition" => std::iter::successors(Some(declaration), |outer| {
                outer.child_by_field_name("declarator")
            })
            .last()
            .filter(|&name| name != declaration),
            _ => declaration
                .child_by_field_name("name")
                .or_else(|| child_of_kind(declaration, &["simple_identifier", "type_identifier"])),
        }?;
        Some(self.text_of(name).trim_matches('`'))
    }

    /// The names of the types around `node`, outermost first.
    pub fn types_around(&self, node: Node<'_>) -> Vec<&str> {
        let types = ancestors(node).filter(|&ancestor| is_type(ancestor));
        let mut names: Vec<&str> = types.filter_map(|ancestor| self.name_of(ancestor)).collect();
        names.reverse();
        names
    }

    /// Every node whose kind `is_wanted`, in source order.
    pub fn nodes(&self, is_wanted: impl Fn(&str) -> bool) -> Vec<Node<'_>> {
        let by_kind = self.index.places.get_or_init(|| {
            let mut by_kind = BTreeMap::<_, Vec<_>>::new();
            for (place, node) in descendants(self.root()).enumerate() {
                by_kind.entry(node.kind_id()).or_default().push(place);
            }
            by_kind
        });
        let (grammar, mut cursor) = (self.tree.language(), self.tree.walk());
        let wanted =
            by_kind.iter().filter(|(id, _)| grammar.node_kind_for_id(**id).is_some_and(&is_wanted));
        let mut places = Vec::from_iter(wanted.flat_map(|(_, places)| places));
        places.sort();
        let node_at = |&place| {
            cursor.goto_descendant(place);
            cursor.node()
        };
        places.into_iter().map(node_at).collect()
    }

    /// Every function in source order, nested ones included.
    pub fn functions(&self) -> Vec<Function<'_>> {
        // A node finds its parent only from the root, so the open types are tracked instead.
        let (mut functions, mut around) = (Vec::new(), Vec::<(Node<'_>, &str)>::new());
        for node in self.nodes(|kind| TYPE_KINDS.contains(&kind) || FUNCTION_KINDS.contains(&kind))
        {
            around.retain(|(owner, _)| node.start_byte() < owner.end_byte());
            if is_function(node) {
                functions.extend(self.function(node, around.iter().map(|it| it.1).collect()));
            } else if is_type(node) {
                around.extend(self.name_of(node).map(|name| (node, name)));
            }
        }
        functions
    }

    /// Every field and property outside a function, with its name.
    pub fn fields(&self) -> Vec<(&str, Node<'_>)> {
        let members = walk(self.root(), |node| !is_function(node));
        let is_field =
            |node: &Node<'_>| matches!(node.kind(), "field_declaration" | "property_declaration");
        let name = |node| match Node::kind(&node) {
            "variable_declarator" | "variable_declaration" => self.name_of(node),
            "pattern" => Some(self.text_of(node)),
            _ => None,
        };
        let named = |field| Some((descendants(field).find_map(name)?, field));
        members.filter(is_field).filter_map(named).collect()
    }

    /// The line that names a declaration, below its annotations.
    pub fn line_of_name(&self, declaration: Node<'_>) -> u32 {
        let is_preface = |node: &Node<'_>| node.kind() == "modifiers" || is_comment(*node);
        let name = declaration.child_by_field_name("name");
        let name = name.or_else(|| children(declaration).find(|node| !is_preface(node)));
        *lines(name.unwrap_or(declaration)).start()
    }

    /// The innermost function that holds `line`.
    pub fn function_at(&self, line: u32) -> Option<Function<'_>> {
        let holds_line = move |node| lines(node).contains(&line);
        let around = walk(self.root(), holds_line).filter(|&node| holds_line(node));
        let node = around.filter(|&node| is_function(node)).last()?;
        self.function(node, self.types_around(node))
    }

    /// The words and signs of `node`, without comments or layout. A literal is one token.
    pub fn tokens(&self, node: Node<'_>) -> Vec<&str> {
        if node == self.root() {
            self.index.tokens.get_or_init(|| leaves(node).map(|leaf| leaf.byte_range()).collect());
        }
        let (all, bytes) =
            (self.index.tokens.get().map_or(&[][..], Vec::as_slice), node.byte_range());
        let inside = all[all.partition_point(|token| token.start < bytes.start)..].iter();
        let inside = inside.take_while(|token| token.end <= bytes.end);
        let known = Vec::from_iter(inside.map(|it| self.text.get(it.clone()).unwrap_or_default()));
        // The file's tokens do not reach into a literal or a comment.
        if known.is_empty() { leaves(node).map(|leaf| self.text_of(leaf)).collect() } else { known }
    }

    fn function<'a>(&'a self, node: Node<'a>, types: Vec<&'a str>) -> Option<Function<'a>> {
        let name = self.name_of(node).or(types.last().copied())?;
        Some(Function { name, types, lines: lines(node), node })
    }
}

/// The grammar takes these for a type, and then misreads the declaration that follows.
fn without_region_macros(text: &str) -> String {
    let blank = |text: String, name: &str| text.replace(name, &" ".repeat(name.len()));
    ["NS_ASSUME_NONNULL_BEGIN", "NS_ASSUME_NONNULL_END"].into_iter().fold(text.to_owned(), blank)
}

pub fn is_type(node: Node<'_>) -> bool {
    TYPE_KINDS.contains(&node.kind()) && !is_forward_declaration(node)
}

pub fn is_function(node: Node<'_>) -> bool {
    FUNCTION_KINDS.contains(&node.kind()) && !is_forward_declaration(node)
}

/// Objective-C's `@class Cart;` and `- (int)total;` have the kinds of Java's definitions.
fn is_forward_declaration(node: Node<'_>) -> bool {
    matches!(node.kind(), "class_declaration" | "method_declaration")
        && node.child(0).is_some_and(|first| matches!(first.kind(), "@" | "@class" | "-" | "+"))
}

pub fn is_comment(node: Node<'_>) -> bool {
    node.kind().ends_with("comment")
}

/// Counted from 1.
pub fn lines(node: Node<'_>) -> RangeInclusive<u32> {
    let line = |row: usize| u32::try_from(row + 1).unwrap_or(u32::MAX);
    line(node.start_position().row)..=line(node.end_position().row)
}

pub fn children(node: Node<'_>) -> impl Iterator<Item = Node<'_>> {
    let mut cursor = node.walk();
    let mut has_next = cursor.goto_first_child();
    std::iter::from_fn(move || {
        let child = has_next.then(|| cursor.node())?;
        has_next = cursor.goto_next_sibling();
        Some(child)
    })
}

pub fn child_of_kind<'a>(node: Node<'a>, kinds: &[&str]) -> Option<Node<'a>> {
    children(node).find(|child| kinds.contains(&child.kind()))
}

/// Innermost first, without `node` itself.
pub fn ancestors(node: Node<'_>) -> impl Iterator<Item = Node<'_>> {
    std::iter::successors(node.parent(), Node::parent)
}

/// `node` and everything under it, in source order.
pub fn descendants(node: Node<'_>) -> impl Iterator<Item = Node<'_>> {
    walk(node, |_| true)
}

/// The tokens of `node`, as nodes.
pub fn leaves(node: Node<'_>) -> impl Iterator<Item = Node<'_>> {
    let is_token = |node: Node<'_>| node.child_count() == 0 || LITERAL_KINDS.contains(&node.kind());
    walk(node, move |node| !is_token(node) && !is_comment(node))
        .filter(move |&node| is_token(node) && !is_comment(node) && !node.byte_range().is_empty())
}

/// Walks in source order without recursion, going under the nodes that `enters` accepts.
pub fn walk<'a>(
    node: Node<'a>,
    enters: impl Fn(Node<'a>) -> bool,
) -> impl Iterator<Item = Node<'a>> {
    let mut cursor = Some(node.walk());
    std::iter::from_fn(move || {
        let walker = cursor.as_mut()?;
        let current = walker.node();
        if !(enters(current) && walker.goto_first_child()) {
            while !walker.goto_next_sibling() {
                if !walker.goto_parent() {
                    cursor = None;
                    break;
                }
            }
        }
        Some(current)
    })
}
