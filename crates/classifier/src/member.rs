//! The declarations that hold code, and the compiled methods that run them.

mod apple;

use std::ops::RangeInclusive;

use crashlane_checkout::syntax::{self, Language, SourceFile};
use tree_sitter::Node;

use crate::words;

pub const CONSTRUCTOR: &str = "<init>";
const STATIC_INITIALISER: &str = "<clinit>";
const BODY_KINDS: &[&str] =
    &["class_body", "enum_class_body", "enum_body", "enum_body_declarations", "interface_body"];

/// A declaration that holds code.
#[derive(Clone, Debug, PartialEq)]
pub struct Member {
    /// As in the source: `Cart.total`. A class's header and initialiser blocks have its name.
    pub name: String,
    pub lines: RangeInclusive<u32>,
    pub kind: Kind,
    /// The named types that its compiled class is made of, outermost first.
    pub types: Vec<String>,
    /// The compiled methods that run its code.
    methods: Vec<String>,
}

/// In the order that they are preferred when a frame's line is no help.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    Function,
    /// A field, property, enum constant or initialiser block.
    Initialiser,
    /// Where an implicit or primary constructor is.
    ClassHeader,
}

impl Member {
    pub fn runs_as(&self, method: &str) -> bool {
        self.methods.iter().any(|own| own == method)
    }
}

pub fn member(source: &SourceFile, node: Node<'_>) -> Option<Member> {
    if source.language.is_jvm() { jvm_member(source, node) } else { apple::member(source, node) }
}

fn jvm_member(source: &SourceFile, node: Node<'_>) -> Option<Member> {
    let mut lines = syntax::lines(node);
    let (kind, name, methods) = match node.kind() {
        _ if syntax::is_type(node) => {
            if let Some(body) = syntax::child_of_kind(node, BODY_KINDS) {
                lines = *lines.start()..=*syntax::lines(body).start();
            }
            (Kind::ClassHeader, source.name_of(node), vec![CONSTRUCTOR.to_owned()])
        }
        "method_declaration" | "function_declaration" => {
            let name = source.name_of(node)?;
            (Kind::Function, Some(name), vec![name.to_owned()])
        }
        _ if syntax::is_function(node) => {
            (Kind::Function, source.types_around(node).pop(), vec![CONSTRUCTOR.to_owned()])
        }
        "enum_constant" | "enum_entry" => {
            let name = source.name_of(node)?;
            (Kind::Initialiser, Some(name), vec![STATIC_INITIALISER.to_owned(), name.to_owned()])
        }
        "static_initializer" => (Kind::Initialiser, None, vec![STATIC_INITIALISER.to_owned()]),
        "block" | "anonymous_initializer" if is_member(node) => {
            (Kind::Initialiser, None, initialisers(source, node))
        }
        "field_declaration" | "constant_declaration" => {
            let mut variables = syntax::children(node);
            let variable = variables.find(|child| child.child_by_field_name("value").is_some())?;
            (Kind::Initialiser, source.name_of(variable), initialisers(source, node))
        }
        "property_declaration" if is_member(node) => {
            // The grammar makes an accessor on a line of its own the property's sibling.
            let following = std::iter::successors(node.next_sibling(), Node::next_sibling);
            let code = following.filter(|&next| !syntax::is_comment(next));
            if let Some(last) =
                code.take_while(|next| matches!(next.kind(), "getter" | "setter")).last()
            {
                lines = *lines.start()..=*syntax::lines(last).end();
            }
            let name = source.name_of(syntax::child_of_kind(node, &["variable_declaration"])?)?;
            let mut methods = accessors(name);
            if syntax::child_of_kind(node, &["=", "property_delegate"]).is_some() {
                methods.extend(initialisers(source, node));
            }
            (Kind::Initialiser, Some(name), methods)
        }
        _ => return None,
    };
    let mut types = source.types_around(node);
    let qualified = [types.as_slice(), name.as_slice()].concat().join(".");
    types.extend(name.filter(|_| kind == Kind::ClassHeader));
    let types = types.into_iter().map(String::from).collect();
    Some(Member { name: qualified, lines, kind, types, methods })
}

/// As opposed to a local variable or a block in a function.
fn is_member(node: Node<'_>) -> bool {
    node.parent().is_some_and(|body| BODY_KINDS.contains(&body.kind()) || body.parent().is_none())
}

/// Which of the two initialisers run a field or block.
fn initialisers(source: &SourceFile, node: Node<'_>) -> Vec<String> {
    let modifiers = syntax::child_of_kind(node, &["modifiers"]);
    let is_static = node.kind() == "constant_declaration"
        || modifiers
            .is_some_and(|modifiers| syntax::child_of_kind(modifiers, &["static"]).is_some());
    let owner = syntax::ancestors(node).nth(1).map(|owner| owner.kind());
    let names: &[&str] = match source.language {
        Language::Java if is_static => &[STATIC_INITIALISER],
        // Releases of Kotlin differ in where they set up an object.
        Language::Kotlin if owner != Some("class_declaration") => {
            &[STATIC_INITIALISER, CONSTRUCTOR]
        }
        _ => &[CONSTRUCTOR],
    };
    names.iter().map(|&name| name.to_owned()).collect()
}

/// The names of a Kotlin property's accessors, and of the lambdas in it.
fn accessors(property: &str) -> Vec<String> {
    let capitalised = words::capitalised(property);
    vec![
        property.to_owned(),
        format!("get{capitalised}"),
        format!("set{capitalised}"),
        format!("set{}", property.strip_prefix("is").unwrap_or(&capitalised)),
        format!("{property}_delegate"),
        format!("_get_{property}_"),
        format!("_set_{property}_"),
    ]
}
