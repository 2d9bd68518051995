//! The parts of a test that take no thought, and so are not asked of a model: its package, its
//! class, its imports and its place in a file.

mod imports;
#[cfg(test)]
mod tests;

use std::collections::BTreeSet;

use anyhow::Result;
use crashlane_checkout::{
    EditError, Snapshot, file_stem,
    syntax::{Language, SourceFile, children, is_function, is_type},
};
use crashlane_schema::Evidence;

pub use self::imports::with_imports;
use self::imports::{ending, imports_of, is_static, line, short_name};

/// Seen without an import, so a class of the project's that shares the name is not what is meant.
const BUILT_IN: &[&str] = &[
    "Character",
    "Error",
    "Exception",
    "List",
    "Map",
    "Number",
    "Object",
    "Pair",
    "Result",
    "Set",
    "String",
];

/// The packages whose classes Java tests use most. Kotlin needs few of these, and has namesakes.
const JDK: [(&str, &str); 2] = [
    (
        "java.util",
        "ArrayDeque ArrayList Arrays BitSet Calendar Collection Collections Comparator Date Deque \
         EnumSet HashMap HashSet Iterator LinkedHashMap LinkedHashSet LinkedList List Locale Map \
         NoSuchElementException Objects Optional Queue Random Set TimeZone TreeMap TreeSet UUID",
    ),
    (
        "java.io",
        "ByteArrayInputStream ByteArrayOutputStream DataInputStream DataOutputStream File \
         IOException InputStream Reader StringReader StringWriter",
    ),
];

/// Each framework's `@Test`, and where its assertions are.
const ASSERTIONS: [(&str, &str); 3] = [
    ("org.junit.Test", "static org.junit.Assert"),
    ("org.junit.jupiter.api.Test", "static org.junit.jupiter.api.Assertions"),
    ("kotlin.test.Test", "kotlin.test"),
];

pub struct Scaffold<'a> {
    files: &'a Snapshot,
    /// The nearest test, then the failing code. They show what a short name stands for.
    guides: Vec<SourceFile>,
    has_sample: bool,
}

/// Declarations as a model wrote them, apart from the imports that it put first.
struct Fragment<'a> {
    imports: BTreeSet<String>,
    body: &'a str,
}

impl<'a> Fragment<'a> {
    fn of(mut body: &'a str) -> Self {
        let mut imports = BTreeSet::new();
        while let Some(rest) = body.trim_start().strip_prefix("import ") {
            let end = rest.find([';', '\n']).unwrap_or(rest.len());
            imports.insert(rest[..end].trim().to_owned());
            body = rest[end..].trim_start_matches(';');
        }
        Self { imports, body: body.trim_start_matches(['\r', '\n']).trim_end() }
    }
}

impl<'a> Scaffold<'a> {
    pub fn new(files: &'a Snapshot, evidence: &Evidence) -> Result<Self> {
        let mut guides = Vec::new();
        for file in evidence.nearest_test.iter().chain(&evidence.code) {
            guides.extend(files.source(&file.path)?);
        }
        Ok(Self { files, guides, has_sample: evidence.nearest_test.is_some() })
    }

    /// The text of a new file at `path`. Only Java or Kotlin that names no package is completed.
    pub fn file(&self, path: &str, code: &str) -> Result<String> {
        let Fragment { mut imports, body } = Fragment::of(code);
        let source = SourceFile::parse(path, body.to_owned());
        let Some(source) = source.filter(|it| it.language.is_jvm() && it.package().is_none())
        else {
            return Ok(format!("{}\n", code.trim_end()));
        };
        let package = self.package_of(path)?;
        imports.extend(self.imports_for(path, &source, package.as_deref(), &imports)?);

        let is_java = source.language == Language::Java;
        let header = package.map(|name| format!("package {name}{}\n\n", ending(source.language)));
        let has_class = children(source.root())
            .any(|it| is_type(it) && source.name_of(it) == Some(file_stem(path)));
        let body = if !has_class && children(source.root()).any(is_function) {
            let (modifier, name) = (if is_java { "public " } else { "" }, file_stem(path));
            let base = self.junit_3().filter(|_| is_java && !body.contains("@Test"));
            imports.extend(base.clone());
            let base = if base.is_some() { " extends TestCase" } else { "" };
            format!("{modifier}class {name}{base} {{\n{}\n}}", indented(body, self.indent()))
        } else {
            body.to_owned()
        };
        let (statics, plain): (Vec<_>, Vec<_>) = imports.iter().partition(|it| is_static(it));
        let group = |names: Vec<&String>| {
            let lines: String = names.iter().map(|name| line(name, source.language)).collect();
            if lines.is_empty() { lines } else { lines + "\n" }
        };
        Ok(format!("{}{}{}{body}\n", header.unwrap_or_default(), group(statics), group(plain)))
    }

    /// The files with the members in `code` put after the function `after` of `path`.
    pub fn beside(
        &self,
        path: &str,
        after: &str,
        code: &str,
    ) -> Result<Result<Snapshot, EditError>> {
        let Fragment { mut imports, body } = Fragment::of(code);
        let not_found = || EditError::NotFound { path: path.to_owned() };
        let (Some(file), Some(source)) =
            (self.files.source(path)?, SourceFile::parse(path, body.to_owned()))
        else {
            return Ok(Err(not_found()));
        };
        if file.language.is_jvm() {
            let known = imports_of(&file).map(|it| it.1).chain(imports.clone()).collect();
            imports.extend(self.imports_for(path, &source, file.package(), &known)?);
        }
        let added = self.files.inserted(path, |file| {
            let function = file.functions().into_iter().rfind(|it| it.name == after)?;
            let first = file.text().lines().nth(*function.lines.start() as usize - 1)?;
            Some((function.node.end_byte(), format!("\n\n{}", indented(body, margin(first)))))
        })?;
        added.map_or_else(|error| Ok(Err(error)), |files| with_imports(files, path, &imports))
    }

    /// The import of JUnit 3's base class, if the sample has it.
    fn junit_3(&self) -> Option<String> {
        let imports = imports_of(self.guides.first()?).map(|it| it.1);
        imports.into_iter().find(|import| import == "junit.framework.TestCase")
    }

    fn package_of(&self, path: &str) -> Result<Option<String>> {
        let folder = path.rsplit_once('/').map_or("", |it| it.0);
        let fits =
            |name: &&str| format!("/{folder}").ends_with(&format!(".{name}").replace('.', "/"));
        let packages = self.guides.iter().filter_map(SourceFile::package).filter(fits);
        if let Some(name) = packages.max_by_key(|name| name.len()) {
            return Ok(Some(name.to_owned()));
        }
        let is_beside = |other: &&str| {
            other.rsplit_once('/').map_or("", |it| it.0) == folder && Language::of(other).is_some()
        };
        self.files.paths()?.find(is_beside).map_or(Ok(None), |other| self.package_in(other))
    }

    fn package_in(&self, path: &str) -> Result<Option<String>> {
        Ok(self.files.source(path)?.and_then(|source| source.package().map(String::from)))
    }

    /// What `code` needs beyond `known`. A name that nothing explains is left to the compiler.
    fn imports_for(
        &self,
        path: &str,
        code: &SourceFile,
        package: Option<&str>,
        known: &BTreeSet<String>,
    ) -> Result<Vec<String>> {
        let tokens = code.tokens(code.root());
        let mut own: BTreeSet<&str> = known.iter().map(|import| short_name(import)).collect();
        let declarations = code.nodes(|kind| kind.ends_with("_declaration"));
        let declarations = declarations.into_iter().filter(|&it| is_type(it) || is_function(it));
        own.extend(declarations.filter_map(|node| code.name_of(node)));

        let (mut imports, mut unexplained) = (Vec::new(), Vec::new());
        for (index, &name) in tokens.iter().enumerate() {
            let is_member = index > 0 && tokens[index - 1] == ".";
            let is_call = matches!(tokens.get(index + 1), Some(&("(" | "{" | "<")));
            // In Kotlin, a member may be an imported extension.
            let is_class = name.starts_with(char::is_uppercase) && !is_member;
            let is_function = is_call && (!is_member || code.language == Language::Kotlin);
            if !(is_class || is_function)
                || !name.starts_with(char::is_alphabetic)
                || !own.insert(name)
            {
                continue;
            }
            let homes = if is_class { self.packages_with(name, path)? } else { Vec::new() };
            if homes.iter().any(|home| Some(home.as_str()) == package) {
                continue;
            }
            let found = self.as_guides_have(name, is_class).or_else(|| {
                Some(format!("{}.{name}", homes.first().filter(|_| !BUILT_IN.contains(&name))?))
            });
            let in_jdk = JDK.iter().find(|it| it.1.split_whitespace().any(|class| class == name));
            let in_jdk = in_jdk.filter(|_| is_class && code.language == Language::Java);
            match found.or(in_jdk.map(|(package, _)| format!("{package}.{name}"))) {
                Some(import) => imports.push(import),
                None if is_member => {}
                None => unexplained.push(name),
            }
        }
        imports.extend(self.as_sample_has(&unexplained));
        if code.language == Language::Kotlin {
            imports.iter_mut().for_each(|it| *it = it.trim_start_matches("static ").to_owned());
        }
        imports.retain(|import| import.rsplit_once('.').map(|it| it.0) != package);
        Ok(imports)
    }

    fn as_guides_have(&self, name: &str, is_class: bool) -> Option<String> {
        let guides = self.guides.iter().take(if is_class { usize::MAX } else { 1 });
        guides.into_iter().find_map(|guide| {
            let imported = imports_of(guide).map(|it| it.1).find(|it| short_name(it) == name);
            let is_it = |node| is_type(node) && guide.name_of(node) == Some(name);
            let declared = guide.package().filter(|_| children(guide.root()).any(is_it));
            imported.or(declared.map(|package| format!("{package}.{name}")))
        })
    }

    /// The sample's wildcards, and for an assertion that it does not use, the class of one it does.
    fn as_sample_has(&self, names: &[&str]) -> Vec<String> {
        let Some(sample) = self.guides.first().filter(|_| self.has_sample) else { return vec![] };
        let imports = Vec::from_iter(imports_of(sample).map(|it| it.1));
        let is_assertion = |name: &str| {
            let checks =
                ["Equals", "Same", "Null", "True", "False", "Throws", "Throw", "FailsWith"];
            name == "fail"
                || name.starts_with("assert") && checks.iter().any(|it| name.ends_with(it))
        };
        let is_frameworks =
            |import: &&String| import.contains("junit.") || import.contains("kotlin.test.");
        let asserts = imports.iter().filter(is_frameworks).find(|it| is_assertion(short_name(it)));
        let usual = ASSERTIONS.iter().find(|(test, _)| imports.iter().any(|it| it == test));
        let usual = usual.filter(|_| !imports.iter().any(|it| is_static(it) && it.ends_with('*')));
        let class =
            asserts.and_then(|it| it.rsplit_once('.')).map(|it| it.0).or(usual.map(|it| it.1));
        let mut found = Vec::new();
        for &name in names {
            match class {
                Some(class) if is_assertion(name) => found.push(format!("{class}.{name}")),
                _ if name.starts_with("assert") || name == "fail" || name == "Test" => {
                    let is_for_tests = |import: &&String| {
                        import.ends_with('*')
                            && (sample.language == Language::Kotlin
                                || is_static(import) == (name != "Test"))
                            && ["junit", "test", "Assert", "Truth"]
                                .iter()
                                .any(|it| import.contains(it))
                    };
                    found.extend(imports.iter().filter(is_for_tests).cloned());
                }
                _ => {}
            }
        }
        found
    }

    /// The packages that have a file called `name`, from the nearest to `path`.
    fn packages_with(&self, name: &str, path: &str) -> Result<Vec<String>> {
        let is_it = |other: &&str| {
            file_stem(other) == name && Language::of(other).is_some_and(Language::is_jvm)
        };
        let mut paths = Vec::from_iter(self.files.paths()?.filter(is_it));
        let strangeness = |other: &str| {
            other.split('/').filter(|it| !path.split('/').any(|own| own == *it)).count()
        };
        paths.sort_by_key(|other| strangeness(other));
        paths.into_iter().take(4).filter_map(|path| self.package_in(path).transpose()).collect()
    }

    fn indent(&self) -> &str {
        let members = self.guides.iter().flat_map(|guide| {
            let first = guide.functions().first().map(|it| *it.lines.start() as usize - 1);
            first.and_then(|line| guide.text().lines().nth(line))
        });
        members.map(margin).find(|margin| !margin.is_empty()).unwrap_or("    ")
    }
}

fn margin(line: &str) -> &str {
    &line[..line.len() - line.trim_start().len()]
}

/// With the last line, which closes a declaration, at `indent`.
fn indented(code: &str, indent: &str) -> String {
    let old = code.lines().last().map_or("", margin);
    let mut is_in_literal = false;
    let lines = code.lines().map(|line| {
        // A multi-line string may hold its margin.
        let keeps = is_in_literal || line.trim().is_empty();
        is_in_literal ^= line.matches("\"\"\"").count() % 2 == 1;
        match keeps {
            true => line.to_owned(),
            false => format!("{indent}{}", line.strip_prefix(old).unwrap_or(line.trim_start())),
        }
    });
    Vec::from_iter(lines).join("\n")
}
