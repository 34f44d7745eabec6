//! A client that stops reading. The test's client reads only while it waits for something.

use std::thread::sleep;
use std::time::Duration;

use super::UNCONFINED;
use super::process::Footprint;
use super::scale::size;
use crate::support::*;

/// What the client takes in before it stalls costs kit up to 7 MB. The full runs offer far more.
const MAX_GROWTH_KB: u64 = 16 << 10;

/// Reads the start of a turn, and then nothing until kit has come to rest. Returns how much it had written
/// to the journal by then, and the whole turn.
fn stall(what: &str, replies: Vec<Reply>) -> (u64, Turn) {
    let rig = rig_with_window(1 << 30).offering(json!({"_meta": {"terminal_output": true}}));
    let mut session = rig.session(UNCONFINED);
    session.call("shell", json!({"command": "true"}));
    let before = Footprint::of(&session.client);
    rig.model.say(replies);
    session.client.frames.clear();
    let pending = session.begin("go on");
    session.wait_for_update(|it| it["content"]["text"].is_string() || it["title"].is_string());

    // Rest gives no event. On a busy machine this may end early, which only asks less of kit.
    let progress = || {
        let journalled = rig.journal(&session.id).metadata().unwrap().len();
        (journalled, Footprint::of(&session.client).cpu)
    };
    eventually("kit rests", || {
        let earlier = progress();
        sleep(Duration::from_millis(size(100, 1000)));
        progress() == earlier
    });
    let journalled = progress().0;
    let growth = Footprint::of(&session.client).heap.saturating_sub(before.heap);
    println!("stalled client, {what}: {growth} kB more memory, {journalled} bytes journalled");
    assert!(growth < MAX_GROWTH_KB, "{growth} kB");

    let turn = session.finish(pending);
    assert_eq!(turn.stop_reason(), "end_turn");
    (journalled, turn)
}

#[test]
fn a_long_reply_waits_for_the_client_and_arrives_whole() {
    let pieces = (0..size(400, 4000)).map(|piece| format!("{piece:.>9999}\n"));
    let pieces: Vec<_> = pieces.collect();
    let (journalled, turn) = stall("a long reply", vec![Reply::chunks(&pieces)]);
    assert!(journalled < 3_500_000);
    assert!(turn.text() == pieces.concat());
}

#[test]
fn the_loop_waits_for_the_client_and_every_step_arrives() {
    let steps = size(3, 100);
    let write = |step| json!({"path": format!("{step}.txt"), "content": "word\n".repeat(4000)});
    let replies = (0..steps).map(|step| Reply::call("write", write(step)));
    let replies = replies.chain([Reply::text("Done.")]).collect();
    let (journalled, turn) = stall("many steps", replies);
    assert!(journalled < 2_000_000);
    let updates = turn.updates("tool_call_update");
    assert_eq!(updates.iter().filter(|update| update["status"] == "completed").count(), steps);
}

#[test]
fn a_flooding_command_takes_bounded_memory_and_its_end_arrives() {
    let command = format!("yes | head -c {}; echo the end", size(5_000_000, 1_000_000_000));
    let replies = vec![Reply::call("shell", json!({"command": command})), Reply::text("Done.")];
    let (_, turn) = stall("a flooding command", replies);
    let updates = turn.updates("tool_call_update");
    let output = updates.iter().filter_map(|it| it["_meta"]["terminal_output"]["data"].as_str());
    assert_has(output.collect::<String>().lines().next_back().unwrap(), "the end");
}
