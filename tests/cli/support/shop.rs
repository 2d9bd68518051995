//! A Java app whose release 1.2.3 has several bugs, and whose main branch has since moved them.

use std::{fs, path::Path};

use crashlane_testkit::{git::TestRepo, model::FakeModel, project_root};
use serde_json::Value;
use tempfile::TempDir;

use super::{Call, crashlane};

pub const CART: &str = "src/main/java/shop/Cart.java";
pub const CART_TEST: &str = "src/test/java/shop/CartTest.java";
pub const NEW_TEST: &str = "src/test/java/shop/CrashTest.java";

const CART_SOURCE: &str = r#"package shop;

import java.util.ArrayList;
import java.util.List;

public class Cart {
    private final List<Integer> prices = new ArrayList<>();
    private Cart parent;

    public void add(int price) {
        prices.add(price);
    }

    public int total() {
        int sum = 0;
        for (int price : prices) {
            sum += price;
        }
        return sum;
    }

    public int lastPrice() {
        return prices.get(prices.size());
    }

    public int discount(String coupon) {
        String[] parts = coupon.split("-");
        String kind = parts[0];
        int amount = parts[1].length();
        return kind.isEmpty() ? 0 : amount;
    }

    public int checkout(String coupon) {
        return total() - discount(coupon);
    }

    public int quantity(String typed) {
        return Integer.parseInt(typed);
    }

    public void share(Cart other) {
        parent = other;
    }

    public int depth() {
        return parent == null ? 0 : 1 + parent.depth();
    }
}
"#;

const CART_TEST_SOURCE: &str = r#"package shop;

import static org.junit.Assert.assertEquals;

import org.junit.Test;

public class CartTest {
    @Test
    public void addsUpPrices() {
        Cart cart = new Cart();
        cart.add(2);
        cart.add(3);
        assertEquals(5, cart.total());
    }

    @Test
    public void readsTheDiscount() {
        assertEquals(3, new Cart().discount("SAVE-xxx"));
    }
}
"#;

const RUNNER: &str = r#"
[apps.shop.tests]
runner = "command"
command = ["./run-tests"]
reports = "build/reports/*.xml"
"#;

#[derive(Clone, Copy)]
pub enum Bug {
    /// A coupon with no dash.
    Coupon,
    /// An index that is one too high.
    LastPrice,
    Quantity,
    Recursion,
    /// Not the app's.
    Sdk,
}

impl Bug {
    /// As Crashlytics gives it, with the lines of release 1.2.3.
    pub fn report(self) -> String {
        let frame = |method: &str, code: &str| {
            let line = CART_SOURCE.lines().position(|line| line.contains(code)).unwrap() + 1;
            format!("       at shop.Cart.{method}(Cart.java:{line})\n")
        };
        let trace = match self {
            Self::Coupon => format!(
                "java.lang.ArrayIndexOutOfBoundsException: length=1; index=1\n{}{}",
                frame("discount", "parts[1]"),
                frame("checkout", "total() - discount")
            ),
            Self::LastPrice => format!(
                "java.lang.IndexOutOfBoundsException: Index: 1, Size: 1\n       at java.util.ArrayList.get(ArrayList.java:437)\n{}",
                frame("lastPrice", "prices.get")
            ),
            Self::Quantity => format!(
                "java.lang.NumberFormatException: For input string: \"buyer@example.org\"\n       at java.lang.Integer.parseInt(Integer.java:615)\n{}",
                frame("quantity", "parseInt")
            ),
            Self::Recursion => format!("java.lang.StackOverflowError\n{}", frame("depth", "parent.depth()").repeat(300)),
            Self::Sdk => "java.lang.IllegalStateException: closed\n       at com.vendor.Uploader.flush(Uploader.java:9)\n".to_owned(),
        };
        format!(
            "# Crashlytics - Stack trace\n# Application: shop\n# Platform: android\n# Version: 1.2.3 (12)\n\nFatal Exception: {trace}       at android.os.Handler.handleCallback(Handler.java:938)\n"
        )
    }
}

pub struct Shop {
    pub repo: TestRepo,
    /// Holds `crashlane.toml`, `crashes/` and the state.
    folder: TempDir,
}

impl Shop {
    pub fn new() -> Self {
        Self::with(|_| {})
    }

    /// `prepare` changes the repository before its first commit.
    pub fn with(prepare: impl FnOnce(&TestRepo)) -> Self {
        let repo = TestRepo::default();
        for path in ["run-tests", "tools/JUnitXml.java"] {
            repo.write(
                path,
                fs::read(project_root().join("examples/junit-runner").join(path)).unwrap(),
            );
        }
        repo.write(CART, CART_SOURCE).write(CART_TEST, CART_TEST_SOURCE);
        prepare(&repo);
        repo.commit("Add the cart");
        repo.git(&["tag", "v1.2.3"]);
        repo.replace(
            CART,
            "public class Cart {",
            "/**\n * What a customer is about to buy.\n */\npublic class Cart {",
        );
        repo.commit("Document the cart");

        let shop = Self { repo, folder: tempfile::tempdir().unwrap() };
        fs::create_dir(shop.folder().join("crashes")).unwrap();
        shop.configure("", "");
        shop
    }

    pub fn folder(&self) -> &Path {
        self.folder.path()
    }

    /// Writes the configuration with `top` before the app and `more` after its `tests` keys.
    pub fn configure(&self, top: &str, more: &str) -> &Self {
        self.write("crashlane.toml", &format!("{top}\n{}{RUNNER}{more}\n", self.app_table("shop")))
    }

    pub fn app_table(&self, name: &str) -> String {
        format!(
            "[apps.{name}]\nrepo = {:?}\napp_prefixes = [\"shop\"]\nsource = {{ kind = \"files\", path = \"crashes\" }}\nlanes = {{ monthly_revenue = 1000 }}\n",
            self.repo.path()
        )
    }

    pub fn write(&self, path: &str, text: &str) -> &Self {
        fs::write(self.folder().join(path), text).unwrap();
        self
    }

    pub fn crashes(&self, bugs: &[Bug]) -> &Self {
        for (index, bug) in bugs.iter().enumerate() {
            self.write(&format!("crashes/{index}.txt"), &bug.report());
        }
        self
    }

    pub fn call(&self, args: &[&str]) -> Call {
        crashlane(self.folder(), args)
    }

    /// The outcome of `crashlane fix`, whose work must also replay exactly, however it ends.
    pub fn fix(&self, bug: Bug, model: &FakeModel) -> Value {
        let call = self.write("report.txt", &bug.report()).call(&["fix", "report.txt", "--json"]);
        let outcome = call.model(model).run().expect(0).json();
        assert_eq!(model.violations(), [""; 0]);
        if !outcome["repro"]["model"].is_null() {
            self.call(&["replay"]).run().expect(0);
        }
        outcome
    }

    pub fn fix_branches(&self) -> Vec<String> {
        let listing =
            self.repo.git(&["for-each-ref", "--format=%(refname:short)", "refs/heads/crash-fix"]);
        listing.lines().map(String::from).collect()
    }

    /// Commits `change` to a branch `work`, and prepares to verify it by `CrashTest#crashes`.
    pub fn propose(&self, bug: Bug, change: impl FnOnce(&TestRepo)) -> Call {
        self.repo.git(&["checkout", "--quiet", "-B", "work", "main"]);
        change(&self.repo);
        self.repo.commit("Fix the crash");
        self.write("report.txt", &bug.report());
        self.call(&[
            "verify",
            "report.txt",
            "--branch",
            "work",
            "--test",
            "shop.CrashTest#crashes",
            "--json",
        ])
    }

    /// The result of verifying `change`, after checking that the exit status agrees with it.
    pub fn verify(&self, bug: Bug, change: impl FnOnce(&TestRepo)) -> Value {
        let ran = self.propose(bug, change).run();
        let verified = ran.json();
        ran.expect(i32::from(verified["verdict"] != "proven"));
        verified
    }
}

/// `CrashTest`, whose one test `crashes` has this body.
pub fn crash_test(body: &str) -> String {
    format!(
        "package shop;\n\nimport static org.junit.Assert.*;\n\nimport org.junit.Test;\n\npublic class CrashTest {{\n    @Test\n    public void crashes() throws Exception {{\n        Cart cart = new Cart();\n{body}\n    }}\n}}\n"
    )
}

pub const COUPON_TEST: &str = "cart.add(9);\nassertEquals(9, cart.checkout(\"WELCOME\"));";
pub const COUPON_BUG: &str = "int amount = parts[1].length();";
pub const COUPON_FIX: &str =
    "int amount = coupon.length() - Math.min(coupon.length(), kind.length() + 1);";

pub fn fix_coupon(repo: &TestRepo) {
    repo.replace(CART, COUPON_BUG, COUPON_FIX);
}

pub fn test_coupon(repo: &TestRepo) {
    repo.write(NEW_TEST, crash_test(COUPON_TEST));
}
