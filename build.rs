fn main() {
    // `include_dir!` does not tell cargo what it embeds.
    println!("cargo::rerun-if-changed=worker/kinfuzz_worker");
    println!("cargo::rerun-if-changed=templates");
}
