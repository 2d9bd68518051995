//! Clues from the names in a crash's messages: classes, members, resources and tables.

use std::sync::LazyLock;

use anyhow::Result;
use crashlane_schema::{Crash, CrashKind};
use crashlane_trace::{Language, jvm::Symbol};
use regex::Regex;

use super::{
    clue::{Anchor, Clue, Standing},
    library,
};
use crate::{files::Files, leads::MOST_STACKS, sources, words};

/// A class or layout that is named. It ranks under the third function of a stack.
const NAMED: f64 = 45.0;
/// Shared among the files that use a named resource, table or member.
const USED: f64 = 35.0;
/// A name that more files use singles out none of them.
const MOST_USERS: usize = 6;
/// Messages can hold whole documents, so only their start is read.
const LONGEST_MESSAGE: usize = 2_000;
const MOST_NAMES: usize = 20;

pub struct Named {
    pub clue: Clue,
    /// It adds to a frame in the same file. An outer exception only repeats what was running.
    pub corroborates: bool,
}

/// `is_placed` says that a frame has shown the report to be this app's, and `is_lost` that its
/// app frames match nothing here.
pub fn clues(
    files: &mut Files,
    crash: &Crash,
    is_placed: bool,
    is_lost: bool,
) -> Result<Vec<Named>> {
    let (mut named, mut strangers) = (Vec::<Named>::new(), None);
    for (depth, text) in texts(crash).enumerate() {
        let mut clues = qualified(files, text)?;
        let mut loose = bare(files, text);
        loose.extend(resources(files, text)?);
        loose.extend(tables_and_members(files, text)?);
        if !is_placed && !loose.is_empty() {
            // Many apps have a `HomeFragment`, an `activity_main` and a table of `users`.
            if strangers.is_none() {
                strangers = Some(is_lost || has_strangers(files, crash)?);
            }
            if strangers == Some(true) {
                loose.iter_mut().for_each(|clue| clue.standing = Standing::Weak);
            }
        }
        clues.extend(loose);
        // An ANR names the screen that was showing, and a null's class never got to run.
        let is_stall = matches!(crash.kind, CrashKind::Anr | CrashKind::Hang);
        let corroborates = depth == 0 && !is_stall && !text.contains("on a null object reference");
        for mut clue in clues {
            if is_stall {
                clue.standing = Standing::Weak;
            }
            if !corroborates {
                clue.weight /= 2.0;
            }
            if named.iter().all(|earlier| earlier.clue.path != clue.path) {
                named.push(Named { clue, corroborates });
            }
        }
    }
    Ok(named)
}

/// The root cause's message first.
pub fn texts(crash: &Crash) -> impl Iterator<Item = &str> {
    let of_stacks = crash.stacks.iter().rev().map(|stack| stack.message.as_deref());
    let mut texts: Vec<_> = of_stacks.take(MOST_STACKS).collect();
    texts.resize(texts.len().max(1), None);
    texts[0] = texts[0].or(crash.message.as_deref());
    texts.into_iter().map(|text| {
        let text = text.unwrap_or_default();
        &text[..text.floor_char_boundary(LONGEST_MESSAGE)]
    })
}

/// The names that stand alone between quotes.
pub fn quoted(text: &str) -> impl Iterator<Item = &str> {
    static QUOTED: LazyLock<Regex> = LazyLock::new(|| pattern(r#"['"`]([A-Za-z_]\w+)['"`]"#));
    first_groups(&QUOTED, text)
}

/// Classes with their package, as Java, a descriptor or a component's name writes them.
fn classes(text: &str) -> Vec<Symbol> {
    static CLASS: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"\bL?((?:[a-z]\w*(?:\.|/\.?))+[A-Z][\w$]*)(?:[.#](\w+))?"));
    let class = |found: regex::Captures<'_>| {
        let name = match found[1].split_once('/') {
            Some((package, class)) if class.starts_with('.') => format!("{package}{class}"),
            Some((package, class)) if package.contains('.') => class.to_owned(),
            _ => found[1].replace('/', "."),
        };
        let nested = name.rsplit_once('$').map(|(_, nested)| nested);
        let member = found.get(2).map(|member| member.as_str()).or(nested);
        Symbol::parse(&format!("{name}.{}", member.unwrap_or_default()))
    };
    CLASS.captures_iter(text).take(MOST_NAMES).map(class).collect()
}

fn qualified(files: &mut Files, text: &str) -> Result<Vec<Clue>> {
    let mut clues = Vec::new();
    for class in classes(text) {
        // Most are the platform's, and not worth a search of every file.
        if files.of_type(&class.outer_class).is_empty() && library::is_platform(&class.package) {
            continue;
        }
        for path in sources::files_of(files, &class, None)? {
            let names = vec![class.method.clone(), class.outer_class.clone()];
            clues.push(named(path, Anchor::Declaration(names), &class.outer_class));
        }
    }
    Ok(clues)
}

/// Types without a package: `CartFragment{1f}`, `-[CartView load]`, `<Shop.CartView: 0x1f>`.
fn bare(files: &Files, text: &str) -> Vec<Clue> {
    static TYPE: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"(?:^|[^\w./$])(?:[A-Z]\w*\.)?([A-Z]\w+)(?:[. #]([a-z]\w*))?"));
    let mut clues = Vec::new();
    for found in TYPE.captures_iter(text).take(MOST_NAMES) {
        let (name, whole) = (&found[1], &found[0]);
        let member = found.get(2).map(|member| member.as_str());
        // A single word is prose, unless it stands as a receiver or an object does.
        if words::is_compound(name) || whole.starts_with(['[', '<']) {
            let names = Vec::from_iter(member.into_iter().chain([name]).map(String::from));
            let paths = files.of_type(name).into_iter().take(MOST_USERS);
            clues.extend(paths.map(|path| named(path, Anchor::Declaration(names.clone()), name)));
        }
    }
    clues
}

fn resources(files: &mut Files, text: &str) -> Result<Vec<Clue>> {
    static RESOURCE: LazyLock<Regex> = LazyLock::new(|| {
        pattern(concat!(
            r"(?:line #(?<line>\d+) in )?(?<package>[\w.]*)[:/ ]",
            r"(?<kind>id|layout|drawable|string|menu|navigation|xml|raw|font|color|anim)",
            r"(?:-[\w-]+)?/(?<name>\w+)"
        ))
    });
    let mut clues = Vec::new();
    for found in RESOURCE.captures_iter(text).take(MOST_NAMES) {
        let (kind, name) = (&found["kind"], &found["name"]);
        if &found["package"] == "android" {
            continue;
        }
        let resource = format!("{kind}/{name}");
        let line = found.name("line").and_then(|line| line.as_str().parse().ok()).unwrap_or(1);
        let is_its_file = |path: &&String| {
            let folder = path.rsplit('/').nth(1).unwrap_or_default();
            path.ends_with(".xml") && folder.split('-').next() == Some(kind)
        };
        let paths = files.with_stem(name).filter(is_its_file).take(MOST_USERS);
        clues.extend(paths.map(|path| named(path.clone(), Anchor::Line(line), &resource)));
        clues.extend(users(files, &format!("R.{kind}.{name}"), &resource, |_| true)?);
        if kind == "layout" {
            let binding = format!("{}Binding", words::pascal_case(name));
            clues.extend(users(files, &binding, &resource, |_| true)?);
        }
    }
    Ok(clues)
}

fn tables_and_members(files: &mut Files, text: &str) -> Result<Vec<Clue>> {
    static TABLE: LazyLock<Regex> = LazyLock::new(|| {
        pattern(concat!(
            r"(?:no such (?:table|column):|constraint failed:|column name:|no column named|",
            r"properly handle:|\b(?:FROM|INTO|UPDATE|TABLE)) [`']?(?:main\.)?(\w+)"
        ))
    });
    static MEMBER: LazyLock<Regex> = LazyLock::new(|| {
        pattern(r"(?:lateinit property|[Nn]o field|for the key|with identifier) '?(\w+)")
    });
    let mut clues = Vec::new();
    for table in first_groups(&TABLE, text) {
        let is_sql = |line: &str| line.contains('"') || words::declares(line, table);
        clues.extend(users(files, table, table, is_sql)?);
    }
    for member in first_groups(&MEMBER, text).filter(|name| words::is_compound(name)) {
        // A property is read in many files, and declared or named by a string in few.
        let marks = [format!("var {member}"), format!("val {member}"), format!("\"{member}\"")];
        let is_source = |line: &str| marks.iter().any(|mark| line.contains(mark));
        clues.extend(users(files, member, member, is_source)?);
    }
    Ok(clues)
}

/// The few files that have `phrase` on a line which passes a test.
fn users(
    files: &mut Files,
    phrase: &str,
    name: &str,
    test: impl Fn(&str) -> bool,
) -> Result<Vec<Clue>> {
    let paths = files.mentioning(phrase)?;
    let is_use = |line: &str| words::holds(line, phrase) && words::is_statement(line) && test(line);
    let uses = paths.iter().zip(files.texts(&paths)?).filter_map(|(path, text)| {
        let (number, _) = (1..).zip(text.lines()).find(|(_, line)| is_use(line))?;
        Some((path, number))
    });
    let uses: Vec<_> = uses.take(MOST_USERS + 1).collect();
    let clue = |&(path, line): &(&String, u32)| Clue {
        path: path.clone(),
        anchor: Anchor::Line(line),
        weight: USED / (uses.len() as f64).sqrt(),
        // A table called `events` may well be an SDK's own.
        standing: if words::is_compound(name) { Standing::Firm } else { Standing::Weak },
        reason: format!("It uses {name}, which the message names."),
    };
    Ok(uses.iter().filter(|_| uses.len() <= MOST_USERS).map(clue).collect())
}

/// Whether the report shows code that is neither the platform's nor known to this repository.
pub fn has_strangers(files: &mut Files, crash: &Crash) -> Result<bool> {
    static OWNER: LazyLock<Regex> = LazyLock::new(|| pattern(r"\b(\w+(?:\.\w+)+):[a-z]+/"));
    let frames = crash.stacks.iter().flat_map(|stack| &stack.frames);
    let symbols = frames.filter(|frame| Language::of(frame) == Language::Jvm);
    let symbols = symbols.filter_map(|frame| frame.symbol.as_deref()).map(Symbol::parse);
    let packages = symbols.chain(texts(crash).flat_map(classes)).map(|class| class.package);
    let owners = texts(crash).flat_map(|text| first_groups(&OWNER, text)).map(String::from);
    for package in packages.chain(owners).filter(|package| !library::is_platform(package)) {
        let organisation =
            package.match_indices('.').nth(1).map_or(&*package, |(at, _)| &package[..at]);
        if files.mentioning(organisation)?.is_empty() {
            return Ok(true);
        }
    }
    Ok(false)
}

fn named(path: String, anchor: Anchor, name: &str) -> Clue {
    let reason = format!("The message names {name}.");
    Clue { path, anchor, weight: NAMED, standing: Standing::Firm, reason }
}

fn first_groups<'t>(pattern: &'static Regex, text: &'t str) -> impl Iterator<Item = &'t str> {
    pattern.captures_iter(text).take(MOST_NAMES).filter_map(|found| Some(found.get(1)?.as_str()))
}

/// Names in code are ASCII, and Unicode's classes are slow to compile.
fn pattern(source: &str) -> Regex {
    let ascii = source.replace(r"\w", "[0-9A-Za-z_]").replace(r"\d", "[0-9]");
    Regex::new(&ascii.replace(r"\b", r"(?-u:\b)")).expect("the patterns are fixed, and tested")
}
