//! The database, carried sealed from night to night. A job works on a copy of its own.

use std::{
    fs::{self, File},
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, ensure};
use crashlane_store::Store;

use super::{
    Exchange,
    seal::{Key, Kind, STATE_KEY, age_mark},
};
use crate::{Config, Scratch, pipeline::DATABASE};

pub struct Carried {
    pub store: Store,
    key: Key,
    exchange: Exchange,
    folder: Scratch,
}

impl Carried {
    pub fn open(config: &Config, key: &Key) -> Result<Self> {
        let exchange = Exchange::of(config);
        let folder = Scratch::within(config.make_state_folder()?)?;
        let database = folder.path().join(DATABASE);
        match newest(&exchange) {
            // Starting afresh would overwrite a state that only lacks its key.
            Some(sealed) => key.open_to(Kind::State, &sealed, &database).context(
                "the state is left as it is; put its key back, or clear the pipeline's caches to start afresh",
            )?,
            None => tracing::warn!("no state was carried over, so this night starts afresh"),
        }
        Ok(Self { store: Store::open(&database)?, key: key.clone(), exchange, folder })
    }

    pub fn save(&self) -> Result<()> {
        save(&self.store, &self.key, self.folder.path(), &self.exchange.state())
    }
}

fn save(store: &Store, key: &Key, folder: &Path, sealed: &Path) -> Result<()> {
    let scratch = Scratch::within(folder)?;
    let copy = scratch.path().join(DATABASE);
    store.copy_to(&copy)?;
    key.seal(Kind::State, File::open(copy)?, sealed)
}

/// A publisher that is run again must not take the state back to the plan's.
fn newest(exchange: &Exchange) -> Option<PathBuf> {
    let files = [exchange.state(), exchange.planned_state()];
    files.into_iter().filter(|file| file.exists()).max_by_key(|file| age_mark(file))
}

/// Makes a pipeline's state this folder's own, for `queue`, `show`, `stats` and `replay`.
pub fn restore(config: &Config, sealed: Option<PathBuf>) -> Result<PathBuf> {
    let key = Key::from_env(STATE_KEY)?;
    let sealed = sealed.unwrap_or_else(|| Exchange::of(config).state());
    let state = config.make_state_folder()?;
    let database = state.join(DATABASE);
    ensure!(!database.exists(), "{} exists already; move it aside first", database.display());
    let scratch = Scratch::within(state)?;
    let plain = scratch.path().join(DATABASE);
    key.open_to(Kind::State, &sealed, &plain)?;
    fs::rename(plain, &database)?;
    Ok(database)
}

/// The other way: this folder's state becomes the pipeline's.
pub fn seal(config: &Config) -> Result<PathBuf> {
    let (key, state) = (Key::from_env(STATE_KEY)?, config.state_folder());
    let (database, sealed) = (state.join(DATABASE), Exchange::of(config).state());
    ensure!(database.exists(), "there is no state here; run `crashlane ci restore` first");
    save(&Store::open(&database)?, &key, &state, &sealed)?;
    Ok(sealed)
}
