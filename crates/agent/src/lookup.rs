//! The tool that finds declarations by name, so that a model need not search and then read a file.

use anyhow::Result;
use crashlane_checkout::{
    Snapshot, file_stem, is_test_path,
    syntax::{SourceFile, is_type, lines},
};
use serde::Deserialize;

use crate::{
    feedback::{Feedback, FileMatches},
    tools::{clip, part_of},
};

const MAX_NAMES: usize = 12;
/// Of the files that may declare one name, and of the declarations that are shown for it.
const MAX_FILES: usize = 24;
const MAX_DECLARATIONS: usize = 5;
/// A longer type is given as the first lines of its members.
const WHOLE_TYPE_LINES: usize = 80;
const MAX_OUTLINE_LINES: usize = 120;

#[derive(Deserialize)]
pub struct Lookup {
    names: Vec<String>,
}

/// `Outer.Inner.member`, or any end of it.
struct Name<'a> {
    owners: Vec<&'a str>,
    last: &'a str,
}

pub fn lookup(files: &Snapshot, Lookup { names }: Lookup) -> Result<Vec<Feedback>> {
    if !(1..=MAX_NAMES).contains(&names.len()) {
        let error = format!("names: give 1 to {MAX_NAMES}");
        return Ok(vec![Feedback::BadArguments { error }]);
    }
    let mut answers = Vec::new();
    for name in &names {
        let words = name.split('(').next().unwrap_or(name).split(|c: char| !is_in_name(c));
        let mut owners = Vec::from_iter(words.filter(|word| !word.is_empty()));
        let last = owners.pop().unwrap_or_default();
        owners.retain(|word| word.starts_with(char::is_uppercase));
        let found = declarations(files, &Name { owners, last })?;
        if found.is_empty() {
            answers.push(Feedback::Matches { files: Vec::new(), left_out: 0 });
        }
        answers.extend(found);
    }
    Ok(answers)
}

fn is_in_name(c: char) -> bool {
    c.is_alphanumeric() || c == '_'
}

fn declarations(files: &Snapshot, name: &Name<'_>) -> Result<Vec<Feedback>> {
    let in_files = |mut paths: Vec<&str>, name: &Name<'_>| {
        paths.sort_by_key(|path| is_test_path(path));
        let mut found = Vec::new();
        for path in paths.into_iter().take(MAX_FILES) {
            found.extend(files.source(path)?.iter().flat_map(|source| in_file(path, source, name)));
        }
        let left_out = found.len().saturating_sub(MAX_DECLARATIONS);
        found.truncate(MAX_DECLARATIONS);
        found.extend((left_out > 0).then(|| Feedback::Matches { files: Vec::new(), left_out }));
        anyhow::Ok(found)
    };
    let is_namesake =
        |path: &&str| [&name.owners[..], &[name.last]].concat().contains(&file_stem(path));
    let found = in_files(files.paths()?.filter(is_namesake).collect(), name)?;
    if !found.is_empty() || name.last.is_empty() {
        return Ok(found);
    }
    // Its file has another name, or it is inherited.
    let pattern = format!(r"[]A-Za-z0-9_>*)] ?[ .)]{} *([({{<:=;]|extends|implements)", name.last);
    let matches = files.search(&pattern, "", 1)?;
    let paths = Vec::from_iter(matches.iter().map(|found| found.path.as_str()));
    match in_files(paths.clone(), name)? {
        found if found.is_empty() => in_files(paths, &Name { owners: Vec::new(), ..*name }),
        found => Ok(found),
    }
}

fn in_file(path: &str, source: &SourceFile, name: &Name<'_>) -> Vec<Feedback> {
    let is_owned = |types: &[&str]| name.owners.last().is_none_or(|owner| types.contains(owner));
    let whole = |node| {
        let (first, last) = lines(node).into_inner();
        part_of(path.to_owned(), source.text(), Some(first as usize), Some(last as usize))
    };
    let listed = |mut numbers: Vec<u32>| {
        numbers.sort();
        numbers.dedup();
        let all = Vec::from_iter(source.text().lines());
        let line = |&number: &u32| {
            Some(format!("{number}: {}", clip(all.get(number as usize - 1)?.trim())))
        };
        let lines = numbers.iter().take(MAX_OUTLINE_LINES).filter_map(line).collect();
        let left_out = numbers.len().saturating_sub(MAX_OUTLINE_LINES);
        Feedback::Matches { files: vec![FileMatches { path: path.to_owned(), lines }], left_out }
    };

    let (functions, fields) = (source.functions(), source.fields());
    let types = source.nodes(|kind| kind.contains("_declaration") || kind.starts_with("class_"));
    let is_it = |&node: &_| is_type(node) && source.name_of(node) == Some(name.last);
    // `Cart.Cart` is a constructor.
    let types = types.into_iter().filter(is_it).filter(|&it| is_owned(&source.types_around(it)));
    let types = Vec::from_iter(types.map(|node| {
        if lines(node).count() <= WHOLE_TYPE_LINES {
            return whole(node);
        }
        let members = functions.iter().map(|it| it.node).chain(fields.iter().map(|it| it.1));
        let members = members.filter(|it| node.byte_range().contains(&it.start_byte()));
        listed(members.chain([node]).map(|it| source.line_of_name(it)).collect())
    }));
    if !types.is_empty() {
        return types;
    }
    let functions = functions.iter().filter(|it| it.name == name.last && is_owned(&it.types));
    let mut found = Vec::from_iter(functions.map(|function| whole(function.node)));
    if fields.iter().any(|&(it, node)| it == name.last && is_owned(&source.types_around(node))) {
        let uses = |line: &str| line.split(|c| !is_in_name(c)).any(|word| word == name.last);
        let numbered = (1..).zip(source.text().lines());
        found.push(listed(numbered.filter(|it| uses(it.1)).map(|it| it.0).collect()));
    }
    found
}

#[cfg(test)]
mod tests {
    use crashlane_checkout::Repo;
    use crashlane_testkit::git::TestRepo;

    use super::*;

    fn found(name: &str) -> Vec<String> {
        let repo = TestRepo::default();
        let filler = "    // more\n".repeat(WHOLE_TYPE_LINES);
        let cart = format!(
            "class Cart extends Bag {{\n    int sum;\n    @Override\n    int total() {{\n        return sum;\n    }}\n{filler}}}\n"
        );
        repo.write("Cart.java", cart)
            .write(
                "Bag.java",
                "class Bag {\n    void clear() {}\n    int total() { return 0; }\n}\n",
            )
            .write(
                "Models.kt",
                "data class Coupon(val code: String)\nfun Coupon.isEmpty() = true\n",
            )
            .write("Till.swift", "struct Till {\n    func open() {}\n}\n");
        let files = Repo::open(repo.path()).unwrap().snapshot(&repo.commit("Add it")).unwrap();
        let text = |answer| match answer {
            Feedback::File { path, text, .. } => format!("{path} {}", text.trim()),
            Feedback::Matches { files, .. } => {
                files.iter().map(|it| format!("{} {}", it.path, it.lines.join("|"))).collect()
            }
            other => panic!("{other:?}"),
        };
        let answers = lookup(&files, Lookup { names: vec![name.to_owned()] }).unwrap();
        answers.into_iter().map(text).collect()
    }

    #[test]
    fn a_member_is_its_own_classs_or_else_an_inherited_one() {
        let total = "Cart.java @Override\n    int total() {\n        return sum;\n    }";
        assert_eq!(found("shop.Cart#total()"), [total]);
        assert_eq!(found("Cart.clear"), ["Bag.java void clear() {}"]);
        assert_eq!(found("Till.open"), ["Till.swift func open() {}"]);
        assert_eq!(found("total").len(), 2);
    }

    #[test]
    fn a_field_comes_with_its_uses_and_a_long_class_as_an_outline() {
        assert_eq!(found("Cart.sum"), ["Cart.java 2: int sum;|5: return sum;"]);
        assert_eq!(
            found("Cart"),
            ["Cart.java 1: class Cart extends Bag {|2: int sum;|4: int total() {"]
        );
    }

    #[test]
    fn a_declaration_is_found_in_a_file_of_another_name_and_a_pattern_is_no_name() {
        assert_eq!(found("Coupon"), ["Models.kt data class Coupon(val code: String)"]);
        assert_eq!(found("isEmpty"), ["Models.kt fun Coupon.isEmpty() = true"]);
        assert_eq!(found("(.*"), [""]);
    }
}
