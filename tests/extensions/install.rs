//! `kit install`, from local repositories.

use super::*;

const PACK: &str = "~/pack";

/// Commits a version of `/go`, and returns the commit.
fn publish(rig: &Rig, answer: &str) -> String {
    let source = command(&format!("return '{answer}'")) + "io.open('ran', 'w'):close()";
    rig.write("~/pack/extensions/go.lua", source);
    commit(rig, PACK)
}

#[track_caller]
fn install(rig: &Rig, arguments: &[&str]) {
    let run = rig.run(&[&["install"], arguments].concat());
    assert_eq!(run.code, Some(0), "{run:?}");
}

fn go(rig: &Rig) -> String {
    rig.run(&["-p", "/go"]).stdout
}

#[test]
fn installing_records_the_commit_and_runs_nothing() {
    let rig = Rig::new();
    let commit = publish(&rig, "one");
    let url = format!("file://{}", rig.path(PACK).display());
    install(&rig, &[&url]);
    assert!(!rig.path("ran").exists());
    assert_has(rig.read("~/.local/share/kit/git/pack/installed.json"), &commit);
    assert_has(rig.run(&["extensions", "list"]).stdout, &format!("from {url} at "));
    assert_has(go(&rig), "one");
    assert_has(rig.run(&["install", &url]).stderr, "-u updates it");
    install(&rig, &["--uninstall", "pack"]);
    assert_eq!(rig.run(&["extensions", "list"]).stdout, "0 extensions\n");
    assert_has(rig.run(&["install", "--uninstall", "pack"]).stderr, "not installed");
    assert_eq!(rig.run(&["install", "--uninstall", "file:///"]).code, Some(1));
}

#[test]
fn a_failed_update_leaves_the_old_version_whole() {
    let rig = Rig::new();
    let first = publish(&rig, "one");
    install(&rig, &[PACK]);
    publish(&rig, "two");
    install(&rig, &["-u", "pack"]);
    publish(&rig, "it's broken");
    assert_has(rig.run(&["install", "-u", "pack"]).stderr, "go.lua:1:");
    assert_has(rig.run(&["install", "-u", "pack#absent"]).stderr, "cannot fetch");
    assert_has(go(&rig), "two");
    assert_eq!(rig.path("~/.local/share/kit/git").read_dir().unwrap().count(), 1);
    install(&rig, &["-u", &format!("pack#{first}")]);
    assert_has(go(&rig), "one");
}

#[test]
fn several_need_a_choice_and_an_update_adds_none_unasked() {
    let rig = Rig::new();
    rig.write("~/pack/extensions/second.lua", "");
    publish(&rig, "one");
    assert_has(rig.run(&["install", PACK]).stderr, "go.lua, second.lua");
    install(&rig, &["--all", PACK]);
    rig.write("~/pack/extensions/third.lua", "");
    commit(&rig, PACK);
    install(&rig, &["-u", PACK]);
    assert_has(rig.run(&["extensions"]).stdout, "2 extensions");
    install(&rig, &["-u", "--all", PACK]);
    assert_has(rig.run(&["extensions"]).stdout, "3 extensions");
}

#[test]
fn a_terminal_is_asked_about_each() {
    let rig = Rig::new();
    rig.write("~/pack/extensions/second.lua", "");
    publish(&rig, "one");
    let terminal = nix::pty::openpty(None, None).unwrap();
    nix::unistd::write(&terminal.master, b"\ny\n").unwrap();
    let mut kit = rig.command(&["install", PACK]);
    kit.stdin(terminal.slave.try_clone().unwrap()).stderr(terminal.slave);
    assert_has(
        String::from_utf8(kit.output().unwrap().stdout).unwrap(),
        "Installed second.lua from",
    );
}

#[test]
fn a_projects_package_needs_trust_for_each_version() {
    let rig = Rig::new();
    rig.model.otherwise(|_| Reply::text("Done."));
    publish(&rig, "one");
    install(&rig, &["-l", PACK]);
    go(&rig);
    assert!(!rig.path("ran").exists());
    let mut session = rig.session(&[]);
    session.client.editor.answers.push_back("trust_always");
    session.prompt("hello");
    assert_has(go(&rig), "one");
    publish(&rig, "two");
    install(&rig, &["-l", "-u", "pack"]);
    assert!(!go(&rig).contains("two"));
}

#[test]
fn nothing_loads_from_where_trust_does_not_look() {
    let rig = Rig::new();
    let record = json!({"url": "", "commit": "", "extensions": ["a.lua", "../../../../a.lua"]});
    for package in ["node_modules", "plain"] {
        rig.write(format!(".kit/git/{package}/installed.json"), record.to_string());
    }
    rig.write(".kit/git/node_modules/files/a.lua", "");
    rig.write("a.lua", "");
    assert_eq!(rig.run(&["extensions", "list"]).stdout, "0 extensions\n");
}
