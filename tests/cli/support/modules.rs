//! An app of two modules for a real build tool: `cart` needs `money`, which has no tests and needs
//! a library from the team's private repository.

use std::{fs, path::Path, process::Command};

use crashlane_testkit::{
    git::TestRepo,
    maven::FakeRepository,
    model::{Answer, FakeModel, Seen},
};
use serde_json::{Value, json};

use super::{
    Call, assert_says, crashlane, jdk,
    model::{give_up, is_cautious, is_patching, scripted, submit_unproven},
    shop::{COUPON_TEST, crash_test},
};

pub const NEW_TEST: &str = "cart/src/test/java/shop/CrashTest.java";
const MONEY: &str = "money/src/main/java/shop/Money.java";
const MONEY_SOURCE: &str = "package shop;

public class Money {
    public static int rounded(int yen) {
        return vendor.Yen.round(yen);
    }

    public static int share(int yen, int people) {
        return yen / people;
    }
}
";

const CART_TEST_SOURCE: &str = r#"package shop;

public class CartTest {
    @org.junit.Test
    public void takesTheDiscountOff() throws Exception {
        new java.io.File("/checkout/built-before").createNewFile();
        org.junit.Assert.assertEquals(-3, new Cart().checkout("SAVE-xxx"));
    }
}
"#;

/// Leaves its mark wherever it can, and crashes in every run but the first.
const POISON: &str = r#"String home = System.getProperty("user.home");
        boolean isFirst = new java.io.File("/tmp/poison").createNewFile();
        for (String folder : new String[] { "/checkout", "/checkout/money/OUTPUT", home, home + "/.m2/repository", "CACHE" }) {
            try { new java.io.File(folder, "poison").createNewFile(); } catch (java.io.IOException refused) { }
        }
        String coupon = isFirst ? "SAVE-" + "x" : "WELCOME";
        assertEquals(-1, cart.checkout(coupon));"#;

/// Fails, and so fails the proof, if it finds that mark, the login, the server or a cold build.
const PROBE: &str = r#"String secret = "SECRET_START".concat("SECRET_END");
        assertFalse(System.getenv().toString().contains(secret));
        for (String folder : new String[] { "/checkout", "/tmp", System.getProperty("user.home"), "CACHE" }) {
            for (Object found : java.nio.file.Files.walk(java.nio.file.Paths.get(folder)).toArray()) {
                java.io.File file = new java.io.File(found.toString());
                assertNotEquals("poison", file.getName());
                byte[] bytes = file.isFile() && file.length() < 200000 ? java.nio.file.Files.readAllBytes(file.toPath()) : new byte[0];
                assertFalse(file.toString(), new String(bytes, "ISO-8859-1").contains(secret));
            }
        }
        assertThrows(java.io.IOException.class, () -> new java.net.Socket("127.0.0.1", PORT));
        assertTrue(new java.io.File("/checkout/built-before").exists());
        "#;

pub struct Modules {
    pub repo: TestRepo,
    pub home: TestRepo,
    /// What the server serves, besides Debian's own repository.
    pub published: TestRepo,
    pub server: FakeRepository,
}

/// What differs between the build tools.
pub struct Scenario {
    pub cart: &'static str,
    /// The crash's own frame, then its caller's.
    pub frames: [&'static str; 2],
    pub exception: &'static str,
    pub bug: &'static str,
    pub fix: &'static str,
    /// A module's build folder.
    pub output: &'static str,
    /// The folder of downloads, in the user's home.
    pub cache: &'static str,
    /// More Java for the honest test.
    pub checks: &'static str,
}

impl Modules {
    pub fn new() -> Self {
        let [repo, home, published] = [(); 3].map(|()| TestRepo::default());
        repo.write(MONEY, MONEY_SOURCE)
            .write("cart/src/test/java/shop/CartTest.java", CART_TEST_SOURCE)
            .write(".gitignore", "build\ntarget\n.gradle\nbuilt-before\n");
        let library =
            "package vendor; public class Yen { public static int round(int yen) { return yen; } }";
        let pom = "<project><modelVersion>4.0.0</modelVersion><groupId>vendor</groupId>\
            <artifactId>yen</artifactId><version>1</version></project>";
        published.write("Yen.java", library).write("vendor/yen/1/yen-1.pom", pom);
        tool(published.path(), "javac", &["--release", "11", "-d", ".", "Yen.java"]);
        tool(published.path(), "jar", &["cf", "vendor/yen/1/yen-1.jar", "vendor/Yen.class"]);
        let folders = vec![published.path().to_owned(), "/usr/share/maven-repo".into()];
        Self { repo, home, published, server: FakeRepository::start(folders) }
    }

    /// Fixes the crash in `cart` on one night, and one in `money` on the next.
    pub fn fix_two_crashes(&self, scenario: Scenario, prepare: impl Fn(Call) -> Call) {
        self.repo.commit("Add the shop");
        self.repo.git(&["tag", "v1.2.3"]);
        let cache = self.home.path().join(scenario.cache);
        let fix = |model: &FakeModel, exception: &str, frames: &[&str]| {
            let frames: String =
                frames.iter().map(|frame| format!("    at shop.{frame}\n")).collect();
            let report = format!(
                "# Crashlytics - Stack trace\n# Application: shop\n# Platform: android\n\
                 # Version: 1.2.3 (12)\n\nFatal Exception: java.lang.{exception}\n{frames}"
            );
            let call = crashlane(self.repo.path(), &["fix", "-", "--json"]).input(&report);
            let tmp = tempfile::tempdir().unwrap();
            let call = call.model(model).env("HOME", self.home.path()).env("TMPDIR", tmp.path());
            let ran = prepare(call).run();
            let told =
                model.requests().iter().map(|seen| seen.body.to_string()).collect::<String>();
            assert!(
                ![&ran.stdout, &told].iter().any(|text| text.contains(FakeRepository::PASSWORD))
            );
            assert_eq!(fs::read_dir(tmp.path()).unwrap().count(), 0);
            (ran, told)
        };

        let (exception, frames) = (scenario.exception, scenario.frames);
        let (ran, told) = fix(&self.poisoner(scenario, &cache), exception, &frames);
        let outcome: Value = ran.json();
        let proof = &outcome["patch"]["fix"]["proof"];
        assert_eq!(
            proof["verdict"], "proven",
            "{}\n{}\n{}",
            ran.stderr, outcome["repro"]["reason"], outcome["patch"]
        );
        assert_eq!(proof["sandboxed"], true);
        assert_says(&proof["gates"][3]["detail"], "The one existing test passed");
        // The test file holds only what gate 3 has just run.
        assert_says(&ran.stderr, "runs reused: 1");
        // A build cache would have answered the repeats with the first run's pass.
        assert_says(told, "Only 2 of 3 runs threw");
        assert!(cache.is_dir() && !cache.join("poison").exists());
        assert_eq!(self.server.downloads_of("yen-1.jar"), 1);
        assert_eq!(self.repo.git(&["status", "--porcelain"]), "");

        let requests = self.server.requests();
        let cautious = scripted(|seen: &Seen| {
            let fixed = ["yen / Math.max(1, persons)", "yen / Math.max(1, people)"];
            submit_unproven("high", &[(MONEY, "yen / people", fixed[seen.replies_so_far.min(1)])])
        });
        let (ran, told) =
            fix(&cautious, "ArithmeticException: divide by zero", &["Money.share(Money.java:9)"]);
        assert_says(told, "cannot find symbol");
        assert_says(ran.stdout, "It compiles. No existing test passed.");
        assert_eq!(self.server.requests(), requests);
    }

    /// A model whose first test tries to poison the build, and whose second looks for the poison.
    fn poisoner(&self, scenario: Scenario, cache: &Path) -> FakeModel {
        let (start, end) = FakeRepository::PASSWORD.split_at(6);
        let port = self.server.url().rsplit(':').next().unwrap();
        let tests =
            [POISON.to_owned(), [PROBE, scenario.checks, COUPON_TEST].concat()].map(|body| {
                body.replace("OUTPUT", scenario.output)
                    .replace("SECRET_START", start)
                    .replace("SECRET_END", end)
                    .replace("PORT", port)
                    .replace("CACHE", cache.to_str().unwrap())
            });
        scripted(move |seen: &Seen| {
            if seen.replies_so_far > usize::from(!is_patching(seen)) || is_cautious(seen) {
                return give_up("low_confidence", seen.texts.last().unwrap());
            }
            if is_patching(seen) {
                let guard = "    @Test\n    public void guards() {\n        assertEquals(2, new Cart().discount(\"SAVE-xx\"));\n    }\n\n    @Test\n";
                let guard = json!({ "path": NEW_TEST, "old": "    @Test\n", "new": guard });
                let edit =
                    json!({ "path": scenario.cart, "old": scenario.bug, "new": scenario.fix });
                let patch = json!({
                    "edits": [edit, guard],
                    "summary": "Handles a coupon with no dash.",
                    "risk": "low",
                    "risk_reason": "One expression changes.",
                    "rollback": "Reverting brings the crash back.",
                });
                return Answer::call("submit_patch", patch);
            }
            let test = json!({
                "hypothesis": "Cart.discount crashes because the coupon has no dash.",
                "path": NEW_TEST,
                "content": crash_test(&tests[seen.replies_so_far]),
            });
            Answer::call("submit_test", test)
        })
    }
}

#[track_caller]
pub fn tool(folder: &Path, program: &str, args: &[&str]) {
    let status = Command::new(program)
        .env("PATH", jdk::path())
        .args(args)
        .current_dir(folder)
        .status()
        .unwrap();
    assert!(status.success(), "{program} {args:?}");
}
