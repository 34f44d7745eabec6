//! Settings as they reach a model, `kit settings` and `kit connect`.

use crate::support::*;

fn squeezed(text: &str) -> String {
    text.split(' ').filter(|word| !word.is_empty()).collect::<Vec<_>>().join(" ")
}

#[test]
fn a_config_saved_on_windows_reaches_the_model() {
    let rig = Rig::without_model().with_env("MY_KEY", KEY);
    let config = format!(
        "\u{feff}\r\nModel: custom/mine\r\n\r\ncustomModels:\r\n  mine:\r\n    baseUrl: {}\r\n    \
         apiKey: ${{env://MY_KEY}}\r\nmodelSettings:\r\n  custom/mine:\r\n    temperature: 0.25\r\n    \
         systemPrompt: Sois brève.\r\n",
        rig.model.url()
    );
    rig.write("~/.kit.yml", config.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>());
    rig.model.say([Reply::text("Oui.")]);
    let run = rig.run(&["hello there"]);
    assert_eq!((&*run.stdout, &*run.stderr), ("Oui.\n", ""));
    let request = rig.model.last_request();
    assert_eq!(request.body["temperature"], 0.25);
    assert_has(request.system(), "Sois brève.");
    assert_has(&request.headers["authorization"], KEY);
}

#[test]
fn a_missing_broken_or_huge_config_stops_the_run() {
    let rig = Rig::new();
    rig.write("broken.yml", "\nmax-steps: -1");
    rig.write("huge.yml", "#".repeat(2 << 20));
    rig.write("deep.yml", "[".repeat(100_000));
    rig.write("deep.json", "[".repeat(100_000));
    let cases = [
        ("absent.yml", "there is no config file"),
        ("broken.yml", "broken.yml:2: max-steps: expected a whole number"),
        ("huge.yml", "limit of 1 MiB"),
        ("deep.yml", "deep.yml:1"),
        ("deep.json", "deep.json:1"),
    ];
    for (file, expected) in cases {
        let run = rig.run(&["--config", file, "hello there"]);
        assert_eq!(run.code, Some(1), "{run:?}");
        assert_has(run.stderr, expected);
    }
    assert!(rig.model.requests().is_empty());
}

#[test]
fn settings_shows_sources_and_mistakes_but_no_secret() {
    let rig = Rig::without_model().with_env("KIT_TOP_K", "2").with_env("GROQ_API_KEY", "hush-0");
    let file = rig.write(
        "~/.kit.yml",
        "top-k: 1\ntemprature: 1\nprovider-url: http://me:hush-1@localhost/?key=hush-2
provider-api-key: hush-3\ncustomModels: {a: {apiKey: hush-4}}\nmcpServers:
  b: {command: [docker, TOKEN=hush-5], args: [hush-6], env: {TOKEN: hush-7}}
  c: {url: 'http://c', Headers: ['Authorization: hush-8'], oauth: {clientSecret: hush-9}}
  d: {command: '${env://UNSET}'}",
    );
    rig.write(".kit.yml", "top-p: 0.5");
    let shown = squeezed(&rig.run(&["settings", "--max-steps", "3"]).stdout);
    assert!(!shown.contains("hush") && !shown.contains("top-p"), "{shown}");
    assert_has(&shown, &format!("top-k: 2 # KIT_TOP_K, over {}", file.display()));
    assert_has(&shown, "max-steps: 3 # --max-steps");
    assert_has(&shown, "key for groq: set # GROQ_API_KEY");
    assert_has(&shown, ".kit.yml:2: temprature: unknown key; did you mean `temperature`?");
    assert_has(&shown, ".kit.yml:9: mcpServers.d.command: UNSET is not set");
    assert_has(&shown, "project/.kit.yml is unused until you trust");
    assert_has(rig.run(&["settings", "--trust-project"]).stdout, "top-p: 0.5");
}

fn connect(rig: &Rig, id: &str, url: &str, key: &str) -> Run {
    rig.run_with_input(&["connect", id, "--provider-url", url, "--model", "org/big"], key)
}

#[test]
fn connect_makes_a_provider_that_the_next_run_uses() {
    let rig = Rig::without_model();
    for key in ["first-key", "second-key"] {
        let run = connect(&rig, "lab", &rig.model.url(), &format!("{key}\r\n"));
        assert_has(run.stdout, "model: lab/org/big");
        rig.model.say([Reply::text("Hi.")]);
        assert_eq!(rig.run(&["hello there"]).stdout, "Hi.\n");
        let request = rig.model.last_request();
        assert_eq!(request.body["model"], "org/big");
        assert_eq!(request.headers["authorization"], format!("Bearer {key}"));
    }
    assert!(!rig.read("~/.config/kit/preferences.yml").contains("-key"));
}

#[test]
fn a_refused_or_failed_connect_changes_nothing() {
    let rig = Rig::without_model();
    let url = rig.model.url();
    assert_eq!(connect(&rig, "lab", &url, "a bad key").code, Some(1));
    assert!(!rig.path("~/.config/kit/preferences.yml").exists());

    connect(&rig, "lab", &url, "first-key");
    let saved = || {
        ["kit/preferences.yml", ".kit/credentials.json"]
            .map(|it| rig.read(format!("~/.config/{it}")))
    };
    let before = saved();
    let cases = [
        ("lab", &*format!("{url}/other"), "key", "another address"),
        ("openai", &url, "key", "kit knows openai already"),
        ("a/b", &url, "key", "choose an id"),
        ("new", "localhost:1", "key", "must begin with http"),
        ("new", &url, "a bad key", "the key has a space"),
    ];
    for (id, url, key, expected) in cases {
        assert_has(connect(&rig, id, url, key).stderr, expected);
        assert_eq!(saved(), before);
    }
    assert_eq!(rig.run(&["connect", "new"]).code, Some(64));
}
