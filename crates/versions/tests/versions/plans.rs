use std::collections::BTreeMap;

use crashlane_versions::{Repository, next_version, plan};

use crate::{Trees, left, planned, script, steps};

const FIX: &str = "src/main/java/Cart.java";
const BOTH: &str = "build.gradle:3=1.0.1 build.gradle:5=1.0.1";

#[test]
fn cascade_bumps_a_diamond_once_and_in_order_and_never_the_app_itself() {
    let trees = Trees::new();
    let lock = ("gradle.lockfile", "x:c:1.0.0=runtimeClasspath\ny:z:1=runtimeClasspath");
    let plan = planned(
        &[
            trees.gradle("c", "testImplementation 'x:a:1.0.0'", &[]),
            trees.gradle("app", "api 'x:a:1.0.0'\napi 'x:b:0.9'", &[lock]),
            trees.gradle("b", "api 'x:c:1.0.0'", &[]),
            trees.gradle("a", "api 'x:c:1.0.0'", &[]),
            trees.gradle("aside", "testImplementation 'x:c:1.0.0'", &[]),
        ],
        FIX,
    );
    let app = "app build.gradle:5=1.0.1 build.gradle:6=1.0.1";
    assert_eq!(
        steps(&plan),
        ["c build.gradle:3=1.0.1", &format!("b {BOTH}"), &format!("a {BOTH}"), app]
    );
    assert_eq!((&plan.steps[3].after, left(&plan)), (&vec!["b".to_owned(), "a".into()], vec![]));
    assert_eq!(plan.steps[3].stale[0].command, "./gradlew build --update-locks x:c");
}

#[test]
fn cascade_keeps_every_other_byte() {
    let trees = Trees::new();
    let text = |own: &str, used: &str| {
        let script =
            script(own, &format!("\tapi 'x:c:{used}'  // Zoë's 1.0.0")).replace('\n', "\r\n");
        let latin = script.chars().map(|sign| sign as u8).collect();
        let wide = format!("\u{feff}{script}").encode_utf16().flat_map(u16::to_le_bytes).collect();
        [format!("\u{feff}{script}").into_bytes(), latin, wide]
    };
    for (old, new) in text("1.9.9", "1.0.0").into_iter().zip(text("1.9.10", "1.0.1")) {
        let b = trees.gradle("b", "", &[]);
        let files = b
            .files
            .clone()
            .unwrap()
            .with_files(&BTreeMap::from([("build.gradle".into(), old)]))
            .unwrap();
        let plan = planned(
            &[trees.gradle("c", "", &[]), Repository { files: Ok(files.clone()), ..b }],
            FIX,
        );
        let bumped = plan.steps[1].apply(&files).unwrap();
        assert_eq!(bumped.read("build.gradle").unwrap().unwrap(), new);
        assert!(plan.steps[1].apply(&bumped).is_err());
    }
}

#[test]
fn cascade_releases_only_the_modules_that_ship_the_fix() {
    let trees = Trees::new();
    let c = trees.repository(
        "c",
        &[
            ("settings.gradle", "include ':inner', ':core', ':other'"),
            ("core/build.gradle", &script("1.0.0", "api project(':inner')")),
            ("other/build.gradle", &script("2.0.0", "")),
        ],
    );
    let sample = [
        ("settings.gradle", "rootProject.name = 'b'\ninclude ':sample'"),
        ("sample/build.gradle", "dependencies { api 'x:core:1.0.0' }"),
    ];
    let others = [
        trees.gradle("b", "api 'x:other:2.0.0'", &sample),
        trees.gradle("app", "api 'x:core-android:1.0.0'", &[]),
    ];
    let plan = planned(&[&[c], &others[..]].concat(), "inner/src/main/java/Cart.java");
    assert_eq!(steps(&plan), ["c core/build.gradle:3=1.0.1", "app build.gradle:5=1.0.1"]);
}

#[test]
fn cascade_puts_a_shared_catalog_between_the_fix_and_the_libraries_that_import_it() {
    let trees = Trees::new();
    let pins = script("7", "")
        + "catalog { versionCatalog {
        from(files('shared.toml'))
        library('b', 'x', 'b').version('1.0.0')
    } }";
    let shared = "[versions]\nc = '1.0.0'\n[libraries]\nc = { module = 'x:c', version.ref = 'c' }\nz = 'y:z:1'";
    let importing = |name: &str, uses: &str, more: &str| {
        let settings = format!(
            "rootProject.name = '{name}'\ndependencyResolutionManagement {{ versionCatalogs {{ create('team') {{ from('x:pins:7')\n{more} }} }} }}"
        );
        trees.gradle(name, uses, &[("settings.gradle", &settings)])
    };
    let plan = planned(
        &[
            importing("c", "api team.z", ""),
            importing("app", "api team.b", ""),
            importing("app2", "api team.c", "version('c', '0.9')"),
            importing("b", "api team.c", ""),
            importing("aside", "api team.z", ""),
            trees.gradle("pins", "", &[("build.gradle", &pins), ("shared.toml", shared)]),
        ],
        FIX,
    );
    assert_eq!(
        steps(&plan),
        [
            "c build.gradle:3=1.0.1",
            "pins build.gradle:3=8 build.gradle:9=1.0.1 shared.toml:2=1.0.1",
            "b build.gradle:3=1.0.1 settings.gradle:2=8",
            "app settings.gradle:2=8",
            "app2 settings.gradle:3=1.0.1",
        ]
    );
    assert_eq!((&plan.steps[1].ahead_of, left(&plan)), (&vec!["b".to_owned()], vec![]));
}

#[test]
fn cascade_puts_a_bom_after_the_libraries_that_do_without_it() {
    let trees = Trees::new();
    let bom = script("1.0.0", "constraints { api 'x:c:1.0.0', 'x:b:1.0.0' }")
        + "apply plugin: 'java-platform'";
    let plan = planned(
        &[
            trees.gradle("c", "api platform('x:bom:1.0.0')", &[]),
            trees.gradle("bom", "", &[("build.gradle", &bom)]),
            trees.gradle("app", "api platform('x:bom:1.0.0')\napi 'x:b'", &[]),
            trees.gradle("b", "api 'x:c:1.0.0'", &[]),
        ],
        FIX,
    );
    let bom = format!("bom {BOTH} build.gradle:5=1.0.1");
    assert_eq!(
        steps(&plan),
        ["c build.gradle:3=1.0.1", &format!("b {BOTH}"), &bom, "app build.gradle:5=1.0.1"]
    );
    assert_eq!(left(&plan), [""; 0]);
}

#[test]
fn cascade_takes_a_bom_that_loops_over_its_projects_to_list_them() {
    let trees = Trees::new();
    let bom = "plugins { id 'java-platform' }
        dependencies { constraints { rootProject.subprojects.each { api it } } }";
    let c = trees.repository(
        "c",
        &[
            ("settings.gradle", "include ':core', ':bom'"),
            ("build.gradle", "subprojects { apply plugin: 'maven-publish' }"),
            ("gradle.properties", "group=x\nversion=1.0.0-rc1-SNAPSHOT"),
            ("bom/build.gradle", bom),
        ],
    );
    let app = trees.gradle("app", "api platform('x:bom:0.9')\napi 'x:core'", &[]);
    let plan = planned(&[c, app], &format!("core/{FIX}"));
    assert_eq!(steps(&plan), ["c gradle.properties:2=1.0.0-rc1", "app build.gradle:5=1.0.0-rc1"]);
    assert_eq!(left(&plan), [""; 0]);
}

#[test]
fn cascade_names_what_it_cannot_bump_and_what_lies_behind() {
    let trees = Trees::new();
    let shared = [("gradle.properties", "v=1.0.0")];
    let plan = planned(
        &[
            trees.gradle("c", "", &[]),
            trees.gradle("range", "api 'x:c:1.+'", &[]),
            trees.gradle("computed", "api \"x:c:${newest()}\"", &[]),
            trees.gradle("shared", "api \"x:c:$v\", \"y:z:$v\"", &shared),
            trees.gradle("ahead", "api 'x:c:1.10.0'", &[]),
            trees.gradle(
                "tagged",
                "",
                &[("build.gradle", &script("0", "api 'x:c:1.0.0'").replace("'0'", "describe()"))],
            ),
            trees.gradle("app", "api 'x:range:1.0.0', 'x:tagged:3'\napi 'x:c:1.0.0'", &[]),
            trees.gradle("app2", "api \"x:c:$v\"\n}\nandroid { versionName v", &shared),
            trees.gradle(
                "broken",
                "",
                &[("gradle/libs.versions.toml", "[versions]\n<<<<<<< HEAD")],
            ),
            Repository { files: Err("the host is down".into()), ..trees.gradle("far", "", &[]) },
        ],
        FIX,
    );
    assert_eq!(
        steps(&plan),
        ["c build.gradle:3=1.0.1", "tagged build.gradle:5=1.0.1", "app build.gradle:6=1.0.1"]
    );
    let mut left = left(&plan);
    assert!(left.remove(8).starts_with(
        "broken: look for bumps in gradle/libs.versions.toml. It could not be read: line 2"
    ));
    assert_eq!(
        left,
        [
            "tagged: release a new version in build.gradle:3. The version is computed.",
            "range: bump x:c to 1.0.1 in build.gradle:5. The version is a range or a branch.",
            "computed: bump x:c to 1.0.1 in build.gradle:5. The version is computed.",
            "shared: bump x:c to 1.0.1 in gradle.properties:1. The same value also versions y:z.",
            "ahead: bump x:c to 1.0.1 in build.gradle:5. It asks for a higher version, which may lack the fix.",
            "app2: bump x:c to 1.0.1 in gradle.properties:1. The same value also versions the app.",
            "app: bump x:range in build.gradle:5. It waits for range.",
            "app: bump x:tagged in build.gradle:5. It waits for tagged.",
            "far: look for bumps. It could not be read: the host is down.",
        ]
    );
}

#[test]
fn cascade_leaves_the_bump_that_closes_a_cycle() {
    let trees = Trees::new();
    let plan = planned(
        &[
            trees.gradle("c", "api 'x:b:1.0.0'", &[]),
            trees.gradle("b", "api 'x:c:1.0.0'", &[]),
            trees.gradle("app", "api 'x:b:1.0.0'", &[]),
        ],
        FIX,
    );
    assert_eq!(
        steps(&plan),
        ["c build.gradle:3=1.0.1", &format!("b {BOTH}"), "app build.gradle:5=1.0.1"]
    );
    assert_eq!(
        left(&plan),
        ["c: bump x:b to 1.0.1 in build.gradle:5. It closes a dependency cycle of c, b."]
    );
}

#[test]
fn cascade_has_no_edits_for_what_is_merged_and_lowers_nothing() {
    let trees = Trees::new();
    let repositories = [trees.gradle("c", "", &[]), trees.gradle("app", "api 'x:c:1.0.0'", &[])];
    let with = |number: &str| plan(&repositories, "c", &[FIX], |_| Ok(number.to_owned()));
    assert_eq!(steps(&with("1.0.0").unwrap()), ["c", "app"]);
    assert_eq!(steps(&with("0.9").unwrap()), ["c", "app"]);
    assert_eq!(
        with("1.+").unwrap_err().to_string(),
        "c is at 1.0.0, so its next version cannot be 1.+"
    );
}

#[test]
fn cascade_takes_the_smallest_next_version() {
    for pair in [
        "1.2.9 1.2.10",
        "1.2 1.2.1",
        "7 8",
        "1.2.3.4 1.2.3.5",
        "2024.01.00 2024.01.01",
        "1.3.0-SNAPSHOT 1.3.0",
        "2.0.0-alpha09 2.0.0-alpha10",
        "2.0.0-rc.1 2.0.0-rc.2",
        "2.0.0-beta 2.0.0-beta.1",
        "31.1-jre 31.1.1-jre",
        "1.2.3.RELEASE 1.2.4.RELEASE",
        "1.2.3+7 1.2.4+7",
    ] {
        let (old, new) = pair.split_once(' ').unwrap();
        assert_eq!(next_version(old).as_deref(), Some(new));
    }
    assert_eq!(["1.+", "[1,2)", "latest.release", ""].map(next_version), [const { None }; 4]);
}
