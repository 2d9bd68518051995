//! Clears up after a crashlane that was interrupted or killed, when no destructor runs.

use std::{
    ffi::OsStr,
    os::unix::process::CommandExt,
    process::{Child, Command, Stdio},
};

use anyhow::{Context, Result};

/// Runs a shell script if crashlane ends before this is dropped.
pub struct Watchdog(Child);

impl Watchdog {
    pub fn start(script: &str, args: &[&OsStr]) -> Result<Self> {
        let mut shell = Command::new("/bin/sh");
        // Its input ends when crashlane does. In a group of its own, it is spared by Ctrl-C.
        shell.args(["-c", &format!("read -r _\n{script}"), "sh"]).args(args).process_group(0);
        shell.env_clear().env("PATH", "/usr/bin:/bin").current_dir("/");
        shell.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null());
        Ok(Self(shell.spawn().context("cannot start /bin/sh")?))
    }
}

impl Drop for Watchdog {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}
