//! A long task on a small window, cancelled and killed at random.

use proptest::prelude::Rng;
use proptest::test_runner::{RngAlgorithm, TestRng};

use super::compaction::{is_summary, tokens};
use super::*;

const STEPS: usize = 1_000;

fn said(frames: &Turn) -> Vec<String> {
    let steps = frames
        .text()
        .split_whitespace()
        .filter(|word| word.starts_with("step-"))
        .map(String::from)
        .collect::<Vec<_>>();
    steps
        .into_iter()
        .chain(frames.updates("tool_call").iter().map(|call| call["toolCallId"].to_string()))
        .collect()
}

#[test]
fn nothing_shown_is_lost_and_every_request_is_valid() {
    let rig = rig_with_window(16_000);
    let mut step = 0;
    rig.model.otherwise(move |request| {
        if is_summary(request) {
            return Reply::text("Notes so far.");
        }
        step += 1;
        let talk = Reply::chunks([format!("step-{step} "), "musing ".repeat(60)]);
        let file = format!("{}.txt", step % 7);
        match step % 4 {
            _ if step >= STEPS => Reply::text("Finished."),
            0 => talk.and_call("shell", json!({"command": format!("seq {step} {}", step + 200)})),
            1 => talk.and_call(
                "write",
                json!({"path": format!("new/{step}.txt"), "content": "whole\n".repeat(50)}),
            ),
            _ => talk
                .and_call("read", json!({"path": file}))
                .and_call("ls", json!({"path": format!("none-{step}")})),
        }
    });
    (0..7)
        .for_each(|number| _ = rig.write(format!("{number}.txt"), "a line of text\n".repeat(100)));

    let flags = ["--approval", "auto", "--sandbox", "off"];
    let mut random = TestRng::from_seed(RngAlgorithm::ChaCha, &[7; 32]);
    let (mut session, mut kills) = (rig.session(&flags), 0);
    loop {
        let pending = session.begin("carry on");
        let is_reply = |frame: &Value| {
            frame["result"]["stopReason"].is_string() || frame.get("error").is_some()
        };
        let mut frames = (0..5 + random.next_u32() % 250)
            .map(|_| is_reply(session.client.next_frame().unwrap()));
        if frames.any(|is_reply| is_reply) {
            assert_eq!(session.finish(pending).stop_reason(), "end_turn");
            break;
        }
        if random.next_u32().is_multiple_of(2) {
            session.cancel();
            assert!(session.finish(pending).reply.is_ok());
            continue;
        }
        session.client.kill();
        kills += 1;
        let shown = said(&session.everything());
        session = rig.load(&session.id, &flags);
        let replayed: std::collections::HashSet<_> =
            said(&session.everything()).into_iter().collect();
        assert_eq!(shown.iter().find(|thing| !replayed.contains(*thing)), None);
    }
    let requests = rig.model.requests();
    assert!(kills > 5 && requests.iter().filter(|request| is_summary(request)).count() > 5);
    assert!(requests.iter().all(|request| request.fault().is_none() && tokens(request) < 16_000));
    let written = std::fs::read_dir(rig.path("new")).unwrap().map(|file| file.unwrap().path());
    assert!(
        written
            .filter(|path| path.extension().is_some_and(|it| it == "txt"))
            .all(|path| rig.read(path) == "whole\n".repeat(50))
    );
}
