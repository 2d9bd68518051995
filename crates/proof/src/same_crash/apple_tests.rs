use crashlane_checkout::Repo;
use crashlane_schema::{Frame, LineBasis, Location, Stack};
use crashlane_testkit::git::TestRepo;

use super::Matcher;
use crate::{marker::Marker, runner::apple::DIED};

#[derive(Debug, PartialEq)]
enum Match {
    Line,
    Function,
    MadeUp,
    Other,
}

/// Judges each trace against a crash at line 3 of `path`. `MOVED` stands for that line once marked.
fn judge(path: &str, source: &str, symbol: &str, cases: &[((&str, &str), &str, Match)]) {
    let repo = TestRepo::default();
    repo.write(path, source);
    let files = Repo::open(repo.path()).unwrap().snapshot(&repo.commit("Add a cart")).unwrap();
    let site =
        Location { path: path.to_owned(), line: 3, function: None, line_basis: LineBasis::Carried };
    let (marker, _) = Marker::place(&site, &files).unwrap();
    let moved = (4..).find(|&line| marker.original(line) == Some(3)).unwrap();

    for ((name, message), trace, expected) in cases {
        let given = |text: &str| (!text.is_empty()).then(|| text.to_owned());
        let production = Stack {
            exception_type: given(name),
            message: given(message),
            frames: vec![Frame { symbol: given(symbol), in_app: true, ..Frame::default() }],
            ..Stack::default()
        };
        let sources = vec![path, "Sources/Shop/Tax.swift", "Tests/ShopTests/Cart.swift"];
        let matcher = Matcher {
            production: &production,
            site: &site,
            marker: &marker,
            is_apple: true,
            sources,
        };
        let stacks =
            matcher.read(&trace.replace("DIED", DIED).replace("MOVED", &moved.to_string()));
        let found = match stacks.iter().find(|stack| matcher.compare(stack).is_some()) {
            Some(stack) if matcher.shows_line(stack) => Match::Line,
            Some(_) => Match::Function,
            None if stacks.iter().any(|stack| matcher.is_made_up(stack)) => Match::MadeUp,
            None => Match::Other,
        };
        assert_eq!(found, *expected, "{name} {message}: {trace}");
    }
}

#[test]
fn a_swift_trap_is_matched_by_file_line_and_message() {
    let nil = ("EXC_BREAKPOINT", "force unwrapped a nil value");
    let (mute, overflow) = (("SIGTRAP", ""), ("", "arithmetic overflow"));
    let index = ("", "Fatal error: Index out of range");
    let own = ("", "Fatal error: no price for <redacted>");
    let unwrapped = "DIED\nShop/Cart.swift:MOVED: Fatal error: Unexpectedly found nil while unwrapping an Optional value";
    let in_library = "DIED\nSwift/ContiguousArrayBuffer.swift:600: Fatal error: Index out of range";
    let cart = "  1 [ra] 0x000055ec8eb236fb Cart.total() + 8 in ShopPackageTests.xctest at /checkout/Sources/Shop/Cart.swift:MOVED:9";
    let tax = "  0      0x000055ec8eb23600 Tax.add(_:) + 8 in ShopPackageTests.xctest at /checkout/Sources/Shop/Tax.swift:2:9";
    let illegal = "*** Program crashed: Illegal instruction at 0x1 ***\nThread 0 \"Shop\" crashed:";
    let blamed = "Crash: Shop (12) Shop.Cart.total()";
    judge(
        "Sources/Shop/Cart.swift",
        "struct Cart {\n  func total() -> Int {\n    prices[0]! + 1\n  }\n}\n",
        "closure #1 in Cart.total()",
        &[
            (nil, unwrapped, Match::Line),
            (mute, unwrapped, Match::Line),
            (index, unwrapped, Match::Other),
            (overflow, unwrapped, Match::Other),
            (("EXC_BAD_ACCESS", ""), unwrapped, Match::Other),
            (("NSRangeException", ""), unwrapped, Match::Other),
            (nil, &unwrapped.replace("MOVED", "3"), Match::MadeUp),
            (nil, &unwrapped.replace("DIED", "A.swift:1: error: failed"), Match::Other),
            (nil, &unwrapped.replace("Shop/", "ShopTests/"), Match::Other),
            (nil, &format!("{}\n{blamed}", unwrapped.replace("MOVED", "1")), Match::Other),
            (own, "DIED\nShop/Cart.swift:MOVED: Fatal error: no price for peas", Match::Line),
            (own, "DIED\nShop/Cart.swift:MOVED: Fatal error: not signed in", Match::Other),
            (mute, "DIED\nShop/Cart.swift:MOVED: Assertion failed", Match::Other),
            (index, in_library, Match::Other),
            (index, &format!("{in_library}\n{blamed}"), Match::Function),
            (index, &format!("{in_library}\n{illegal}\n{cart}"), Match::Line),
            (index, &format!("{in_library}\n{illegal}\n{tax}\n{cart}"), Match::Other),
            (overflow, &format!("DIED\n{illegal}\n{cart}"), Match::Line),
            (overflow, &format!("DIED\n{blamed}"), Match::Function),
            (overflow, "DIED\nCrash: xctest at CartTests.testTotal()", Match::Other),
            (overflow, "DIED\nerror: Exited with unexpected signal code 5", Match::Other),
            (nil, &format!("DIED\n{blamed}"), Match::Other),
        ],
    );
}

#[test]
fn an_objective_c_exception_is_matched_by_its_name_and_frame() {
    let range = ("NSRangeException", "index 3 beyond bounds");
    let caught =
        "/a/CartTests.m:9: error: -[CartTests test] : failed: caught \"NSRangeException\", \"no\"";
    let throw = "(\n\t0   CoreFoundation  0x00007fff2c58a32b __exceptionPreprocess + 171";
    let cart = "\t2   Shop            0x0000000101916e52 -[Cart priceAt:] + 58";
    let test = "\t1   ShopTests       0x0000000101916e00 __18-[CartTests test]_block_invoke + 8";
    let uncaught =
        "DIED\n*** Terminating app due to uncaught exception 'NSRangeException', reason: 'no'";
    let placed =
        "/a/Shop/Cart.m:MOVED: error: -[CartTests test] : index 1 beyond bounds (NSRangeException)";
    judge(
        "Shop/Cart.m",
        "@implementation Cart\n- (id)priceAt:(int)at {\n  return prices[at];\n}\n@end\n",
        "-[Cart priceAt:]",
        &[
            (range, placed, Match::Line),
            (range, &placed.replace("MOVED", "3"), Match::MadeUp),
            (range, caught, Match::Other),
            (range, &format!("{caught}\n{throw}\n{cart}"), Match::Function),
            (range, &format!("{caught}\n{throw}\n{test}\n{cart}"), Match::Other),
            (range, &format!("{uncaught}\n{throw}\n{cart}"), Match::Function),
            (("NSGenericException", ""), &format!("{uncaught}\n{throw}\n{cart}"), Match::Other),
        ],
    );
}
