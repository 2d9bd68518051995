use crashlane_classifier::Settings;
use crashlane_schema::{Crash, CrashClass, CrashKind, Cycle, Frame, Stack};

use crate::{TOTAL, classify, crash, repo_with, triage};

/// `heading` is `TYPE: MESSAGE`, with either part empty. The app's frame is under `frames`.
fn stack(heading: &str, frames: &[&str]) -> Stack {
    let (name, message) = heading.split_once(": ").unwrap_or((heading, ""));
    let filled = |text: &str| Some(text.to_owned()).filter(|text| !text.is_empty());
    let frames = frames.iter().map(|symbol| Frame { symbol: filled(symbol), ..Frame::default() });
    Stack {
        exception_type: filled(name),
        message: filled(message),
        frames: frames.chain(crash(&[TOTAL]).first_app_frame).collect(),
        ..Stack::default()
    }
}

fn class(kind: CrashKind, stacks: Vec<Stack>) -> CrashClass {
    classify(&Settings::default(), None, Crash { kind, stacks, ..crash(&[]) }).unwrap().class
}

#[track_caller]
fn assert_classes(kind: CrashKind, cases: &[(&str, &[&str], &str)]) {
    for (heading, frames, name) in cases {
        let class = class(kind, vec![stack(heading, frames)]);
        assert_eq!(class.name.as_str(), *name, "{heading} {frames:?}: {}", class.matched);
    }
}

#[test]
fn the_stronger_evidence_wins() {
    let isolated = ["_dispatch_assert_queue_fail", "_swift_task_checkIsolatedSwift"];
    assert_classes(
        CrashKind::Crash,
        &[
            (
                "EXC_CRASH: Namespace RUNNINGBOARD, Code 0xdead10cc",
                &["abort"],
                "lock_at_suspension",
            ),
            ("java.lang.IndexOutOfBoundsException: Inconsistency detected.", &[], "list_update"),
            ("java.lang.ArrayIndexOutOfBoundsException: length=0", &[], "bounds"),
            (
                "java.lang.NumberFormatException: For input string: \"out of bounds\"",
                &[],
                "bad_data",
            ),
            ("android.database.sqlite.SQLiteDiskIOException", &[], "persistence"),
            (
                "java.lang.IllegalStateException: Fragment not attached to a context.",
                &[],
                "lifecycle",
            ),
            ("java.lang.IllegalStateException", &["androidx.Fragment.requireView"], "lifecycle"),
            ("java.lang.IllegalStateException: no cart", &[], "invariant"),
            ("EXC_BREAKPOINT: Fatal error: Unexpectedly found nil while", &[], "force_unwrap"),
            ("EXC_BAD_INSTRUCTION", &isolated, "actor_isolation"),
            (
                "EXC_BAD_ACCESS: KERN_INVALID_ADDRESS at 0x10",
                &["objc_msgSend"],
                "dangling_reference",
            ),
            ("EXC_BAD_ACCESS: KERN_INVALID_ADDRESS at 0x10", &["swift_release"], "data_race"),
            ("EXC_BAD_ACCESS: KERN_INVALID_ADDRESS at 0x10", &[], "null_pointer"),
            ("SIGSEGV: code 2 (SEGV_ACCERR), fault addr 0x7a2a46b000", &[], "memory_fault"),
            (": Null check operator used on a null value", &[], "null"),
            ("shop.OutOfStock: tea", &[], "unclassified"),
        ],
    );
}

#[test]
fn an_anr_is_classed_by_what_held_the_main_thread() {
    let poll = ["__epoll_pwait", "android.os.MessageQueue.nativePollOnce"];
    assert_classes(
        CrashKind::Anr,
        &[
            (
                ": Thread state: blocked, waiting to lock shop.Db",
                &["java.io.File.list"],
                "anr_lock",
            ),
            (": Thread state: native", &["android.os.BinderProxy.transactNative"], "anr_process"),
            (
                ": Thread state: waiting",
                &["Object.wait", "app.QueuedWork.waitToFinish"],
                "anr_disk",
            ),
            (": Thread state: waiting", &["LockSupport.park", "ReentrantLock.lock"], "anr_lock"),
            (": Thread state: waiting", &["LockSupport.park", "FutureTask.get"], "anr_wait"),
            (
                ": Thread state: native",
                &["libcore.io.Linux.poll", "java.net.Socket.connect"],
                "anr_network",
            ),
            (": Thread state: native", &poll, "anr_idle"),
            (": Thread state: runnable", &["java.util.TimSort.sort"], "anr_work"),
            ("", &[""], "unclassified"),
        ],
    );
}

#[test]
fn frames_under_the_apps_own_say_nothing_of_its_class() {
    let mut busy = stack(": Thread state: runnable", &[]);
    busy.frames.extend(stack("", &["android.database.Observable.notifyChanged"]).frames);
    assert_eq!(class(CrashKind::Anr, vec![busy]).name.as_str(), "anr_work");
}

#[test]
fn the_innermost_real_cause_decides_and_is_named() {
    let stacks = [
        "java.lang.IllegalStateException: Could not execute method",
        "java.lang.SecurityException: denied",
        "android.os.RemoteException: Remote stack trace:",
    ];
    let class = class(CrashKind::Crash, stacks.map(|heading| stack(heading, &[])).into());
    assert_eq!((class.name.as_str(), &*class.matched), ("platform_rule", "type SecurityException"));
}

#[test]
fn a_remote_stack_trace_is_not_the_headline() {
    let headings =
        ["java.lang.SecurityException: denied", "android.os.RemoteException: Remote stack trace:"];
    let stacks = headings.map(|heading| stack(heading, &[])).into();
    let crash = crashlane_schema::Crash { stacks, ..crate::crash(&[]) };
    assert_eq!(crash.headline(), (Some("java.lang.SecurityException"), Some("denied")));
    assert!(crash.title().starts_with("SecurityException"));
}

#[test]
fn only_a_long_recursion_explains_a_bad_access() {
    for (times, name) in [(500, "recursion"), (12, "memory_fault")] {
        let cycles = vec![Cycle { start: 0, len: 1, times }];
        let stack = Stack { cycles, ..stack("EXC_BAD_ACCESS", &[]) };
        assert_eq!(class(CrashKind::Crash, vec![stack]).name.as_str(), name);
    }
}

#[test]
fn a_swift_trap_with_no_message_is_classed_by_its_line() {
    let lines = [
        ("let a = prices[name]!", "force_unwrap"),
        ("let b = cell as! Row", "forced_cast"),
        ("let c = prices[index]", "bounds"),
        ("let d = total / count", "arithmetic"),
        (r#"show("Hello! \(name!)")"#, "force_unwrap"),
        (r#"if a != b, !c { show("Done! \(b)") } // careful!"#, "trap"),
    ];
    let body = lines.map(|(line, _)| format!("        {line}\n")).concat();
    let text = format!("struct Cart {{\n    func total() {{\n{body}    }}\n}}\n");
    let repo = repo_with(&[("Sources/Cart.swift", &text)]);
    repo.git(&["tag", "v1.0"]);
    let trap = |line: usize| {
        let mut crash = crash(&[&format!("shop.Cart.total()(Cart.swift:{line})")]);
        crash.stacks[0].exception_type = Some("EXC_BREAKPOINT".into());
        crash.stacks[0].message = None;
        crash
    };
    for (number, (line, name)) in (3..).zip(lines) {
        assert_eq!(triage(repo.path(), trap(number)).class.name.as_str(), name, "{line}");
    }
    let matched = triage(repo.path(), trap(3)).class.matched;
    assert_eq!(matched, "type EXC_BREAKPOINT, the line `let a = prices[name]!`");

    let mut in_framework = trap(3);
    let frame = Frame { library: Some("SwiftUI".into()), ..Frame::default() };
    in_framework.stacks[0].frames.insert(0, frame);
    assert_eq!(triage(repo.path(), in_framework).class.name.as_str(), "trap");
}
