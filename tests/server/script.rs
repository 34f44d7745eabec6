//! `kit script`.

use super::*;

const SCRIPT: &str = "#!/usr/bin/env -S kit script\n---\nmax-tokens: ${tokens:-77}\ntemperature: 0.5\n\
    system-prompt: You help ${env://WHO}.\n---\nGreet ${name} in ${language:-English}. $HOME stays.\n";

#[test]
fn a_script_brings_its_settings_and_flags_still_win() {
    let rig = Rig::new().with_env("WHO", "Ada");
    rig.model.otherwise(|_| Reply::text("Hello."));
    for script in [
        SCRIPT.into(),
        format!("\u{feff}{}", SCRIPT.replace('\n', "\r\n")),
        SCRIPT.replace('\n', "\r"),
    ] {
        rig.write("greet", script);
        let run = rig.run(&[
            "script",
            "greet",
            "--args:name",
            "-${language}\nx: y",
            "--temperature",
            "1",
        ]);
        assert_eq!((run.stdout.as_str(), run.stderr.as_str()), ("Hello.\n", ""));
        let request = rig.model.last_request();
        assert_eq!(request.texts("user"), ["Greet -${language}\nx: y in English. $HOME stays."]);
        assert_eq!(
            (&request.body["max_tokens"], &request.body["temperature"]),
            (&json!(77), &json!(1.0))
        );
        assert!(request.system().starts_with("You help Ada."));
    }
}

#[test]
fn every_missing_variable_is_named_before_anything_runs() {
    let rig = Rig::new();
    rig.write("greet", SCRIPT);
    let run = rig.run(&["script", "greet"]);
    assert_eq!((run.code, rig.model.requests().len()), (Some(64), 0));
    assert_has(run.stderr, "needs --args:name, the variable WHO");
}

#[test]
fn a_value_is_never_a_command_and_a_misspelt_name_stops_the_script() {
    let rig = Rig::new();
    for script in ["${text}", "Say ${txet:-hi}", "---\napprovl: plan\n---\nSay ${text}"] {
        rig.write("script", script);
        assert_eq!(rig.run(&["script", "script", "--args:text", "!touch made"]).code, Some(64));
    }
    assert!(!rig.path("made").exists() && rig.model.requests().is_empty());
}
