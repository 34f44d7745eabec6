use std::os::unix::fs::symlink;

use crate::support::*;

fn skill(rig: &Rig, folder: &str, description: &str) {
    let name = folder.rsplit('/').next().unwrap();
    let text = format!("---\nname: {name}\ndescription: {description}\n---\nBody of {name}.\n");
    rig.write(format!("{folder}/SKILL.md"), text);
}

fn system_prompt(rig: &Rig, flags: &[&str]) -> String {
    rig.model.say([Reply::text("Hi.")]);
    let run = rig.run(&[flags, &["hello there"]].concat());
    assert_eq!(run.code, Some(0), "{run:?}");
    rig.model.last_request().system()
}

#[test]
fn a_skill_loads_in_three_tiers() {
    let rig = Rig::new();
    skill(&rig, "~/.agents/skills/pdf", "Tables & </description> text");
    rig.write("~/.agents/skills/pdf/scripts/split.py", "secret sauce");
    let result = rig.session(&[]).call("activate_skill", json!({"name": "pdf"}));
    let system = rig.model.last_request().system();
    assert_has(&system, "<description>Tables &amp; &lt;/description&gt; text</description>");
    assert!(!system.contains("Body of") && !result.contains("sauce"));
    assert_has(&result, "<skill_content name=\"pdf\">\nBody of pdf.");
    assert_has(&result, "<skill_resources>\n<file>scripts/split.py</file>\n</skill_resources>");
}

#[test]
fn four_scopes_and_links_are_searched_and_a_projects_need_trust() {
    let rig = Rig::new();
    skill(&rig, "~/.agents/skills/shared", "user copy");
    skill(&rig, "~/.config/kit/skills/group/second", "grouped");
    skill(&rig, "~/dotfiles/linked", "by a link");
    skill(&rig, ".agents/skills/shared", "project copy");
    rig.write(".kit/skills/lone.md", "---\ndescription: a lone file\n---\nBody");
    symlink(rig.path("~/dotfiles/linked"), rig.path("~/.agents/skills/linked")).unwrap();
    symlink("nowhere", rig.path("~/.agents/skills/broken.md")).unwrap();

    let seen = |flags| {
        let system = system_prompt(&rig, flags);
        ["user copy", "grouped", "by a link", "project copy", "a lone file"]
            .map(|description| system.contains(description))
    };
    assert_eq!(seen(&[]), [true, true, true, false, false]);
    assert_eq!(seen(&["--trust-project"]), [false, true, true, true, true]);
    assert_eq!(seen(&["--skill", "~/dotfiles/linked"]), [false, false, true, false, false]);
    assert_eq!(seen(&["--skills-dir", ".kit/skills"]), [false, false, false, false, true]);
    assert_eq!(seen(&["--no-skills", "--skills-dir", ".kit/skills"]), [false; 5]);
    assert!(!rig.model.last_request().tool_names().contains(&"activate_skill".into()));
    assert_has(rig.run(&["--skill", "absent", "hello there"]).stderr, "there is no skill file");
}

#[test]
fn a_hidden_skill_is_the_users_alone_to_activate() {
    let rig = Rig::new();
    skill(&rig, "~/.agents/skills/open", "seen");
    skill(&rig, "~/.agents/skills/noisy", "by flag");
    skill(&rig, "~/.agents/skills/deploy", "by header\ndisable-model-invocation: true");
    let mut session = rig.session(&["--skill-disable", "noisy"]);
    assert_has(session.call("activate_skill", json!({"name": "deploy"})), "There is no skill");
    assert!(!rig.model.last_request().mentions("by flag"));

    session.converse("/deploy to staging", [Reply::text("Done.")]);
    let prompt = rig.model.last_request().texts("user").pop().unwrap();
    assert_has(prompt, "Body of deploy.\n</skill_content>\n\nto staging");
}

#[test]
fn front_matter_reads_as_people_write_it_and_a_broken_skill_stops_no_other() {
    let rig = Rig::new();
    let loose = "\u{feff}\r\n--- \r\nName: deploy\r\ndescription: Deploy: staging only,\r\n  \
                 never: prod\r\nargument-hint: [env] [tag]\r\n---\r\nBody\r\n";
    rig.write("~/.agents/skills/deploy/skill.md", loose);
    rig.write("~/.agents/skills/broken/SKILL.md", "---\nname: a\nname: b\n---\n");
    rig.write("~/.agents/skills/mute/SKILL.md", "---\nname: mute\n---\n");
    rig.write("~/.agents/skills/README.md", "My skills");
    rig.model.say([Reply::text("Hi.")]);
    let notices = rig.run(&["hello there"]).stderr;
    assert_has(rig.model.last_request().system(), ">Deploy: staging only, never: prod<");
    assert_has(&notices, "broken/SKILL.md:3: ");
    assert_has(&notices, "mute/SKILL.md: a skill needs a `description`");
    assert_eq!(notices.lines().count(), 2, "{notices}");
}

#[test]
fn list_shows_scopes_and_validate_fails_only_on_errors() {
    let rig = Rig::new();
    skill(&rig, ".kit/skills/Odd_Name", "works anyway");
    let listed = rig.run(&["skill", "list"]).stdout;
    assert_has(&listed, "Odd_Name (project) is unused until you trust");
    assert_has(&listed, "warning: the name should be");
    assert_eq!(rig.run(&["skill", "list", "--bare"]).stdout, "0 skills\n");
    assert_eq!(rig.run(&["skill", "validate", ".kit/skills/Odd_Name"]).code, Some(0));

    rig.write(".kit/skills/unnamed/SKILL.md", "---\ndescription: x\n---\n");
    let run = rig.run(&["skill", "validate", ".kit/skills"]);
    assert_eq!(run.code, Some(1));
    assert_has(run.stdout, "has no `name`\n2 skills, 1 error");
}
