//! Which files a patch may touch.

use super::*;

const PLIST: &str = "<?xml version=\"1.0\"?>\n<!DOCTYPE plist PUBLIC \"a\" \"b\">\n<plist><dict><key>A</key><true/></dict></plist>\n";
const MANIFEST: &str = "<manifest><application a=\"b &amp; c\"/></manifest>\n";

#[test]
fn only_an_apple_apps_code_and_resources_may_change() {
    let project = Project::new("Shop/Cart.swift", &[("Shop/Cart.swift", "")]);
    let allowed = [
        ("Kit/Sources/Till.swift", "struct Till {}"),
        ("Shop/Models/Package.swift", "struct Package {}"),
        ("Shop/Till.h", "int ring(void);"),
        ("Shop/Base.lproj/Main.storyboard", "<document/>"),
    ];
    for (path, text) in allowed {
        assert_eq!(project.judge(path, "", text).0, "");
    }
    let refused = [
        ("Kit/Package.swift", "import PackageDescription"),
        ("Shop.xcodeproj/project.pbxproj", "{}"),
        ("Shop.xcodeproj/xcshareddata/xcschemes/Shop.xcscheme", "<Scheme/>"),
        ("Shop/Debug.xcconfig", "A = 1"),
        ("Shop/All.xctestplan", "{}"),
        ("Podfile", "pod 'A'"),
        ("Pods/A/A.m", "int a;"),
        ("Scripts/lint.swift", "let a = 1"),
        ("Shop/Broken.xib", "<document>"),
    ];
    for (path, text) in refused {
        assert!(project.judge(path, "", text).0.starts_with(path), "{path}");
    }
}

#[test]
fn an_old_android_layout_keeps_its_resources_beside_the_manifest() {
    let project = Project::new("src/a/A.java", &[("AndroidManifest.xml", MANIFEST)]);
    assert_eq!(project.judge("res/layout/a.xml", "", "<View/>").0, "");
    assert_eq!(project.judge("src/a/b/B.java", "", "class B {}").0, "");
    assert_ne!(project.judge("tools/res/a.xml", "", "<View/>").0, "");
    assert_ne!(project.judge("ios/A.swift", "", "let a = 1").0, "");
}

#[test]
fn configuration_may_change_only_in_an_unproven_patch_and_must_stay_well_formed() {
    let (rules, manifest, plist) =
        ("app/proguard-rules.pro", "app/src/main/AndroidManifest.xml", "Shop/Shop-Info.plist");
    let project = Project::new(
        KOTLIN.0,
        &[(rules, "-dontoptimize\r\n# end\r\n"), (manifest, MANIFEST), (plist, PLIST)],
    );
    let unproven = |path, old, new| {
        let change = project.change(path, old, new);
        unproven_faults(&change, None, (KOTLIN.0, None), None).unwrap().join(" ")
    };
    let sound = [
        (
            rules,
            "# end",
            "-keep,allowobfuscation class a.** {\n  <init>(...); # Gson\n}\n-keepattributes Signature",
        ),
        (manifest, "<application", "<uses-permission name=\"a\"/><application"),
        (plist, "</dict>", "<key>B</key><string>Café</string></dict>"),
    ];
    for (path, old, new) in sound {
        assert_eq!(unproven(path, old, new), "");
        let (faults, cautions) = project.judge(path, old, new);
        assert!(faults.contains("no test can vouch"), "{faults}");
        assert_eq!(cautions, [CautionKind::Configuration]);
    }
    let unsound = [
        (rules, "# end", "-keep class a.B { *;"),
        (rules, "# end", "-keep a.B"),
        (rules, "# end", "-printmapping out.txt"),
        (rules, "# end", "-keep class a.B\n@more.pro"),
        (manifest, "</manifest>", ""),
        (manifest, "&amp;", "&"),
        (manifest, "<application", "<application a=\"twice\""),
        (plist, "</dict>", "<key>B</key></dict>"),
        (plist, "<true/>", "<string>a & b</string>"),
        ("Shop/GoogleService-Info.plist", "", PLIST),
        ("Pods/A/Info.plist", "", PLIST),
        ("app/build.gradle", "", "android {}"),
    ];
    for (path, old, new) in unsound {
        assert!(unproven(path, old, new).starts_with(path), "{new}");
    }
}
