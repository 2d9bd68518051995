//! crashlane's memory: one SQLite file that holds payloads, the journal and the ledger.
//!
//! It writes nothing but that file, and its log while it is open.
//! A released migration is never edited; add the next one.

mod attempts;
mod budget;
mod cascades;
mod disk;
mod efforts;
mod file;
mod forget;
mod history;
mod journal;
mod ledger;
mod outbox;
mod payloads;
mod proposals;
mod prune;
mod rollouts;
mod tape;
mod transfer;
pub mod turn;

use std::{
    path::Path,
    sync::{Arc, MutexGuard, PoisonError},
};

use anyhow::{Context, Result, ensure};
use rusqlite::{Connection, ErrorCode, OpenFlags};

use crate::file::Database;

pub use attempts::StoredAttempt;
pub use budget::{Budget, CrashLimit, Purse};
pub use disk::{DiskFull, free_bytes};
pub use efforts::{Effort, Spent, Unfinished};
pub use history::{AttemptRecord, FirstSighting};
pub use journal::Journal;
pub use ledger::{CrashRecord, Progress};
pub use outbox::{CrashRuns, Letter, LetterId, Thread};
pub use proposals::ProposalRecord;
pub use prune::PrunedRows;
pub use tape::{Played, Tape};
pub use transfer::{Entry, Expense};

const MIGRATIONS: &[&str] = &[
    include_str!("migrations/001-initial.sql"),
    include_str!("migrations/002-proposals.sql"),
    include_str!("migrations/003-outbox.sql"),
    include_str!("migrations/004-spending.sql"),
    include_str!("migrations/005-efforts.sql"),
    include_str!("migrations/006-forgotten.sql"),
    include_str!("migrations/007-places.sql"),
    include_str!("migrations/008-rollouts.sql"),
];

#[derive(Clone)]
pub struct Store {
    database: Arc<Database>,
}

impl Store {
    /// Opens the database at `path`, creating or migrating it.
    pub fn open(path: &Path) -> Result<Self> {
        let folder = path.parent().unwrap_or(path);
        let open = || {
            let connection = file::connect(path, OpenFlags::default())?;
            version(&connection)?;
            file::start_log(&connection, folder)?;
            Self::migrated(Database::new(connection, Some(folder)))
        };
        open().map_err(|error| {
            let cannot = format!("cannot open the database {}", path.display());
            match error.downcast_ref().and_then(rusqlite::Error::sqlite_error_code) {
                Some(ErrorCode::NotADatabase | ErrorCode::DatabaseCorrupt) => error.context(format!(
                    "{cannot}; if it is damaged, move it aside: no pull request will be opened twice"
                )),
                _ => error.context(cannot),
            }
        })
    }

    /// The database at `path` as it is at this moment, whatever is written later. Nothing can
    /// change it this way. Drop it soon: a writer that starts meanwhile waits for it.
    pub fn read_only(path: &Path) -> Result<Self> {
        let open = || {
            // Where it may, SQLite must be able to undo a write that a kill cut short.
            let connection = file::connect(path, OpenFlags::SQLITE_OPEN_READ_WRITE)?;
            connection.execute_batch("PRAGMA query_only = TRUE; BEGIN")?;
            ensure!(
                version(&connection)? == MIGRATIONS.len(),
                "an older crashlane wrote it; run `crashlane queue` once to upgrade it"
            );
            Ok(Self { database: Arc::new(Database::new(connection, None)) })
        };
        open().with_context(|| format!("cannot read the database {}", path.display()))
    }

    /// Whether the database at `path` needs no migration. An error means that it cannot be used.
    pub fn is_current(path: &Path) -> Result<bool> {
        let connection = file::connect(path, OpenFlags::SQLITE_OPEN_READ_WRITE);
        let version = connection.and_then(|connection| version(&connection));
        let version = version.with_context(|| format!("cannot read {}", path.display()))?;
        Ok(version == MIGRATIONS.len())
    }

    /// As [`Self::read_only`], but one from an older release is migrated first.
    pub fn upgraded(path: &Path) -> Result<Self> {
        Self::read_only(path).or_else(|_| {
            Self::open(path)?;
            Self::read_only(path)
        })
    }

    /// A store that is gone when dropped, for commands that leave no state.
    pub fn in_memory() -> Result<Self> {
        Self::migrated(Database::new(Connection::open_in_memory()?, None))
    }

    /// Takes the database away from every clone, whose reads and writes fail from now on.
    pub fn seize(&self) -> Result<Self> {
        let connection = std::mem::replace(&mut *self.connection(), Connection::open_in_memory()?);
        let database = Database::new(connection, self.database.folder.as_deref());
        Ok(Self { database: Arc::new(database) })
    }

    fn migrated(database: Database) -> Result<Self> {
        let store = Self { database: Arc::new(database) };
        let mut connection = store.connection();
        if version(&connection)? < MIGRATIONS.len() {
            // The stages of one shell pipeline all open a new database at the same moment, so
            // the version is read again under the write lock.
            let change = connection.transaction()?;
            for migration in &MIGRATIONS[version(&change)?..] {
                change.execute_batch(migration)?;
            }
            change.pragma_update(None, "user_version", i64::try_from(MIGRATIONS.len())?)?;
            change.commit()?;
        }
        drop(connection);
        Ok(store)
    }

    fn connection(&self) -> MutexGuard<'_, Connection> {
        self.database.connection.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

fn version(connection: &Connection) -> Result<usize> {
    let version: u16 = connection.pragma_query_value(None, "user_version", |row| row.get(0))?;
    ensure!(
        usize::from(version) <= MIGRATIONS.len(),
        "a newer crashlane wrote it; it is untouched, so upgrade crashlane to read it"
    );
    Ok(version.into())
}
