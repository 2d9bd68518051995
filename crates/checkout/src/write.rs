//! Writing blobs and trees as git would, at a cost that does not grow with the repository.

use std::{collections::BTreeMap, fs, io::Write, os::unix::fs::PermissionsExt, path::Path};

use anyhow::{Context, Result};
use flate2::{Compression, write::ZlibEncoder};
use sha2::{Digest, Sha256};

use crate::{
    Repo,
    entries::{Entries, Entry},
};

const FOLDER_MODE: u32 = 0o40000;
const SHA1_DIGITS: usize = 40;

impl Repo {
    /// Writes `tree` anew along `paths`, with each as `entries` has it, and returns the new tree.
    /// No path may lead through a file, or name a folder.
    pub(crate) fn write_tree(
        &self,
        tree: &str,
        paths: &[&str],
        entries: &Entries,
    ) -> Result<String> {
        self.write_folder(Some(tree), "", paths, entries, tree)
    }

    /// `prefix` is the folder's path with its slash. A folder is written after all that it holds.
    fn write_folder(
        &self,
        old: Option<&str>,
        prefix: &str,
        paths: &[&str],
        entries: &Entries,
        root: &str,
    ) -> Result<String> {
        let bytes = old.map(|id| self.object(id)).transpose()?.unwrap_or_default();
        let mut rows = rows(&bytes, root.len() / 2).context("git gave a damaged tree")?;
        let name_of =
            |path: &str| -> String { path[prefix.len()..].split_inclusive('/').take(1).collect() };
        for inside in paths.chunk_by(|a, b| name_of(a) == name_of(b)) {
            let name = name_of(inside[0]);
            let (old, path) = (rows.remove(name.as_bytes()), format!("{prefix}{name}"));
            let entry = match path.strip_suffix('/') {
                Some(folder) if entries.has_folder(folder) => {
                    let old = old.map(|(_, id)| hex::encode(id));
                    let object = self.write_folder(old.as_deref(), &path, inside, entries, root)?;
                    Some(Entry { mode: FOLDER_MODE, object })
                }
                _ => entries.get(&path).cloned(),
            };
            if let Some(Entry { mode, object }) = entry {
                rows.insert(name.into_bytes(), (mode, hex::decode(object)?));
            }
        }
        let mut tree = Vec::new();
        for (name, (mode, id)) in &rows {
            write!(tree, "{mode:o} ")?;
            tree.extend([name.strip_suffix(b"/").unwrap_or(name), b"\0", id].concat());
        }
        self.write_object("tree", &tree, root)
    }

    /// Returns its id, which is of the same hash function as the id `like`.
    pub(crate) fn write_object(&self, kind: &str, content: &[u8], like: &str) -> Result<String> {
        let object = [format!("{kind} {}\0", content.len()).as_bytes(), content].concat();
        let id = match like.len() {
            SHA1_DIGITS => hex::encode(sha1_smol::Sha1::from(&object).digest().bytes()),
            _ => hex::encode(Sha256::digest(&object)),
        };
        let folder = self.memory.object_folder.get_or((), || self.git_path("objects"))?;
        let file = folder.join(&id[..2]).join(&id[2..]);
        if !file.exists() {
            let mut packed = ZlibEncoder::new(Vec::new(), Compression::fast());
            packed.write_all(&object)?;
            write_whole(&file, &packed.finish()?)
                .with_context(|| format!("cannot write {}", file.display()))?;
        }
        self.keep_object(&id, content);
        Ok(id)
    }
}

/// The modes and binary ids in a tree object, by name. A folder's name ends in a slash, which
/// gives git's order.
type Rows = BTreeMap<Vec<u8>, (u32, Vec<u8>)>;

fn rows(mut tree: &[u8], id_bytes: usize) -> Option<Rows> {
    let mut rows = Vec::new();
    while !tree.is_empty() {
        let (space, end) = (memchr::memchr(b' ', tree)?, memchr::memchr(0, tree)?);
        let mut name = tree.get(space + 1..end)?.to_vec();
        let mode = match u32::from_str_radix(str::from_utf8(&tree[..space]).ok()?, 8).ok()? {
            // Early gits stored every permission, which later ones drop when they write.
            mode @ 0o100000..=0o107777 => [0o100644, 0o100755][usize::from(mode & 0o100 != 0)],
            mode => mode,
        };
        name.extend((mode == FOLDER_MODE).then_some(b'/'));
        let (id, rest) = tree[end + 1..].split_at_checked(id_bytes)?;
        rows.push((name, (mode, id.to_vec())));
        tree = rest;
    }
    Some(rows.into_iter().collect())
}

/// The file appears whole or not at all. A leftover is named as git's own, which `git gc` clears.
pub(crate) fn write_whole(file: &Path, bytes: &[u8]) -> Result<()> {
    let folder = file.parent().context("it has no folder")?;
    fs::create_dir_all(folder)?;
    let mut draft = tempfile::Builder::new()
        .prefix("tmp_obj_")
        .permissions(fs::Permissions::from_mode(0o444))
        .tempfile_in(folder)?;
    draft.write_all(bytes)?;
    draft.persist(file)?;
    Ok(())
}
