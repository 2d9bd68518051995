use std::collections::HashSet;

use crashlane_checkout::{Fate, Line, Remedy, Repair};
use crashlane_schema::CommitId;
use crashlane_testkit::git::TestRepo;

use crate::open;

const PATH: &str = "src/Cart.java";
const FAILING: &str = "int price = items.get(0).price();";
const TOTAL: &str = "    int total() {
        log(\"total\");
        int price = items.get(0).price();
        return price + tax(price);
    }
";
const TAX: &str = "    int tax(int price) {
        int rate = rates.current();
        int tax = price * rate / 100;
        audit(price, tax);
        audit(rate, tax);
        return tax;
    }
";

struct Shop {
    repo: TestRepo,
    shipped: CommitId,
    line: Line,
}

impl Shop {
    fn new() -> Self {
        Self::with(PATH, &format!("class Cart {{\n{TOTAL}{TAX}}}\n"), 4)
    }

    fn with(path: &str, source: &str, number: u32) -> Self {
        let repo = TestRepo::default();
        let shipped = repo.write(path, source).commit("Ship");
        Self { repo, shipped, line: Line { path: path.into(), number } }
    }

    fn replace(&self, old: &str, new: &str) -> &Self {
        self.repo.replace(&self.line.path, old, new);
        self
    }

    fn fate(&self) -> Fate {
        open(&self.repo).carry(&self.shipped, &self.line, &self.repo.commit("Go on")).unwrap()
    }

    fn first_change(&self) -> Option<CommitId> {
        let head = self.repo.commit("Go on");
        self.repair(&head).map(|repair| repair.commit.id)
    }

    fn repair(&self, head: &CommitId) -> Option<Repair> {
        open(&self.repo).repair(&self.shipped, &self.line, head, &HashSet::new()).unwrap()
    }

    fn remedy(&self, subject: &str) -> Option<Remedy> {
        self.repair(&self.repo.commit(subject)).map(|repair| repair.remedy)
    }
}

fn at(path: &str, number: u32) -> Line {
    Line { path: path.into(), number }
}

#[test]
fn a_line_is_kept_through_edits_that_leave_its_code_alone() {
    for (old, new, number) in [
        ("class Cart", "import a.B;\n\nclass Cart", 6),
        (FAILING, &format!("if (ready) {{\n\t\t{FAILING} // First.\r\n}}"), 5),
        (FAILING, "int price=items.get( 0 ).price();", 4),
        (&format!("{TOTAL}{TAX}"), &format!("{TAX}{TOTAL}"), 11),
        (&format!("log(\"total\");\n        {FAILING}"), &format!("{FAILING}\nlog(\"total\");"), 3),
        (&format!("\n        {FAILING}"), FAILING, 3),
        ("int total()", "\nint sum()", 5),
        ("int total()", "\nint total(Region region)", 5),
        ("class Cart", "\nclass Basket", 5),
    ] {
        let shop = Shop::new();
        assert_eq!(shop.replace(old, new).fate(), Fate::Kept(at(PATH, number)), "{new}");
        assert_eq!(shop.first_change(), None, "{new}");
    }
}

#[test]
fn a_rewritten_line_gives_the_closest_one() {
    for (new, number) in [
        ("check();\nint price = items.isEmpty() ? 0 : items.get(0).price();\ndone();", 5),
        (&format!("if (ready) {FAILING}"), 4),
        ("int price = items.get(0).price() + 1;", 4),
        (&format!("/*\n{FAILING}\n*/"), 7),
        ("", 5),
    ] {
        assert_eq!(
            Shop::new().replace(FAILING, new).fate(),
            Fate::Changed(at(PATH, number)),
            "{new}"
        );
    }
}

#[test]
fn a_rewrapped_line_has_not_changed() {
    let shop = Shop::new();
    shop.replace(".get(0).price()", "\n.get(0)\n.price()").replace("\"total\"", "\"sum\"");
    assert_eq!(shop.fate(), Fate::Rewrapped(at(PATH, 4)));
    assert_eq!(shop.first_change(), None);
}

#[test]
fn an_equal_line_in_an_unrelated_function_is_not_the_line() {
    let weight = format!("int weight() {{\nweigh();\n{FAILING}\nreturn 1;\n}}\n");
    assert_eq!(Shop::new().replace(TOTAL, &weight).fate(), Fate::Gone);

    let shop = Shop::new();
    shop.replace(FAILING, "int price = first();").replace(TAX, &TOTAL.replace("total()", "copy()"));
    assert_eq!(shop.fate(), Fate::Changed(at(PATH, 4)));
}

#[test]
fn a_deleted_overload_is_not_its_twin() {
    let twin = TOTAL.replace("total()", "total(int count)");
    let shop = Shop::with(PATH, &format!("class Cart {{\n{TOTAL}{twin}}}\n"), 4);
    assert_eq!(shop.replace(TOTAL, "").fate(), Fate::Gone);
}

#[test]
fn of_two_equal_lines_each_keeps_its_place() {
    let source = "fun f() {\n    step()\n    pause()\n    step()\n}\n";
    for (number, fate) in [(2, Fate::Changed(at("A.kt", 2))), (4, Fate::Kept(at("A.kt", 4)))] {
        let shop = Shop::with("A.kt", source, number);
        assert_eq!(shop.replace("step()\n    pause", "step(1)\n    pause").fate(), fate);
    }
}

#[test]
fn a_line_is_followed_into_an_extracted_function() {
    let shop = Shop::new();
    shop.replace(FAILING, "int price = first();");
    shop.replace(TAX, &format!("int first() {{\n{FAILING}\nreturn price;\n}}\n"));
    assert_eq!(shop.fate(), Fate::Kept(at(PATH, 8)));
}

#[test]
fn a_function_is_followed_into_another_app_file() {
    let shop = Shop::new();
    let prices = format!("class Prices {{\n\n{TOTAL}}}\n");
    shop.replace(TOTAL, "").repo.write("src/test/Prices.java", &prices);
    assert_eq!(shop.fate(), Fate::Gone);
    shop.repo.write("src/Prices.java", &prices);
    assert_eq!(shop.fate(), Fate::Kept(at("src/Prices.java", 5)));
}

#[test]
fn a_file_that_is_not_parsed_is_compared_whole() {
    let (first, last) =
        ("func a() {\n  let x = all[0]\n  use(x)\n}\n", "func b() {\n  c()\n  d()\n  e()\n}\n");
    let source = format!("{first}{last}");
    let moved =
        Shop::with("A.swift", &source, 2).replace(&source, &format!("{last}{first}")).fate();
    assert_eq!(moved, Fate::Kept(at("A.swift", 7)));

    let shop = Shop::with("A.swift", &source, 2);
    shop.replace("all[0]", "all.first").replace("  d()\n", "  d()\n  let x = all[0]\n");
    assert_eq!(shop.fate(), Fate::Changed(at("A.swift", 2)));
}

#[test]
fn the_first_change_is_found_between_renames_and_reformats() {
    let shop = Shop::new();
    shop.replace(".price()", "\n.price()").repo.commit("Reformat");
    shop.repo.git(&["mv", PATH, "src/Basket.java"]);
    shop.repo.commit("Rename");
    let fix = shop.repo.replace("src/Basket.java", "items.get(0)", "first()").commit("Fix");
    shop.repo.replace("src/Basket.java", "first()", "cheapest()").commit("Change again");
    shop.repo.git(&["mv", "src/Basket.java", "src/Bag.java"]);
    assert_eq!(shop.fate(), Fate::Changed(at("src/Bag.java", 4)));
    assert_eq!(shop.first_change(), Some(fix));
}

#[test]
fn rewriting_all_around_a_line_does_not_change_it() {
    let shop = Shop::new();
    shop.replace("int total()", "int sum()").repo.commit("Rename");
    shop.replace("log(", "trace(").replace("price + tax(price)", "price").repo.commit("Simplify");
    assert_eq!(shop.first_change(), None);
    let fix = shop.replace("items.get(0)", "first()").repo.commit("Fix");
    assert_eq!(shop.first_change(), Some(fix));
}

#[test]
fn a_merged_fix_is_credited_to_its_own_commit() {
    let shop = Shop::new();
    shop.repo.git(&["switch", "--quiet", "--create", "fix"]);
    let fix = shop.replace("items.get(0)", "first()").repo.commit("Fix");
    shop.repo.git(&["switch", "--quiet", "main"]);
    shop.replace("return tax;", "return 0;").repo.commit("Drop tax");
    shop.repo.git(&["merge", "--quiet", "--message=Merge", "fix"]);
    assert_eq!(shop.first_change(), Some(fix));
}

#[test]
fn a_line_that_only_the_release_branch_had_was_changed_by_no_one() {
    let mut shop = Shop::new();
    shop.repo.git(&["switch", "--quiet", "--create", "release"]);
    shop.shipped = shop.replace("get(0)", "get(1)").repo.commit("Hotfix");
    shop.repo.git(&["switch", "--quiet", "main"]);
    assert_eq!(shop.replace("return tax;", "return 0;").fate(), Fate::Changed(at(PATH, 4)));
    assert_eq!(shop.first_change(), None);
}

#[test]
fn a_check_above_or_around_the_line_is_a_repair() {
    for (above, below) in [
        ("if (items.isEmpty()) return 0;", ""),
        ("if (items == null)\n{\nwarn();\nreturn 0;\n}", ""),
        ("if (items == null) items = load();", ""),
        ("if (!isAdded()) return 0;", ""),
        ("if (!items.isEmpty()) {", "}"),
        ("if (items.isEmpty()) {\nwarn();\n} else {", "}"),
        ("try {", "} catch (IndexOutOfBoundsException e) {\nreturn 0;\n}"),
        ("synchronized (lock) {", "}"),
    ] {
        let shop = Shop::new();
        shop.replace(FAILING, &format!("{above}\n{FAILING}\n{below}"));
        assert_eq!(shop.remedy("Go on"), Some(Remedy::Guarded), "{above}");
    }
}

#[test]
fn braces_and_wrapping_around_the_line_are_no_repair() {
    let source =
        "class Cart {\nvoid f() {\nlog();\nif (a > b && ready) show(items.get(0));\n}\n}\n";
    let shop = Shop::with(PATH, source, 4);
    shop.replace(" && ready) show(items.get(0));", "\n&& ready) {\nshow(items.get(0));\n}");
    assert_eq!(shop.replace("log()", "trace()").remedy("Tidy"), None);
}

#[test]
fn kotlin_and_swift_have_checks_of_their_own() {
    let kotlin = "fun total(): Int {\n    val item = find()\n    return item.price\n}\n";
    let swift = "func total() -> Int {\n    let item = find()\n    return item!.price\n}\n";
    for (path, source, check) in [
        ("A.kt", kotlin, "find() ?: return 0"),
        ("A.swift", swift, "find()\n    guard item != nil else { return 0 }"),
    ] {
        let shop = Shop::with(path, source, 3);
        assert_eq!(shop.replace("find()", check).remedy("Go on"), Some(Remedy::Guarded), "{path}");
    }
}

#[test]
fn an_unrelated_edit_in_the_function_is_no_repair() {
    for (old, new) in [
        ("log(\"total\");", "log(\"sum\");\ncount(items);"),
        ("log(\"total\");", "if (verbose) log(\"total\");"),
        ("log(\"total\");", "if (items.isEmpty()) log(\"none\");"),
        ("log(\"total\");", "if (cached > 0) return cached;"),
        ("return price +", "if (items.isEmpty()) return 0;\nreturn price +"),
    ] {
        assert_eq!(Shop::new().replace(old, new).remedy("Go on"), None, "{new}");
    }
}

#[test]
fn a_changed_input_counts_only_if_its_commit_speaks_of_a_crash() {
    let source = "fun total(): Int {\n    val at = size\n    return items[at]\n}\n";
    for (subject, remedy) in
        [("Fix a crash", Some(Remedy::ChangedInput)), ("Add Crashlytics", None)]
    {
        assert_eq!(
            Shop::with("A.kt", source, 3).replace("size", "size - 1").remedy(subject),
            remedy
        );
    }
}

#[test]
fn a_renamed_variable_is_no_repair_but_another_method_is() {
    let source = "class Cart {\nList<Item> items;\nint total() {\nif (items == null) return 0;\n\
                  return items.first().price();\n}\n}\n";
    let shop = Shop::with(PATH, source, 5);
    shop.repo.write(PATH, source.replace("items", "entries"));
    assert_eq!(shop.remedy("Rename"), None);
    let fix = shop.replace("first()", "firstOrFree()").repo.commit("Fix");
    assert_eq!(shop.first_change(), Some(fix));
}

#[test]
fn a_conversion_is_no_repair_but_a_change_after_it_is() {
    let kotlin = "class Cart {\nfun total(): Int {\nlog(\"total\")\nval price = items[0].price()\n\
                  return price + tax(price)\n}\n}\n";
    let shop = Shop::new();
    shop.repo.git(&["rm", "--quiet", PATH]);
    shop.repo.write("src/Cart.kt", kotlin);
    assert_eq!(shop.remedy("Convert"), None);
    let fix = shop.repo.replace("src/Cart.kt", "[0].price()", ".sum()").commit("Fix");
    assert_eq!(shop.first_change(), Some(fix));
}

#[test]
fn only_a_repair_that_lasted_is_named() {
    let guarded = format!("if (items.isEmpty()) return 0;\n{FAILING}");
    for change in ["int price = first();", &guarded] {
        let shop = Shop::new();
        shop.replace(FAILING, change).repo.commit("Try");
        assert_eq!(shop.replace(change, FAILING).remedy("Revert"), None);
        let fix = shop.replace(FAILING, change).repo.commit("Try again");
        assert_eq!(shop.first_change(), Some(fix));
    }
}
