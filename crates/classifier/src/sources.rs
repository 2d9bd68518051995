//! Placing frames in the files of one commit.

use anyhow::Result;
use crashlane_checkout::{
    file_name,
    syntax::{self, is_jvm_source},
};
use crashlane_schema::Frame;
use crashlane_trace::{Language, dart, jvm::Symbol};

use crate::{callee::Callee, files::Files, member::Member, outline::Outline, words};

/// A name that more files declare identifies none of them.
const MOST_CANDIDATES: usize = 30;

/// A frame's code.
#[derive(Clone, Debug)]
pub struct Place {
    pub path: String,
    /// Unknown where the file is not parsed.
    pub member: Option<Member>,
    /// The frame's own line if that fits, and otherwise the member's first.
    pub line: u32,
    pub line_fits: bool,
    /// Kotlin numbers the lines of inlined code past the end of the file.
    pub is_inlined: bool,
    /// Another file or overload fits as well.
    pub rival: Option<String>,
    /// Its binary is unknown to the repository, and no second line confirms the match.
    pub is_chance: bool,
}

impl Place {
    fn new(path: &str, member: Option<&Member>, line: u32, line_fits: bool) -> Self {
        let (path, member) = (path.to_owned(), member.cloned());
        Self { path, member, line, line_fits, is_inlined: false, rival: None, is_chance: false }
    }

    pub fn is_exact(&self) -> bool {
        self.line_fits && self.rival.is_none()
    }
}

/// A place for each frame that has one. Among files of one name, the other frames decide.
pub fn place(files: &mut Files, frames: &[&Frame]) -> Result<Vec<Option<Place>>> {
    // One git process reads the files of the whole stack.
    let names = frames.iter().filter_map(|frame| file_name_of(frame));
    files.texts(&Vec::from_iter(names.flat_map(|name| files.named(name))))?;
    let options: Vec<_> =
        frames.iter().map(|frame| options(files, frame)).collect::<Result<_>>()?;
    let certain: Vec<&Place> = options.iter().filter(|all| all.len() == 1).flatten().collect();
    let choose = |(frame, options): (&&Frame, &Vec<Place>)| {
        let evidence = |place: &Place| {
            let kinship = certain.iter().map(|other| kinship(&place.path, &other.path)).max();
            (folders_named(frame, &place.path), kinship, place.line_fits)
        };
        let most = options.iter().map(evidence).max()?;
        let mut best = Vec::from_iter(options.iter().filter(|place| evidence(place) == most));
        // A flavour that leaves a feature out has a stub in its place.
        let size = |member: &Member| member.lines.clone().count();
        best.sort_by_key(|place| std::cmp::Reverse(place.member.as_ref().map(size)));
        let rival = best.get(1).map(|other| other.path.clone()).or(best[0].rival.clone());
        Some(Place { rival, ..best[0].clone() })
    };
    let mut places: Vec<_> = frames.iter().zip(&options).map(choose).collect();
    // Swift and Objective-C have no packages, and every app has an `AppDelegate`. So a few loose
    // matches count for nothing, and one line for little, if the binary is unknown too.
    let placed = || places.iter().flatten().filter(|place| place.member.is_some());
    let (count, fitting) = (placed().count(), placed().filter(|place| place.line_fits).count());
    if fitting < 2 && frames.first().is_some_and(|frame| !knows_binary(files, frame)) {
        if fitting == 0 && count * 2 < frames.len() {
            places.fill(None);
        }
        places.iter_mut().flatten().for_each(|place| place.is_chance = true);
    }
    Ok(places)
}

/// R8 puts `SourceFile` or a hash where the name was, and Swift `<compiler-generated>`.
pub fn file_name_of(frame: &Frame) -> Option<&str> {
    frame.file.as_deref().map(file_name).filter(|name| name.contains('.'))
}

fn knows_binary(files: &Files, frame: &Frame) -> bool {
    let name = frame.library.as_deref().and_then(|name| name.split([' ', '-', '.']).next());
    Language::of(frame) != Language::Apple || name.is_none_or(|name| files.has_name(name))
}

fn options(files: &mut Files, frame: &Frame) -> Result<Vec<Place>> {
    let name = file_name_of(frame);
    let language = Language::of(frame);
    if language == Language::Jvm && name.is_none_or(is_jvm_source) {
        return jvm_options(files, frame, name);
    }
    let is_apple = name.map_or(language == Language::Apple, |name| {
        syntax::Language::of(name).is_some_and(|language| !language.is_jvm())
    });
    if is_apple && let Some(callee) = frame.symbol.as_deref().and_then(Callee::parse) {
        return apple_options(files, frame, name, &callee);
    }
    let (Some(name), Some(line)) = (name, frame.line) else { return Ok(Vec::new()) };
    // Dart names a file by its path under `lib`, and every app has a `main.dart`.
    let package = frame.file.as_deref().and_then(|file| file.strip_prefix("package:"));
    let ending =
        package.and_then(|file| file.split_once('/')).map(|(_, path)| format!("lib/{path}"));
    let mut places = Vec::new();
    for path in files.named(name) {
        if ending.as_ref().is_none_or(|ending| path.ends_with(ending))
            && !path.contains("node_modules/")
            && files.outline(&path)?.has_code_at(line)
        {
            places.push(Place::new(&path, None, line, true));
        }
    }
    Ok(places)
}

fn jvm_options(files: &mut Files, frame: &Frame, name: Option<&str>) -> Result<Vec<Place>> {
    let printed = frame.symbol.as_deref().unwrap_or_default();
    let symbol = Symbol::parse(printed);
    if symbol.is_synthetic() {
        return Ok(Vec::new());
    }
    let mut places = Vec::new();
    for path in files_of(files, &symbol, name)? {
        let outline = files.outline(&path)?;
        // The line is another file's if the class has moved, or the code was inlined.
        let is_own_line = name.is_none_or(|name| name == file_name(&path));
        let line = frame.line.filter(|_| is_own_line);
        let members = outline.members_for(printed, &symbol, line);
        // The function may be in the part that the grammar could not follow.
        let is_hidden = outline.is_damaged && outline.mentions(&symbol.method);
        let place = in_members(&path, &outline, &members, line)
            .or_else(|| on_line(&path, &outline, line.filter(|_| is_hidden)));
        let is_inlined = path.ends_with(".kt")
            && line.is_some_and(|line| line > 0 && outline.line(line).is_none());
        places.extend(place.map(|place| Place { is_inlined, ..place }));
    }
    Ok(places)
}

/// By the frame's file name, by its type's, or by searching.
fn apple_options(
    files: &mut Files,
    frame: &Frame,
    name: Option<&str>,
    callee: &Callee,
) -> Result<Vec<Place>> {
    let mut places = Vec::new();
    for path in name.map(|name| files.named(name)).unwrap_or_default() {
        let outline = files.outline(&path)?;
        let line = frame.line.filter(|_| outline.mentions(callee.keyword()));
        let place = in_members(&path, &outline, &outline.members_called(callee), frame.line);
        // Macros, synthesised accessors and local functions have no member of their name.
        places.extend(place.or_else(|| on_line(&path, &outline, line)));
    }
    let owner = callee.types.last().map(String::as_str);
    let may_declare = |text: &str| {
        words::holds(text, callee.keyword()) && owner.is_none_or(|owner| words::holds(text, owner))
    };
    for is_search in [false, true] {
        if !places.is_empty() {
            break;
        }
        let paths = match is_search {
            false => callee.types.iter().flat_map(|name| files.of_type(name)).collect(),
            true => files.mentioning(owner.unwrap_or(callee.keyword()))?.to_vec(),
        };
        let is_apple = |path: &String| syntax::Language::of(path).is_some() && !is_jvm_source(path);
        let paths =
            files.whose_text(&Vec::from_iter(paths.into_iter().filter(is_apple)), may_declare)?;
        for path in paths.iter().take(MOST_CANDIDATES) {
            let outline = files.outline(path)?;
            let mut members = outline.members_called(callee);
            // Without its file, `Cart.load` is not any free function called `load`.
            members.retain(|member| {
                !member.types.is_empty() || owner.is_none() || owner == frame.library.as_deref()
            });
            places.extend(in_members(path, &outline, &members, None));
        }
    }
    Ok(places)
}

/// The files that hold a JVM class: by the frame's file name, by the class's, or by searching.
pub fn files_of(files: &mut Files, symbol: &Symbol, name: Option<&str>) -> Result<Vec<String>> {
    let class = &symbol.outer_class;
    // A part of a `@JvmMultifileClass` is `Facade__FileKt`.
    let stem = class.strip_suffix("Kt").and_then(|stem| stem.rsplit("__").next()).unwrap_or(class);
    let usual = [files.named(&format!("{class}.java")), files.named(&format!("{stem}.kt"))];
    for paths in [name.map(|name| files.named(name)).unwrap_or_default(), usual.concat()] {
        let holders = holders(files, &paths, symbol)?;
        if !holders.is_empty() {
            return Ok(holders);
        }
    }
    let paths = files.mentioning(class)?;
    let paths = files.whose_text(&paths, |text| words::declares(text, class))?;
    holders(files, &paths, symbol)
}

fn holders(files: &mut Files, paths: &[String], symbol: &Symbol) -> Result<Vec<String>> {
    // Hundreds of modules may have a `Utils.kt`, and reading one costs less than parsing it.
    let may_hold = |text: &str| {
        let header = text.lines().find_map(|line| line.strip_prefix("package "));
        header.is_none_or(|header| {
            words::names(&symbol.package).all(|name| words::holds(header, name))
        })
    };
    let mut holders = Vec::new();
    for path in files.whose_text(paths, may_hold)? {
        if is_jvm_source(&path) && files.outline(&path)?.holds_class(symbol) {
            holders.push(path);
        }
    }
    Ok(holders)
}

/// On the reported line if one of the members holds it, and otherwise at the nearest member.
fn in_members(
    path: &str,
    outline: &Outline,
    members: &[&Member],
    reported: Option<u32>,
) -> Option<Place> {
    if let Some(line) = reported.filter(|&line| outline.has_code_at(line))
        && let Some(&member) = members.iter().rfind(|member| member.lines.contains(&line))
    {
        return Some(Place::new(path, Some(member), line, true));
    }
    let distance = |member: &Member| {
        reported.map(|line| line.abs_diff(line.clamp(*member.lines.start(), *member.lines.end())))
    };
    let &member = members.iter().min_by_key(|member| (member.kind, distance(member)))?;
    let rival = members.iter().find(|&&other| other != member && other.kind == member.kind);
    let rival = rival.map(|other| format!("{} at line {}", other.name, other.lines.start()));
    Some(Place { rival, ..Place::new(path, Some(member), *member.lines.start(), false) })
}

/// On the reported line, though no member confirms it.
fn on_line(path: &str, outline: &Outline, line: Option<u32>) -> Option<Place> {
    line.filter(|&line| outline.has_code_at(line)).map(|line| Place::new(path, None, line, false))
}

/// How many of a path's folders the frame names, as part of its file's path its binary or
/// its Dart package.
fn folders_named(frame: &Frame, path: &str) -> usize {
    let printed = frame.file.as_deref().unwrap_or_default().rsplit('/');
    let shared = printed.zip(path.rsplit('/')).skip(1).take_while(|(a, b)| a == b).count();
    let unit = frame.library.as_deref().or(frame.file.as_deref().and_then(dart::package));
    shared + usize::from(path.split('/').any(|folder| unit == Some(folder)))
}

/// 2 for files of one source set, 1 for files of one module, and otherwise 0.
pub fn kinship(a: &str, b: &str) -> u8 {
    fn home(path: &str) -> (&str, Option<&str>) {
        let in_module = path.strip_prefix("src/").map(|rest| ("", rest));
        match in_module.or_else(|| path.split_once("/src/")) {
            Some((module, rest)) => (module, rest.split('/').next()),
            None => (path.rsplit_once('/').map_or("", |(folder, _)| folder), None),
        }
    }
    let (a, b) = (home(a), home(b));
    u8::from(a.0 == b.0) + u8::from(a == b)
}
