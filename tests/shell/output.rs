use proptest::prelude::*;
use proptest::test_runner::TestRunner;

use super::*;

fn saved_file(output: &str) -> &str {
    output.split([' ', ']']).find(|word| word.contains("/output-")).expect(output)
}

#[test]
fn long_output_keeps_both_ends_and_the_model_can_read_the_rest() {
    let rig = Rig::new();
    let mut session = rig.session(SANDBOXED);
    let output = sh(&mut session, "seq 100000");
    assert!(output.starts_with("1\n2\n") && output.ends_with("99999\n100000\n"));
    assert!(output.len() <= 25 << 10);
    let path = saved_file(&output);
    assert_eq!(std::fs::read_to_string(path).unwrap().lines().count(), 100_000);
    assert_has(session.call("read", json!({"path": path, "offset": 50_000, "limit": 2})), "50001");
}

#[test]
#[cfg(target_os = "linux")]
fn a_flood_takes_bounded_memory_and_disk() {
    let rig = Rig::new();
    let mut session = rig.session(SANDBOXED);
    let peak = |session: &Session| -> u64 {
        let status = rig.read(format!("/proc/{}/status", session.client.pid()));
        let (_, rest) = status.split_once("VmHWM:").unwrap();
        rest.split_whitespace().next().unwrap().parse().unwrap()
    };
    sh(&mut session, "seq 100000");
    let before = peak(&session);
    let output = sh(&mut session, "yes | head -c 200000000; echo end");
    assert!(output.ends_with("y\nend\n"));
    assert_eq!(std::fs::metadata(saved_file(&output)).unwrap().len(), 32 << 20);
    assert!(peak(&session) - before < 10_000);
}

#[test]
fn colours_and_redrawn_lines_are_dropped() {
    let rig = Rig::new();
    rig.write(
        "out",
        "\x1b[1;31mred\x1b[0m\ttab\r\n10%\r50%\r\x1b[K100%\r\n\x1b]0;title\x07end\x07",
    );
    assert_eq!(sh(&mut rig.session(SANDBOXED), "cat out"), "red\ttab\n100%\nend");
}

#[test]
fn binary_output_is_saved_and_not_shown() {
    let rig = Rig::new();
    let bytes: Vec<u8> = (0..=255).cycle().take(3000).collect();
    rig.write("out", &bytes);
    rig.write("latin", b"un caf\xe9 tr\xe8s serr\xe9, s'il vous pla\xeet, et un autre\n");
    let mut session = rig.session(SANDBOXED);
    let output = sh(&mut session, "cat out");
    assert_has(&output, "3000 bytes of binary output");
    assert_eq!(std::fs::read(saved_file(&output)).unwrap(), bytes);
    assert_has(sh(&mut session, "cat latin"), "et un autre");
}

#[test]
fn any_output_is_bounded_free_of_controls_and_kept_whole() {
    let rig = Rig::new();

    let pieces: &[&[u8]] = &[
        b"word ",
        b"\n",
        b"\r",
        b"\t",
        b"\0",
        b"\x1b",
        b"\x1b[31m",
        b"\x1b]",
        b"\xff",
        b"\xc3",
        b"\xa9",
        b"\xc2\x9b",
        b"\x07",
    ];
    let phrase = prop::collection::vec(prop::sample::select(pieces), 1..12);
    let outputs = (phrase, prop_oneof![1..20usize, 1000..9000usize]);
    let config = ProptestConfig { cases: 25, ..seeded() };
    let outcome = TestRunner::new(config).run(&outputs, |(phrase, times)| {
        let bytes = phrase.concat().repeat(times);
        rig.write("out", &bytes);
        let output = sh(&mut rig.session(UNCONFINED), "cat out");
        prop_assert!(output.len() <= 25 << 10);
        prop_assert!(!output.contains(|c: char| c.is_control() && !matches!(c, '\n' | '\t')));
        if bytes.len() > 25 << 10 {
            prop_assert!(std::fs::read(saved_file(&output)).unwrap() == bytes);
        }
        Ok(())
    });
    outcome.unwrap();
}
