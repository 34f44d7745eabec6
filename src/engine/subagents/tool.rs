//! The `subagent` tool.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context as _, Result};
use async_trait::async_trait;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tokio_util::sync::CancellationToken;

use super::reporter::Reporter;
use super::{RECORD_KEY, Record};
use crate::base::text;
use crate::customize::AgentProfile;
use crate::engine::StopReason;
use crate::engine::agent::Agent;
use crate::engine::conversation::Conversation;
use crate::engine::runner::Runner;
use crate::engine::setup::Setup;
use crate::journal::{Card, Content, Event, Journal, Kind, Prompt, Property};
use crate::model::{ToolSpec, Usage};
use crate::policy::Access;
use crate::tool_registry::SUBAGENT;
use crate::tools::{self, Call, Context, Output, Tool};

/// Begins the note, after a subagent's report, that tells the model how to continue it.
pub const ID_NOTE: &str = "\n\n[session_id: ";

#[derive(Clone)]
pub struct SubagentTool {
    pub parent: Arc<Agent>,
    pub setup: Arc<Setup>,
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

struct SubagentCall {
    tool: SubagentTool,
    arguments: Arguments,
    profile: AgentProfile,
}

impl Tool for SubagentTool {
    fn name(&self) -> &str {
        SUBAGENT
    }

    fn spec(&self) -> ToolSpec {
        let mut description =
            String::from("Hand a large task to an agent that sees nothing else. Agents:");
        for agent in &self.setup.custom.agents {
            description += &format!("\n{}: {}", agent.name, agent.description);
        }
        tools::spec::<Arguments>(SUBAGENT, &description)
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
            let earlier = super::list(&self.parent.project).into_iter().find(|it| it.id == *id);
            let earlier = earlier.with_context(|| {
                format!("There is no subagent {id:?}. Leave out session_id to start a new one.")
            })?;
            arguments.agent = Some(earlier.agent);
        }
        let profile = self.setup.agent_named(arguments.agent.as_deref().unwrap_or("general"))?;
        Ok(Box::new(SubagentCall { tool: self.clone(), arguments, profile: profile.clone() }))
    }
}

#[async_trait]
impl Call for SubagentCall {
    fn card(&self) -> Card {
        let task = &self.arguments.task;
        let start = text::code_span(&text::one_line(task, 60));
        Card::new(Kind::Other, format!("Subagent {}: {start}", self.profile.name))
            .with(Content::Markdown(task.clone()))
    }

    fn accesses(&self) -> Vec<Access> {
        vec![Access::Subagent(self.profile.name.clone())]
    }

    async fn run(self: Box<Self>, context: &Context) -> Result<Output> {
        let child = Arc::new(self.open(&context.call_id).await?);
        let cancel = context.cancel.child_token();
        let _running = SubagentRun::start(&child, cancel.clone());
        let failure =
            self.run_turn(Runner::new(child.clone(), self.tool.setup.clone(), cancel)).await?;

        self.tool.parent.add_rejections(child.rejections());
        let failed = failure.is_some();
        let paragraphs: Vec<_> = failure.into_iter().chain(latest(&child, answer_text)).collect();
        let report = paragraphs.join("\n\n");
        let output = Output::text(format!("{report}{ID_NOTE}{}]", child.conversation.id));
        Ok(Output { failed, ..output.showing(vec![Content::Markdown(report)]) })
    }
}

impl SubagentCall {
    async fn open(&self, call_id: &str) -> Result<Agent> {
        let Self { tool: SubagentTool { parent, .. }, arguments, profile } = self;
        let (project, store) = (&parent.project, super::store(&parent.project));
        let mut journal = match &arguments.session_id {
            Some(id) => Journal::open(&store, id)?.0,
            None => Journal::new(project.params.new_header(), Some(&store)),
        };
        journal.redact(&project.secrets());
        let reporter = Reporter::new(parent.conversation.clone(), call_id, &profile.name);
        let conversation = Conversation::new(journal, Arc::new(reporter));
        conversation.record_unfinished()?;
        let child = Agent::subagent(project.clone(), conversation, profile.clone());
        match arguments.model.as_ref().or(profile.model.as_ref()) {
            Some(model) => _ = child.model.choose(Some(model), None).await?,
            None => child.model.substitute(parent.model.current().await?),
        }
        if arguments.session_id.is_none() {
            let key = format!("{RECORD_KEY}{}", child.conversation.id);
            let task = text::one_line(&arguments.task, 200);
            let value = json!(Record { agent: profile.name.clone(), task });
            parent.conversation.set(Property::Data { key, value })?;
        }
        Ok(child)
    }

    /// Returns what went wrong, if the subagent did not finish.
    async fn run_turn(&self, runner: Runner) -> Result<Option<String>> {
        let mut turn = Box::pin(runner.run(Prompt::text(&self.arguments.task), None));
        let limit = self.profile.timeout.unwrap_or(Duration::MAX);
        let Ok(ended) = tokio::time::timeout(limit, &mut turn).await else {
            runner.cancel.cancel();
            turn.await?;
            return Ok(Some("The subagent ran out of time.".into()));
        };
        Ok(match ended {
            Ok(StopReason::Done) => None,
            Ok(StopReason::Cancelled) => Some("The user stopped this subagent.".into()),
            Ok(_) => {
                let why = latest(&runner.agent, notice_text).unwrap_or_default();
                Some(format!("The subagent did not finish. {why}"))
            }
            Err(error) => Some(format!("The subagent failed: {error:#}")),
        })
    }
}

/// Lists a subagent as running. However it ends, dropping this counts its tokens as its parent's.
struct SubagentRun<'a> {
    child: &'a Agent,
    entries_before: usize,
}

impl<'a> SubagentRun<'a> {
    fn start(child: &'a Agent, cancel: CancellationToken) -> Self {
        child.project.subagents.0.lock().insert(child.conversation.id.clone(), cancel);
        Self { child, entries_before: child.conversation.journal().entries().all().len() }
    }
}

impl Drop for SubagentRun<'_> {
    fn drop(&mut self) {
        let Agent { project, conversation, .. } = self.child;
        project.subagents.0.lock().remove(&conversation.id);
        conversation.journal().close();
        let mut spent = Usage::default();
        for entry in conversation.journal().entries().all().iter().skip(self.entries_before) {
            spent += entry.event.usage();
        }
        // If the journal fails here, it fails on the call's result too, and that is reported.
        let _ = project.conversation.record(Event::Spent(spent));
    }
}

fn latest(agent: &Agent, text_of: fn(&Event) -> Option<String>) -> Option<String> {
    agent.conversation.journal().entries().latest_turn().find_map(|entry| text_of(&entry.event))
}

fn answer_text(event: &Event) -> Option<String> {
    let Event::Reply { message, void: false, .. } = event else { return None };
    Some(message.text()).filter(|text| !text.trim().is_empty())
}

fn notice_text(event: &Event) -> Option<String> {
    let Event::Notice { text, .. } = event else { return None };
    Some(text.clone())
}
