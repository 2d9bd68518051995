//! Android's native frames: `#03 pc 0004a214  /system/lib64/libc.so (abort+168) (BuildId: 6ea9)`.
//!
//! Tombstones, ANR dumps, the Play Console and Crashlytics all print them this way.

use std::sync::LazyLock;

use crashlane_schema::Frame;
use regex::Regex;

use crate::{LONGEST_FRAME, paste::regex};

/// The frame on a line, with its number. `in_app` says that its binary came with the app.
pub fn frame(line: &str) -> Option<(u32, Frame)> {
    let line = line.strip_prefix("native:").unwrap_or(line).trim_start();
    let numbered = line.strip_prefix('#').filter(|_| line.len() <= LONGEST_FRAME)?;
    let (index, rest) = numbered.split_once([' ', '\t'])?;
    let rest = rest.trim_start().strip_prefix("pc")?.trim_start();
    let (address, rest) = rest.split_once([' ', '\t']).unwrap_or((rest, ""));
    let offset = u64::from_str_radix(address.trim_start_matches("0x"), 16).ok()?;

    let (rest, build_id) = rest.rsplit_once("(BuildId:").unwrap_or((rest, ""));
    let build_id = build_id.split_once(')').map(|(id, _)| id.trim().to_ascii_lowercase());
    let (path, mut call) = rest.split_at(rest.find('(').unwrap_or(rest.len()));
    while call.starts_with("(offset") || call.starts_with("(deleted)") {
        call = call.split_once(')').map_or("", |(_, rest)| rest.trim_start());
    }
    let path = path.split_whitespace().next().unwrap_or("<unknown>");
    let library = path.rsplit(['/', '!']).next().unwrap_or(path);
    let frame = Frame {
        library: Some(library.to_owned()),
        library_id: build_id.filter(|id| id.bytes().all(|byte| byte.is_ascii_hexdigit())),
        offset: Some(offset),
        in_app: is_installed(path),
        ..function(call.trim_end()).unwrap_or_default()
    };
    Some((index.parse().ok()?, frame))
}

/// `(abort+168)`, or Crashlytics' `(Cart::total() [cart.cpp:12])`.
fn function(call: &str) -> Option<Frame> {
    let call = call.strip_prefix('(')?.strip_suffix(')')?;
    let placed = call.strip_suffix(']').and_then(|call| call.rsplit_once(" ["));
    let placed = placed.and_then(|(call, place)| Some((call, place.rsplit_once(':')?)));
    let (call, place) = placed.map_or((call, None), |(call, place)| (call, Some(place)));
    let symbol = match call.rsplit_once('+') {
        Some((symbol, offset)) if offset.trim().parse::<u64>().is_ok() => symbol.trim_end(),
        _ => call,
    };
    let is_named = !["", "???"].contains(&symbol) && !symbol.starts_with("Missing");
    is_named.then(|| Frame {
        symbol: Some(symbol.to_owned()),
        file: place.and_then(|(path, _)| path.rsplit('/').next()).map(str::to_owned),
        line: place.and_then(|(_, line)| line.parse().ok()),
        ..Frame::default()
    })
}

/// The application id in a line that names a file under `/data/app`.
pub fn installed_package(line: &str) -> Option<&str> {
    let (_, path) = line.split_once("/data/app/")?;
    let folder = path.split('/').find(|folder| !folder.starts_with("~~"))?;
    folder.split_once('-').map(|(package, _)| package).filter(|name| !is_provider(name))
}

/// These are installed as apps, but run inside others.
fn is_provider(path: &str) -> bool {
    let names = ["webview", "com.android.chrome", "trichromelibrary", "com.google.android.gms"];
    names.iter().any(|name| path.contains(name))
}

fn is_installed(path: &str) -> bool {
    if !path.contains('/') {
        return !is_system_library(path);
    }
    let is_data = ["/data/", "/mnt/"].iter().any(|root| path.starts_with(root));
    let folder = path.rsplit_once('/').map_or(path, |(folder, _)| folder);
    is_data && !is_provider(folder) && !path.contains("dalvik-cache") && !path.contains("/misc/")
}

/// For reports that give a binary's name without its folder.
pub fn is_system_library(name: &str) -> bool {
    static SYSTEM: LazyLock<Regex> = LazyLock::new(|| {
        regex(
            r"(?x-u) ^ (?: lib (?: c | m | z | dl | ui | gui | log | base | gsl | ssl | crypto | sqlite
                    | c\+\+ | media | input | sync | ft2 | skia | jnigraphics | sensor | aaudio ) \.so
                | lib (?: art[-.db] | android | utils | cutils | binder | hwbinder | hwui | hidl | EGL
                    | GLES | vulkan | OpenSLES | media(?:ndk|_jni|drm) | stagefright | audioclient
                    | native(?:window|loader|bridge|helper) | openjdk | java(?:core|crypto) | icu
                    | minikin | harfbuzz_ng | llvm | adreno | sigchain | dvm | houdini | ndk_translation
                    | webviewchromium | monochrome | chrome | perfetto | camera_client | unwindstack )
                | (?:android|vendor|vulkan|gralloc|com\.android)\. | app_process | linker | boot[-.]
                | framework | core- | system@ | memfd: | \[ | < )",
        )
    });
    SYSTEM.is_match(name)
}

pub(crate) fn is_library(name: &str) -> bool {
    let starts = ["app_process", "linker", "<anonymous:", "<unknown>", "[", "memfd:"];
    name.ends_with(".so") || holds_java(name) || starts.iter().any(|start| name.starts_with(start))
}

fn holds_java(library: &str) -> bool {
    let endings = [".apk", ".oat", ".odex", ".vdex", ".dex", ".jar", "-cache"];
    endings.iter().any(|ending| library.ends_with(ending)) || library.starts_with("[anon:")
}

/// The unwinder prints Java methods as it prints native ones.
pub(crate) fn is_compiled_java(frame: &Frame) -> bool {
    let is_dotted = |name: &str| name.contains('.') && !name.contains([':', '(']);
    frame.library.as_deref().is_some_and(holds_java)
        && frame.symbol.as_deref().is_some_and(is_dotted)
}

/// The function without the hash that Rust adds to it. None for the machinery of panics and
/// exceptions, which is linked into the app and is the same whatever the bug.
pub(crate) fn written_function(symbol: &str) -> Option<&str> {
    let machinery =
        ["std::", "core::", "_ZNSt", "_ZSt", "__cxa_", "__gnu_cxx", "__cxxabi", "__rust"];
    let is_machinery = machinery.iter().any(|start| symbol.starts_with(start))
        || ["rust_begin_unwind", "rust_panic"].iter().any(|end| symbol.ends_with(end));
    let is_hash = |hash: &str| hash.len() == 16 && u64::from_str_radix(hash, 16).is_ok();
    let hashed = symbol.rsplit_once("::h").filter(|(_, hash)| is_hash(hash));
    (!is_machinery).then_some(hashed.map_or(symbol, |(name, _)| name))
}
