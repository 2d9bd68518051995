//! Linux's sandbox: new namespaces that show only what is mounted into them.

use std::{
    fs,
    path::{Path, PathBuf},
    process::Stdio,
    sync::LazyLock,
};

use anyhow::Result;
use tokio::process::Command;

use super::{Walls, set_environment};
use crate::toolchain::on_path;

/// Where the checkout and the private home appear inside.
const CHECKOUT: &str = "/checkout";
const HOME: &str = "/home/crashlane";

const SYSTEM: &[&str] = &["/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64"];
/// The rest of `/etc` stays out, because it holds credentials. These are name prefixes.
const SYSTEM_SETTINGS: &[&str] =
    &["alternatives", "fonts", "java", "ld.so.", "localtime", "os-release"];
/// What finds a host and checks its certificate. No private key is among them.
const NETWORK_SETTINGS: &[&str] = &[
    "/etc/ca-certificates",
    "/etc/hosts",
    "/etc/nsswitch.conf",
    "/etc/pki/ca-trust",
    "/etc/pki/java",
    "/etc/pki/tls/certs",
    "/etc/resolv.conf",
    "/etc/ssl/cert.pem",
    "/etc/ssl/certs",
    "/etc/ssl/openssl.cnf",
];

static WORKING_PROGRAM: LazyLock<Result<PathBuf, String>> = LazyLock::new(|| {
    let program = on_path("bwrap").ok_or("bubblewrap is not installed")?;
    probe(&program).map(|()| program)
});

#[derive(Clone, Debug)]
pub struct Bubblewrap {
    program: PathBuf,
    /// Folders with secrets in them, to cover if a system folder holds them.
    private: Vec<PathBuf>,
}

impl Bubblewrap {
    pub fn find(private: Vec<PathBuf>) -> Result<Self, String> {
        Ok(Self { program: WORKING_PROGRAM.clone()?, private })
    }

    pub fn command(&self, walls: &Walls, folder: &str, program: &str) -> Result<Command> {
        let mut command = Command::from(bare_system(&self.program));
        let in_system = |folder: &&PathBuf| {
            SYSTEM.iter().any(|system| folder.starts_with(system) && *folder != Path::new(system))
        };
        for folder in self.private.iter().filter(in_system).filter(|folder| folder.is_dir()) {
            command.arg("--tmpfs").arg(folder);
        }
        let mut mount = |how: &str, from: &Path, to: &Path| {
            command.arg(how).args([from, to]);
        };
        let checkout = Path::new(CHECKOUT);
        mount("--bind", &walls.tmp(), Path::new("/tmp"));
        mount("--bind", &walls.home(), Path::new(HOME));
        mount("--bind", &walls.checkout, checkout);
        mount("--ro-bind-try", &walls.checkout.join(".git"), &checkout.join(".git"));

        // Java reads its home folder from `passwd`, and Gradle looks the host's name up.
        let user = format!("crashlane:x:1000:1000::{HOME}:/bin/sh\n");
        for (name, text) in [("passwd", user.as_str()), ("hosts", "127.0.0.1 localhost\n")] {
            fs::write(walls.scratch.join(name), text)?;
            mount("--ro-bind", &walls.scratch.join(name), &Path::new("/etc").join(name));
        }
        for path in NETWORK_SETTINGS.iter().filter(|_| walls.has_network).map(Path::new) {
            mount("--ro-bind-try", path, path);
        }
        for path in walls.readable.iter().filter(|path| !self.shows(path)) {
            clear_links(&walls.tmp(), path)?;
            mount("--ro-bind-try", path, path);
        }
        for path in &walls.writable {
            mount("--bind-try", path, path);
        }
        for (number, (path, text)) in walls.masked.iter().enumerate() {
            let mask = walls.scratch.join(format!("mask-{number}"));
            fs::write(&mask, text)?;
            mount("--ro-bind", &mask, path);
        }

        command.args(walls.has_network.then_some("--share-net"));
        command.args(["--remount-ro", "/", "--chdir"]).arg(checkout.join(folder));
        command.args(["--", program]);
        set_environment(&mut command, walls, Path::new(HOME), Path::new("/tmp"));
        Ok(command)
    }

    /// Whether the system mounts already show `path`.
    fn shows(&self, path: &Path) -> bool {
        SYSTEM.iter().any(|system| path.starts_with(system))
            && !self.private.iter().any(|folder| path.starts_with(folder))
    }
}

/// Bubblewrap makes the way to a mount while it still sees the whole machine, and older versions
/// follow a link that an earlier command has left on that way in the private `/tmp`.
fn clear_links(tmp: &Path, mounted: &Path) -> Result<()> {
    let mut way = tmp.to_owned();
    for step in mounted.strip_prefix("/tmp").into_iter().flatten() {
        way.push(step);
        if way.is_symlink() {
            fs::remove_file(&way)?;
        }
    }
    Ok(())
}

fn bare_system(bubblewrap: &Path) -> std::process::Command {
    let mut command = std::process::Command::new(bubblewrap);
    command.env_clear();
    command.args(["--unshare-all", "--unshare-user", "--uid", "1000", "--gid", "1000"]);
    command.args(["--hostname", "localhost", "--cap-drop", "ALL"]);
    command.args(["--die-with-parent", "--new-session", "--dev", "/dev", "--proc", "/proc"]);
    // A root that is mapped to an ordinary user can still write the kernel's settings.
    command.args(["--remount-ro", "/proc"]);
    let is_needed = |entry: &fs::DirEntry| {
        SYSTEM_SETTINGS.iter().any(|prefix| entry.file_name().to_string_lossy().starts_with(prefix))
    };
    let settings = fs::read_dir("/etc").into_iter().flatten().flatten().filter(is_needed);
    for path in SYSTEM.iter().map(PathBuf::from).chain(settings.map(|entry| entry.path())) {
        command.arg("--ro-bind-try").args([&path, &path]);
    }
    command
}

fn probe(bubblewrap: &Path) -> Result<(), String> {
    let mut command = bare_system(bubblewrap);
    let output = command.args(["--", "/bin/sh", "-c", ":"]).stdin(Stdio::null()).output();
    match output {
        Ok(output) if output.status.success() => Ok(()),
        Ok(output) => {
            Err(format!("bubblewrap failed ({})", String::from_utf8_lossy(&output.stderr).trim()))
        }
        Err(error) => Err(format!("bubblewrap does not start ({error})")),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::scratch::Scratch;

    #[test]
    fn a_link_left_on_the_way_to_a_mount_is_not_followed() {
        let (site, outside) = (Scratch::new().unwrap(), Scratch::new().unwrap());
        let tools = tempfile::tempdir_in("/tmp").unwrap();
        fs::create_dir(tools.path().join("jdk")).unwrap();
        let mut walls = Walls::around(outside.path(), site.path()).unwrap();
        walls.readable.push(tools.path().join("jdk"));
        let link = walls.tmp().join(tools.path().file_name().unwrap());
        std::os::unix::fs::symlink(format!("/oldroot{}", outside.path().display()), link).unwrap();

        let command = Bubblewrap::find(Vec::new()).unwrap().command(&walls, "", "/bin/true");

        assert!(command.unwrap().into_std().status().unwrap().success());
        assert!(!outside.path().join("jdk").exists());
    }
}
