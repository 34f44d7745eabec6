//! The `subagent` tool.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, anyhow};
use async_trait::async_trait;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::Record;
use super::reporter::Reporter;
use crate::agent::prefix::find_agent;
use crate::agent::{Session, Setup, Stop, Turn};
use crate::base::text;
use crate::customize::AgentProfile;
use crate::journal::{Card, Content, Event, Journal, Kind, Prompt, keys};
use crate::model::{ToolSpec, Usage};
use crate::policy::Access;
use crate::tools::{self, Call, Context, Output, Tool};

#[derive(Clone)]
pub struct SubagentTool {
    parent: Arc<Session>,
    setup: Arc<Setup>,
}

#[derive(Deserialize, Serialize, JsonSchema)]
struct Arguments {
    #[serde(alias = "prompt")]
    task: String,
    #[serde(alias = "subagent_type")]
    agent: Option<String>,
    model: Option<String>,
    /// To continue one
    session_id: Option<String>,
}

struct Errand {
    tool: SubagentTool,
    arguments: Arguments,
    profile: AgentProfile,
}

impl SubagentTool {
    pub fn of(turn: &Turn) -> Arc<dyn Tool> {
        Arc::new(Self { parent: turn.session.clone(), setup: turn.setup.clone() })
    }
}

impl Tool for SubagentTool {
    fn name(&self) -> &str {
        "subagent"
    }

    fn spec(&self) -> ToolSpec {
        let agents: String = self
            .setup
            .custom
            .agents
            .iter()
            .map(|agent| format!("\n{}: {}", agent.name, agent.description))
            .collect();
        tools::spec::<Arguments>(
            self.name(),
            &format!("Hand a large task to an agent that sees nothing else. Agents:{agents}"),
        )
    }

    fn is_parallel(&self) -> bool {
        true
    }

    fn normalize(&self, arguments: Value) -> Value {
        tools::canonical::<Arguments>(arguments)
    }

    fn call(&self, arguments: Value, _: &Context) -> Result<Box<dyn Call>> {
        let mut arguments: Arguments = tools::parse(arguments)?;
        for optional in [&mut arguments.agent, &mut arguments.model, &mut arguments.session_id] {
            optional.take_if(|text| text.trim().is_empty());
        }
        if let Some(id) = &arguments.session_id {
            let earlier = self.parent.list_subagents().into_iter().find(|listed| listed.id == *id);
            let unknown =
                || anyhow!("There is no subagent {id:?}. Leave out session_id to start a new one.");
            arguments.agent = Some(earlier.ok_or_else(unknown)?.record.agent);
        }
        let profile =
            find_agent(&self.setup.custom.agents, arguments.agent.as_deref().unwrap_or("general"))?
                .clone();
        Ok(Box::new(Errand { tool: self.clone(), arguments, profile }))
    }
}

#[async_trait]
impl Call for Errand {
    fn card(&self) -> Card {
        let title = format!(
            "Subagent {}: {}",
            self.profile.name,
            text::code_span(&text::one_line(&self.arguments.task, 60))
        );
        Card {
            content: vec![Content::Markdown(self.arguments.task.clone())],
            ..Card::new(Kind::Other, title)
        }
    }

    fn access(&self) -> Access {
        Access::Subagent(self.profile.name.clone())
    }

    async fn run(self: Box<Self>, context: &Context) -> Result<Output> {
        let parent = &self.tool.parent;
        let child = self.open(&context.call_id).await?;
        let stop_it = context.cancel.child_token();
        parent.subagents.0.lock().insert(child.id.clone(), stop_it.clone());
        let _accounting = Accounting {
            parent,
            child: &child,
            entries_before: child.journal().entries().all().len(),
        };

        let turn = Turn::new(child.clone(), self.tool.setup.clone(), stop_it.clone());
        let mut running = Box::pin(turn.run(Prompt::text(&self.arguments.task)));
        let trouble =
            match tokio::time::timeout(self.profile.timeout.unwrap_or(Duration::MAX), &mut running)
                .await
            {
                Ok(Ok(Stop::Done)) => None,
                Ok(Ok(Stop::Cancelled)) => Some("The user stopped this subagent.".into()),
                Ok(Ok(_)) => Some(format!(
                    "The subagent did not finish. {}",
                    latest(&child, notice_text).unwrap_or_default()
                )),
                Ok(Err(error)) => Some(format!("The subagent failed: {error:#}")),
                Err(_) => {
                    stop_it.cancel();
                    running.await?;
                    Some("The subagent ran out of time.".into())
                }
            };
        let failed = trouble.is_some();
        let report =
            trouble.into_iter().chain(latest(&child, answer_text)).collect::<Vec<_>>().join("\n\n");
        let output = Output::text(format!("{report}\n\n[session_id: {}]", child.id))
            .showing(vec![Content::Markdown(report)]);
        Ok(Output { failed, ..output })
    }
}

impl Errand {
    async fn open(&self, call_id: &str) -> Result<Arc<Session>> {
        let Self { tool: SubagentTool { parent, .. }, arguments, profile } = self;
        let (project, store) = (&parent.project, parent.subagent_store());
        let mut journal = match &arguments.session_id {
            Some(id) => Journal::open(&store, id)?.0,
            None => Journal::new(project.opening.new_header(), Some(&store)),
        };
        journal.redact(&project.models().secrets().values);
        let reporter = Arc::new(Reporter::new(parent.clone(), call_id, &profile.name));
        let child =
            Arc::new(Session::new(project.clone(), journal, reporter, Some(profile.clone())));
        child.settle()?;
        match arguments.model.as_ref().or(profile.model.as_ref()) {
            Some(model) => _ = child.choose(Some(model), None).await?,
            None => child.substitute(parent.model().await?),
        }
        if arguments.session_id.is_none() {
            let record =
                Record { agent: profile.name.clone(), task: text::one_line(&arguments.task, 200) };
            parent.set(&format!("{}{}", keys::SUBAGENT, child.id), json!(record))?;
        }
        Ok(child)
    }
}

/// However the subagent ends, it is no longer running, and its tokens count as its parent's.
struct Accounting<'a> {
    parent: &'a Session,
    child: &'a Session,
    entries_before: usize,
}

impl Drop for Accounting<'_> {
    fn drop(&mut self) {
        self.parent.subagents.0.lock().remove(&self.child.id);
        self.child.journal().close();
        let mut spent = Usage::default();
        for entry in self.child.journal().entries().all().iter().skip(self.entries_before) {
            spent += entry.event.usage();
        }
        // A journal that fails here fails the call's result next, which is reported.
        let _ = self.parent.record(Event::Spent(spent));
    }
}

fn latest(session: &Session, text_of: fn(&Event) -> Option<String>) -> Option<String> {
    let journal = session.journal();
    journal
        .entries()
        .backwards()
        .take_while(|entry| entry.turn_start().is_none())
        .find_map(|entry| text_of(&entry.event))
}

fn answer_text(event: &Event) -> Option<String> {
    let Event::Reply { message, void: false, .. } = event else { return None };
    Some(message.text()).filter(|text| !text.trim().is_empty())
}

fn notice_text(event: &Event) -> Option<String> {
    let Event::Notice { text, .. } = event else { return None };
    Some(text.clone())
}
