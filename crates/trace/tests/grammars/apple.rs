use crashlane_trace::apple::{parse, written_function};

use crate::frames;

#[test]
fn each_thread_is_a_backtrace_under_its_heading() {
    let threads = parse(
        "Crashed: com.apple.main-thread
EXC_BREAKPOINT 0x01
0  My Shop     0x1a2b Cart.add(item:) + 12 (/Users/ci/Shop/Cart.swift:12)
1  My Shop     0x1a2c thunk for () -> () + 4340771904 (<compiler-generated>:4340771904)
2  UIKitCore   0x9f -[UIView(Layout) layout] + 104
3  My Shop     0x1a2d (Missing UUID 0a1b)

worker
0  libsystem_kernel.dylib\t0x0000000195bfaad0 0x195bf0000 + 43728",
    )
    .unwrap();
    assert_eq!(threads[0].heading, ["Crashed: com.apple.main-thread", "EXC_BREAKPOINT 0x01"]);
    assert_eq!(
        frames(&threads[0].stack),
        [
            "Cart.add(item:)(Cart.swift:12)",
            "thunk for () -> ()",
            "-[UIView(Layout) layout]",
            "My Shop"
        ]
    );
    assert_eq!(threads[1].heading, ["worker"]);
    assert_eq!(threads[1].stack.frames[0].symbol, None);
}

#[test]
fn closures_and_blocks_belong_to_the_function_around_them() {
    for (symbol, written) in [
        ("specialized closure #2 in closure #1 in Cart.add(item:)", Some("Cart.add(item:)")),
        ("@objc Cart.clear()", Some("Cart.clear()")),
        ("__14-[Cart addItem:]_block_invoke_2", Some("-[Cart addItem:]")),
        ("partial apply for thunk for @escaping () -> ()", None),
    ] {
        assert_eq!(written_function(symbol), written);
    }
}

#[test]
fn a_swift_traps_reason_is_a_message_and_a_prefix_claims_whole_names() {
    let text =
        "0  Shop-Beta  0x1 Swift runtime failure: Index out of range + 4 (<compiler-generated>:0)
1  Shop-Beta  0x1 Cart.last() + 8 (Cart.swift:3)
2  ShopifyKit  0x2 Checkout.open() + 8";
    let mut stacks = [parse(text).unwrap().remove(0).stack];
    crashlane_trace::mark_app_frames(&mut stacks, &["Shop".to_owned()]);
    assert_eq!(stacks[0].message.as_deref(), Some("Index out of range"));
    let in_app: Vec<String> = stacks[0].app_frames().map(ToString::to_string).collect();
    assert_eq!(in_app, ["Cart.last()(Cart.swift:3)"]);
}
