//! The files that users write for kit, and what they type.

use std::path::Path;

use kit::base::{Environment, text};
use kit::config::{Config, read_mcp_json};
use kit::customize::{front_matter, hooks, placeholders};
use kit::protocol::Launch;

use super::{Grammar, fuzz, fuzz_text};
use crate::support::*;

const WORDS: &str = r#": ·- ·  ·[·]·{·}·"·'·#·&a ·*a·? ·|·!!binary ·---·<<: ·${env://A:-·${·~·-1·1e999·99999999999999999999"#;

fn environment(rig: &Rig) -> Environment {
    rig.env.iter().cloned().collect()
}

#[test]
fn a_config_loads_or_the_error_names_it() {
    let rig = Rig::new();
    let samples = [
        "model: custom/a\nmax_steps: '12'\ntemperature: 0.5\npermissions:\n  deny: shell(rm *)\n\
        mcpServers:\n  a: &a\n    command: [run, \"${env://HOME}\"]\n    timeout: 5\n  b: *a\n",
        r#"{"customModels":{"a":{"baseUrl":"http://a.test","limit":{"context":8000},"cost":{"input":1}}},"mcpServers":{"a":{"url":"http://a.test","headers":["A: b"],"timeout":1}},"sandbox-write":["~/a"]}"#,
    ];
    let launch = Launch { env: environment(&rig), dir: rig.cwd.clone(), ..Launch::default() };
    fuzz("configs", Grammar::new(samples, WORDS), 4000, |input| {
        let path =
            rig.write(if input.starts_with(b"{") { "~/.kit.json" } else { "~/.kit.yml" }, input);
        let loaded = Config::load(&launch, None).map(|config| config.mcp_servers());
        _ = read_mcp_json(&path, &launch.env);
        std::fs::remove_file(path).unwrap();
        if let Err(error) = loaded {
            assert_has(format!("{error:#}"), ".kit.");
        }
    });
}

#[test]
fn each_problem_in_a_hooks_file_names_it() {
    let rig = Rig::new();
    let samples = [
        "hooks:\n  PreToolUse:\n    - matcher: Bash|Edit.*\n      hooks:\n        - {type: command, command: check, timeout: 5}\n",
        r#"{"hooks":{"Stop":[{"matcher":"*","hooks":[{"command":"check","timeout":1.5}]}]}}"#,
    ];
    fuzz("hooks", Grammar::new(samples, WORDS), 3000, |input| {
        let mut problems = Vec::new();
        hooks::read(&rig.write("hooks.yml", input), &mut problems);
        problems.iter().take(1).for_each(|problem| assert_has(problem, "hooks.yml"));
    });
}

#[test]
fn front_matter_leaves_the_body_as_it_was() {
    let samples = [
        "---\nname: a\ndescription: Deploy: staging #1\n  only\nargument-hint: [file]\n---\nBody\n",
        "\n---\ndescription: >\n  Folded\nallowed-tools: [a, b]\n...\n\n# Title\n---\nMore",
    ];
    let words = format!("{WORDS}·\ndescription: a: b");
    fuzz_text(
        "front matter",
        Grammar::new(samples, &words),
        5000,
        |file| match front_matter::parse::<Value>(Path::new("a.md"), file) {
            Ok((_, body)) => assert!(file.trim_end().ends_with(&body)),
            Err(error) => assert_has(error.to_string(), "a.md"),
        },
    );
}

#[test]
fn a_server_is_added_to_any_yaml_exactly_or_not_at_all() {
    let samples =
        ["# top\nmodel: a/b\nmcpServers: # all\n  known:\n    url: x\n\n  # note\nkeys: {}\n"];
    fuzz_text("edits of YAML", Grammar::new(samples, WORDS), 3000, |file| {
        let entry = json!({"command": "run"});
        if let Ok(Some(added)) = kit::mcp::edit::edit_yaml(file, "added", Some(&entry)) {
            assert_eq!(kit::mcp::edit::edit_yaml(&added, "added", Some(&entry)).unwrap(), None);
        }
        _ = kit::mcp::edit::edit_yaml(file, "known", None);
    });
}

#[test]
fn a_template_takes_any_arguments() {
    let samples = ["Do $1 to ${2}, then ${@:2:1} `$3` $ARGUMENTS\n```\n$@\n```\n$+=a 'b c' “d”"];
    let words = r#"$·${·${@:·}·`·``a·```·~~~·'·"·“·$1·18446744073709551615·="#;
    fuzz_text("placeholders", Grammar::new(samples, words), 10_000, |input| {
        let (template, arguments) = input.split_once('=').unwrap_or((input, ""));
        let filled = placeholders::fill(template, arguments);
        assert!(template.contains('$') || filled.unwrap().contains(template.trim()));
    });
}

#[test]
fn a_mention_is_a_part_of_the_text_that_follows_a_sign() {
    let env = environment(&Rig::new());
    let samples = [r#"See @src/a.rs, @"two words" and @~/b#L1-2 (@mcp:s:u) or me@home."#];
    fuzz_text(
        "mentions",
        Grammar::new(samples, r#"@· @· @"·"·.·/·../·%·#"#),
        10_000,
        |typed| {
            let mentions: Vec<_> = text::mentions(typed).collect();
            assert!(mentions.iter().take(10).all(|it| !it.is_empty() && typed.contains(it)));
            let blocks = kit::client::mentions::prompt(typed, Path::new("/project"), &env);
            assert_eq!(blocks.len(), 1 + mentions.len());
        },
    );
}

#[cfg(feature = "remote")]
#[test]
fn a_pairing_code_that_reads_can_be_written_again() {
    use base64::Engine;
    use kit::daemon::remote::Code;

    let host = iroh::SecretKey::from_bytes(&[7; 32]).public();
    let sample = [host.as_bytes(), &[9; 16][..], b"none 127.0.0.1:4000 [::1%2]:1 ."].concat();
    fuzz("pairing codes", Grammar::new([sample], ".· .·:·[·]·%·65536·0"), 4000, |input| {
        let encoded = base64::engine::general_purpose::URL_SAFE_NO_PAD.encode(input);
        for typed in [format!("kit{encoded}"), format!("kit{}", String::from_utf8_lossy(input))] {
            if let Ok(code) = typed.parse::<Code>() {
                assert_eq!(code.to_string().parse::<Code>().unwrap(), code);
            }
        }
    });
}
