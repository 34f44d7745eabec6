//! `kill -9` at random moments of a busy session.

use std::collections::BTreeMap;
use std::thread::sleep;
use std::time::Duration;

use super::Faults;
use super::documents::HARD_LINKED;
use super::process::Orphanage;
use super::scale::{Dice, size};
use super::work::{self, Work, cards};
use crate::support::*;

const KILLS_A_SESSION: usize = 20;

#[test]
fn a_kill_loses_nothing_shown_and_leaves_nothing_behind() {
    isolated(|| {
        let (orphanage, mut dice, mut faults) =
            (Orphanage::open(), Dice::new(0), Faults::default());
        let (mut moments, mut slowest) = (BTreeMap::new(), Duration::ZERO);
        let (mut replayed, mut summaries, mut torn_links) = (0, 0, 0);
        for number in 0..size(1, 1000 / KILLS_A_SESSION) {
            let mut work = Work::new(work::rig(number), number, size(64 << 10, 2 << 20));
            for kill in 0..size(6, KILLS_A_SESSION) {
                let moment = if kill > 0 && dice.one_in(12) {
                    kill_while_loading(&work, &mut dice)
                } else {
                    let mut session = work.open(&mut faults);
                    replayed += work.shown.count();
                    if kill > 0 {
                        work.check_recovery(&mut session, &mut faults);
                    }
                    let frames_left = dice.below(60);
                    let (work, dice, faults) = (&mut work, &mut dice, &mut faults);
                    Life { work, session, frames_left, dice, faults }.live()
                };
                *moments.entry(moment).or_insert(0) += 1;
                slowest = slowest.max(orphanage.wait_until_empty());
                // A hard-linked file is written in place, and the next kit puts it back.
                let (mendable, broken): (Vec<_>, _) =
                    work.documents.broken().partition(|name| name == HARD_LINKED);
                torn_links += mendable.len();
                faults.note("a file that a kill broke", broken);
            }
            let mut session = work.open(&mut faults);
            work.check_recovery(&mut session, &mut faults);
            assert!(session.client.hang_up().success());
            orphanage.wait_until_empty();
            summaries += work.summaries;
        }
        println!("kills: {}, during {moments:?}", moments.values().sum::<usize>());
        println!("kills: {replayed} things replayed, {summaries} summaries asked for");
        println!("kills: {torn_links} left the hard-linked file for the next kit to mend");
        println!("kills: the last process went within {slowest:.0?}");
        faults.assert_none();
        assert!(replayed > 0);
    });
}

fn kill_while_loading(work: &Work, dice: &mut Dice) -> String {
    let (mut client, method, params) = work.start_kit();
    client.send(method, params);
    sleep(dice.moment() / 8);
    client.kill();
    "load".into()
}

/// One kit, from the opening of the session to the kill.
struct Life<'a> {
    work: &'a mut Work,
    session: Session,
    frames_left: usize,
    dice: &'a mut Dice,
    faults: &'a mut Faults,
}

impl Life<'_> {
    /// Returns what kit was doing when it died.
    fn live(mut self) -> String {
        loop {
            if let Err(moment) = self.round() {
                return moment;
            }
        }
    }

    fn round(&mut self) -> Result<(), String> {
        let before = self.work.shown.clone();
        self.prompt("carry on")?;
        match self.dice.below(6) {
            0 => self.prompt("/compact").map(drop),
            1 | 2 => {
                // A turn that may have been taken back need not be replayed.
                let after = std::mem::replace(&mut self.work.shown, before);
                self.command("/undo", "Took back")?;
                if self.dice.one_in(2) {
                    self.command("/redo", "Brought the turn back")?;
                    self.work.shown = after;
                }
                Ok(())
            }
            _ => Ok(()),
        }
    }

    fn command(&mut self, command: &str, expected: &str) -> Result<(), String> {
        // Commands are over in a frame or two, and would otherwise hardly ever be hit.
        self.frames_left *= usize::from(!self.dice.one_in(6));
        let answer = self.prompt(command)?.text();
        self.faults.note("a failed command", (!answer.contains(expected)).then_some(answer));
        Ok(())
    }

    /// Fails if the kill came first.
    fn prompt(&mut self, text: &str) -> Result<Turn, String> {
        self.session.begin(text);
        let reply = self.read_until_reply(text);
        if reply.is_none() {
            self.session.client.kill();
        }
        let turn = self.work.take_frames(&mut self.session);
        self.work.check_changes(&turn, self.faults);
        let reply = reply.ok_or_else(|| moment(text, &turn))?;
        // A history that is as short as its summary rightly stays.
        let error =
            reply.get("error").map(Value::to_string).filter(|it| !it.contains("no shorter"));
        self.faults.note("a failed prompt", error);
        Ok(turn)
    }

    /// `None` at the moment for the kill.
    fn read_until_reply(&mut self, text: &str) -> Option<Value> {
        while self.frames_left > 0 {
            self.frames_left -= 1;
            let frame = self.session.client.next_frame().expect("kit goes on");
            if frame.get("method").is_none() {
                return Some(frame.clone());
            }
            // Chance alone would seldom hit the millisecond in which a file changes.
            if frame["params"]["update"]["name"] == "edit" && self.dice.one_in(5) {
                self.work.documents.wait_for_a_write();
                return None;
            }
            if !text.starts_with('/') && self.dice.one_in(80) {
                self.session.cancel();
            }
        }
        sleep(self.dice.moment());
        None
    }
}

fn moment(prompt: &str, turn: &Turn) -> String {
    let open = cards(turn).find(|(_, status)| matches!(*status, "pending" | "in_progress"));
    match open.map(|(card, _)| (card["name"].as_str().unwrap(), card["rawInput"]["path"].as_str()))
    {
        _ if turn.frames.iter().any(|frame| frame.get("method").is_none()) => "idle".into(),
        _ if prompt.starts_with('/') => prompt.into(),
        Some(("edit", Some(path))) => format!("edit {path}"),
        Some((tool, _)) => tool.into(),
        None => "a model's reply".into(),
    }
}
