//! One binary's functions and lines, by their distance from its load address.

use std::{collections::HashSet, ops::Range, sync::Arc};

use anyhow::Result;
use symbolic_debuginfo::{FileFormat, Object};

pub struct DebugInfo {
    /// Both by address. The symbol table also has what the compiler and linker generated.
    functions: Vec<Function>,
    symbols: Vec<Function>,
    pub is_mach_o: bool,
}

/// A function at an address. Its name is still mangled.
pub struct Place<'a> {
    pub name: &'a str,
    pub file: Option<&'a str>,
    pub line: Option<u32>,
}

struct Function {
    addresses: Range<u64>,
    name: Arc<str>,
    /// Where another function is inlined, the line is that of its call.
    lines: Vec<Line>,
    inlined: Vec<Function>,
}

struct Line {
    addresses: Range<u64>,
    file: Arc<str>,
    number: u32,
}

impl DebugInfo {
    pub fn read(object: &Object) -> Result<Self> {
        let mut names = Names::default();
        let mut functions = Vec::new();
        for function in object.debug_session()?.functions() {
            functions.push(names.function(&function?));
        }
        functions.sort_by_key(|function| function.addresses.start);
        let symbols = object.symbol_map().into_iter().map(|symbol| Function {
            addresses: span(symbol.address, symbol.size),
            name: names.share(symbol.name().unwrap_or_default()),
            lines: Vec::new(),
            inlined: Vec::new(),
        });
        let is_mach_o = object.file_format() == FileFormat::MachO;
        Ok(Self { functions, symbols: symbols.collect(), is_mach_o })
    }

    /// The function inlined deepest at `address` first, then each of its callers.
    pub fn places(&self, address: u64) -> Vec<Place<'_>> {
        let outermost = holding(&self.functions, address).or(holding(&self.symbols, address));
        let nested = std::iter::successors(outermost, |outer| holding(&outer.inlined, address));
        let mut places: Vec<Place> = nested
            .filter(|function| !function.name.is_empty())
            .map(|function| {
                let line = function.lines.iter().rfind(|line| line.addresses.contains(&address));
                Place {
                    name: &function.name,
                    file: line.map(|line| &*line.file),
                    line: line.map(|line| line.number).filter(|&number| number > 0),
                }
            })
            .collect();
        places.reverse();
        places
    }
}

fn holding(functions: &[Function], address: u64) -> Option<&Function> {
    let after = functions.partition_point(|function| function.addresses.start <= address);
    functions[..after].last().filter(|function| function.addresses.contains(&address))
}

fn span(start: u64, size: u64) -> Range<u64> {
    start..start.saturating_add(size)
}

/// Keeps one copy of each name, since a large app has millions of lines.
#[derive(Default)]
struct Names(HashSet<Arc<str>>);

impl Names {
    fn share(&mut self, name: &str) -> Arc<str> {
        self.0.get(name).cloned().unwrap_or_else(|| {
            let shared: Arc<str> = name.into();
            self.0.insert(shared.clone());
            shared
        })
    }

    fn function(&mut self, function: &symbolic_debuginfo::Function) -> Function {
        let end = function.end_address();
        let lines = function.lines.iter().map(|line| Line {
            addresses: line.size.map_or(line.address..end, |size| span(line.address, size)),
            // The folders are the build machine's.
            file: self.share(symbolic_common::split_path(&line.file.name_str()).1),
            number: u32::try_from(line.line).unwrap_or(0),
        });
        Function {
            addresses: function.address..end,
            lines: lines.collect(),
            name: self.share(function.name.as_str()),
            inlined: function.inlinees.iter().map(|inlined| self.function(inlined)).collect(),
        }
    }
}
