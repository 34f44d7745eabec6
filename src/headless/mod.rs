//! The one-shot front end: one prompt, its answer on stdout, and an exit code.

mod input;
mod printer;
mod record;

use std::path::PathBuf;
use std::time::Instant;

use anyhow::Result;
pub use input::{Request, Stdin};
use printer::Printer;
pub use printer::{Style, say};
pub use record::Ending;
use record::Record;
use tokio::signal::unix::{SignalKind, signal};

use crate::client::{Connection, Incoming, Start};
use crate::protocol::messages::ClientExtras;
use crate::protocol::{self, Launch, Pipe, acp};

pub struct Options {
    pub prompt: Vec<acp::ContentBlock>,
    pub start: Start,
    pub cwd: PathBuf,
    pub launch: Launch,
    pub style: Style,
    /// Where to write a Markdown report of the run.
    pub report: Option<PathBuf>,
}

/// A failed run is an `Ending` too, and has been reported. Only the output itself can fail this.
pub async fn run(agent: Pipe, options: Options) -> Result<Ending> {
    let began = Instant::now();
    let (mut record, mut printer) = (Record::new(&options.prompt), Printer::new(options.style));
    if let Err(error) = converse(agent, &options, &mut record, &mut printer).await {
        record.error = Some(format!("{error:#}"));
    }
    let printed = printer.finish(&record);
    if let Some(path) = &options.report {
        record.write_report(path, began.elapsed())?;
    }
    printed.map(|()| record.ending())
}

async fn converse(
    agent: Pipe,
    options: &Options,
    record: &mut Record,
    printer: &mut Printer,
) -> Result<()> {
    let capabilities = acp::ClientCapabilities::new()
        .session(acp::ClientSessionCapabilities::new().notices(acp::NoticeCapabilities::new()))
        .meta(protocol::to_meta(&ClientExtras { raw_output: true }));
    let (mut interrupt, mut terminate) =
        (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
    let (agent, mut inbox) = Connection::open(agent, capabilities).await?;
    let session =
        agent.start(options.start.clone(), &options.cwd, Some(&options.launch), false).await?;
    record.opened(&session);

    let mut prompting = Box::pin(
        agent.request(acp::PromptRequest::new(session.id.clone(), options.prompt.clone())),
    );
    let cancel = || agent.notify(acp::CancelNotification::new(session.id.clone()));
    let reply = loop {
        tokio::select! {
            biased;
            _ = interrupt.recv() => cancel(),
            _ = terminate.recv() => cancel(),
            Some(incoming) = inbox.recv() => match incoming {
                // Nobody reads the output any more, so more work would be wasted.
                Incoming::Update(update) => if record.take(update.update).iter().any(|event| printer.show(event).is_err()) {
                    cancel();
                },
                Incoming::Other(message) if message.method() == "_kit/reply_dropped" => {
                    let _ = printer.show(&record.drop_reply());
                }
                // An unattended session asks nothing, and a dropped question is a refusal.
                _ => {}
            },
            reply = &mut prompting => break reply,
        }
    };
    // Closing runs the last hooks and ends the session's processes.
    let closed = agent.request(acp::CloseSessionRequest::new(session.id.clone())).await;
    record.ended(reply?)?;
    Ok(closed.map(drop)?)
}
