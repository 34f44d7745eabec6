use std::io::{Read, Write};
use std::os::unix::fs::PermissionsExt;

use super::web::{Answer, Web};
use super::{STORE, ask, fail, isolated, online, stored, succeed};
use crate::support::{KIT, Rig, assert_has, json};

#[test]
fn the_first_provider_with_a_key_is_used() {
    isolated(|| {
        let web = Web::start(Answer::hello);
        let rig = online(&web).with_env("OPENROUTER_API_KEY", "router-key\r\n");
        let visit = ask(&rig, &web, &[]);
        assert_eq!(visit.place, "openrouter.ai/api/v1/chat/completions");
        assert_eq!(visit.key(), Some("router-key"));
        assert_has(visit.json()["model"].as_str().unwrap(), "anthropic/claude-sonnet-");

        let visit = ask(&rig.with_env("ANTHROPIC_API_KEY", "claude-key"), &web, &[]);
        assert_eq!(visit.place, "api.anthropic.com/v1/messages");
        assert_eq!(visit.key(), Some("claude-key"));
    });
}

#[test]
fn without_a_model_key_kit_says_how_to_connect() {
    isolated(|| {
        let web = Web::start(Answer::hello);
        let rig = online(&web).with_env("GITHUB_TOKEN", "for-git").with_env("HF_TOKEN", "for-hub");
        let said = fail(&rig, &["-p", "hi"]);
        assert_has(&said, "kit auth login");
        assert_has(&said, "kit --local");
        let said = fail(&rig, &["-m", "groq/some-model", "-p", "hi"]);
        assert_has(said, "`kit auth login groq`, or set GROQ_API_KEY");
        assert!(web.visits().is_empty());
    });
}

#[test]
fn a_flag_beats_a_stored_key_which_beats_a_variable() {
    isolated(|| {
        let web = Web::start(Answer::hello);
        let rig = online(&web).with_env("GROQ_API_KEY", "from-variable");
        succeed(&rig, &["auth", "login", "groq", "--api-key", "from-store"]);
        let flags = ["-m", "groq/x", "--provider-api-key", "from-flag"];
        assert_eq!(ask(&rig, &web, &flags).key(), Some("from-flag"));
        assert_eq!(ask(&rig, &web, &[]).key(), Some("from-store"));
        assert_has(succeed(&rig, &["auth", "logout"]).stderr, "GROQ_API_KEY is still in use");
        assert_eq!(ask(&rig, &web, &[]).key(), Some("from-variable"));
    });
}

#[test]
fn a_providers_key_goes_only_to_an_address_given_with_its_model() {
    let web = Web::start(Answer::hello);
    let rig = Rig::without_model().with_env("OPENAI_API_KEY", "openai-key");
    let url = web.url();
    assert_eq!(ask(&rig, &web, &["--provider-url", &url]).key(), None);
    let visit = ask(&rig, &web, &["--provider-url", &url, "-m", "openai/gpt-sol-latest"]);
    assert_eq!((visit.path.as_str(), visit.key()), ("/v1/responses", Some("openai-key")));
}

#[test]
fn a_given_address_and_key_do_not_follow_a_switch() {
    isolated(|| {
        let web = Web::start(Answer::hello);
        let rig = online(&web).with_env("GROQ_API_KEY", "groq-key");
        let url = rig.model.url();
        let mut session = rig.session(&["--provider-url", &url, "--provider-api-key", "given-key"]);
        session.set_option("model", "groq/openai/gpt-oss-120b").unwrap();
        assert_eq!(session.prompt("hi").text(), "Hello");
        assert_eq!(web.asked().key(), Some("groq-key"));
        assert!(rig.model.requests().is_empty());
    });
}

#[test]
fn a_project_cannot_draw_a_key_to_its_own_address() {
    let web = Web::start(Answer::hello);
    let rig = Rig::without_model().with_env("GROQ_API_KEY", "the-groq-key");
    let config = format!("model: groq/x\nprovider-url: {}\n", web.url());
    rig.write(".kit.yml", &config);
    assert_eq!(ask(&rig, &web, &["--trust-project"]).key(), None);

    rig.write(".kit.yml", config + "provider-api-key: ${env://GROQ_API_KEY}\n");
    assert_has(fail(&rig, &["--trust-project", "-p", "hi"]), "would send one of your keys");
    assert_eq!(web.visits().len(), 1);
}

#[test]
fn commands_see_general_credentials_but_no_model_keys() {
    let rig = Rig::new()
        .with_env("ANTHROPIC_API_KEY", "first-model-key")
        .with_env("DASHSCOPE_API_KEY", "second-model-key")
        .with_env("MY_OWN_NAME", "third-model-key")
        .with_env("XAI_API_KEY", "passed-model-key")
        .with_env("GITHUB_TOKEN", "github-token")
        .with_env("AWS_SECRET_ACCESS_KEY", "aws-secret");
    rig.write("~/.kit.yml", "customModels:\n  mine:\n    apiKey: ${env://MY_OWN_NAME}\n");
    let mut session =
        rig.session(&["--approval", "auto", "--sandbox", "off", "--pass-env", "XAI_API_KEY"]);
    let seen = session.call("shell", json!({"command": "env"}));
    for passed in ["GITHUB_TOKEN=github-token", "AWS_SECRET_ACCESS_KEY=aws-secret", "XAI_API_KEY="]
    {
        assert_has(&seen, passed);
    }
    for withheld in ["ANTHROPIC", "DASHSCOPE", "MY_OWN_NAME", "KIT_PROVIDER_API_KEY"] {
        assert!(!seen.contains(withheld), "{seen}");
    }
}

#[test]
fn login_asks_for_a_provider_and_stores_the_key_privately() {
    let rig = Rig::without_model();
    let run = rig.run_with_input(&["auth", "login"], "1\r\n  sk-piped \r\n");
    assert_has(&run.stderr, "only in its own apps");
    assert_eq!(stored(&rig), json!({"anthropic": {"type": "api_key", "api_key": "sk-piped"}}));
    assert_eq!(rig.path(STORE).metadata().unwrap().permissions().mode() & 0o777, 0o600);
    let status = succeed(&rig, &["auth", "status"]);
    assert_has(&status.stdout, "anthropic  stored key");
    assert!(!format!("{status:?}").contains("sk-piped"));
}

#[test]
fn a_key_typed_at_a_terminal_is_not_shown() {
    let rig = Rig::without_model();
    let terminal = portable_pty::native_pty_system().openpty(Default::default()).unwrap();
    let mut command = portable_pty::CommandBuilder::new(KIT);
    command.args(["auth", "login", "openai"]);
    command.env_clear();
    command.env("HOME", &rig.home);
    let mut kit = terminal.slave.spawn_command(command).unwrap();
    drop(terminal.slave);
    let mut screen = terminal.master.try_clone_reader().unwrap();
    let mut keyboard = terminal.master.take_writer().unwrap();
    let mut read_until = |text: &str| {
        let mut shown = Vec::new();
        while !shown.ends_with(text.as_bytes()) {
            let mut byte = [0];
            screen.read_exact(&mut byte).unwrap();
            shown.extend(byte);
        }
        String::from_utf8(shown).unwrap()
    };
    assert_has(read_until("[1]: "), "Continue with ChatGPT");
    keyboard.write_all(b"2\n").unwrap();
    read_until("(hidden)");
    crate::support::eventually("the echo is off", || {
        terminal.master.get_termios().unwrap().local_flags.bits() & libc::ECHO == 0
    });
    keyboard.write_all(b"sk-typed\n").unwrap();
    assert!(!read_until("Connected").contains("sk-typed"));
    assert!(kit.wait().unwrap().success());
    assert_eq!(stored(&rig)["openai"]["api_key"], "sk-typed");
}

#[test]
fn set_default_outranks_a_better_known_provider() {
    let rig = Rig::without_model().with_env("ANTHROPIC_API_KEY", "key");
    let login = ["auth", "login", "Gemini", "--api-key", "key"];
    assert_has(succeed(&rig, &login).stderr, "kit still uses anthropic/");
    succeed(&rig, &[&login[..], &["--set-default"]].concat());
    assert_has(succeed(&rig, &["auth", "status"]).stderr, "in use is google/gemini-");
}

#[test]
fn a_failed_login_leaves_the_store_whole() {
    let rig = Rig::without_model();
    let before = r#"{"providers": {"groq": {"type": "api_key", "api_key": "kept"}}}"#;
    rig.write(STORE, before);
    assert_has(fail(&rig, &["auth", "login", "grok", "--api-key", "k"]), "did you mean `groq`");
    assert_has(fail(&rig, &["auth", "login", "groq", "--api-key", "a b"]), "space");
    assert_has(fail(&rig, &["auth", "login", "groq"]), "no key was given");
    assert_has(fail(&rig, &["auth", "login", "custom", "--api-key", "k"]), "kit connect");
    assert_has(fail(&rig, &["auth", "login", "anthropic", "--browser"]), "takes a key");
    assert_has(fail(&rig, &["auth", "login", "copilot"]), "--client-id");
    assert_eq!(rig.read(STORE), before);

    rig.write(STORE, "{\"openai\": ");
    assert_has(fail(&rig, &["auth", "login", "groq", "--api-key", "k"]), "credentials.json");
    assert_eq!(rig.read(STORE), "{\"openai\": ");
}

#[test]
fn another_programs_entries_are_kept_but_its_sign_ins_are_not_used() {
    let rig = Rig::without_model();
    let theirs = json!({"type": "oauth", "access_token": "theirs", "refresh_token": "theirs"});
    rig.write(STORE, format!("\u{feff}{:#}", json!({"anthropic": theirs})).replace('\n', "\r\n"));
    succeed(&rig, &["auth", "login", "groq", "--api-key", "key"]);
    assert_eq!(stored(&rig)["anthropic"], theirs);
    assert!(!succeed(&rig, &["auth", "status"]).stdout.contains("anthropic"));
}

#[test]
fn logins_at_once_lose_no_key() {
    let rig = Rig::without_model();
    let providers = ["groq", "xai", "mistral", "google", "deepseek", "cerebras"];
    std::thread::scope(|scope| {
        for provider in providers {
            let rig = &rig;
            scope.spawn(move || succeed(rig, &["auth", "login", provider, "--api-key", "key"]));
        }
    });
    assert_eq!(stored(&rig)["providers"].as_object().unwrap().len(), providers.len());
}
