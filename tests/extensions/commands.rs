//! `kit extensions`, `kit skill install` and the flags.

use super::*;

#[test]
fn init_writes_an_example_that_works_and_never_overwrites_it() {
    let rig = Rig::new();
    assert_eq!(rig.run(&["extensions", "init"]).code, Some(0));
    assert_has(rig.read(".kit/extensions/types/kit.lua"), "---@class kit.Event");
    assert_has(rig.run(&["--trust-project", "-p", "/hello you"]).stdout, "Hello, you.");
    rig.write(".kit/extensions/example.lua", "-- mine");
    rig.run(&["extensions", "init"]);
    assert_eq!(rig.read(".kit/extensions/example.lua"), "-- mine");
}

#[test]
fn list_runs_nothing_and_the_flags_choose_what_loads() {
    let rig = rig_with("io.open('ran', 'w'):close()");
    rig.write("given.lua", command("return 'went'"));
    let listed = rig.run(&["extensions", "list", "-e", "given.lua"]).stdout;
    ["mine (user)", "given.lua", "2 extensions"].iter().for_each(|it| assert_has(&listed, it));
    for flag in ["--no-extensions", "--bare"] {
        assert_has(rig.run(&[flag, "-p", "/extensions"]).stdout, "No extension");
    }
    assert!(!rig.path("ran").exists());
    assert_has(rig.run(&["-e", "given.lua", "-p", "/go"]).stdout, "went");
}

#[test]
fn validate_names_each_mistake_with_its_line() {
    let rig = Rig::new();
    for (source, mistake) in [
        ("\nkit.on('PreTool', print)", "it.lua:2: unknown variant `PreTool`"),
        ("kit.on('Stop')", "it.lua:1: a function to run is missing"),
        ("kit.tool{name='Bash', description='', run=print}", "kit has a tool named Bash"),
        ("kit.tool{name='a b', description='', run=print}", "a name starts with a letter"),
        ("kit.tool{name='a', run=print}", "missing field `description`"),
        ("kit.command{name='help', description='', run=print}", "already a command /help"),
        ("kit.run('true')", "not possible while loading"),
    ] {
        rig.write("it.lua", source);
        let run = rig.run(&["extensions", "validate", "it.lua"]);
        assert_eq!(run.code, Some(1), "{run:?}");
        assert_has(run.stdout, mistake);
    }
}

#[test]
fn a_file_loads_however_it_was_saved() {
    let source = command("\nreturn 'wënt'");
    let utf16 = format!("\u{feff}{source}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let saved: [Vec<u8>; 3] = [
        format!("\u{feff}{}", source.replace('\n', "\r\n")).into(),
        format!("#!/usr/bin/env lua\n{source}").into(),
        utf16,
    ];
    for bytes in saved {
        let rig = Rig::new();
        rig.write("~/.config/kit/extensions/Mine.LUA", bytes);
        assert_has(rig.run(&["-p", "/go"]).stdout, "wënt");
    }
}

#[test]
fn kits_own_skills_are_its_manual_and_an_edited_one_is_kept() {
    let rig = Rig::new();
    for arguments in [&["skill"][..], &["skill", "install"]] {
        assert_eq!(rig.run(arguments).code, Some(0));
    }
    let skill = |name: &str| format!("~/.config/kit/skills/{name}/SKILL.md");
    assert_has(rig.read(skill("kit-extensions")), include_str!("../../docs/extensions.md"));
    assert_has(rig.read(skill("kit-sdk")), include_str!("../../docs/sdk.md"));
    let checked = rig.run(&["skill", "validate", "~/.config/kit/skills"]).stdout;
    assert!(checked.ends_with("2 skills, 0 errors\n") && !checked.contains("warning"), "{checked}");

    rig.write(skill("kit-sdk"), rig.read(skill("kit-sdk")) + "My note.\n");
    assert_has(rig.run(&["skill"]).stderr, "changes of yours");
    assert_has(rig.read(skill("kit-sdk")), "My note.");
}
