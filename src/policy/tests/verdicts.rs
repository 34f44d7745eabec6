//! Tables of calls, and what the rules make of them.

use std::fs;
use std::os::unix::fs::symlink;

use serde_json::json;

use super::{ASK, AUTO, AUTO_EDIT, Fixture};
use crate::policy::network::{is_metadata_service, is_private};
use crate::policy::{Access, Mode, Verdict, check_rule};

fn suggested(fixture: &Fixture, tool: &str, subject: &str) -> Vec<String> {
    match fixture.judge(ASK, tool, subject) {
        Verdict::Ask { rules, .. } => rules,
        other => panic!("{subject}: {other:?}"),
    }
}

#[test]
fn everyday_commands_run_when_each_part_is_allowed() {
    let allow = ["cargo test *", "git commit *", "git status", "cat *", "tail *", "ls *", "echo *"];
    let fixture = Fixture::new(json!({"allow": allow.map(|it| format!("shell({it})"))}));
    fixture.expect(
        ASK,
        "shell",
        "runs",
        &[
            "cargo test",
            "cargo test --all 2>&1 | tail -20",
            "cd crates/a && RUST_LOG=debug cargo test -- --nocapture",
            "git status; ls -la src/*.rs ~/notes 2>/dev/null || echo \"none: $?\"",
            "git commit -m \"Fix it\n\nIt's 100% done; see #1.\"",
            "git commit -m \"$(cat <<'EOF'\nFix `it` (again)\n\nCosts $(nothing).\nEOF\n)\"",
            "for f in *.rs; do echo \"== ${f%.rs}\"; cat \"$f\"; done",
            "# look around\nls\n\ncargo test \\\n  --quiet",
            "if ls a >/dev/null 2>&1; then echo yes; else echo no >&2; fi",
            "cat < notes.txt; echo héllo `ls | tail -1`",
        ],
    );
}

#[test]
fn allowing_one_program_allows_nothing_that_comes_with_it() {
    let rules = ["shell(ls *)", "shell(git status)", "shell(find *)", "shell(git log *)"];
    let fixture =
        Fixture::with(json!({"allow": rules}), |cwd| fs::write(cwd.join(".env"), "").unwrap());
    for mode in [ASK, AUTO_EDIT] {
        fixture.expect(
            mode,
            "shell",
            "asks",
            &[
                "ls . && touch m",
                "ls $(touch m)",
                "ls `touch m`",
                "ls <(touch m)",
                "ls . > m",
                "ls .\ntouch m",
                "ls <<E\n$(touch m)\nE",
                "ls ${x:-$(touch m)}",
                "ls $((x))",
                "ls < /dev/tcp/name/1",
                "ls > $out",
                "ls .env",
                "ls .e*",
                "ls ~/.ssh/*",
                "ls \"$HOME/.ssh/id\"",
                "lsof",
                "ls`ls; ls`of",
                "0a=b; ls",
                "./ls",
                "PATH=. ls",
                "PATH=.; ls",
                "for PATH in .; do ls; done",
                "ls() { touch m; }; ls",
                "cd .. && ls",
                "cd / && ls",
                "git status --short",
                "git log --output=m",
                "find . -delete",
                "find . $option",
                "ls 'unclosed",
            ],
        );
    }
}

#[test]
fn a_program_named_by_its_path_has_the_same_escapes() {
    let fixture = Fixture::new(json!({"allow": ["shell(/usr/bin/find *)"]}));
    fixture.expect(ASK, "shell", "runs", &["/usr/bin/find . -name a"]);
    fixture.expect(ASK, "shell", "asks", &["/usr/bin/find . -delete"]);
}

#[test]
fn a_redirection_needs_an_edit_rule_for_where_it_leads() {
    let rules = json!({"allow": ["shell(echo *)", "shell(cd *)", "edit(out/**)"], "deny": ["edit(*.lock)"]});
    let fixture = Fixture::new(rules);
    fixture.expect(ASK, "shell", "runs", &["echo > out/a", "echo >> 'out/b c'"]);
    fixture.expect(
        ASK,
        "shell",
        "asks",
        &["echo > out/../a", "cd /; echo > out/a", "echo > out/.git/config"],
    );
    fixture.expect(AUTO, "shell", "refused", &["echo > out/a.lock"]);
    let Verdict::Ask { reason, .. } = fixture.judge(ASK, "shell", "ls > a") else { panic!() };
    assert_eq!(reason, "No rule allows `ls` or writing to `a`.");
}

#[test]
fn a_denied_command_is_found_wherever_it_stands() {
    let fixture =
        Fixture::new(json!({"allow": ["shell"], "deny": ["shell(git push *)", "Bash(rm\u{a0}*)"]}));
    for mode in [ASK, AUTO] {
        fixture.expect(
            mode,
            "shell",
            "refused",
            &[
                "git push",
                "true && /usr/bin/git 'push' origin",
                "A=1 sudo -u me env B=2 rm x",
                "echo $(r\\m x)",
                "bash -c 'cd a; sh -ec \"rm x\"'",
                "eval rm x",
                "ls | xargs -n1 rm",
                "find . -exec rm {} +",
                "case a in a) rm x;; esac",
                "export A=$(rm x)",
                "sh -eu -c 'rm x'",
                "bash -euo pipefail -c 'rm x'",
                "bash -c -e -- 'rm x'",
                "eval -- rm x",
                "trap -- 'rm x' EXIT",
                "su me -c 'rm x'",
                "flock lock -c 'rm x'",
                "env -S 'rm x'",
                "watch -n 1 'rm x'",
            ],
        );
        fixture.expect(
            mode,
            "shell",
            "asks",
            &[
                "git -C . push",
                "git $verb",
                "$program x",
                "sudo $it",
                "sh -ec \"$it\"",
                "echo rm | sh",
                "echo rm | sh -es file",
                "echo rm | sh -o stdin file",
                "echo rm | bash -o pipefail",
                "echo rm | bash -x /dev/stdin",
            ],
        );
        fixture.expect(
            mode,
            "shell",
            "runs",
            &[
                "git commit -m 'push it' && echo rm",
                "git add *.rs",
                "export A=1; [ -f x ] && [[ $A == 1 ]] && echo $((A + 1))",
                "python3 - <<'EOF'\nprint('rm')\nEOF",
                "cat > notes.txt <<EOF\nrm $HOME\nEOF",
                "timeout 5 cargo test $name",
                "while read -r line; do echo \"$line\"; done < list",
                "bash scripts/check.sh",
                "bash -x scripts/check.sh",
                "bash --version",
                "sh -eu -c 'ls'",
                "bash --norc -o pipefail -c 'ls | wc -l' name",
                "command -v rm",
            ],
        );
    }
}

#[test]
fn a_denied_file_is_found_inside_a_nested_script() {
    let rules = json!({"deny": ["read(*.pem)", "edit(*.lock)"]});
    let fixture = Fixture::with(rules, |cwd| fs::write(cwd.join("a.pem"), "").unwrap());
    fixture.expect(AUTO, "shell", "refused", &["sh -c 'cat a.pem'", "eval 'echo > a.lock'"]);
    fixture.expect(AUTO, "shell", "asks", &[&format!("cat {{a.pem,{}}}", "{a,b}".repeat(40))]);
    let unreadable = [")".repeat(2_000), "#".repeat(70_000), "# \u{7}".into()];
    for tail in unreadable {
        fixture.expect(AUTO, "shell", "asks", &[&format!("cat a.pem\n{tail}")]);
    }
}

#[test]
fn enormous_commands_are_judged_without_harm() {
    let fixture = Fixture::new(json!({"allow": ["shell(ls *)"], "deny": ["shell(rm *)"]}));
    let nested = format!("{}ls{}", "ls $(".repeat(5000), ")".repeat(5000));
    let commands = [
        nested,
        "(".repeat(20_000),
        format!("ls {}", ")".repeat(60_000)),
        "<<".repeat(30_000),
        "ls;".repeat(1 << 20),
        "eval ".repeat(10_000),
        "env eval ".repeat(5000),
    ];
    fixture.expect(ASK, "shell", "asks", &commands.each_ref().map(String::as_str));
}

#[test]
fn always_records_narrow_rules_that_then_cover_the_call() {
    for (tool, subject, expected) in [
        ("shell", "cargo test -p a | tail -5", &["shell(cargo test *)", "shell(tail *)"][..]),
        ("shell", "npm run lint -- --fix", &["shell(npm run lint *)"]),
        ("shell", "rm -rf 'old build'", &["shell(rm -rf 'old build')"]),
        ("shell", "python3 tools/gen.py", &["shell(python3 tools/gen.py)"]),
        ("shell", "DB=test pytest -x", &["shell(DB=test pytest *)"]),
        ("shell", ".venv/bin/python -m pytest a.py", &["shell(.venv/bin/python -m pytest *)"]),
        ("shell", "timeout 9 make", &["shell(timeout 9 make)"]),
        ("shell", "ls > list.txt", &["edit(./list.txt)", "shell(ls *)"]),
        ("edit", "README.md", &["edit(./README.md)"]),
        ("edit", "app/[id]/page.tsx", &["edit(app/[[]id[]]/**)"]),
        ("edit", "~/notes/a.md", &["edit(~/notes/a.md)"]),
        ("fetch", "https://Docs.rs./serde", &["fetch(docs.rs)"]),
        ("fetch", "http://[::1]:3000/", &["fetch([::1]:3000)"]),
        ("mcp__github__search", "", &["mcp__github__search"]),
    ] {
        let fixture = Fixture::new(json!({}));
        let rules = suggested(&fixture, tool, subject);
        assert_eq!(rules, expected);
        fixture.policy.remember(&rules).unwrap();
        fixture.expect(ASK, tool, "runs", &[subject]);
    }
}

#[test]
fn always_is_not_offered_for_what_can_run_anything() {
    let fixture = Fixture::new(json!({}));
    for command in [
        "bash",
        "cat x | sh -s",
        "python3.12 -",
        "env ls",
        "sudo ls",
        "ls | xargs rm",
        "timeout 5 bash",
        "uv run python",
        "eval ls",
        "ssh host",
        "rm $x",
        "rm '*'",
        "$x",
    ] {
        assert_eq!(suggested(&fixture, "shell", command), [""; 0], "{command}");
    }
    assert_eq!(suggested(&fixture, "edit", ".git/hooks/pre-commit"), [""; 0]);
}

#[test]
fn paths_are_judged_where_their_links_lead() {
    let fixture =
        Fixture::with(json!({"allow": ["edit(docs/**)"], "deny": ["read(vault/**)"]}), |cwd| {
            fs::create_dir_all(cwd.join("../other")).unwrap();
            for (target, link) in [
                ("../other", "docs"),
                ("../absent", "dangling"),
                ("kept", "vault"),
                (".git", "innocent"),
                ("settings", ".kit"),
                ("loop", "loop"),
            ] {
                symlink(target, cwd.join(link)).unwrap();
            }
        });
    let escapes = [
        "docs/x",
        "docs/../y",
        "dangling",
        "new/../docs/x",
        "innocent/config",
        "settings/hooks.yml",
    ];
    fixture.expect(AUTO_EDIT, "edit", "asks", &escapes);
    fixture.expect(AUTO, "edit", "refused", &escapes);
    fixture.expect(AUTO, "read", "refused", &["vault/a", "kept/a", "kept"]);
    assert!(crate::policy::resolve(&fixture.workspace, "loop/x").is_err());
}

#[test]
fn path_patterns_read_as_in_gitignore() {
    let fixture = Fixture::new(
        json!({"deny": ["read(*.pem)", "read(private/)", "read(/srv/*/key)", "edit(gen/**)"]}),
    );
    let denied =
        ["a.pem", "deep/B.PEM", "/elsewhere/c.pem", "private/a/b", "x/private/a", "/srv/a/key"];
    fixture.expect(AUTO, "read", "refused", &denied);
    fixture.expect(AUTO_EDIT, "edit", "refused", &["a.pem", "gen/a/b.rs"]);
    fixture.expect(AUTO, "read", "runs", &["a.pem.txt", "privateer", "/srv/a/b/key", "gen/a", "."]);
    assert!(denied.iter().all(|path| fixture.policy.hides(&fixture.path(path))));
}

#[test]
fn only_a_rule_that_names_a_guarded_file_opens_it() {
    let secrets = [
        ".env",
        "a/.ENV.local",
        "~/.ssh/id",
        "~/.config/.kit/credentials.json",
        "/proc/self/environ",
    ];
    let broad =
        Fixture::new(json!({"allow": ["read", "edit", "read(**)", "edit(**)", "read(~/**)"]}));
    broad.expect(ASK, "read", "refused", &secrets);
    broad.expect(ASK, "read", "refused", &["~/.local/share/kit/sessions/other.jsonl"]);
    broad.expect(
        ASK,
        "read",
        "runs",
        &[".env.example", ".envoy", "~/.local/share/kit/sessions/this/out"],
    );
    broad.expect(
        ASK,
        "edit",
        "asks",
        &[".git/config", "a/.GIT/hooks/x", ".kit.yml", ".mcp.json", "~/.bashrc"],
    );

    let named = Fixture::new(
        json!({"allow": ["read(.env)", "read(~/.ssh/config)", "edit(.kit/prompts/**)"]}),
    );
    named.expect(ASK, "read", "runs", &[".env", "~/.ssh/config"]);
    named.expect(ASK, "read", "refused", &["~/.ssh/id", ".env.local"]);
    named.expect(ASK, "edit", "refused", &[".env"]);
    named.expect(ASK, "edit", "runs", &[".kit/prompts/a.md"]);
}

#[test]
fn sites_and_servers_match_by_whole_names() {
    let allow = [
        "fetch(docs.rs)",
        "fetch(*.wiki.test)",
        "fetch(localhost:3000)",
        "fetch(10.*)",
        "mcp__a",
        "mcp__b__get_*",
    ];
    let fixture = Fixture::new(json!({"allow": allow, "deny": ["fetch(Bad.test)"]}));
    fixture.expect(
        ASK,
        "fetch",
        "runs",
        &["https://docs.rs/a", "http://en.wiki.test", "http://localhost:3000", "http://10.0.0.1"],
    );
    fixture.expect(
        ASK,
        "fetch",
        "asks",
        &[
            "https://docs.rs.a.test",
            "https://docs.rs@a.test",
            "http://localhost:1",
            "http://10.a.test",
        ],
    );
    fixture.expect(ASK, "fetch", "refused", &["https://bad.test.", "https://www.BAD.test:8443"]);
    for (tool, expected) in [
        ("mcp__a__x", "runs"),
        ("mcp__ab__x", "asks"),
        ("mcp__b__get_x", "runs"),
        ("mcp__b__put", "asks"),
    ] {
        fixture.expect(ASK, tool, expected, &[""]);
    }
}

#[test]
fn a_malformed_rule_is_an_error_that_names_it() {
    for rule in [
        "",
        "shell(ls",
        "shell()",
        "shel(ls)",
        "shel",
        "Bash(git push:*)",
        "cargo test",
        "shell(ls 'a)",
        "shell(a | b)",
        "read(a[)",
        "edit(*/../a)",
        "fetch(https://docs.rs)",
        "fetch(docs.rs/a)",
        "grep(a)",
    ] {
        let error = format!("{:#}", check_rule(rule).expect_err(rule));
        assert!(error.contains(rule) && error.contains("malformed"), "{error}");
    }
}

#[test]
fn private_addresses_are_known_in_every_spelling() {
    let address = |text: &str| text.parse().unwrap();
    for private in [
        "127.8.0.1",
        "0.0.0.0",
        "10.0.0.1",
        "172.31.0.1",
        "192.168.1.1",
        "100.64.0.1",
        "169.254.0.1",
        "::",
        "::1",
        "fc00::1",
        "fe80::1",
        "::ffff:10.0.0.1",
        "64:ff9b::7f00:1",
        "2002:c0a8:101::",
    ] {
        assert!(is_private(address(private)), "{private}");
    }
    for public in
        ["203.0.113.7", "172.32.0.1", "2001:db8::1", "::ffff:203.0.113.7", "64:ff9b::cb00:7107"]
    {
        assert!(!is_private(address(public)), "{public}");
    }
    assert!(is_metadata_service(address("::ffff:169.254.0.1")));
}

/// Nothing is contacted here: these are the checks that `fetch` makes before it connects.
#[test]
fn a_public_page_cannot_lead_to_a_private_address() {
    let online = Mode { sandbox: crate::config::Sandbox::Online, ..AUTO };
    let fixture = Fixture::new(
        json!({"allow": ["fetch(*)", "fetch(a.test)", "fetch(10.0.0.5)"], "deny": ["fetch(203.0.113.9)"]}),
    );
    let connects = |url: &str, address: &str| {
        fixture.policy.check_address(&url.parse().unwrap(), address.parse().unwrap()).is_ok()
    };
    assert!(connects("https://a.test", "203.0.113.7") && connects("https://a.test", "10.0.0.5"));
    assert!(connects("http://localhost:1", "::1") && connects("http://10.0.0.1", "10.0.0.1"));
    for address in ["127.0.0.1", "10.0.0.1", "::1", "203.0.113.9"] {
        assert!(!connects("https://a.test", address), "{address}");
    }
    assert!(!connects("http://169.254.0.1", "169.254.0.1"));

    let from = "https://a.test".parse().unwrap();
    let follows =
        |to: &str| fixture.policy.check_redirect(online, &from, &to.parse().unwrap()).is_ok();
    assert!(follows("https://b.test") && follows("http://10.0.0.5"));
    for to in
        ["http://localhost", "http://a.localhost.", "http://2130706433", "http://[::ffff:a00:1]"]
    {
        assert!(!follows(to), "{to}");
    }
}

#[test]
fn a_call_that_names_several_files_gets_the_strictest_verdict() {
    let bench = Fixture::new(json!({"allow": ["edit(free/**)"], "deny": ["edit(locked/**)"]}));
    let judge = |paths: &[&str]| {
        let accesses: Vec<_> = paths.iter().map(|path| Access::Edit(bench.path(path))).collect();
        bench.policy.judge_all(ASK, "edit", &accesses)
    };
    let always = |paths: &[&str]| match judge(paths) {
        Verdict::Ask { rules, .. } => rules,
        other => panic!("{paths:?} {other}"),
    };
    assert!(matches!(judge(&["free/a", "free/b"]), Verdict::Run(_)));
    assert!(matches!(judge(&["src/a", "locked/b", "free/c"]), Verdict::Refuse { .. }));
    assert_eq!(
        always(&["free/a", "src/a", "src/b", "docs/c"]),
        ["edit(./src/**)", "edit(./docs/**)"]
    );
    assert!(always(&["src/a", ".git/config"]).is_empty());
}
