//! Each example of a file is saved where a user would save it, and loaded by the real kit.

use super::*;
use crate::tui::terminal::Tui;

/// What kit says against something, if it says anything.
fn complaint(run: Run) -> Option<String> {
    let is_clean = run.code == Some(0) && run.stderr.is_empty() && !run.stdout.contains("warning:");
    (!is_clean).then(|| format!("{run:?}"))
}

fn check_each(language: &str, check: impl Fn(Rig, &str) -> Option<String>) -> usize {
    let (mut faults, mut count) = (Vec::new(), 0);
    for page in Page::all() {
        for example in page.examples(language) {
            let rig = Rig::new().with_env("GITHUB_TOKEN", "example").with_env("USER", "ada");
            rig.model.otherwise(|_| Reply::text("Done."));
            let fault = check(rig, &example);
            faults.extend(fault.map(|fault| format!("{}:\n{example}{fault}\n", page.name())));
            count += 1;
        }
    }
    assert_none(faults);
    count
}

fn check_config(rig: Rig, name: &str, example: &str) -> Option<String> {
    let content: Value = serde_saphyr::from_str(example).unwrap();
    if let Some(variables) = content[0]["env"].as_object() {
        return check_workflow_step(rig, variables);
    }
    if content.get("hooks").is_some() {
        rig.write("~/.config/kit/hooks.yml", example);
        return complaint(rig.run(&["hooks", "validate"]));
    }
    let is_for_the_screen = ["keys", "theme"].iter().any(|key| content.get(key).is_some());
    let screen = || Tui::start(&rig, &[]).everything();
    let usual_screen = is_for_the_screen.then(screen);
    rig.write(name, example);
    if let Some((usual, shown)) = usual_screen.map(|usual| (usual, screen())) {
        let rows = |screen: &str| screen.trim().lines().count();
        return (rows(&usual) != rows(&shown)).then_some(shown);
    }
    complaint(rig.run(&["settings"]))
        .or_else(|| complaint(rig.run(&["permissions", "check", "true"])))
}

fn check_workflow_step(mut rig: Rig, variables: &serde_json::Map<String, Value>) -> Option<String> {
    rig.env.extend(
        variables.iter().map(|(name, value)| (name.clone(), value.as_str().unwrap().into())),
    );
    let run = rig.run(&["settings"]);
    let unread = variables.keys().find(|name| !run.stdout.contains(*name));
    unread.map(|name| format!("{name} sets nothing")).or_else(|| complaint(run))
}

#[test]
fn every_config_loads_without_a_warning() {
    assert!(check_each("yaml", |rig, example| check_config(rig, "~/.kit.yml", example)) > 0);
    check_each("json", |rig, example| check_config(rig, "~/.kit.json", example));
}

#[test]
fn every_extension_loads_without_a_mistake() {
    let check = |rig: Rig, example: &str| {
        rig.write("example.lua", example);
        complaint(rig.run(&["extensions", "validate", "example.lua"]))
    };
    assert!(check_each("lua", check) > 0);
}

#[test]
fn every_skill_template_agent_and_script_reaches_the_model() {
    let check = |rig: Rig, example: &str| {
        let name =
            example.lines().find_map(|line| line.strip_prefix("name: ")).unwrap_or("example");
        let command = format!("/{name} one two");
        let (path, arguments) = if example.starts_with("#!") {
            ("example.md".into(), vec!["script", "example.md", "--args:path", "src"])
        } else if example.contains("$1") || example.contains("$ARGUMENTS") {
            (format!("~/.kit/prompts/{name}.md"), vec![&*command])
        } else if name != "example" {
            (format!("~/.config/kit/skills/{name}/SKILL.md"), vec![&*command])
        } else {
            (
                format!("~/.config/kit/agents/{name}.md"),
                vec!["--agent", name, "-m", "custom/custom", "hi"],
            )
        };
        rig.write(path, example);
        let last_line = example.lines().next_back().unwrap();
        let words = last_line.split('$').next().unwrap();
        complaint(rig.run(&arguments)).or_else(|| {
            (!rig.model.last_request().mentions(words)).then(|| "the model never saw it".into())
        })
    };
    assert!(check_each("markdown", check) > 0);
}
