//! Damaged journals.

use super::live::Live;
use super::{Grammar, JOURNAL_WORDS, fuzz};
use crate::support::*;

const SAMPLE: &str = include_str!("../server/format-1.jsonl");

#[test]
fn a_journal_that_opens_takes_a_prompt_and_keeps_it() {
    isolated(|| {
        let live = Live::new(Rig::new(), &[]);
        let header = json!({"version": 1, "id": "old", "cwd": live.rig.cwd, "created": "2027-01-02T10:00:00Z"});
        fuzz("a loaded journal", Grammar::new([SAMPLE], JOURNAL_WORDS), 2000, |input| {
            let records = input.splitn(2, |byte| *byte == b'\n').nth(1).unwrap_or_default();
            let journal = [format!("{header}\n").as_bytes(), records].concat();
            live.case(|session| {
                live.rig.write(live.rig.journal("old"), &journal);
                let load = |session: &mut Session| {
                    session.request("session/close", json!({})).unwrap();
                    session.client.frames.clear();
                    session.id = "old".into();
                    let params = json!({"cwd": live.rig.cwd, "mcpServers": []});
                    session.request("session/load", params).unwrap();
                };
                load(session);
                assert_eq!(session.prompt("and now?").stop_reason(), "end_turn");
                load(session);
                assert!(session.everything().chunks("user_message_chunk").ends_with("and now?"));
            });
        });
    });
}
