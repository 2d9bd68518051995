//! Ranking suspects, on the stack and off it.

use crashlane_checkout::file_name;
use crashlane_schema::{Crash, Suspect, Triage};
use crashlane_testkit::git::TestRepo;

use crate::{CART, CART_PATH, SUMMARY, TOTAL, assert_noted, crash, repo_with, site, triage};

const SCREEN: &str = "package shop

import com.charts.view.PieChart

class CartScreen {
    private val prices: PriceList = load()
    lateinit var shopperName: String

    fun show() {
        inflate(R.layout.cart_row)
        title = shopperName + prices.lookUp(1)
        PieChart().draw()
    }

    fun greet(name: String) = name
}
";
const PRICES: &str = r#"package shop

class PriceList {
    @Query("SELECT * FROM price_rows")
    fun lookUp(id: Int) = 1

    data class Row(
        val id: Int,
        val cents: Int,
    )

    fun provideTax() = 2
}

inline fun inflate(id: Int) = views[id]!!
"#;
const SHOW: &str = "shop.CartScreen.show(CartScreen.kt:11)";
const LOOPER: &str = "android.os.Looper.loop(Looper.java:1)";

fn shop() -> TestRepo {
    repo_with(&[
        (CART_PATH, CART),
        ("app/src/main/java/shop/CartScreen.kt", SCREEN),
        ("app/src/main/java/shop/PriceList.kt", PRICES),
        ("app/src/main/res/layout/cart_row.xml", "<Row>\n  <Price />\n</Row>\n"),
    ])
}

fn saying(message: &str, frames: &[&str]) -> Crash {
    let mut crash = crash(frames);
    crash.stacks[0].message = Some(message.to_owned());
    crash
}

fn place(suspect: &Suspect) -> String {
    format!("{}:{}", file_name(&suspect.location.path), suspect.location.line)
}

fn places(triage: &Triage) -> Vec<String> {
    triage.suspects.iter().map(place).collect()
}

fn is_weak(suspect: &Suspect) -> bool {
    suspect.reason.starts_with("A weak lead.")
}

#[test]
fn generated_code_points_to_its_source_but_is_no_crash_site() {
    let repo = shop();
    for (frame, expected) in [
        ("shop.PriceList_Impl.lookUp(PriceList_Impl.java:90)", "PriceList.kt:5"),
        ("shop.PriceList_Impl$lookUp$2.call(PriceList_Impl.kt:90)", "PriceList.kt:5"),
        ("shop.PriceList_ProvideTaxFactory.get()", "PriceList.kt:12"),
        ("shop.PriceList_RowJsonAdapter.fromJson()", "PriceList.kt:9"),
        ("shop.Hilt_CartScreen.inject()", "CartScreen.kt:5"),
        ("shop.CartScreen$$ExternalSyntheticLambda0.run()", "CartScreen.kt:5"),
        ("shop.databinding.CartRowBinding.bind()", "cart_row.xml:1"),
    ] {
        let triage = triage(repo.path(), saying("Required value 'cents' missing", &[frame]));
        assert_eq!((&*places(&triage)[0], &*site(&triage)), (expected, "nowhere"), "{frame}");
    }
}

#[test]
fn generated_code_counts_though_it_was_not_taken_for_the_apps() {
    let mut crash = crash(&["shop.PriceList_Impl.lookUp()", TOTAL]);
    crash.stacks[0].frames[0].in_app = false;
    let triage = triage(shop().path(), crash);
    assert_eq!(places(&triage)[..2], ["PriceList.kt:5", "Cart.java:7"]);
}

#[test]
fn names_in_the_message_give_suspects_without_an_app_frame() {
    let repo = shop();
    for (message, expected) in [
        ("Unable to start ComponentInfo{com.shop/shop.CartScreen}", "CartScreen.kt:5"),
        ("No virtual method x()V in class Lshop/PriceList;", "PriceList.kt:3"),
        ("Failed in shop.PriceList.lookUp", "PriceList.kt:5"),
        ("Fragment CartScreen{1f} not attached", "CartScreen.kt:5"),
        ("Binary XML file line #2 in shop:layout/cart_row: Error", "cart_row.xml:2"),
        ("no such table: price_rows (code 1)", "PriceList.kt:4"),
        ("lateinit property shopperName has not been initialized", "CartScreen.kt:7"),
    ] {
        let triage = triage(repo.path(), saying(message, &[LOOPER]));
        let first = triage.suspects.first().expect(message);
        assert_eq!((&*place(first), is_weak(first)), (expected, false), "{message}");
    }
}

#[test]
fn another_apps_report_gives_no_confident_suspect() {
    let repo = shop();
    for crash in [
        saying("Fragment CartScreen{1f} not attached", &["org.diner.Menu.show(Menu.kt:3)"]),
        saying("Fragment CartScreen{1f} not attached", &["shop.Menu.show(Menu.kt:3)"]),
        saying("Unable to start ComponentInfo{org.diner/org.diner.CartScreen}", &[LOOPER]),
        saying("Binary XML file line #2 in org.diner:layout/cart_row", &[LOOPER]),
        saying("no such table: price_rows", &["org.diner.Cart.total(Cart.java:7)"]),
    ] {
        let triage = triage(repo.path(), crash);
        assert!(triage.suspects.iter().all(is_weak), "{:?}", triage.suspects);
        assert_eq!(triage.suspect_commits, []);
    }
}

#[test]
fn a_named_caller_outranks_the_crash_site_unless_it_was_only_null() {
    let repo = shop();
    let first = |message| places(&triage(repo.path(), saying(message, &[TOTAL, SHOW]))).remove(0);
    assert_eq!(first("Fragment CartScreen{1f} has no view"), "CartScreen.kt:11");
    assert_eq!(first("'void shop.CartScreen.show()' on a null object reference"), "Cart.java:7");
}

#[test]
fn a_frame_that_relays_a_mistake_ranks_under_its_caller() {
    let repo = shop();
    let getter = "shop.CartScreen.getShopperName(CartScreen.kt:7)";
    let unset = triage(repo.path(), crash(&[getter, TOTAL]));
    assert_eq!(places(&unset)[..2], ["Cart.java:7", "CartScreen.kt:7"]);
    assert_eq!(site(&unset), "CartScreen.shopperName:7 reported");

    let greet = "shop.CartScreen.greet(CartScreen.kt:15)";
    let first = |frames| {
        places(&triage(repo.path(), saying("Parameter specified as non-null is null", frames)))
            .remove(0)
    };
    let (by_app, by_system) = ([greet, TOTAL], [greet, LOOPER, TOTAL]);
    assert_eq!([first(&by_app), first(&by_system)], ["Cart.java:7", "CartScreen.kt:15"]);
}

#[test]
fn the_lock_holder_comes_first_and_outer_exceptions_last() {
    let mut blocked = crash(&[TOTAL]);
    blocked.lock_holder = crash(&[SHOW]).stacks.pop();
    blocked.stacks.insert(0, crash(&[SUMMARY]).stacks.remove(0));
    let triage = triage(shop().path(), blocked);
    assert_eq!(places(&triage)[..3], ["CartScreen.kt:11", "Cart.java:7", "Cart.java:11"]);
    assert_eq!((site(&triage).as_str(), triage.callers.len()), ("Cart.total:7 reported", 0));
}

#[test]
fn a_member_that_the_failing_line_uses_follows_the_stack() {
    let triage = triage(shop().path(), crash(&[SHOW]));
    assert_eq!(places(&triage), ["CartScreen.kt:11", "PriceList.kt:5"]);
    assert_eq!(triage.suspects[1].reason, "The line in CartScreen.show uses PriceList.");
}

#[test]
fn an_inlined_line_points_to_the_inline_function() {
    let triage = triage(shop().path(), crash(&["shop.CartScreen.show(CartScreen.kt:40)"]));
    assert_eq!(places(&triage), ["CartScreen.kt:9", "PriceList.kt:15"]);
    assert_noted(&triage, "inlined code");
}

#[test]
fn users_of_the_library_that_threw_are_weak_leads_and_a_recent_one_is_first() {
    let repo = shop();
    let crash = crash(&["com.charts.view.Renderer.paint(Renderer.java:1)", LOOPER]);
    assert_eq!(places(&triage(repo.path(), crash.clone())), ["CartScreen.kt:12"]);
    repo.write("app/src/main/java/shop/Stats.kt", SCREEN.replace("CartScreen", "Stats"));
    repo.commit("Chart the statistics");
    let triage = triage(repo.path(), crash);
    assert_eq!(places(&triage), ["Stats.kt:12", "CartScreen.kt:12"]);
    assert!(triage.suspects.iter().all(is_weak));
}

#[test]
fn code_that_has_moved_is_followed() {
    let home = "package shop.app.ui\n\nclass Home {\n    fun open() = Unit\n}\n";
    let repo = shop();
    repo.write("app/src/main/java/shop/app/ui/Home.kt", home).commit("Add a home");
    for (frame, expected, weak) in [
        ("shop.Cart.provideTax(Cart.java:9)", "PriceList.kt:12", false),
        ("shop.app.Home.open(Home.kt:9)", "Home.kt:4", false),
        ("shop.app.driver.Home.open(Home.kt:9)", "Home.kt:4", true),
    ] {
        let triage = triage(repo.path(), crash(&[frame]));
        let first = &triage.suspects[0];
        assert_eq!((&*place(first), is_weak(first), &*site(&triage)), (expected, weak, "nowhere"));
    }
}

#[test]
fn of_two_flavours_the_stub_is_second() {
    let stub = "package shop;\nclass Cart { int total() { return 0; } }\n";
    let (free, paid) = ("app/src/free/shop/Cart.java", "app/src/paid/shop/Cart.java");
    let triage =
        triage(repo_with(&[(free, stub), (paid, CART)]).path(), crash(&["shop.Cart.total()"]));
    let paths = Vec::from_iter(triage.suspects.iter().map(|suspect| &suspect.location.path));
    assert_eq!(paths, [paid, free]);
}

#[test]
fn a_file_whose_content_is_absent_spoils_only_its_own_frames() {
    let repo = shop();
    let blob = repo.git(&["rev-parse", &format!("HEAD:{CART_PATH}")]);
    let (folder, name) = blob.trim().split_at(2);
    std::fs::remove_file(repo.path().join(".git/objects").join(folder).join(name)).unwrap();
    let triage = triage(repo.path(), crash(&[SHOW, TOTAL]));
    assert_eq!(places(&triage), ["CartScreen.kt:11", "PriceList.kt:5"]);
    assert_noted(&triage, &format!("lacks the content of {CART_PATH}"));
}
