//! Real Gradle in the sandbox, building dependants against libraries that nobody has published.
#![allow(clippy::unwrap_used)]

use crashlane_checkout::Repo;
use crashlane_proof::{Machine, Member, SandboxSettings, TestSettings, Tested, test_dependants};
use crashlane_store::Store;
use crashlane_testkit::{git::TestRepo, installed, samples};
use crashlane_versions::{Repository, next_version, plan};
use serde_json::json;

const FIXED: &str = "src/main/java/c/C.java";
const LIBRARY: &str = "plugins { id 'java-library'; id 'maven-publish' }
group = 'x'
version = '1.0.0'
publishing.publications.create('main', MavenPublication) { from components.java }
";
const CATALOG: &str = "plugins { id 'version-catalog'; id 'maven-publish' }
group = 'x'
version = '1'
catalog { versionCatalog { library('core', 'x:c:1.0.0') } }
publishing.publications.create('main', MavenPublication) { from components.versionCatalog }
";
const IMPORT: &str =
    "dependencyResolutionManagement { versionCatalogs { libs { from 'x:pins:1' } } }";
const DIRECT: &str = "dependencies { implementation 'x:c:1.0.0' }\n";
const JUNIT: &str = "plugins { id 'java' }
dependencies { testImplementation files('/usr/share/java/junit4.jar', '/usr/share/java/hamcrest.jar') }
";

fn repo(name: &str, settings: &str, script: &str) -> TestRepo {
    let repo = TestRepo::default();
    repo.write("settings.gradle", format!("rootProject.name = '{name}'\n{settings}"));
    repo.write("gradle.properties", "org.gradle.jvmargs=-XX:TieredStopAtLevel=1 -XX:+UseSerialGC");
    repo.write("build.gradle", script);
    repo
}

/// Its tests hold that the library gives each of `expected`. The old one is in its own folder.
fn app(settings: &str, script: &str, expected: &[i32]) -> TestRepo {
    let old = "repositories { maven { url = file('old') } }\n";
    let repo = repo("app", settings, &format!("{JUNIT}{old}{script}"));
    let pom = "<project><modelVersion>4.0.0</modelVersion><groupId>x</groupId><artifactId>c</artifactId><version>1.0.0</version></project>";
    repo.write("old/x/c/1.0.0/c-1.0.0.pom", pom).write("C.java", library(1));
    let jar =
        "javac -d out C.java && jar cf old/x/c/1.0.0/c-1.0.0.jar -C out . && rm -r out C.java";
    let made = std::process::Command::new("sh").args(["-c", jar]).current_dir(repo.path()).status();
    assert!(made.unwrap().success());
    let test = |it| {
        format!(
            "@org.junit.Test public void is{it}() {{ org.junit.Assert.assertEquals({it}, c.C.get()); }}"
        )
    };
    let tests: String = expected.iter().map(test).collect();
    repo.write("src/test/java/AppTest.java", format!("public class AppTest {{ {tests} }}"));
    repo
}

fn library(value: i32) -> String {
    format!("package c; public class C {{ public static int get() {{ return {value}; }} }}")
}

/// What becomes of each of `dependants` when `c` is fixed.
async fn tested(dependants: Vec<(&str, TestRepo)>) -> Vec<String> {
    let c = repo("c", "", LIBRARY);
    c.write(FIXED, library(1));
    let repos = Vec::from_iter([("c", c)].into_iter().chain(dependants));
    let (mut heads, mut repositories) = (Vec::new(), Vec::new());
    for (name, repo) in &repos {
        let head = repo.commit("Start");
        let own = Repo::open(repo.path()).unwrap().scratch(&repo.path().join(".own")).unwrap();
        let mut files = own.snapshot(&head).unwrap();
        if *name == "c" {
            files = files.with_files(&[(FIXED.into(), library(2).into())].into()).unwrap();
        }
        let is_app = name.starts_with("app");
        repositories.push(Repository {
            name: name.to_string(),
            url: String::new(),
            files: Ok(files),
            is_app,
        });
        heads.push(head);
    }
    let steps = plan(&repositories, "c", &[FIXED], |it| Ok(next_version(it.current).unwrap()))
        .unwrap()
        .steps;
    let trees = steps
        .iter()
        .zip(&repositories)
        .map(|(step, it)| step.apply(it.files.as_ref().unwrap()).unwrap());
    let trees = Vec::from_iter(trees);
    let gradle = installed("CRASHLANE_TEST_GRADLE", "gradle/bin/gradle");
    let tests = json!({ "timeout_seconds": 300, "toolchains": [gradle], "fetch": false });
    let tests: TestSettings = serde_json::from_value(tests).unwrap();
    let member =
        |it: usize| Member { step: &steps[it], head: &heads[it], files: &trees[it], tests: &tests };
    let journal = Store::in_memory().unwrap().journal(samples::triage().key(), String::new());
    let (members, sandbox) = (
        Vec::from_iter((0..repos.len()).map(member)),
        SandboxSettings { machine: Machine::Protected },
    );

    let results = test_dependants(&members, &sandbox, &[], &journal).await.unwrap();

    println!("{results:#?}");
    let shown = results.iter().map(|result| match result {
        Tested::Passed { tests } => format!("{tests} passed"),
        Tested::Failed { tests, .. } => format!("{} failed", tests.join(", ")),
        Tested::NotBuilt { reason, .. } => reason.clone(),
    });
    shown.collect()
}

#[tokio::test]
async fn cascade_tests_dependants_with_the_patched_library_and_never_with_the_old_one() {
    let locked = app("", &format!("{DIRECT}dependencyLocking {{ lockAllConfigurations() }}"), &[2]);
    locked.write("gradle.lockfile", "x:c:1.0.0=compileClasspath,testRuntimeClasspath\n");
    let force =
        "configurations.all { resolutionStrategy.eachDependency { it.useVersion '1.0.0' } }";
    let held_back = app("", &format!("{DIRECT}{force}"), &[1]);
    assert_eq!(
        tested(vec![("app-locked", locked), ("app-held-back", held_back)]).await,
        ["1 passed", "Its tests would use x:c:1.0.0, not 1.0.1."]
    );
}

#[tokio::test]
#[ignore = "runs Gradle seven times"]
async fn cascade_tests_through_a_catalog_and_finds_a_broken_test_and_an_old_jar() {
    let old_jar = "dependencies { implementation files('old/x/c/1.0.0/c-1.0.0.jar') }\n";
    let dependants = vec![
        ("pins", repo("pins", "", CATALOG)),
        ("app-imports", app(IMPORT, "dependencies { implementation libs.core }", &[2])),
        ("app-breaks", app("", DIRECT, &[1, 3])),
        ("app-has-a-copy", app("", &format!("{old_jar}{DIRECT}"), &[1])),
    ];
    let expected = [
        "No module that uses the library has unit tests.",
        "1 passed",
        "AppTest#is1 failed",
        "Its tests would use one of several copies of c/C.class.",
    ];
    assert_eq!(tested(dependants).await, expected);
}
