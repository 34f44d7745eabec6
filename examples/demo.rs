//! kit's real server and tools fix a failing test in a scratch folder. The model is scripted, so
//! this needs no key and no network.

use std::fs;
use std::process::Command;

use conformance::{Reply, ScriptedModel};
use kit::{Event, Kit};
use serde_json::json;

const GREET: &str = "greet() {\n    echo \"Goodbye, $1!\"\n}\n";
const TEST: &str = ". ./greet.sh\nsaid=$(greet Ada)\n\
    [ \"$said\" = 'Hello, Ada!' ] && echo passed || { echo \"FAILED: got '$said'\"; exit 1; }\n";

fn main() -> kit::Result<()> {
    kit::block_on(async {
        let (project, home) = (tempfile::tempdir()?, tempfile::tempdir()?);
        fs::write(project.path().join("greet.sh"), GREET)?;
        fs::write(project.path().join("test.sh"), TEST)?;
        let model = scripted_model()?;
        println!("The model is SCRIPTED. The server, the tools and the files are real.\n");

        let mut kit = Kit::builder()
            .workdir(project.path())
            .environment([
                ("HOME".into(), home.path().display().to_string()),
                ("PATH".into(), std::env::var("PATH")?),
            ])
            .set("provider-url", model.url())
            .on_permission(|_| async { kit::Decision::Allow })
            .start()
            .await?;
        println!("> Fix the failing test.\n");
        kit.stream("Fix the failing test.", show).await?;
        println!("\n{}", kit.prompt("/diff").await?.text);
        kit.close().await?;

        let test = Command::new("sh").arg("test.sh").current_dir(project.path()).output()?;
        anyhow::ensure!(test.status.success(), "the test still fails");
        Ok(())
    })
}

fn scripted_model() -> kit::Result<ScriptedModel> {
    let test = json!({"command": "sh test.sh"});
    let fix = json!({"path": "greet.sh", "edits": [{"old_text": "Goodbye", "new_text": "Hello"}]});
    let model = ScriptedModel::start()?;
    model.say([
        Reply::text("First, how does it fail?\n").and_call("shell", test.clone()),
        Reply::call("grep", json!({"pattern": "Goodbye"}))
            .and_call("read", json!({"path": "greet.sh"})),
        Reply::text("The greeting is wrong.\n").and_call("edit", fix).and_call("shell", test),
        Reply::text("Fixed: greet.sh said Goodbye where the test expects Hello.\n"),
    ]);
    Ok(model)
}

fn show(event: &Event) {
    match event {
        Event::Text { text } => print!("{text}"),
        Event::Notice { text, .. } => println!("kit: {text}"),
        Event::ToolResult { title, output, .. } => {
            println!("  • {title}");
            let output = output.as_ref().and_then(|output| output.as_str()).unwrap_or_default();
            output.lines().for_each(|line| println!("      {line}"));
        }
        _ => {}
    }
}
