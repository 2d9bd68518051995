//! What one source file declares, and which declarations a frame can stand for.

mod lookup;

use std::{cell::OnceCell, collections::HashMap, rc::Rc};

use crashlane_checkout::syntax::{self, SourceFile};
use crashlane_trace::jvm::Symbol;

use crate::{
    callee::Callee,
    member::{CONSTRUCTOR, Member, member},
    words,
};

/// Classes that compilers add to hold the members of the class around them.
const HOLDERS: &[&str] = &["Companion", "DefaultImpls", "-CC"];

/// A file in a language that is not parsed has lines and nothing else.
#[derive(Default)]
pub struct Outline {
    text: Rc<str>,
    package: String,
    types: Vec<String>,
    companions: Vec<String>,
    /// In source order, so an inner one follows the one around it.
    members: Vec<Member>,
    /// The grammar could not follow all of it, so declarations may be missing or misplaced.
    pub is_damaged: bool,
    variable_types: OnceCell<HashMap<String, String>>,
}

impl Outline {
    pub fn new(path: &str, text: Rc<str>) -> Self {
        let Some(source) = SourceFile::parse(path, text.to_string()) else {
            return Self { text, ..Self::default() };
        };
        let mut outline = Self {
            text,
            package: source.package().unwrap_or_default().replace('`', ""),
            is_damaged: source.root().has_error(),
            ..Self::default()
        };
        for node in syntax::descendants(source.root()) {
            if syntax::is_type(node) {
                outline.types.extend(source.name_of(node).map(String::from));
            } else if node.kind() == "companion_object" {
                outline.companions.extend(source.name_of(node).map(String::from));
            }
            outline.members.extend(member(&source, node));
        }
        outline
    }

    pub fn package(&self) -> &str {
        &self.package
    }

    /// A line, counted from 1, without its indentation.
    pub fn line(&self, number: u32) -> Option<&str> {
        self.text.lines().nth((number as usize).checked_sub(1)?).map(str::trim)
    }

    /// A frame that points at a blank line or a comment is from another version of the file.
    pub fn has_code_at(&self, number: u32) -> bool {
        self.line(number).is_some_and(|line| {
            let after_comment = line.rsplit_once("*/").map(|(_, rest)| rest);
            let is_comment = line.starts_with("//")
                || (line.starts_with(['/', '*']) && after_comment.is_none_or(str::is_empty));
            !line.is_empty() && !is_comment
        })
    }

    pub fn member_at(&self, line: u32) -> Option<&Member> {
        self.members.iter().rfind(|member| member.lines.contains(&line))
    }

    pub fn mentions(&self, name: &str) -> bool {
        words::holds(&self.text, name)
    }

    /// Whether the symbol's class is compiled from this file.
    pub fn holds_class(&self, symbol: &Symbol) -> bool {
        let class = &symbol.outer_class;
        self.package == symbol.package
            && (self.types.contains(class) || self.is_facade(class) || self.hides(class))
    }

    /// The members whose code may run under `printed`, a frame's symbol; `symbol` is its reading.
    /// A lambda that names no function is known only by its `line`.
    pub fn members_for(&self, printed: &str, symbol: &Symbol, line: Option<u32>) -> Vec<&Member> {
        let is_loose = self.is_damaged || self.hides(&symbol.outer_class);
        let mut types = Vec::from_iter(self.types.iter().find(|&name| *name == symbol.outer_class));
        let (mut around, mut is_anonymous) = (None, false);
        for name in nested_names(printed, &symbol.outer_class) {
            // Java numbers anonymous classes, and puts a number before a local class's name.
            let name = name.trim_start_matches(|c: char| c.is_ascii_digit());
            if name.is_empty() {
                is_anonymous = true;
            } else if let Some(declared) = self.types.iter().find(|&declared| declared == name) {
                types.push(declared);
            } else if !HOLDERS.contains(&name) && !self.companions.iter().any(|own| own == name) {
                around = name.split('-').next();
                break;
            }
        }
        let method = symbol.method.as_str();
        let named = |name: &str| -> Vec<&Member> {
            let members = self.members.iter().filter(|member| member.runs_as(name));
            members.filter(|member| is_loose || member.types.iter().eq(types.clone())).collect()
        };
        let is_unnamed = matches!(method, "invoke" | "invokeSuspend" | CONSTRUCTOR);
        if method == "lambda" || (is_anonymous && is_unnamed && around.is_none()) {
            return Vec::from_iter(line.and_then(|line| self.member_at(line)));
        }
        // Kotlin names a class after the function that declares it: `Cart$bind$1.onClick`.
        let Some(outer) = around.map(named) else { return named(method) };
        let is_inside = |inner: &&Member| {
            let holds = |outer: &&Member| outer.lines.contains(inner.lines.start());
            inner.runs_as(method) && outer.iter().any(holds)
        };
        let inner: Vec<&Member> = self.members.iter().filter(is_inside).collect();
        let fits = |member: &&Member| line.is_some_and(|line| member.lines.contains(&line));
        // One function can hold both an object and a lambda for the same interface.
        let is_in_outer_alone = outer.iter().any(fits) && !inner.iter().any(fits);
        if inner.is_empty() || is_in_outer_alone { outer } else { inner }
    }

    /// The members that a Swift or Objective-C symbol may stand for.
    pub fn members_called(&self, callee: &Callee) -> Vec<&Member> {
        let named = |name: &str| -> Vec<&Member> {
            let members = self.members.iter().filter(|member| member.runs_as(name));
            members.filter(|member| self.is_damaged || callee.is_in(&member.types)).collect()
        };
        let labelled = named(&callee.labelled);
        if labelled.is_empty() { named(&callee.name) } else { labelled }
    }

    /// The class that Kotlin makes for a file's top-level declarations.
    fn is_facade(&self, class: &str) -> bool {
        class.ends_with("Kt") || self.text.contains(&format!("JvmName(\"{class}\")"))
    }

    /// Whether the text declares a class that the grammar missed.
    fn hides(&self, class: &str) -> bool {
        let words = || self.text.split(|c: char| !c.is_alphanumeric() && c != '_');
        !self.types.iter().any(|declared| declared == class)
            && (words().zip(words().skip(1)))
                .any(|(keyword, name)| name == class && matches!(keyword, "class" | "object"))
    }
}

/// `Item` and `1` for `a.Cart$Item$1.run`.
fn nested_names<'a>(printed: &'a str, outer: &'a str) -> impl Iterator<Item = &'a str> {
    let class = printed.rsplit('.').nth(1).unwrap_or_default();
    class.split('$').skip_while(move |&name| name != outer).skip(1)
}
