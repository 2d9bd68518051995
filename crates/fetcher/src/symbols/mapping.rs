//! An R8 or ProGuard mapping. Opening it finds where each class starts; a class's members are
//! parsed when a frame first names it, since a night's crashes touch a few classes in 100,000.

use std::{cell::OnceCell, collections::HashMap, ops::Range};

use anyhow::{Result, anyhow};
use proguard::{ProguardMapping, ProguardRecord};
use symbolic_common::ByteView;

use super::method::{Entry, Note};

/// The comments above the first class.
#[derive(Default)]
pub struct Header {
    /// R8's map id, and the hash that it is cut from.
    pub ids: Vec<String>,
    pub is_r8: bool,
}

impl Header {
    /// None unless the bytes start as a mapping does.
    pub fn read(first_bytes: &[u8]) -> Option<Self> {
        let mut header = Self::default();
        for (_, line) in lines(first_bytes) {
            match ProguardRecord::try_parse(line) {
                Ok(ProguardRecord::Class { .. }) => return Some(header),
                Ok(ProguardRecord::Header { key: "compiler", value }) => {
                    header.is_r8 = value == Some("R8");
                }
                Ok(ProguardRecord::Header { key: "pg_map_id" | "pg_map_hash", value }) => {
                    header.ids.extend(value?.rsplit(' ').next().map(str::to_owned));
                }
                _ if is_comment(line) => {}
                _ => return None,
            }
        }
        None
    }
}

pub struct Mapping {
    bytes: ByteView<'static>,
    classes: Vec<Class>,
    by_new_name: HashMap<String, usize>,
    by_original_name: HashMap<String, usize>,
}

pub struct Class {
    pub original: String,
    /// As R8 states it. ProGuard never does.
    pub source_file: Option<String>,
    body: Range<usize>,
    /// By their new names.
    methods: OnceCell<HashMap<String, Vec<Entry>>>,
}

impl Mapping {
    pub fn open(bytes: ByteView<'static>) -> Result<Self> {
        let mut classes: Vec<Class> = Vec::new();
        let (mut by_new_name, mut by_original_name) = (HashMap::new(), HashMap::new());
        let mut lines = lines(&bytes).peekable();
        while let Some((at, line)) = lines.next() {
            // The last line is always parsed, since that is where a cut download shows.
            let is_member = line[0].is_ascii_whitespace() && lines.peek().is_some();
            if is_member || is_comment(line) {
                continue;
            }
            let record = ProguardRecord::try_parse(line).map_err(|_| damage(&bytes, at))?;
            let ProguardRecord::Class { original, obfuscated } = record else { continue };
            let mut source_file = None;
            while let Some((_, comment)) = lines.next_if(|(_, line)| is_comment(line)) {
                if let Some(Note::SourceFile { name }) = Note::read(comment) {
                    source_file = Some(name);
                }
            }
            if let Some(previous) = classes.last_mut() {
                previous.body.end = at;
            }
            by_new_name.insert(obfuscated.to_owned(), classes.len());
            by_original_name.insert(original.to_owned(), classes.len());
            classes.push(Class {
                original: original.to_owned(),
                source_file,
                body: at + line.len()..bytes.len(),
                methods: OnceCell::new(),
            });
        }
        drop(lines);
        Ok(Self { bytes, classes, by_new_name, by_original_name })
    }

    pub fn class(&self, new_name: &str) -> Option<&Class> {
        self.by_new_name.get(new_name).map(|&at| &self.classes[at])
    }

    pub fn original_class(&self, name: &str) -> Option<&Class> {
        self.by_original_name.get(name).map(|&at| &self.classes[at])
    }

    /// The entries of the methods of `class` that are now called `new_name`, in the file's order.
    pub fn entries<'a>(&self, class: &'a Class, new_name: &str) -> Result<&'a [Entry]> {
        let methods = match class.methods.get() {
            Some(methods) => methods,
            None => {
                let methods = self.parse_methods(class)?;
                class.methods.get_or_init(|| methods)
            }
        };
        Ok(methods.get(new_name).map_or(&[], Vec::as_slice))
    }

    fn parse_methods(&self, class: &Class) -> Result<HashMap<String, Vec<Entry>>> {
        let mut methods = HashMap::<String, Vec<Entry>>::new();
        let mut lines = lines(&self.bytes[class.body.clone()]).peekable();
        while let Some((at, line)) = lines.find(|(_, line)| !is_comment(line)) {
            let record = ProguardRecord::try_parse(line)
                .map_err(|_| damage(&self.bytes, class.body.start + at))?;
            if let ProguardRecord::Method {
                original,
                obfuscated,
                original_class,
                line_mapping,
                ..
            } = record
            {
                let comments = std::iter::from_fn(|| lines.next_if(|(_, line)| is_comment(line)));
                methods.entry(obfuscated.to_owned()).or_default().push(Entry {
                    class: original_class.unwrap_or(&class.original).to_owned(),
                    name: original.to_owned(),
                    lines: line_mapping,
                    notes: comments.filter_map(|(_, comment)| Note::read(comment)).collect(),
                });
            }
        }
        Ok(methods)
    }
}

/// The UUID that `sentry-cli` gives a mapping, without dashes.
pub fn sentry_id(bytes: &[u8]) -> String {
    ProguardMapping::new(bytes).uuid().simple().to_string()
}

/// The lines that are not blank, and where each starts.
fn lines(bytes: &[u8]) -> impl Iterator<Item = (usize, &[u8])> {
    let mut next = encoding_rs::Encoding::for_bom(bytes).map_or(0, |(_, length)| length);
    let ends = memchr::memchr_iter(b'\n', bytes).chain([bytes.len()]);
    ends.filter_map(move |end| {
        let start = std::mem::replace(&mut next, end + 1);
        Some((start, bytes[start..end].trim_ascii_end())).filter(|(_, line)| !line.is_empty())
    })
}

fn is_comment(line: &[u8]) -> bool {
    line.trim_ascii_start().starts_with(b"#")
}

fn damage(bytes: &[u8], at: usize) -> anyhow::Error {
    anyhow!("line {} is damaged or cut short", memchr::memchr_iter(b'\n', &bytes[..at]).count() + 1)
}
