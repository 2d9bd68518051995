//! A minified crash, with and without its mapping.

use crate::support::{assert_says, shop::Shop};

const REPORT: &str = "\
# Crashlytics - Stack trace
# Version: 2.4 (7)

Fatal Exception: java.lang.NullPointerException
\tat a.a.a(SourceFile:1)
";
const MAPPING: &str = "shop.Cart -> a.a:\n    1:1:int discount():9:9 -> a\n";

#[test]
fn every_command_names_the_missing_mapping_until_it_is_given() {
    let shop = Shop::new();
    std::fs::create_dir_all(shop.folder().join("builds/2.4")).unwrap();
    shop.write("crashes/a.txt", REPORT).write("builds/2.4/mapping.txt", MAPPING);
    let missing = "The R8 or ProGuard mapping of version 2.4 (build 7) is missing.";
    let triage = |options: &[&str]| {
        let arguments = [&["triage", "crashes", "--json"], options].concat();
        shop.call(&arguments).run().expect(0).json()["crashes"][0].clone()
    };
    assert_says(&triage(&[])["notes"], missing);
    assert_says(shop.call(&["fix", "crashes/a.txt", "--json"]).run().json(), missing);
    assert_eq!(shop.call(&["run", "--json"]).run().expect(0).json()["items"][0]["reason"], missing);

    let retraced = triage(&["--symbols", "builds"])["crash"].clone();
    assert_eq!(retraced["first_app_frame"]["symbol"], "shop.Cart.discount");
    for setting in [r#""builds""#, r#"["builds/2.4/mapping.txt", "builds"]"#] {
        shop.write("crashlane.toml", &format!("{}symbols = {setting}\n", shop.app_table("shop")));
        assert_eq!(triage(&[])["crash"], retraced);
    }
}
