//! The export's columns, and rows to start from.

use std::sync::atomic::{AtomicU64, Ordering};

use jiff::Timestamp;
use serde_json::{Value, json};

/// A crash of `com.example.shop` 1.2.3 on a Pixel 8, with an event id and installation of its own.
/// `frames` are the app's, innermost first: a symbol, a file and a line.
pub fn crash_row(issue: &str, time: Timestamp, class: &str, frames: &[(&str, &str, u32)]) -> Value {
    let frame = |&(symbol, file, line): &(&str, &str, u32)| json!({ "symbol": symbol, "file": file, "line": line, "owner": "DEVELOPER" });
    let frames: Vec<Value> = frames.iter().map(frame).collect();
    let mut row = session_row(time);
    let id = row.as_object_mut().unwrap().remove("session_id").unwrap();
    let crash = json!({
        "platform": "ANDROID",
        "bundle_identifier": "com.example.shop",
        "event_id": id,
        "installation_uuid": id,
        "error_type": "FATAL",
        "issue_id": issue,
        "blame_frame": frames.first(),
        "exceptions": [{ "type": class, "frames": frames }],
    });
    row.as_object_mut().unwrap().extend(crash.as_object().unwrap().clone());
    row
}

/// A session of the same release on the same device.
pub fn session_row(time: Timestamp) -> Value {
    static ROWS: AtomicU64 = AtomicU64::new(0);
    json!({
        "session_id": format!("row-{:06}", ROWS.fetch_add(1, Ordering::Relaxed)),
        "event_timestamp": time.to_string(),
        "received_timestamp": time.to_string(),
        "application": { "display_version": "1.2.3", "build_version": "456" },
        "device": { "manufacturer": "Google", "model": "Pixel 8" },
        "operating_system": { "name": "Android", "display_version": "15" },
    })
}

/// The `fields` of a crash table, without those about memory, Unity and the like.
pub fn crash_fields() -> Vec<Value> {
    let frame = fields("symbol file library owner line:INTEGER address:INTEGER blamed:BOOLEAN");
    let stack = |names: &str| {
        let own = fields(&format!("title subtitle blamed:BOOLEAN {names}"));
        [own, vec![list("frames", frame.clone())]].concat()
    };
    let breadcrumb = [fields("name"), vec![list("params", fields("key value"))]].concat();
    let records = vec![
        record("user", fields("id name email")),
        record("blame_frame", frame.clone()),
        list("custom_keys", fields("key value")),
        list("logs", fields("timestamp:TIMESTAMP message")),
        list("breadcrumbs", breadcrumb),
        list("exceptions", stack("type exception_message")),
        list("errors", stack("queue_name code:INTEGER")),
        list("threads", stack("crashed:BOOLEAN thread_name queue_name signal_name signal_code")),
    ];
    let plain = fields(
        "platform bundle_identifier event_id is_fatal:BOOLEAN error_type issue_id variant_id \
         issue_title issue_subtitle installation_uuid firebase_session_id",
    );
    [plain, common_fields(), records].concat()
}

pub fn session_fields() -> Vec<Value> {
    [fields("instance_id session_id event_type"), common_fields()].concat()
}

fn common_fields() -> Vec<Value> {
    let records = vec![
        record("application", fields("display_version build_version")),
        record("device", fields("manufacturer model")),
        record("operating_system", fields("name display_version")),
    ];
    [fields("event_timestamp:TIMESTAMP received_timestamp:TIMESTAMP"), records].concat()
}

fn fields(names: &str) -> Vec<Value> {
    let field = |name: &str| {
        let (name, kind) = name.split_once(':').unwrap_or((name, "STRING"));
        json!({ "name": name, "type": kind })
    };
    names.split(' ').map(field).collect()
}

fn record(name: &str, fields: Vec<Value>) -> Value {
    json!({ "name": name, "type": "RECORD", "fields": fields })
}

fn list(name: &str, fields: Vec<Value>) -> Value {
    json!({ "name": name, "type": "RECORD", "mode": "REPEATED", "fields": fields })
}
