//! Names in text, whether source code or a crash's message.

use memchr::memmem::Finder;

const TYPE_KEYWORDS: &[&str] = &[
    "class",
    "object",
    "interface",
    "enum",
    "record",
    "struct",
    "actor",
    "extension",
    "@implementation",
    "JvmName(\"",
];

pub fn is_name_part(c: char) -> bool {
    c.is_alphanumeric() || c == '_'
}

pub fn names(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c| !is_name_part(c)).filter(|name| !name.is_empty())
}

/// Where the finder's phrase stands as whole words.
pub fn found_by<'a>(finder: &'a Finder<'_>, text: &'a str) -> impl Iterator<Item = usize> {
    let length = finder.needle().len();
    finder.find_iter(text.as_bytes()).take_while(move |_| length > 0).filter(move |&at| {
        !text[..at].ends_with(is_name_part) && !text[at + length..].starts_with(is_name_part)
    })
}

pub fn holds(text: &str, phrase: &str) -> bool {
    found_by(&Finder::new(phrase), text).next().is_some()
}

/// Whether the text seems to declare or extend a type, which is worth knowing before a parse.
pub fn declares(text: &str, name: &str) -> bool {
    let is_declared = |at: usize| {
        let before = text[..at].trim_end_matches(' ');
        TYPE_KEYWORDS.iter().any(|keyword| before.ends_with(keyword))
    };
    found_by(&Finder::new(name), text).any(is_declared)
}

/// Whether a name is made of several words, as in `loadCart` or `cart_item`, and so is no prose.
pub fn is_compound(name: &str) -> bool {
    let mut pairs = name.chars().zip(name.chars().skip(1));
    name.starts_with(char::is_alphabetic)
        && pairs.any(|(a, b)| (a.is_lowercase() && b.is_uppercase()) || (a == '_' && b != '_'))
}

/// `cart_item` for `CartItem`.
pub fn snake_case(name: &str) -> String {
    let mut snake = String::new();
    for c in name.chars() {
        if c.is_uppercase() && !snake.is_empty() {
            snake.push('_');
        }
        snake.extend(c.to_lowercase());
    }
    snake
}

/// `CartItem` for `cart_item`.
pub fn pascal_case(name: &str) -> String {
    name.split('_').map(capitalised).collect()
}

pub fn capitalised(name: &str) -> String {
    let mut chars = name.chars();
    chars.next().map(|first| first.to_ascii_uppercase()).into_iter().chain(chars).collect()
}

/// Whether a line is more than an import or a comment.
pub fn is_statement(line: &str) -> bool {
    let starts = ["import ", "#import ", "package ", "//", "/*", "*"];
    !starts.iter().any(|start| line.trim_start().starts_with(start))
}
