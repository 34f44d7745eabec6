//! What the source itself must keep to.

use std::path::{Path, PathBuf};

use kit::base::text;
use proptest::prelude::*;

use super::*;

/// Each module and the others that it may import, lowest first. Any may import those in [`SHARED`].
const IMPORTS: &[(&str, &str)] = &[
    ("platform", ""),
    ("base", ""),
    ("protocol", ""),
    ("config", "protocol"),
    ("client", "protocol"),
    ("headless", "client config protocol"),
    ("tui", "client config protocol"),
    ("github", "client config headless protocol"),
    ("workspace", "config"),
    ("model", "config workspace"),
    ("journal", "model workspace"),
    ("policy", "config workspace"),
    ("tools", "config journal model policy workspace"),
    ("customize", "config journal model policy tools workspace"),
    ("mcp", "config customize journal model policy protocol tools workspace"),
    ("agent", "config customize journal mcp model policy protocol tools workspace"),
    ("server", "agent config customize journal mcp model policy protocol tools workspace"),
    ("daemon", "client config journal model protocol server"),
    ("sdk", "client protocol server tools"),
    (
        "cli",
        "client config customize daemon github headless journal mcp model policy protocol server \
         tui workspace",
    ),
];

const SHARED: [&str; 2] = ["platform", "base"];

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
    let files = ignore::Walk::new(source_root().join(module)).flatten();
    let rust = files.filter(|file| file.path().extension().is_some_and(|it| it == "rs"));
    rust.map(|file| {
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
        let found = specific.find(product).filter(|_| !path.ends_with("tests.rs"));
        assert_eq!(found.map(|it| it.as_str()), None, "in {path}");
    }
}

#[test]
fn the_loop_knows_no_wire_and_no_acp_type() {
    // `project.rs` only carries the client's list of MCP servers.
    for (path, source) in sources("agent").filter(|(path, _)| !path.ends_with("project.rs")) {
        assert!(
            ["acp::", "agent_client_protocol", "wires::"].iter().all(|name| !source.contains(name)),
            "{path}"
        );
    }
}

#[test]
fn the_schema_of_kits_messages_is_current() {
    assert_generated("schema/protocol.json", &format!("{:#}\n", kit::protocol::schema()));
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn any_utf16_text_parses_as_its_lossy_decoding(units in prop::collection::vec(prop_oneof![0xd7fe..0xe002u16, Just(0x5c), Just(0x75)], 0..8)) {
        let escaped: String = units.iter().map(|unit| if *unit == 0x5c { "\\\\".into() } else { format!("\\u{unit:04x}") }).collect();
        let parsed: String = serde_json::from_str(&text::mend_surrogates(&format!("\"{escaped}\""))).unwrap();
        prop_assert_eq!(parsed, String::from_utf16_lossy(&units));
    }

    #[test]
    fn json_is_too_deep_exactly_when_the_parser_says_so(depth in 120..135usize, text in r#"[\[\]{}"\\a]{0,200}"#) {
        let json = format!("{}{}{}", "[".repeat(depth), json!(text), "]".repeat(depth));
        prop_assert_eq!(kit::base::json::is_too_deep(&json), serde_json::from_str::<Value>(&json).is_err());
    }

    #[test]
    fn cuts_keep_within_their_limit(text in "[a語👩\\n ]{0,40}", limit in 1..30usize) {
        prop_assert!(text.starts_with(text::head(&text, limit)) && text::head(&text, limit).len() <= limit);
        prop_assert!(text.ends_with(text::tail(&text, limit)) && text::tail(&text, limit).len() <= limit);
        prop_assert!(text::one_line(&text, limit).chars().count() <= limit);
    }

    #[test]
    fn a_journal_cut_anywhere_keeps_its_whole_lines(cut in 120..include_bytes!("format-1.jsonl").len()) {
        let bytes = &include_bytes!("format-1.jsonl")[..cut];
        let stored = kit::journal::format::Stored::read(bytes).unwrap();
        let whole = bytes.split_inclusive(|byte| *byte == b'\n').filter(|line| line.starts_with(b"{\"id\"") && serde_json::from_slice::<Value>(line).is_ok());
        prop_assert_eq!((stored.entries.all().len(), stored.damaged.len()), (whole.count(), 0));
    }
}
