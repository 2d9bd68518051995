//! Binaries that clang and lld have really built, held against llvm-symbolizer.

use std::{fs, path::Path};

use crashlane_schema::Crash;
use serde_json::{Value, json};
use tempfile::TempDir;

use super::{frames, read, run};
use crate::{folder, only};

const SOURCE: &str = r#"volatile int sink;
namespace shop {
__attribute__((always_inline)) inline int price(int *item) {
    return *item * sink;
}
__attribute__((noinline)) int total(int *item) {
    sink = 1;
    return price(item) + 1;
}
}
__attribute__((always_inline)) inline void pay(int *item) {
    shop::total(item);
}
extern "C" void checkout(int *item) {
    pay(item);
    sink = 2;
}
int main() { return 0; }
"#;

const LOAD_ADDRESS: u64 = 0x1_0000_0000;
const DWARF: &str = "Shop.dSYM/Contents/Resources/DWARF/Shop";

#[track_caller]
fn llvm(folder: &Path, tool: &str, arguments: &str) -> String {
    run(folder, run(folder, "clang", &format!("-print-prog-name={tool}")).trim(), arguments)
}

/// An app for two architectures, laid out as an archive: a fat dSYM beside the bare binaries.
struct Build {
    folder: TempDir,
    uuid: String,
    /// The arm64 binary's, by their offsets.
    instructions: Vec<(u64, String)>,
}

impl Build {
    fn new() -> Self {
        let folder = folder(&[("cart.cpp", SOURCE)]);
        let at = folder.path();
        for arch in ["x86_64", "arm64"] {
            run(
                at,
                "clang",
                &format!("-target {arch}-apple-ios15.0 -g -O1 -c cart.cpp -o {arch}.o"),
            );
            let platform = "-platform_version ios 15.0 15.0 -undefined dynamic_lookup";
            llvm(at, "ld64.lld", &format!("-arch {arch} {platform} -o App-{arch} {arch}.o"));
            llvm(at, "dsymutil", &format!("--flat App-{arch} -o {arch}.dwarf"));
        }
        fs::create_dir_all(at.join(DWARF).parent().unwrap()).unwrap();
        llvm(at, "llvm-lipo", &format!("-create x86_64.dwarf arm64.dwarf -output {DWARF}"));
        let uuid = llvm(at, "llvm-dwarfdump", "--uuid App-arm64");
        let uuid = uuid.split(' ').nth(1).unwrap().to_owned();
        let instructions = instructions(at, "App-arm64", LOAD_ADDRESS);
        for arch in ["x86_64", "arm64"] {
            fs::remove_file(at.join(format!("{arch}.dwarf"))).unwrap();
        }
        Self { folder, uuid, instructions }
    }

    /// Where `total` reads through its pointer, and where `checkout` resumes after calling it.
    fn crash_offsets(&self) -> [u64; 2] {
        [offset_of(&self.instructions, "[x0]"), offset_of(&self.instructions, "bl\t") + 4]
    }

    #[track_caller]
    fn read(&self, frames: &[Value], symbols: &str) -> Crash {
        only(read(&ips(&self.uuid, frames), &[self.folder.path().join(symbols)]))
    }
}

fn instructions(folder: &Path, binary: &str, load_address: u64) -> Vec<(u64, String)> {
    let listing = llvm(folder, "llvm-objdump", &format!("-d --no-show-raw-insn {binary}"));
    let instruction = |line: &str| {
        let (address, text) = line.trim().split_once(':')?;
        Some((u64::from_str_radix(address, 16).ok()? - load_address, text.to_owned()))
    };
    listing.lines().filter_map(instruction).collect()
}

fn offset_of(instructions: &[(u64, String)], text: &str) -> u64 {
    instructions.iter().find(|(_, instruction)| instruction.contains(text)).unwrap().0
}

fn at(offset: u64) -> Value {
    json!({"imageIndex": 0, "imageOffset": offset})
}

fn ips(uuid: &str, frames: &[Value]) -> String {
    let header = json!({"app_name": "Shop", "app_version": "2.4", "bug_type": "309"});
    let body = json!({
        "procName": "Shop",
        "exception": {"type": "EXC_BAD_ACCESS", "signal": "SIGSEGV"},
        "faultingThread": 0,
        "threads": [{"triggered": true, "frames": frames}],
        "usedImages": [
            {"name": "Shop", "uuid": uuid.to_lowercase(), "base": 0x1_04f0_0000_u64, "size": 65536},
            {"name": "UIKitCore", "uuid": "11111111-2222-3333-4444-555555555555", "base": 0x1_8000_0000_u64},
        ],
    });
    format!("{header}\n{body:#}")
}

const CALLS: [&str; 4] = [
    "shop::price(int*)(cart.cpp:4)",
    "shop::total(int*)(cart.cpp:8)",
    "pay(int*)(cart.cpp:12)",
    "checkout(cart.cpp:15)",
];

#[test]
fn every_instruction_is_placed_where_llvm_symbolizer_places_it() {
    let build = Build::new();
    assert!(build.instructions.len() > 10);
    for (offset, _) in &build.instructions {
        let address = LOAD_ADDRESS + offset;
        let query =
            format!("--output-style=JSON -s --default-arch=arm64 --obj={DWARF} {address:#x}");
        let answer: Value = llvm(build.folder.path(), "llvm-symbolizer", &query).parse().unwrap();
        let expected = answer[0]["Symbol"].as_array().unwrap().iter().map(|place| {
            let name = place["FunctionName"].as_str().unwrap().trim_start_matches('_');
            json!([name, place["FileName"], place["Line"]])
        });
        let crash = build.read(&[at(*offset)], "");
        let found = crash.stacks[0].frames.iter();
        let found = found.map(|frame| json!([frame.symbol, frame.file, frame.line.unwrap_or(0)]));
        assert_eq!(Vec::from_iter(found), Vec::from_iter(expected), "{address:#x}");
    }
}

#[test]
fn a_report_gains_its_inlined_frames_and_each_callers_own_line() {
    let build = Build::new();
    let [fault, caller] = build.crash_offsets();
    let named = json!({"imageIndex": 0, "imageOffset": caller, "symbol": "checkout"});
    for symbols in ["", "Shop.dSYM", DWARF] {
        for caller in [at(caller), named.clone()] {
            let crash = build.read(&[at(fault), caller], symbols);
            assert_eq!(frames(&crash.stacks[0]), CALLS);
            assert!(crash.symbolicated && crash.missing_symbols.is_empty());
        }
    }
}

#[test]
fn another_builds_dsym_is_not_used_and_the_missing_uuid_is_named() {
    let mut build = Build::new();
    build.uuid = "0A1B2C3D-4E5F-6071-8293-A4B5C6D7E8F9".into();
    let [fault, caller] = build.crash_offsets();
    let crash =
        build.read(&[at(fault), at(caller), json!({"imageIndex": 1, "imageOffset": 9})], "");
    assert_eq!((crash.symbolicated, frames(&crash.stacks[0])[0].as_str()), (false, "Shop"));
    assert_eq!(
        crash.missing_symbols,
        [format!("The dSYM of Shop with UUID {} is missing.", build.uuid)]
    );
}

#[test]
fn a_dsym_that_was_cut_short_is_named() {
    let build = Build::new();
    let path = build.folder.path().join(DWARF);
    let bytes = fs::read(&path).unwrap();
    for length in [40, bytes.len() / 2, bytes.len() - 600] {
        fs::write(&path, &bytes[..length]).unwrap();
        let report = ips(&build.uuid, &build.crash_offsets().map(at));
        let fetched = read(&report, &[build.folder.path().to_owned()]);
        assert!(fetched.failures[0].message.contains("DWARF/Shop: "), "{:?}", fetched.failures);
        assert!(!fetched.crashes[0].symbolicated);
    }
}

#[test]
fn an_android_library_is_found_by_its_build_id() {
    let build = folder(&[("cart.cpp", SOURCE)]);
    let (at, id) = (build.path(), "0123456789abcdef0123456789abcdef01234567");
    run(at, "clang", "-target aarch64-linux-android24 -fPIC -g -O1 -c cart.cpp");
    llvm(at, "ld.lld", &format!("-shared -Bsymbolic --build-id=0x{id} -o libshop.so cart.o"));
    let instructions = instructions(at, "libshop.so", 0);
    let frame = |(index, text)| {
        let pc = offset_of(&instructions, text);
        format!(
            "      #0{index} pc {pc:016x}  /data/app/com.shop-1/lib/arm64/libshop.so (BuildId: {id})\n"
        )
    };
    let tombstone = format!(
        "*** *** *** *** *** *** *** *** *** *** *** *** *** *** *** ***\n\
         pid: 71, tid: 71, name: shop  >>> com.shop <<<\n\
         signal 11 (SIGSEGV), code 1 (SEGV_MAPERR), fault addr 0x0\n\nbacktrace:\n{}",
        [(0, "[x0]"), (1, "bl\t")].map(frame).concat()
    );
    assert_eq!(frames(&only(read(&tombstone, &[at.to_owned()])).stacks[0]), CALLS);
    let missing = format!("The unstripped copy of libshop.so with build id {id} is missing.");
    assert_eq!(only(read(&tombstone, &[])).missing_symbols, [missing]);
}

#[test]
fn names_are_demangled_as_apple_prints_them_without_a_dsym() {
    for (mangled, expected) in [
        ("$s4Shop4CartC5total3forSiSS_tF", "Cart.total(for:)"),
        ("_$s4Shop4CartC5totalSiyFSiyXEfU_", "closure #1 in Cart.total()"),
        ("$s4Shop4CartC5countSivg", "Cart.count.getter"),
        ("$s4Shop4CartC3payyyFTo", "@objc Cart.pay()"),
        ("$s4Shop4CartC3add_2toySDySSSiG_ySi_SitctF", "Cart.add(_:to:)"),
        ("$s4Shop4CartC3payyySiF", "Cart.pay(_:)"),
        ("$s4Shop4CartCyS2icig", "Cart.subscript.getter"),
        ("$sIeg_IeyB_TR", "thunk for @escaping @callee_guaranteed () -> ()"),
        ("_ZN4shop5totalEPi", "shop::total(int*)"),
        ("-[Cart total]", "-[Cart total]"),
        ("$s4Shop4CartCfD", "Cart.__deallocating_deinit"),
        ("$s4Shop9", "$s4Shop9"),
        ("$syxD", "$syxD"),
    ] {
        let report = format!("Crashed: main\n0  Shop  0x1f2c0 {mangled} + 44\n");
        assert_eq!(frames(&only(read(&report, &[])).stacks[0]), [expected]);
    }
}
