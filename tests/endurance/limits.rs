//! Input past each limit, given to a kit that has less memory than the input would fill.

use std::fs::File;
use std::io::Write;
use std::os::unix::process::CommandExt;
use std::time::Instant;

use flate2::write::GzEncoder;
use nix::sys::resource::{Resource, setrlimit};

use super::process::{Footprint, renew, start};
use super::scale::size;
use super::{UNCONFINED, site};
use crate::support::*;

const MEMORY_CAP: u64 = 256 << 20;
/// Processor time means the same on a busy machine.
const SECONDS_CAP: u64 = 20;
const DEEP: usize = 100_000;

/// `attempt` returns what kit said, which must hold `expected`. kit must still work afterwards.
#[track_caller]
fn under_cap(what: &str, expected: &str, attempt: impl FnOnce(&Rig, &mut Session) -> String) {
    let rig = Rig::new();
    let mut command = rig.command(&["acp"]);
    let cap = || {
        setrlimit(Resource::RLIMIT_DATA, MEMORY_CAP, MEMORY_CAP)?;
        Ok(setrlimit(Resource::RLIMIT_CPU, SECONDS_CAP, SECONDS_CAP)?)
    };
    // SAFETY: the closure makes two system calls and allocates nothing.
    let mut session = start(&rig, unsafe { command.args(UNCONFINED).pre_exec(cap) });
    let began = Instant::now();
    let said = attempt(&rig, &mut session);
    let (took, peak) = (began.elapsed(), Footprint::of(&session.client).peak >> 10);
    println!("limit, {what}: {took:.0?}, {peak} MB at the peak");
    assert_has(said, expected);
    session.converse("still there?", [Reply::text("Yes.")]);
}

/// A file of 64 GiB, nearly all of which is a hole.
fn huge(rig: &Rig, name: &str, start: &str) {
    let file = File::options().append(true).open(rig.write(name, start)).unwrap();
    file.set_len(64 << 30).unwrap();
}

/// An object whose one key holds lists within lists.
fn nested(key: &str, depth: usize) -> String {
    format!(r#"{{"{key}":{}{}}}"#, "[".repeat(depth), "]".repeat(depth))
}

fn next_error(session: &mut Session) -> String {
    session.client.wait_for(|frame| frame.get("error").is_some()).to_string()
}

fn refusal_of_config(rig: &Rig, session: &mut Session, name: &str) -> String {
    let params = json!({"cwd": rig.cwd, "mcpServers": []});
    let refusal = session.client.request("session/new", params).unwrap_err().to_string();
    std::fs::remove_file(rig.path(name)).unwrap();
    refusal
}

fn first_notices(rig: &Rig, session: &mut Session) -> String {
    renew(rig, session, &json!([])).unwrap();
    session.converse("hi", [Reply::text("Hello.")]).text()
}

#[test]
fn a_frame_is_at_most_64_mib() {
    under_cap("a frame", "64 MiB", |_, session| {
        let mebibyte = vec![b'x'; 1 << 20];
        (0..size(65, 1024)).for_each(|_| session.client.write_raw(&mebibyte));
        session.client.write_raw(b"\n");
        next_error(session)
    });
}

#[test]
fn a_frame_nests_at_most_128_levels() {
    under_cap("a nested frame", "128 levels", |_, session| {
        let params = nested("_meta", DEEP);
        let frame =
            format!(r#"{{"jsonrpc":"2.0","id":99,"method":"session/list","params":{params}}}"#);
        session.client.write_raw((frame + "\n").as_bytes());
        next_error(session)
    });
}

#[test]
fn arguments_that_nest_too_deeply_are_refused() {
    under_cap("nested arguments", " levels", |rig, session| {
        let arguments = nested("path", DEEP);
        let call = Reply::default().and_raw_call("read", &arguments).usage(10, 10);
        session.converse("go on", [call, Reply::text("Done.")]);
        rig.model.last_request().tool_results().concat()
    });
}

#[test]
fn no_depth_of_arguments_costs_the_reply_its_place_in_the_journal() {
    let rig = Rig::new();
    let mut session = rig.session(&[]);
    for depth in (90..135).step_by(size(4, 1)) {
        let call = Reply::text(format!("{depth} ")).and_raw_call("read", &nested("path", depth));
        session.converse("go on", [call, Reply::text("Done. ")]);
    }
    session.client.hang_up();
    assert_eq!(rig.load(&session.id, &[]).everything().text(), session.everything().text());
}

#[test]
fn a_config_that_nests_too_deeply_is_refused() {
    let block = "- ".repeat(DEEP);
    let files = [
        ("~/.kit.json", nested("keys", DEEP), "128 levels"),
        ("~/.kit.yml", nested("keys", DEEP), "64 levels"),
        ("~/.kit.yaml", format!("keys:\n{block}a"), "64 levels"),
    ];
    for (name, content, limit) in files {
        under_cap(&format!("a nested {name}"), limit, |rig, session| {
            rig.write(name, content);
            refusal_of_config(rig, session, name)
        });
    }
}

#[test]
fn aliases_cannot_blow_a_config_up() {
    under_cap("a config of aliases", ".kit.yml", |rig, session| {
        let level = |n: usize| format!("a{n}: &a{n} [{}]\n", format!("*a{},", n - 1).repeat(9));
        rig.write(
            "~/.kit.yml",
            format!("a0: &a0 word\n{}", (1..30).map(level).collect::<String>()),
        );
        let before = Footprint::of(&session.client).peak;
        let refusal = refusal_of_config(rig, session, "~/.kit.yml");
        assert!(Footprint::of(&session.client).peak - before < 50 << 10);
        refusal
    });
}

#[test]
fn a_config_is_at_most_1_mib() {
    under_cap("a config", "1 MiB", |rig, session| {
        huge(rig, "~/.kit.yml", "model: custom/a\n");
        refusal_of_config(rig, session, "~/.kit.yml")
    });
}

#[test]
fn a_skill_or_template_is_at_most_1_mib() {
    for name in ["~/.agents/skills/big/SKILL.md", "~/.kit/prompts/big.md"] {
        under_cap(name, "1 MiB", |rig, session| {
            huge(rig, name, "---\ndescription: Big\n---\n");
            first_notices(rig, session)
        });
    }
}

#[test]
fn a_changed_file_is_at_most_16_mib() {
    under_cap("an edited file", "16 MiB", |rig, session| {
        huge(rig, "big.txt", &"a line\n".repeat(5000));
        session.call("edit", json!({"path": "big.txt", "old_text": "a", "new_text": "b"}))
    });
    under_cap("an edit that multiplies", "16 MiB", |rig, session| {
        rig.write("a.txt", "a\n".repeat(100_000));
        let edit = json!({"old_text": "a", "new_text": "b".repeat(20_000), "replace_all": true});
        session.call("edit", json!({"path": "a.txt", "edits": [edit]}))
    });
}

#[test]
fn a_fetched_page_is_at_most_16_mib() {
    let endless = site(|stream| {
        stream.write_all(b"HTTP/1.1 200 OK\r\n\r\n")?;
        loop {
            stream.write_all(&[b'x'; 1 << 16])?;
        }
    });
    under_cap("an endless page", "16 MiB", |_, session| {
        session.call("fetch", json!({"url": endless}))
    });

    let mut packer = GzEncoder::new(Vec::new(), flate2::Compression::fast());
    (0..size(17, 300)).for_each(|_| packer.write_all(&vec![b'x'; 1 << 20]).unwrap());
    let response =
        [&b"HTTP/1.1 200 OK\r\ncontent-encoding: gzip\r\n\r\n"[..], &packer.finish().unwrap()]
            .concat();
    let packed = site(move |stream| stream.write_all(&response));
    under_cap("a packed page", "16 MiB", |_, session| {
        session.call("fetch", json!({"url": packed}))
    });
}

#[test]
fn a_result_shows_the_model_at_most_50_kb() {
    let flood = format!("yes | head -c {}; echo the end", size(1_000_000, 2_000_000_000));
    let cases = [
        ("read", json!({"path": "big.txt"}), "offset"),
        ("grep", json!({"pattern": "line", "path": "big.txt"}), "a line"),
        ("shell", json!({"command": flood}), "the end"),
    ];
    for (tool, arguments, expected) in cases {
        under_cap(&format!("a huge result of {tool}"), expected, |rig, session| {
            huge(rig, "big.txt", &"a line\n".repeat(100_000));
            let result = session.call(tool, arguments);
            assert!(result.len() <= 50_000);
            result
        });
    }
}
