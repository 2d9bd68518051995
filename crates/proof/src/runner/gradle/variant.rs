//! An Android module's flavours and build types, and the variant that compiles a source set.

use super::{
    logic::Scripts,
    script::{self, pattern},
};

/// Calls inside `productFlavors` and `buildTypes` that declare nothing.
const NOT_NAMES: &[&str] =
    &["all", "configureEach", "each", "forEach", "whenObjectAdded", "if", "else", "for", "try"];

#[derive(Debug, Default)]
pub struct Variants {
    /// The flavours of each dimension, in the order of a variant's name. The default comes first.
    dimensions: Vec<Vec<String>>,
    /// The one that is tested comes first.
    build_types: Vec<String>,
}

struct Flavour {
    name: String,
    dimension: Option<String>,
    is_default: bool,
}

impl Variants {
    pub fn read(scripts: &Scripts) -> Self {
        let text = format!("{}{}", scripts.inherited, scripts.own);
        let tested = script::statements(&scripts.own, pattern!(r"\btestBuildType\b"));
        let tested = tested.first().and_then(|(_, rest)| script::strings(rest).last());
        let mut build_types = vec![tested.unwrap_or("debug"), "debug", "release"];
        let declared: Vec<_> = script::blocks(&text, pattern!(r"\bbuildTypes *\{"))
            .iter()
            .flat_map(|(_, body)| entries(scripts, body))
            .collect();
        build_types.extend(declared.iter().map(|(name, _)| name.as_str()));

        let mut flavours = flavours(scripts, &text);
        flavours.sort_by_key(|flavour| !flavour.is_default);
        let order = dimension_order(scripts, &text, &flavours);
        let is_in = |flavour: &Flavour, dimension: &String| {
            order.len() == 1 || flavour.dimension.as_ref() == Some(dimension)
        };
        let dimensions = order.iter().map(|dimension| -> Vec<String> {
            let members = flavours.iter().filter(|flavour| is_in(flavour, dimension));
            members.map(|flavour| flavour.name.clone()).collect()
        });
        Self {
            dimensions: dimensions.filter(|members| !members.is_empty()).collect(),
            build_types: build_types.into_iter().map(String::from).collect(),
        }
    }

    /// A variant such as `FreeDebug` that compiles these source sets, or else the earlier ones.
    pub fn covering(&self, source_sets: &[&str]) -> String {
        let named: Vec<Vec<Option<&str>>> =
            source_sets.iter().filter_map(|set| self.parts(set)).collect();
        let choose = |(index, choices): (usize, &Vec<String>)| {
            let wanted = named.iter().find_map(|parts| parts[index]);
            capitalised(wanted.or(choices.first().map(String::as_str)).unwrap_or_default())
        };
        self.choices().enumerate().map(choose).collect()
    }

    pub fn flavours(&self) -> Vec<String> {
        self.dimensions.concat()
    }

    /// Whether only some variants compile the source set.
    pub fn is_partial(&self, source_set: &str) -> bool {
        self.parts(source_set).is_some_and(|parts| parts.iter().any(Option::is_some))
    }

    fn choices(&self) -> impl Iterator<Item = &Vec<String>> {
        self.dimensions.iter().chain([&self.build_types])
    }

    /// What a source set's name, such as `testFreeDebug`, says of each dimension and the build type.
    fn parts(&self, source_set: &str) -> Option<Vec<Option<&str>>> {
        let for_tests = ["androidUnitTest", "androidTest", "test", "android"].iter();
        let mut names = [source_set]
            .into_iter()
            .chain(for_tests.filter_map(|kind| source_set.strip_prefix(kind)));
        names.find_map(|name| {
            let name = capitalised(name);
            let (mut rest, mut parts) = (name.as_str(), Vec::new());
            for choices in self.choices() {
                let is_next = |choice: &&String| {
                    let after = rest.strip_prefix(&capitalised(choice));
                    after.is_some_and(|after| !after.starts_with(char::is_lowercase))
                };
                let part = choices.iter().filter(is_next).max_by_key(|choice| choice.len());
                rest = &rest[part.map_or(0, |part| capitalised(part).len())..];
                parts.push(part.map(String::as_str));
            }
            rest.is_empty().then_some(parts)
        })
    }
}

fn flavours(scripts: &Scripts, text: &str) -> Vec<Flavour> {
    let mut found = Vec::new();
    for (_, body) in script::blocks(text, pattern!(r"\bproductFlavors *\{")) {
        for (name, settings) in entries(scripts, body) {
            let dimension =
                script::statements(settings, pattern!(r"\b(?:dimension|setDimension)\b"));
            found.push(Flavour {
                name,
                dimension: dimension.first().and_then(|(_, rest)| scripts.name_in(rest)),
                is_default: pattern!(r"\b(?:is|getIs)Default\b.*\btrue\b").is_match(settings),
            });
        }
        // Convention plugins tend to loop over an enum whose entries name their dimensions.
        let is_lowered = pattern!(r"\.(?:lowercase|toLowerCase)\(").is_match(body);
        for entry in looped_entries(body, text) {
            let Some(name) = script::words(entry).next() else { continue };
            let dimension = pattern!(r"Dimensions?\.\w+").find(entry);
            found.push(Flavour {
                name: if is_lowered { name.to_lowercase() } else { name.to_owned() },
                dimension: dimension.and_then(|dimension| scripts.name_in(dimension.as_str())),
                is_default: false,
            });
        }
    }
    found
}

/// The dimensions that have flavours, in the order that `flavorDimensions` gives them.
fn dimension_order(scripts: &Scripts, text: &str, flavours: &[Flavour]) -> Vec<String> {
    let mut order = Vec::new();
    for (_, rest) in script::statements(text, pattern!(r"\bflavorDimension(?:s|List)\b")) {
        order.extend(
            rest.split(',').filter_map(|name| scripts.name_in(name.trim_end_matches([')', ']']))),
        );
    }
    order.extend(
        looped_entries(text, text)
            .into_iter()
            .filter_map(|entry| script::words(entry).next())
            .map(String::from),
    );
    let mut used: Vec<String> =
        flavours.iter().filter_map(|flavour| flavour.dimension.clone()).collect();
    used.sort_by_key(|name| (order.iter().position(|other| other == name), name.clone()));
    used.dedup();
    // With a single dimension, flavours need not name it.
    if used.is_empty() { vec![String::new()] } else { used }
}

/// The name and body of each `free { … }` or `create("free") { … }` in a container.
fn entries<'a>(scripts: &Scripts, container: &'a str) -> Vec<(String, &'a str)> {
    let declares = pattern!(
        r#"^(?:(?:create|register|maybeCreate|getByName|named) *\((.*?)\)|val +(\w+) +by\b|(\w+|"[^"]*") *\{)"#
    );
    let entry = |statement: &'a str| {
        let name = declares.captures(statement)?.iter().skip(1).flatten().next()?.as_str();
        let body = statement.split_once('{').map_or("", |(_, body)| body);
        Some((scripts.name_in(name).filter(|name| !NOT_NAMES.contains(&name.as_str()))?, body))
    };
    script::split(container, &['\n', ';']).into_iter().filter_map(entry).collect()
}

/// The entries, with their arguments, of the enums in `text` that `code` loops over.
fn looped_entries<'a>(code: &str, text: &'a str) -> Vec<&'a str> {
    let loops = pattern!(r"\b(\w+)\s*\.(?:values\(\)|entries\b)").captures_iter(code);
    let names: Vec<String> = loops.map(|found| found[1].to_owned()).collect();
    let enums = script::blocks(text, pattern!(r"\benum +(?:class +)?(\w+)[^{]*\{"));
    let looped = enums.iter().filter(|(head, _)| names.iter().any(|name| *name == head[1]));
    let lists = looped.filter_map(|(_, body)| script::split(body, &[';']).first().copied());
    lists.flat_map(|list| script::split(list, &[','])).collect()
}

pub fn capitalised(name: &str) -> String {
    let mut letters = name.chars();
    letters.next().into_iter().flat_map(char::to_uppercase).chain(letters).collect()
}
