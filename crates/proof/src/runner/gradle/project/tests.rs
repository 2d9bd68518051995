use crashlane_checkout::Repo;
use crashlane_testkit::git::TestRepo;
use serde_json::{Value, json};

use super::*;

struct Build {
    files: Snapshot,
    settings: TestSettings,
    _repo: TestRepo,
}

impl Build {
    fn of(files: &[(&str, &str)]) -> Self {
        let repo = TestRepo::default();
        for (path, text) in files {
            repo.write(path, text);
        }
        let files = Repo::open(repo.path()).unwrap().snapshot(&repo.commit("Add a build")).unwrap();
        Self { files, settings: settings(json!({})), _repo: repo }
    }

    fn project(&self, site: &str) -> Project {
        Project::find(&self.files, site, &self.settings).unwrap().unwrap()
    }

    /// The task that runs a new test of `site`, and that test's folder.
    fn plan(&self, site: &str) -> String {
        let project = self.project(site);
        let folder = project.test_home(&self.files, site).unwrap().folder;
        let test = format!("{folder}T.kt");
        let tasks = project.tasks(&Selection::ModulesOf(&[site, &test]), &self.files).unwrap();
        assert_eq!(tasks.args.len(), 2, "{:?}", tasks.args);
        format!("{} {folder}", tasks.args[0])
    }

    fn frameworks(&self, site: &str) -> Vec<String> {
        self.project(site).test_home(&self.files, site).unwrap().frameworks
    }
}

fn settings(mut keys: Value) -> TestSettings {
    keys["timeout_seconds"] = 1.into();
    serde_json::from_value(keys).unwrap()
}

const FLAVOURED: &str = "\u{feff}apply plugin: 'com.android.application'\r
android {\r
  flavorDimensions 'tier',\r
    'store'\r
  productFlavors {\r
    // old { dimension 'tier' }\r
    play { dimension 'store' }\r
    fdroid { dimension = \"store\"; isDefault = true }\r
    paid { dimension 'tier' }\r
    free { dimension 'tier'; resValue 'string', 'brace', '}' }\r
    freeTrial { dimension 'tier' }\r
    all { ext.x = 1 }\r
  }\r
  buildTypes { staging { } }\r
}\r
dependencies {\r
  testImplementation 'junit:junit:4.13', \"org.robolectric:robolectric:$v\"\r
  androidTestImplementation 'io.mockk:mockk-android:1'\r
}";

fn flavoured() -> Build {
    Build::of(&[("settings.gradle", "include ':app'"), ("app/build.gradle", FLAVOURED)])
}

#[test]
fn a_projects_path_comes_from_the_settings_and_not_from_its_folder() {
    let settings = r#"
        include(":app",
            "core:model", ":pay") // ":gone"
        include(":shared")
        project(":pay").projectDir = File(rootDir, "features/payments")
        project(":shared").projectDir = file("../common")
        project(":core").name = "base"
        includeBuild("libs/money")"#;
    let build = Build::of(&[
        ("android/settings.gradle.kts", settings),
        ("android/libs/money/settings.gradle", "include 'api'"),
        ("android/sample/settings.gradle", ""),
    ]);
    for (module, task) in [
        ("android/core/model/", ":base:model:test"),
        ("android/features/payments/", ":pay:test"),
        ("android/libs/money/api/", ":money:api:test"),
        ("common/", ":shared:test"),
    ] {
        let site = format!("{module}src/main/java/A.java");
        assert_eq!(build.project(&site).root, "android/");
        assert_eq!(build.plan(&site), format!("{task} {module}src/test/java/"));
    }
    assert_eq!(build.project("android/sample/src/main/java/A.java").root, "android/sample/");
}

#[test]
fn folders_show_the_projects_that_a_loop_includes() {
    let build =
        Build::of(&[("settings.gradle", "file('libs').eachDir { include \":libs:${it.name}\" }")]);
    assert_eq!(build.plan("libs/a/src/main/kotlin/A.kt"), ":libs:a:test libs/a/src/test/kotlin/");
}

#[test]
fn the_crashs_source_set_decides_the_variant_and_the_tests_folder() {
    let mut build = flavoured();
    for (set, variant, tests) in [
        ("main", "PaidFdroidDebug", "test"),
        ("free", "FreeFdroidDebug", "testFree"),
        ("play", "PaidPlayDebug", "testPlay"),
        ("freeTrialPlay", "FreeTrialPlayDebug", "testFreeTrialPlay"),
        ("staging", "PaidFdroidStaging", "testStaging"),
    ] {
        let plan = build.plan(&format!("app/src/{set}/java/A.kt"));
        assert_eq!(plan, format!(":app:test{variant}UnitTest app/src/{tests}/java/"));
    }
    let site = "app/src/free/java/A.kt";
    assert_eq!(build.frameworks(site), ["JUnit 4", "Robolectric"]);

    let tests = [("a.B#starts empty".parse().unwrap(), "app/src/test/java/B.kt".to_owned())];
    let one = build.project(site).tasks(&Selection::Tests(&tests), &build.files).unwrap();
    assert_eq!(
        one.args,
        [":app:testFreeFdroidDebugUnitTest", "--rerun", "--tests", "a.B.starts empty"]
    );
    assert_eq!(one.reports, ["app/build/test-results/testFreeFdroidDebugUnitTest/*.xml"]);

    let both = Selection::ModulesOf(&[site, "app/src/paid/java/A.kt"]);
    let both = build.project(site).tasks(&both, &build.files).unwrap();
    assert_eq!(both.args[2], ":app:testPaidFdroidDebugUnitTest");

    build.settings = settings(json!({ "task": "testMine" }));
    assert_eq!(build.plan(site), ":app:testMine app/src/testFree/java/");
    build.settings = settings(json!({ "task": ":shop-app:testMine" }));
    assert_eq!(build.plan(site), ":shop-app:testMine app/src/testFree/java/");
}

#[test]
fn convention_plugins_and_catalogs_are_followed() {
    let catalog = r#"
        [libraries]
        mocks = { group = "io.mockk", name = "mockk" }
        flows = "app.cash.turbine:turbine:1"
        unused = { module = "org.mockito:mockito-core" }
        [bundles]
        unit-test = ["mocks", "flows"]
        [plugins]
        shop-feature = { id = "shop.feature" }
        agp = "com.android.library:8""#;
    let registration = r#"plugins { `kotlin-dsl` }
        gradlePlugin { plugins { register("feature") {
            id = libs.plugins.shop.feature.get().pluginId
            implementationClass = "shop.FeaturePlugin"
        } } }"#;
    let plugin = r#"
class FeaturePlugin : Plugin<Project> {
    override fun apply(target: Project) {
        target.pluginManager.apply(libs.findPlugin("agp").get().get().pluginId)
        addFlavours()
        dependencies { add("testImplementation", libs.findBundle("unit.test").get()) }
    }
}
enum class ShopDimension { tier, store }
enum class Flavour(val dimension: ShopDimension, val suffix: String = "") {
    web(ShopDimension.store), demo(ShopDimension.tier, suffix = ".demo"), live(ShopDimension.tier);
}
internal fun CommonExtension<*, *>.addFlavours() {
    ShopDimension.entries.forEach { flavorDimensions += it.name }
    productFlavors { Flavour.values().forEach { create(it.name) { dimension = it.dimension.name } } }
}"#;
    let build = Build::of(&[
        (
            "settings.gradle.kts",
            "pluginManagement { includeBuild(\"logic\") }\ninclude(\"cart\", \"tax\", \"test-kit\")",
        ),
        ("build.gradle.kts", "plugins { alias(libs.plugins.agp) apply false }"),
        ("gradle/libs.versions.toml", catalog),
        ("logic/build.gradle.kts", registration),
        ("logic/src/main/kotlin/FeaturePlugin.kt", plugin),
        (
            "buildSrc/src/main/kotlin/shop.jvm.gradle.kts",
            "dependencies { testImplementation(projects.testKit) }",
        ),
        ("cart/build.gradle.kts", "plugins { alias(libs.plugins.shop.feature) }"),
        ("tax/build.gradle.kts", "plugins { id(\"shop.jvm\") }"),
        ("tax/src/test/java/T.kt", ""),
        (
            "test-kit/build.gradle",
            "dependencies { api 'org.junit.jupiter:junit-jupiter:5'\n implementation libs.unused }",
        ),
    ]);
    let (cart, tax) = ("cart/src/live/kotlin/A.kt", "tax/src/main/kotlin/A.kt");
    assert_eq!(build.plan(cart), ":cart:testLiveWebDebugUnitTest cart/src/testLive/kotlin/");
    assert_eq!(build.frameworks(cart), ["MockK", "Turbine"]);
    assert_eq!(build.plan(tax), ":tax:test tax/src/test/java/");
    assert_eq!(build.frameworks(tax), ["JUnit 5"]);
    assert_eq!(build.plan("src/main/java/A.java"), ":test src/test/java/");
}

#[test]
fn a_multiplatform_module_is_tested_on_the_target_that_compiles_the_file() {
    let both = r#"plugins { kotlin("multiplatform"); id("com.android.library") }
        kotlin { jvm("desktop"); androidTarget()
            sourceSets { commonTest.dependencies { implementation(kotlin("test")) }
                val androidUnitTest by getting { dependencies { implementation("io.mockk:mockk:1") } } } }"#;
    let single = "plugins { id 'org.jetbrains.kotlin.multiplatform'\n id 'com.android.kotlin.multiplatform.library' }";
    let build = Build::of(&[
        ("settings.gradle", "include 'a', 'b'"),
        ("a/build.gradle.kts", both),
        ("b/build.gradle", single),
    ]);
    for (sources, plan) in [
        ("a/src/commonMain", ":a:desktopTest a/src/commonTest/kotlin/"),
        ("a/src/desktopMain", ":a:desktopTest a/src/desktopTest/kotlin/"),
        ("a/src/androidMain", ":a:testDebugUnitTest a/src/androidUnitTest/kotlin/"),
        ("b/src/commonMain", ":b:testAndroidHostTest b/src/commonTest/kotlin/"),
        ("b/src/androidMain", ":b:testAndroidHostTest b/src/androidHostTest/kotlin/"),
    ] {
        assert_eq!(build.plan(&format!("{sources}/kotlin/A.kt")), plan);
    }
    assert_eq!(build.frameworks("a/src/commonMain/kotlin/A.kt"), ["kotlin.test"]);
    assert_eq!(build.frameworks("a/src/androidMain/kotlin/A.kt"), ["kotlin.test", "MockK"]);
    let native =
        build.project("a/src/iosMain/kotlin/A.kt").equip(&build.files, &mut Toolchain::default());
    assert!(native.unwrap().unwrap_err().0.contains("neither the JVM nor Android"));
}

#[test]
fn test_sources_that_a_script_moves_are_found() {
    let script = "android {\n sourceSets.test {\n java.srcDirs = ['checks']\n }\n testBuildType 'release'\n}";
    let build = Build::of(&[("build.gradle", script)]);
    assert_eq!(build.plan("src/org/shop/A.java"), ":testReleaseUnitTest checks/");
}

#[test]
fn device_tests_get_the_connected_task_only_when_devices_are_on() {
    let mut build = flavoured();
    let tests = ["a.B#opens", "a.C"]
        .map(|id| (id.parse().unwrap(), "app/src/androidTestFree/java/B.kt".to_owned()));
    let tasks = |build: &Build| {
        build
            .project("app/src/main/java/A.kt")
            .tasks(&Selection::Tests(&tests), &build.files)
            .unwrap()
            .args
    };
    assert_eq!(tasks(&build)[0], ":app:testFreeFdroidDebugUnitTest");

    build.settings = settings(json!({ "devices": true }));
    let filter = "-Pandroid.testInstrumentationRunnerArguments.class=a.B#opens,a.C";
    assert_eq!(tasks(&build), [":app:connectedFreeFdroidDebugAndroidTest", "--rerun", filter]);
    assert!(!build.project("src/main/java/A.java").has_devices, "a JVM module keeps its sandbox");

    build.settings = settings(json!({ "devices": true, "task": "testFreePlayDebugUnitTest" }));
    assert_eq!(tasks(&build)[0], ":app:connectedFreePlayDebugAndroidTest");
}

#[test]
fn only_the_sdks_own_parts_are_mounted_from_where_local_properties_points() {
    let (mut build, disk) = (flavoured(), TestRepo::default());
    let sdk = disk.path().canonicalize().unwrap().join("my sdk");
    disk.write("my sdk/platforms/android-35/android.jar", "").write("my sdk/release.keystore", "");
    let named = sdk.to_str().unwrap().replace(' ', "\\ ");
    disk.write("local.properties", format!("#sdk.dir=/old\r\nsdk.dir = {named}\r\n"));
    build.settings.checkout = Some(disk.path().to_owned());

    let mut toolchain = Toolchain::default();
    build.project("app/src/main/java/A.kt").equip(&build.files, &mut toolchain).unwrap().unwrap();
    assert_eq!(toolchain.readable, [sdk.join("platforms")]);
    assert_eq!(toolchain.env["ANDROID_HOME"], sdk);
}
