//! crashlane's memory: one SQLite file that holds payloads, the journal and the ledger.
//!
//! It touches nothing but that file. A released migration is never edited; add the next one.

mod attempts;
mod budget;
mod efforts;
mod history;
mod journal;
mod ledger;
mod outbox;
mod payloads;
mod proposals;
mod tape;

use std::{
    path::Path,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use anyhow::{Context, Result, ensure};
use rusqlite::{Connection, OpenFlags, TransactionBehavior};

pub use attempts::StoredAttempt;
pub use budget::{Budget, CrashLimit, Purse};
pub use efforts::{Effort, Spent, Unfinished};
pub use history::{AttemptRecord, FirstSighting};
pub use journal::Journal;
pub use ledger::{CrashRecord, Progress};
pub use outbox::{CrashRuns, Letter, LetterId, Thread};
pub use proposals::ProposalRecord;
pub use tape::{Played, Tape};

const MIGRATIONS: &[&str] = &[
    include_str!("migrations/001-initial.sql"),
    include_str!("migrations/002-proposals.sql"),
    include_str!("migrations/003-outbox.sql"),
    include_str!("migrations/004-spending.sql"),
    include_str!("migrations/005-efforts.sql"),
];

#[derive(Clone)]
pub struct Store {
    connection: Arc<Mutex<Connection>>,
}

impl Store {
    /// Opens the database at `path`, creating or migrating it.
    pub fn open(path: &Path) -> Result<Self> {
        let opened = Connection::open(path).map_err(Into::into).and_then(Self::prepare);
        opened.with_context(|| format!("cannot open the database {}; if it is damaged, move it aside: no pull request will be opened twice", path.display()))
    }

    /// Opens the database at `path` so that nothing can change it.
    pub fn read_only(path: &Path) -> Result<Self> {
        let open = || {
            let connection = Connection::open_with_flags(path, OpenFlags::SQLITE_OPEN_READ_ONLY)?;
            ensure!(
                version(&connection)? == MIGRATIONS.len(),
                "an older crashlane wrote it; run `crashlane queue` once to upgrade it"
            );
            Self::prepare(connection)
        };
        open().with_context(|| format!("cannot read the database {}", path.display()))
    }

    /// A store that is gone when dropped, for commands that leave no state.
    pub fn in_memory() -> Result<Self> {
        Self::prepare(Connection::open_in_memory()?)
    }

    fn prepare(mut connection: Connection) -> Result<Self> {
        connection.busy_timeout(Duration::from_secs(30))?;
        if version(&connection)? < MIGRATIONS.len() {
            // The stages of one shell pipeline all open a new database at the same moment, so
            // the version is read again under the write lock.
            let change = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
            for migration in &MIGRATIONS[version(&change)?..] {
                change.execute_batch(migration)?;
            }
            change.pragma_update(None, "user_version", i64::try_from(MIGRATIONS.len())?)?;
            change.commit()?;
        }
        Ok(Self { connection: Arc::new(Mutex::new(connection)) })
    }

    fn connection(&self) -> MutexGuard<'_, Connection> {
        self.connection.lock().unwrap_or_else(PoisonError::into_inner)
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
