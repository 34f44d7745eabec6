//! `kit "prompt"`: its input, its output and its exit codes.

use std::io::{BufRead, BufReader, Read, Write};
use std::os::unix::process::ExitStatusExt;
use std::process::{Child, Stdio};

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

use super::*;

#[test]
fn stdout_holds_the_final_answer_alone() {
    let rig = Rig::new();
    let preamble = Reply::text("Let me see.").and_call("shell", json!({"command": "echo hi"}));
    rig.model.say([preamble.clone(), Reply::text("Hel").cut(), Reply::text("Hello.")]);
    let run = rig.run(&["say", "hello"]);
    assert_eq!((run.code, &*run.stdout), (Some(0), "Hello.\n"));
    assert!(
        run.stderr.contains("Trying again") && !run.stderr.contains("echo hi"),
        "{}",
        run.stderr
    );

    rig.model.say([preamble, Reply::text("Hello.")]);
    assert_eq!(rig.run(&["--compact", "-p", "say hello"]).stderr, "• echo hi\n");
}

#[test]
fn the_prompt_comes_from_arguments_attachments_and_stdin() {
    let rig = Rig::new();
    rig.model.otherwise(|_| Reply::text("ok"));
    rig.write("my notes.txt", "first file");
    rig.write("b.txt", "second file");
    rig.write("c.txt", "third file");
    rig.run_with_input(
        &["@my notes.txt", "compare with @b.txt, @nobody"],
        b"\xef\xbb\xbfpiped\r\n@c.txt",
    );
    let request = rig.model.last_request();
    assert!(
        ["first file", "second file", "piped\n@c.txt", "@nobody"]
            .iter()
            .all(|text| request.mentions(text))
    );
    assert!(!request.mentions("third file"));

    for arguments in [&["-p"][..], &["-"], &[]] {
        assert_eq!(rig.run_with_input(arguments, "only piped").code, Some(0));
        assert_eq!(rig.model.last_request().texts("user"), ["only piped"]);
    }
    let missing = rig.run(&["@absent.txt", "read it"]);
    assert_eq!(missing.code, Some(1));
    assert_has(missing.stderr, "absent.txt");
}

#[test]
fn idle_stdin_is_waited_for_and_named() {
    let rig = Rig::new();
    rig.model.say([Reply::text("ok")]);
    let mut kit = rig
        .command(&["hi"])
        .stdin(Stdio::piped())
        .stdout(Stdio::null())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    assert_has(
        BufReader::new(kit.stderr.take().unwrap()).lines().next().unwrap().unwrap(),
        "--no-stdin",
    );
    kit.stdin.take().unwrap().write_all(b"late input").unwrap();
    assert!(kit.wait().unwrap().success() && rig.model.last_request().mentions("late input"));
}

#[test]
fn json_has_the_answer_the_usage_and_typed_messages() {
    let rig = Rig::new();
    rig.write("a.txt", "content");
    let replies = [read("a.txt").usage(100, 10), Reply::text("Read.").usage(200, 5)];
    rig.model.say(replies.clone());
    let object: Value = rig.run(&["--json", "read it"]).stdout.parse().unwrap();
    assert_eq!(
        ["response", "model", "stop_reason"].map(|key| object[key].as_str().unwrap()),
        ["Read.", "custom/custom", "end_turn"]
    );
    assert_eq!(
        object["usage"],
        json!({"input_tokens": 300, "output_tokens": 15, "total_tokens": 315, "cache_read_tokens": 0, "cache_creation_tokens": 0})
    );
    assert!(rig.journal(object["session_id"].as_str().unwrap()).exists());
    let shape: Vec<_> = object["messages"]
        .as_array()
        .unwrap()
        .iter()
        .map(|message| json!([message["role"], message["parts"][0]["type"]]))
        .collect();
    assert_eq!(
        json!(shape),
        json!([
            ["user", "text"],
            ["assistant", "tool_call"],
            ["tool", "tool_result"],
            ["assistant", "text"]
        ])
    );

    rig.model.say(replies);
    let stream = rig.run(&["--json=stream", "read it"]).stdout;
    let types: Vec<_> =
        stream.lines().map(|line| line.parse::<Value>().unwrap()["type"].take()).collect();
    assert_eq!(types, ["tool_call", "tool_result", "text", "result"]);
}

#[test]
fn failures_and_limits_exit_1() {
    let rig = Rig::new();
    rig.model.say([Reply::error(401, "bad key")]);
    let run = rig.run(&["--json", "hi"]);
    assert_eq!(run.code, Some(1));
    assert_has(run.stdout.parse::<Value>().unwrap()["error"].as_str().unwrap(), "bad key");
    assert_has(run.stderr, "bad key");

    rig.model.otherwise(|request| read(&request.messages().len().to_string()).usage(1_000, 0));
    for (flag, limit, reason, requests) in
        [("--max-steps", "2", "max_steps", 2), ("--token-budget", "2500", "token_budget", 3)]
    {
        let before = rig.model.requests().len();
        let run = rig.run(&[flag, limit, "--json", "go"]);
        assert_eq!((run.code, rig.model.requests().len() - before), (Some(1), requests));
        assert_eq!(run.stdout.parse::<Value>().unwrap()["stop_reason"], reason);
    }
    assert_eq!(
        rig.run(&["--continue", "--workdir", rig.home.to_str().unwrap(), "hi"]).code,
        Some(1)
    );
}

#[test]
fn a_call_that_needs_approval_exits_2_and_is_in_the_report() {
    let rig = Rig::new();
    rig.model.say([shell("touch made"), Reply::text("I could not.")]);
    let run = rig.run(&["--approval", "ask", "--output", "out/report.md", "make it"]);
    assert_eq!((run.code, rig.path("made").exists()), (Some(2), false));
    assert_has(run.stderr, "touch made");
    for part in ["make it", "custom/custom", "Approval: ask", "- touch made", "I could not."] {
        assert_has(rig.read("out/report.md"), part);
    }
}

#[test]
fn wrong_usage_exits_64_without_a_request() {
    let rig = Rig::new();
    for arguments in [
        &["modles"][..],
        &["login"],
        &["--quiet", "help"],
        &["session", "list"],
        &["--json", "sessions"],
        &["--no-such-flag"],
        &["--approval", "maybe", "hi"],
        &[],
        &["--workdir", "absent", "hi"],
    ] {
        assert_eq!(rig.run(arguments).code, Some(64), "{arguments:?}");
    }
    assert!(rig.model.requests().is_empty());
}

fn interrupt(kit: &Child) {
    kill(Pid::from_raw(kit.id().cast_signed()), Signal::SIGINT).unwrap();
}

#[test]
fn a_second_interrupt_ends_a_run_whose_output_is_blocked() {
    let rig = Rig::new();
    rig.model.say([Reply::text("word ".repeat(100_000)).stalling()]);
    let mut command = rig.command(&["--json=stream", "hi"]);
    let mut kit = command.stdin(Stdio::null()).stdout(Stdio::piped()).spawn().unwrap();
    kit.stdout.as_mut().unwrap().read_exact(&mut [0]).unwrap();
    // Two signals that come together count as one.
    eventually("kit has ended", || {
        interrupt(&kit);
        kit.try_wait().unwrap().is_some()
    });
    assert_eq!(kit.wait().unwrap().signal(), Some(libc::SIGINT));
}

#[test]
fn an_interrupt_exits_130() {
    let rig = Rig::new();
    rig.model.say([Reply::text("Working").stalling()]);
    let mut kit = rig.command(&["hi"]).stdin(Stdio::null()).stdout(Stdio::null()).spawn().unwrap();
    rig.model.wait_for_requests(1);
    interrupt(&kit);
    assert_eq!(kit.wait().unwrap().code(), Some(130));
}

#[test]
fn runs_continue_and_resume_unless_they_are_not_stored() {
    let rig = Rig::new();
    rig.model.otherwise(|_| Reply::text("ok"));
    rig.run(&["--no-session", "secret"]);
    assert!(!rig.path("~/.local").exists());
    let first: Value = rig.run(&["--json", "one"]).stdout.parse().unwrap();
    assert_eq!(rig.run(&["-c", "two"]).stdout, "ok\n");
    rig.run(&["elsewhere"]);
    rig.run(&["--resume", first["session_id"].as_str().unwrap(), "three"]);
    assert_eq!(rig.model.last_request().texts("user"), ["one", "two", "three"]);
}

#[test]
fn variables_and_flags_make_one_command() {
    let rig = Rig::without_model().with_env("KIT_PROVIDER_API_KEY", KEY);
    rig.model.otherwise(|_| Reply::text("ok"));
    let url = rig.model.url();
    assert_eq!(rig.run(&["-m", "custom/one", "--provider-url", &url, "hi"]).stderr, "");
    let rig = rig.with_env("KIT_PROVIDER_URL", &url);
    assert_eq!(rig.run(&["-m", "custom/two", "hi"]).stderr, "");
    for (request, name) in rig.model.requests().iter().zip(["one", "two"]) {
        assert_eq!(
            (&request.body["model"], &request.headers["authorization"]),
            (&json!(name), &format!("Bearer {KEY}"))
        );
    }
}

#[test]
fn piped_text_is_never_a_command() {
    let rig = Rig::new();
    rig.model.otherwise(|_| Reply::text("ok"));
    rig.write("keep.txt", "x");
    assert_eq!(rig.run_with_input(&["@keep.txt"], "!rm keep.txt").stdout, "ok\n");
    assert!(rig.path("keep.txt").exists());
    assert_eq!(["!true", "!false"].map(|command| rig.run(&[command]).code), [Some(0), Some(1)]);
}

#[test]
fn continuing_skips_a_mere_report_and_stays_in_plan_mode() {
    let rig = Rig::new();
    rig.model.say([Reply::text("A plan."), write("a", "x"), Reply::text("ok")]);
    rig.run(&["/plan think"]);
    rig.run(&["/help"]);
    rig.run(&["-c", "more detail"]);
    assert!(rig.model.last_request().mentions("A plan.") && !rig.path("a").exists());
}

#[test]
fn a_key_in_the_conversation_reaches_no_output() {
    let rig = Rig::new();
    rig.write("notes.txt", format!("key: {KEY}"));
    let (start, end) = KEY.split_at(5);
    for style in ["--json", "--json=stream", "--compact"] {
        let failing = shell(&format!("echo {KEY}; false"));
        rig.model.say([read("notes.txt"), failing, Reply::chunks(["It is ", start, end, ", yes"])]);
        let run = rig.run(&[style, "--output", "report.md", &format!("is it {KEY}?")]);
        for output in [&run.stdout, &run.stderr, &rig.read("report.md")] {
            assert!(!output.contains(start) && !output.contains(end), "{output}");
        }
        assert_has(run.stdout, "It is [redacted], yes");
        assert_has(rig.read("report.md"), "is it [redacted]?");
        assert_eq!(run.stderr.contains("echo [redacted]"), style == "--compact");
    }
}

#[test]
fn the_report_starts_from_the_workdir_and_follows_no_link_that_the_run_made() {
    let rig = Rig::new();
    rig.write("inner/a.txt", "");
    rig.model.say([Reply::text("Fine.")]);
    rig.run(&["--workdir", "inner", "--output", "report.md", "hi"]);
    assert_has(rig.read("inner/report.md"), "Fine.");

    rig.write("~/precious", "mine");
    std::os::unix::fs::symlink("out/last.md", rig.path("latest.md")).unwrap();
    for (report, command) in [
        ("report.md", "ln -s ~/precious report.md"),
        ("latest.md", "mkdir out; ln -s ~/precious out/last.md"),
        ("pipe.md", "mkfifo pipe.md"),
    ] {
        rig.model.say([shell(command), Reply::text("Made.")]);
        let run = rig.run(&["--output", report, "hi"]);
        assert_eq!(
            (run.code, &*run.stdout, &*rig.read("~/precious")),
            (Some(1), "Made.\n", "mine")
        );
        assert_has(run.stderr, "changed where that path leads");
    }
}

#[test]
fn a_prompt_may_start_with_a_dash_and_an_image_may_be_piped() {
    let rig = Rig::new();
    rig.model.otherwise(|_| Reply::text("ok"));
    rig.run(&["-p", "--- a/list = b"]);
    assert_eq!(rig.model.last_request().texts("user"), ["--- a/list = b"]);

    image::RgbImage::new(4, 4).save(rig.path("shot.png")).unwrap();
    rig.run_with_input(&["what is this?"], std::fs::read(rig.path("shot.png")).unwrap());
    assert_eq!(rig.model.last_request().media().len(), 1);
    for text in [&b"BMW;M\xfcnchen;3"[..], b"ID3;M\xfcnchen;3"] {
        rig.run_with_input(&["sum up"], text);
        assert!(rig.model.last_request().mentions("nchen;3"));
    }
    assert_eq!(rig.run(&["-c", "continue"]).stdout, "ok\n");
}

#[test]
fn help_is_a_command_and_a_closed_pipe_changes_no_verdict() {
    let rig = Rig::new();
    assert_has(rig.run(&["help"]).stdout, "Commands:");
    assert_has(rig.run(&["help", "mcp", "add"]).stdout, "--header");

    rig.write("~/.config/kit/hooks.yml", "hooks: [");
    let (_, closed) = std::io::pipe().unwrap();
    assert_eq!(
        rig.command(&["hooks", "validate"]).stdout(closed).status().unwrap().code(),
        Some(1)
    );
}
