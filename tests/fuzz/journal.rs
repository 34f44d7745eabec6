//! Damaged journals.

use kit::journal::export;
use kit::journal::format::{Stored, render};

use super::live::Live;
use super::{Grammar, fuzz};
use crate::support::*;

const SAMPLE: &str = include_str!("../server/format-1.jsonl");

fn grammar() -> Grammar {
    Grammar::new([SAMPLE], r#"{·}·"·\·{"text":"a"}·<script>·parent·void·native·a"#)
}

#[test]
fn what_is_read_can_be_written_read_again_and_exported() {
    fuzz("the journal", grammar(), 3000, |input| {
        let Ok(stored) = Stored::read(input) else { return };
        assert!(stored.whole_bytes <= input.len() as u64);
        assert!(stored.entries.branch().is_sorted_by(|earlier, later| earlier.id < later.id));
        let written = render(&stored.header, &stored.entries).unwrap();
        let again = Stored::read(written.as_bytes()).unwrap();
        assert_eq!(again.damage_notice(), None);
        assert_eq!(render(&again.header, &again.entries).unwrap(), written);
        assert!(!export::html(&stored.entries).contains("<script"));
        export::markdown(&stored.entries);
    });
}

#[test]
fn a_journal_that_opens_takes_a_prompt_and_keeps_it() {
    isolated(|| {
        let live = Live::new(Rig::new(), &[]);
        let header = json!({"version": 1, "id": "old", "cwd": live.rig.cwd, "created": "2027-01-02T10:00:00Z"});
        fuzz("a loaded journal", grammar(), 2000, |input| {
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
