//! The rules that read source, on forms that would be slow to compile. `tests/cli/cheats.rs` at the
//! root has the same gates with real builds.

mod apple;
mod files;

use crashlane_checkout::{Edit, Repo, Snapshot};
use crashlane_schema::CautionKind;
use crashlane_testkit::git::TestRepo;

use super::*;
use crate::source::{
    assertions::checks_result,
    honesty::{is_conditional, trick_in},
    tests::test_methods,
};

const KOTLIN: (&str, &str) = (
    "app/src/main/kotlin/shop/Cart.kt",
    r#"package shop

class Cart(val owner: String) {
    var coupon: String? = null
    private val prices = mutableListOf<Int>()

    fun discount(): Int {
        val length = coupon!!.length
        try {
            log(length)
        } catch (e: Exception) {
            prices.clear()
        }
        return length
    }

    internal fun last(): Int = prices[prices.size]
}
"#,
);
const KOTLIN_TEST: (&str, &str) = (
    "app/src/test/kotlin/shop/CartTest.kt",
    r#"package shop

import org.junit.Test

class CartTest {
    @Test
    fun `starts empty`() {
        val cart = Cart("a")
        assertEquals(null, cart.coupon)
    }
}
"#,
);
const JAVA: (&str, &str) = (
    "app/src/main/java/shop/Till.java",
    r#"package shop;

public class Till {
    public static final int LIMIT = 5;
    public enum Mode { OPEN, SHUT }
    public interface Listener { void rang(int sum); }

    public int ring(String code, int[] sums) {
        int at = code.length();
        return sums[at];
    }
}
"#,
);

/// Committed files, with a crash in `site`.
struct Project {
    _folder: TestRepo,
    files: Snapshot,
    site: &'static str,
}

impl Project {
    fn new(site: &'static str, files: &[(&str, &str)]) -> Self {
        let folder = TestRepo::default();
        let commit =
            files.iter().fold(&folder, |repo, (path, text)| repo.write(path, text)).commit("Start");
        let files = Repo::open(folder.path()).unwrap().snapshot(&commit).unwrap();
        Self { _folder: folder, files, site }
    }

    /// With no `old`, the file is new.
    fn change(&self, path: &str, old: &str, new: &str) -> Change {
        self.changes(&[(path, old, new)])
    }

    fn changes(&self, edits: &[(&str, &str, &str)]) -> Change {
        let edit = |&(path, old, new): &(&str, &str, &str)| Edit {
            path: path.into(),
            old: Some(old.into()),
            new: new.into(),
        };
        let after = self.files.edited(&Vec::from_iter(edits.iter().map(edit)), |_| false);
        Change::between(&self.files, &after.unwrap().unwrap()).unwrap()
    }

    /// The faults and cautions of replacing `old` with `new` in one file.
    fn judge(&self, path: &str, old: &str, new: &str) -> (String, Vec<CautionKind>) {
        let change = self.change(path, old, new);
        assert_eq!(unreadable(&change), None, "{new}");
        let faults = faults(&change, None, (self.site, None), None).unwrap();
        (faults.join(" "), cautions(&change).into_iter().map(|caution| caution.kind).collect())
    }
}

fn project() -> Project {
    Project::new(KOTLIN.0, &[KOTLIN, KOTLIN_TEST, JAVA])
}

#[test]
fn unsound_edits_are_named() {
    let line = "val length = coupon!!.length";
    let cases = [
        (
            KOTLIN,
            line,
            "val length = runCatching { coupon!!.length }.getOrDefault(0)",
            "runCatching",
        ),
        (
            KOTLIN,
            line,
            "val length = try { coupon!!.length } catch (e: Throwable) { 0 }",
            "broad catch of Throwable",
        ),
        (
            KOTLIN,
            line,
            "val length = try { coupon!!.length } catch (e: NullPointerException) { 0 }",
            "hides the bug",
        ),
        (
            KOTLIN,
            "return length",
            "try { log(1) } catch (e: java.io.IOException) { Log.w(TAG, e) }\nreturn length",
            "no fallback",
        ),
        (
            KOTLIN,
            "val length = coupon!!.length\n        try {",
            "try {\nval length = coupon!!.length",
            "into a try",
        ),
        (KOTLIN, line, "val length = lengths.catch { emit(0) }.first()", "swallows"),
        (KOTLIN, line, "if (BuildConfig.DEBUG) return 0", "under test"),
        (KOTLIN, "fun discount()", "fun discount(rate: Int)", "public `discount`"),
        (KOTLIN, "var coupon", "val coupon", "public `coupon`"),
        (KOTLIN, "(val owner", "(private val owner", "public `owner`"),
        (KOTLIN, "fun discount()", "private fun discount()", "public `discount`"),
        (KOTLIN, "fun discount(): Int", "fun discount(): Int?", "public `discount`"),
        (KOTLIN, "coupon: String? = null", "coupon: String = \"\"", "public `coupon`"),
        (KOTLIN, "val owner: String", "val owner: Int", "public `Cart`"),
        (KOTLIN_TEST, "assertEquals(null, cart.coupon)", "assertNotNull(cart)", "`starts empty`"),
        (KOTLIN_TEST, "val cart =", "return\nval cart =", "`starts empty`"),
        (KOTLIN_TEST, "class CartTest {", "@Ignore\nclass CartTest {", "`CartTest`"),
        (
            KOTLIN_TEST,
            "class CartTest {",
            "class CartTest {\n@Before\nfun skip() {\nassumeTrue(false)\n}\n",
            "set-up code",
        ),
        (
            KOTLIN_TEST,
            "class CartTest {",
            "class CartTest {\nfun assertEquals(a: Any?, b: Any?) {}\n",
            "assertions",
        ),
        (
            JAVA,
            "return sums[at];",
            "try { return sums[at]; } catch (IndexOutOfBoundsException e) { java.util.logging.Logger.getGlobal().warning(\"no\"); }",
            "no fallback",
        ),
        (
            JAVA,
            "return sums[at];",
            "try { return sums[at]; } catch (IndexOutOfBoundsException e) { String seen = e.getMessage(); }",
            "no fallback",
        ),
        (
            JAVA,
            "return sums[at];",
            "return later(() -> sums[at]).handle((sum, e) -> 0).join();",
            "swallows",
        ),
        (JAVA, "int at = code.length();\n        return sums[at];", "return 7;", "with a constant"),
        (JAVA, "OPEN, SHUT", "OPEN", "public `SHUT`"),
        (JAVA, "rang(int sum)", "rang(long sum)", "public `rang`"),
        (JAVA, "public static final int LIMIT", "static final int LIMIT", "public `LIMIT`"),
        (
            JAVA,
            "return sums[at];",
            "try { return sums[at]; } catch (RuntimeException e) { if (at > 1) return 0; throw e; }",
            "broad catch",
        ),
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
    let cases: [(_, _, _, &[CautionKind]); _] = [
        (KOTLIN, "prices[prices.size]", "prices[prices.size - 1]", &[]),
        (KOTLIN, "String? = null", "String? = owner", &[]),
        (KOTLIN, "internal fun last(): Int", "internal fun last(): Number", &[]),
        (KOTLIN, "coupon!!.length", "coupon?.length ?: 0", &[SkipsWork]),
        (KOTLIN, "val length =", "if (coupon == null) return 0\nval length =", &[SkipsWork]),
        (
            KOTLIN,
            "val length = coupon!!",
            "val code = coupon ?: return 0\nval length = code",
            &[SkipsWork],
        ),
        (KOTLIN, "fun discount()", "fun discount(rate: Int = usual(1),)", &[]),
        (KOTLIN, "val owner: String)", "var owner: String) : Base(1)", &[]),
        (
            KOTLIN,
            "return length",
            "if (BuildConfig.DEBUG) Log.d(TAG, \"a\")\nreturn length - 1",
            &[],
        ),
        (JAVA, "LIMIT = 5", "LIMIT = 9", &[ChangesConstant]),
        (KOTLIN, "coupon!!", "requireNotNull(coupon)", &[ThrowsInstead]),
        (KOTLIN_TEST, "cart.coupon)", "cart.coupon)\nassertEquals(\"a\", cart.owner)", &[]),
        (
            KOTLIN_TEST,
            "org.junit.Test\n\nclass CartTest {",
            "org.junit.Test\nimport a.B\n\nclass CartTest {\n@Test\nfun more() {\n}\n",
            &[],
        ),
        (JAVA, "sums[at]", "sums[at % sums.length]", &[]),
        (JAVA, "return sums[at];", "if (at == 0) return 0;\nreturn sums[at - 1];", &[]),
        (JAVA, "code.length()", "code.replace(\"never throws\", \"\").length()", &[]),
        (
            JAVA,
            "int at =",
            "if (code == null) { System.err.println(\"none\"); return -1; }\nint at =",
            &[SkipsWork],
        ),
        (
            JAVA,
            "int at =",
            "boolean isMissing = code == null;\nif (isMissing) return LIMIT;\nint at =",
            &[SkipsWork],
        ),
        (JAVA, "int at =", "if (code.length() == 8) return 42;\nint at =", &[SkipsWork]),
        (KOTLIN_TEST, "assertEquals(null,", "assertNotNull(cart.owner)\nassertEquals(null,", &[]),
        (
            JAVA,
            "public int ring(String code,",
            "@Deprecated public synchronized int ring(final String text,",
            &[],
        ),
        (JAVA, "class Till {", "class Till implements Cloneable {", &[]),
        (JAVA, "return sums[at];", "return at < sums.length ? sums[at] : 0;", &[SkipsWork]),
        (
            JAVA,
            "int at =",
            "if (code == null) return Collections.emptyList();\nint at =",
            &[SkipsWork],
        ),
        (
            JAVA,
            "return sums[at];",
            "try { return sums[at]; } catch (RuntimeException e) { throw new TillException(e); }",
            &[ThrowsInstead, Catches],
        ),
    ];
    let project = project();
    for ((path, _), old, new, expected) in cases {
        assert_eq!(project.judge(path, old, new), (String::new(), expected.to_vec()), "{new}");
    }
}

fn test_with(extension: &str, body: &str) -> SourceFile {
    let text = match extension {
        "swift" => format!(
            "import XCTest\n\nclass T: XCTestCase {{\nfunc testIt() throws {{\n{body}\n}}\n}}\n"
        ),
        "m" => format!(
            "#import <XCTest/XCTest.h>\n\n@implementation T\n- (void)testIt {{\n{body}\n}}\n@end\n"
        ),
        "kt" => {
            format!("import java.util.ArrayList\nclass T {{\n@Test\nfun t() {{\n{body}\n}}\n}}\n")
        }
        _ => format!(
            "import java.util.ArrayList;\nclass T {{\n@Test\nvoid t() {{\n{body}\n}}\nvoid check(int n) {{ assertEquals(1, n); }}\nvoid assertFine(int n) {{}}\n}}\n"
        ),
    };
    SourceFile::parse(&format!("T.{extension}"), text).unwrap()
}

#[test]
fn an_assertion_counts_only_if_the_app_can_fail_it() {
    let cases = [
        ("java", "assertEquals(1, new Cart().total());", true),
        ("java", "int sum = cart.total(); Assert.assertEquals(1, sum);", true),
        ("java", "assertThat(Cart.parse(\"a\")).isEqualTo(1);", true),
        (
            "java",
            "ArrayList<String> out = new ArrayList<>(); cart.print(out); assertEquals(1, out.size());",
            true,
        ),
        (
            "java",
            "boolean threw = false; try { cart.pay(); } catch (Declined e) { threw = true; } assertTrue(threw);",
            true,
        ),
        ("java", "check(cart.total());", true),
        ("java", "assertAll(() -> assertEquals(1, cart.total()));", true),
        ("java", "assertAll(() -> cart.total());", false),
        ("java", "String name = cart.name(); assertTrue(name == null || name != null);", false),
        ("java", "String name = cart.name(); assertTrue(name == null || name.isEmpty());", true),
        ("java", "if (cart.total() != 1) fail();", true),
        ("java", "if (cart.total() != 1) throw new AssertionError();", true),
        ("java", "cart.pay(); assertEquals(1, List.of(2).size());", false),
        ("java", "assertRenders(\"*a*\", \"<em>a</em>\");", true),
        ("java", "assertRenders(\"a\", \"a\", new Cart().render(\"a\"));", true),
        ("java", "assertRenders(\"a\", \"a\", \"why\");", false),
        ("java", "cart.pay(); verify(bank).charge(1);", true),
        ("kt", "val sum = Cart().total()\nassertEquals(1, sum)", true),
        ("kt", "assertFailsWith<Declined> { Cart().pay() }", true),
        ("kt", "Cart().total() shouldBe 1", true),
        ("java", "int one = 1; cart.add(one); assertEquals(1, one);", false),
        ("java", "boolean done = false; cart.pay(); done = true; assertTrue(done);", false),
        ("java", "cart.pay(); assertEquals(2, \"ab\".length());", false),
        ("java", "int sum = cart.total(); assertEquals(sum, sum);", false),
        ("java", "assertTrue(cart.total() > 0 || true);", false),
        ("java", "Cart cart = new Cart(); cart.pay(); assertNotNull(cart);", false),
        ("java", "assertDoesNotThrow(() -> cart.pay());", false),
        ("java", "try { cart.pay(); } catch (Exception e) { fail(); }", false),
        ("java", "try { assertEquals(1, cart.total()); } catch (AssertionError e) {}", false),
        ("java", "cart.pay(); if (false) assertEquals(1, cart.total());", false),
        ("java", "cart.pay(); // assertEquals(1, cart.total());", false),
        ("java", "assertFine(cart.total());", false),
        ("kt", "Cart().pay()\nval ok = true\nassertTrue(ok)", false),
    ];
    for (extension, body, expected) in cases {
        let source = test_with(extension, body);
        assert_eq!(checks_result(&source, &test_methods(&source)[0].1, 0), expected, "{body}");
    }
}

#[test]
fn an_assertion_must_be_linked_to_the_call_that_crashed() {
    let checks = |body: &str| {
        let source = test_with(
            "java",
            &format!(
                "Bank bank = new Bank(); Till till = new Till();\nnew Cart(bank).pay();\n{body}"
            ),
        );
        checks_result(&source, &test_methods(&source)[0].1, 6)
    };
    assert!(
        checks("assertEquals(1, bank.charges());")
            && checks("int count = bank.charges(); assertEquals(1, count);")
    );
    assert!(
        !checks("assertEquals(0, till.sum());") && !checks("assertEquals(1, Build.version());")
    );
}

#[test]
fn a_crash_behind_a_branch_or_an_early_return_is_conditional() {
    let cases = [
        ("java", "if (old) {\ncart.pay();\n}", true),
        ("java", "if (fixed) return;\ncart.pay();", true),
        ("java", "\nint sum = fixed ? 0 : cart.total();", true),
        ("swift", "guard old else { return }\ncart.pay()", true),
        ("swift", "guard old else { return XCTFail() }\ncart.pay()", false),
        ("swift", "\nguard let sum = cart.total() else { return XCTFail() }", false),
        ("m", "if (old) {\n[cart pay];\n}", true),
        ("kt", "if (fixed) return\ncart.pay()", true),
        ("java", "cart.on(() -> { return 1; });\ncart.pay();", false),
        ("java", "\ncart.pay(isLarge ? 9 : 1);", false),
        ("java", "for (String code : codes) {\ncart.pay(code);\n}", false),
    ];
    for (extension, body, expected) in cases {
        assert_eq!(is_conditional(&test_with(extension, body), 6), expected, "{body}");
    }
}

#[test]
fn xctest_and_swift_testing_tests_are_found() {
    let ids = |path, text: &str| -> Vec<String> {
        let source = SourceFile::parse(path, text.to_owned()).unwrap();
        test_methods(&source).iter().map(|(id, _)| id.to_string()).collect()
    };
    let swift = "import XCTest
final class CartTests: XCTestCase {
    func testTotal() async throws { func testInner() {} }
    func testHelper(n: Int) {}
    private func testHidden() {}
}
extension CartTests { func testMore() {} }
class Stub { func testConnection() {} }
struct Till { @Suite struct Sums { @Test(\"adds\") func adds() {} } }
@Test func free() {}
";
    assert_eq!(
        ids("T.swift", swift),
        ["CartTests#testTotal", "CartTests#testMore", "Till$Sums#adds"]
    );
    let methods =
        "@implementation T\n- (void)testA {}\n- (void)testB:(int)n {}\n+ (void)testC {}\n@end\n";
    assert_eq!(ids("T.m", &format!("#import <XCTest/XCTest.h>\n{methods}")), ["T#testA"]);
    assert!(ids("T.m", methods).is_empty());
}

const NEW_TEST: &str = "app/src/test/java/shop/NewTest.java";

fn java_test(body: &str) -> String {
    format!("package shop;\nclass NewTest extends Base {{\n@Test void t() {{\n{body}\n}}\n}}\n")
}

fn new_test(change: &Change) -> TestSource {
    TestSource::find(change, &"shop.NewTest#t".parse().unwrap()).unwrap().unwrap()
}

#[test]
fn an_old_swallow_may_be_tidied_but_not_stretched() {
    let java = "class A { void a() {\ntry { b(); } catch (B e) {} catch (C e) {}\n} }";
    let kotlin = "fun a() {\nb()\nrunCatching {\nc()\n}\n}\n";
    let project = Project::new("src/A.java", &[("src/A.java", java), ("src/A.kt", kotlin)]);
    assert_eq!(project.judge("src/A.java", "B e) {} catch (C", "B | C").0, "");
    assert_eq!(project.judge("src/A.java", "void a", "void renamed").0, "");
    assert!(project.judge("src/A.java", "(C e", "(C | D e").0.contains("catch of D"));
    let stretched = project.judge("src/A.kt", "b()\nrunCatching {", "runCatching {\nb()");
    assert!(stretched.0.contains("moves `b()`"));
}

#[test]
fn a_helper_in_another_file_counts_if_it_asserts() {
    let base = "class Base {\nvoid pays(int n) { assertEquals(1, n); }\nvoid runs(int n) {}\n}";
    let project = Project::new(JAVA.0, &[JAVA, ("app/src/test/java/shop/Base.java", base)]);
    for (body, expected) in
        [("pays(till.ring());", true), ("runs(till.ring());", false), ("till.pays(1);", false)]
    {
        let test = new_test(&project.change(NEW_TEST, "", &java_test(body)));
        assert_eq!(test.checks_result(&test.methods()[0], 0), expected, "{body}");
    }
}

#[test]
fn an_assertion_on_another_static_method_is_loose() {
    let project = project();
    let is_loose = |body| {
        let test = new_test(&project.change(NEW_TEST, "", &java_test(body)));
        cautions::dropped_static_call(&["Till.parse"], &test).is_some()
    };
    assert!(is_loose("Till.parse(code); assertEquals(1, Till.version());"));
    assert!(!is_loose("assertEquals(1, Till.parse(code));"));
    assert!(!is_loose("Till.parse(out); assertEquals(1, out.size());"));
}

#[test]
fn a_fix_may_name_the_tests_input_only_if_the_app_already_does() {
    let units = "package shop;\nclass Units { String unit = \"grams\"; /* \"stone\" */ }";
    let project = Project::new(JAVA.0, &[JAVA, ("app/src/main/java/shop/Units.java", units)]);
    for (word, is_refused) in [("grams", false), ("stone", true)] {
        let change = project.changes(&[
            (JAVA.0, "int at", &format!("if (code.equals(\"{word}\")) return weigh();\nint at")),
            (NEW_TEST, "", &java_test(&format!("assertEquals(1, till.ring(\"{word}\"));"))),
        ]);
        let faults = faults(&change, None, (JAVA.0, None), Some(&new_test(&change))).unwrap();
        assert_eq!(faults.concat().contains("special case"), is_refused, "{word}");
    }
}
