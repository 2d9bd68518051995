fn main() {
    // `include_dir!` does not notice a changed or added file by itself.
    println!("cargo::rerun-if-changed=prompts");
}
