//! Reading objects through one long-lived `git cat-file`, as a process for each would be slow.

use std::{
    io::{BufRead, BufReader, Read, Write},
    process::{Child, ChildStdout},
    sync::{
        Mutex, MutexGuard, PoisonError,
        atomic::{AtomicU64, Ordering},
    },
};

use anyhow::{Context, Result, bail};

use crate::Repo;

const LARGEST_KEPT_BYTES: usize = 64 << 10;
/// Of all repositories together. Each is a process and two of macOS's 256 open files.
const MOST_IDLE: usize = 12;

/// Each with its repository's number, the latest to be used last.
static IDLE: Mutex<Vec<(u64, Reader)>> = Mutex::new(Vec::new());

/// One repository's share of the idle readers. Each thread that asks takes its own.
pub(crate) struct Readers(u64);

impl Readers {
    fn take(&self) -> Option<Reader> {
        let mut idle = idle();
        let place = idle.iter().rposition(|(owner, _)| *owner == self.0)?;
        Some(idle.remove(place).1)
    }

    fn put_back(&self, reader: Reader) {
        let mut idle = idle();
        idle.push((self.0, reader));
        if idle.len() > MOST_IDLE {
            idle.remove(0);
        }
    }
}

impl Default for Readers {
    fn default() -> Self {
        static NEXT: AtomicU64 = AtomicU64::new(0);
        Self(NEXT.fetch_add(1, Ordering::Relaxed))
    }
}

impl Drop for Readers {
    fn drop(&mut self) {
        idle().retain(|(owner, _)| *owner != self.0);
    }
}

fn idle() -> MutexGuard<'static, Vec<(u64, Reader)>> {
    IDLE.lock().unwrap_or_else(PoisonError::into_inner)
}

struct Reader {
    child: Child,
    answers: BufReader<ChildStdout>,
}

struct Header {
    id: String,
    kind: String,
    size: usize,
}

impl Repo {
    /// The hash of what `name` stands for, such as `COMMIT:path`, if it is there and of that kind.
    pub(crate) fn object_id(&self, name: &str, kind: &str) -> Result<Option<String>> {
        // Requests are lines.
        if name.contains(['\n', '\r']) {
            return Ok(None);
        }
        let header = self.with_reader(|reader| reader.ask("info", name))?;
        Ok(header.filter(|header| header.kind == kind).map(|header| header.id))
    }

    pub(crate) fn object(&self, id: &str) -> Result<Vec<u8>> {
        if let Some(bytes) = self.memory.objects.get(&id.to_owned()) {
            return Ok(bytes);
        }
        self.with_reader(|reader| {
            let header = reader.ask("contents", id)?;
            let mut bytes = vec![0; header.with_context(|| format!("git lacks {id}"))?.size + 1];
            reader.answers.read_exact(&mut bytes)?;
            bytes.pop();
            self.keep_object(id, &bytes);
            Ok(bytes)
        })
    }

    pub(crate) fn keep_object(&self, id: &str, bytes: &[u8]) {
        if bytes.len() <= LARGEST_KEPT_BYTES {
            self.memory.objects.put(id.to_owned(), bytes.to_vec());
        }
    }

    /// A reader that fails is not used again.
    fn with_reader<T>(&self, read: impl FnOnce(&mut Reader) -> Result<T>) -> Result<T> {
        let mut reader = self.memory.readers.take().map_or_else(|| Reader::start(self), Ok)?;
        let answer = read(&mut reader)?;
        self.memory.readers.put_back(reader);
        Ok(answer)
    }
}

impl Reader {
    fn start(repo: &Repo) -> Result<Self> {
        let mut child = repo.git("cat-file").arg("--batch-command").converse()?;
        let answers = BufReader::new(child.stdout.take().context("git has no output")?);
        Ok(Self { child, answers })
    }

    fn ask(&mut self, command: &str, name: &str) -> Result<Option<Header>> {
        let requests = self.child.stdin.as_mut().context("git has no input")?;
        let mut line = String::new();
        requests.write_all(format!("{command} {name}\n").as_bytes())?;
        if self.answers.read_line(&mut line)? == 0 {
            bail!("git cannot read {name}, which a partial clone may lack");
        }
        // Anything else is the name and why it stands for nothing.
        let [id, kind, size] = line.split_whitespace().collect::<Vec<_>>()[..] else {
            return Ok(None);
        };
        Ok(size.parse().ok().map(|size| Header { id: id.to_owned(), kind: kind.to_owned(), size }))
    }
}

impl Drop for Reader {
    fn drop(&mut self) {
        // It only reads, so nothing is lost; and if it has already gone, all is well.
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

#[cfg(test)]
mod tests {
    use crashlane_testkit::git::TestRepo;

    use super::*;

    #[test]
    fn many_open_repositories_keep_few_processes_and_still_answer() {
        let source = TestRepo::default();
        let commit = source.write("a.txt", "a").commit("Start");
        let repos = Vec::from_iter((0..2 * MOST_IDLE).map(|_| Repo::open(source.path()).unwrap()));
        for repo in repos.iter().chain(&repos[..1]) {
            assert!(repo.object_id(commit.as_str(), "commit").unwrap().is_some());
        }
        assert!(idle().len() <= MOST_IDLE);

        let numbers = Vec::from_iter(repos.iter().map(|repo| repo.memory.readers.0));
        drop(repos);
        assert!(idle().iter().all(|(owner, _)| !numbers.contains(owner)));
    }
}
