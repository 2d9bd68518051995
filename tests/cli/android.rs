//! An Android module through the binary, with a script in place of Gradle and the device.

use std::{fs, os::unix::fs::PermissionsExt};

use crashlane_testkit::git::TestRepo;
use serde_json::Value;

use crate::support::{
    assert_says,
    shop::{Bug, COUPON_TEST, NEW_TEST, Shop, crash_test, fix_coupon},
};

const BUILD: &str =
    "plugins { id 'com.android.application' }\nandroid { productFlavors { free {}; paid {} } }\n";
const DEVICE_TEST: &str = "src/androidTest/java/shop/CrashTest.java";
const TRUSTED: &str = "[sandbox]\nmachine = \"trusted\"";

fn android_shop() -> Shop {
    let shop = Shop::with(|repo| {
        repo.write("settings.gradle", "")
            .write("build.gradle", BUILD)
            .write(".gitignore", "local.properties\n");
    });
    for folder in ["gradle/bin", "sdk/platforms/android-35"] {
        fs::create_dir_all(shop.folder().join(folder)).unwrap();
    }
    shop.write("gradle/bin/gradle", include_str!("support/android-gradle.sh"));
    shop.write("sdk/platforms/android-35/android.jar", "");
    let executable = fs::Permissions::from_mode(0o755);
    fs::set_permissions(shop.folder().join("gradle/bin/gradle"), executable).unwrap();
    shop
}

fn name_the_sdk(shop: &Shop) {
    shop.repo.write("local.properties", format!("sdk.dir={}/sdk\n", shop.folder().display()));
}

/// Verifies the fix with `top` and the `tests` keys in the configuration.
fn verify(shop: &Shop, top: &str, keys: &str, add_test: impl FnOnce(&TestRepo)) -> Value {
    let app = shop.app_table("shop");
    shop.write(
        "crashlane.toml",
        &format!("{top}\n{app}[apps.shop.tests]\ntoolchains = [\"gradle\"]\n{keys}\n"),
    );
    shop.verify(Bug::Coupon, |repo| {
        fix_coupon(repo);
        add_test(repo);
    })
}

fn device_test(repo: &TestRepo) {
    repo.write(DEVICE_TEST, crash_test(COUPON_TEST));
}

#[test]
fn a_crash_that_kills_the_app_on_a_device_is_proven_once_all_that_it_needs_is_there() {
    let shop = android_shop();
    let no_sdk = verify(&shop, "", "", device_test);
    assert_eq!(no_sdk["verdict"], "skipped");
    assert_says(&no_sdk["reasons"][0], "no toolchain here: ");
    assert_says(&no_sdk["reasons"][0], "set ANDROID_HOME");

    name_the_sdk(&shop);
    let protected = verify(&shop, "", "devices = true", device_test);
    assert_eq!(protected["verdict"], "skipped");
    assert_says(&protected["reasons"][0], "need an Android device");

    let no_device = verify(&shop, TRUSTED, "devices = true", device_test);
    assert_eq!(no_device["verdict"], "not_run");
    assert_says(&no_device["output"], "No device is attached");

    let keys = "devices = true\nenv = { DEVICE = \"Pixel(AVD) - 15\" }";
    let proof = verify(&shop, TRUSTED, keys, device_test);
    assert_eq!(proof["verdict"], "proven", "{proof:#}");
    assert_says(&proof["gates"][1]["detail"], "3 of 3 runs threw java.lang.ArrayIndexOutOfBounds");
}

#[test]
fn a_method_that_is_not_mocked_is_no_reproduction() {
    let shop = android_shop();
    name_the_sdk(&shop);
    let body = "android.util.Log.d();\nassertEquals(0, cart.total());";
    let stub = "package android.util;\npublic class Log { public static void d() { throw new RuntimeException(\"Method d in android.util.Log not mocked.\"); } }\n";
    let proof = verify(&shop, "", "", |repo| {
        repo.write(NEW_TEST, crash_test(body)).write("src/test/java/android/util/Log.java", stub);
    });
    assert_eq!(proof["verdict"], "not_reproduced", "{proof:#}");
    assert_says(&proof["reasons"][0], "run the test with Robolectric");
}

#[test]
fn a_build_that_crashlane_cannot_drive_is_named_with_the_way_out() {
    let shop = Shop::with(|repo| {
        repo.write("Android.mk", "");
    });
    let proof = verify(&shop, "", "", device_test);
    assert_eq!(proof["verdict"], "skipped");
    assert_says(&proof["reasons"][0], "no toolchain here: ");
    assert_says(
        &proof["reasons"][0],
        "Android's makefiles, which crashlane cannot drive. Set `command`",
    );
}
