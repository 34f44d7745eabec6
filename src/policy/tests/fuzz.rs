//! Shell commands, and the rules that judge them.

use conformance::testing::fuzz::{Grammar, fuzz_text};
use serde_json::json;

use super::{ASK, AUTO, Fixture};
use crate::policy::{Verdict, check_rule};

#[test]
fn nothing_that_follows_a_denied_command_hides_it() {
    let fixture = Fixture::new(json!({"allow": ["shell(ok *)"], "deny": ["shell(bad *)"]}));
    let samples = [
        r#"A=1 ok -l "a $(ok 'b') c" {x,y}z *.rs 2>&1 | env -u B xargs -n1 ok > out"#,
        "if ok; then for f in a b; do ok \"${f%x}\"; done; fi; case $x in a) ok;; esac",
        "ok <<E && sudo -u me timeout 5 bash -c 'ok $1' &\n$(ok) `ok`\nE\n",
        r"f() { ok $'\x41\n' <(ok) $((1+2)); }; find . -exec ok {} \; ; git -C a commit -m b",
    ];
    let words =
        r#"$(·)·(·{·}·{a,b}·{1..9}·${·`·'·"·\·;·|·&&·<<·>·*·[·#·=·env ·eval ·sh -c ·ok ·$'\"#;
    fuzz_text("shell commands", Grammar::new(samples, words), 4000, |command| {
        if let Verdict::Ask { rules, .. } = fixture.judge(ASK, "shell", command) {
            rules.iter().for_each(|rule| check_rule(rule).unwrap());
        }
        let verdict = fixture.judge(AUTO, "shell", &format!("bad\n{command}"));
        assert!(!matches!(verdict, Verdict::Run(_)));
    });
}

#[test]
fn a_rule_is_refused_or_can_be_applied() {
    let samples = [
        "shell(git commit -m 'a b' *)",
        "edit(docs/**/*.{md,txt})",
        "read(~/notes/[a-c]?.txt)",
        "fetch(*.example.test:8080)",
        "mcp__server__*",
    ];
    let words = r"(·)·*·**/·* ·{·}·{a,·[·]·\·'·!·/·..·:·?";
    fuzz_text("rules", Grammar::new(samples, words), 3000, |rule| {
        if check_rule(rule).is_err() {
            return;
        }
        let fixture = Fixture::new(json!({"deny": [rule]}));
        let command = format!("git commit -m {}", "a ".repeat(40));
        let calls =
            [("shell", &*command), ("edit", "docs/a/b.md"), ("fetch", "https://example.test")];
        calls.into_iter().for_each(|(tool, subject)| _ = fixture.judge(AUTO, tool, subject));
    });
}
