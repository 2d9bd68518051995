//! A Sentry event, as its web API gives it (camelCase, with `entries`) or as SDKs send it and its
//! "JSON" link shows it (snake_case).

mod frames;

use std::collections::HashSet;

use crashlane_schema::{CrashKind, Platform, Release, Stack};
use crashlane_trace::{MAX_CAUSES, MAX_FRAMES, TooLarge};
use jiff::Timestamp;
use serde_json::Value;

use self::frames::{Images, frames_of};
use crate::event::{Details, Event};

pub(super) fn events(json: &super::Json<'_>) -> Result<Vec<Event>, TooLarge> {
    Ok(Vec::from_iter(event(json.value)?))
}

/// None if it is no Sentry event, or one with neither an exception nor a crashed thread.
pub fn event(json: &Value) -> Result<Option<Event>, TooLarge> {
    let (exceptions, threads) = (causes(json), values(section(json, "threads")));
    if exceptions.len() > MAX_CAUSES {
        return Err(TooLarge::Causes);
    }
    let crashed = threads.iter().find(|thread| thread["crashed"] == true);
    let thread_of = |exception: &Value| {
        with_id(threads, either(exception, "threadId", "thread_id")).or(crashed)
    };
    // What was thrown, the thread it was thrown on, and whichever of them has the frames.
    let mut parts: Vec<(&Value, Option<&Value>, &[Value])> = Vec::new();
    for exception in &exceptions {
        let (thread, own) = (thread_of(exception), frames_of(exception));
        // A thread shows where the outermost exception was thrown, and none of its causes.
        let fallback = thread.filter(|_| own.is_empty() && parts.is_empty());
        parts.push((exception, thread, fallback.map_or(own, frames_of)));
    }
    let is_sentry = ["event_id", "eventID", "platform"].iter().any(|key| json[key].is_string());
    if parts.is_empty() {
        parts.extend(crashed.map(|thread| (&Value::Null, Some(thread), frames_of(thread))));
    }
    let Some(&(_, thread, _)) = parts.first().filter(|_| is_sentry) else { return Ok(None) };
    let holder = thread.and_then(|thread| lock_holder(thread, threads));
    let frames: usize = parts.iter().map(|(.., frames)| frames.len()).sum();
    if frames + holder.map_or(0, |holder| frames_of(holder).len()) > MAX_FRAMES {
        return Err(TooLarge::Frames);
    }

    let (images, language) = (Images::of(json), json["platform"].as_str().unwrap_or_default());
    let stack = |(exception, thread, frames): (&Value, Option<&Value>, &[Value])| {
        let stack = frames::stack(frames, language, &images);
        Stack {
            thread: thread.and_then(|thread| text(&thread["name"])),
            exception_type: exception_type(exception, language),
            message: stack.message.clone().or(text(&exception["value"])),
            ..stack
        }
    };
    let stacks: Vec<Stack> = parts.into_iter().map(stack).collect();
    let details = Details {
        mapping_id: images.mapping_id.clone(),
        lock_holder: holder.map(|holder| stack((&Value::Null, Some(holder), frames_of(holder)))),
        ..details(json)
    };
    let platform = platform(json, &stacks);
    Ok(Some(Event { kind: kind(json, &exceptions, &stacks, platform), platform, stacks, details }))
}

/// The outermost first, without those that Java suppressed or their causes.
fn causes(json: &Value) -> Vec<&Value> {
    let mut suppressed = HashSet::new();
    let is_cause = |exception: &&Value| {
        let mechanism = &exception["mechanism"];
        let is_suppressed = mechanism["type"] == "suppressed"
            || mechanism["parent_id"].as_u64().is_some_and(|id| suppressed.contains(&id));
        suppressed.extend(mechanism["exception_id"].as_u64().filter(|_| is_suppressed));
        !is_suppressed && (exception["type"].is_string() || !frames_of(exception).is_empty())
    };
    values(section(json, "exception")).iter().rev().filter(is_cause).collect()
}

fn with_id<'a>(threads: &'a [Value], id: &Value) -> Option<&'a Value> {
    let id = text(id)?;
    threads.iter().find(|thread| text(&thread["id"]).as_ref() == Some(&id))
}

/// Among a thread's locks, one that it waits for names its owner.
fn lock_holder<'a>(thread: &Value, threads: &'a [Value]) -> Option<&'a Value> {
    let locks = either(thread, "heldLocks", "held_locks").as_object()?.values();
    let mut owners = locks.map(|lock| &lock["thread_id"]);
    with_id(threads, owners.find(|id| !id.is_null() && text(id) != text(&thread["id"]))?)
}

fn exception_type(exception: &Value, language: &str) -> Option<String> {
    let name = text(&exception["type"])?;
    let package = text(&exception["module"]).filter(|_| language == "java" && !name.contains('.'));
    Some(package.map_or(name.clone(), |package| format!("{package}.{name}")))
}

/// The kind that an exception's type or mechanism names, if it is a stall of the main thread.
pub fn stall(name: &str) -> Option<CrashKind> {
    if name.ends_with("ApplicationNotResponding") || ["ANR", "AppExitInfo"].contains(&name) {
        return Some(CrashKind::Anr);
    }
    let is_hang = name.contains("App Hang") || ["AppHang", "MXHangDiagnostic"].contains(&name);
    is_hang.then_some(CrashKind::Hang)
}

fn kind(json: &Value, exceptions: &[&Value], stacks: &[Stack], platform: Platform) -> CrashKind {
    let mechanisms = || exceptions.iter().map(|exception| &exception["mechanism"]);
    let types = || stacks.iter().filter_map(|stack| stack.exception_type.as_deref());
    let mut names = types().chain(mechanisms().filter_map(|mechanism| mechanism["type"].as_str()));
    if let Some(stall) = names.find_map(stall) {
        return stall;
    }
    let level = json["level"].as_str().or(tag(json, "level"));
    let handled = mechanisms().find_map(|mechanism| mechanism["handled"].as_bool());
    match types().next_back() {
        _ if handled.unwrap_or(level != Some("fatal")) => CrashKind::Nonfatal,
        Some("java.lang.OutOfMemoryError" | "OutOfMemory" | "WatchdogTermination") => {
            CrashKind::Oom
        }
        _ if json["platform"] == "native" && platform == Platform::Android => CrashKind::Native,
        _ => CrashKind::Crash,
    }
}

fn platform(json: &Value, stacks: &[Stack]) -> Platform {
    let system = json["contexts"]["os"]["name"].as_str().unwrap_or_default();
    let sdk = json["sdk"]["name"].as_str().unwrap_or_default();
    let frames = stacks.iter().flat_map(|stack| &stack.frames);
    let mut symbols = frames.filter_map(|frame| frame.symbol.as_deref());
    match json["platform"].as_str().unwrap_or_default() {
        "javascript" => Platform::ReactNative,
        "dart" => Platform::Flutter,
        "other" if sdk.starts_with("sentry.dart") => Platform::Flutter,
        _ if ["macOS", "Mac OS X"].contains(&system) && json["platform"] != "java" => {
            Platform::Macos
        }
        "cocoa" | "objc" | "swift" => Platform::Ios,
        _ if ["iOS", "iPadOS"].contains(&system) => Platform::Ios,
        "native" => Platform::Android,
        _ if system == "Android" || sdk.contains("android") => Platform::Android,
        _ if symbols.any(|symbol| symbol.starts_with("android.")) => Platform::Android,
        _ => Platform::Jvm,
    }
}

fn details(json: &Value) -> Details {
    let (app, system) = (&json["contexts"]["app"], &json["contexts"]["os"]);
    let named = json["release"].as_str().or(json["release"]["version"].as_str());
    let built = text(&app["app_version"])
        .map(|version| Release { version, build: text(&app["app_build"]) });
    let system = text(&system["name"]).zip(text(&system["version"]));
    let extra = either(json, "extra", "context").as_object().into_iter().flatten();
    let keys = tags(json).chain(extra.map(|(key, value)| (key.as_str(), value)));
    Details {
        application: text(&app["app_identifier"]),
        release: built.or_else(|| release(named.or(tag(json, "release"))?)),
        revision: named.or(tag(json, "release")).and_then(crate::stamp::in_text),
        issue: text(&json["groupID"]),
        session: text(either(json, "eventID", "event_id")),
        user: ["id", "email", "username"].iter().find_map(|key| text(&json["user"][key])),
        time: time(either(json, "dateCreated", "timestamp")),
        // The device's `name` is what its owner called it.
        device: text(&json["contexts"]["device"]["model"]),
        system: system.map(|(name, version)| format!("{name} {version}")),
        custom_keys: keys.filter_map(|(key, value)| Some((key.into(), text(value)?))).collect(),
        breadcrumbs: values(section(json, "breadcrumbs")).iter().map(breadcrumb).collect(),
        ..Details::default()
    }
}

fn breadcrumb(crumb: &Value) -> String {
    let data = crumb["data"].as_object().into_iter().flatten();
    let data = data.filter_map(|(key, value)| Some(format!("{key}={}", text(value)?)));
    let words = ["category", "message"].into_iter().filter_map(|key| text(&crumb[key]));
    words.chain(data).collect::<Vec<_>>().join(" ")
}

/// `com.shop@2.4.1+310`. A release may be called anything, such as a commit, which is no version.
pub fn release(name: &str) -> Option<Release> {
    let name = name.rsplit('@').next()?;
    let (version, build) = name.split_once('+').map_or((name, None), |(a, b)| (a, Some(b)));
    let is_version =
        version.trim_start_matches('v').split(['.', '-']).next()?.parse::<u32>().is_ok();
    is_version.then(|| Release { version: version.to_owned(), build: build.map(String::from) })
}

/// RFC 3339, in UTC if it names no offset, or seconds since 1970.
pub fn time(value: &Value) -> Option<Timestamp> {
    match value {
        Value::String(text) => text.parse().or_else(|_| format!("{text}Z").parse()).ok(),
        _ => Timestamp::from_millisecond((value.as_f64()? * 1000.0) as i64).ok(),
    }
}

pub fn tag<'a>(event: &'a Value, key: &str) -> Option<&'a str> {
    tags(event).find(|(name, _)| *name == key)?.1.as_str()
}

/// SDKs send a map, the "JSON" link has pairs, and the API has `{key, value}`.
fn tags(event: &Value) -> impl Iterator<Item = (&str, &Value)> {
    let mapped = event["tags"].as_object().into_iter().flatten();
    let listed = values(&event["tags"]).iter().filter_map(|tag| match tag {
        Value::Array(_) => Some((tag[0].as_str()?, &tag[1])),
        _ => Some((tag["key"].as_str()?, &tag["value"])),
    });
    mapped.map(|(key, value)| (key.as_str(), value)).chain(listed)
}

fn section<'a>(json: &'a Value, name: &str) -> &'a Value {
    let entry = values(&json["entries"]).iter().find(|entry| entry["type"] == name);
    entry.map_or(&json[name], |entry| &entry["data"])
}

/// A list stands alone or under `values`.
fn values(list: &Value) -> &[Value] {
    list.as_array().or(list["values"].as_array()).map_or(&[], Vec::as_slice)
}

fn either<'a>(json: &'a Value, one: &str, other: &str) -> &'a Value {
    if json[one].is_null() { &json[other] } else { &json[one] }
}

/// Of a scalar only: a container may be too deep to print or compare.
fn text(value: &Value) -> Option<String> {
    match value {
        Value::Null | Value::Array(_) | Value::Object(_) => None,
        Value::String(text) => Some(text.clone()).filter(|text| !text.is_empty()),
        _ => Some(value.to_string()),
    }
}
