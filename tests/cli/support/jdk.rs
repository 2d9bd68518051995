//! The machine's JDK, made to start sooner. Most of a proof on a small app is the JVM loading the
//! same classes and compiling the same reporter, so both are done once and kept under `target`.

use std::{
    env,
    fs::{self, File},
    hash::{DefaultHasher, Hash, Hasher},
    path::{Path, PathBuf},
    process::Command,
    sync::LazyLock,
};

use crashlane_testkit::project_root;

/// Options for a build tool's JVM, which lives for seconds and loads only the tool's own classes.
pub const QUICK: &str = "-XX:TieredStopAtLevel=1 -XX:CompileThresholdScaling=4 -XX:+UseSerialGC \
    -Xms512m -XX:MetaspaceSize=256m -XX:+UnlockDiagnosticVMOptions -XX:-BytecodeVerificationRemote";

static FOLDER: LazyLock<PathBuf> = LazyLock::new(|| {
    let scripts = project_root().join("tests/cli/support/jdk");
    let reporter = project_root().join("examples/junit-runner/tools/JUnitXml.java");
    let mut inputs = DefaultHasher::new();
    for file in ["prepare", "java", "javac"].map(|name| scripts.join(name)) {
        fs::read(file).unwrap().hash(&mut inputs);
    }
    fs::read(&reporter).unwrap().hash(&mut inputs);
    Command::new("java").arg("-Xinternalversion").output().unwrap().stdout.hash(&mut inputs);

    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("jdk-{:x}", inputs.finish()));
    // Another test process may be making the same one.
    fs::create_dir_all(folder.parent().unwrap()).unwrap();
    let lock = File::create(folder.with_extension("lock")).unwrap();
    lock.lock().unwrap();
    if !folder.join("ready").exists() {
        let made =
            Command::new(scripts.join("prepare")).args([&reporter, &folder]).output().unwrap();
        assert!(made.status.success(), "{}", String::from_utf8_lossy(&made.stderr));
    }
    folder
});

/// The tester's `PATH`, with the quicker `java` first.
pub fn path() -> String {
    format!("{}:{}", FOLDER.join("path").display(), env::var("PATH").unwrap())
}

/// The option that starts a JVM with the compiler's classes ready.
pub fn with_compiler() -> String {
    format!("-XX:SharedArchiveFile={}", FOLDER.join("lib/javac.jsa").display())
}
