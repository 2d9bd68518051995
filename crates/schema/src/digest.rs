use serde::Serialize;
use sha2::{Digest, Sha256};

/// The SHA-256 of a value's JSON, in hex, whatever the order of its keys.
pub fn digest(value: &impl Serialize) -> String {
    let mut json = serde_json::to_value(value).expect("digested values have string keys");
    json.sort_all_objects();
    let hash = Sha256::digest(json.to_string());
    hash.iter().map(|byte| format!("{byte:02x}")).collect()
}
