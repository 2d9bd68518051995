//! The binaries that a process had loaded: where each lay, and which are the app's.

use std::{collections::HashMap, sync::LazyLock};

use crashlane_schema::Frame;
use crashlane_trace::apple::{Call, UNKNOWN_LIBRARY};
use regex::Regex;

use crate::regex;

#[derive(Default)]
pub(super) struct Binaries {
    pub images: Vec<Image>,
    /// The names under which frames may show the process's own binary.
    pub own: Vec<String>,
    /// That binary's path.
    pub path: String,
}

#[derive(Default)]
pub(super) struct Image {
    pub name: String,
    pub id: Option<String>,
    pub base: u64,
    /// Zero where the report leaves it out.
    pub size: u64,
    pub path: String,
}

impl Image {
    /// An entry of a crash log's `Binary Images`, or of the `Images` of Swift's backtracer.
    pub fn parse(entry: &str) -> Option<Self> {
        static ENTRY: LazyLock<Regex> = LazyLock::new(|| {
            regex(
                r"(?x) ^ 0x(?<base>[0-9a-fA-F]+) \s* [-–] \s* 0x(?<end>[0-9a-fA-F]+) \s+
                (?: (?<build>[0-9a-f]{32,40}) \s+ )? \+? (?<name>[^<(/]+?)
                (?: \s+ (?:arm\w*|x86\w*|i386) )? \s* (?: \([^<]*\) \s* )?
                (?: <(?<id>[0-9a-fA-F-]+)> \s* )? (?<path>/.*|\?\?\?)? $",
            )
        });
        let parts = ENTRY.captures(entry)?;
        let number = |name| u64::from_str_radix(&parts[name], 16).ok();
        let (base, end) = (number("base").filter(|&base| base > 0)?, number("end")?);
        Some(Self {
            name: parts["name"].to_owned(),
            id: parts.name("id").or(parts.name("build")).and_then(|id| library_id(id.as_str())),
            base,
            size: end.checked_sub(base)? + 1,
            path: parts.name("path").map_or("", |path| path.as_str()).to_owned(),
        })
    }
}

/// A UUID as [`Frame::library_id`] has it.
pub(super) fn library_id(uuid: &str) -> Option<String> {
    let id = uuid.replace('-', "").to_ascii_lowercase();
    let is_id = (32..=40).contains(&id.len()) && id.bytes().all(|byte| byte.is_ascii_hexdigit());
    (is_id && id.contains(|digit| digit != '0')).then_some(id)
}

impl Binaries {
    pub fn is_simulated(&self) -> bool {
        let mut paths = self.images.iter().map(|image| &image.path).chain([&self.path]);
        paths.any(|path| path.contains("/CoreSimulator/") || path.contains(".simruntime/"))
    }

    /// Gives each frame its binary's name, id and offset, and marks the app's as a hint.
    pub fn complete(&mut self, calls: Vec<Call>) -> Vec<Frame> {
        self.images.sort_by_key(|image| image.base);
        let by_name: HashMap<&str, &Image> =
            self.images.iter().map(|image| (image.name.as_str(), image)).collect();
        let complete = |Call { mut frame, address }| {
            let printed = frame.library.take().unwrap_or(UNKNOWN_LIBRARY.to_owned());
            let at_address = address.and_then(|address| self.holding(address));
            let image = at_address.or(by_name.get(printed.as_str()).copied());
            // The column is narrow, and a longer name loses its start or end.
            let is_partial = printed == UNKNOWN_LIBRARY || printed.contains("...");
            let name = image.filter(|_| is_partial).map_or(printed, |image| image.name.clone());
            if let Some(image) = image {
                let placed = address.filter(|_| at_address.is_some() || image.size == 0);
                let offset = placed.and_then(|address| address.checked_sub(image.base));
                frame.offset = offset.filter(|_| image.base > 0).or(frame.offset);
                frame.library_id = image.id.clone().or(frame.library_id);
            }
            frame.in_app |= self.own.contains(&name)
                // Xcode moves a debug build's code out of its executable.
                || name.ends_with(".debug.dylib")
                || image.is_some_and(|image| self.ships(&image.path));
            Frame { library: Some(name), ..frame }
        };
        calls.into_iter().map(complete).collect()
    }

    fn holding(&self, address: u64) -> Option<&Image> {
        let below = self.images.partition_point(|image| image.base <= address);
        self.images[..below].last().filter(|image| address - image.base < image.size)
    }

    /// Whether the binary at `path` came with the app.
    fn ships(&self, path: &str) -> bool {
        let (folder, file) = path.rsplit_once('/').unwrap_or_default();
        // Apps for older systems carry Swift's runtime, and tests run from within Xcode's bundle.
        let is_apples = file.starts_with("libswift")
            || ["/System/", "/usr/"].iter().any(|root| path.starts_with(root))
            || [".platform/", ".simruntime/"].iter().any(|part| path.contains(part));
        // Only the bundle's name is compared, since reports hide or respell the folders above it.
        let is_beside = match self.path.split('/').find(|name| name.ends_with(".app")) {
            Some(bundle) => folder.split('/').any(|name| name == bundle),
            None => self.path.rsplit_once('/').is_some_and(|(home, _)| folder.starts_with(home)),
        };
        !is_apples && !folder.is_empty() && (is_beside || path.contains("/Build/Products/"))
    }

    /// Takes note of a binary that has `main`, or whose caller is the loader's `start`.
    pub fn entered_at(&mut self, library: &str) {
        // A tail call leaves no frame for `main`, and an extension has none of its own.
        let is_apples = ["lib", "com.apple.", "UIKit", "SwiftUI"]
            .iter()
            .any(|start| library.starts_with(start))
            || ["AppKit", "Foundation", "dyld", UNKNOWN_LIBRARY].contains(&library);
        if !is_apples && self.own.is_empty() {
            self.own.push(library.to_owned());
        }
    }
}
