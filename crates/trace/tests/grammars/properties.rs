use crashlane_schema::Stack;
use crashlane_trace::{jvm, written_function};
use proptest::{collection::vec, prelude::*, sample::select, test_runner::RngSeed};

const PIECES: &[&str] = &[
    "\n",
    "\n",
    "\n\t",
    " ",
    "at ",
    "a.B",
    ".c",
    "$",
    "-",
    "(",
    ")",
    ":",
    "B.java",
    "7",
    "/",
    "é",
    "a.BError",
    "Caused by: ",
    "Suppressed: ",
    "... 1 more",
    "Exception in thread \"",
    "\"",
    "> ",
    "FATAL EXCEPTION: ",
    "E/Tag: ",
    "0  Shop  0x1f ",
    " + ",
    "frame #1: ",
    "Shop`",
    " in ",
    "1\n",
    "B.swift",
    "lambda$",
    "\u{1b}[",
    "#",
];

fn unfolded(stack: &Stack) -> Vec<u32> {
    let mut lines: Vec<u32> = stack.frames.iter().filter_map(|frame| frame.line).collect();
    for cycle in stack.cycles.iter().rev() {
        let span = cycle.start..cycle.start + cycle.len;
        lines.splice(span.clone(), lines[span].repeat(cycle.times));
    }
    lines
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn folding_loses_no_frame(lines in vec(1..4u32, 1..60)) {
        let text: String = lines.iter().map(|line| format!("at a.B.c(B.java:{line})\n")).collect();
        prop_assert_eq!(unfolded(&jvm::parse(&text).unwrap()[0].stacks[0]), lines);
    }

    #[test]
    fn scraps_of_traces_give_well_formed_stacks(pieces in vec(select(PIECES), 0..60)) {
        let text = pieces.concat();
        let mut stacks = vec![crate::apple::stack(&text)];
        for trace in jvm::parse(&text).unwrap() {
            prop_assert!(!trace.stacks.is_empty());
            stacks.extend(trace.stacks);
        }
        for frame in stacks.iter().flat_map(|stack| &stack.frames) {
            prop_assert!(!frame.in_app);
            prop_assert!(!written_function(frame).unwrap_or_default().contains(char::is_control));
        }
    }

    #[test]
    fn whatever_precedes_an_uncaught_exception_it_is_found(pieces in vec(select(PIECES), 0..40)) {
        let crash = "Exception in thread \"x\" a.Oops: no\n\tat a.B.c(B.java:1)";
        let traces = jvm::parse(&format!("{}\n{crash}", pieces.concat())).unwrap();
        prop_assert_eq!(&traces.last().unwrap().stacks, &jvm::parse(crash).unwrap()[0].stacks);
    }
}
