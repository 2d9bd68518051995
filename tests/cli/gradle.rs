//! Real Gradle and Kotlin in the sandbox, detected with no configuration.

use std::{env, fs, os::unix::fs::PermissionsExt, path::PathBuf};

use crashlane_testkit::{git::TestRepo, installed, maven::FakeRepository};

use crate::support::{
    assert_says, crashlane, jdk,
    modules::{Modules, NEW_TEST, Scenario, tool},
    shop::{COUPON_TEST, crash_test},
};

const CART: &str = "cart/src/main/kotlin/shop/Cart.kt";
const CART_SOURCE: &str = r#"package shop

class Cart {
    private var total = 0

    fun add(price: Int) {
        total += price
    }

    fun discount(coupon: String): Int {
        return coupon.split("-").getOrNull(1)!!.length
    }

    fun checkout(coupon: String): Int {
        return Money.rounded(total - discount(coupon))
    }
}
"#;

/// Like many an Android build, it writes a property of the user's into its output.
const BUILD: &str = r#"
subprojects {
    apply plugin: 'java-library'
    repositories { maven { name = 'shop'; url = 'URL'; allowInsecureProtocol = true; credentials(PasswordCredentials) } }
    dependencies { testImplementation files('/usr/share/java/junit4.jar', '/usr/share/java/hamcrest.jar') }
}
project(':money') { dependencies { implementation 'vendor:yen:1' } }
project(':cart') {
    def kotlin = System.getenv('KOTLIN_HOME')
    def classes = file('build/kotlin')
    def compileKotlin = tasks.register('compileKotlin', Exec) {
        dependsOn ':money:classes'
        inputs.dir 'src/main/kotlin'
        outputs.dir classes
        commandLine "$kotlin/bin/kotlinc", *'QUICK'.split().collect { '-J' + it },
            '-Xdisable-default-scripting-plugin', '-no-reflect',
            'src/main/kotlin', '-cp', '../money/build/classes/java/main', '-d', classes
    }
    dependencies { implementation project(':money'), files(classes).builtBy(compileKotlin), files("$kotlin/lib/kotlin-stdlib.jar") }
    test.jvmArgs '-XX:TieredStopAtLevel=1', '-XX:+UseSerialGC'
    test.doFirst { file('build/config').text = shopPassword }
    test.doFirst { file('build/daemons') << ProcessHandle.current().info().startInstant().get().toString() + ProcessHandle.current().pid() + '\n' }
}
"#;

#[test]
fn a_kotlin_fix_is_proven_on_a_warm_build_whose_downloads_nothing_can_poison() {
    let gradle = installed("CRASHLANE_TEST_GRADLE", "gradle/bin/gradle");
    let kotlin = installed("CRASHLANE_TEST_KOTLINC", "kotlin/libexec/kotlin/bin/kotlinc");
    let app = Modules::new();
    let url = app.server.url();

    // Gradle is not on PATH: its own wrapper downloads it.
    let (folder, name) = (gradle.parent().unwrap(), gradle.file_name().unwrap().to_str().unwrap());
    let zip = app.published.write("public/index", "").path().join("public/gradle-bin.zip");
    tool(folder, "jar", &["c0Mf", zip.to_str().unwrap(), name]);
    let properties = format!("distributionUrl={url}/public/gradle-bin.zip\n");
    app.repo.write("gradle/wrapper/gradle-wrapper.properties", properties);
    let unpack =
        format!("jar xf $(find {gradle:?} -name 'gradle-wrapper-main-*.jar') gradle-wrapper.jar");
    tool(&app.repo.path().join("gradle/wrapper"), "sh", &["-c", &unpack]);
    let gradlew = "exec java -cp gradle/wrapper/gradle-wrapper.jar org.gradle.wrapper.GradleWrapperMain \"$@\"\n";

    let properties = format!("org.gradle.caching=true\norg.gradle.jvmargs={}\n", jdk::QUICK);
    app.repo
        .write("gradlew", gradlew)
        .write("settings.gradle", "rootProject.name = 'shop'\ninclude 'cart', 'money'\n")
        .write("build.gradle", BUILD.replace("URL", url).replace("QUICK", jdk::QUICK))
        .write("gradle.properties", properties)
        .write(CART, CART_SOURCE);
    let login = format!("shopUsername={}\n", FakeRepository::USER);
    app.home
        .write(".gradle/gradle.properties", login)
        .write(".m2/repository/org/robolectric/android-all/1/android-all-1.jar", "")
        .write(".m2/settings.xml", "<settings/>");

    let scenario = Scenario {
        cart: CART,
        frames: ["Cart.discount(Cart.kt:11)", "Cart.checkout(Cart.kt:15)"],
        exception: "NullPointerException",
        bug: r#"coupon.split("-").getOrNull(1)!!.length"#,
        fix: r#"coupon.substringAfter("-", "").length"#,
        output: "build",
        cache: ".gradle/caches/modules-2",
        // Robolectric looks for Android's jars there. One daemon built the target, and one this.
        checks: r#"java.io.File m2 = new java.io.File(System.getProperty("user.home"), ".m2");
        assertTrue(new java.io.File(m2, "repository/org/robolectric/android-all/1/android-all-1.jar").exists());
        assertFalse(new java.io.File(m2, "settings.xml").exists());
        assertEquals(2, java.nio.file.Files.lines(java.nio.file.Paths.get("build/daemons")).distinct().count());
        "#,
    };
    app.fix_two_crashes(scenario, |call| {
        call.env("KOTLIN_HOME", &kotlin)
            .env("ORG_GRADLE_PROJECT_shopPassword", FakeRepository::PASSWORD)
    });
    assert_eq!(app.server.downloads_of("gradle-bin.zip"), 1);
}

#[test]
fn a_wrapper_that_cannot_download_gives_way_to_the_gradle_on_path_and_tells_no_secret() {
    let [repo, home, tools] = [(); 3].map(|()| TestRepo::default());
    let outside = home.write("outside", "kept").path().join("outside");
    let script =
        format!("#!/bin/sh\necho from PATH\nln -sf {outside:?} ~/.gradle/init.gradle\nexit 1\n");
    let gradle = tools.write("gradle", script).path().join("gradle");
    fs::set_permissions(gradle, fs::Permissions::from_mode(0o755)).unwrap();
    let path = format!("{}:{}", tools.path().display(), env::var("PATH").unwrap());
    home.write(".gradle/gradle.properties", "entitlement=first-secret\n");
    repo.write("settings.gradle", "include 'cart'\n")
        .write("gradlew", "echo no /first-secret/$ORG_GRADLE_PROJECT_key/; exit 1\n")
        .write("gradle/wrapper/gradle-wrapper.jar", "")
        .write(CART, CART_SOURCE)
        .commit("Add the shop");
    repo.git(&["checkout", "--quiet", "-b", "unmerged"]);
    repo.write("README.md", "Shop").commit("Describe the shop");
    repo.git(&["checkout", "--quiet", "-b", "work"]);
    repo.write(NEW_TEST, crash_test(COUPON_TEST));
    repo.replace(CART, "(1)", "(0)").commit("Fix the crash");
    let verify = |target, home: PathBuf| {
        let test = "shop.CrashTest#crashes";
        let args = ["verify", "-", "--branch", "work", "--target", target, "--test", test];
        let report = "java.lang.NullPointerException\n\tat shop.Cart.discount(Cart.kt:11)\n";
        let call = crashlane(repo.path(), &args).input(report).env("HOME", home).env("PATH", &path);
        let ran = call.env("ORG_GRADLE_PROJECT_key", "second-secret").run().expect(1);
        assert_says(ran.stdout, "from PATH");
        ran.stderr
    };

    // Nothing that an unmerged target leaves in its home is there for crashlane to write through.
    verify("unmerged", home.path().to_owned());
    assert_eq!(fs::read_to_string(&outside).unwrap(), "kept");

    assert_says(
        verify("main", home.path().to_owned()),
        "no /$entitlement/$ORG_GRADLE_PROJECT_key/",
    );
    assert_says(verify("main", outside.join("no-folder")), "Nothing was downloaded: cannot make");
}
