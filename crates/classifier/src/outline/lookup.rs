//! Finding names in a file, for the suspects that no frame gives a line to.

use std::collections::HashMap;

use crashlane_checkout::file_stem;

use super::Outline;
use crate::{member::Kind, words};

impl Outline {
    /// The line that declares a member or type of this name. A generated name changes its case.
    pub fn declaration(&self, name: &str) -> Option<u32> {
        let is_named = |own: &str| {
            let own = own.rsplit('.').next().and_then(|own| own.split(':').next());
            own.is_some_and(|own| words::capitalised(own) == words::capitalised(name))
        };
        let members = self.members.iter().filter(|member| is_named(&member.name));
        // Of a class and a property called `Size` and `size`, the one that is spelt so.
        let member = members.min_by_key(|member| !member.name.ends_with(name))?;
        let start = *member.lines.start();
        Some(self.use_in_member(start, name).unwrap_or(start))
    }

    /// The first type, or else the first line.
    pub fn first_declaration(&self) -> u32 {
        let first = self.members.iter().min_by_key(|member| member.kind != Kind::ClassHeader);
        first.map_or(1, |member| *member.lines.start())
    }

    /// The first line that uses a name, or one that is imported from a package of that name.
    pub fn first_use(&self, phrase: &str) -> Option<u32> {
        let imports = self.imports().filter(|import| words::holds(import, phrase));
        let names = Vec::from_iter(imports.filter_map(|import| import.rsplit('.').next()));
        let uses = |line: &str| names.iter().chain([&phrase]).any(|name| words::holds(line, name));
        let mut lines = (1..).zip(self.text.lines());
        lines.find(|(_, line)| words::is_statement(line) && uses(line)).map(|(number, _)| number)
    }

    /// The first line with `name` in the member that holds `line`.
    pub fn use_in_member(&self, line: u32, name: &str) -> Option<u32> {
        let mut lines = self.member_lines(line);
        lines.find(|(_, code)| words::holds(code, name)).map(|(number, _)| number)
    }

    /// The code of the member that holds `line`.
    pub fn body_at(&self, line: u32) -> String {
        Vec::from_iter(self.member_lines(line).map(|(_, code)| code)).join("\n")
    }

    /// The type that a name stands for: itself, or the one that a variable is declared with.
    pub fn type_of<'a>(&'a self, name: &'a str) -> Option<&'a str> {
        if name.starts_with(char::is_uppercase) {
            return Some(name);
        }
        self.variable_types.get_or_init(|| variable_types(&self.text)).get(name).map(String::as_str)
    }

    /// Whether the type that `path` is named after is not one that this file imports from elsewhere.
    pub fn can_see(&self, path: &str) -> bool {
        let ending = format!(".{}", file_stem(path));
        let package = self.imports().find_map(|import| import.strip_suffix(&ending));
        package.is_none_or(|package| package.rsplit('.').next() == path.rsplit('/').nth(1))
    }

    fn imports(&self) -> impl Iterator<Item = &str> {
        let imports = self.text.lines().filter_map(|line| line.strip_prefix("import "));
        imports.map(|import| import.trim().trim_end_matches(';'))
    }

    fn member_lines(&self, line: u32) -> impl Iterator<Item = (u32, &str)> {
        let range = self.member_at(line).map_or(line..=line, |member| member.lines.clone());
        let lines = (1..).zip(self.text.lines());
        lines.filter(move |(number, code)| range.contains(number) && words::is_statement(code))
    }
}

/// From `Cart cart`, `Cart *cart`, `cart: Cart` and `cart = Cart`. Scopes are ignored.
fn variable_types(text: &str) -> HashMap<String, String> {
    let mut types = HashMap::new();
    for line in text.lines().filter(|line| words::is_statement(line)) {
        let mut previous = ("", "");
        for piece in line.split_inclusive(|c| !words::is_name_part(c)) {
            let name = piece.trim_end_matches(|c| !words::is_name_part(c));
            let sign = piece[name.len()..].trim();
            if name.is_empty() {
                previous.1 = if previous.1.is_empty() { sign } else { previous.1 };
                continue;
            }
            let is_type = |name: &str| name.starts_with(char::is_uppercase);
            let declared = match previous {
                (variable, ":" | "=") if is_type(name) => Some((variable, name)),
                (class, "" | "*") if is_type(class) => Some((name, class)),
                _ => None,
            };
            if let Some((variable, class)) = declared {
                types.entry(variable.to_owned()).or_insert_with(|| class.to_owned());
            }
            previous = (name, sign);
        }
    }
    types
}
