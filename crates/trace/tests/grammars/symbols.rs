use crashlane_trace::{
    jvm::{self, Symbol},
    mark_app_frames,
};

#[test]
fn a_symbol_gives_the_method_as_it_was_written() {
    for (compiled, written) in [
        ("Cart.total", "Cart.total"),
        ("Cart$Line.<init>", "Cart.<init>"),
        ("Cart.<clinit>", "Cart.<clinit>"),
        ("Cart$1.run", "Cart.run"),
        ("Cart$Handler$1.invoke", "Cart.invoke"),
        ("Cart.lambda$total$0", "Cart.total"),
        ("Cart.lambda$total$0$com-shop-Cart", "Cart.total"),
        ("Cart.lambda$new$2", "Cart.<init>"),
        ("Cart.lambda$static$0", "Cart.<clinit>"),
        ("Cart.lambda$null$3", "Cart.lambda"),
        ("Cart._init_$lambda$0", "Cart.<init>"),
        ("Cart.total$lambda$1$lambda$0", "Cart.total"),
        ("Cart.total$lambda-1", "Cart.total"),
        ("Cart.total$default", "Cart.total"),
        ("Cart.total$app_release", "Cart.total"),
        ("Cart.total-8xV2kQ0", "Cart.total"),
        ("Cart.access$total", "Cart.total"),
        ("Cart.total$suspendImpl", "Cart.total"),
        ("Cart$total$1.invoke", "Cart.total"),
        ("Cart$Companion$total$sum$1$2.invokeSuspend", "Cart.total"),
        ("Cart$total$1.invokeSuspend$lambda$0", "Cart.total"),
        ("Cart$total$$inlined$sortedBy$1.compare", "Cart.total"),
        ("CartKt$CartScreen$1$1.invoke", "CartKt.CartScreen"),
    ] {
        let symbol = Symbol::parse(&format!("com.shop.{compiled}"));
        assert_eq!(symbol.package, "com.shop");
        assert_eq!(format!("{}.{}", symbol.outer_class, symbol.method), written, "{compiled}");
    }
}

#[test]
fn only_code_without_source_is_synthetic() {
    for compiled in [
        "Cart$$ExternalSyntheticLambda0.run",
        "Cart$$Lambda$14/0x0008.apply",
        "-$$Lambda$Cart$aB3.run",
        "Cart.$r8$lambda$aB3",
        "Cart.access$000",
        "Cart.-$$Nest$mtotal",
    ] {
        let symbol = Symbol::parse(&format!("com.shop.{compiled}"));
        assert!(symbol.is_synthetic() && symbol.outer_class == "Cart", "{symbol:?}");
    }
    for compiled in ["a.Cart.lambda$total$0", "a.Cart.total$default", "a.Cart$total$1.invoke"] {
        assert!(!Symbol::parse(compiled).is_synthetic(), "{compiled}");
    }
}

#[test]
fn a_prefix_claims_whole_packages_only() {
    let text = "java.lang.Error\nat com.shopify.A.b(A.kt:1)\nat com.shop.ui.A.b(A.kt:1)";
    for (prefix, expected) in
        [("com.shop", [false, true]), ("com.shop.", [false, true]), ("", [false, false])]
    {
        let mut stacks = jvm::parse(text).unwrap().remove(0).stacks;
        mark_app_frames(&mut stacks, &[prefix.to_owned()]);
        assert_eq!([stacks[0].frames[0].in_app, stacks[0].frames[1].in_app], expected);
    }
}
