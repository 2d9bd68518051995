//! Sentry's frames, and the binaries that its native ones lie in.

use std::collections::{BTreeMap, HashMap};

use crashlane_schema::{Frame, Stack};
use crashlane_trace::apple;
use serde_json::Value;

use super::{either, section, text, values};

const NATIVE: [&str; 5] = ["cocoa", "native", "objc", "swift", "c"];

#[derive(Default)]
pub struct Images<'a> {
    all: &'a [Value],
    by_address: BTreeMap<u64, &'a Value>,
    by_id: HashMap<&'a str, &'a Value>,
    pub mapping_id: Option<String>,
}

impl<'a> Images<'a> {
    pub fn of(json: &'a Value) -> Self {
        let meta = json.get("debug_meta").unwrap_or_else(|| section(json, "debugmeta"));
        let mut images = Self { all: values(&meta["images"]), ..Self::default() };
        for image in images.all {
            images.by_address.extend(address(&image["image_addr"]).map(|start| (start, image)));
            images.by_id.extend(image["debug_id"].as_str().map(|id| (id, image)));
        }
        let mapping = images.all.iter().find(|image| image["type"] == "proguard");
        images.mapping_id = mapping.and_then(|mapping| text(&mapping["uuid"]));
        images
    }

    /// The image that holds the frame's instruction, and how far into it that is.
    fn locate(&self, frame: &Value) -> Option<(&'a Value, u64)> {
        let at = address(either(frame, "instructionAddr", "instruction_addr"))?;
        let mode = either(frame, "addrMode", "addr_mode").as_str();
        if let Some(image) = mode.and_then(|mode| mode.strip_prefix("rel:")) {
            let by_place = || self.all.get(image.parse::<usize>().ok()?);
            return Some((self.by_id.get(image).copied().or_else(by_place)?, at));
        }
        let (start, image) = self.by_address.range(..=at).next_back()?;
        let is_inside = image["image_size"].as_u64().is_none_or(|size| at - start < size);
        is_inside.then_some((image, at - start))
    }
}

/// Of an exception or a thread, the outermost call first.
pub fn frames_of(owner: &Value) -> &[Value] {
    values(&owner["stacktrace"]["frames"])
}

/// `language` is the event's, which a frame may override.
pub fn stack(frames: &[Value], language: &str, images: &Images<'_>) -> Stack {
    apple::stack(&Vec::from_iter(frames.iter().rev().map(|it| frame(it, language, images))))
}

fn frame(json: &Value, language: &str, images: &Images<'_>) -> Frame {
    let language = json["platform"].as_str().unwrap_or(language);
    let known = |value: &Value| value.as_str().and_then(apple::named).map(String::from);
    let (function, class) = (known(&json["function"]), known(&json["module"]));
    let line = either(json, "lineNo", "lineno").as_u64().and_then(|line| line.try_into().ok());
    let frame = Frame {
        file: file(json, language),
        line: line.filter(|&line| line > 0),
        in_app: *either(json, "inApp", "in_app") == true,
        ..Frame::default()
    };
    let has_address = !either(json, "instructionAddr", "instruction_addr").is_null();
    match (class, function) {
        (Some(class), Some(method)) if language == "java" => {
            Frame { symbol: Some(format!("{class}.{method}")), ..frame }
        }
        (_, symbol) if NATIVE.contains(&language) || (has_address && frame.file.is_none()) => {
            let place = images.locate(json);
            let path = place.and_then(|(image, _)| text(either(image, "code_file", "name")));
            let path = text(&json["package"]).or(path);
            Frame {
                symbol,
                library: Some(path.as_deref().map_or("???".to_owned(), last_part)),
                library_id: place.and_then(|(image, _)| image_id(image)),
                offset: place.map(|(_, offset)| offset),
                ..frame
            }
        }
        (_, symbol) => Frame { symbol, ..frame },
    }
}

/// As the platform's own traces name it, so that both are one bug.
fn file(frame: &Value, language: &str) -> Option<String> {
    let full = either(frame, "absPath", "abs_path").as_str();
    let in_dart = full.filter(|path| path.starts_with("package:") || path.starts_with("dart:"));
    let path = frame["filename"].as_str().or(full)?;
    let file = match in_dart {
        Some(path) => path,
        None if language == "javascript" => path.split('?').next()?.trim_start_matches("app:///"),
        None => apple::file_name(path)?,
    };
    apple::named(file).map(String::from)
}

/// For ELF, `debug_id` is the build id cut short and with its bytes swapped.
fn image_id(image: &Value) -> Option<String> {
    let id =
        if image["type"] == "elf" { &image["code_id"] } else { either(image, "debug_id", "uuid") };
    let id = id.as_str()?.replace('-', "").to_ascii_lowercase();
    (id.len() <= 64 && id.bytes().all(|byte| byte.is_ascii_hexdigit())).then_some(id)
}

fn address(value: &Value) -> Option<u64> {
    value.as_u64().or_else(|| u64::from_str_radix(value.as_str()?.strip_prefix("0x")?, 16).ok())
}

fn last_part(path: &str) -> String {
    path.rsplit(['/', '\\']).next().unwrap_or(path).to_owned()
}
