//! What the source itself must keep to.

use std::path::Path;

use kit::base::text;
use proptest::prelude::*;

use super::*;

const CLIENT_SIDE: &[&str] = &["base", "protocol", "client", "config"];

/// Each module, and the others that it may import.
const IMPORTS: &[(&str, &[&str])] = &[
    ("base", &[]),
    ("protocol", &["base"]),
    ("config", &["base", "protocol"]),
    ("client", &["base", "protocol"]),
    ("headless", CLIENT_SIDE),
    ("tui", CLIENT_SIDE),
    ("github", &["base", "protocol", "client", "config", "headless"]),
    ("journal", &["base", "model"]),
    ("model", &["base", "config", "workspace"]),
    ("workspace", &["base", "config", "journal"]),
    ("policy", &["base", "config", "workspace"]),
    ("tools", &["base", "config", "journal", "model", "policy", "workspace"]),
    ("customize", &["base", "config", "journal", "model", "policy", "tools", "workspace"]),
    (
        "mcp",
        &[
            "base",
            "config",
            "customize",
            "journal",
            "model",
            "policy",
            "protocol",
            "tools",
            "workspace",
        ],
    ),
    (
        "agent",
        &[
            "base",
            "config",
            "customize",
            "journal",
            "mcp",
            "model",
            "policy",
            "protocol",
            "tools",
            "workspace",
        ],
    ),
];

fn sources(module: &str) -> impl Iterator<Item = (String, String)> {
    let files =
        ignore::Walk::new(Path::new(env!("CARGO_MANIFEST_DIR")).join("src").join(module)).flatten();
    let rust = files.filter(|file| file.path().extension().is_some_and(|it| it == "rs"));
    rust.map(|file| {
        (file.path().display().to_string(), std::fs::read_to_string(file.path()).unwrap())
    })
}

#[test]
fn modules_import_only_what_they_may() {
    let import = regex::Regex::new(r"\bcrate::(\{|\w+)").unwrap();
    for (module, allowed) in IMPORTS {
        for (path, source) in sources(module) {
            for name in import.captures_iter(&source).map(|found| found[1].to_owned()) {
                assert!(name == *module || allowed.contains(&&*name), "{path} imports {name}");
            }
        }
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
