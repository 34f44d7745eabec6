//! Links the release binary so that starting it touches few pages. See `docs/speed.md`.

use std::collections::HashSet;
use std::env::var;
use std::error::Error;
use std::fs;

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed=link/order.txt");
    // Not every linker reads the script, so one that the user chose is left alone.
    let flags = var("CARGO_ENCODED_RUSTFLAGS").unwrap_or_default();
    let is_usual_linker = var("RUSTC_LINKER").is_err() && !flags.contains("link");
    let is_tuned = var("TARGET")? == "x86_64-unknown-linux-gnu" && var("PROFILE")? == "release";
    if is_tuned && is_usual_linker {
        let path = format!("{}/order.ld", var("OUT_DIR")?);
        fs::write(&path, script(&fs::read_to_string("link/order.txt")?))?;
        println!("cargo::rustc-link-arg-bins=-no-pie");
        println!("cargo::rustc-link-arg-bins=-T{path}");
    }
    Ok(())
}

/// Each line of `order` is a function's `start*hash`. Those with the same start and another hash
/// come next, so that a list from an older build still does some good.
fn script(order: &str) -> String {
    let mut seen = HashSet::new();
    let starts = order.lines().filter_map(|name| Some(name.split_once('*')?.0));
    let names = order.lines().chain(starts.filter(|start| seen.insert(*start)));
    let sections: String =
        names.map(|name| format!("*(.text.{name}* .text.unlikely.{name}*)\n")).collect();
    format!("SECTIONS {{ .text.used : {{\n{sections}}} }} INSERT BEFORE .text;\n")
}
