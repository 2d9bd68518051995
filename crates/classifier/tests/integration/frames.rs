//! Placing frames when the shipped commit is unknown.

use crashlane_schema::Cycle;
use crashlane_testkit::git::TestRepo;

use crate::{CART, CART_PATH, SUMMARY, TOTAL, assert_noted, brief, crash, repo_with, site, triage};

const KOTLIN: &str = r#"package shop

val rate = load()

fun Cart.label() = name!!

class Cart(val id: Int) : Base(id) {
    private val items = fetch()
    lateinit var name: String
    val first: Item
        get() = items[0]
    val sum by lazy {
        items.sum()
    }

    init {
        check(id > 0)
    }

    suspend fun load() {
        scope.launch { items.clear() }
        button.setOnClickListener { pay() }
        view.watch(object : Watcher {
            override fun onChange() {
                refresh()
            }
        })
    }

    fun onClick() = Unit

    class Item {
        fun load() = price!!
    }

    companion object Factory {
        val empty = Cart(0)
        fun of() = Cart(1)
    }
}

@Composable
fun Screen() {
    Button { buy() }
}

object Prices { fun tax() = rate!! }
"#;

#[track_caller]
fn assert_sites(repo: &TestRepo, cases: &[(&str, &str)]) {
    for (frame, expected) in cases {
        assert_eq!(site(&triage(repo.path(), crash(&[frame]))), *expected, "{frame}");
    }
}

#[test]
fn a_reported_line_counts_only_on_code_in_its_function() {
    assert_sites(
        &repo_with(&[(CART_PATH, CART)]),
        &[
            (TOTAL, "Cart.total:7 reported"),
            ("shop.Cart.total(Cart.java:11)", "Cart.total:4 symbol"),
            ("shop.Cart.total(Cart.java:6)", "Cart.total:4 symbol"),
            ("shop.Cart.total(Cart.java:4294967295)", "Cart.total:4 symbol"),
            ("shop.Cart.total()", "Cart.total:4 symbol"),
            ("shop.Cart.total(SourceFile:7)", "Cart.total:7 reported"),
            ("shop.Cart.total(Cart.kt:7)", "Cart.total:4 symbol"),
            ("shop.Cart.discount(Cart.java:7)", "nowhere"),
            ("shop.Cart$Item.total(Cart.java:7)", "nowhere"),
            ("shop.other.Cart.total(Cart.java:7)", "nowhere"),
            ("shop.C[a(rt.total(Cart.java:7)", "nowhere"),
        ],
    );
}

#[test]
fn kotlin_frames_lead_to_what_was_written() {
    assert_sites(
        &repo_with(&[("app/src/main/kotlin/Model.kt", KOTLIN)]),
        &[
            ("shop.ModelKt.<clinit>(Model.kt:3)", "rate:3 reported"),
            ("shop.ModelKt.label(Model.kt:5)", "label:5 reported"),
            ("shop.ModelKt.label()", "label:5 symbol"),
            ("shop.Cart.<init>(Model.kt:7)", "Cart:7 reported"),
            ("shop.Cart.<init>(Model.kt:8)", "Cart.items:8 reported"),
            ("shop.Cart.getName(Model.kt:9)", "Cart.name:9 reported"),
            ("shop.Cart.getFirst(Model.kt:11)", "Cart.first:11 reported"),
            ("shop.Cart$sum$2.invoke(Model.kt:13)", "Cart.sum:13 reported"),
            ("shop.Cart.sum_delegate$lambda$0(Model.kt:13)", "Cart.sum:13 reported"),
            ("shop.Cart.<init>(Model.kt:17)", "Cart:17 reported"),
            ("shop.Cart$load$2.invokeSuspend(Model.kt:21)", "Cart.load:21 reported"),
            ("shop.Cart$load$3.onClick(Model.kt:22)", "Cart.load:22 reported"),
            ("shop.Cart.load$lambda$1(Model.kt:22)", "Cart.load:22 reported"),
            ("shop.Cart$load$4.onChange(Model.kt:25)", "Cart.onChange:25 reported"),
            ("shop.Cart$gone$1.onClick(Model.kt:30)", "nowhere"),
            ("shop.Cart.load(Model.kt:310)", "Cart.load:20 symbol"),
            ("shop.Cart$load$$inlined$map$1.emit(Emitters.kt:22)", "Cart.load:20 symbol"),
            ("shop.Cart.load(Model.kt:33)", "Cart.load:20 symbol"),
            ("shop.Cart$Item.load()", "Cart.Item.load:33 symbol"),
            ("shop.Cart.<clinit>(Model.kt:37)", "Cart.empty:37 reported"),
            ("shop.Cart$Factory.of(Model.kt:38)", "Cart.of:38 reported"),
            ("shop.ModelKt$Screen$1.invoke(Model.kt:44)", "Screen:44 reported"),
            (
                "shop.ComposableSingletons$ModelKt$lambda-1$1.invoke(Model.kt:44)",
                "Screen:44 reported",
            ),
            // The grammar reads an object on one line as an expression.
            ("shop.Prices.tax(Model.kt:47)", "tax:47 reported"),
        ],
    );
}

#[test]
fn a_test_file_is_never_a_suspect() {
    let repo = repo_with(&[("app/src/test/java/shop/Cart.java", CART)]);
    assert_eq!(triage(repo.path(), crash(&[TOTAL])).suspects, []);
}

#[test]
fn a_caller_never_stands_in_for_the_crash_site() {
    let repo = repo_with(&[(CART_PATH, CART)]);
    for first in
        ["shop.Cart_Factory.get(Cart_Factory.java:9)", "shop.Cart.access$total(Cart.java:3)"]
    {
        let triage = triage(repo.path(), crash(&[first, SUMMARY]));
        assert_eq!(triage.crash_site, None);
        assert_eq!(Vec::from_iter(triage.callers.iter().map(brief)), ["Cart.summary:11 reported"]);
        assert_noted(&triage, "matches no app code");
    }
}

#[test]
fn callers_and_suspects_hold_no_repeats() {
    let repo = repo_with(&[(CART_PATH, CART)]);
    let (earlier, bridge) = ("shop.Cart.total(Cart.java:5)", "shop.Cart.summary(Cart.java:3)");
    let frames =
        ["java.util.List.get(List.java:1)", TOTAL, earlier, SUMMARY, bridge, TOTAL, SUMMARY];
    let triage = triage(repo.path(), crash(&frames));
    let callers = Vec::from_iter(triage.callers.iter().map(brief));
    assert_eq!(callers, ["Cart.total:5 reported", "Cart.summary:11 reported"]);
    let code = Vec::from_iter(triage.suspects.iter().filter_map(|suspect| suspect.code.as_deref()));
    assert_eq!(code, ["return items.get(0).price();", "return format(total());"]);
}

#[test]
fn only_an_overflow_is_placed_in_its_cycle() {
    let repo = repo_with(&[(CART_PATH, CART)]);
    let mut recursion = crash(&[TOTAL, "java.util.List.forEach(List.java:1)", SUMMARY]);
    recursion.stacks[0].cycles = vec![Cycle { start: 1, len: 2, times: 500 }];
    assert_eq!(site(&triage(repo.path(), recursion.clone())), "Cart.total:7 reported");
    recursion.stacks[0].exception_type = Some("java.lang.StackOverflowError".into());
    let overflow = triage(repo.path(), recursion);
    assert_eq!((site(&overflow), overflow.callers), ("Cart.summary:11 reported".into(), vec![]));
}

#[test]
fn the_rest_of_the_stack_chooses_among_modules() {
    let wear = "wear/src/main/java/shop/Cart.java";
    let face = "package shop;\nclass Face { void draw() { cart.total(); } }\n";
    let repo =
        repo_with(&[(CART_PATH, CART), (wear, CART), ("wear/src/main/java/shop/Face.java", face)]);
    let chosen = triage(repo.path(), crash(&[TOTAL, "shop.Face.draw(Face.java:2)"]));
    assert_eq!(site(&chosen), "Cart.total:7 reported");
    assert_eq!(chosen.crash_site.unwrap().path, wear);

    let guessed = triage(repo.path(), crash(&[TOTAL]));
    assert_eq!(site(&guessed), "Cart.total:7 symbol");
    assert_eq!(guessed.suspect_commits, []);
    assert_noted(&guessed, &format!("{wear} fits it as well"));
}

#[test]
fn the_line_chooses_among_flavours() {
    let (free, paid) = ("app/src/free/shop/Cart.java", "app/src/paid/shop/Cart.java");
    let repo = repo_with(&[(free, &format!("\n\n\n\n\n{CART}")), (paid, CART)]);
    assert_eq!(triage(repo.path(), crash(&[TOTAL])).crash_site.unwrap().path, paid);
}

#[test]
fn a_file_class_is_found_under_its_jvm_name() {
    let named = "@file:JvmName(\"Carts\")\npackage shop\n\nfun label() = name!!\n";
    let repo = repo_with(&[("app/src/main/kotlin/Labels.kt", named)]);
    assert_sites(
        &repo,
        &[
            ("shop.Carts.label(SourceFile:4)", "label:4 reported"),
            ("shop.Carts__LabelsKt.label()", "label:4 symbol"),
        ],
    );
}

#[test]
fn dart_and_javascript_are_placed_by_path_and_line() {
    let code = "// Prices.\ntotal();\n";
    let paths =
        ["shop/lib/a/cart.dart", "shop/lib/b/cart.dart", "src/a/index.js", "src/b/index.js"];
    let repo = repo_with(&paths.map(|path| (path, code)));
    let path_of = |file: &str, line| {
        let mut crash = crash(&["shop.total()"]);
        let frame = &mut crash.stacks[0].frames[0];
        (frame.file, frame.line) = (Some(file.to_owned()), Some(line));
        triage(repo.path(), crash).crash_site.map(|site| site.path)
    };
    assert_eq!(path_of("package:shop/b/cart.dart", 2).unwrap(), paths[1]);
    assert_eq!(path_of("/build/src/b/index.js", 2).unwrap(), paths[3]);
    assert_eq!(path_of("package:shop/c/cart.dart", 2), None);
    assert_eq!(path_of("package:shop/b/cart.dart", 1), None);
}
