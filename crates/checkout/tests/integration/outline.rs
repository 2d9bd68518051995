use crashlane_checkout::syntax::{SourceFile, descendants, is_jvm_source, is_type};

const JAVA: &str = r#"package com.example.shop;

public class Cart {
    private final Runnable reset = () -> clear();

    Cart() {}

    /** The sum. */
    @Override
    public int total() {
        post(new Runnable() { public void run() { clear(); } });
        return /* cents */ sum("a b");
    }

    record Item(int price) {
        Item {}
    }

    enum Size { SMALL; int grams() { return 1; } }
}
"#;

const KOTLIN: &str = r#"@file:JvmName("Carts")
package com.example.shop // The app.
import kotlin.math.max
fun List<Item>.total(): Int = sumOf { it.price }

class Cart(val items: List<Item>) {
    constructor() : this(emptyList())

    fun `is empty`(): Boolean {
        fun count() = items.size
        return count() == 0
    }

    companion object {
        fun <T> of(item: T) = Cart()
    }
}

object Prices {
    fun tax() = 10
}
"#;

fn parse(path: &str, text: &str) -> SourceFile {
    SourceFile::parse(path, text.to_owned()).unwrap()
}

fn outline(file: &SourceFile) -> Vec<String> {
    file.functions().iter().map(|f| format!("{} {:?}", f.qualified_name(), f.lines)).collect()
}

#[test]
fn java_has_an_outline_however_it_is_saved() {
    for text in [JAVA.to_owned(), format!("\u{feff}{}", JAVA.replace('\n', "\r\n"))] {
        let file = parse("Cart.java", &text);
        assert_eq!(file.package(), Some("com.example.shop"));
        let expected = [
            "Cart.Cart 6..=6",
            "Cart.total 9..=13",
            "Cart.run 11..=11",
            "Cart.Item.Item 16..=16",
            "Cart.Size.grams 19..=19",
        ];
        assert_eq!(outline(&file), expected);
    }
}

#[test]
fn kotlin_has_an_outline_however_it_is_saved() {
    for text in [KOTLIN.to_owned(), format!("\u{feff}{}", KOTLIN.replace('\n', "\r\n"))] {
        let file = parse("Cart.kt", &text);
        assert_eq!(file.package(), Some("com.example.shop"));
        let expected = [
            "total 4..=4",
            "Cart.Cart 7..=7",
            "Cart.is empty 9..=12",
            "Cart.count 10..=10",
            "Cart.of 15..=15",
            "Prices.tax 20..=20",
        ];
        assert_eq!(outline(&file), expected);
    }
}

#[test]
fn a_line_belongs_to_the_innermost_function_on_it() {
    let (java, kotlin) = (parse("Cart.java", JAVA), parse("Cart.kt", KOTLIN));
    let name = |file: &SourceFile, line| file.function_at(line).map(|f| f.name.to_owned());
    assert_eq!(name(&java, 4), None);
    assert_eq!(name(&java, 99), None);
    for (file, line, expected) in [
        (&java, 11, "run"),
        (&java, 12, "total"),
        (&java, 19, "grams"),
        (&kotlin, 4, "total"),
        (&kotlin, 10, "count"),
        (&kotlin, 20, "tax"),
    ] {
        assert_eq!(name(file, line).as_deref(), Some(expected), "line {line}");
    }
}

#[test]
fn tokens_leave_out_comments_and_keep_literals_whole() {
    let file = parse("Cart.java", JAVA);
    let tokens = file.tokens(file.function_at(12).unwrap().node);
    assert!(tokens.ends_with(&["return", "sum", "(", "\"a b\"", ")", ";", "}"]), "{tokens:?}");
}

#[test]
fn kotlin_tokens_miss_no_sign() {
    let code = "fun f(a: A?, b: Any) = if (b !is B && b !in a!!) a?.c ?: b as? C else null";
    let file = parse("A.kt", code);
    assert_eq!(file.tokens(file.root()).concat(), code.replace(' ', ""));
}

#[test]
fn other_languages_are_not_parsed() {
    assert!(SourceFile::parse("cart.dart", "class Cart {}".into()).is_none());
}

#[test]
fn swift_has_an_outline_with_its_extensions() {
    let code = "struct Cart {
    init(items: [Item]) {}
    subscript(index: Int) -> Item { items[index] }
    final class Item {
        deinit { log() }
    }
}
extension Cart.Item: Equatable {
    static func == (a: Item, b: Item) -> Bool { true }
    func `repeat`<T>(_ count: T) -> Int { 1 }
}
";
    let expected = [
        "Cart.init 2..=2",
        "Cart.subscript 3..=3",
        "Cart.Item.deinit 5..=5",
        "Cart.Item.== 9..=9",
        "Cart.Item.repeat 10..=10",
    ];
    assert_eq!(outline(&parse("Cart.swift", code)), expected);
}

#[test]
fn objective_c_has_an_outline_of_definitions_alone() {
    let code = "@class Item;
@interface Cart ()
- (int)total;
@end
static NSString *label(int count) { return nil; }
@implementation Cart (Prices)
- (void)add:(Item *)item count:(int)count {
    run(^{ [self total]; });
}
+ (instancetype)empty { return nil; }
@end
";
    let file = parse("Cart+Prices.m", code);
    assert_eq!(outline(&file), ["label 5..=5", "Cart.add 7..=9", "Cart.empty 10..=10"]);
    assert_eq!(descendants(file.root()).filter(|&node| is_type(node)).count(), 2);
}

#[test]
fn only_java_and_kotlin_are_jvm_sources() {
    let paths = ["A.java", "A.kt", "A.swift", "A.m", "a.dart"];
    assert_eq!(paths.map(is_jvm_source), [true, true, false, false, false]);
}
