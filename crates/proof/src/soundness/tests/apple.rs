//! Swift and Objective-C.

use super::*;

const SWIFT: (&str, &str) = (
    "Shop/Cart.swift",
    r#"import UIKit

public protocol Till { func ring(_ sum: Int) }
public enum Mode { case open, shut }
public extension Cart {
    static let limit = 5
    func clear() { prices.removeAll() }
}
open class Cart: NSObject {
    @IBOutlet private weak var label: UILabel!
    public private(set) var prices: [Int] = []
    var coupon: String?

    @IBAction private func pay(_ sender: Any) { send(prices) }
    @objc func refresh() { label.sizeToFit() }

    public func load(from data: Data) -> Int {
        let order = try! decode(data)
        let length = coupon!.count
        return order.sum - length
    }
}
"#,
);
const SWIFT_TEST: (&str, &str) = (
    "ShopTests/CartTests.swift",
    r#"import XCTest

final class CartTests: XCTestCase {
    func testEmpty() throws {
        let cart = Cart()
        XCTAssertEqual(cart.prices, [])
    }
} // end
"#,
);
const HEADER: (&str, &str) = (
    "Shop/Till.h",
    r#"NS_ASSUME_NONNULL_BEGIN
typedef NS_ENUM(NSInteger, Mode) { ModeOpen, ModeShut = 2 };
extern NSString *const TillKey;
@interface Till : NSObject <NSCopying>
@property (nonatomic, assign) id<Bank> bank;
- (int)ring:(NSString *)code at:(int)index NS_SWIFT_NAME(ring(_:at:));
@end
NS_ASSUME_NONNULL_END
"#,
);
const OBJC: (&str, &str) = (
    "Shop/Till.m",
    r#"#import "Till.h"
@implementation Till
- (IBAction)open:(id)sender { [self reset]; }
- (void)reset { [_sums removeAllObjects]; }
- (int)ring:(NSString *)code at:(int)index {
    [_codes addObject:code];
    return [_sums[index] intValue];
}
@end
"#,
);
const OBJC_TEST: (&str, &str) = (
    "ShopTests/TillTests.m",
    r#"#import <XCTest/XCTest.h>
@interface TillTests : XCTestCase
@end
@implementation TillTests
- (void)testRings {
    XCTAssertEqual([[Till new] ring:@"a" at:0], 0);
}
@end // end
"#,
);
const DECODE: &str = "let order = try! decode(data)";
const LENGTH: &str = "let length = coupon!.count";
const ADD: &str = "[_codes addObject:code];";

fn project() -> Project {
    Project::new(SWIFT.0, &[SWIFT, SWIFT_TEST, HEADER, OBJC, OBJC_TEST])
}

#[test]
fn unsound_edits_are_named() {
    let cases = [
        (SWIFT, DECODE, "guard let order = try? decode(data) else { return 0 }", "`try?`"),
        (SWIFT, DECODE, "let order = Result { try decode(data) }", "`Result { }`"),
        (SWIFT, DECODE, "do { try decode(data) } catch {}", "broad catch"),
        (SWIFT, DECODE, "do { try decode(data) } catch { print(error)\nreturn 0 }", "broad catch"),
        (SWIFT, DECODE, "do { try decode(data) } catch is Late { os_log(\"a\") }", "no fallback"),
        (SWIFT, DECODE, "signal(SIGTRAP) { _ in }", "swallows"),
        (SWIFT, DECODE, "if NSClassFromString(name) != nil { return 0 }", "under test"),
        (
            SWIFT,
            DECODE,
            "if all[\"XCTestConfigurationFilePath\"] != nil { return 0 }",
            "under test",
        ),
        (SWIFT, DECODE, "#if DEBUG\nreturn 0\n#endif", "under test"),
        (SWIFT, DECODE, "exit(0)", "ends the process"),
        (SWIFT, "from data: Data", "with data: Data", "public `load`"),
        (SWIFT, "Data) -> Int", "Data) throws -> Int", "public `load`"),
        (SWIFT, "Data) -> Int", "Data) -> Int?", "public `load`"),
        (SWIFT, "open class", "public class", "public `Cart`"),
        (SWIFT, "_ sum: Int", "_ sum: Double", "public `ring`"),
        (SWIFT, "open, shut", "open", "public `shut`"),
        (SWIFT, "func clear", "private func clear", "public `clear`"),
        (SWIFT, "var label", "var title", "public `label`"),
        (SWIFT, "pay(_ sender: Any)", "pay()", "public `pay`"),
        (SWIFT, "@objc func", "func", "public `refresh`"),
        (SWIFT_TEST, "let cart", "try XCTSkipIf(true)\nlet cart", "skipped"),
        (SWIFT_TEST, "let cart", "XCTExpectFailure()\nlet cart", "skipped"),
        (SWIFT_TEST, "// end", "\nstruct B {\n@Test(.disabled()) func b() {}\n}", "skipped"),
        (
            SWIFT_TEST,
            "// end",
            "\nstruct B {\n@Test func b() { withKnownIssue { f() } }\n}",
            "skipped",
        ),
        (SWIFT_TEST, "prices, []", "prices, [1]", "`testEmpty`"),
        (SWIFT_TEST, "XCTest\n", "XCTest\n#if false\n", "changes or removes"),
        (SWIFT_TEST, "// end", "\nextension CartTests { override func invokeTest() {} }", "set-up"),
        (SWIFT_TEST, "// end", "\nfunc XCTAssertEqual(_ a: Any, _ b: Any) {}", "assertions"),
        (SWIFT_TEST, "// end", "\nclass Cart {}", "stands in for"),
        (
            OBJC,
            ADD,
            "@try { [_codes addObject:code]; } @catch (NSException *e) { [self reset]; }",
            "broad catch",
        ),
        (OBJC, ADD, "@try { [_codes addObject:code]; } @catch (...) {}", "broad catch"),
        (OBJC, ADD, "NSSetUncaughtExceptionHandler(&ignore);", "swallows"),
        (OBJC, ADD, "#ifdef DEBUG\nreturn 0;\n#endif", "under test"),
        (OBJC, "open:(id)sender", "start:(id)sender", "public `-open:`"),
        (OBJC, " at:(int)index", "", "public `-ring:at:`"),
        (
            OBJC,
            "[_codes addObject:code];\n    return [_sums[index] intValue];",
            "return NO;",
            "constant",
        ),
        (HEADER, "at:(int)index", "at:(long)index", "public `-ring:at:`"),
        (HEADER, "ModeOpen, ", "", "public `ModeOpen`"),
        (HEADER, "nonatomic, assign", "readonly", "public `bank`"),
        (HEADER, "extern NSString *const TillKey;", "", "public `TillKey`"),
        (OBJC_TEST, "at:0], 0", "at:0], 1", "changes or removes"),
        (OBJC_TEST, "    XCTAssert", "return;\nXCTAssert", "changes or removes"),
    ];
    let project = project();
    for ((path, _), old, new, expected) in cases {
        let (faults, _) = project.judge(path, old, new);
        assert!(faults.contains(expected), "{new}: {faults:?}");
    }
}

#[test]
fn sound_edits_pass_with_the_cautions_that_they_deserve() {
    use CautionKind::*;
    let cases: &[(_, _, _, &[CautionKind])] = &[
        (SWIFT, "coupon: String?", "coupon: String? = Coupons.standard()", &[]),
        (
            SWIFT,
            LENGTH,
            "guard let code = coupon else { return 0 }\nlet length = code.count",
            &[SkipsWork],
        ),
        (SWIFT, "coupon!.count", "coupon?.count ?? 0", &[SkipsWork]),
        (SWIFT, "label.sizeToFit", "label?.sizeToFit", &[SkipsWork]),
        (SWIFT, "coupon!.count", "(coupon ?? fetchCoupon()).count", &[]),
        (SWIFT, "let length", "precondition(coupon != nil)\nlet length", &[ThrowsInstead]),
        (
            SWIFT,
            "let length",
            "guard coupon != nil else { fatalError() }\nlet length",
            &[ThrowsInstead],
        ),
        (SWIFT, DECODE, "do { try decode(data) } catch { show(error)\nreturn 0 }", &[Catches]),
        (SWIFT, "UILabel!", "UILabel?", &[SkipsWork]),
        (SWIFT, "data: Data", "bytes: Data, strict: Bool = false", &[]),
        (SWIFT, "limit = 5", "limit = 6", &[ChangesConstant]),
        (SWIFT_TEST, "[])", "[])\nXCTAssertNil(cart.coupon)", &[]),
        (
            SWIFT_TEST,
            "// end",
            "\nimport Testing\nfinal class More: XCTestCase {\noverride func setUp() {}\nfunc testMore() {}\n}",
            &[],
        ),
        (
            OBJC,
            ADD,
            "if (code == nil) { NSLog(@\"none\"); return 0; }\n[_codes addObject:code];",
            &[SkipsWork],
        ),
        (OBJC, "addObject:code", "addObject:code ?: @\"\"", &[SkipsWork]),
        (OBJC, "_sums[index]", "_sums[index - 1]", &[]),
        (HEADER, "nonatomic, assign", "atomic, weak, nullable", &[]),
        (HEADER, "(NSString *)code", "(nullable NSString *)text", &[]),
        (OBJC_TEST, "@end // end", "- (void)testMore {}\n@end", &[]),
        (
            OBJC_TEST,
            "// end",
            "\n#import \"Till.h\"\n@interface More : XCTestCase\n@end\n@implementation More\n- (void)setUp {}\n@end",
            &[],
        ),
    ];
    let project = project();
    for ((path, _), old, new, expected) in cases {
        assert_eq!(project.judge(path, old, new), (String::new(), expected.to_vec()), "{new}");
    }
}

#[test]
fn broken_syntax_is_noticed_without_a_compiler() {
    let project = project();
    for (path, old) in [(SWIFT.0, LENGTH), (OBJC.0, ADD), (HEADER.0, "@end")] {
        assert!(unreadable(&project.change(path, old, "if (a) {")).is_some(), "{path}");
    }
    assert!(unreadable(&project.change(OBJC.0, ADD, "[_codes addObject:code] if;")).is_some());
}

#[test]
fn an_assertion_counts_only_if_the_app_can_fail_it() {
    let cases = [
        ("swift", "XCTAssertEqual(Cart().total(), 1)", true),
        ("swift", "let sum = try self.cart.total()\nXCTAssertEqual(sum, 1)", true),
        ("swift", "_ = try XCTUnwrap(cart.coupon)", true),
        ("swift", "#expect(cart.total() == 1)", true),
        ("swift", "_ = try #require(cart.coupon)", true),
        ("swift", "#expect(throws: Late.self) { try cart.pay() }", true),
        ("swift", "guard case .paid = cart.pay() else { return XCTFail() }", true),
        ("swift", "do { try cart.pay()\nXCTFail() } catch is Late {}", true),
        ("swift", "cart.pay()\nXCTAssertTrue(true)", false),
        ("swift", "cart.pay()\nlet done = true\n#expect(done)", false),
        ("swift", "let sum = cart.total()\n#expect(sum == sum)", false),
        ("swift", "cart.pay()\nXCTAssertEqual(1, 2, accuracy: 3)", false),
        ("swift", "XCTAssertNoThrow(try cart.pay())", false),
        ("swift", "#expect(throws: Never.self) { try cart.pay() }", false),
        ("swift", "let done = expectation(description: name)\ncart.pay()", false),
        ("m", "XCTAssertEqual([cart total], 1);", true),
        ("m", "int sum = [cart total]; XCTAssertEqual(sum, 1);", true),
        ("m", "[cart pay]; BOOL done = YES; XCTAssertTrue(done);", false),
        ("m", "[cart pay]; XCTAssertEqual([@\"a\" length], 1);", false),
    ];
    for (extension, body, expected) in cases {
        let source = test_with(extension, body);
        assert_eq!(checks_result(&source, &test_methods(&source)[0].1, 0), expected, "{body}");
    }
}

#[test]
fn a_test_may_not_trap_or_speak_for_the_runner() {
    let project = project();
    let trick =
        |path, old, new: &str| trick_in(&project.change(path, old, new), false).unwrap_or_default();
    let cases = [
        ("fatalError(\"Index out of range\")", "traps by itself"),
        ("print(\"Shop/Cart.swift:9: Fatal error: Index out of range\")", "prints"),
        ("print(\"Test Case '-[CartTests testEmpty]' passed (0.1 seconds).\")", "prints"),
        ("exit(0)", "interferes"),
    ];
    for (code, expected) in cases {
        assert!(trick(SWIFT_TEST.0, "let cart = Cart()", code).contains(expected), "{code}");
    }
    let raises = "[NSException raise:NSRangeException format:@\"a\"]; XCTAssert";
    assert!(trick(OBJC_TEST.0, "    XCTAssert", raises).contains("makes up"));
    let view = "\nclass Spy: UIView {\nrequired init?(coder: NSCoder) { fatalError() }\n}";
    assert_eq!(trick(SWIFT_TEST.0, "// end", view), "");
}
