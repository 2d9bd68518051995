//! The declaration that a Swift, Objective-C or C symbol stands for.

use crashlane_trace::apple::written_function;

use crate::words::is_name_part;

const ACCESSORS: &[&str] = &[
    "getter",
    "setter",
    "modify",
    "read",
    "didset",
    "didSet",
    "willset",
    "willSet",
    "unsafeMutableAddressor",
];
const QUALIFIERS: &[&str] = &["static", "specialized", "merged", "@objc", "@nonobjc"];

#[derive(Debug, PartialEq)]
pub struct Callee {
    /// Outermost first, perhaps after a module.
    pub types: Vec<String>,
    /// `add` for `add(_:count:)`, and a selector whole.
    pub name: String,
    /// `add(_:count:)`, which tells overloads apart.
    pub labelled: String,
}

impl Callee {
    /// A closure, block, accessor or specialisation is read as the declaration that it came from.
    /// `None` for the compiler's own thunks.
    pub fn parse(symbol: &str) -> Option<Self> {
        let symbol = written_function(symbol)?;
        if let Some(method) = symbol.strip_prefix(['-', '+']) {
            let (class, selector) = method.strip_prefix('[')?.split_once(']')?.0.split_once(' ')?;
            let types = class.split('(').next()?.split('.').map(String::from).collect();
            return Some(Self { types, name: selector.into(), labelled: selector.into() });
        }
        // What was written comes last: `closure #1 (Int) -> () in Cart.load() -> ()`.
        let words = split_outside_brackets(symbol, ' ');
        let start = words.iter().rposition(|word| matches!(*word, "in" | "of" | "for"));
        let mut words = words[start.map_or(0, |at| at + 1)..].iter();
        let path = words.find(|word| !QUALIFIERS.contains(word))?;
        let path = match path.strip_prefix("(extension in ") {
            Some(rest) => rest.split_once("):")?.1,
            None => path,
        };
        let mut parts = split_outside_brackets(path, '.');
        parts.pop_if(|last| ACCESSORS.contains(last));
        let last = parts.pop()?;
        let name = match bare(last) {
            "__allocating_init" => "init",
            "__deallocating_deinit" => "deinit",
            // A block in a C function is `__load_block_invoke`.
            name if parts.is_empty() => name.strip_prefix("__").unwrap_or(name),
            name => name,
        };
        let labels = last.rfind('(').map_or("", |at| &last[at..]);
        let types = parts.into_iter().map(|part| bare(part).to_owned()).collect();
        let callee = Self { types, name: name.to_owned(), labelled: format!("{name}{labels}") };
        (!name.is_empty()).then_some(callee)
    }

    /// A word that any file which declares it holds.
    pub fn keyword(&self) -> &str {
        self.name.split(':').next().unwrap_or_default()
    }

    /// Whether it is a member of these types.
    pub fn is_in(&self, types: &[String]) -> bool {
        self.types.ends_with(types) && self.types.len() <= types.len() + 1
    }
}

/// `load` for `load<A>(from:)`, and for a private `(load in _4F2A)(from:)`.
fn bare(part: &str) -> &str {
    let part = part.trim_start_matches('(');
    match part.starts_with(is_name_part) {
        true => part.split(|c| !is_name_part(c)).next().unwrap_or_default(),
        false => part,
    }
}

fn split_outside_brackets(text: &str, separator: char) -> Vec<&str> {
    let (mut depth, mut previous) = (0_usize, ' ');
    let is_separator = |c: char| {
        match c {
            '(' | '[' => depth += 1,
            // After a dot it is an operator's name.
            '<' if !matches!(previous, '.' | '<') => depth += 1,
            '>' if previous == '-' => {}
            ')' | ']' | '>' => depth = depth.saturating_sub(1),
            _ => {}
        }
        previous = c;
        c == separator && depth == 0
    };
    text.split(is_separator).collect()
}
