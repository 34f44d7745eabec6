use super::*;

#[test]
fn a_command_runs_in_bash_in_the_sessions_folder() {
    for flags in [SANDBOXED, UNCONFINED] {
        let rig = Rig::new();
        let mut session = rig.session(flags);
        let output = sh(&mut session, "[[ a == a ]] && pwd; echo 'é \\n' >&2; cd /; x=1 # note");
        assert_eq!(output, format!("{}\né \\n\n", rig.cwd.display()));
        assert_eq!(sh(&mut session, "printf '%s' \"$x$PWD\""), rig.cwd.to_str().unwrap());
        assert_eq!(sh(&mut session, "cat <<'END'\n $a\nEND"), " $a\n");
        assert_eq!(sh(&mut session, "true"), "[No output.]");
    }
}

#[test]
fn a_failure_says_how_the_command_ended() {
    let rig = Rig::new();
    let mut session = rig.session(SANDBOXED);
    assert_has(sh(&mut session, "printf no; exit 3"), "no\n[The command exited with code 3.]");
    assert_has(sh(&mut session, "kill -9 $$"), "killed by SIGKILL");
    assert_has(sh(&mut session, "if"), "syntax error");
}

#[test]
fn nothing_waits_for_a_person() {
    let rig = Rig::new().with_env("PAGER", "less").with_env("GIT_EDITOR", "vi");
    let mut session = rig.session(UNCONFINED);
    assert_eq!(sh(&mut session, "cat; read -r x; echo $? $PAGER"), "1 cat\n");
    assert_has(sh(&mut session, "read -r x </dev/tty"), "exited with code 1");
    let commit = "git init -q; git -c user.name=a -c user.email=a@b commit --allow-empty";
    assert_has(sh(&mut session, commit), "empty commit message");
}

#[test]
fn a_timeout_keeps_the_output_and_ends_everything() {
    let rig = Rig::new();
    let mut pulse = Pulse::new(&rig);
    let command = Pulse::after(&format!("echo so far; {STUBBORN}"));
    let output = rig.session(SANDBOXED).call("shell", json!({"command": command, "timeout": "1"}));
    assert_has(&output, "so far\n[The command timed out after 1 s.");
    pulse.wait_for_end();
}

#[test]
fn bad_arguments_are_refused_and_odd_ones_forgiven() {
    let rig = Rig::new();
    let mut session = rig.session(UNCONFINED);
    assert_has(sh(&mut session, " "), "empty");
    assert_has(sh(&mut session, "echo a\0b"), "NUL");
    assert_has(session.call("shell", json!({"command": "true", "timeout": -1})), "`timeout`");
    assert_eq!(session.call("shell", json!({"cmd": "echo a", "timeout": 1e18})), "a\n");
    assert_has(session.call("job", json!({"id": 0})), "no job 0");
}

#[test]
fn a_command_may_be_longer_than_an_argument() {
    let rig = Rig::new();
    let command = format!("wc -c >size <<END\n{}\nEND", "a".repeat(140_000));
    rig.model.say([calling(&command), Reply::text("Done."), Reply::text("Done.")]);
    rig.session(SANDBOXED).prompt("go");
    assert_eq!(rig.read("size").trim(), "140001");
}

#[test]
fn commands_get_no_model_keys_unless_the_user_passes_them() {
    let rig = Rig::new()
        .with_env("ANTHROPIC_API_KEY", "first-key")
        .with_env("OPENAI_API_KEY", "second-key")
        .with_env("GITHUB_TOKEN", "general");
    rig.write(".env", "DATABASE=real");
    let mut session = rig.session(&[UNCONFINED, &["--pass-env", "OPENAI_API_KEY"]].concat());
    sh(&mut session, "env >seen");
    let seen = rig.read("seen");
    assert_has(&seen, "OPENAI_API_KEY=second-key");
    assert_has(&seen, "GITHUB_TOKEN=general");
    assert!(!["first-key", KEY, "DATABASE"].iter().any(|secret| seen.contains(secret)), "{seen}");
}

#[test]
fn a_folder_that_was_replaced_or_removed_is_noticed() {
    for flags in [SANDBOXED, UNCONFINED] {
        let rig = Rig::new();
        let mut session = rig.session(flags);
        sh(&mut session, "touch old");
        std::fs::rename(&rig.cwd, rig.root.join("former")).unwrap();
        rig.write("new", "");
        assert_eq!(sh(&mut session, "touch newer; ls"), "new\nnewer\n");
        std::fs::remove_dir_all(&rig.cwd).unwrap();
        assert!(!sh(&mut session, "echo ran").contains("ran\n"));
    }
}

#[test]
fn a_client_that_shows_terminals_gets_the_output_live() {
    let rig = Rig::new().offering(json!({"_meta": {"terminal_output": true}}));
    let mut session = rig.session(SANDBOXED);
    let command = "printf '\\033[1mfirst\\n'; until [ -e go ]; do sleep 0.01; done; exit 4";
    rig.model.say([calling(command), Reply::text("Done.")]);
    let pending = session.begin("go");
    session.wait_for_update(|update| update["_meta"]["terminal_output"]["data"] == "first\n");
    rig.write("go", "");
    session.wait_for_update(|update| update["_meta"]["terminal_exit"]["exit_code"] == 4);
    assert_eq!(session.finish(pending).stop_reason(), "end_turn");
}

#[test]
fn debug_tells_of_the_sandbox_and_the_command_but_not_of_its_variables() {
    let rig = Rig::new().with_env("DATABASE_PASSWORD", "hunter2");
    rig.model.say([calling("exit 3"), Reply::text("Done.")]);
    let log = rig.run(&[SANDBOXED, &["--debug", "-p", "go"]].concat()).stderr;
    for part in ["sandbox ready", "command started", "Workspace", "command exited with code 3"] {
        assert_has(&log, part);
    }
    assert!(!log.contains("hunter2"), "{log}");
}
