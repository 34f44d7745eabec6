//! Starting, stopping, crashing and upgrading.

use std::fs;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::process::Command;

use super::*;

/// Joins standard input and output to a socket.
const RELAY: &str = "
import os, select, socket, sys
far = socket.socket(socket.AF_UNIX)
far.connect(sys.argv[1])
while True:
    source = select.select([0, far.fileno()], [], [])[0][0]
    data = os.read(source, 4096) or sys.exit()
    os.write(1 if source else far.fileno(), data)
";

#[test]
fn there_is_one_daemon_on_private_sockets_until_it_is_stopped() {
    let machine = Machine::new();
    assert_eq!(machine.run(&["daemon", "status"]).code, Some(1));
    assert_eq!((machine.run(&["ls"]).code, machine.ls()), (Some(0), String::new()));
    let _client = machine.client(DAEMON);

    assert_eq!(machine.status("network"), "not listening");
    for (name, mode) in [("", 0o700), ("acp.sock", 0o600), ("control.sock", 0o600)] {
        let path = machine.path(format!("~/.local/share/kit/daemon/{name}"));
        assert_eq!(path.metadata().unwrap().mode() & 0o777, mode, "{name}");
    }
    assert_has(machine.run(&["daemon"]).stderr, "already running");
    assert_has(machine.run(&["daemon", "stop"]).stdout, "has stopped");
    assert_eq!(machine.run(&["daemon", "status"]).code, Some(1));
}

#[test]
#[cfg(target_os = "linux")]
fn a_data_folder_too_deep_for_a_socket_path_works() {
    let rig = Rig::new();
    let deep = rig.root.join("d".repeat(150));
    let machine = Machine(rig.with_env("XDG_DATA_HOME", deep.to_str().unwrap()));
    assert_eq!(machine.session(DAEMON).converse("hi", [Reply::text("Hello.")]).text(), "Hello.");
}

#[test]
fn clients_that_start_together_share_one_daemon() {
    let machine = Machine::new();
    let open = || machine.session(DAEMON);
    let _sessions =
        std::thread::scope(|s| [(); 4].map(|()| s.spawn(open)).map(|it| it.join().unwrap()));
    assert_eq!(machine.status("sessions"), "4");
}

#[test]
fn after_a_crash_a_session_loads_whole_and_goes_on() {
    let machine = Machine::new();
    let (mut before, _gate) = machine.mid_reply(machine.session(DAEMON), "So far");
    machine.crash();
    before.client.hang_up();

    let mut after = machine.load(&before.id, DAEMON);
    assert_eq!(after.everything().chunks("user_message_chunk"), "take your time");
    assert_eq!(after.everything().text(), "So far");
    after.converse("and now?", [Reply::text("Done.")]);
    assert!(machine.model.last_request().mentions("So far"));
}

#[test]
fn the_list_and_its_numbers_outlast_a_stop_and_a_crash() {
    let machine = Machine::new();
    machine.model.otherwise(|_| Reply::text("Done."));
    let begin = |prompt| machine.run(&["--bg", prompt]).stdout.trim().to_owned();
    let listed = |number, id: &str| format!("{number}  {id}  idle             detached");
    let (first, second) = (begin("first task"), begin("second task"));
    machine.run(&["daemon", "stop"]);
    assert_has(machine.ls(), &listed(2, &second));

    machine.load(&first, DAEMON).request("session/close", json!({})).unwrap();
    let third = begin("third task");
    eventually("the list is saved", || {
        machine.read("~/.local/share/kit/daemon/sessions.json").contains(&third)
    });
    machine.crash();
    let found = machine.client(DAEMON).request("_kit/find_session", json!({"name": "2"}));
    assert_eq!(found.unwrap()["sessionId"], second);
    assert_has(machine.ls(), &listed(3, &third));
    assert!(!machine.ls().contains(&first));
}

#[test]
fn a_daemon_keeps_none_of_the_settings_and_accounts_of_the_client_that_started_it() {
    let machine = Machine::new();
    machine.write(".mcp.json", r#"{"mcpServers": {}, "note": "${UNLISTED}"}"#);
    machine.write("~/.kit.yml", "theme: ${env://MY_THEME}\n");
    let mut starter = machine.command(&["acp", "--daemon"]);
    starter.envs([("KIT_APPROVAL", "auto"), ("GITHUB_TOKEN", "mine"), ("SSH_AUTH_SOCK", "mine")]);
    starter.envs([("UNLISTED", "mine"), ("CARGO_HOME", "kept"), ("MY_THEME", "nord")]);
    assert!(starter.stdin(std::process::Stdio::null()).status().unwrap().success());

    // A client that brings no environment gets the daemon's, as a remote one does.
    let mut relay = Command::new("python3");
    relay.args(["-c", RELAY]).arg(machine.path("~/.local/share/kit/daemon/acp.sock"));
    let mut client = Client::spawn(&mut relay).unwrap();
    client.request("initialize", json!({"protocolVersion": 1})).unwrap();
    let mut session = Session::open(&machine, client, "session/new", json!({})).unwrap();
    assert_eq!(session.opened["modes"]["currentModeId"], "ask");
    let echo = json!({"command": "echo \"[$GITHUB_TOKEN$SSH_AUTH_SOCK$UNLISTED,$CARGO_HOME]\""});
    assert_has(session.call("shell", echo), "[,kept]");
}

#[test]
fn a_replaced_program_takes_over_once_the_daemon_is_idle() {
    let machine = Machine::new();
    let installed = machine.root.join("kit");
    Command::new("cp").arg(KIT).arg(&installed).status().unwrap();
    let mut daemon = Command::new(&installed);
    let mut daemon = daemon.arg("daemon").env_clear().envs(machine.env.clone()).spawn().unwrap();
    eventually("the daemon listens", || !machine.status("process").is_empty());
    let (mut session, gate) = machine.mid_reply(machine.session(DAEMON), "Busy");

    fs::remove_file(&installed).unwrap();
    let upgrade = format!("#!/bin/sh\ntouch ~/upgraded\nexec '{KIT}' \"$@\"\n");
    fs::set_permissions(machine.write(&installed, upgrade), PermissionsExt::from_mode(0o755))
        .unwrap();
    assert_has(machine.run(&["acp", "--daemon"]).stderr, "older kit");
    session.client.hang_up();
    assert_has(machine.run(&["acp", "--daemon"]).stderr, "older kit");

    gate.open();
    machine.wait_until_listed("idle");
    eventually("the last client has left", || machine.status("clients") == "0");
    assert_eq!(machine.load(&session.id, DAEMON).everything().text(), "Busy");
    assert!(machine.path("~/upgraded").exists());
    assert_eq!(machine.status("process"), daemon.id().to_string());
    machine.run(&["daemon", "stop"]);
    assert!(daemon.wait().unwrap().success());
}

#[test]
#[cfg(target_os = "linux")]
fn the_service_is_a_user_unit_without_keys() {
    let rig = Rig::new();
    let systemctl = rig.write("~/100% bin/systemctl", "#!/bin/sh\necho \"$@\" >> ~/calls\n");
    fs::set_permissions(&systemctl, PermissionsExt::from_mode(0o755)).unwrap();
    let rig = rig.with_env("PATH", systemctl.parent().unwrap().to_str().unwrap());

    assert_eq!(rig.run(&["daemon", "service", "install"]).code, Some(0));
    let unit = rig.read("~/.config/systemd/user/kit.service");
    assert_has(&unit, "/kit\" daemon\n");
    assert_has(&unit, "100%% bin\"\n");
    assert!(!unit.contains(KEY));
    assert_eq!(rig.run(&["daemon", "service", "remove"]).code, Some(0));
    assert_eq!(
        rig.read("~/calls"),
        "--user enable --now kit.service\n--user disable --now kit.service\n"
    );

    fs::remove_file(systemctl).unwrap();
    assert_has(rig.run(&["daemon", "service", "install"]).stderr, "cannot run systemctl");
    assert!(!rig.path("~/.config/systemd/user/kit.service").exists());
}

#[test]
fn a_client_whose_config_has_a_relative_path_starts_a_daemon() {
    let machine = Machine::new();
    machine.write("mine.yml", "theme: nord\n");
    let mut starter = machine.command(&["acp", "--daemon"]);
    starter.env("KIT_CONFIG", "mine.yml").stdin(std::process::Stdio::null());
    assert!(starter.status().unwrap().success());
    assert!(!machine.status("process").is_empty());
}
