//! One crash in a small Java shop app, at each stage of the pipeline. Tests vary these values.

use crashlane_schema::*;

const CART_PATH: &str = "src/main/java/com/example/shop/Cart.java";
const TEST_PATH: &str = "src/test/java/com/example/shop/CartTest.java";
const REGRESSION_TEST: &str = "com.example.shop.CartTest#emptyCartTotalsZero";

const TEST_DIFF: &str = "\
diff --git a/src/test/java/com/example/shop/CartTest.java b/src/test/java/com/example/shop/CartTest.java
new file mode 100644
--- /dev/null
+++ b/src/test/java/com/example/shop/CartTest.java
@@ -0,0 +1,19 @@
+package com.example.shop;
+
+import static org.junit.Assert.assertEquals;
+
+import org.junit.Test;
+
+public class CartTest {
+    @Test
+    public void emptyCartTotalsZero() {
+        assertEquals(0, new Cart().total());
+    }
+
+    @Test
+    public void totalAddsEveryItem() {
+        Cart cart = new Cart();
+        cart.add(new Item(\"tea\", 300));
+        assertEquals(300, cart.total());
+    }
+}
";

const APP_DIFF: &str = "\
diff --git a/src/main/java/com/example/shop/Cart.java b/src/main/java/com/example/shop/Cart.java
--- a/src/main/java/com/example/shop/Cart.java
+++ b/src/main/java/com/example/shop/Cart.java
@@ -6,9 +6,6 @@
 public class Cart {
-    private List<Item> items;
+    private final List<Item> items = new ArrayList<>();
\x20
     public void add(Item item) {
-        if (items == null) {
-            items = new ArrayList<>();
-        }
         items.add(item);
     }
";

/// A new `NullPointerException` in `Cart.total`, with its suspect code and commit.
pub fn triage() -> Triage {
    let crash_site = location(CART_PATH, 42, "Cart.total");
    Triage {
        app: "shop".parse().unwrap(),
        crash: crash(),
        class: CrashClass {
            name: "null".parse().unwrap(),
            title: "Null dereference".into(),
            matched: "type NullPointerException".into(),
            advice: Some(Advice {
                cause: "A value that may be absent was assumed present.".into(),
                fix: "Make the producer supply the value, or handle its absence.".into(),
                non_fixes: vec![
                    "a check that drops required work".into(),
                    "an invented default".into(),
                ],
                test: TestKind::Unit,
                example: None,
            }),
        },
        owner: Some(Owner {
            names: vec!["@example/checkout".into()],
            channel: Some("#checkout".into()),
            evidence: vec!["crashlane-rules.toml:7".into()],
        }),
        team: TeamGuidance::default(),
        listing: Some(Span {
            first_line: 40,
            last_line: 44,
            text: "    int total() {\n        int sum = 0;\n        for (Item item : items) {\n\
                   \x20           sum += item.price();\n        }"
                .into(),
        }),
        bucket: Bucket::New,
        bucket_reason: "First seen in 2.4.1.".into(),
        trend: Some(WeeklyTrend { direction: Direction::New, this_week: 128, last_week: 0 }),
        priority: 72,
        priority_reason: "128 events and 97 users, in the app's own code.".into(),
        target: Some(Target {
            branch: Some("main".into()),
            commit: "9d1f6c0b7e2a4853b6c1d0e9f8a7b6c5d4e3f2a1".parse().unwrap(),
        }),
        shipped: Some("4be07a91c35d28f6e1a0b9c8d7e6f5a4b3c2d1e0".parse().unwrap()),
        shipped_from: None,
        last_clean_release: None,
        crash_site: Some(crash_site.clone()),
        callers: vec![
            location("src/main/java/com/example/shop/Checkout.java", 18, "Checkout.summary"),
            location("src/main/java/com/example/shop/CartScreen.java", 57, "CartScreen.render"),
        ],
        suspects: vec![Suspect {
            location: crash_site,
            code: Some("for (Item item : items) {".into()),
            reason: "The first app frame.".into(),
        }],
        suspect_commits: vec![SuspectCommit {
            commit: "c7a3e5d19b8f40627a5c3e1d9b7f5a3c1e0d2b4f".parse().unwrap(),
            author: "Shop team".into(),
            date: "2026-01-02T15:20:00Z".parse().unwrap(),
            subject: "Create the cart's item list on first use".into(),
            reason: "It last changed the failing function, and first shipped in 2.4.1.".into(),
        }],
        likely_fixed_by: None,
        likely_fix: None,
        recurrence: 0,
        failed_fix: None,
        is_namesake: false,
        library: None,
        notes: vec![],
    }
}

/// [`triage`] with a small, proven, low-risk fix.
pub fn patched() -> Patched {
    let repro = Repro {
        status: ReproStatus::Reproduced,
        reason: "3 of 3 runs crashed as production did.".into(),
        findings: Findings {
            hypothesis: Some(
                "`Cart.items` is only created by `add`, so `total()` iterates over null when the \
                 cart screen opens before anything has been added."
                    .into(),
            ),
            ..Findings::default()
        },
        already_fixed: None,
        transcript: None,
        test: Some(ReproTest { id: REGRESSION_TEST.parse().unwrap(), diff: TEST_DIFF.into() }),
        evidence: None,
        model: Some(model_use(Tokens {
            input: 310,
            cache_read: 0,
            cache_write: 5200,
            output: 640,
        })),
        basis: "5f0c2d7e91ab".into(),
    };
    let fix = Fix {
        origin: Origin::Model,
        diff: format!("{APP_DIFF}{TEST_DIFF}"),
        files: vec![
            ChangedFile { path: CART_PATH.into(), is_test: false, added: 1, removed: 4 },
            ChangedFile { path: TEST_PATH.into(), is_test: true, added: 19, removed: 0 },
        ],
        summary: "Create `items` with the cart, so that an empty cart totals zero.".into(),
        regression_test: REGRESSION_TEST.parse().ok(),
        guard_tests: vec!["com.example.shop.CartTest#totalAddsEveryItem".parse().unwrap()],
        risk: Risk::Low,
        risk_reason: "`items` is private, and nothing treats null as a state of its own.".into(),
        rollback: "Reverting brings the crash back. No stored data changes.".into(),
        manual_steps: Vec::new(),
        proof: proof(),
    };
    let patch = Patch {
        status: PatchStatus::Patched,
        reason: "The fix passed all five gates.".into(),
        findings: Findings::default(),
        fix: Some(fix),
        revert: None,
        repair: None,
        model: Some(model_use(Tokens {
            input: 900,
            cache_read: 5200,
            cache_write: 0,
            output: 1650,
        })),
    };
    Patched { triage: triage(), repro, patch }
}

/// [`patched`] as a candidate with an open draft pull request.
pub fn proposed() -> Proposed {
    let Patched { triage, repro, patch } = patched();
    let reasons = [
        "The fix is proven, with no caution.",
        "The model rates the risk low.",
        "Monthly revenue of 40,000 yen is within the limit of 100,000.",
        "Every event names its version, and none ends in .0.",
        "It changes 5 lines in 1 app file, outside protected paths.",
    ];
    let decision = Decision::new(Lane::AutoApproveCandidate, reasons.map(String::from).into());
    let proposal = Proposal {
        status: ProposalStatus::Open,
        branch: triage.branch(),
        commit: "e2b8d4f6a0c1937554d3b2a1f0e9d8c7b6a59483".parse().unwrap(),
        url: Some("https://github.com/example/shop/pull/17".into()),
        repository: None,
        description_file: None,
    };
    Proposed::new(Decided { triage, repro, patch, decision }, Some(proposal))
}

fn crash() -> Crash {
    let exception_type = Some("java.lang.NullPointerException".to_owned());
    let message = Some(
        "Cannot invoke \"java.util.List.iterator()\" because \"this.items\" is null".to_owned(),
    );
    let frames = vec![
        frame("com.example.shop.Cart.total", "Cart.java", 42),
        frame("com.example.shop.Checkout.summary", "Checkout.java", 18),
        frame("com.example.shop.CartScreen.render", "CartScreen.java", 57),
        frame("com.example.shop.CartScreen.onResume", "CartScreen.java", 31),
        frame("com.example.shop.Navigator.show", "Navigator.java", 24),
        frame("android.os.Handler.handleCallback", "Handler.java", 958),
        frame("android.os.Looper.loop", "Looper.java", 294),
    ];
    let share =
        |name: &str, events| Share { name: name.into(), events, of_app: None, ..Share::default() };
    let day = |day: &str, events| DailyEvents { day: day.parse().unwrap(), events };
    let fingerprint = "3fa9c41d07be52e8";
    Crash {
        id: CrashId::new(fingerprint),
        issues: vec![],
        missing_symbols: vec![],
        top_frames: frames.clone(),
        lock_holder: None,
        library: None,
        samples: vec![],
        revision: None,
        fingerprint: fingerprint.into(),
        platform: Platform::Android,
        kind: CrashKind::Crash,
        exception_type: exception_type.clone(),
        message: message.clone(),
        symbolicated: true,
        first_app_frame: frames.first().cloned(),
        stacks: vec![Stack { exception_type, message, frames, ..Stack::default() }],
        release: Some(Release { version: "2.4.1".into(), build: Some("241".into()) }),
        impact: Impact {
            events: 128,
            users: Some(97),
            versions: vec![share("2.4.1", 110), share("2.4.2", 18)],
            days: vec![day("2026-01-04", 21), day("2026-01-05", 48), day("2026-01-06", 59)],
            first_seen: Some("2026-01-04T08:12:00Z".parse().unwrap()),
            last_seen: Some("2026-01-06T23:41:00Z".parse().unwrap()),
            ..Impact::default()
        },
        report: Some("empty-cart.txt".into()),
        link: None,
    }
}

fn proof() -> Proof {
    let details = [
        "com.example.shop.CartTest#emptyCartTotalsZero is named in a fresh report.",
        "3 of 3 runs threw java.lang.NullPointerException at Cart.total (Cart.java:42); \
         2 of 4 callers match.",
        "3 of 3 runs passed.",
        "41 existing tests ran, with no new failure.",
        "No swallowed exception, weakened test, changed public API or edited build file.",
    ];
    let passed = |(&gate, detail): (&Gate, &str)| GateResult {
        gate,
        status: GateStatus::Passed,
        detail: detail.into(),
    };
    let gates = Gate::ALL.iter().zip(details).map(passed).collect();
    let scope = Scope { callers: Some(Callers { matched: 2, total: 4 }), ..Scope::default() };
    Proof {
        verdict: Verdict::Proven,
        reasons: vec![],
        gates,
        cautions: vec![],
        sandboxed: true,
        scope,
    }
}

fn frame(symbol: &str, file: &str, line: u32) -> Frame {
    Frame {
        symbol: Some(symbol.into()),
        file: Some(file.into()),
        line: Some(line),
        in_app: symbol.starts_with("com.example.shop."),
        ..Frame::default()
    }
}

fn location(path: &str, line: u32, function: &str) -> Location {
    let function = Some(function.into());
    Location { path: path.into(), line, function, line_basis: LineBasis::Carried }
}

fn model_use(tokens: Tokens) -> ModelUse {
    ModelUse {
        model: "example-model".into(),
        recorded: false,
        prompt_version: "1-8c41d07b".into(),
        requests: 1,
        tokens,
        usd: 0.03,
        seconds: 24.0,
    }
}
