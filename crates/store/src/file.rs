//! How the database lies on disk.
//!
//! At rest it is one plain file, which can be copied alone and read in a read-only folder. While
//! anything writes, it has a write-ahead log, so that readers and the writer never wait for each
//! other. The last writer to leave folds the log back in.

use std::{
    path::{Path, PathBuf},
    sync::{Mutex, OnceLock, PoisonError},
    thread,
    time::{Duration, Instant},
};

use anyhow::Result;
use rusqlite::{Connection, ErrorCode, OpenFlags, TransactionBehavior, config::DbConfig};

use crate::{DiskFull, disk};

const PATIENCE: Duration = Duration::from_secs(30);

pub(crate) struct Database {
    pub connection: Mutex<Connection>,
    /// None unless it is a file that is open for writing.
    pub folder: Option<PathBuf>,
    /// Set once the disk has been found full, as what was worked out since cannot be trusted.
    pub full: OnceLock<DiskFull>,
}

impl Database {
    pub fn new(connection: Connection, folder: Option<&Path>) -> Self {
        let folder = folder.map(Path::to_owned);
        Self { connection: Mutex::new(connection), folder, full: OnceLock::new() }
    }
}

impl Drop for Database {
    fn drop(&mut self) {
        if self.folder.is_none() {
            return;
        }
        let connection = self.connection.get_mut().unwrap_or_else(PoisonError::into_inner);
        let _ = connection.busy_timeout(Duration::ZERO);
        // This fails while another process has it open. The log then stays, and loses nothing.
        if connection.pragma_update(None, "journal_mode", "delete").is_err() {
            let _ = connection.pragma_update(None, "wal_checkpoint", "truncate");
        }
    }
}

/// A connection that changes no byte until it is told to, not even as it closes.
pub(crate) fn connect(path: &Path, flags: OpenFlags) -> Result<Connection> {
    let mut connection = Connection::open_with_flags(path, flags)?;
    connection.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, true)?;
    connection.busy_timeout(PATIENCE)?;
    // One that began by reading could not wait for another writer.
    connection.set_transaction_behavior(TransactionBehavior::Immediate);
    Ok(connection)
}

pub(crate) fn start_log(connection: &Connection, folder: &Path) -> Result<()> {
    // The log's index is shared memory: other machines cannot see it, and with no room for it
    // nothing could be read or pruned.
    if !disk::is_local(folder) || DiskFull::at(folder).is_some() {
        return Ok(());
    }
    let deadline = Instant::now() + PATIENCE;
    loop {
        match connection.pragma_update(None, "journal_mode", "wal") {
            // SQLite does not wait here for another process that is doing the same.
            Err(error)
                if error.sqlite_error_code() == Some(ErrorCode::DatabaseBusy)
                    && Instant::now() < deadline =>
            {
                thread::sleep(Duration::from_millis(10));
            }
            started => return Ok(started?),
        }
    }
}
