use crashlane_checkout::Repo;
use crashlane_schema::LineBasis;
use crashlane_testkit::git::TestRepo;

use super::*;

/// What is shown for a stack of the lines that end in `// 0`, `// 1` and so on.
fn shown(files: &[(&str, &str)]) -> String {
    shown_with(files, &Clues::default())
}

fn shown_with(files: &[(&str, &str)], clues: &Clues<'_>) -> String {
    let repo = TestRepo::default();
    let mut stack = BTreeMap::new();
    for (path, text) in files {
        repo.write(path, text);
        for (line, text) in (1..).zip(text.lines()) {
            let depth = text.rsplit_once("// ").and_then(|it| it.1.parse::<u32>().ok());
            let (path, line_basis) = ((*path).to_owned(), LineBasis::Carried);
            stack.extend(depth.map(|it| (it, Location { path, line, function: None, line_basis })));
        }
    }
    let snapshot = Repo::open(repo.path()).unwrap().snapshot(&repo.commit("Add it")).unwrap();
    let lines_of = |(path, lines): (String, Lines)| {
        let text = snapshot.text(&path).unwrap().unwrap();
        let kept = (1..).zip(text.lines()).filter(|it| lines.contains(&it.0));
        kept.map(|it| format!("{}\n", it.1.trim())).collect::<String>()
    };
    let found = follow(&Vec::from_iter(stack.values()), &[], clues, &snapshot).unwrap();
    found.into_iter().map(lines_of).collect()
}

#[track_caller]
fn assert_shows(shown: &str, wanted: &[&str], unwanted: &[&str]) {
    assert!(wanted.iter().all(|it| shown.contains(it)), "{shown}");
    assert!(!unwanted.iter().any(|it| shown.contains(it)), "{shown}");
}

#[test]
fn a_value_is_followed_through_a_long_caller_to_the_code_that_sets_it_in_another_class() {
    let cart = format!(
        "class Cart {{
            int price(Coupon coupon) {{
                return coupon.amount; // 0
            }}
            int pay(Session session) {{
                Coupon coupon = session.coupon;
                audit();
                {}
                return price(coupon); // 1
            }}
            void audit() {{ unrelated(); }}
        }}",
        "tick();\n".repeat(60)
    );
    let session = "class Session {
        Coupon coupon;
        void logOut() { coupon = null; }
        void renew() { Coupon coupon = shadow(); }
    }";
    assert_shows(
        &shown(&[("Cart.java", &cart), ("Session.java", session)]),
        &["int pay(", "Coupon coupon = session.coupon;", "void logOut() { coupon = null; }"],
        &["audit", "shadow"],
    );
}

#[test]
fn kotlin_shows_the_constructor_the_callee_of_a_property_and_a_fields_writers() {
    let cart = "class Cart(
        private val till: Till,
    ) {
        private val prices: Prices = Prices()
        private var user: User? = null
        fun total(): Int {
            val rate = prices.rate()
            return user!!.balance * rate // 0
        }
        fun logOut() {
            user = null
        }
        fun title() = unrelated()
    }";
    let prices = "class Prices {\n fun rate(): Int = 8\n fun other(): Int = 9\n}";
    assert_shows(
        &shown(&[("Cart.kt", cart), ("Prices.kt", prices)]),
        &["val till: Till", "var user", "fun logOut() {\nuser = null", "fun rate(): Int = 8"],
        &["unrelated", "other"],
    );
}

#[test]
fn swift_shows_what_changes_the_collection() {
    let list = "struct List {
        var items: [Int] = []
        func first() -> Int {
            return items[0] // 0
        }
        mutating func reset() { items.removeAll() }
        func title() -> String { unrelated() }
    }";
    assert_shows(&shown(&[("List.swift", list)]), &["var items", "removeAll"], &["unrelated"]);
}

#[test]
fn what_is_off_the_stack_keeps_to_its_room() {
    let helper = |n| format!("int h{n}() {{\n{}}}\n", "a = a + 1234567890123456789;\n".repeat(12));
    let calls = Vec::from_iter((0..40).map(|n| format!("h{n}()"))).join(" + ");
    let helpers: String = (0..40).map(helper).collect();
    let cart = format!("class Cart {{\nint sum() {{\nreturn {calls}; // 0\n}}\n{helpers}}}");
    let length = shown(&[("Cart.java", &cart)]).len();
    assert!((ROOM_BYTES * 3 / 4..ROOM_BYTES * 5 / 4).contains(&length), "{length}");
}

#[test]
fn a_long_callee_is_shown_whole_if_the_message_names_the_value_that_it_gave() {
    let cart = format!(
        "class Cart {{
            int price() {{
                Coupon coupon = find();
                return coupon.amount; // 0
            }}
            Coupon find() {{
                {}
                return nothing;
            }}
        }}",
        "tick();\n".repeat(55)
    );
    let files = [("Cart.java", cart.as_str())];
    assert_shows(&shown(&files), &["Coupon find()"], &["return nothing"]);
    let clues = Clues { message: "because \"coupon\" is null", ..Clues::default() };
    assert_shows(&shown_with(&files, &clues), &["return nothing"], &[]);
}

#[test]
fn each_function_of_a_recursion_is_shown_whole() {
    let cart = format!(
        "class Cart {{
            int a() {{ return c(); }} // 0
            int b() {{ return a(); }} // 1
            int c() {{
                start();
                {}
                return b(); // 2
            }}
        }}",
        "tick();\n".repeat(40)
    );
    let files = [("Cart.java", cart.as_str())];
    assert_shows(&shown(&files), &[], &["start()"]);
    assert_shows(&shown_with(&files, &Clues { cycle: 3, ..Clues::default() }), &["start()"], &[]);
}
