//! The slash commands in docs/commands.md, as a session offers them.

use std::fmt::Write;

use super::*;

#[test]
fn the_generated_reference_of_slash_commands_is_current() {
    let rig = Rig::new();
    let update =
        rig.session(&[]).wait_for_update(|it| it["sessionUpdate"] == "available_commands_update");
    let mut page = String::from(
        "\nThese work in every front end. The [terminal UI](tui.md) adds those \
         that need a screen.\n\n| Command | Meaning |\n|---|---|\n",
    );
    for command in update["availableCommands"].as_array().unwrap() {
        let text = |value: &Value| value.as_str().map(cell);
        let hint =
            text(&command["input"]["hint"]).map(|hint| format!(" {hint}")).unwrap_or_default();
        let aliases = command["_meta"]["kit"]["aliases"].as_array().into_iter().flatten();
        let aliases: String = aliases.filter_map(text).map(|it| format!(", `/{it}`")).collect();
        let [name, about] = ["name", "description"].map(|field| text(&command[field]).unwrap());
        writeln!(page, "| `/{name}{hint}`{aliases} | {about} |").unwrap();
    }
    assert_commands_generated(|[_, slash_commands]| *slash_commands = page);
}
