//! Links the release binary so that starting it touches few pages. See `docs/speed.md`.

use std::env::var;

fn main() {
    println!("cargo::rerun-if-changed=link/order.ld");
    // Not every linker reads the script, so one that the user chose is left alone.
    let flags = var("CARGO_ENCODED_RUSTFLAGS").unwrap_or_default();
    let is_usual_linker = var("RUSTC_LINKER").is_err() && !flags.contains("link");
    let is_tuned = var("TARGET").is_ok_and(|target| target == "x86_64-unknown-linux-gnu")
        && var("PROFILE").is_ok_and(|profile| profile == "release");
    if is_tuned && is_usual_linker {
        println!("cargo::rustc-link-arg-bins=-no-pie");
        println!("cargo::rustc-link-arg-bins=-T{}/link/order.ld", env!("CARGO_MANIFEST_DIR"));
    }
}
