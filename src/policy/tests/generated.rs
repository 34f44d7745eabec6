//! Generated commands, run by a real bash whenever the rules let them through.

use std::fs;
use std::process::{Command, Stdio};

use conformance::testing::seeded;
use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::{Config, TestRunner};
use serde_json::json;

use super::{ASK, AUTO, Fixture};
use crate::policy::{Mode, Verdict};

/// No program can be found, so a command can only call these functions, or be logged.
const PRELUDE: &str = r#"
PATH=/nonexistent
trap='a[$(bad)]'
ok() { :; }
command_not_found_handle() { echo "<$1><$2>" >> "$LOG"; }
tool() { [ "$1" = safe ] || command_not_found_handle tool "$1"; }
"#;

const NOISE: &[&str] = &[
    " ", "\t", "\n", "\\\n", " \\\n", "\\", "\\ ", "\r", "\u{a0}", "'", "\"", "`", "$", "$$", "$(",
    "${", "$'", "$\"", "$[", "(", ")", "((", "))", "{", "}", "[", "]", "#", " #", ";", ";;", "&",
    "|", "!", "<", ">", "<(", ">&", "<<", "<<<", "=", "-", "*", ",", "0", "2", "a", "E", "\nE\n",
    "bad", " bad ", ";bad;", "\nbad\n", "$(bad)", "`bad`", "`ok;ok`x", "$(ok)", "<(ok)", "ok ",
    "time ", "do ",
];

fn word(script: BoxedStrategy<String>) -> impl Strategy<Value = String> {
    let plain = select(
        &[
            "x",
            "-l",
            "safe",
            "1",
            "a=b",
            "*",
            "{a,b}",
            "\\;",
            "a#b",
            "==",
            "=~",
            "$v",
            "${v}",
            "''",
            "${v:-x}",
            "${v%x}",
            "\"a b\"",
            "\"$v\"",
            "'$(bad)'",
            "'; bad'",
            "\"; bad\"",
            "\"\\$(bad)\"",
            "$'a\\n'",
            "\"'\"",
            "'\"'",
            "'\\'",
            "\"\\\\\"",
        ][..],
    );
    let sly = select(&["${v:-$(bad)}", "$((1+2))", "${trap@P}", "{PATH}>&2", "$'\\''"][..]);
    let around = select(&["$(@)", "\"$(@)\"", "`@`", "<(@)", "\"a $(@) b\"", "x$(@)y"][..]);
    prop_oneof![
        12 => plain.prop_map(String::from),
        1 => sly.prop_map(String::from),
        3 => (around, script).prop_map(|(around, script)| around.replace('@', &script)),
    ]
}

fn script() -> impl Strategy<Value = String> {
    Just("ok".to_owned()).prop_recursive(4, 12, 3, |inner| {
        let program = prop_oneof![
            12 => select(&["ok", "tool safe", "'ok'", "o\\k", "CI=1 ok"][..]),
            1 => select(&["bad", "tool other", "tool", "b'a'd", "$v bad", "eval bad", "command bad"][..]),
        ];
        let ending = prop_oneof![
            6 => Just(""),
            3 => select(&[
                " 2>&1", " <<< x", " # ; bad\n", " <<'E'\n$(bad)\nE\n", " <<E\n$v\nE\n",
                " <<-E\n\tx\n\tE\n", " <<'E' | ok\nbad\nE\n",
            ][..]),
            1 => select(&[" > made", " >&made", " &>> made", " <<E\n$(bad)\nE\n"][..]),
        ];
        let simple = (program, prop::collection::vec(word(inner.clone()), 0..3), ending)
            .prop_map(|(program, words, ending)| format!("{program} {}{ending}", words.join(" ")));
        let joined = select(&[
            "@; %", "@ && %", "@ || %", "@ | %", "@\n%", "@ & %", "(@) |& %", "{ @; }; %", "! @; %",
            "if @; then %; fi", "for v in a b; do @; done; %", "v=x; @; %", "case x in x) @;; esac; %",
        ][..]);
        let compound = (joined, inner.clone(), inner).prop_map(|(shape, first, second)| {
            let (start, end) = shape.split_once('%').unwrap();
            format!("{}{second}{end}", start.replace('@', &first))
        });
        prop_oneof![2 => simple, 1 => compound]
    })
}

/// Scripts with a few pieces of syntax thrown in at random, where parsers tend to disagree.
fn commands() -> impl Strategy<Value = String> {
    let noise = prop::collection::vec((any::<Index>(), select(NOISE)), 0..4);
    (script(), noise).prop_map(|(mut script, noise)| {
        for (index, piece) in noise {
            script.insert_str(script.floor_char_boundary(index.index(script.len() + 1)), piece);
        }
        script
    })
}

/// Runs each command that the policy lets through, and has `is_right` look at the commands that
/// bash could not find and at the number of files made. `PROPTEST_CASES` asks for a longer search.
fn check(fixture: &Fixture, mode: Mode, is_right: impl Fn(&str, usize) -> bool) {
    let bash = which::which("bash").unwrap();
    let config = seeded();
    let (cases, runs) = (config.cases * 8, std::cell::Cell::new(0));
    let outcome = TestRunner::new(Config { cases, ..config }).run(&commands(), |command| {
        if !matches!(fixture.judge(mode, "shell", &command), Verdict::Run(_)) {
            return Ok(());
        }
        runs.set(runs.get() + 1);
        let folder = tempfile::tempdir().unwrap();
        let [log, prelude, cwd] = ["log", "prelude", "cwd"].map(|name| folder.path().join(name));
        fs::write(&prelude, PRELUDE).unwrap();
        fs::create_dir(&cwd).unwrap();
        let mut shell = Command::new(&bash);
        shell.args(["-c", &command]).current_dir(&cwd).stdin(Stdio::null());
        shell.env_clear().env("BASH_ENV", prelude).env("LOG", &log).output().unwrap();
        let logged = fs::read_to_string(log).unwrap_or_default();
        prop_assert!(is_right(&logged, fs::read_dir(cwd).unwrap().count()), "ran {logged:?}");
        Ok(())
    });
    outcome.unwrap();
    assert!(runs.get() > cases / 10, "only {} of {cases} commands were let through", runs.get());
}

#[test]
fn allow_rules_let_through_nothing_else() {
    let fixture = Fixture::new(json!({"allow": ["shell(ok *)", "shell(tool safe *)"]}));
    check(&fixture, ASK, |logged, files| logged.is_empty() && files == 0);
}

#[test]
fn a_denied_command_never_runs_unasked() {
    let fixture = Fixture::new(json!({"deny": ["shell(bad *)", "shell(tool other *)"]}));
    let is_denied = |line: &str| line.starts_with("<bad><") || line == "<tool><other>";
    check(&fixture, AUTO, |logged, _| !logged.lines().any(is_denied));
}
