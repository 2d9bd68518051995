//! A jar that ProGuard has really obfuscated, held against its own ReTrace.

use std::{fs, process::Command};

use super::{frames, read, run};
use crate::{folder, only};

const APP: &str = "package com.shop;

public class Main {
    public static void main(String[] args) {
        try {
            new Cart().total(12);
        } catch (Cart.Empty cause) {
            throw new IllegalStateException(cause);
        }
    }
}
";

const CART: &str = "package com.shop;

class Cart {
    static class Empty extends RuntimeException {}

    int total(int items) {
        if (items > 8) return total(items - 1) + 1;
        return price(items) + 1;
    }

    private static int price(int items) {
        if (items < 9) throw new Empty();
        return items;
    }
}
";

/// This ProGuard cannot read a modern JDK's classes, and Java 5's verifier lets it do without.
const RULES: &str = "-injars classes
-outjars app.jar
-printmapping mapping.txt
-dontwarn
-dontpreverify
-target 1.5
-keep class com.shop.Main { public static void main(java.lang.String[]); }
-keepattributes SourceFile,LineNumberTable
-renamesourcefileattribute SourceFile
";

#[test]
fn a_real_crash_is_retraced_to_the_crash_of_the_plain_build() {
    let build = folder(&[("Main.java", APP), ("Cart.java", CART), ("rules.pro", RULES)]);
    let build = build.path();
    run(build, "javac", "--release 8 -g -d classes Main.java Cart.java");
    run(build, "java", "-jar /usr/share/java/proguard.jar @rules.pro");
    let trace = |classes| {
        let mut java = Command::new("java");
        let output = java.args(["-cp", classes, "com.shop.Main"]).current_dir(build).output();
        String::from_utf8(output.unwrap().stderr).unwrap()
    };
    let obfuscated = trace("app.jar");
    assert!(obfuscated.contains("(SourceFile:1012)"), "nothing was inlined in {obfuscated}");
    fs::write(build.join("trace.txt"), &obfuscated).unwrap();
    let by_retrace = run(
        build,
        "java",
        "-cp /usr/share/java/retrace.jar:/usr/share/java/proguard.jar proguard.retrace.ReTrace \
         mapping.txt trace.txt",
    );

    assert!(!only(read(&obfuscated, &[])).symbolicated);
    let retraced = only(read(&obfuscated, &[build.to_owned()]));
    let plain = only(read(&trace("classes"), &[]));
    assert!(retraced.symbolicated);
    assert_eq!((&retraced.id, &retraced.stacks), (&plain.id, &plain.stacks));
    assert_eq!(retraced.stacks[1].main_cycle()[0].to_string(), "com.shop.Cart.total(Cart.java:7)");
    assert_eq!(frames(&retraced.stacks[1]), frames(&only(read(&by_retrace, &[])).stacks[1]));
}
