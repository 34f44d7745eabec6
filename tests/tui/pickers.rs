use super::terminal::*;
use crate::support::*;

fn after_two_turns() -> (Rig, Tui) {
    let rig = Rig::new();
    rig.model.say(["red", "green", "blue"].map(Reply::text));
    let mut tui = Tui::start(&rig, &[]);
    tui.send("apple").wait_for_reply("red");
    tui.send("pear").wait_for_reply("green");
    (rig, tui)
}

#[test]
fn the_mode_is_cycled_and_picked() {
    let rig = Rig::new();
    let mut tui = Tui::start(&rig, &[]);
    tui.press("\x0f").wait_for("auto edit ·");
    tui.send("/approval").wait_for("[current]");
    tui.send("plan").wait_for("plan ·");
}

#[test]
fn new_and_resume_switch_sessions() {
    let (rig, mut tui) = after_two_turns();
    tui.send("/new").wait_for("◆ Session").wait_until_gone("starting…");
    tui.press("\x0c").wait_until_gone("green");
    tui.send("/r").wait_for("just now");
    tui.send("apple").wait_for("green").wait_until_gone("starting…");
    tui.send("plum").wait_for_reply("blue");
    assert!(rig.model.last_request().mentions("pear"));

    let mut other = Tui::spawn(&rig, KIT, &["-r"]);
    other.wait_for("Resume a session").wait_for("apple");
    assert_eq!(other.press(ESC).finish(), 0);
}

#[test]
fn a_fork_offers_its_prompt_for_editing() {
    let (rig, mut tui) = after_two_turns();
    tui.send("/fork").wait_for("❯ ● pear");
    tui.press(ENTER).wait_for("◆ Session").wait_for("▎ pear");
    tui.send("s").wait_for_reply("blue");
    assert_eq!(rig.model.last_request().texts("assistant"), ["red"]);
}

#[test]
fn the_tree_goes_back_to_an_earlier_turn() {
    let (rig, mut tui) = after_two_turns();
    tui.send("/tree").wait_for("Session tree");
    tui.press(UP).press(ENTER).wait_for("Continue from");
    tui.press(ENTER).wait_for_reply("❯ /tree");
    tui.send("plum").wait_for_reply("blue");
    assert_eq!(rig.model.last_request().texts("assistant"), ["red"]);
    tui.send("/tree").wait_for("├ ○ pear").wait_for("├ ● plum");
}

#[test]
fn a_key_is_masked_and_stored() {
    let rig = Rig::new();
    let mut tui = Tui::start(&rig, &[]);
    tui.send("/login").wait_for("Provider");
    tui.send("groq").wait_for("API key for");
    tui.paste("gsk-secret-0123456789\n").wait_for("•••••");
    tui.press(ENTER).wait_for("Saved the key");
    assert_has(rig.read("~/.config/.kit/credentials.json"), "\"gsk-secret-0123456789\"");
    assert!(!tui.has_written("secret"));
}

#[test]
fn a_subagent_is_inspected_and_stopped() {
    let rig = Rig::new();
    rig.model.say([
        Reply::call("subagent", json!({"task": "count the stars"})),
        Reply::text("so far, seven").and_call("ls", json!({})),
        Reply::text("more").stalling(),
        Reply::text("END"),
    ]);
    let mut tui = Tui::start(&rig, &["--approval", "auto", "--sandbox", "off"]);
    tui.send("go");
    rig.model.wait_for_requests(3);
    tui.press("\x1b\x01").wait_for("[running]");
    tui.press(ENTER).wait_for("so far, seven");
    tui.press(ESC).send("/ks").wait_for("general [running]");
    tui.press(ENTER).wait_for_reply("END");
}

#[test]
fn the_folder_can_be_picked_first() {
    let rig = Rig::new();
    rig.write("inner/marker.txt", "");
    let mut tui = Tui::spawn(&rig, KIT, &["--pick-dir"]);
    tui.wait_for("Start here");
    tui.send("inn").wait_for("project/inner");
    tui.press(ENTER).wait_for(IDLE);
    tui.send("!ls; seq 10").wait_for("│ marker.txt").wait_for("│ 10");
}

#[test]
fn the_first_run_leads_to_a_key_and_then_to_its_models() {
    isolated(|| {
        let rig = Rig::without_model();
        let mut tui = Tui::spawn(&rig, KIT, &[]);
        tui.wait_for("kit needs a model").wait_for("Run a local model");
        tui.press(ESC).send("hello").wait_for("❯ hello").wait_for("▎ hello");
        tui.wait_for_question("Connect a provider");
        tui.press(ENTER).wait_for("Provider");
        tui.send("anthropic").wait_for("API key for");
        tui.send("sk-ant-0123456789")
            .wait_for("Saved the key")
            .wait_for("▎ hello")
            .wait_for("ask · Claude");
        tui.press("\x1b[Z").wait_for("· thinking");
        tui.press(CTRL_C).send("/model").wait_for("[current]");
        tui.send("anthropic/haiku").wait_for("ask · Claude Haiku");
        tui.send("/model").wait_for("[current]");
        tui.send("Another provider").wait_for("Provider");
        tui.send("groq").wait_for("API key for");
        tui.send("gsk-0123456789").wait_for("Saved the key for Groq").wait_for("[current]");
    });
}

#[test]
fn a_sandbox_named_after_the_command_is_chosen_and_no_prompt() {
    let rig = Rig::new();
    let mut tui = Tui::start(&rig, &[]);
    tui.send("/sandbox online").wait_for("Sandbox: online");
    tui.send("/session").wait_for("Approval: ask").wait_for("Turns: 0");
    assert!(rig.model.requests().is_empty());
}
