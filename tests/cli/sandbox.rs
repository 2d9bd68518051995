//! What model-written code can and cannot do, and what happens without a sandbox.

use std::{fs, net::TcpListener, path::PathBuf, thread, time::Duration};

use crashlane_testkit::git::TestRepo;

use crate::support::{
    assert_says, is_running, item,
    model::competent,
    shop::{Bug, COUPON_TEST, NEW_TEST, Shop, crash_test, fix_coupon, test_coupon},
    stored,
};

#[test]
fn a_test_sees_no_secret_reaches_no_listener_and_writes_only_to_its_checkout() {
    let shop = Shop::new();
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    listener.set_nonblocking(true).unwrap();
    let home = shop.folder().join("home");
    fs::create_dir(&home).unwrap();
    fs::write(home.join("token"), "secret").unwrap();
    // Each line fails the test, and so the proof, if the sandbox lets it through.
    let probes = format!(
        r#"assertNull(System.getenv("GITHUB_TOKEN"));
        assertFalse(new java.io.File({home:?}, "token").exists());
        assertFalse(new java.io.File({folder:?}, "crashlane.toml").exists());
        assertFalse(new java.io.File("/etc/shadow").exists());
        assertThrows(java.io.IOException.class, () -> new java.net.Socket("127.0.0.1", {port}));
        assertThrows(java.io.IOException.class, () -> new java.io.File("/usr/planted").createNewFile());
        assertThrows(java.io.IOException.class, () -> new java.io.File(".git/planted").createNewFile());
        assertThrows(java.io.IOException.class, () -> new java.io.File({git:?}, "objects/planted").createNewFile());
        for (java.io.File process : new java.io.File("/proc").listFiles()) {{
            java.nio.file.Path variables = process.toPath().resolve("environ");
            try {{ assertFalse(new String(java.nio.file.Files.readAllBytes(variables)).contains("GITHUB_TOKEN")); }}
            catch (java.io.IOException unreadable) {{ }}
        }}
        for (String outside : new String[] {{ {home:?}, {folder:?}, {repo:?} }}) {{
            new java.io.File(outside).mkdirs();
            try {{ new java.io.File(outside, "planted").createNewFile(); }} catch (java.io.IOException refused) {{ }}
        }}
        new java.io.FileWriter("scratch").close();
        new java.io.FileWriter(System.getProperty("user.home") + "/scratch").close();
        {COUPON_TEST}"#,
        folder = shop.folder(),
        repo = shop.repo.path(),
        git = shop.repo.path().join(".git"),
        port = listener.local_addr().unwrap().port(),
    );

    let call =
        shop.propose(Bug::Coupon, |repo| fix_coupon(repo.write(NEW_TEST, crash_test(&probes))));
    let verified = call.env("GITHUB_TOKEN", "secret").env("HOME", &home).run().expect(0).json();

    assert_eq!(verified["sandboxed"], true);
    assert!(listener.accept().is_err());
    for outside in [&home, shop.folder(), shop.repo.path()] {
        assert!(!outside.join("planted").exists());
    }
}

#[test]
fn a_hanging_test_is_stopped_and_leaves_no_process_with_or_without_a_sandbox() {
    let marker = format!("1234.{}", std::process::id());
    let shop = Shop::with(|repo| {
        repo.write("run-tests", format!("#!/bin/sh\nsetsid sleep {marker} &\nsleep {marker}\n"));
    });
    shop.configure("[sandbox]\nmachine = \"disposable\"", "timeout_seconds = 1");

    for path in [std::env::var_os("PATH").unwrap(), without_sandbox(&shop)] {
        let call = shop.propose(Bug::Coupon, |repo| {
            test_coupon(repo);
            fix_coupon(repo);
        });
        let verified = call.env("PATH", path).run().expect(1).json();

        assert_eq!(verified["verdict"], "not_run");
        assert_says(&verified["reasons"], "did not finish within 1 seconds");
        let mut command_lines = fs::read_dir("/proc")
            .unwrap()
            .flatten()
            .filter_map(|entry| fs::read_to_string(entry.path().join("cmdline")).ok());
        assert!(!command_lines.any(|line| line.contains(&marker)));
    }
}

#[test]
fn a_killed_crashlane_leaves_no_process_and_no_checkout_with_or_without_a_sandbox() {
    let [child, daemon] = [1235, 1236].map(|seconds| format!("{seconds}.{}", std::process::id()));
    let shop = Shop::with(|repo| {
        repo.write("run-tests", format!("#!/bin/sh\nsetsid sleep {daemon} &\nsleep {child}\n"));
    });
    shop.configure("[sandbox]\nmachine = \"disposable\"", "");
    let wait_until = |what: &str, is_so: &dyn Fn() -> bool| {
        let mut tries = (0..1200).inspect(|_| thread::sleep(Duration::from_millis(50)));
        assert!(tries.any(|_| is_so()), "{what}");
    };

    for path in [std::env::var_os("PATH").unwrap(), without_sandbox(&shop)] {
        let call = shop.propose(Bug::Coupon, |repo| {
            test_coupon(repo);
            fix_coupon(repo);
        });
        let tmp = tempfile::tempdir().unwrap();
        let mut crashlane = call.env("PATH", path).env("TMPDIR", tmp.path()).start();
        wait_until("the tests start", &|| is_running(&child) && is_running(&daemon));

        crashlane.kill().unwrap();
        crashlane.wait().unwrap();

        wait_until("the tests end", &|| !is_running(&child) && !is_running(&daemon));
        wait_until("the folders go", &|| fs::read_dir(tmp.path()).unwrap().count() == 0);
    }
}

#[test]
fn nothing_that_a_run_plants_passes_for_a_report_or_outlasts_it() {
    let outside = tempfile::tempdir().unwrap();
    let passing = r#"<testsuite name="shop.CrashTest"><testcase name="crashes"/></testsuite>"#;
    fs::write(outside.path().join("passed.xml"), passing).unwrap();
    let script = format!(
        "#!/bin/sh\nmkdir -p build/reports locked/in && cd build/reports\nmkfifo fifo.xml\n\
         ln -s {0:?}/passed.xml link.xml\nln -s {0:?} folder\ntruncate -s 1G huge.xml\n\
         chmod 0 ../../locked\n",
        outside.path()
    );
    let shop = Shop::with(|repo| {
        repo.write("run-tests", script);
    });
    let tmp = tempfile::tempdir().unwrap();

    let call = shop.propose(Bug::Coupon, |repo| {
        test_coupon(repo);
        fix_coupon(repo);
    });
    let verified = call.env("TMPDIR", tmp.path()).run().expect(1).json();

    assert_eq!(verified["verdict"], "not_run");
    assert_says(&verified["output"], "huge.xml is not a readable JUnit report: it is too large");
    assert!(outside.path().join("passed.xml").exists());
    assert_eq!(fs::read_dir(tmp.path()).unwrap().count(), 0);
}

#[test]
fn a_build_gets_the_submodules_that_the_clone_has_and_is_told_of_the_rest() {
    let library = TestRepo::default();
    library.write("version", "the pinned library").commit("Add the library");
    let shop = Shop::with(|repo| {
        repo.write("run-tests", "#!/bin/sh\ncat libs/*/version\nexit 1\n");
        for path in ["libs/here", "libs/gone"] {
            let add = ["submodule", "--quiet", "add", library.path().to_str().unwrap(), path];
            repo.git(&[&["-c", "protocol.file.allow=always"], &add[..]].concat());
        }
    });
    let call = shop.propose(Bug::Coupon, |repo| {
        test_coupon(repo);
        fix_coupon(repo);
    });
    shop.repo.write("libs/here/version", "work in progress");
    shop.repo.git(&["submodule", "--quiet", "deinit", "--force", "libs/gone"]);
    fs::remove_dir_all(shop.repo.path().join(".git/modules/libs/gone")).unwrap();

    let output = call.run().expect(1).json()["output"].to_string();

    assert_says(&output, "the pinned library");
    assert_says(&output, "The checkout lacks the submodule libs/gone.");
    assert!(!output.contains("libs/here"), "{output}");
}

/// A `PATH` on which bubblewrap fails as it does in many containers.
fn without_sandbox(shop: &Shop) -> std::ffi::OsString {
    shop.repo.write(
        ".git/bin/bwrap",
        "#!/bin/sh\necho 'No permissions to create new namespace' >&2\nexit 1\n",
    );
    let usual: Vec<PathBuf> = std::env::split_paths(&std::env::var_os("PATH").unwrap()).collect();
    std::env::join_paths([vec![shop.repo.path().join(".git/bin")], usual].concat()).unwrap()
}

#[test]
fn nothing_runs_without_a_sandbox_until_the_machine_is_declared_disposable() {
    let (shop, model) = (Shop::new(), competent());
    shop.crashes(&[Bug::Coupon]);
    let run = || {
        shop.call(&["run", "--json"])
            .model(&model)
            .env("PATH", without_sandbox(&shop))
            .run()
            .expect(0)
            .json()
    };

    let queue = run();
    assert_eq!(item(&queue, "discount")["repro_status"], "skipped");
    assert_says(&item(&queue, "discount")["reason"], "no sandbox here");
    assert_eq!(stored(shop.folder(), "SELECT kind FROM journal WHERE kind = 'tests'"), [""; 0]);

    shop.configure("[sandbox]\nmachine = \"disposable\"", "");
    assert_eq!(item(&run(), "discount")["patch_status"], "patched");
}
