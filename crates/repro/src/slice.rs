//! The lines of one function that decide what happens at one of them, and the names on those.

use std::collections::{BTreeMap, BTreeSet};

use crashlane_checkout::syntax::{Function, SourceFile, leaves, lines, walk};

/// How many assignments a value is followed back through.
const MOST_HOPS: u32 = 2;
const LONGEST_STATEMENT: usize = 4;
const BRANCHES: &[&str] = &["if_", "while_", "for_", "enhanced_for", "switch_", "when_", "guard_"];
const CHANGES: &[&str] = &["=", "+=", "-=", "|=", "&=", "++", "--"];
const MUTATORS: &[&str] = &["add", "put", "remove", "clear", "append", "insert", "removeAll"];

/// One token of a function.
#[derive(Clone, Copy)]
pub struct Word<'a> {
    pub line: u32,
    pub text: &'a str,
    is_name: bool,
}

/// A name that a line of the slice uses.
pub struct Use<'a> {
    pub name: &'a str,
    /// What stands before its dot, unless that is `this` or `self`.
    pub receiver: Option<&'a str>,
    pub is_call: bool,
    /// The variable that its value is assigned to, if it is the first call after the `=`.
    pub feeds: Option<&'a str>,
    /// 0 on the line itself, and one more for each condition or assignment in between.
    pub hops: u32,
}

pub struct Slice<'a> {
    pub lines: BTreeSet<u32>,
    /// Apart from the function's own variables.
    pub uses: Vec<Use<'a>>,
}

pub fn words<'a>(source: &'a SourceFile, function: &Function<'a>) -> Vec<Word<'a>> {
    let word = |leaf| Word {
        line: *lines(leaf).start(),
        text: source.text_of(leaf),
        is_name: leaf.kind().ends_with("identifier"),
    };
    leaves(function.node).map(word).collect()
}

/// Whether the name at `index` is assigned there, or is a collection that is changed there.
pub fn is_changed(words: &[Word<'_>], index: usize) -> bool {
    let text = |at: Option<usize>| at.and_then(|at| words.get(at)).map_or("", |word| word.text);
    let next = text(Some(index + 1));
    CHANGES.contains(&next)
        || matches!(text(index.checked_sub(1)), "++" | "--" | "val" | "var" | "let")
        || next == "." && MUTATORS.contains(&text(Some(index + 2)))
}

/// Whether the name at `index` is a new variable or parameter.
pub fn is_declared(words: &[Word<'_>], index: usize) -> bool {
    let Some(before) = index.checked_sub(1).map(|at| words[at]) else { return false };
    let next = words.get(index + 1).map_or("", |word| word.text);
    let is_type = before.is_name
        || matches!(before.text, "]" | "int" | "long" | "boolean" | "char" | "byte" | "short")
        || matches!(before.text, "float" | "double" | ">" if next == "=");
    matches!(before.text, "val" | "var" | "let")
        || is_type && matches!(next, "=" | ":" | "," | ")" | ";")
        || matches!(before.text, "(" | ",") && matches!(next, ":" | "in")
}

impl<'a> Slice<'a> {
    pub fn of(source: &'a SourceFile, function: &Function<'a>, line: u32) -> Self {
        let holds = move |node| lines(node).contains(&line);
        let around = Vec::from_iter(walk(function.node, holds).filter(|&node| holds(node)));
        let is_branch = |kind: &str| BRANCHES.iter().any(|start| kind.starts_with(start));
        let mut hops = BTreeMap::from([(line, 0)]);
        let is_short = |node: &&_| lines(**node).count() <= LONGEST_STATEMENT;
        let statement = around.iter().filter(is_short).rfind(|it| it.kind().ends_with("statement"));
        let statement = statement.filter(|node| !is_branch(node.kind()));
        hops.extend(statement.into_iter().flat_map(|&node| lines(node)).map(|line| (line, 0)));
        for branch in around.iter().filter(|node| is_branch(node.kind())) {
            hops.entry(*lines(*branch).start()).or_insert(1);
        }

        let words = words(source, function);
        let indexed = || words.iter().enumerate().filter(|(_, word)| word.is_name);
        let is_member = |index: usize| index > 0 && matches!(words[index - 1].text, "." | "?.");
        for hop in 1..=MOST_HOPS {
            let used = indexed()
                .filter(|(at, it)| hops.get(&it.line) == Some(&(hop - 1)) && !is_member(*at));
            let used = BTreeSet::from_iter(used.map(|(_, word)| word.text));
            for (index, word) in indexed().filter(|(_, word)| word.line < line) {
                if used.contains(word.text)
                    && (is_changed(&words, index) || is_declared(&words, index))
                {
                    hops.entry(word.line).or_insert(hop);
                }
            }
        }

        let locals = indexed().filter(|&(index, _)| is_declared(&words, index));
        let locals = BTreeSet::from_iter(locals.map(|(_, word)| word.text));
        let body = words.iter().position(|word| matches!(word.text, "{" | "=")).unwrap_or(0);
        let used = |(index, word): (usize, &Word<'a>)| {
            let receiver = is_member(index).then(|| words[index.saturating_sub(2)].text);
            let is_call = words.get(index + 1).is_some_and(|next| next.text == "(");
            let is_local = receiver.is_none() && !is_call && locals.contains(word.text);
            let receiver = receiver.filter(|text| !matches!(*text, "this" | "self"));
            let hops = *hops.get(&word.line).filter(|_| index > body && !is_local)?;
            let before = words[..index].iter().rposition(|it| matches!(it.text, "=" | "(" | ";"));
            let assigns = before
                .filter(|&at| is_call && words[at].text == "=" && words[at].line == word.line);
            let feeds = assigns.map(|at| words[at.saturating_sub(1)].text);
            Some(Use { name: word.text, receiver, is_call, feeds, hops })
        };
        let uses = indexed().filter_map(used).collect();
        Self { lines: hops.into_keys().collect(), uses }
    }
}
