use crashlane_schema::{Frame, Stack};
use crashlane_trace::apple::{self, Piece, written_function};

use crate::frames;

/// All the text's frames.
pub fn stack(text: &str) -> Stack {
    let text = crashlane_trace::paste::plain(text);
    let frames = apple::pieces(&text).filter_map(|piece| match piece {
        Ok((_, Piece::Call(_, call))) => Some(call.frame),
        _ => None,
    });
    apple::stack(&frames.collect::<Vec<Frame>>())
}

#[test]
fn every_layout_gives_the_same_frame() {
    for text in [
        "3   My Shop  \t0x0000000100a1f2c0 Cart.add(item:) + 44 (Cart.swift:12)",
        "3   My Shop  0x100a1f2c0 Cart.add(item:) + 44 (/Users/ci/Cart.swift:12) [inlined]",
        "3   My Shop  0x100a1f2c0 Cart.add(item:) (in My Shop) (Cart.swift:12)",
        "3   My Shop\n0x100a1f2c0 Cart.add(item:) +\n44\n(Cart.swift:12)\nThread 1:",
        "  * frame #3: 0x0000000100a1f2c0 My Shop`Cart.add(item:) at Cart.swift:12:9 [opt]",
        "3\nMy Shop\nCart.swift - Line 12\nCart.add(item:) + 12",
        "3\n\nMy Shop\n\nCart.swift 12번째 줄\n\nCart.add(item:)\n",
        "3 My Shop\nLínea 12 de Cart.swift\nCart.add(item:) + 12",
        "3 | My Shop | Cart.swift line 12 | Cart.add(item:)",
        "3  My Shop     Cart.add(item:) (Cart.swift:12:9)",
    ] {
        let stack = stack(text);
        assert_eq!(frames(&stack), ["Cart.add(item:)(Cart.swift:12)"], "{text}");
        assert_eq!(stack.frames[0].library.as_deref(), Some("My Shop"), "{text}");
    }
    for text in [
        "3 [ra] 0x000055e8f46101ab closure #1 in add() + 44 in Shop at /src/Cart.swift:12:9",
        "3 closure\n#1 in add() + 44 in Shop\nat /src/Cart.swift:12:9",
        "#3\t0x0000000100a1f2c0 in closure #1 in add() at /src/My Shop/Cart.swift:12",
        "frame #3: 0x100a1f2c0 Shop`closure #1 in add()(name=\"Ann (home)\") at Cart.swift:12:9",
    ] {
        assert_eq!(frames(&stack(text)), ["closure #1 in add()(Cart.swift:12)"], "{text}");
    }
}

#[test]
fn a_frame_keeps_whatever_would_symbolicate_it() {
    let id = "0123456789abcdef0123456789abcdef";
    for (call, symbol, offset, library_id) in [
        ("0x0000000100004010 0x100000000 + 16400", None, Some(16400), None),
        ("0x0000000100004010 0x100000000 + 164", None, Some(16400), None),
        ("0x0000000100004010 Shop + 16400", None, Some(16400), None),
        ("0x00005010 0x1000 + 16400\n(-[Cart add:] + 8)", Some("-[Cart add:]"), Some(16400), None),
        ("0x0000000100004010 0x0000000100004010 (in Shop) + 8", None, None, None),
        ("0x0000000100004010 <redacted> + 8 (:-1)", None, None, None),
        (
            "0x4010 thunk + 4340771904 (<compiler-generated>:4340771904)",
            Some("thunk"),
            Some(16400),
            None,
        ),
        (&format!("0x4010 (Missing UUID {id})"), None, Some(16400), Some(id)),
        (&format!("0x4010 (缺少 UUID {id})"), None, Some(16400), Some(id)),
    ] {
        let frame = stack(&format!("0  Shop  {call}")).frames.remove(0);
        assert_eq!(
            (frame.symbol.as_deref(), frame.offset, frame.library_id.as_deref(), frame.file),
            (symbol, offset, library_id, None),
            "{call}"
        );
    }
}

#[test]
fn source_that_a_debugger_lists_is_no_frame() {
    let text = "frame #0: 0x0000000100a1f2c0 Shop`total() at Cart.swift:12:9
   11  \tsum = price + 1
   12  \treturn  sum
   13  \t}";
    assert_eq!(frames(&stack(text)), ["total()(Cart.swift:12)"]);
}

#[test]
fn androids_and_darts_numbered_frames_are_not_apples() {
    let text = "#00 pc 0x000000000004e2b4 /system/lib64/libc.so (abort+164)
#1      Cart.add (package:shop/cart.dart:12:9)";
    assert_eq!(stack(text).frames, []);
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
    let mut stacks = [stack(text)];
    crashlane_trace::mark_app_frames(&mut stacks, &["Shop".to_owned()]);
    assert_eq!(stacks[0].message.as_deref(), Some("Index out of range"));
    let in_app: Vec<String> = stacks[0].app_frames().map(ToString::to_string).collect();
    assert_eq!(in_app, ["Cart.last()(Cart.swift:3)"]);
}
