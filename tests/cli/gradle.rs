//! Real Gradle in the sandbox, detected with no configuration.

use std::{env, fs, path::PathBuf};

use crate::support::{
    assert_says, crashlane,
    model::competent,
    shop::{Bug, Shop},
};

#[test]
fn fix_proves_a_crash_in_a_gradle_build_with_no_configuration() {
    let shop = Shop::with(|repo| {
        let build = "plugins { id 'java' }\ndependencies { testImplementation files('/usr/share/java/junit4.jar', '/usr/share/java/hamcrest.jar') }\n";
        // The build cache would answer a repeated test without running it.
        let properties = "org.gradle.caching=true\norg.gradle.jvmargs=-XX:TieredStopAtLevel=1 -XX:+UseSerialGC\n";
        repo.write("settings.gradle", "rootProject.name = 'shop'\n")
            .write("build.gradle", build)
            .write("gradle.properties", properties);
        fs::remove_file(repo.path().join("run-tests")).unwrap();
    });
    let mut path: Vec<PathBuf> = env::split_paths(&env::var_os("PATH").unwrap()).collect();
    path.extend(
        env::var_os("CRASHLANE_TEST_GRADLE")
            .map(|gradle| PathBuf::from(gradle).parent().unwrap().to_owned()),
    );
    assert!(
        path.iter().any(|folder| folder.join("gradle").is_file()),
        "no Gradle: run scripts/test, which installs it"
    );
    let model = competent();

    let call = crashlane(shop.repo.path(), &["fix", "-", "--json"]).input(&Bug::LastPrice.report());
    let outcome =
        call.model(&model).env("PATH", env::join_paths(path).unwrap()).run().expect(0).json();

    let proof = &outcome["patch"]["fix"]["proof"];
    assert_eq!(proof["verdict"], "proven", "{outcome:#}");
    assert_says(&proof["gates"][3]["detail"], "2 existing tests passed");
    assert_eq!(shop.fix_branches().len(), 1);
    assert_eq!(shop.repo.git(&["status", "--porcelain"]), "");
}
