use crashlane_fetcher::scrub;
use proptest::{prelude::*, sample::select, test_runner::RngSeed};

use crate::{TRACE, crash, download, read};

const MASKED: &[(&str, &str)] = &[
    ("no account for o'neil+shop@mail.example.org.", "no account for <email>."),
    ("'kim@example.com' or kim%40example.com", "'<email>' or <email>"),
    ("ki\u{200b}m@exa\u{1b}[0mmple.com\u{7}", "<email>"),
    ("call +81 90-1234-5678 or (415) 555-0132", "call <phone> or <phone>"),
    ("電話090-1234-5678は無効", "電話<phone>は無効"),
    ("card 4111 1111 1111 1111 declined", "card <card> declined"),
    ("For input string: \"4111111111111111\"", "For input string: \"<16 digits>\""),
    ("connect to nas/192.0.2.7 (port 443)", "connect to <host>/<ip> (port 443)"),
    ("from /2001:db8::7 and [2001:db8::8]:80", "from /<ip> and [<ip>]:80"),
    ("Unable to resolve host \"kims-nas\"", "Unable to resolve host \"<host>\""),
    ("kim.example.net: unknown", "<host>: unknown"),
    ("device 00:1A:2b:3c:4d:5e", "device <address>"),
    (
        "(https://kim:p@ss@example.com/v1/cart?q=tea#x)",
        "(https://<credentials>@<host>/v1/cart?<query>)",
    ),
    ("GET /v1/cart?q=tea failed", "GET /v1/cart?<query> failed"),
    ("shop://open#code=7", "shop://open#<query>"),
    ("Authorization: Digest a=b, c=d", "Authorization: <secret>"),
    ("sent Bearer abc.DEF-123", "sent Bearer <secret>"),
    ("eyJhbGciOiJub25lIn0.eyJzdWIiOiJ4In0.c2ln expired", "<secret> expired"),
    ("Login(password=t&a;x, remember=true)", "Login(password=<secret>, remember=true)"),
    (r#"{"accessToken": "a b", "qty": 2}"#, r#"{"accessToken": <secret>, "qty": 2}"#),
    (
        "User(fullName=Kim Doe, userId=77, age=null)",
        "User(fullName=<personal>, userId=<secret>, age=null)",
    ),
    ("order 123e4567-e89b-12d3-a456-426614174000", "order <id>"),
    ("install 9774d56d682e549c", "install <id>"),
    ("key sk_test_abcdefghijklmnop", "key <secret>"),
    ("signed aQ/mTZk+LpW/xRfiCYhNvKEd/uBsGoXjAe==", "signed <secret>"),
    ("push dQw4w9WgXcQ7Lm2ZpK8vRt-x_1", "push <secret>"),
    ("/Users/kim/a.txt, /home/kim", "/Users/<user>/a.txt, /home/<user>"),
    ("\"kim doe\"@example.com, kim＠example.jp, ким@пример.рф", "<email>, <email>, <email>"),
    ("06-12-34-56-78, 0120-12-3456, 03(1234)5678", "<phone>, <phone>, <phone>"),
    ("(11) 91234-5678, 8 (916) 123-45-67, 98765 43210", "<phone>, <phone>, <phone>"),
    ("+49 (0) 30 / 1234 5678, 079 123 45 67, 612 34 56 78", "<phone>, <phone>, <phone>"),
    ("０９０－１２３４－５６７８, +1 (415) 555‑0132", "<phone>, <phone>"),
    ("4111.1111.1111.1111, 4222 2222 2222 2", "<card>, <card>"),
    ("discount 4111111111111111", "discount <16 digits>"),
    ("to GB29 NWBK 6016 1331 9268 19 by 123.456.789-09", "to <account> by <id>"),
    ("Location[gps 35.658581,139.745433]", "Location[gps <personal>]"),
    ("shop.io:443, api.shop.co.id, API.SHOP.COM", "<host>:443, <host>, <host>"),
    ("Hostname kims-nas.attic not verified", "Hostname <host> not verified"),
    ("next=%2Fcart%3Fq%3Dtea", "next=%2Fcart%3F<query>"),
    ("Call(auth=k3y, retry=1)", "Call(auth=<secret>, retry=1)"),
    ("password => hunter2, <token>abc</token>", "password => <secret>, <token><secret></token>"),
    (r#"User(name: "Kim Doe", token: Optional("a"))"#, "User(name: <personal>, token: <secret>)"),
    ("{ firstName = Kim; }", "{ firstName = <personal>; }"),
    (r"\/Users\/kim\/a, \Users\kim\a", r"\/Users\/<user>\/a, \Users\<user>\a"),
    ("/mnt/c/Users/Kim O'Neil/shop/home/a.kt", "/mnt/c/Users/<user>/shop/home/a.kt"),
    (r"C:\Users\Kim Doe\a.txt", r"C:\Users\<user>\a.txt"),
];

#[test]
fn personal_data_is_masked() {
    for (text, expected) in MASKED {
        assert_eq!(scrub(text), *expected);
    }
}

#[test]
fn what_debugging_needs_is_left() {
    for text in [
        "For input string: \"12,5\"",
        "For input string: \"2147483648\"",
        "Index 10 out of bounds for length 10; length=3000000000; index=-1",
        "Failed to allocate a 4000000016 byte allocation",
        "Cannot invoke \"String.length()\" because \"this.user.password\" is null",
        "this@Checkout.cart and com.shop.Cart@1a2b3c and icon@2x.png",
        "java.base@17.0.2 needs version 1.2.3.4, not 10.0.19041.1",
        "class java.net.URL cannot be cast to jp.co.shop.app.Base64Utf8StreamDecoder2",
        "Feed::add failed at 2026-03-14 09:26:53.589 +0900 with 0.30000000000000004",
        "Unexpected token: } in Session(token=null, fileName=a.txt)",
        "TLS_ECDHE_RSA_WITH_AES_128_GCM_SHA256 at 0x00000001a2b3c4d5",
        "content://media/external/images/7 and /data/user/0/com.shop/files",
        "Session: closed, with buffers of 1024 2048 4096",
        "Shop.dSYM/Contents/Resources/DWARF/Shop and Lcom/shop/UI/HTTPAPIClient/URLParserV2;",
        "package:shop/home/view.dart and src/screens/Users/List.tsx",
        "No view found for id 2131362045, itemCount=3000000000",
        "-[Net URLSession:task:didCompleteWithError:]: +[Auth setToken:forUser:] signIn(token:then:)",
        "$s4Shop4CartC5totalSdyF and _ZN7android6Parcel4readEPvm, signature: (I)V",
        "SELECT * FROM user WHERE name = ? AND token = :token; Column{name='price'}",
        "invoke@Cart.kt in system@framework@boot.oat and vendor.mapper@2.0-impl.so",
        "Unparseable date: 01-15-2024 10:30, 05.03.2026 08.30 or 2026-03-05 08:30:00.123456",
        "For input string: \"100 000 000\", with Chrome/120.0.0.0",
        "Basic authentication failed. Is a/b null?",
        "IllegalStateException in onCreateViewHolder of XMLHttpRequestV2Factory",
    ] {
        assert_eq!(scrub(text), text);
    }
}

#[test]
fn nothing_personal_leaves_in_any_field_of_a_crash_or_a_failure() {
    let trace = format!("java.lang.Error: marker@example.com\nCaused by: {TRACE}")
        .replace("12,5", "a\npassword=marker b")
        .replace("Price.java", "/home/marker/Price.java");
    let hostile = download("marker@example.com", "marker@example.com", "marker-session", 1, &trace);
    let fetched = read(&[
        ("marker@example.com/marker-session.txt", hostile.as_str()),
        ("from marker@example.com \u{1b}[2J.txt", "no crash"),
        ("z", "Non-fatal Exception: marker@example.com\nmarker@example.com\n0  Shop  0x1 main"),
    ]);
    assert_eq!((fetched.crashes.len(), fetched.failures.len()), (2, 1));
    let output = format!("{fetched:?}");
    assert!(!output.contains("marker") && !output.contains("[2J"), "{output}");
}

#[test]
fn a_long_message_is_cut_without_leaving_half_an_address() {
    let message = format!("{} marker@example.com {}", "é".repeat(1_990), "x ".repeat(500));
    let message = crash(format!("java.lang.Error: {message}\nat a.B.c(B.java:1)")).message.unwrap();
    assert!(message.ends_with("é <email> x…"), "{message}");
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn masks_hold_whatever_lines_surround_them(
        before in "[a-zé😀 .,(\u{0}\u{7}]{0,20}",
        (text, expected) in select(MASKED),
        after in "\\PC{0,20}",
    ) {
        let scrubbed = scrub(&format!("{before}\n{text}\n{after}"));
        prop_assert_eq!(scrubbed.lines().nth(1), Some(expected));
        prop_assert!(!scrubbed.contains(|c: char| c.is_control() && c != '\n'));
    }

    #[test]
    fn scrubbing_twice_changes_nothing((text, _) in select(MASKED), (more, _) in select(MASKED)) {
        let once = scrub(&format!("{text} {more}"));
        prop_assert_eq!(scrub(&once), once);
    }
}
