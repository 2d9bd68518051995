//! The page in a real browser. Starting one takes seconds, so one test does it all.

use crashlane_queue::{comparison_html, html};
use crashlane_schema::Triage;
use serde_json::json;

use crate::{chromium::Chromium, nights::*, replays};

const DESKTOP: u32 = 1200;
const PHONE: u32 = 320;
const OPEN_ALL: &str = "document.querySelectorAll('details').forEach(it => it.open = true)";

#[test]
fn the_page_works_in_chromium() {
    let browser = &mut Chromium::start();
    filters_combine(browser);
    the_keyboard_reaches_filters_and_crashes(browser);
    it_follows_the_readers_colour_scheme(browser);
    hostile_text_does_nothing(browser);
    nothing_overflows_a_phone(browser);
    a_comparison_is_inert_and_fits_a_phone(browser);
}

fn two_apps() -> String {
    let pantry = |triage| Triage { app: "pantry".parse().unwrap(), ..triage };
    let fixes = [
        candidate(crash("Coupon.apply", 90)),
        for_a_person(crash("Checkout.pay", 81)),
        for_a_person(pantry(crash("Shelf.sort", 50))),
    ];
    html(&Nights::new().run(&[pantry(crash("List.load", 31))], &fixes).queue()).unwrap()
}

fn filters_combine(browser: &mut Chromium) {
    browser.open(&two_apps(), DESKTOP);
    assert_eq!(browser.visible(".crash", "id").len(), 4);
    assert!(browser.visible("#overview figcaption", "innerText")[0].starts_with("512 events"));
    browser.click("#app-1");
    assert_eq!(browser.visible(".crash", "id"), ["pantry.shelf-sort", "pantry.list-load"]);
    assert!(browser.visible("#overview figcaption", "innerText")[0].starts_with("256 events"));
    assert_eq!(browser.visible("section > p", "innerText"), ["Nothing for pantry."]);
    assert_eq!(browser.visible("label [data-view]", "innerText"), ["0", "1", "1"]);
    browser.click("#lane-human_review_required");
    assert_eq!(browser.visible(".crash", "id"), ["pantry.shelf-sort"]);
    browser.click("#app-0");
    assert_eq!(browser.visible(".crash", "id"), ["shop.checkout-pay", "pantry.shelf-sort"]);

    browser.click("#lane-all");
    browser.click(".picks a");
    browser.value("new Promise(requestAnimationFrame)");
    assert_eq!(browser.visible(".crash[open]", "id"), ["shop.coupon-apply"]);
    assert_eq!(browser.visible(".gate-passed", "tagName").len(), 5);
    assert_eq!(browser.visible(".stack mark", "tagName").len(), 5);
    assert!(browser.visible(".diff .removed", "innerText")[0].contains("List<Item> items;"));
    assert_loaded_nothing(browser);
}

fn the_keyboard_reaches_filters_and_crashes(browser: &mut Chromium) {
    browser.open(&two_apps(), DESKTOP);
    browser.press(&["Tab", "ArrowRight", "ArrowRight", "Tab", "ArrowRight"]);
    assert_eq!(browser.visible(".crash", "id"), ["shop.coupon-apply"]);
    let outline = "getComputedStyle(document.activeElement.parentElement).outlineStyle";
    assert_eq!(browser.value(outline), "solid");
    browser.press(&["Tab", "Enter"]);
    assert_eq!(browser.visible(".crash[open]", "id"), ["shop.coupon-apply"]);
}

fn it_follows_the_readers_colour_scheme(browser: &mut Chromium) {
    for (scheme, is_dark) in [("dark", true), ("light", false)] {
        let features = json!([{"name": "prefers-color-scheme", "value": scheme}]);
        browser.call("Emulation.setEmulatedMedia", json!({ "features": features }));
        let red = "getComputedStyle(document.body).backgroundColor.match(/\\d+/)[0]";
        assert_eq!(browser.value(&format!("{red} < 128")), is_dark);
    }
}

fn hostile_text_does_nothing(browser: &mut Chromium) {
    browser.open(&html(&hostile()).unwrap(), DESKTOP);
    browser.value(OPEN_ALL);
    assert!(browser.visible(".stack", "innerText")[0].contains("<script>alert(1)</script>"));
    let active = "script, img, iframe, [onerror], a:not([href^='#'])";
    assert_eq!(browser.value(&format!("document.querySelectorAll({active:?}).length")), 0);
    assert_loaded_nothing(browser);

    // Should escaping ever fail, the policy still holds.
    let broken = "<body><script>window.ran = true</script><img src='data:image/gif,'>";
    browser.open(&two_apps().replace("<body>", broken), DESKTOP);
    assert_eq!(browser.value("window.ran ?? false"), false);
    let refusals = json!(browser.events("Log.entryAdded")).to_string();
    assert!(refusals.contains("data:image/gif"), "{refusals}");
}

fn nothing_overflows_a_phone(browser: &mut Chromium) {
    let long = "W".repeat(100);
    let pages = [busy(), followed(&long).queue(), hostile()].map(|queue| html(&queue).unwrap());
    let unbroken = two_apps().replace("pantry", &long).replace("Cart", &long);
    for page in pages.iter().chain([&unbroken]) {
        browser.open(page, PHONE);
        browser.value(OPEN_ALL);
        // A diff scrolls within its own box, so that its indentation stays readable.
        let right = "getBoundingClientRect().right > innerWidth ? it.outerHTML : ''";
        assert_eq!(browser.visible("body :not(.diff *)", right).concat(), "");
        assert_eq!(browser.value("document.documentElement.scrollWidth <= innerWidth"), true);
    }
}

fn a_comparison_is_inert_and_fits_a_phone(browser: &mut Chromium) {
    browser.open(&comparison_html(&replays::hostile()).unwrap(), PHONE);
    browser.value(OPEN_ALL);
    assert!(browser.visible(".sides .now", "innerText").concat().contains("<script>alert(1)"));
    assert_eq!(browser.value("document.querySelectorAll('script, img').length"), 0);
    assert_eq!(browser.value("document.documentElement.scrollWidth <= innerWidth"), true);
    assert_loaded_nothing(browser);
}

/// Nothing but the page itself was asked for, and the policy had nothing to refuse.
fn assert_loaded_nothing(browser: &Chromium) {
    assert_eq!(browser.events("Network.requestWillBeSent").len(), 1);
    assert_eq!(json!(browser.events("Log.entryAdded")), json!([]));
}
