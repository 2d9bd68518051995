//! A command and every process that it starts, which all end when it is dropped.

use std::{
    ffi::OsStr,
    sync::atomic::{AtomicU64, Ordering},
    thread,
    time::{Duration, SystemTime, UNIX_EPOCH},
};

use anyhow::{Context, Result};
use nix::{
    sys::signal::{Signal, kill, killpg},
    unistd::Pid,
};
use tokio::process::{Child, Command};

use super::Watchdog;

/// A daemon leaves its parent and its process group, but keeps its environment.
const MARK: &str = "CRASHLANE_PROCESS_FAMILY";

/// What [`Family::drop`] does, given the group and the mark's name and value.
const KILL: &str = if cfg!(target_os = "linux") {
    r#"kill -s KILL -- "-$1"
    for _ in 1 2 3; do kill -s KILL $(grep -lF "$2=$3" /proc/[0-9]*/environ | cut -d/ -f3); done"#
} else {
    r#"kill -s KILL -- "-$1"
    ps -xEww -o pid=,command= | while read -r id words; do
        case $words in *"$2=$3"*) kill -s KILL "$id" ;; esac
    done"#
};

pub struct Family {
    pub child: Child,
    group: Pid,
    /// As it stands in each member's environment.
    mark: String,
    watchdog: Option<Watchdog>,
}

impl Family {
    pub fn start(mut command: Command) -> Result<Self> {
        static COUNT: AtomicU64 = AtomicU64::new(0);
        let now = SystemTime::now().duration_since(UNIX_EPOCH)?.as_nanos();
        let number = COUNT.fetch_add(1, Ordering::Relaxed);
        let name = format!("{}-{number}-{now}", std::process::id());
        let child = command.env(MARK, &name).process_group(0).spawn().with_context(|| {
            format!("cannot start {}", command.as_std().get_program().display())
        })?;
        let group = Pid::from_raw(child.id().context("the process has no id")?.try_into()?);
        let mut family = Self { child, group, mark: format!("{MARK}={name}"), watchdog: None };
        let group = group.to_string();
        family.watchdog = Some(Watchdog::start(KILL, &[&*group, MARK, &name].map(OsStr::new))?);
        Ok(family)
    }
}

impl Drop for Family {
    fn drop(&mut self) {
        // Each of these fails only when nothing is left to kill.
        let _ = killpg(self.group, Signal::SIGKILL);
        // One may be starting another just now. One that is stuck in the kernel is given up on.
        for _ in 0..200 {
            let members = carrying(&self.mark);
            if members.is_empty() {
                break;
            }
            for member in members {
                let _ = kill(Pid::from_raw(member), Signal::SIGKILL);
            }
            thread::sleep(Duration::from_millis(10));
        }
    }
}

#[cfg(target_os = "linux")]
fn carrying(mark: &str) -> Vec<i32> {
    let member = |entry: std::fs::DirEntry| {
        let id = entry.file_name().to_str()?.parse().ok()?;
        let environment = std::fs::read(entry.path().join("environ")).ok()?;
        environment.split(|&byte| byte == 0).any(|pair| pair == mark.as_bytes()).then_some(id)
    };
    std::fs::read_dir("/proc").into_iter().flatten().flatten().filter_map(member).collect()
}

#[cfg(not(target_os = "linux"))]
fn carrying(mark: &str) -> Vec<i32> {
    let ps = std::process::Command::new("/bin/ps")
        .env_clear()
        .args(["-xEww", "-o", "pid=,command="])
        .output();
    let listing = ps.map(|output| output.stdout).unwrap_or_default();
    let member = |line: &str| {
        let mut words = line.split_whitespace();
        words.next()?.parse().ok().filter(|_| words.any(|word| word == mark))
    };
    String::from_utf8_lossy(&listing).lines().filter_map(member).collect()
}
