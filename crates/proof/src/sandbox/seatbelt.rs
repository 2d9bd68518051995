//! macOS's sandbox: `sandbox-exec` with a profile that denies whatever it does not name.

use std::{
    ffi::OsString,
    fs,
    net::TcpListener,
    path::{Path, PathBuf},
    process::Stdio,
    sync::LazyLock,
};

use anyhow::{Context, Result, ensure};
use tokio::process::Command;

use super::{Walls, set_environment};
use crate::scratch::Scratch;

const PROGRAM: &str = "/usr/bin/sandbox-exec";
const BASE: &str = include_str!("seatbelt.sb");
/// Connections, and what finds a host and checks its certificate. No other local socket.
const NETWORK: &str = r#"(allow network-outbound (remote ip) (literal "/private/var/run/mDNSResponder"))
(allow system-socket)
(allow mach-lookup (global-name "com.apple.SystemConfiguration.configd") (global-name "com.apple.dnssd.service") (global-name "com.apple.trustd.agent"))
(allow file-read* (literal "/private/etc/hosts") (literal "/private/var/run/resolv.conf") (subpath "/private/etc/ssl"))
"#;

static PROBED: LazyLock<Result<(), String>> =
    LazyLock::new(|| probe(Path::new(PROGRAM)).map_err(|error| format!("{error:#}")));

#[derive(Clone, Debug)]
pub struct Seatbelt {
    program: PathBuf,
    /// Folders with secrets in them, to hide even if a system folder holds them.
    private: Vec<PathBuf>,
}

/// Paths are parameters, so that no name can be read as a rule.
struct Profile {
    rules: String,
    parameters: Vec<OsString>,
}

impl Seatbelt {
    pub fn find(private: Vec<PathBuf>) -> Result<Self, String> {
        PROBED.clone().map(|()| Self { program: PROGRAM.into(), private })
    }

    pub fn command(&self, walls: &Walls, folder: &str, program: &str) -> Command {
        let (home, tmp) = (walls.home(), walls.tmp());
        let mut profile = Profile { rules: BASE.to_owned(), parameters: Vec::new() };
        profile.rules.push_str(if walls.has_network { NETWORK } else { "" });
        for folder in &self.private {
            profile.add("HIDDEN", "(deny file-read* (subpath PATH))", folder);
        }
        let on_the_way = "(allow file-read-metadata (path-ancestors PATH))";
        for path in &walls.readable {
            profile.add("READ", &format!("(allow file-read* (subpath PATH)) {on_the_way}"), path);
        }
        for path in [&walls.checkout, &home, &tmp].into_iter().chain(&walls.writable) {
            // A later command's rules would follow a link put in the folder's place.
            let rule = "(allow file-read* file-write* (subpath PATH)) \
                        (deny file-write-unlink (literal PATH))";
            profile.add("WRITE", &format!("{rule} {on_the_way}"), path);
        }
        // No other text can be shown in a file's place here.
        for (path, _) in &walls.masked {
            profile.add("HIDDEN", "(deny file-read* (subpath PATH))", path);
        }
        profile.add("KEPT", "(deny file-write* (subpath PATH))", &walls.checkout.join(".git"));

        let mut command = Command::new(&self.program);
        command.arg("-p").arg(profile.rules).args(profile.parameters).args(["--", program]);
        command.current_dir(walls.checkout.join(folder));
        set_environment(&mut command, walls, &home, &tmp);
        // These would otherwise use the user's own folders, whatever `HOME` and `TMPDIR` say.
        command.env("CFFIXED_USER_HOME", &home).env("xcrun_db", tmp.join("xcrun_db"));
        for name in ["CLANG_MODULE_CACHE_PATH", "SWIFTPM_MODULECACHE_OVERRIDE"] {
            command.env(name, home.join("module-cache"));
        }
        command
    }
}

impl Profile {
    fn add(&mut self, role: &str, rule: &str, path: &Path) {
        let name = format!("{role}_{}", self.parameters.len());
        self.rules += &rule.replace("PATH", &format!("(param \"{name}\")"));
        self.rules.push('\n');
        // The kernel compares real paths, and `/tmp` and `/var` are links.
        let mut parameter = OsString::from(format!("-D{name}="));
        parameter.push(path.canonicalize().as_deref().unwrap_or(path));
        self.parameters.push(parameter);
    }
}

/// `sandbox-exec` is deprecated and cannot be nested, so it has to show that it allows and denies.
fn probe(program: &Path) -> Result<()> {
    let (inside, outside) = (Scratch::new()?, Scratch::new()?);
    let walls = Walls::around(&inside.path().join("checkout"), inside.path())?;
    fs::create_dir_all(walls.checkout.join(".git"))?;
    fs::write(outside.path().join("secret"), "secret")?;
    let listener = TcpListener::bind("127.0.0.1:0")?;
    listener.set_nonblocking(true)?;

    let script = r#"/bin/cat "$1/secret"; (: >"$1/written"); (: >.git/written)
        (: >"/dev/tcp/127.0.0.1/$2"); : >written"#;
    let seatbelt = Seatbelt { program: program.to_owned(), private: Vec::new() };
    let mut command = seatbelt.command(&walls, "", "/bin/bash").into_std();
    command.args(["-c", script, "probe"]).arg(outside.path());
    command.arg(listener.local_addr()?.port().to_string()).stdin(Stdio::null());
    let output = command.output().context("sandbox-exec does not start")?;

    let was_written = |folder: &Path| folder.join("written").exists();
    let said = String::from_utf8_lossy(&output.stderr);
    ensure!(was_written(&walls.checkout), "sandbox-exec failed ({})", said.trim());
    let breaches = [
        (!output.stdout.is_empty(), "read outside its checkout"),
        (was_written(outside.path()), "write outside its checkout"),
        (was_written(&walls.checkout.join(".git")), "write to .git"),
        (listener.accept().is_ok(), "reach the loopback"),
    ];
    let breaches: Vec<&str> = breaches.iter().filter(|it| it.0).map(|it| it.1).collect();
    ensure!(breaches.is_empty(), "sandbox-exec let a command {}", breaches.join(", "));
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The probe's answer about a `sandbox-exec` that does this with its arguments.
    fn probe_of(script: &str) -> Result<(), String> {
        let folder = Scratch::new().unwrap();
        let program = folder.path().join("sandbox-exec");
        // Written by another process, so that no thread of this one holds it open for writing.
        let write = r#"printf '#!/bin/bash\n%s\n' "$1" >"$2"; chmod +x "$2""#;
        let mut shell = std::process::Command::new("sh");
        assert!(shell.args(["-c", write, "-", script]).arg(&program).status().unwrap().success());
        probe(&program).map_err(|error| error.to_string())
    }

    #[test]
    fn the_probe_trusts_only_a_sandbox_that_both_allows_and_denies() {
        let lax = probe_of(r#"while [ "$1" != -- ]; do shift; done; shift; exec "$@""#);
        assert_eq!(
            lax.unwrap_err(),
            "sandbox-exec let a command read outside its checkout, write outside its checkout, \
             write to .git, reach the loopback"
        );
        let nested = probe_of("echo 'sandbox_apply: Operation not permitted' >&2; exit 71");
        assert_eq!(
            nested.unwrap_err(),
            "sandbox-exec failed (sandbox_apply: Operation not permitted)"
        );

        let by_bubblewrap = r#"for dir in /usr /bin /lib /lib64; do walls+=(--ro-bind-try $dir $dir); done
            while [ "$1" != -- ]; do
                case $1 in
                -DWRITE_*) walls+=(--bind "${1#*=}" "${1#*=}") ;;
                -DKEPT_*) walls+=(--ro-bind "${1#*=}" "${1#*=}") ;;
                esac
                shift
            done
            PATH=/usr/bin exec bwrap --unshare-all "${walls[@]}" "$@""#;
        assert_eq!(probe_of(by_bubblewrap), Ok(()));
    }

    #[test]
    fn no_path_becomes_part_of_the_profile_and_the_network_is_only_given_when_asked_for() {
        let folder = Scratch::new().unwrap();
        let checkout = folder.path().join("\")) (allow default) ;");
        let mut walls = Walls::around(&checkout, folder.path()).unwrap();
        walls.readable.push("/Users/dev/swift".into());
        let seatbelt = Seatbelt { program: PROGRAM.into(), private: vec!["/Users/dev".into()] };
        let arguments = |walls: &Walls| -> Vec<String> {
            let command = seatbelt.command(walls, "", "swift").into_std();
            command.get_args().map(|arg| arg.to_str().unwrap().to_owned()).collect()
        };

        let args = arguments(&walls);
        let profile = &args[1];
        assert!(!profile.contains("allow default") && !profile.contains("/Users"), "{profile}");
        assert!(profile.contains("(deny default)") && !profile.contains("network"));
        assert_eq!(args[2..4], ["-DHIDDEN_0=/Users/dev", "-DREAD_1=/Users/dev/swift"]);
        assert_eq!(args[4], format!("-DWRITE_2={}", checkout.display()));
        assert!(profile.ends_with("(deny file-write* (subpath (param \"KEPT_5\")))\n"));

        walls.has_network = true;
        assert!(arguments(&walls)[1].contains("(allow network-outbound (remote ip)"));
    }
}
