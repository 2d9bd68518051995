//! Placing Swift and Objective-C frames.

use crashlane_schema::{Crash, Frame};

use crate::{crash, repo_with, site, triage};

const SWIFT: &str = "struct Cart {
    var items = load() {
        didSet { save() }
    }
    var first: Item { items[0] }
    init(id: Int) { check(id) }
    func add(_ item: Item) {
        queue.async {
            store(item)
        }
    }
    func add(_ item: Item, count: Int) { fail() }
    subscript(index: Int) -> Item { items[index] }
    struct Item {
        func add() { fail() }
    }
}
func reset() { fail() }
";
const EXTENSIONS: &str = "extension Cart.Item {
    static func == (a: Self, b: Self) -> Bool { fail() }
    private func price<T>(in unit: T) -> Int { fail() }
}
extension Array where Element: Equatable {
    var second: Element { self[1] }
}
";
const OBJECTIVE_C: &str = "static void tidy(void) {
    run(^{ fail(); });
}
@implementation Shelf (Prices)
- (void)add:(Item *)item {
    fail();
}
- (void)add:(Item *)item count:(int)count {
    run(^{
        fail();
    });
}
@end
";
const FILES: [(&str, &str); 3] = [
    ("Shop/Cart.swift", SWIFT),
    ("Shop/Helpers.swift", EXTENSIONS),
    ("Shop/Shelf+Prices.m", OBJECTIVE_C),
];

/// Frames of one binary, each a symbol and a place such as `Cart.swift:3`.
fn in_binary(binary: &str, frames: &[(&str, &str)]) -> Crash {
    let frame = |&(symbol, place): &(&str, &str)| {
        let (file, line) = place.split_once(':').unwrap_or((place, ""));
        Frame {
            symbol: Some(symbol.to_owned()),
            file: Some(file.to_owned()).filter(|file| !file.is_empty()),
            line: line.parse().ok(),
            library: Some(binary.to_owned()),
            in_app: symbol != "_sigtramp",
            ..Frame::default()
        }
    };
    let mut crash = crash(&[]);
    crash.stacks[0].frames = frames.iter().map(frame).collect();
    crash
}

#[test]
fn symbols_lead_to_what_was_written() {
    let repo = repo_with(&FILES);
    for (symbol, place, expected) in [
        ("closure #1 in Cart.add(_:)", "Cart.swift:9", "Cart.add:9 reported"),
        (
            "closure #1 () -> () in Shop.Cart.add(Shop.Item) -> ()",
            "Cart.swift:9",
            "Cart.add:9 reported",
        ),
        ("specialized Cart.add(_:count:)", "", "Cart.add:12 symbol"),
        ("Cart.add(_:count:)", "Cart.swift:9", "Cart.add:12 symbol"),
        ("Cart.Item.add()", "<compiler-generated>:0", "Cart.Item.add:15 symbol"),
        ("Cart.items.didset", "Cart.swift:3", "Cart.items:3 reported"),
        ("variable initialization expression of Cart.items", "", "Cart.items:2 symbol"),
        ("Shop.Cart.first.getter : Shop.Cart.Item", "", "Cart.first:5 symbol"),
        ("Cart.__allocating_init(id:)", "", "Cart.init:6 symbol"),
        ("Cart.subscript.getter", "", "Cart.subscript:13 symbol"),
        ("reset()", "", "reset:18 symbol"),
        ("static Cart.Item.== infix(_:_:)", "Helpers.swift:2", "Cart.Item.==:2 reported"),
        (
            "generic specialization <Swift.Int> of Shop.Cart.Item.(price in _4F2A)<A>(in: A) -> Swift.Int",
            "",
            "Cart.Item.price:3 symbol",
        ),
        ("Array<A>.second.getter", "", "Array.second:6 symbol"),
        (
            "(extension in Shop):Swift.Array<A where A: P>.second.getter : A",
            "",
            "Array.second:6 symbol",
        ),
        ("-[Shelf(Prices) add:]", "", "Shelf.add::5 symbol"),
        (
            "__26-[Shelf(Prices) add:count:]_block_invoke_2",
            "Shelf+Prices.m:10",
            "Shelf.add:count::10 reported",
        ),
        ("__tidy_block_invoke", "", "tidy:1 symbol"),
        ("Basket.reset()", "", "nowhere"),
        ("Cart.remove(_:)", "Cart.swift:9", "nowhere"),
        ("-[Shelf", "", "nowhere"),
    ] {
        let triage = triage(repo.path(), in_binary("Shop", &[(symbol, place)]));
        assert_eq!(site(&triage), expected, "{symbol}");
    }
}

#[test]
fn the_binary_chooses_the_module_and_the_line_is_carried() {
    let repo = repo_with(&[("Kit/Cart.swift", SWIFT), FILES[0]]);
    repo.git(&["tag", "1.0"]);
    repo.write(FILES[0].0, format!("import Kit\n\n{SWIFT}")).commit("Import");
    let triage = triage(repo.path(), in_binary("Shop", &[("Cart.add(_:)", "Cart.swift:9")]));
    assert_eq!(site(&triage), "Cart.add:11 carried");
}

#[test]
fn a_signal_handler_and_a_trap_are_not_the_crash_site() {
    let frames = [
        ("reset()", "Cart.swift:18"),
        ("_sigtramp", ""),
        ("Swift runtime failure: Index out of range", "Cart.swift:0"),
        ("specialized Array.subscript.getter", "<compiler-generated>:0"),
        ("Cart.first.getter", "Cart.swift:5"),
    ];
    let triage = triage(repo_with(&FILES).path(), in_binary("Shop", &frames));
    assert_eq!(site(&triage), "Cart.first:5 reported");
    assert!(triage.suspects.iter().all(|suspect| suspect.location.line != 18));
}

#[test]
fn a_chance_match_in_another_apps_binary_is_no_suspect() {
    let frames = [("Cart.add(_:)", "Cart.swift:80"), ("Till.open()", ""), ("Till.show()", "")];
    let repo = repo_with(&FILES);
    assert_eq!(triage(repo.path(), in_binary("Diner", &frames)).suspects, []);
    assert_eq!(site(&triage(repo.path(), in_binary("Shop", &frames))), "Cart.add:7 symbol");
}

#[test]
fn the_standard_library_in_the_apps_binary_is_neither_site_nor_title() {
    let repo = repo_with(&FILES);
    let under =
        |top| triage(repo.path(), in_binary("Shop", &[top, ("Cart.first.getter", "Cart.swift:5")]));
    for symbol in [
        "specialized Array._checkSubscript(_:wasNativeTypeChecked:)",
        "specialized _ArrayBuffer._checkValidSubscript(_:)",
        "protocol witness for Collection.subscript.read in conformance [A]",
    ] {
        let triage = under((symbol, ""));
        assert_eq!(site(&triage), "Cart.first:5 reported", "{symbol}");
        assert!(triage.crash.title().ends_with("first.getter"), "{symbol}");
    }
    let own = under(("specialized Array.second.getter", "Helpers.swift:6"));
    assert_eq!(own.crash_site.unwrap().line, 6);
    assert!(own.crash.title().ends_with("second.getter"));
}

#[test]
fn one_fitting_line_in_an_unknown_binary_is_weak_evidence() {
    let repo = repo_with(&FILES);
    repo.replace(FILES[0].0, "items[0]", "items[1]").commit("Skip one");
    let reason = |binary| {
        let crash = in_binary(binary, &[("Cart.first.getter", "Cart.swift:5")]);
        triage(repo.path(), crash).suspect_commits.remove(0).reason
    };
    assert!(reason("Shop").starts_with("Fair"));
    assert!(reason("Diner").starts_with("Weak") && reason("Diner").contains("another app"));
}
