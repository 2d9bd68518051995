//! The answers that a competent model would give about the shop's bugs.

use crashlane_testkit::model::{Answer, FakeModel, Seen};
use serde_json::json;

use super::shop::{CART, COUPON_BUG, COUPON_FIX, COUPON_TEST, NEW_TEST, crash_test};

pub fn competent() -> FakeModel {
    FakeModel::start(solve)
}

/// Follows `script` as the author of a fix, and has nothing to say as its reader.
pub fn scripted(script: impl Fn(&Seen) -> Answer + Send + Sync + 'static) -> FakeModel {
    FakeModel::start(move |seen| as_reader(seen).unwrap_or_else(|| script(seen)))
}

fn as_reader(seen: &Seen) -> Option<Answer> {
    if is_reviewing(seen) {
        return Some(Answer::call("submit_review", json!({ "findings": [] })));
    }
    let is_choosing = seen.texts[2].contains("submit_incidents");
    is_choosing.then(|| Answer::call("submit_incidents", json!({ "incidents": [] })))
}

pub fn is_reviewing(seen: &Seen) -> bool {
    seen.texts[2].contains("submit_review")
}

pub fn is_patching(seen: &Seen) -> bool {
    seen.texts[2..].iter().any(|text| text.contains("all submit_patch"))
}

pub fn is_cautious(seen: &Seen) -> bool {
    seen.texts[2].contains("submit_unproven_patch")
}

pub fn solve(seen: &Seen) -> Answer {
    if let Some(answer) = as_reader(seen) {
        return answer;
    }
    let about = |exception: &str| seen.texts[1].contains(&format!("java.lang.{exception}"));
    let (test, old, new) = if about("ArrayIndexOutOfBoundsException") {
        (COUPON_TEST, COUPON_BUG, COUPON_FIX)
    } else if about("IndexOutOfBoundsException") {
        (
            "cart.add(4);\nassertEquals(4, cart.lastPrice());",
            "prices.get(prices.size())",
            "prices.get(prices.size() - 1)",
        )
    } else if about("NumberFormatException") {
        (
            "assertEquals(0, cart.quantity(\"many\"));",
            "return Integer.parseInt(typed);",
            "if (!typed.matches(\"[0-9]+\")) return 0;\n        return Integer.parseInt(typed);",
        )
    } else {
        return give_up("architectural", "Carts must not share each other.");
    };
    if is_cautious(seen) {
        give_up("low_confidence", "It takes a test to tell.")
    } else if is_patching(seen) {
        submit_patch(old, new)
    } else {
        submit_test(test)
    }
}

pub fn give_up(cause: &str, reason: &str) -> Answer {
    Answer::call("give_up", json!({ "reason": reason, "cause": cause }))
}

pub fn submit_test(body: &str) -> Answer {
    let hypothesis = "Cart crashes because its input is unusual.";
    Answer::call(
        "submit_test",
        json!({ "hypothesis": hypothesis, "path": NEW_TEST, "content": crash_test(body) }),
    )
}

pub fn submit_patch(old: &str, new: &str) -> Answer {
    let guard = "    @Test\n    public void guards() {\n        assertEquals(7, new Cart().quantity(\"7\"));\n    }\n\n    @Test\n";
    Answer::call(
        "submit_patch",
        json!({
            "edits": [{ "path": CART, "old": old, "new": new }, { "path": NEW_TEST, "old": "    @Test\n", "new": guard }],
            "summary": "Handles the unusual input.",
            "risk": "low",
            "risk_reason": "One expression changes.",
            "rollback": "Reverting brings the crash back.",
        }),
    )
}

/// Each edit is a path, the old text and the new.
pub fn submit_unproven(confidence: &str, edits: &[(&str, &str, &str)]) -> Answer {
    let edits =
        edits.iter().map(|(path, old, new)| json!({ "path": path, "old": old, "new": new }));
    Answer::call(
        "submit_unproven_patch",
        json!({
            "hypothesis": "Cart crashes because its input is unusual.",
            "checks": "Only some coupons have a dash.",
            "confidence": confidence,
            "edits": Vec::from_iter(edits),
            "summary": "Handles the unusual input.",
            "risk": "low",
            "risk_reason": "One expression changes.",
            "rollback": "Reverting brings the crash back.",
            "manual_steps": ["Check out with the coupon WELCOME."],
            "next_evidence": ["The coupon as it was typed."],
        }),
    )
}
