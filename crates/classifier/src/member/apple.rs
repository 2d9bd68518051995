//! The declarations of Swift and Objective-C that hold code.

use crashlane_checkout::syntax::{self, SourceFile};
use tree_sitter::Node;

use super::{Kind, Member, is_member};

pub fn member(source: &SourceFile, node: Node<'_>) -> Option<Member> {
    let mut lines = syntax::lines(node);
    let (kind, own, mut methods) = match node.kind() {
        _ if syntax::is_type(node) => {
            lines = *lines.start()..=*lines.start();
            let is_extension = syntax::child_of_kind(node, &["extension"]).is_some();
            // Where the initialisers that Swift writes itself are.
            let implicit = ["init", "deinit"].into_iter().filter(|_| !is_extension);
            (Kind::ClassHeader, source.name_of(node)?.into(), implicit.map(String::from).collect())
        }
        "method_definition" => (Kind::Function, selector(source, node), Vec::new()),
        _ if syntax::is_function(node) => {
            let name = source.name_of(node)?;
            (Kind::Function, name.to_owned(), vec![format!("{name}({})", labels(source, node))])
        }
        "property_declaration" if is_member(node) => {
            (Kind::Initialiser, source.name_of(node)?.to_owned(), Vec::new())
        }
        _ => return None,
    };
    let mut around = source.types_around(node);
    let name = [around.as_slice(), &[&own]].concat().join(".");
    match kind {
        Kind::ClassHeader => around.push(&own),
        _ => methods.push(own.clone()),
    }
    // An extension names its type in full, with any generic arguments.
    let types = around.iter().flat_map(|name| name.split('<').next().unwrap_or(name).split('.'));
    Some(Member { name, lines, kind, types: types.map(String::from).collect(), methods })
}

/// `add:count:`.
fn selector(source: &SourceFile, method: Node<'_>) -> String {
    let parts = syntax::children(method).map(|child| match child.kind() {
        "identifier" => source.text_of(child),
        "method_parameter" => ":",
        _ => "",
    });
    let parts: String = parts.collect();
    // A macro may follow the last parameter.
    parts[..parts.rfind(':').map_or(parts.len(), |at| at + 1)].to_owned()
}

/// `_:count:`.
fn labels(source: &SourceFile, function: Node<'_>) -> String {
    let parameters = syntax::children(function).filter(|child| child.kind() == "parameter");
    let labels = parameters.filter_map(|parameter| parameter.child(0));
    labels.map(|label| format!("{}:", source.text_of(label))).collect()
}
