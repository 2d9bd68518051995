//! Reads and alters what a worker returns, as a worker with its key could.

use std::{fs, io::Read, path::Path};

use aws_lc_rs::{
    aead::{AES_256_GCM, Aad, LessSafeKey, Nonce, UnboundKey},
    hkdf::{HKDF_SHA256, Salt},
};
use flate2::{
    Compression,
    read::{GzDecoder, GzEncoder},
};
use serde_json::Value;

use super::engine::WORK_KEY;

/// A return of one chunk, as a worker's key opens it: its header, its cipher and its content.
pub fn open_return(path: &Path) -> (Vec<u8>, LessSafeKey, Value) {
    let mut header = fs::read(path).unwrap();
    let mut chunk = header.split_off(56);
    let root = Salt::new(HKDF_SHA256, &header).extract(WORK_KEY.1.as_bytes());
    let key = LessSafeKey::new(UnboundKey::from(root.expand(&[&[5]], &AES_256_GCM).unwrap()));
    let plain = key.open_in_place(only_chunk(), Aad::empty(), &mut chunk).unwrap();
    let content = serde_json::from_reader(GzDecoder::new(&plain[..])).unwrap();
    (header, key, content)
}

fn only_chunk() -> Nonce {
    Nonce::assume_unique_for_key([0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 1])
}

pub fn rewrite_return(path: &Path, change: impl FnOnce(&mut Value)) {
    let ((header, key, mut content), mut chunk) = (open_return(path), Vec::new());
    change(&mut content);
    let text = content.to_string();
    GzEncoder::new(text.as_bytes(), Compression::fast()).read_to_end(&mut chunk).unwrap();
    key.seal_in_place_append_tag(only_chunk(), Aad::empty(), &mut chunk).unwrap();
    fs::write(path, [header, chunk].concat()).unwrap();
}

/// Sets `field` of the fix in both payloads that hold it.
pub fn set_fix(returned: &mut Value, field: &str, value: impl Fn(&Value) -> Value) {
    for stage in [1, 2] {
        let fix = &mut returned["payloads"][stage]["patch"]["fix"];
        let place = fix.pointer_mut(field).unwrap();
        *place = value(place);
    }
}
