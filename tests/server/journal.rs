//! What is stored, and what survives.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;

use super::*;

fn stored(rig: &Rig, prompts: &[&str]) -> String {
    let mut session = rig.session(&[]);
    for prompt in prompts {
        session.converse(prompt, [Reply::text(format!("re {prompt}. "))]);
    }
    session.client.hang_up();
    session.id
}

fn try_load(rig: &Rig, id: &str) -> Result<Session, Value> {
    Session::open(rig, rig.client(&[]), "session/load", json!({"sessionId": id}))
}

#[test]
fn load_replays_the_same_cards_before_it_replies_and_resume_replays_nothing() {
    let rig = Rig::new();
    let mut session = rig.session(&[]);
    let live = session.converse(
        "make it",
        [write("a.txt", "new\n").thinking("Hm."), shell("cat a.txt"), Reply::text("Made.")],
    );
    session.client.hang_up();

    let mut loaded = rig.load(&session.id, &[]);
    let replay = loaded.everything();
    assert_eq!(replay.updates("tool_call"), live.updates("tool_call"));
    assert_eq!(
        ["user_message_chunk", "agent_thought_chunk"].map(|kind| replay.chunks(kind)),
        ["make it", "Hm."]
    );
    assert_eq!(replay.text(), "Made.");
    assert_has(replay.updates("tool_call_update")[1].to_string(), "new");
    loaded.client.hang_up();

    let resumed =
        Session::open(&rig, rig.client(&[]), "session/resume", json!({"sessionId": session.id}))
            .unwrap();
    assert!(resumed.everything().sent("session/update").is_empty());
}

#[test]
fn a_replay_keeps_messages_apart_and_then_gives_the_usage() {
    let rig = Rig::new();
    let mut session = rig.session(&[]);
    rig.model.say([Reply::error(400, "no")]);
    session.prompt("one").error();
    session.converse("two", [Reply::text("ok").usage(5_000, 7)]);
    session.client.hang_up();

    let mut loaded = rig.load(&session.id, &[]);
    let replay = loaded.everything();
    assert_eq!(replay.chunks("user_message_chunk"), "one\n\ntwo");
    let said = replay.updates("user_message_chunk");
    assert_ne!(said[0]["messageId"], said[2]["messageId"]);
    assert_eq!(loaded.wait_for_update(|it| it["sessionUpdate"] == "usage_update")["used"], 5_007);
}

#[test]
fn after_a_kill_the_half_streamed_reply_is_still_there() {
    let rig = Rig::new();
    let mut session = rig.session(&[]);
    rig.model.say([Reply::chunks(["So far ", "so good"]).stalling()]);
    session.begin("go");
    session.wait_for_update(|update| is_chunk(update) && update.to_string().contains("so good"));
    session.client.kill();
    for _ in 0..2 {
        let mut loaded = rig.load(&session.id, &[]);
        assert!(loaded.everything().text().starts_with("So far so good"));
        loaded.converse("again", [Reply::text("ok")]);
    }
    assert_eq!(rig.model.last_request().texts("assistant"), ["So far so good", "ok"]);
}

#[test]
fn after_a_kill_a_running_commands_output_is_still_there() {
    let rig = Rig::new().offering(json!({"_meta": {"terminal_output": true}}));
    let mut session = rig.session(&["--approval", "auto"]);
    rig.model.say([shell("echo step $((6 * 7)); sleep 600")]);
    session.begin("go");
    session.wait_for_update(|update| update.to_string().contains("step 42"));
    session.client.kill();
    for _ in 0..2 {
        let mut loaded = rig.load(&session.id, &[]);
        assert_has(loaded.everything().updates("tool_call_update")[0].to_string(), "step 42");
        loaded.converse("again", [Reply::text("ok")]);
    }
    assert_has(&rig.model.last_request().tool_results()[0], "step 42\nThe call was interrupted");
}

#[test]
fn damage_is_reported_and_every_good_record_is_kept() {
    let rig = Rig::new();
    let id = stored(&rig, &["one", "two", "three"]);
    let journal = fs::read_to_string(rig.journal(&id)).unwrap();
    let mut lines: Vec<Vec<u8>> = journal.split_inclusive('\n').map(Into::into).collect();
    let at = |text: &str| journal.lines().position(|line| line.contains(text)).unwrap();
    lines[at(r#"{"text":"three"}"#)].splice(0..0, [0; 300]);
    lines[at(r#"{"text":"two"}"#)] = b"{\"id\": not json\n".into();
    lines.push([br#"{"id":99,"event":{"notice":""#, &"語".as_bytes()[..2]].concat());
    fs::write(rig.journal(&id), lines.concat()).unwrap();

    let mut session = rig.load(&id, &[]);
    assert_has(
        session.converse("four", [Reply::text("re four. ")]).text(),
        "Skipped 2 damaged lines",
    );
    session.client.hang_up();
    let replay = rig.load(&id, &[]).everything();
    assert_eq!(replay.chunks("user_message_chunk"), "onethreefour");
    assert_eq!(replay.text(), "re one. re two. re three. re four. ");
}

#[test]
fn a_second_writer_is_told_until_the_first_dies() {
    let rig = Rig::new();
    let id = stored(&rig, &["one"]);
    let mut first = rig.load(&id, &[]);
    assert_has(try_load(&rig, &id).err().unwrap().to_string(), "open in another kit process");
    assert_eq!(rig.run(&["sessions", "delete", &id]).code, Some(1));
    first.client.kill();
    assert!(try_load(&rig, &id).is_ok());
}

#[test]
fn a_newer_format_is_refused_untouched() {
    let rig = Rig::new();
    let future = "{\"version\":2}\nwho knows";
    rig.write(rig.journal("future"), future);
    assert_has(try_load(&rig, "future").err().unwrap().to_string(), "update kit");
    assert_eq!(rig.read(rig.journal("future")), future);
}

#[test]
fn damage_that_leaves_valid_json_spoils_no_later_turn() {
    let rig = Rig::new();
    let call = json!({"content": {"call": {"id": "a", "name": "read", "arguments": 1}}});
    let reply = json!({"reply": {"message": {"model": "", "blocks": [call]}, "usage": {}}});
    for (number, event) in [(u32::MAX, json!({"plan": []})), (99, reply)] {
        let id = stored(&rig, &["one"]);
        let line = json!({"id": number, "parent": 0, "event": event});
        rig.write(rig.journal(&id), format!("{}{line}\n", rig.read(rig.journal(&id))));
        let mut session = rig.load(&id, &[]);
        assert_has(session.converse("two", [Reply::text("ok")]).text(), "1 damaged line");
        session.client.hang_up();
        assert_eq!(rig.load(&id, &[]).everything().chunks("user_message_chunk"), "onetwo");
    }
}

#[test]
fn format_1_keeps_opening() {
    let rig = Rig::new();
    rig.write(rig.journal("old"), include_str!("format-1.jsonl"));
    let mut session = rig.load("old", &[]);
    let replay = session.everything();
    assert_eq!(replay.chunks("user_message_chunk"), "/greet Annshorter/usagenext");
    assert_eq!(replay.updates("tool_call")[0]["content"][0]["newText"], "Hello\n");
    assert!(!replay.text().contains("damaged") && replay.text().ends_with("Cut of"));
    session.converse("go on", [Reply::text("ok")]);
    assert!(rig.model.last_request().mentions("Ann was greeted."));
}

#[test]
fn a_full_disk_is_an_error_and_nothing_is_shown_unwritten() {
    let rig = Rig::new();
    let mut command = rig.command(&["acp"]);
    let cap_files = || {
        let limit = libc::rlimit { rlim_cur: 20_000, rlim_max: 20_000 };
        // SAFETY: both calls are async-signal-safe, and `limit` outlives them.
        unsafe {
            (
                libc::signal(libc::SIGXFSZ, libc::SIG_IGN),
                libc::setrlimit(libc::RLIMIT_FSIZE, &limit),
            )
        };
        Ok(())
    };
    // SAFETY: the closure allocates nothing.
    let client = Client::spawn(unsafe { command.pre_exec(cap_files) }).unwrap();
    let mut session = Session::open(&rig, client, "session/new", json!({})).unwrap();
    rig.model.say([Reply::text("x".repeat(30_000))]);
    let turn = session.prompt("write a lot");
    assert_has(turn.error(), "cannot save the session");
    assert_eq!(turn.text(), "");
    session.converse("then a little", [Reply::text("A little.")]);
    session.client.hang_up();
    assert_eq!(rig.load(&session.id, &[]).everything().text(), "A little.");
}

#[test]
fn journals_are_private_and_hold_no_key() {
    let rig = Rig::new();
    let mut session = rig.session(&[]);
    let (start, end) = KEY.split_at(15);

    session.converse(&format!("{} {KEY}", "long ".repeat(7)), [Reply::chunks([start, end])]);
    let id = session.id;
    for path in [rig.journal(&id), rig.journal(&id).with_extension("title")] {
        assert_eq!(fs::metadata(&path).unwrap().permissions().mode() & 0o077, 0);
        assert!(!rig.read(path).contains(KEY.get(..20).unwrap()));
    }
}

#[test]
fn output_that_pauses_in_a_key_is_stored_without_it() {
    let rig = Rig::new().offering(json!({"_meta": {"terminal_output": true}}));
    let most = KEY.split_at(KEY.len() - 2).0;
    rig.write("key", format!("found {most}"));
    let mut session = rig.session(&["--approval", "auto"]);
    rig.model.say([shell("cat key; sleep 600")]);
    session.begin("go");
    session.wait_for_update(|update| update.to_string().contains(most));
    assert_has(rig.read(rig.journal(&session.id)), r#""text":"found …""#);
}

#[test]
fn stored_sessions_can_be_listed_searched_and_deleted() {
    let rig = Rig::new();
    let (cats, dogs) = (stored(&rig, &["cats", "the Siamese kind"]), stored(&rig, &["dogs"]));
    assert_eq!(rig.run(&["sessions"]).stdout.lines().count(), 2);
    let found = rig.run(&["sessions", "search", "siamese"]).stdout;
    assert!(
        found.contains(&cats) && found.contains("the Siamese kind") && !found.contains(&dogs),
        "{found}"
    );
    assert_eq!(rig.run(&["sessions", "delete", &cats]).code, Some(0));
    assert!(!rig.journal(&cats).exists() && rig.journal(&dogs).exists());
}
