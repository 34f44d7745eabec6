//! The connection itself, and the life of a session.

use super::*;

#[test]
fn an_unknown_version_gets_a_supported_one_and_string_ids_echo() {
    let rig = Rig::new();
    let mut client = Client::spawn(&mut rig.command(&["acp"])).unwrap();
    client.write_raw(br#"{"jsonrpc":"2.0","id":"first","method":"initialize","params":{"protocolVersion":65535}}"#);
    assert!(client.hang_up().success());
    assert_eq!(
        (&client.frames[0]["id"], &client.frames[0]["result"]["protocolVersion"]),
        (&json!("first"), &json!(1))
    );
}

#[test]
fn bad_lines_get_errors_and_the_connection_lives() {
    let rig = Rig::new();
    let mut session = rig.session(&[]);
    let oversized = [&vec![b'x'; (64 << 20) + 10][..], b"\n"].concat();
    let nested = format!("{}{}\n", "[".repeat(200), "]".repeat(200));
    let lines: [(&[u8], i64); 5] = [
        (b"{oops\n", -32700),
        (b"\xff\xfe\n", -32700),
        (b"[]\n", -32600),
        (nested.as_bytes(), -32700),
        (&oversized, -32600),
    ];
    for (line, code) in lines {
        session.client.frames.clear();
        session.client.write_raw(line);
        assert_eq!(
            session.client.wait_for(|frame| frame.get("error").is_some())["error"]["code"],
            code
        );
    }
    assert_eq!(session.converse("hi", [Reply::text("Still here.")]).text(), "Still here.");
}

#[test]
fn wrong_requests_get_the_right_codes() {
    let rig = Rig::new();
    let mut client = rig.client(&[]);
    let cases = [
        ("no/such", json!({}), -32601),
        ("_kit/nothing", json!({}), -32601),
        ("_kit/tree", json!({}), -32602),
        ("session/new", json!({"cwd": "relative", "mcpServers": []}), -32602),
        ("session/new", json!({"cwd": rig.path("absent"), "mcpServers": []}), -32602),
        ("session/prompt", json!({"sessionId": "nobody", "prompt": []}), -32002),
        ("session/load", json!({"sessionId": "../../x", "cwd": rig.cwd, "mcpServers": []}), -32002),
        ("session/list", json!({"cursor": "nonsense"}), -32602),
    ];
    for (method, params, code) in cases {
        assert_eq!(client.request(method, params).unwrap_err()["code"], code, "{method}");
    }
}

#[test]
fn half_an_emoji_in_a_prompt_is_replaced() {
    let rig = Rig::new();
    let mut session = rig.session(&[]);
    rig.model.say([Reply::text("ok")]);
    let params = format!(
        r#"{{"sessionId":"{}","prompt":[{{"type":"text","text":"a\ud83eb \\ud83e \ud83e\udd80"}}]}}"#,
        session.id
    );
    session.client.write_raw(
        format!(
            "{{\"jsonrpc\":\"2.0\",\"id\":99,\"method\":\"session/prompt\",\"params\":{params}}}\n"
        )
        .as_bytes(),
    );
    session.client.reply_to(99).unwrap();
    assert_eq!(rig.model.last_request().texts("user"), ["a\u{fffd}b \\ud83e 🦀"]);
}

#[test]
fn debug_logs_go_to_stderr_without_the_key() {
    let rig = Rig::new();
    rig.model.say([Reply::text("Hello.")]);
    let run = rig.run(&["--debug", "hi"]);
    assert_eq!(run.stdout, "Hello.\n");
    assert_has(&run.stderr, "session/prompt");
    assert!(!run.stderr.contains(KEY));
}

#[test]
fn sessions_keep_their_own_folders_and_run_side_by_side() {
    let rig = Rig::new();
    rig.write("name.txt", "first");
    let other = rig.write("../other/name.txt", "second").parent().unwrap().canonicalize().unwrap();
    let mut session = rig.session(&[]);
    rig.model.say([Reply::text("Thinking").stalling()]);
    let slow = session.begin("take your time");
    rig.model.wait_for_requests(1);

    let first = session.id.clone();
    let params = json!({"cwd": other, "additionalDirectories": [rig.cwd]});
    let mut session = Session::open(&rig, session.client, "session/new", params).unwrap();
    assert_has(session.call("read", json!({"path": "name.txt"})), "second");
    assert_has(rig.model.last_request().system(), rig.cwd.to_str().unwrap());
    session.id = first;
    session.cancel();
    assert_eq!(session.finish(slow).stop_reason(), "cancelled");
}

#[test]
fn listing_is_paged_newest_first_and_by_folder() {
    let rig = Rig::new();
    rig.model.otherwise(|_| Reply::text("ok"));
    let mut session = rig.session(&[]);
    let mut ids = Vec::new();
    for number in 0..55 {
        session.prompt(&format!("task {number}"));
        let age = std::time::Duration::from_secs((150 - number) * 86_400);
        std::fs::File::open(rig.journal(&session.id))
            .unwrap()
            .set_modified(std::time::SystemTime::now() - age)
            .unwrap();
        ids.insert(0, json!(session.id));
        session = Session::open(&rig, session.client, "session/new", json!({})).unwrap();
    }
    let mut client = rig.client(&[]);
    let first = client.request("session/list", json!({"cwd": rig.cwd})).unwrap();
    let second = client.request("session/list", json!({"cursor": first["nextCursor"]})).unwrap();
    let listed =
        [&first, &second].map(|page| page["sessions"].as_array().unwrap().clone()).concat();
    assert_eq!(listed.iter().map(|info| info["sessionId"].clone()).collect::<Vec<_>>(), ids);
    assert_eq!((&listed[0]["title"], &second["nextCursor"]), (&json!("task 54"), &Value::Null));
    assert_eq!(
        client.request("session/list", json!({"cwd": rig.home})).unwrap()["sessions"],
        json!([])
    );
}

#[test]
fn closing_cancels_the_turn_and_deleting_removes_every_file() {
    let rig = Rig::new();
    let mut session = rig.session(&[]);
    rig.model.say([write("a.txt", "x"), Reply::text("Working").stalling()]);
    let pending = session.begin("go");
    session.wait_for_update(is_chunk);
    session.request("session/close", json!({})).unwrap();
    assert_eq!(session.finish(pending).stop_reason(), "cancelled");
    assert!(session.prompt("again").reply.is_err());

    for _ in 0..2 {
        session.request("session/delete", json!({})).unwrap();
    }
    assert_eq!(std::fs::read_dir(rig.path("~/.local/share/kit/sessions")).unwrap().count(), 0);
}

#[test]
fn a_load_right_behind_a_close_finds_the_session_free() {
    let rig = Rig::new();
    let mut session = rig.session(&[]);
    for _ in 0..10 {
        session.converse("go", [Reply::text("ok")]);
        session.client.send("session/close", json!({"sessionId": session.id}));
        session.request("session/load", json!({"cwd": rig.cwd, "mcpServers": []})).unwrap();
    }
}

#[test]
fn prompts_carry_images_resources_and_links() {
    const DOT: &str = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg==";
    let rig = Rig::new();
    let uri = |name: &str, content: &str| format!("file://{}", rig.write(name, content).display());
    let mut session = rig.session(&[]);
    rig.model.say([Reply::text("Seen.")]);
    let pending = session.begin_with(json!([
        {"type": "text", "text": "look"},
        {"type": "image", "mimeType": "image/png", "data": DOT},
        {"type": "resource", "resource": {"uri": uri("a.txt", "saved"), "text": "unsaved words"}},
        {"type": "resource_link", "name": "b.txt", "uri": uri("b.txt", "linked words")},
        {"type": "resource_link", "name": ".env", "uri": uri(".env", "PASSWORD=hunter2")},
    ]));
    assert_has(session.finish(pending).text(), ".env was not attached");
    let request = rig.model.last_request();
    assert!(
        request.mentions("unsaved words")
            && request.mentions("linked words")
            && !request.mentions("hunter2")
    );
    assert_has(request.body.to_string(), "data:image/png;base64,");
}

#[test]
fn a_mention_stays_in_its_sentence_and_the_file_follows() {
    let rig = Rig::new();
    let uri = format!("file://{}", rig.write("src/a.py", "TODO").display());
    let mut session = rig.session(&[]);
    rig.model.say([Reply::text("Done.")]);
    let pending = session.begin_with(json!([
        {"type": "text", "text": "Finish "},
        {"type": "resource", "resource": {"uri": uri, "text": "TODO"}},
        {"type": "text", "text": " and test it"},
    ]));
    let turn = session.finish(pending);
    assert_eq!(turn.updates("session_info_update")[0]["title"], "Finish @src/a.py and test it");
    assert_eq!(
        rig.model.last_request().texts("user"),
        ["Finish @src/a.py and test it\n\nsrc/a.py:\n```\nTODO\n```"]
    );
}

#[test]
fn a_file_mentioned_in_a_command_is_one_argument() {
    let rig = Rig::new();
    let name = "a$(touch ran).txt";
    let uri = url::Url::from_file_path(rig.write(name, "its words")).unwrap();
    let mut session = rig.session(&[]);
    let pending = session.begin_with(json!([
        {"type": "text", "text": "!cp "},
        {"type": "resource_link", "name": name, "uri": uri},
        {"type": "text", "text": " copy"},
    ]));
    session.finish(pending);
    assert_eq!(rig.read("copy"), "its words");
    rig.run_with_input(&["!echo @copy"], "; touch ran");
    assert!(!rig.path("ran").exists());
}

#[test]
fn the_mode_switches_during_a_session_without_changing_the_prefix() {
    let rig = Rig::new();
    let mut session = rig.session(&[]);
    assert_eq!(session.converse("one", [write("a", "1"), Reply::text("ok")]).questions().len(), 1);
    session.request("session/set_mode", json!({"modeId": "auto_edit"})).unwrap();
    assert_eq!(session.converse("two", [write("b", "2"), Reply::text("ok")]).questions().len(), 0);
    let options = session.set_option("approval", "plan").unwrap();
    assert_eq!(options["configOptions"][0]["currentValue"], "plan");
    assert_eq!(session.set_option("approval", "reckless").unwrap_err()["code"], -32602);
    session.client.editor.answers.push_back("reject_once");
    session.converse("three", [Reply::text("A plan.")]);
    session.client.hang_up();
    rig.load(&session.id, &["--approval", "ask"]).converse("four", [Reply::text("ok")]);

    for pair in rig.model.requests().windows(2) {
        assert_eq!(pair[0].body["tools"], pair[1].body["tools"]);
        assert!(pair[1].messages().starts_with(pair[0].messages()), "{:#?}", pair[1].messages());
    }
    assert!(rig.model.last_request().mentions("Plan mode is off"));
}
