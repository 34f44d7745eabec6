use std::os::unix::fs::PermissionsExt;

use super::web::{Answer, Web};
use super::{fail, isolated, succeed};
use crate::support::{Rig, Session, assert_has, eventually, json};

/// Puts on the PATH a `llama-server` that records how it was started, then runs `script`.
fn with_llama_server(script: &str) -> Rig {
    let rig = Rig::without_model();
    let record = r#"echo $$ >> ~/pids; env > ~/env; echo "$@" > ~/draft; mv ~/draft ~/arguments"#;
    let program = rig.write("~/bin/llama-server", format!("#!/bin/sh\n{record}\n{script}\n"));
    std::fs::set_permissions(&program, PermissionsExt::from_mode(0o755)).unwrap();
    let path = format!("{}:/usr/bin:/bin", rig.path("~/bin").display());
    rig.with_env("PATH", &path)
}

/// Answers in the script's place, on the port that it was given.
fn become_ready(rig: &Rig) -> Web {
    eventually("llama-server starts", || rig.path("~/arguments").exists());
    let port = rig.read("~/arguments").split_whitespace().last().unwrap().parse().unwrap();
    Web::at_port(port, |visit| match visit.path.as_str() {
        "/health" => Answer::json(200, json!({})),
        _ => Answer::hello(visit),
    })
}

fn has_ended(rig: &Rig) -> bool {
    let pid = nix::unistd::Pid::from_raw(rig.read("~/pids").trim().parse().unwrap());
    nix::sys::signal::kill(pid, None).is_err()
}

#[test]
fn one_server_downloads_serves_every_session_and_ends_with_kit() {
    isolated(|| {
        let rig = with_llama_server("exec sleep 600").with_env("OPENAI_API_KEY", "a-model-key");
        rig.write("~/.cache/huggingface/hub/models--acme--tiny/blobs/1.downloadInProgress", "x");
        let mut first = rig.session(&["--local=acme/tiny:Q4_0"]);
        let pending = first.begin("hi");
        first.wait_for_update(|update| update.to_string().contains("Downloading"));
        let server = become_ready(&rig);
        assert_has(first.finish(pending).text(), "Hello");
        assert_has(rig.read("~/arguments"), "--hf-repo acme/tiny:Q4_0 --jinja --host 127.0.0.1");
        assert_has(rig.read("~/env"), &format!("LLAMA_API_KEY={}", server.asked().key().unwrap()));
        assert!(!rig.read("~/env").contains("a-model-key"));

        let mut second = Session::open(&rig, first.client, "session/new", json!({})).unwrap();
        assert_eq!(second.prompt("hi").text(), "Hello");
        assert_eq!(rig.read("~/pids").lines().count(), 1);
        second.client.kill();
        eventually("llama-server ends", || has_ended(&rig));
    });
}

#[test]
fn a_file_is_served_for_the_length_of_a_run() {
    let rig = with_llama_server("exec sleep 600");
    let file = rig.write("my model.gguf", "GGUF");
    std::thread::scope(|scope| {
        scope.spawn(|| become_ready(&rig));
        assert_eq!(succeed(&rig, &["--local=my model.gguf", "-p", "hi"]).stdout.trim(), "Hello");
    });
    assert_has(rig.read("~/arguments"), &format!("--model {}", file.display()));
    eventually("llama-server ends", || has_ended(&rig));
}

#[test]
fn cancelling_the_prompt_ends_a_download() {
    isolated(|| {
        let rig = with_llama_server("exec sleep 600");
        let mut session = rig.session(&["--local"]);
        let pending = session.begin("hi");
        eventually("llama-server starts", || rig.path("~/arguments").exists());
        assert_has(rig.read("~/arguments"), "-GGUF");
        session.cancel();
        assert_eq!(session.finish(pending).stop_reason(), "cancelled");
        eventually("llama-server ends", || has_ended(&rig));
    });
}

#[test]
fn a_server_that_cannot_start_is_explained() {
    let rig = with_llama_server("echo 'out of memory' >&2; exit 1");
    assert_has(fail(&rig, &["--local", "-p", "hi"]), "out of memory");
    assert_has(fail(&rig, &["--local=missing.gguf", "-p", "hi"]), "no model file");
    assert_has(fail(&rig, &["--local=qwen", "-p", "hi"]), "OWNER/NAME");
    let rig = rig.with_env("PATH", "/nonexistent");
    assert_has(fail(&rig, &["--local", "-p", "hi"]), "brew install llama.cpp");
}
