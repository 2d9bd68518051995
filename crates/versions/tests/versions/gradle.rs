use crashlane_versions::Build;

use crate::{Files, Trees, dependencies};

fn published(files: Files<'_>) -> Vec<String> {
    let build = Build::read(&Trees::new().of(files), "").unwrap();
    let modules = build.modules.iter().filter(|module| module.is_published);
    let shown = modules.flat_map(|module| {
        let version = module.version.as_ref().unwrap();
        let number = version.number().unwrap_or("computed");
        module.artifacts.iter().map(move |it| format!("{it} {number} {}", version.span.path))
    });
    shown.collect()
}

#[test]
fn cascade_reads_every_form_of_a_catalog() {
    let catalog = r#"[versions]
a = "1.1" # was "0.9"
rich = { strictly = '1.4' }
[libraries]
a-core = { module = "x:a", version.ref = "a" }
b = "x:b:1.2"
c = { group = "x", name = "c", version = "1.3" }
d = { module = "x:d", version = { ref = "rich" } }
e = { module = "x:e", version = { strictly = "[1, 2[", prefer = "1.5" } }
f_bom = { module = "x:f", version.require = "1.6" }
g = { module = "x:g" }
b-extensions = "x:j:1.8"
[libraries.h]
module = "x:h"
version = "1.7!!"
[bundles]
pair = ["b", "c"]
"#;
    let script = "dependencies {
        api(libs.a.core) { exclude(group = \"x\", module = \"no\") }
        implementation(libs.bundles.pair)
        runtimeOnly(libs.d.get()); implementation(libs.e)
        implementation(platform(libs.f.bom))
        implementation(libs.g)
        testImplementation(libs.h)
        implementation(\"x:i:${libs.versions.a.get()}\")
        implementation(libs.b.extensions)
    }";
    assert_eq!(
        dependencies(&[("gradle/libs.versions.toml", catalog), ("build.gradle.kts", script)]),
        [
            "Ships x:a Plain 1.1 gradle/libs.versions.toml:2",
            "Ships x:b Plain 1.2 gradle/libs.versions.toml:6",
            "Ships x:c Plain 1.3 gradle/libs.versions.toml:7",
            "Ships x:d Strict 1.4 gradle/libs.versions.toml:3",
            "Ships x:e Range",
            "Platform x:f Plain 1.6 gradle/libs.versions.toml:10",
            "Ships x:g Managed",
            "Unshipped x:h Strict 1.7 gradle/libs.versions.toml:15",
            "Ships x:i Plain 1.1 gradle/libs.versions.toml:2",
            "Ships x:j Plain 1.8 gradle/libs.versions.toml:12",
        ]
    );
}

#[test]
fn cascade_reads_groovy_and_nothing_that_only_looks_like_a_dependency() {
    let root = "buildscript { ext.b = '1.2'; dependencies { classpath 'x:tool:9' } }
apply from: \"$rootDir/deps.gradle\"
ext { twice = '1' }
if (ci) ext.twice = '2'";
    let shared = "ext.versions = [\n  d: '1.4',\n]\next.deps = [net: [d: \"x:d:${versions.d}\"]]";
    let script = r#"def own = '1.1'
description = "dependencies { api 'x:no:1' }"
dependencies {
    // api 'x:no:1'
    /* api 'x:no:1' */ api "x:a:$own", "x:b:$rootProject.ext.b"
    implementation group: 'x', name: 'c',
        version: cVersion
    implementation deps.net.d
    println 'x:no:1'
    if (full) implementation 'x:e:' + project.property('e.version') + '@aar'
    implementation('x:f') { version { strictly '1.6' }; because 'x:no:1' }
    constraints { api 'x:g:1.7' }
    api "x:h:$twice"
    api "x:i:1.$own"
    api 'x:j:1.+'
    api "x:k:${latest()}"
    debugImplementation 'x:l:2'
}
configurations.all { resolutionStrategy.force 'x:m:3' }"#;
    assert_eq!(
        dependencies(&[
            ("settings.gradle", "include ':lib'"),
            ("gradle.properties", "# cVersion=0\ncVersion = 1.3\ne.version:1.5\n"),
            ("build.gradle", root),
            ("deps.gradle", shared),
            ("lib/build.gradle", script),
        ]),
        [
            "Unshipped x:tool Plain 9 build.gradle:1",
            "Ships x:a Plain 1.1 lib/build.gradle:1",
            "Ships x:b Plain 1.2 build.gradle:1",
            "Ships x:c Plain 1.3 gradle.properties:2",
            "Ships x:d Plain 1.4 deps.gradle:2",
            "Ships x:e Plain 1.5 gradle.properties:3",
            "Ships x:f Strict 1.6 lib/build.gradle:11",
            "Constraint x:g Plain 1.7 lib/build.gradle:12",
            "Ships x:h Computed",
            "Ships x:i Computed",
            "Ships x:j Range",
            "Ships x:k Computed",
            "Unshipped x:l Plain 2 lib/build.gradle:17",
            "Constraint x:m Strict 3 lib/build.gradle:19",
        ]
    );
}

#[test]
fn cascade_reads_kotlin_and_the_builds_own_logic() {
    let objects = r#"object Versions {
    const val c = "1.3"
}
object Libs {
    object Net {
        private const val version = "1.4"
        const val d = "x:d:$version"
    }
}"#;
    let script = r#"plugins { id("shop.library") }
val aVersion: String by project
val b by extra("1.2")
/* /* nested */ dependencies { api("x:no:1") } */
dependencies {
    implementation("x:a:$aVersion")
    implementation(group = "x", name = "b", version = b)
    "freeImplementation"("x", "c", Versions.c)
    add("api", Libs.Net.d)
}
kotlin.sourceSets {
    commonMain.dependencies { api("x:e:${providers.gradleProperty("aVersion").get()}") }
    val commonTest by getting { dependencies { api("x:f:2") } }
    getByName("androidMain").dependencies { api("x:h:4") }
}"#;
    assert_eq!(
        dependencies(&[
            ("settings.gradle.kts", ""),
            ("gradle.properties", "aVersion=1.1"),
            ("buildSrc/build.gradle.kts", "plugins { `kotlin-dsl` }"),
            ("buildSrc/src/main/kotlin/Libs.kt", objects),
            ("buildSrc/src/main/kotlin/shop.library.gradle.kts", "dependencies { api(\"x:g:3\") }"),
            ("buildSrc/src/main/kotlin/shop.other.gradle.kts", "dependencies { api(\"x:no:1\") }"),
            ("build.gradle.kts", script),
        ]),
        [
            "Ships x:a Plain 1.1 gradle.properties:1",
            "Ships x:b Plain 1.2 build.gradle.kts:3",
            "Ships x:c Plain 1.3 buildSrc/src/main/kotlin/Libs.kt:2",
            "Ships x:d Plain 1.4 buildSrc/src/main/kotlin/Libs.kt:6",
            "Ships x:e Plain 1.1 gradle.properties:1",
            "Unshipped x:f Plain 2 build.gradle.kts:13",
            "Ships x:h Plain 4 build.gradle.kts:14",
            "Ships x:g Plain 3 buildSrc/src/main/kotlin/shop.library.gradle.kts:1",
        ]
    );
}

#[test]
fn cascade_finds_where_each_module_is_named_and_versioned() {
    let publishes = "apply plugin: 'maven-publish'\n";
    let publication = "publishing { publications { create<MavenPublication>(\"it\") {
        groupId = \"y\"; artifactId = \"other\"; version = \"3.0\" } } }";
    assert_eq!(
        published(&[
            (
                "settings.gradle",
                "include ':a', ':b', ':c', ':d', ':e', ':sample'\nrootProject.name = 'all'"
            ),
            (
                "build.gradle",
                "plugins { id 'maven-publish' }\nallprojects { group 'x'; version = release }\ntask t { group = 'no' }"
            ),
            ("gradle.properties", "release=1.0"),
            ("a/build.gradle", publishes),
            (
                "b/build.gradle",
                "plugins { id 'maven-publish' }\nversion = '2.0'\nif (ci) version += '-SNAPSHOT'"
            ),
            ("c/build.gradle.kts", publication),
            ("d/build.gradle.kts", "mavenPublishing { coordinates(\"z\", \"dee\", \"4.0\") }"),
            ("e/gradle.properties", "GROUP=w\nPOM_ARTIFACT_ID=eee\nVERSION_NAME=5.0"),
            ("sample/build.gradle", "plugins { id 'com.android.application' }"),
        ]),
        [
            "x:a 1.0 gradle.properties",
            "x:b computed b/build.gradle",
            "y:other 3.0 c/build.gradle.kts",
            "z:dee 4.0 d/build.gradle.kts",
            "w:eee 5.0 e/gradle.properties",
        ]
    );
}

#[test]
fn cascade_takes_projects_and_included_builds_for_source() {
    let script = "dependencies { api project(path: ':net'), projects.dataModel, 'x:kit:1'
        testImplementation project(':fakes') }";
    let files = Trees::new().of(&[
        ("settings.gradle", "include ':net', ':data-model', ':fakes'\nincludeBuild 'kit'"),
        ("build.gradle", script),
        ("kit/settings.gradle", ""),
        ("kit/build.gradle", "group = 'x'"),
    ]);
    let modules = Build::read(&files, "").unwrap().modules;
    let needed = Vec::from_iter(modules[0].needs.iter().map(|it| &*modules[*it].folder));
    assert_eq!((needed, modules[0].dependencies.len()), (vec!["net/", "data-model/", "kit/"], 0));
}
