//! Placing frames in the files of one commit.

use std::{collections::HashMap, ops::RangeInclusive, rc::Rc};

use anyhow::Result;
use crashlane_checkout::{Snapshot, file_name, is_test_path, syntax::is_provable};
use crashlane_schema::Frame;
use crashlane_trace::jvm::Symbol;

use crate::{member::Member, outline::Outline};

/// The files of a commit that ship.
pub struct Sources {
    files: Snapshot,
    by_name: HashMap<String, Vec<String>>,
    by_class: HashMap<String, Vec<String>>,
    outlines: HashMap<String, Rc<Outline>>,
}

/// A frame's code.
#[derive(Clone, Debug)]
pub struct Place {
    pub path: String,
    /// Unknown where the file is not parsed.
    pub member: Option<Member>,
    /// The frame's own line if that fits, and otherwise the member's first.
    pub line: u32,
    pub line_fits: bool,
    /// Another file or overload fits as well.
    pub rival: Option<String>,
}

impl Place {
    pub fn is_exact(&self) -> bool {
        self.line_fits && self.rival.is_none()
    }

    /// The lines that are known to hold the frame's code.
    pub fn lines(&self) -> RangeInclusive<u32> {
        let member = self.member.as_ref().filter(|_| !self.line_fits);
        member.map_or(self.line..=self.line, |member| member.lines.clone())
    }
}

impl Sources {
    pub fn new(files: Snapshot) -> Result<Self> {
        let mut by_name: HashMap<_, Vec<_>> = HashMap::new();
        for path in files.paths()?.filter(|path| !is_test_path(path)) {
            by_name.entry(file_name(path).to_owned()).or_default().push(path.to_owned());
        }
        Ok(Self { files, by_name, by_class: HashMap::new(), outlines: HashMap::new() })
    }

    pub fn has_file(&self, path: &str) -> Result<bool> {
        self.files.has_file(path)
    }

    pub fn outline(&mut self, path: &str) -> Result<Rc<Outline>> {
        if !self.outlines.contains_key(path) {
            let text = self.files.text(path)?.unwrap_or_default();
            self.outlines.insert(path.to_owned(), Rc::new(Outline::new(path, text)));
        }
        Ok(Rc::clone(&self.outlines[path]))
    }

    /// A place for each frame that has one. Among files of one name, the other frames decide.
    pub fn place(&mut self, frames: &[&Frame]) -> Result<Vec<Option<Place>>> {
        let options: Vec<_> =
            frames.iter().map(|frame| self.options(frame)).collect::<Result<_>>()?;
        let certain: Vec<&Place> = options.iter().filter(|all| all.len() == 1).flatten().collect();
        let choose = |(frame, options): (&&Frame, &Vec<Place>)| {
            let evidence = |place: &Place| {
                let kinship = certain.iter().map(|other| kinship(&place.path, &other.path)).max();
                (folders_named(frame, &place.path), kinship, place.line_fits)
            };
            let most = options.iter().map(evidence).max()?;
            let mut best = options.iter().filter(|place| evidence(place) == most);
            let place = best.next()?.clone();
            let rival = best.next().map(|other| other.path.clone()).or(place.rival.clone());
            Some(Place { rival, ..place })
        };
        Ok(frames.iter().zip(&options).map(choose).collect())
    }

    fn options(&mut self, frame: &Frame) -> Result<Vec<Place>> {
        // R8 puts `SourceFile` or a hash where the name was.
        let name = frame.file.as_deref().map(file_name).filter(|name| name.contains('.'));
        if frame.library.is_none() && name.is_none_or(is_provable) {
            return self.jvm_options(frame, name);
        }
        let (Some(name), Some(line)) = (name, frame.line) else { return Ok(Vec::new()) };
        let mut places = Vec::new();
        for path in self.named(name) {
            if self.outline(&path)?.has_code_at(line) {
                places.push(Place { path, member: None, line, line_fits: true, rival: None });
            }
        }
        Ok(places)
    }

    fn jvm_options(&mut self, frame: &Frame, name: Option<&str>) -> Result<Vec<Place>> {
        let printed = frame.symbol.as_deref().unwrap_or_default();
        let symbol = Symbol::parse(printed);
        if symbol.is_synthetic() {
            return Ok(Vec::new());
        }
        let mut places = Vec::new();
        for path in self.files_of(&symbol, name)? {
            let outline = self.outline(&path)?;
            // The line is another file's if the class has moved, or the code was inlined.
            let is_own_line = name.is_none_or(|name| name == file_name(&path));
            let line = frame.line.filter(|_| is_own_line);
            places.extend(place_in(path, &outline, printed, &symbol, line));
        }
        Ok(places)
    }

    /// The files that hold a class: by the frame's file name, by the class's, or by searching.
    fn files_of(&mut self, symbol: &Symbol, name: Option<&str>) -> Result<Vec<String>> {
        let class = &symbol.outer_class;
        let stem = class.strip_suffix("Kt").unwrap_or(class);
        let usual = [self.named(&format!("{class}.java")), self.named(&format!("{stem}.kt"))];
        for paths in [name.map(|name| self.named(name)).unwrap_or_default(), usual.concat()] {
            let holders = self.holders(paths, symbol)?;
            if !holders.is_empty() {
                return Ok(holders);
            }
        }
        let paths = self.declaring(class)?;
        self.holders(paths, symbol)
    }

    fn holders(&mut self, paths: Vec<String>, symbol: &Symbol) -> Result<Vec<String>> {
        let mut holders = Vec::new();
        for path in paths {
            if self.outline(&path)?.holds_class(symbol) {
                holders.push(path);
            }
        }
        Ok(holders)
    }

    fn named(&self, name: &str) -> Vec<String> {
        self.by_name.get(name).cloned().unwrap_or_default()
    }

    fn declaring(&mut self, class: &str) -> Result<Vec<String>> {
        // The name is crash text, and goes into an expression.
        if class.is_empty() || !class.chars().all(|c| c.is_alphanumeric() || c == '_') {
            return Ok(Vec::new());
        }
        if !self.by_class.contains_key(class) {
            let keyword = r#"((class|object|interface|enum|record) +|JvmName\(")"#;
            let pattern = format!("{keyword}{class}([^[:alnum:]_]|$)");
            let mut found = self.files.search(&pattern, "*.kt", 1)?;
            found.extend(self.files.search(&pattern, "*.java", 1)?);
            let paths =
                found.into_iter().map(|found| found.path).filter(|path| !is_test_path(path));
            self.by_class.insert(class.to_owned(), paths.collect());
        }
        Ok(self.by_class[class].clone())
    }
}

fn place_in(
    path: String,
    outline: &Outline,
    printed: &str,
    symbol: &Symbol,
    reported: Option<u32>,
) -> Option<Place> {
    let members = outline.members_for(printed, symbol, reported);
    let line = reported.filter(|&line| outline.has_code_at(line));
    if let Some(line) = line
        && let Some(&member) = members.iter().rfind(|member| member.lines.contains(&line))
    {
        return Some(Place {
            path,
            member: Some(member.clone()),
            line,
            line_fits: true,
            rival: None,
        });
    }
    let distance = |member: &Member| {
        reported.map(|line| line.abs_diff(line.clamp(*member.lines.start(), *member.lines.end())))
    };
    let Some(&member) = members.iter().min_by_key(|member| (member.kind, distance(member))) else {
        // The function may be in the part that the grammar could not follow.
        let line = line.filter(|_| outline.is_damaged && outline.mentions(&symbol.method))?;
        return Some(Place { path, member: None, line, line_fits: false, rival: None });
    };
    let rival = members.iter().find(|&&other| other != member && other.kind == member.kind);
    let rival = rival.map(|other| format!("{} at line {}", other.name, other.lines.start()));
    let line = *member.lines.start();
    Some(Place { path, member: Some(member.clone()), line, line_fits: false, rival })
}

/// How many of a path's folders the frame names, as part of its file's path or as its binary.
fn folders_named(frame: &Frame, path: &str) -> usize {
    let printed = frame.file.as_deref().unwrap_or_default().rsplit('/');
    let shared = printed.zip(path.rsplit('/')).skip(1).take_while(|(a, b)| a == b).count();
    shared + usize::from(path.split('/').any(|folder| frame.library.as_deref() == Some(folder)))
}

/// 2 for files of one source set, 1 for files of one module, and otherwise 0.
fn kinship(a: &str, b: &str) -> u8 {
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
