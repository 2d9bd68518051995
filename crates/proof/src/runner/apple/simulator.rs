//! Apple's platforms, and the choice of a simulator among those that `simctl` lists.

use std::collections::BTreeMap;

use serde::Deserialize;

use super::json_in;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Platform {
    Ios,
    TvOs,
    WatchOs,
    VisionOs,
    MacOs,
}

#[derive(Deserialize)]
struct Listing {
    /// By runtime, such as `com.apple.CoreSimulator.SimRuntime.iOS-18-1`.
    devices: BTreeMap<String, Vec<Device>>,
}

#[derive(Deserialize)]
struct Device {
    name: String,
    udid: String,
}

impl Platform {
    pub const SIMULATED: [Self; 4] = [Self::Ios, Self::TvOs, Self::WatchOs, Self::VisionOs];

    pub fn name(self) -> &'static str {
        match self {
            Self::Ios => "iOS",
            Self::TvOs => "tvOS",
            Self::WatchOs => "watchOS",
            Self::VisionOs => "visionOS",
            Self::MacOs => "macOS",
        }
    }

    /// By a build setting such as `iphoneos iphonesimulator`.
    pub fn of_sdks(sdks: &str) -> Option<Self> {
        let known = [
            ("iphone", Self::Ios),
            ("macosx", Self::MacOs),
            ("appletv", Self::TvOs),
            ("watch", Self::WatchOs),
            ("xr", Self::VisionOs),
        ];
        known.into_iter().find(|(sdk, _)| sdks.contains(sdk)).map(|(_, platform)| platform)
    }

    /// The id of a simulator with the newest system, from `simctl list devices available --json`.
    pub fn simulator_in(self, listing: &str) -> Option<String> {
        let system = if self == Self::VisionOs { "xrOS" } else { self.name() };
        let mut devices = Vec::new();
        for (runtime, listed) in json_in::<Listing>(listing).ok()?.devices {
            let Some((_, version)) = runtime.split_once(&format!(".{system}-")) else { continue };
            let version: Vec<u32> = version.split('-').filter_map(|it| it.parse().ok()).collect();
            devices.extend(listed.into_iter().map(|device| {
                (version.clone(), device.name.starts_with("iPhone"), device.name, device.udid)
            }));
        }
        devices.into_iter().max().map(|(.., id)| id)
    }
}
