use std::collections::BTreeSet;

use crashlane_schema::version_order;
use crashlane_versions::{Build, Reason, next_version};
use proptest::{
    collection::vec,
    prelude::*,
    test_runner::{RngSeed, TestRunner},
};

use crate::{Trees, planned};

fn runner(cases: u32) -> TestRunner {
    let rng_seed = RngSeed::Fixed(1);
    TestRunner::new(ProptestConfig {
        cases,
        rng_seed,
        failure_persistence: None,
        ..ProptestConfig::default()
    })
}

#[test]
fn cascade_finds_only_true_spans_in_any_text() {
    let trees = Trees::new();
    let pieces = concat!(
        r#"(dependencies \{|api |"x:a:|'x:a:1\.0'|1\.0|\$v|\$\{v\}|v = |ext\.|version|val |if \(|v \+ v|"""|/\*|"#,
        r#"\npod |'A', |<<-A|\n\[libraries\]\na = |\.package\(url: "a", |from: |[é"'(){}\[\],:#\n \\]){0,30}"#
    );
    let paths = [
        "build.gradle",
        "k/build.gradle.kts",
        "gradle.properties",
        "gradle/libs.versions.toml",
        "Podfile",
        "A.podspec",
        "Package.swift",
    ];
    let check = |text: String| {
        let files =
            [&paths.map(|path| (path, &*text))[..], &[("k/settings.gradle", &*text)]].concat();
        for module in Build::read(&trees.of(&files), "a").unwrap().modules {
            for version in module.dependencies.iter().map(|it| &it.version).chain(&module.version) {
                prop_assert_eq!(text.get(version.span.range.clone()), Some(&*version.span.text));
            }
        }
        Ok(())
    };
    runner(400).run(&pieces, check).unwrap();
}

#[test]
fn cascade_over_any_graph_makes_or_names_every_bump() {
    let trees = Trees::new();
    let check = |uses: Vec<Vec<(usize, bool)>>| {
        let repository = |(index, uses): (usize, &Vec<(usize, bool)>)| {
            let line = |(used, is_plain): &(usize, bool)| {
                format!("api 'x:r{used}:1.0.{}'\n", if *is_plain { "0" } else { "+" })
            };
            trees.gradle(&format!("r{index}"), &uses.iter().map(line).collect::<String>(), &[])
        };
        let plan = planned(&Vec::from_iter(uses.iter().enumerate().map(repository)), "A.java");
        let order = Vec::from_iter(plan.steps.iter().map(|step| &step.repository));
        prop_assert_eq!((&**order[0], BTreeSet::from_iter(&order).len()), ("r0", order.len()));
        for (at, step) in plan.steps.iter().enumerate() {
            prop_assert!(step.bumps.iter().all(|bump| order[..at].contains(&&bump.library)));
            prop_assert_eq!(step.bumps.is_empty(), at == 0);
        }
        for (index, uses) in uses.iter().enumerate() {
            let name = format!("r{index}");
            let bumps =
                plan.steps.iter().filter(|it| it.repository == name).flat_map(|it| &it.bumps);
            let left = plan.left.iter().filter(|it| it.repository == name);
            let left = left
                .filter(|it| !matches!(&it.reason, Reason::Cycle(names) if !names.contains(&name)));
            let lines = Vec::from_iter(
                bumps
                    .map(|it| it.place.line)
                    .chain(left.filter_map(|it| Some(it.place.as_ref()?.line))),
            );
            for (line, (used, _)) in (5..).zip(uses) {
                let is_released = *used != index && order.contains(&&format!("r{used}"));
                prop_assert!(!is_released || lines.iter().filter(|it| **it == line).count() == 1);
            }
        }
        Ok(())
    };
    runner(100).run(&vec(vec((0..6_usize, prop::bool::weighted(0.85)), 0..4), 6), check).unwrap();
}

#[test]
fn cascade_never_counts_down() {
    let versions = r"[0-9]{1,3}(\.[0-9]{1,2}){0,3}(-jre|-(alpha|rc)(\.?[0-9]{1,2})?)?(-SNAPSHOT)?";
    let check = |version: String| {
        prop_assert!(version_order(&next_version(&version).unwrap()) > version_order(&version));
        Ok(())
    };
    runner(500).run(&versions, check).unwrap();
}
