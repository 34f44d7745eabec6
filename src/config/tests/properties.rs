use std::fs;
use std::path::Path;

use conformance::testing::fuzz::{Grammar, YAML_WORDS, fuzz};
use conformance::testing::{assert_has, seeded};
use proptest::prelude::*;

use crate::config::{Config, Document, Problem, Settings, decode, read_mcp_json};
use crate::protocol::Launch;

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn any_text_gives_settings_or_a_message_that_names_the_file(
        text in r#"(model|top-k|keys|mcpServers|é|: |:|\n|  |- |\[|\]|\{|\}|"|&a |\*a|\? |,|1|#){0,24}"#,
        name in "f\\.(yml|json)",
    ) {
        let message = match Document::parse(Path::new(&name), text) {
            Ok(document) => decode::<Settings>(&document.value).err().map(|it| document.describe(&it)),
            Err(error) => Some(error.to_string()),
        };
        prop_assert!(message.is_none_or(|message| message.starts_with(&name)));
    }

    #[test]
    fn a_key_is_found_on_its_own_line(before in 0..5usize, decoys in 0..5usize) {
        let decoy = |n| format!("other{n}:\n  outer: {{inner: [inner]}}\n");
        let text = "\n".repeat(before)
            + &(0..decoys).map(decoy).collect::<String>()
            + "outer:\n  first: inner\n  inner: 1\n";
        let document = Document::parse(Path::new("f"), text).unwrap();
        let described = document.describe(&Problem::new(&["outer", "inner"], "x"));
        prop_assert_eq!(described, format!("f:{}: outer.inner: x", before + 2 * decoys + 3));
    }

    #[test]
    fn substitution_touches_only_the_reference(
        before in "[a$é{}:-]{0,8}", value in "(\\$\\{env://V\\}|.){1,8}", after in "[a$é{}:-]{0,8}",
    ) {
        let home = tempfile::tempdir().unwrap();
        let file = format!(r#"{{"agent": "{before}${{env://V}}{after}"}}"#);
        fs::write(home.path().join(".kit.json"), file).unwrap();
        let env = [("V", value.as_str()), ("HOME", home.path().to_str().unwrap())];
        let launch = Launch { env: env.into_iter().collect(), ..Launch::default() };
        let result = Config::load(&launch).unwrap().settings.agent.unwrap();
        prop_assert_eq!(result, format!("{before}{value}{after}"));
    }
}

#[test]
fn fuzz_a_config_loads_or_the_error_names_it() {
    let home = tempfile::tempdir().unwrap();
    let samples = [
        "model: custom/a\nmax_steps: '12'\ntemperature: 0.5\npermissions:\n  deny: shell(rm *)\n\
        mcpServers:\n  a: &a\n    command: [run, \"${env://HOME}\"]\n    timeout: 5\n  b: *a\n",
        r#"{"customModels":{"a":{"baseUrl":"http://a.test","limit":{"context":8000},"cost":{"input":1}}},"mcpServers":{"a":{"url":"http://a.test","headers":["A: b"],"timeout":1}},"sandbox-write":["~/a"]}"#,
    ];
    let env = [("HOME", home.path().to_str().unwrap())].into_iter().collect();
    let launch = Launch { env, dir: home.path().join("project"), ..Launch::default() };
    fuzz("configs", Grammar::new(samples, YAML_WORDS), 4000, |input| {
        let path = home.path().join(if input.starts_with(b"{") { ".kit.json" } else { ".kit.yml" });
        fs::write(&path, input).unwrap();
        let loaded = Config::load(&launch).map(|config| config.mcp_servers());
        _ = read_mcp_json(&path, &launch.env);
        fs::remove_file(path).unwrap();
        if let Err(error) = loaded {
            assert_has(format!("{error:#}"), ".kit.");
        }
    });
}
