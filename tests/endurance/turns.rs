//! One kit, through session after session.

use super::process::{Footprint, renew};
use super::scale::size;
use super::work::mcp_servers;
use crate::support::*;

const MAX_GROWTH_KB: u64 = 1 << 10;
/// Blocking threads come with need, and go after ten idle seconds.
const SPARE_THREADS: u64 = 4;

#[test]
fn closed_sessions_leave_no_memory_descriptor_or_thread() {
    let (rig, servers) = (Rig::new(), mcp_servers());
    rig.write("a.txt", "a line of text\n".repeat(20));
    let (sessions, turns_each) = size((8, 6), (500, 20));
    let mut session = rig.session(&["--approval", "auto"]);
    let work_through = |session: &mut Session, count: usize| {
        for _ in 0..count {
            renew(&rig, session, &servers).unwrap();
            (0..turns_each).for_each(|number| turn(session, number));
            rig.model.take_requests();
            std::fs::remove_dir_all(rig.path("made")).unwrap();
        }
        renew(&rig, session, &json!([])).unwrap();
        Footprint::of(&session.client)
    };
    let warm = work_through(&mut session, sessions / 4);
    let quarters = [(); 3].map(|()| work_through(&mut session, sessions / 4));
    for (quarter, footprint) in (1..).zip([warm].iter().chain(&quarters)) {
        println!("after {} turns: {footprint:?}", quarter * sessions * turns_each / 4);
    }

    assert!(quarters[2].heap < warm.heap + MAX_GROWTH_KB, "{warm:?} became {quarters:?}");
    eventually("descriptors and threads are as few as before", || {
        let now = Footprint::of(&session.client);
        now.descriptors <= warm.descriptors && now.threads <= warm.threads + SPARE_THREADS
    });
}

fn turn(session: &mut Session, number: usize) {
    let (tool, arguments, expected) = match number % 10 {
        0 => ("read", json!({"path": "a.txt"}), "a line"),
        1 => ("write", json!({"path": format!("made/{number}"), "content": "new"}), "Created"),
        2 => ("shell", json!({"command": "echo ran"}), "ran"),
        3 => ("mcp__mock__echo", json!({"text": "hi"}), "hi"),
        4 => ("grep", json!({"pattern": "line"}), "a.txt"),
        _ => return drop(session.converse("talk", [Reply::chunks(["Some ", "words."])])),
    };
    assert_has(session.call(tool, arguments), expected);
}
