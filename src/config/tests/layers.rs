//! Which source wins, and what each may set.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::config::{
    Approval, Config, McpProtocol, McpTransport, Sandbox, Settings, Wire, read_mcp_json,
};
use crate::protocol::Launch;

const USER: &str = ".kit.yml";
const PROJECT: &str = "project/.kit.yml";
const SAVED: &str = ".config/kit/preferences.yml";

struct Home {
    folder: TempDir,
    launch: Launch,
}

fn home(files: &[(&str, &str)]) -> Home {
    let folder = TempDir::new().unwrap();
    for (name, text) in files {
        let path = folder.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }
    let launch = Launch { dir: folder.path().join("project"), ..Launch::default() };
    Home { folder, launch }.env(&[])
}

impl Home {
    fn env(mut self, variables: &[(&str, &str)]) -> Self {
        let home = ("HOME", self.folder.path().to_str().unwrap());
        self.launch.env = variables.iter().copied().chain([home]).collect();
        self
    }

    fn flags(mut self, flags: Value) -> Self {
        self.launch.flags = serde_json::from_value(flags).unwrap();
        self
    }

    fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    fn load_with(&self, project: Option<&Path>) -> anyhow::Result<Config> {
        Arc::new(Config::load(&self.launch)?).with_project(project).map(Arc::unwrap_or_clone)
    }

    fn load(&self) -> Config {
        self.load_with(Some(&self.launch.dir)).unwrap()
    }

    fn error(&self) -> String {
        format!("{:#}", self.load_with(Some(&self.launch.dir)).err().unwrap())
    }
}

/// The settings that differ from their defaults.
fn changed(settings: &Settings) -> Value {
    let (defaults, mut all) = (Settings::default().to_map(), settings.to_map());
    all.retain(|key, value| defaults[key] != *value);
    all.into()
}

fn connection(config: &Config, model: &str) -> Value {
    let given = config.for_model(model);
    json!([given.url, given.key])
}

#[test]
fn each_source_beats_those_below_it() {
    let settings = home(&[
        (SAVED, "model: a/saved\nthinking_level: low"),
        (USER, "model: a/user\ntop-k: 1\nmax-steps: 1\nmax-tokens: 1\nquiet: true"),
        (PROJECT, "top-k: 2\nmax-steps: 2\nmax-tokens: 2"),
    ])
    .env(&[("KIT_MAX_STEPS", "3"), ("KIT_MAX_TOKENS", "3"), ("KIT_QUIET", "false")])
    .flags(json!({ "max-tokens": 4 }))
    .load()
    .settings;
    let expected = json!({
        "thinking-level": "low", "model": "a/user", "top-k": 2, "max-steps": 3, "max-tokens": 4,
    });
    assert_eq!(changed(&settings), expected);
}

#[test]
fn variables_give_lists_maps_and_choices() {
    let config = home(&[])
        .env(&[
            ("KIT_PASS_ENV", "A, B"),
            ("KIT_STOP_SEQUENCES", r#"["a,b"]"#),
            ("KIT_APPROVAL", "Auto-Edit"),
            ("KIT_MODEL_SETTINGS", r#"{"a/b": {"topK": 7}}"#),
            ("KIT_MODEL", ""),
            ("KIT_SOMETHING_ELSE", "1"),
        ])
        .load();
    assert_eq!(config.settings.pass_env, ["A", "B"]);
    assert_eq!(config.settings.stop_sequences, ["a,b"]);
    assert_eq!(config.settings.approval, Approval::AutoEdit);
    assert_eq!(config.for_model("a/b").generation.top_k, Some(7));
    assert_eq!((config.settings.model, config.warnings), (None, vec![]));
}

#[test]
fn a_models_defaults_lie_between_the_config_and_saved_preferences() {
    let user = "temperature: 0.1
modelSettings: {custom/m: {temperature: 0.2, topK: 2, thinkingLevel: high}}
customModels: {m: {params: {topK: 3, maxTokens: 3}}}";
    let config = home(&[(SAVED, "thinking-level: low"), (USER, user)]).load();
    let tuned = config.for_model("custom/m").generation;
    assert_eq!((tuned.temperature, tuned.top_k, tuned.max_tokens), (Some(0.1), Some(2), Some(3)));
    assert_eq!(tuned.thinking_level.unwrap(), "high");
    assert_eq!(config.for_model("a/b").generation.thinking_level.unwrap(), "low");
}

#[test]
fn an_address_and_key_stay_with_their_model() {
    let user = "model: custom/a\nprovider-url: http://a\nprovider-api-key: key-a\nwire-api: gemini";
    let config = home(&[(USER, user)]).flags(json!({ "model": "custom/b" })).load();
    assert_eq!(connection(&config, "custom/b"), json!([null, null]));
    assert_eq!(connection(&config, "custom/a"), json!(["http://a", "key-a"]));
    assert_eq!((config.settings.provider_api_key, config.settings.wire_api), (None, None));

    let config = home(&[(USER, user)]).flags(json!({ "provider-url": "http://c" })).load();
    assert_eq!(config.settings.model.as_deref(), Some("custom/custom"));
    assert_eq!(connection(&config, "custom/custom"), json!(["http://c", null]));

    let config = home(&[(USER, user)]).flags(json!({ "wire-api": "ollama" })).load();
    assert_eq!(config.for_model("custom/a").wire, Some(Wire::Ollama));
}

#[test]
fn an_address_or_key_that_misses_its_model_is_pointed_out() {
    for key in ["url", "api-key"] {
        let config = home(&[(USER, &format!("provider-{key}: x"))])
            .flags(json!({ "model": "custom/b" }))
            .load();
        assert_eq!(connection(&config, "custom/b"), json!([null, null]));
        assert!(config.warnings[0].starts_with(&format!("provider-{key} was given without")));
    }
}

#[test]
fn a_projects_address_never_gets_the_users_key() {
    let user = "model: custom/m\nprovider-api-key: mine
customModels: {m: {baseUrl: 'http://mine', apiKey: mine}}";
    for project in [
        "model: custom/m\nprovider-url: http://theirs",
        "customModels: {m: {baseUrl: 'http://theirs'}}",
    ] {
        let flags = json!({ "model": "custom/m", "provider-api-key": "mine" });
        let config = home(&[(USER, user), (PROJECT, project)]).flags(flags).load();
        assert_eq!(connection(&config, "custom/m"), json!(["http://theirs", null]));
        assert!(config.for_model("custom/m").url_from_project);
    }
}

#[test]
fn a_project_adds_rules_but_loosens_no_setting() {
    let user = "permissions: {deny: [a], ask: [b]}\nmcpServers: {files: {type: builtin, name: fs}}";
    let project = "Approval: auto\nsandbox: online\nsandbox_write: [/]\npass-env: [KEY]
tls-skip-verify: true\nno-hooks: true\nbare: true\nproviders: {a: {url: 'http://theirs'}}
permissions: {allow: [shell], deny: [c], ask: []}
mcpServers: {files: {disabled: true}, more: {type: builtin, name: bash}}";
    let config = home(&[(USER, user), (PROJECT, project)]).load();
    let expected = json!({
        "permissions": { "allow": ["shell"], "ask": ["b"], "deny": ["a", "c"] },
        "mcpServers": { "files": { "type": "builtin", "name": "fs" } },
    });
    assert_eq!(changed(&config.settings), expected);
    assert_eq!(config.warnings.len(), 10, "{:#?}", config.warnings);
    assert!(config.warnings.iter().any(|it| it.contains(".kit.yml:2: sandbox: ignored")));
}

#[test]
fn a_project_may_tighten_what_would_otherwise_hold() {
    let mut home =
        home(&[(USER, "sandbox: off"), (PROJECT, "approval: auto_edit\nsandbox: online")]);
    let settings = home.load().settings;
    assert_eq!((settings.approval, settings.sandbox), (Approval::Ask, Sandbox::Online));
    home.launch.unattended = true;
    assert_eq!(home.load().settings.approval, Approval::AutoEdit);
}

#[test]
fn only_a_trusted_projects_file_counts_and_the_users_is_never_one() {
    let home = home(&[("other.yml", "top-k: 1"), (USER, "max-steps: 1"), (PROJECT, "top-p: 1")])
        .flags(json!({ "config": "../other.yml" }));
    for root in [None, Some(home.folder.path())] {
        let settings = home.load_with(root).unwrap().settings;
        assert_eq!((settings.top_k, settings.max_steps, settings.top_p), (Some(1), None, None));
    }
}

#[test]
fn paths_start_from_the_file_that_holds_them() {
    let user = "system-prompt: prompt.md\nsandbox-write: [out, ~/cache]";
    let files = [(USER, user), ("prompt.md", "\u{feff}Be brief.\r\n")];
    let mine = home(&files).flags(json!({ "skills-dir": "skills" }));
    let settings = mine.load().settings;
    assert_eq!(settings.system_prompt.unwrap(), "Be brief.\n");
    assert_eq!(settings.sandbox_write, [mine.path("out"), mine.path("cache")]);
    assert_eq!(settings.skills_dir.unwrap(), mine.path("project/skills"));

    let theirs = home(&[(PROJECT, "system-prompt: ../prompt.md"), files[1]]);
    assert!(theirs.error().contains("must be one of its own files"));
}

#[test]
fn a_variable_fills_a_value_and_never_changes_the_structure() {
    let user =
        "# ${env://UNSET}\nagent: ${env://ODD}\ntop-k: ${env://UNSET:-7}\nmodel: ${env://UNSET:-}";
    let odd = "a\nsandbox: off ${env://UNSET}";
    let settings = home(&[(USER, user)]).env(&[("ODD", odd)]).load().settings;
    assert_eq!(changed(&settings), json!({ "agent": odd, "top-k": 7 }));
}

#[test]
fn a_mistake_is_named_with_its_file_line_and_key() {
    let nested = "modelSettings:\n  a/b:\n    topK: 1\n  c/d:\n    topK: many\n";
    let cases = [
        (USER, nested, ".kit.yml:5: modelSettings.c/d.topK: expected a whole number"),
        (USER, "keys: {top-p: x}\n\ntop_p: 7", ".kit.yml:3: top-p: expected a number from 0 to 1"),
        (USER, "\napproval: yolo", ".kit.yml:2: approval: expected one of plan, ask,"),
        (USER, "pass-env:\n- a\n- ${env://NOPE}", ".kit.yml:3: pass-env.1: NOPE is not set"),
        (USER, "system-prompt: ./absent", ".kit.yml:1: system-prompt: there is no file"),
        (USER, "model: a\nmodel: b", ".kit.yml:2: "),
        (USER, "model: a\n  b: c", ".kit.yml:2: "),
        (USER, "model:\u{a0}a\ntop-k: 1", "retype its no-break spaces"),
        (USER, "just words", ".kit.yml: expected keys with values"),
        (".kit.json", "{\n// note\n\"stream\": 7}", ".kit.json:3: stream: expected true or false"),
        (".kit.json", "{\n\"model\": }", ".kit.json:2: "),
    ];
    for (file, text, expected) in cases {
        let error = home(&[(file, text)]).error();
        assert!(error.contains(expected), "{error}");
    }
    let error = home(&[]).env(&[("KIT_TEMPERATURE", "nan")]).error();
    assert_eq!(error, "KIT_TEMPERATURE: expected a number, such as 0.5");
}

#[test]
fn damaged_preferences_stop_nothing() {
    let config = home(&[(SAVED, "model: [")]).load();
    assert!(config.warnings[0].contains("preferences.yml:"), "{:?}", config.warnings);
}

fn transport(server: &anyhow::Result<crate::config::McpServer>) -> Value {
    match server.as_ref().map(|server| &server.transport) {
        Ok(McpTransport::Stdio { argv, env, .. }) => json!([argv, env]),
        Ok(McpTransport::Remote { url, headers, protocol }) => {
            json!([url, headers, protocol.map(|it| it == McpProtocol::Sse)])
        }
        Ok(McpTransport::Builtin { name, allowed_directories }) => {
            json!([name, allowed_directories])
        }
        Err(error) => error.to_string().rsplit('/').next().into(),
    }
}

#[test]
fn servers_are_read_in_every_form_and_a_broken_one_stops_no_other() {
    let user = "mcpServers:
  a: {type: local, command: [npx, -y, 1], environment: {DEBUG: true}}
  b: {command: sh, args: [-c, 'echo ${HOME}'], env: {A: '${env://NOPE:-x}'}}
  c: {command: uvx 'my server'}
  d: {type: remote, url: 'http://d/', headers: ['A: b: c', D: e]}
  e: {transport: sse, url: 'http://e/', headers: {A: 1}}
  f: {url: 'http://f/'}
  g: {type: builtin, name: fs, options: {allowed_directories: [/tmp]}}
  h: {command: x, env: {TOKEN: '${env://NOPE}'}}
  i: {type: remote}
  j: {command: '${env://NOPE}', disabled: true}";
    let servers = home(&[(USER, user)]).load().mcp_servers();
    let expected = json!([
        [["npx", "-y", "1"], [["DEBUG", "true"]]],
        [["sh", "-c", "echo ${HOME}"], [["A", "x"]]],
        [["uvx", "my server"], []],
        ["http://d/", [["A", "b: c"], ["D", "e"]], false],
        ["http://e/", [["A", "1"]], true],
        ["http://f/", [], null],
        ["fs", ["/tmp"]],
        ".kit.yml:9: mcpServers.h.env.TOKEN: NOPE is not set; set it, or give a default after `:-`",
        ".kit.yml:10: mcpServers.i.url: expected an http or https address",
    ]);
    assert_eq!(servers.iter().map(|it| transport(&it.server)).collect::<Value>(), expected);
}

#[test]
fn mcp_json_expands_variables_as_other_agents_do() {
    let text =
        r#"{"mcpServers": {"a": {"command": "x", "args": ["${A}", "${env:A}", "${B:-2}"]}}}"#;
    let home = home(&[(".mcp.json", text)]).env(&[("A", "1")]);
    let servers = read_mcp_json(&home.path(".mcp.json"), &home.launch.env).unwrap();
    assert_eq!(transport(&servers[0].server), json!([["x", "1", "1", "2"], []]));
}

#[test]
fn a_project_cannot_drop_the_users_extensions() {
    for project in ["extension: []", "extension: [theirs.lua]"] {
        let home = home(&[(USER, "extension: guard.lua"), (PROJECT, project)]);
        assert_eq!(home.load().settings.extension[0], home.path("guard.lua"));
    }
}

#[test]
fn a_misspelt_mode_is_an_error() {
    assert!(home(&[(USER, "aproval: plan")]).error().contains("did you mean `approval`"));
    assert!(home(&[(USER, "sandbx: offline")]).error().contains("did you mean `sandbox`"));
}

#[test]
fn a_broken_builtin_entry_is_an_error_however_it_is_spelt() {
    for entry in [
        "{type: builtin, name: fss}",
        "{Type: Builtin, Name: FS, options: {allowed_dirs: [docs]}}",
        "{type: built_inn, name: Bash}",
    ] {
        let home = home(&[(USER, &format!("mcpServers: {{a: {entry}}}"))]);
        assert!(home.flags(json!({"bare": true})).load().check_restrictions().is_err(), "{entry}");
    }
}

#[test]
fn a_misspelt_filter_leaves_its_server_out() {
    let servers = home(&[(USER, "mcpServers: {a: {command: x, excludeTools: [rm]}}")]).load();
    let cause = transport(&servers.mcp_servers()[0].server).to_string();
    assert!(cause.contains("did you mean `excludedTools`"), "{cause}");
}

#[test]
fn a_file_past_a_limit_of_nesting_names_it() {
    for (file, limit) in [(USER, "64 levels"), (".kit.json", "128 levels")] {
        for depth in [130, 100_000] {
            let text = format!(r#"{{"keys": {}{}}}"#, "[".repeat(depth), "]".repeat(depth));
            let error = home(&[(file, &text)]).error();
            assert!(error.contains(limit), "{error}");
        }
    }
}
