//! The one-shot front end: one prompt, its answer on stdout, and an exit code.

mod input;
mod printer;
mod report;

use std::io;

use anyhow::Result;
pub use input::prompt;
use printer::Printer;
pub use printer::Style;
pub use report::Report;

use crate::base::Mask;
use crate::client::{Connection, Ending, Event, Record, Start};
use crate::platform::StopSignal;
use crate::protocol::{Launch, Pipe, acp};

pub struct Options {
    pub prompt: Vec<acp::ContentBlock>,
    pub start: Start,
    pub launch: Launch,
    pub style: Style,
    pub report: Option<Report>,
}

/// A failed run is an `Ending` too, and has been reported. Only the output itself can fail this.
pub async fn run(agent: Pipe, options: Options, mask: Mask) -> Result<Ending> {
    let (mut record, mut printer) =
        (Record::new(&options.prompt), Printer::new(options.style, mask));
    if let Err(error) = run_turn(agent, &options, &mut record, &mut printer).await {
        record.error = Some(format!("{error:#}"));
    }
    let printed = printer.finish(&record);
    if let Some(report) = &options.report {
        report.write(&record, &printer.mask)?;
    }
    match printed {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => Err(error.into()),
        _ => Ok(record.ending()),
    }
}

async fn run_turn(
    agent: Pipe,
    options: &Options,
    record: &mut Record,
    printer: &mut Printer,
) -> Result<()> {
    // The first signal cancels the turn. A second ends kit, even while its output is blocked.
    let mut stop = StopSignal::catch_once()?;
    let (agent, mut inbox) = Connection::open_headless(agent, None).await?;
    let session = agent
        .start(options.start.clone(), &options.launch.dir, Some(&options.launch), false)
        .await?;
    record.opened(&session);

    let on_event = |event: &Event| {
        // Nobody reads the output any more, so more work would be wasted.
        if printer.show(event).is_err() {
            agent.cancel(&session.id);
        }
    };
    let prompt = acp::PromptRequest::new(session.id.clone(), options.prompt.clone());
    // An unattended session asks nothing, and a dropped question is a refusal.
    let mut turn = Box::pin(record.follow(agent.request(prompt), &mut inbox, on_event, drop));
    let ended = loop {
        tokio::select! {
            biased;
            ended = &mut turn => break ended,
            () = stop.recv() => agent.cancel(&session.id),
        }
    };
    // Closing runs the last hooks and ends the session's processes.
    let closed = agent.request(acp::CloseSessionRequest::new(session.id.clone())).await;
    ended?;
    Ok(closed.map(drop)?)
}
