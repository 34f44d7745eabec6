//! Shows a command while it runs: in the editor's terminal if there is one, or else on its card.

use std::time::Duration;

use tokio::time::sleep;

use super::with_notes;
use crate::base::text;
use crate::journal::Content;
use crate::tools::{Context, Progress};
use crate::workspace::process::{Command, Terminal};

/// How often new output is sent. A quick command thus costs one update.
const REFRESH: Duration = Duration::from_millis(50);
/// Clients keep all that they are sent. Past this much, only the end of the output follows.
const MAX_SHOWN: usize = 2 << 20;

pub struct LiveOutput<'a> {
    context: &'a Context,
    terminal: Option<Terminal>,
    bytes_shown: usize,
    is_mid_line: bool,
}

impl<'a> LiveOutput<'a> {
    /// If the editor's terminal fails to open, the output goes on the card.
    pub async fn open(context: &'a Context, command: &str) -> Self {
        let mut view = Self { context, terminal: None, bytes_shown: 0, is_mid_line: false };
        let Some(editor) = context.workspace.editor.terminals() else { return view };
        // An editor may paste its arguments into a shell line, so the label is made harmless.
        let words = command.split(|c: char| !c.is_alphanumeric() && !"-_./=".contains(c));
        let label = text::one_line(&words.collect::<Vec<_>>().join(" "), 200);
        match Terminal::open(&*editor, &label, &context.workspace).await {
            Ok(terminal) => {
                view.report(Progress::Terminal(terminal.id().into())).await;
                view.terminal = Some(terminal);
            }
            Err(error) => tracing::warn!("running without the editor's terminal: {error:#}"),
        }
        view
    }

    /// Keeps showing new output. It returns only if the user closes the editor's terminal.
    pub async fn follow(&mut self, command: &Command) {
        loop {
            if let Some(terminal) = &mut self.terminal {
                if tokio::time::timeout(REFRESH, terminal.closed()).await.is_ok() {
                    return;
                }
            } else {
                sleep(REFRESH).await;
            }
            let text =
                if self.bytes_shown < MAX_SHOWN { command.take_live_output() } else { continue };
            if text.is_empty() {
                continue;
            }
            self.bytes_shown += text.len();
            self.is_mid_line = !text.ends_with('\n');
            self.report_output(&text).await;
            if let Some(terminal) = &mut self.terminal {
                terminal.write(&text).await;
            }
        }
    }

    /// The card's final content, which is left as it is if it holds a terminal.
    pub fn final_content(&self) -> Option<Vec<Content>> {
        self.terminal.as_ref().map(|_| Vec::new())
    }

    pub async fn finish(mut self, mut rest: String, notes: &[String], code: Option<i32>) {
        if self.is_mid_line && rest.is_empty() && !notes.is_empty() {
            rest.push('\n');
        }
        let text = text::printable(&with_notes(rest, notes)).into_owned();
        if !text.is_empty() {
            self.report_output(&text).await;
        }
        match self.terminal.take() {
            Some(terminal) => terminal.finish(&text, code).await,
            None => self.report(Progress::Exited(code)).await,
        }
    }

    fn report_output(&self, text: &str) -> impl Future<Output = ()> + use<'a> {
        self.report(match self.terminal {
            Some(_) => Progress::InTerminal(text.into()),
            None => Progress::Output(text.into()),
        })
    }

    fn report(&self, progress: Progress) -> impl Future<Output = ()> + use<'a> {
        let context = self.context;
        context.host.progress(&context.call_id, progress)
    }
}
