//! Real Maven and Surefire in the sandbox, detected from `pom.xml`.

use crashlane_testkit::maven::FakeRepository;

use crate::support::{
    assert_says, crashlane, jdk,
    modules::{Modules, NEW_TEST, Scenario},
    shop::{COUPON_TEST, crash_test},
};

const CART: &str = "cart/src/main/java/shop/Cart.java";
const CART_SOURCE: &str = r#"package shop;

public class Cart {
    private int total;

    public void add(int price) {
        total += price;
    }

    public int discount(String coupon) {
        return coupon.split("-")[1].length();
    }

    public int checkout(String coupon) {
        return Money.rounded(total - discount(coupon));
    }
}
"#;

/// Debian's Surefire waits ten seconds for each JVM that it starts, so this starts none.
const PARENT: &str = "<project>
  <modelVersion>4.0.0</modelVersion>
  <groupId>shop</groupId><artifactId>shop</artifactId><version>1</version><packaging>pom</packaging>
  <modules><module>cart</module><module>money</module></modules>
  <properties>
    <maven.compiler.source>11</maven.compiler.source><maven.compiler.target>11</maven.compiler.target>
    <forkCount>0</forkCount>
  </properties>
  <dependencies>
    <dependency><groupId>junit</groupId><artifactId>junit</artifactId><version>4.13.2</version><scope>test</scope></dependency>
  </dependencies>
</project>";

fn module(name: &str, group: &str, needs: &str) -> String {
    format!(
        "<project>
  <modelVersion>4.0.0</modelVersion>
  <parent><groupId>shop</groupId><artifactId>shop</artifactId><version>1</version></parent>
  <artifactId>{name}</artifactId>
  <dependencies>
    <dependency><groupId>{group}</groupId><artifactId>{needs}</artifactId><version>1</version></dependency>
  </dependencies>
</project>"
    )
}

/// An app whose user has sent every repository to the team's mirror.
fn behind_a_mirror() -> Modules {
    let app = Modules::new();
    app.repo
        .write("pom.xml", PARENT)
        .write("cart/pom.xml", module("cart", "shop", "money"))
        .write("money/pom.xml", module("money", "vendor", "yen"))
        .write(".mvn/jvm.config", format!("{} {}", jdk::QUICK, jdk::with_compiler()))
        .write(
            "crashlane.toml",
            "[apps.shop]\napp_prefixes = [\"shop\"]\ntests.fetch_env = [\"MIRROR_TOKEN\"]\n",
        )
        .write(CART, CART_SOURCE);
    let settings = format!(
        "<settings>
  <mirrors><mirror><id>team</id><mirrorOf>*</mirrorOf><url>{}</url></mirror></mirrors>
  <servers><server><id>team</id><username>{}</username><password>${{env.MIRROR_TOKEN}}</password></server></servers>
</settings>",
        app.server.url(),
        FakeRepository::USER,
    );
    app.home.write(".m2/settings.xml", settings);
    app
}

#[test]
fn a_fix_is_proven_in_one_module_on_downloads_that_came_through_the_teams_mirror() {
    let app = behind_a_mirror();
    let scenario = Scenario {
        cart: CART,
        frames: ["Cart.discount(Cart.java:11)", "Cart.checkout(Cart.java:15)"],
        exception: "ArrayIndexOutOfBoundsException: length=1; index=1",
        bug: r#"coupon.split("-")[1].length()"#,
        fix: r#"coupon.replaceFirst("^[^-]*-?", "").length()"#,
        output: "target",
        cache: ".m2/repository",
        checks: r#"assertFalse(new java.io.File(System.getProperty("user.home"), ".m2/settings.xml").exists());
        // The changed module starts from nothing, or a class could keep a constant's old value.
        assertFalse(new java.io.File("/checkout/cart/target/surefire-reports/shop.CartTest.txt").exists());
        "#,
    };
    app.fix_two_crashes(scenario, |call| call.env("MIRROR_TOKEN", FakeRepository::PASSWORD));
}

#[test]
fn a_failed_download_is_explained_and_an_unmerged_target_gets_none() {
    let app = behind_a_mirror();
    app.repo.commit("Add the shop");
    app.repo.git(&["checkout", "--quiet", "-b", "unmerged"]);
    app.repo.write("README.md", "Shop").commit("Describe the shop");
    app.repo.git(&["checkout", "--quiet", "-b", "work"]);
    app.repo.write(NEW_TEST, crash_test(COUPON_TEST));
    app.repo.replace(CART, "[1]", "[0]").commit("Fix the crash");
    let report =
        "java.lang.ArrayIndexOutOfBoundsException\n\tat shop.Cart.discount(Cart.java:11)\n";
    let verify = |target| {
        let test = "shop.CrashTest#crashes";
        let args =
            ["verify", "-", "--branch", "work", "--target", target, "--test", test, "--json"];
        let call = crashlane(app.repo.path(), &args).input(report).env("HOME", app.home.path());
        call.env("MIRROR_TOKEN", "expired").run().expect(1)
    };

    assert_says(verify("unmerged").stdout, "Nothing was downloaded");
    assert_eq!(app.server.requests(), [""; 0]);

    let refused = verify("main");
    assert_says(refused.stdout, "name any variable with a credential for it in `fetch_env`");
    assert_says(refused.stderr, "401");
}
