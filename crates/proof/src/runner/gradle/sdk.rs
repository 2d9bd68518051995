//! The Android SDK: finding one, and knowing its stand-in classes when they throw.

use std::{
    env, fs,
    path::{Path, PathBuf},
};

use crashlane_schema::Stack;

use super::script::pattern;
use crate::toolchain::Toolchain;

const VARIABLES: [&str; 2] = ["ANDROID_HOME", "ANDROID_SDK_ROOT"];
const IN_HOME: [&str; 2] = ["Android/Sdk", "Library/Android/sdk"];
const IN_SYSTEM: [&str; 2] = ["/usr/lib/android-sdk", "/opt/android-sdk"];
/// Only these are mounted, since people also keep signing keys in that folder.
const PARTS: &[&str] = &[
    "add-ons",
    "build-tools",
    "cmake",
    "cmdline-tools",
    "extras",
    "licenses",
    "ndk",
    "ndk-bundle",
    "platform-tools",
    "platforms",
    "tools",
];

/// Adds this machine's SDK to `toolchain`, and says whether there is one. `build` is the build's
/// folder in the team's own checkout, where Android Studio leaves `local.properties`.
pub fn equip(toolchain: &mut Toolchain, build: Option<PathBuf>) -> bool {
    let set = VARIABLES.iter().filter_map(|name| toolchain.env.get(*name)).map(PathBuf::from);
    let named = build.and_then(|build| {
        let properties = fs::read(build.join("local.properties")).ok()?;
        Some(build.join(sdk_dir(&String::from_utf8_lossy(&properties))?))
    });
    let in_home =
        env::home_dir().into_iter().flat_map(|home| IN_HOME.map(|folder| home.join(folder)));
    let candidates = set
        .chain(named)
        .chain(toolchain.readable.clone())
        .chain(in_home)
        .chain(IN_SYSTEM.map(PathBuf::from));
    let Some(sdk) =
        candidates.filter_map(|folder| folder.canonicalize().ok()).find(|folder| is_sdk(folder))
    else {
        return false;
    };
    if !toolchain.readable.contains(&sdk) {
        toolchain
            .readable
            .extend(PARTS.iter().map(|part| sdk.join(part)).filter(|part| part.is_dir()));
    }
    // The Android plugin refuses two variables that disagree.
    toolchain.env.extend(VARIABLES.map(|name| (name.to_owned(), sdk.clone().into())));
    true
}

fn sdk_dir(properties: &str) -> Option<String> {
    let line =
        pattern!(r"(?mR)^[\s\u{feff}]*sdk\.dir[ \t]*[=:](.*)").captures_iter(properties).last()?;
    Some(pattern!(r"\\(.)").replace_all(line[1].trim(), "$1").into_owned())
}

fn is_sdk(folder: &Path) -> bool {
    let mut platforms = fs::read_dir(folder.join("platforms")).into_iter().flatten().flatten();
    platforms.any(|platform| platform.path().join("android.jar").is_file())
}

/// Why `stacks` show nothing about the app, if the SDK's stand-ins threw one of them.
/// It finishes the sentence "It should throw this, but …".
pub fn unmocked(stacks: &[Stack]) -> Option<String> {
    let is_runtime =
        |stack: &&Stack| stack.exception_type.as_deref() == Some("java.lang.RuntimeException");
    let mut messages =
        stacks.iter().filter(is_runtime).filter_map(|stack| stack.message.as_deref());
    let stub = pattern!(r"^(?:Method \S+ in \S+ not mocked|Stub!)");
    let message = messages.find_map(|message| stub.find(message))?.as_str();
    Some(format!(
        "it called Android itself, whose methods all throw in a plain unit test ({message}). That is \
         not the crash: run the test with Robolectric if the module has it, or keep it clear of that call"
    ))
}
