//! Keep rules, manifests and property lists: no test can vouch for them, but some crashes need them.

use std::sync::LazyLock;

use crashlane_checkout::{file_name, is_test_path};
use quick_xml::{Reader, escape::unescape, events::Event};
use regex::Regex;

use crate::{regex, source::change::surplus};

static INFO_PLIST: LazyLock<Regex> = LazyLock::new(|| regex(r"^(.+-)?Info(-.+)?\.plist$"));
static KEEP_RULES: LazyLock<Regex> =
    LazyLock::new(|| regex(r"\.(pro|keep)$|^proguard.*\.(txt|cfg|flags)$"));
/// An option, with its arguments and any list of members.
static RULE: LazyLock<Regex> =
    LazyLock::new(|| regex(r"-[a-z]+(?:[^-{}]|\S-|\{\s*(?:[^{}]*;\s*)?\})*"));
static KEEPS: LazyLock<Regex> = LazyLock::new(|| {
    regex(
        r"^-((keep(classmembers|classeswithmembers|names|classmembernames|classeswithmembernames)?|if)\b[^{]*\b(class|interface|enum) \S|(keepattributes|keeppackagenames|keepparameternames|keepdirectories|dontwarn)\b)",
    )
});

/// `@` opens an annotation, but also the name of a file to include.
static INCLUDE: LazyLock<Regex> = LazyLock::new(|| regex(r"@\S*(/|\.(pro|keep|txt|cfg|flags)\b)"));

#[derive(Clone, Copy)]
pub enum Configuration {
    KeepRules,
    Manifest,
    InfoPlist,
}

impl Configuration {
    pub fn of(path: &str) -> Option<Self> {
        match file_name(path) {
            _ if is_test_path(path) => None,
            "AndroidManifest.xml" => Some(Self::Manifest),
            // Firebase's file of keys only shares the name.
            name if name.starts_with("GoogleService") => None,
            name if INFO_PLIST.is_match(name) => Some(Self::InfoPlist),
            name => KEEP_RULES.is_match(name).then_some(Self::KeepRules),
        }
    }

    /// What is wrong with a file of this kind that read `old` and now reads `new`.
    pub fn fault(self, old: &str, new: &str) -> Option<String> {
        let root = match self {
            Self::KeepRules => return rules_fault(old, new),
            Self::Manifest => "manifest",
            Self::InfoPlist => "plist",
        };
        match xml_root(new) {
            Ok(found) if found == root => None,
            Ok(_) => Some(format!("has no <{root}> at its top")),
            Err(cause) => Some(format!("is not well-formed XML ({cause})")),
        }
    }
}

/// Other options could read and write files, or switch shrinking off.
fn rules_fault(old: &str, new: &str) -> Option<String> {
    let rules = |text: &str| -> Vec<String> {
        let code = text.split(['\r', '\n']).filter_map(|line| line.split('#').next());
        let code = code.flat_map(str::split_whitespace).collect::<Vec<_>>().join(" ");
        let rules = RULE.find_iter(&code).map(|rule| rule.as_str());
        let parts = rules.chain(RULE.split(&code)).map(str::trim);
        parts.filter(|part| !part.is_empty()).map(str::to_owned).collect()
    };
    let odd = surplus(rules(new), rules(old))
        .into_iter()
        .find(|rule| !KEEPS.is_match(rule) || INCLUDE.is_match(rule))?;
    Some(format!("gains `{odd}`, which is not a well-formed keep rule"))
}

/// The name of a document's one top element, or why it is not well-formed.
pub fn xml_root(text: &str) -> Result<String, String> {
    let mut reader = Reader::from_str(text);
    // The names of the children so far, of the document and of each open element.
    let mut open: Vec<Vec<String>> = vec![Vec::new()];
    loop {
        let event = reader.read_event().map_err(|error| error.to_string())?;
        match &event {
            Event::Start(tag) | Event::Empty(tag) => {
                for attribute in tag.attributes() {
                    let value = attribute.map_err(|error| error.to_string())?.value;
                    unescape(&value).map_err(|error| error.to_string())?;
                }
                if let Some(siblings) = open.last_mut() {
                    siblings.push(tag.name().as_ref().to_owned());
                }
                open.extend(matches!(event, Event::Start(_)).then(Vec::new));
            }
            Event::End(tag) => {
                let entries = open.pop().unwrap_or_default();
                let is_entry = |pair: &[String]| matches!(pair, [key, value] if key == "key" && value != "key");
                if tag.name().as_ref() == "dict" && !entries.chunks(2).all(is_entry) {
                    return Err("a <dict> does not alternate keys and values".to_owned());
                }
            }
            Event::Text(words) if open.len() == 1 && !words.trim().is_empty() => {
                return Err("there is text outside the top element".to_owned());
            }
            Event::Eof => break,
            _ => {}
        }
    }
    match &open[..] {
        [top] if top.len() == 1 => Ok(top.concat()),
        _ => Err("it must have one top element, closed".to_owned()),
    }
}
