//! Commands about extensions, and the ones that they add.

use anyhow::Result;

use super::reports::listing;
use super::{Invocation, Outcome, work};
use crate::agent::Commanded;
use crate::base::text::{code_block, code_span, escape_markdown};
use crate::model::Part;

/// This is where an editor's user sees the status and widgets.
pub async fn list(invocation: &mut Invocation<'_>, _: &str) -> Result<Outcome> {
    let sections = invocation.turn.setup.extensions.all().iter().map(|extension| {
        let (name, shown) = (code_span(&extension.source.name), extension.shown());
        if let Some(why) = extension.why_stopped() {
            return format!("{name} was stopped: {}\n\n", escape_markdown(&why));
        }
        let lines: Vec<_> = shown.status.into_iter().chain(shown.widget).collect();
        let shown = (!lines.is_empty()).then(|| code_block("", &lines.join("\n")) + "\n\n");
        format!(
            "{name}: {}\n\n{}",
            escape_markdown(&extension.summary()),
            shown.unwrap_or_default()
        )
    });
    Ok(listing(sections, "No extension is loaded. `kit extensions init` writes one."))
}

/// Trust and the list of tools hang on the extensions, so everything is read afresh.
pub async fn reload(invocation: &mut Invocation<'_>, _: &str) -> Result<Outcome> {
    work::reload(invocation, "").await?;
    list(invocation, "").await
}

/// `None` if no extension has such a command.
pub async fn run(invocation: &Invocation<'_>, name: &str, rest: &str) -> Result<Option<Outcome>> {
    let commanded = invocation.turn.run_command(name, rest).await?;
    Ok(commanded.map(|Commanded { answer, messages }| {
        if messages.is_empty() {
            return answer.into();
        }
        if !answer.is_empty() {
            invocation.session().inform(&answer);
        }
        Outcome::Prompt { parts: vec![Part::Text(messages.join("\n\n"))], pinned: false }
    }))
}
