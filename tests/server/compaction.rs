//! Making room in the window.

use conformance::Request;

use super::*;

pub fn is_summary(request: &Request) -> bool {
    request.tool_names().is_empty()
}

pub fn tokens(request: &Request) -> usize {
    request.body.to_string().len() / 4
}

fn long(label: &str, bytes: usize) -> String {
    format!("{label} {}", "word ".repeat(bytes / 5))
}

#[test]
fn old_tool_output_goes_before_anything_is_summarised() {
    let rig = rig_with_window(16_000);
    let reads = (0..14).map(|number| {
        read(
            rig.write(
                format!("{number}.txt"),
                long(&format!("file-{number}-"), 1_000).repeat(5).replace("d ", "d\n"),
            )
            .to_str()
            .unwrap(),
        )
    });
    rig.session(&[]).converse("read them all", reads.chain([Reply::text("ok")]));
    let last = rig.model.last_request();
    assert!(
        !last.mentions("file-0-") && last.mentions("file-13-") && last.tool_results().len() == 14
    );
    assert!(
        rig.model.requests().iter().all(|request| !is_summary(request) && tokens(request) < 16_000)
    );
}

#[test]
fn the_request_the_plan_instructions_and_skills_survive_word_for_word() {
    let rig = rig_with_window(8_000);
    rig.write("AGENTS.md", "Root rule.");
    rig.write("sub/AGENTS.md", "Subfolder rule.");
    rig.write("sub/a.txt", "a");
    rig.write(
        "~/.agents/skills/tidy/SKILL.md",
        "---\nname: tidy\ndescription: Tidies\n---\nSkill rule.",
    );
    let mut session = rig.session(&[]);
    session.converse(
        "task A",
        [
            Reply::call("activate_skill", json!({"name": "tidy"})),
            read("sub/a.txt"),
            Reply::text("A is done."),
        ],
    );

    let mut step = 0;
    rig.model
        .say([Reply::call("update_plan", json!({"entries": [{"content": "Polish the knob"}]}))]);
    rig.model.otherwise(move |request| {
        if is_summary(request) {
            return Reply::text("Some notes.");
        }
        step += 1;
        let talk = Reply::text(long("talk", 3_000));
        if step < 25 {
            talk.and_call("ls", json!({"path": format!("no-{step}")}))
        } else {
            Reply::text("B is done.")
        }
    });
    assert_has(session.converse("task B, exactly so", []).text(), "Compacted the conversation");
    let last = rig.model.last_request();
    for kept in [
        "Some notes.",
        "task B, exactly so",
        "Polish the knob",
        "Root rule.",
        "Subfolder rule.",
        "Skill rule.",
    ] {
        assert_eq!(last.body.to_string().matches(kept).count(), 1, "{kept}");
    }
    assert!(
        !last.mentions("task A")
            && rig.model.requests().iter().all(|request| tokens(request) < 8_000)
    );
    session.client.hang_up();
    assert_has(rig.load(&session.id, &[]).everything().text(), "A is done.");
}

#[test]
fn a_history_far_larger_than_the_window_is_read_in_pieces() {
    let rig = rig_with_window(200_000);
    let mut session = rig.session(&[]);
    for number in 0..6 {
        session.converse(
            &long("ask", 20_000),
            [Reply::text(long(&format!("answer-{number}"), 20_000))],
        );
    }
    session.client.hang_up();
    rig.write("~/.kit.json", rig.read("~/.kit.json").replace("200000", "16000"));
    let mut session = rig.load(&session.id, &[]);

    for useless in [String::new(), long("endless", 60_000)] {
        rig.model.say([Reply::text(useless)]);
        assert_has(session.prompt("go on").error(), "the history is as it was");
    }
    let before = rig.model.requests().len();
    rig.model
        .otherwise(|request| Reply::text(if is_summary(request) { "Notes." } else { "Going on." }));
    assert_has(session.converse("go on", []).text(), "Going on.");
    let requests = rig.model.requests().split_off(before);
    assert!(requests.iter().all(|request| tokens(request) < 16_000));
    assert!((0..6).all(|number| {
        requests.iter().any(|request| request.mentions(&format!("answer-{number}")))
    }));
}

#[test]
fn an_overflow_error_compacts_and_tries_again() {
    let rig = Rig::new();
    let mut session = rig.session(&[]);
    session.converse("one", [Reply::text(long("old", 10_000))]);
    rig.model.say([Reply::error(400, "This model's maximum context length is exceeded")]);
    rig.model
        .otherwise(|request| Reply::text(if is_summary(request) { "Notes." } else { "It fits." }));
    assert_has(session.converse("two", []).text(), "It fits.");
    assert!(
        !rig.model.last_request().mentions("old word") && rig.model.last_request().mentions("two")
    );
}

#[test]
fn compact_takes_a_focus() {
    let rig = Rig::new();
    let mut session = rig.session(&[]);
    assert_has(session.prompt("/compact").text(), "nothing to compact");
    session.converse("one", [Reply::text(long("old", 2_000))]);
    session.converse("/compact the parser", [Reply::text("Notes.")]);
    assert_has(rig.model.last_request().system(), "keep: the parser");
    session.converse("two", [Reply::text("ok")]);
    assert!(
        rig.model.last_request().mentions("Notes.")
            && !rig.model.last_request().mentions("old word")
    );
}

#[test]
fn a_window_smaller_than_was_thought_poisons_nothing() {
    let rig = Rig::new();
    let mut session = rig.session(&[]);
    for _ in 0..4 {
        session.converse("one", [Reply::text(long("old", 60_000))]);
    }
    rig.model.otherwise(|request| match tokens(request) {
        16_000.. => Reply::error(400, "prompt is too long"),
        _ => Reply::text(if is_summary(request) { "Notes." } else { "It fits." }),
    });
    assert!(session.prompt(&long("huge", 2_000_000)).reply.is_err());
    assert_has(session.converse("two", []).text(), "It fits.");
}

#[test]
fn a_skill_too_large_for_the_window_is_let_go() {
    let rig = rig_with_window(8_000);
    let skill = format!("---\nname: vast\ndescription: Vast\n---\n{}", long("rule", 40_000));
    rig.write("~/.agents/skills/vast/SKILL.md", skill);
    rig.model.say([Reply::call("activate_skill", json!({"name": "vast"}))]);
    rig.model.otherwise(|_| Reply::text("Notes."));
    rig.session(&[]).converse("go", []);
    let last = rig.model.last_request();
    assert!(tokens(&last) < 8_000 && last.mentions("Too long for this model"));
}
