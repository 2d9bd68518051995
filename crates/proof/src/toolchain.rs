//! Finds the compilers and build tools that the sandbox must be able to read.

use std::{
    collections::BTreeMap,
    env,
    ffi::OsString,
    path::{Path, PathBuf},
};

use crate::{TestSettings, sandbox::Walls};

const TOOLS: &[&str] = &["java", "javac", "kotlinc", "gradle", "mvn"];
const TOOL_HOMES: &[&str] = &["JAVA_HOME", "KOTLIN_HOME", "ANDROID_HOME", "ANDROID_SDK_ROOT"];
const SYSTEM_PATH: &[&str] = &["/usr/local/bin", "/usr/bin", "/bin"];

#[derive(Clone, Debug, Default)]
pub struct Toolchain {
    /// Files and folders to mount read-only, each at its own path.
    pub readable: Vec<PathBuf>,
    pub env: BTreeMap<String, OsString>,
    search_path: Vec<PathBuf>,
}

impl Toolchain {
    pub fn find(settings: &TestSettings) -> Self {
        let mut toolchain = Self::default();
        for folder in &settings.toolchains {
            toolchain.readable.push(folder.clone());
            toolchain.search_path.push(folder.join("bin"));
        }
        for name in TOOL_HOMES {
            if let Some(folder) =
                env::var_os(name).and_then(|path| Path::new(&path).canonicalize().ok())
            {
                toolchain.readable.extend(installation(&folder));
                toolchain.env.insert((*name).to_owned(), folder.into());
            }
        }
        for program in TOOLS.iter().filter_map(|tool| on_path(tool)) {
            toolchain.admit(&program);
        }
        toolchain.env.extend(settings.env.iter().map(|(name, value)| (name.clone(), value.into())));
        toolchain
    }

    /// Makes a program runnable, with the installation that it belongs to.
    pub fn admit(&mut self, program: &Path) {
        let Some(bin) = program.parent() else { return };
        let prefix =
            bin.parent().filter(|prefix| bin.ends_with("bin") && prefix.join("lib").is_dir());
        self.readable.push(prefix.and_then(installation).unwrap_or_else(|| program.to_owned()));
        self.search_path.push(bin.to_owned());
    }

    /// Where the tests would find `name`.
    pub fn program(&self, name: &str) -> Option<PathBuf> {
        self.folders().map(|folder| folder.join(name)).find(|path| path.is_file())
    }

    /// Lets the commands inside `walls` use these tools.
    pub fn furnish(&self, walls: &mut Walls) {
        let path = env::join_paths(self.folders()).unwrap_or_else(|_| SYSTEM_PATH.join(":").into());
        walls.env.extend([("PATH".to_owned(), path), ("LANG".to_owned(), "C.UTF-8".into())]);
        walls.env.extend(self.env.clone());
        walls.readable.extend(self.readable.iter().cloned());
    }

    fn folders(&self) -> impl Iterator<Item = &Path> {
        self.search_path.iter().map(PathBuf::as_path).chain(SYSTEM_PATH.iter().map(Path::new))
    }
}

/// The real file behind a program on crashlane's own `PATH`.
pub fn on_path(name: &str) -> Option<PathBuf> {
    let folders = env::var_os("PATH")?;
    let mut candidates = env::split_paths(&folders).filter(|folder| folder.is_absolute());
    candidates
        .find_map(|folder| folder.join(name).canonicalize().ok().filter(|path| path.is_file()))
}

/// The folder to mount for a tool installed at `prefix`, unless that would show personal files.
fn installation(prefix: &Path) -> Option<PathBuf> {
    // A conda package links against the libraries of its whole environment.
    let folder =
        prefix.ancestors().find(|folder| folder.join("conda-meta").is_dir()).unwrap_or(prefix);
    let holds_home = env::home_dir().is_some_and(|home| home.starts_with(folder));
    (!holds_home && !folder.ends_with(".local") && folder.parent().is_some())
        .then(|| folder.to_owned())
}
