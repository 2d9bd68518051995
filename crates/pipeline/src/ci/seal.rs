//! Files that a CI engine stores where others can read and replace them.
//!
//! A fork's pull request can read the default branch's caches, anyone who can see a repository can
//! download its artifacts, and any job can write both. So each file is compressed and then
//! encrypted, in chunks of AES-256-GCM, under a key that is derived for that file alone.

use std::{
    fs::{self, File, Permissions},
    io::{self, BufReader, Read, Seek, Write},
    os::unix::fs::PermissionsExt,
    path::Path,
};

use anyhow::{Context, Result, anyhow, ensure};
use aws_lc_rs::{
    aead::{AES_256_GCM, Aad, LessSafeKey, Nonce, UnboundKey},
    hkdf::{HKDF_SHA256, Salt},
};
use flate2::{
    Compression,
    read::{GzDecoder, GzEncoder},
};
use jiff::Timestamp;
use secrecy::{ExposeSecret, SecretString};
use serde::{Serialize, de::DeserializeOwned};
use tempfile::NamedTempFile;

/// Opens the state and the plan. No worker has it.
pub const STATE_KEY: &str = "CRASHLANE_STATE_KEY";
/// Opens orders, code and returns.
pub const WORK_KEY: &str = "CRASHLANE_WORK_KEY";

const MAGIC: &[u8; 16] = b"crashlane seal 1";
/// The magic, the time in milliseconds, and a salt.
const HEADER_BYTES: usize = 16 + 8 + 32;
const CHUNK_BYTES: usize = 1 << 16;
const MOST_JSON_MIB: u64 = 256;

/// What a file holds. One that was sealed as one kind does not open as another.
#[derive(Clone, Copy)]
pub enum Kind {
    State = 1,
    Plan,
    Order,
    Code,
    Return,
}

#[derive(Clone)]
pub struct Key {
    variable: &'static str,
    secret: SecretString,
}

impl Key {
    pub fn from_env(variable: &'static str) -> Result<Self> {
        let secret = crate::env(variable).filter(|secret| secret.len() >= 32).with_context(|| {
            format!("{variable} is unset or too short; set it to the output of `openssl rand -hex 32`")
        })?;
        Ok(Self { variable, secret: secret.into() })
    }

    /// The keys of the state and of the work.
    pub fn both() -> Result<(Self, Self)> {
        let (state, work) = (Self::from_env(STATE_KEY)?, Self::from_env(WORK_KEY)?);
        ensure!(
            state.secret.expose_secret() != work.secret.expose_secret(),
            "{WORK_KEY} is the same as {STATE_KEY}, which no worker may have; give it another value"
        );
        Ok((state, work))
    }

    /// Replaces `path` in one step, so that a job that is killed leaves a whole file.
    pub fn seal(&self, kind: Kind, content: impl Read, path: &Path) -> Result<()> {
        let write = || {
            let folder = path.parent().context("it is in no folder")?;
            fs::create_dir_all(folder)?;
            let mut header = [0; HEADER_BYTES];
            header[..16].copy_from_slice(MAGIC);
            header[16..24].copy_from_slice(&Timestamp::now().as_millisecond().to_be_bytes());
            aws_lc_rs::rand::fill(&mut header[24..])?;
            let (key, mut file) = (self.derive(kind, &header)?, NamedTempFile::new_in(folder)?);
            file.write_all(&header)?;
            let content = GzEncoder::new(content, Compression::fast());
            each_chunk(content, CHUNK_BYTES, |nonce, chunk| {
                key.seal_in_place_append_tag(nonce, Aad::empty(), chunk)?;
                Ok(file.write_all(chunk)?)
            })?;
            // The next job may run as another user than the engine that unpacks it.
            file.as_file().set_permissions(Permissions::from_mode(0o644))?;
            file.persist(path)?;
            anyhow::Ok(())
        };
        write().with_context(|| format!("cannot write {}", path.display()))
    }

    /// Gives nothing until the whole file has been found genuine.
    pub fn open(&self, kind: Kind, path: &Path) -> Result<impl Read + use<>> {
        let read = || {
            let (header, file) = read_header(path)?;
            let (key, mut plain) = (self.derive(kind, &header)?, tempfile::tempfile()?);
            each_chunk(file, CHUNK_BYTES + AES_256_GCM.tag_len(), |nonce, chunk| {
                let opened = key.open_in_place(nonce, Aad::empty(), chunk).map_err(|_| {
                    anyhow!("it is damaged, or was sealed with another {}", self.variable)
                })?;
                Ok(plain.write_all(opened)?)
            })?;
            plain.rewind()?;
            anyhow::Ok(GzDecoder::new(plain))
        };
        read().with_context(|| format!("cannot open {}", path.display()))
    }

    pub fn open_to(&self, kind: Kind, path: &Path, plain: &Path) -> Result<()> {
        io::copy(&mut self.open(kind, path)?, &mut File::create(plain)?)?;
        Ok(())
    }

    pub fn seal_json(&self, kind: Kind, content: &impl Serialize, path: &Path) -> Result<()> {
        self.seal(kind, &serde_json::to_vec(content)?[..], path)
    }

    pub fn open_json<T: DeserializeOwned>(&self, kind: Kind, path: &Path) -> Result<T> {
        let (most, mut json) = (MOST_JSON_MIB << 20, Vec::new());
        let too_large = || format!("{} holds more than {MOST_JSON_MIB} MiB", path.display());
        ensure!(fs::metadata(path).map_or(0, |file| file.len()) <= most, too_large());
        let length = self.open(kind, path)?.take(most + 1).read_to_end(&mut json)?;
        ensure!(length as u64 <= most, too_large());
        // serde's own message could quote text that has not been scrubbed.
        serde_json::from_slice(&json).map_err(|_| {
            anyhow!(
                "{} is not as this crashlane writes it; use one release in every job",
                path.display()
            )
        })
    }

    fn derive(&self, kind: Kind, header: &[u8]) -> Result<LessSafeKey> {
        let root = Salt::new(HKDF_SHA256, header).extract(self.secret.expose_secret().as_bytes());
        let purpose = [kind as u8];
        Ok(LessSafeKey::new(UnboundKey::from(root.expand(&[&purpose], &AES_256_GCM)?)))
    }
}

/// Sorts files by when they say that they were sealed, which opening them confirms.
pub fn age_mark(path: &Path) -> Option<[u8; HEADER_BYTES]> {
    read_header(path).ok().map(|(header, _)| header)
}

fn read_header(path: &Path) -> Result<([u8; HEADER_BYTES], impl Read + use<>)> {
    let (mut header, mut file) = ([0; HEADER_BYTES], BufReader::new(File::open(path)?));
    let is_sealed = file.read_exact(&mut header).is_ok() && header.starts_with(MAGIC);
    ensure!(is_sealed, "crashlane did not write it");
    Ok((header, file))
}

/// The last chunk is short, even empty, and its nonce says so. No file can then be cut short unseen.
fn each_chunk(
    mut from: impl Read,
    size: usize,
    mut handle: impl FnMut(Nonce, &mut Vec<u8>) -> Result<()>,
) -> Result<()> {
    let mut chunk = Vec::new();
    for number in 0u64.. {
        chunk.clear();
        let is_last = (&mut from).take(size as u64).read_to_end(&mut chunk)? < size;
        let mut nonce = [0; 12];
        nonce[..8].copy_from_slice(&number.to_be_bytes());
        nonce[11] = is_last.into();
        handle(Nonce::assume_unique_for_key(nonce), &mut chunk)?;
        if is_last {
            break;
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn key(secret: &str) -> Key {
        Key { variable: WORK_KEY, secret: secret.into() }
    }

    #[test]
    fn a_file_opens_only_whole_with_its_own_key_and_kind() -> Result<()> {
        let folder = tempfile::tempdir()?;
        let path = folder.path().join("sealed");
        let open = |key: Key, kind| {
            let mut content = Vec::new();
            key.open(kind, &path)?.read_to_end(&mut content)?;
            anyhow::Ok(content)
        };
        for size in [0, 1, 3 * CHUNK_BYTES] {
            let mut content = vec![0; size];
            aws_lc_rs::rand::fill(&mut content)?;
            key("one").seal(Kind::Order, &content[..], &path)?;
            assert_eq!(open(key("one"), Kind::Order)?, content);
        }
        assert!(open(key("two"), Kind::Order).is_err());
        assert!(open(key("one"), Kind::Return).is_err());

        let (whole, chunk) = (fs::read(&path)?, CHUNK_BYTES + 16);
        let flipped = |at: usize| [&whole[..at], &[!whole[at]], &whole[at + 1..]].concat();
        let cuts = [0, 20, HEADER_BYTES, HEADER_BYTES + chunk, whole.len() - 1];
        let flips = [0, 20, 40, HEADER_BYTES, whole.len() - 1];
        for damaged in cuts.map(|at| whole[..at].to_vec()).into_iter().chain(flips.map(flipped)) {
            fs::write(&path, damaged)?;
            assert!(key("one").open(Kind::Order, &path).is_err());
        }
        Ok(())
    }
}
