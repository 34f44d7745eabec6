//! What the source itself must keep to.

use std::path::{Path, PathBuf};

/// Each module and the others that it may import, lowest first. Any may import those in [`SHARED`].
const IMPORTS: &[(&str, &str)] = &[
    ("platform", ""),
    ("base", ""),
    ("tool_registry", ""),
    ("protocol", ""),
    ("config", "protocol"),
    ("client", "protocol"),
    ("headless", "client config protocol"),
    ("tui", "client config protocol"),
    ("github", "client config headless protocol"),
    ("workspace", "config"),
    ("model", "config workspace"),
    ("journal", "config model workspace"),
    ("policy", "config workspace"),
    ("tools", "config journal model policy workspace"),
    ("customize", "config journal model policy tools workspace"),
    ("mcp", "config customize journal model policy protocol tools workspace"),
    ("engine", "config customize journal mcp model policy protocol tools workspace"),
    ("server", "config engine journal model policy protocol tools workspace"),
    ("daemon", "client config journal model protocol server"),
    ("sdk", "client protocol server tools"),
    (
        "cli",
        "client config customize daemon engine github headless journal mcp model policy protocol server \
         tui workspace",
    ),
];

const SHARED: [&str; 3] = ["platform", "base", "tool_registry"];

/// `platform`, and the code that is made of system calls by its nature.
const SYSTEM_CODE: [&str; 4] = [
    "src/platform/",
    "src/workspace/process/launcher/",
    "src/workspace/sandbox/linux/",
    "src/workspace/sandbox/seatbelt.rs",
];

fn source_root() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("src")
}

/// The path and text of each Rust file in a module.
fn sources(module: &str) -> impl Iterator<Item = (String, String)> {
    let folder = source_root().join(module);
    let root = if folder.is_dir() { folder } else { folder.with_extension("rs") };
    let files = ignore::Walk::new(root).flatten();
    let rust = files.filter(|file| file.path().extension().is_some_and(|it| it == "rs"));
    let is_test =
        |path: &Path| path.ends_with("tests.rs") || path.parent().unwrap().ends_with("tests");
    rust.filter(move |file| !is_test(file.path())).map(|file| {
        (file.path().display().to_string(), std::fs::read_to_string(file.path()).unwrap())
    })
}

fn layer(module: &str) -> Option<usize> {
    IMPORTS.iter().position(|(name, _)| *name == module)
}

/// A module imports only from lower layers, so there can be no cycle.
#[test]
fn modules_import_only_what_they_may() {
    let import = regex::Regex::new(r"\bcrate::(\{|\w+)").unwrap();
    for (module, allowed) in IMPORTS {
        for (path, source) in sources(module) {
            for found in import.captures_iter(&source) {
                let name = &found[1];
                assert_ne!(name, "{", "{path} must import from one module at a time");
                // Items of the crate's root, such as `block_on`, are in no layer.
                if name == *module || layer(name).is_none() {
                    continue;
                }
                assert!(layer(name) < layer(module), "{path} imports {name}, a higher layer");
                let is_allowed = allowed.split(' ').chain(SHARED).any(|it| it == name);
                assert!(is_allowed, "{path} imports {name}");
            }
        }
    }
}

#[test]
fn every_module_has_a_layer() {
    for entry in std::fs::read_dir(source_root()).unwrap().flatten() {
        let name = entry.file_name().into_string().unwrap();
        assert!(!entry.path().is_dir() || layer(&name).is_some(), "{name} is not in IMPORTS");
    }
}

#[test]
fn only_the_platform_module_knows_the_operating_system() {
    let specific = r"\b(os::(unix|fd|linux|windows)|(nix|libc|rustix)::|::unix\b|Unix(Stream|Listener)|target_(os|family)|cfg!?\((unix|windows)|pre_exec|process_group)";
    let specific = regex::Regex::new(specific).unwrap();
    for (path, source) in sources("") {
        // The sandbox's own root chooses among its systems.
        if SYSTEM_CODE.iter().any(|it| path.contains(it)) || path.ends_with("sandbox/mod.rs") {
            continue;
        }
        // Tests may set up what they need in any way.
        let product = source.split("#[cfg(test)]\nmod tests {").next().unwrap();
        let found = specific.find(product);
        assert_eq!(found.map(|it| it.as_str()), None, "in {path}");
    }
}

#[test]
fn the_loop_knows_no_wire_and_no_acp_type() {
    for (path, source) in sources("engine") {
        assert!(
            ["acp::", "agent_client_protocol", "wires::"].iter().all(|name| !source.contains(name)),
            "{path}"
        );
    }
}
