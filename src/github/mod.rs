//! The front end that answers `/kit` comments on GitHub.

mod api;
mod checkout;
mod event;
mod reply;
mod thread;

#[cfg(test)]
mod tests;

use anyhow::{Context, Result, ensure};
pub use api::Api;
use checkout::{Change, Checkout, Remote};
pub use checkout::{Git, GitCall};
use event::Request;
use serde::Deserialize;
use serde_json::{Value, json};
use thread::Thread;

use crate::base::http::Network;
use crate::base::{Environment, Mask, text};
use crate::client::console::say;
use crate::client::{Connection, Ending, Event, Record, Start};
use crate::protocol::{Launch, Pipe, acp};

/// One run of the workflow.
pub struct Job<'a> {
    pub token: String,
    /// For the token and the model keys.
    pub mask: Mask,
    /// Its environment no longer holds the token.
    pub launch: Launch,
    pub network: Network,
    pub git: &'a dyn Git,
}

pub async fn run(agent: Pipe, job: Job<'_>) -> Result<Ending> {
    let env = &job.launch.env;
    let Some(request) = Request::of_event(env)? else {
        log("this event is not a new /kit comment, so there is nothing to do");
        return Ok(Ending::Done);
    };
    let api = Api::new(&job.network, &request.repository, Some(&job.token))?;
    check_permission(&api, &request.author).await?;
    if let Err(error) = api.post::<Value>(&request.reactions(), json!({"content": "eyes"})).await {
        log(&format!("{error:#}"));
    }

    let run = Run { job, api, request };
    let mut paragraphs = Vec::new();
    let ending = run.work(agent, &mut paragraphs).await.unwrap_or_else(|error| {
        log(&format!("{error:#}"));
        paragraphs.push(reply::failure("I could not finish", &error));
        Ending::Failed
    });
    let body = reply::body(&paragraphs, &run.job.mask);
    let posted = run.api.post::<Value>(&run.request.replies(), json!({"body": body})).await;
    if posted.is_err() {
        body.lines().for_each(log);
    }
    posted.map(|_| ending).context("cannot post the reply, which is shown above")
}

async fn check_permission(api: &Api, author: &str) -> Result<()> {
    #[derive(Deserialize)]
    struct Access {
        permission: String,
    }
    let asked = api.get(&["collaborators", author, "permission"].map(String::from)).await;
    let Access { permission } = asked.context("cannot tell whether the commenter may write")?;
    ensure!(
        matches!(&*permission, "admin" | "write"),
        "{author} may not write to this repository, so the request is ignored"
    );
    Ok(())
}

struct Run<'a> {
    job: Job<'a>,
    api: Api,
    request: Request,
}

impl Run<'_> {
    /// Adds to the `reply` as it goes, so that a late failure loses nothing.
    async fn work(&self, agent: Pipe, reply: &mut Vec<String>) -> Result<Ending> {
        let Job { token, launch, git, .. } = &self.job;
        checkout::refuse_stored_token(*git, &launch.dir, token).await?;
        let thread = Thread::read(&self.api, &self.request).await?;
        let server = runner_variable(&launch.env, "GITHUB_SERVER_URL")?;
        let remote = Remote { url: format!("{server}/{}", self.request.repository), token };
        let scratch = tempfile::tempdir_in(runner_variable(&launch.env, "RUNNER_TEMP")?)
            .context("cannot make a folder in RUNNER_TEMP")?;
        let checkout = Checkout::fetch(*git, remote, &thread.git_ref, scratch.path()).await?;

        let mut launch = Launch { unattended: true, ..launch.clone() };
        if thread.branch.is_none() {
            launch.flags.insert("trust-project".into(), false.into());
            // Even instructions, which elsewhere need no trust.
            launch.flags.insert("bare".into(), true.into());
        }
        let prompt = thread.prompt(&self.request, &scratch.path().join("thread.md"))?;
        let record = run_turn(agent, &launch, &checkout, prompt, &self.job.mask).await?;
        reply.extend(reply::summary(&record));

        let title = self.request.title();
        if let Some(change) = checkout.commit(&title, &self.request.url).await? {
            match &thread.branch {
                Some(base) => self.propose(&change, base, &record, reply).await?,
                // On a branch here, the fork's files would be as trusted as the repository's own.
                None => reply.push(reply::patch(
                    "This pull request comes from a fork, so I pushed nothing.",
                    &change.patch().await?,
                )),
            }
        }
        Ok(record.ending())
    }

    async fn propose(
        &self,
        change: &Change<'_>,
        base: &str,
        record: &Record,
        reply: &mut Vec<String>,
    ) -> Result<()> {
        #[derive(Deserialize)]
        struct Opened {
            number: u64,
        }
        let Request { number, comment_id, url, .. } = &self.request;
        let attempt = self.job.launch.env.get("GITHUB_RUN_ATTEMPT").unwrap_or("1");
        let branch = format!("kit-{number}-{comment_id}-{attempt}");
        if let Err(error) = change.push(&branch).await {
            reply.push(reply::patch("I could not push my changes.", &change.patch().await?));
            return Err(error);
        }

        let body = [reply::summary(record), vec![format!("Asked for in {url}")]].concat();
        let pull = json!({
            "title": self.job.mask.apply(self.request.title()),
            "head": branch,
            "base": base,
            "body": reply::body(&body, &self.job.mask),
        });
        let opened = self.api.post(&["pulls".into()], pull).await;
        let Opened { number } = opened.with_context(|| {
            format!(
                "my changes are on the branch {branch}, but I could not open a pull request. \
                 Check that Settings > Actions > General lets workflows create them"
            )
        })?;
        reply.push(format!("I opened #{number} with my changes."));
        Ok(())
    }
}

/// A turn that fails is a `Record` too. When this returns, the session's processes have ended.
async fn run_turn(
    agent: Pipe,
    launch: &Launch,
    checkout: &Checkout<'_>,
    prompt: String,
    mask: &Mask,
) -> Result<Record> {
    let prompt = vec![acp::ContentBlock::from(prompt)];
    let mut record = Record::new(&prompt);
    let (agent, mut inbox) = Connection::open_headless(agent, None).await?;
    let session = agent.start(Start::New, &checkout.folder, Some(launch), false).await?;
    let on_event = |event: &Event| match event {
        Event::ToolCall { title: line, .. } | Event::Notice { text: line, .. } => {
            log(&mask.apply(line))
        }
        _ => {}
    };
    let prompt = acp::PromptRequest::new(session.id.clone(), prompt);
    if let Err(error) = record.follow(agent.request(prompt), &mut inbox, on_event, drop).await {
        log(&mask.apply(format!("{error:#}")));
        record.error = Some(format!("{error:#}"));
    }
    agent.request(acp::CloseSessionRequest::new(session.id)).await?;
    Ok(record)
}

fn runner_variable<'a>(env: &'a Environment, name: &str) -> Result<&'a str> {
    env.get(name).with_context(|| {
        format!("{name} is not set: this command runs in the workflow of `kit github install`")
    })
}

/// The runner obeys `::` at the start of a line of the log, and `##[` anywhere in it.
fn log(line: &str) {
    say(format!("kit: {}", text::one_line(line, 2000).replace("##[", "## [")));
}
