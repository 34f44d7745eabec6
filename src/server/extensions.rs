//! The methods beyond ACP, which `protocol::messages` describes.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use agent_client_protocol::Error;
use anyhow::{Result, bail};
use serde::de::DeserializeOwned;
use serde_json::Value;
use tokio_util::sync::CancellationToken;

use super::methods::{Invalid, reply};
use super::peer::Abilities;
use super::replay::replay;
use super::updates::Translator;
use super::{Peer, Server, auth, prompt};
use crate::agent::Turn;
use crate::journal::{Entries, EntryId};
use crate::model::Assistant;
use crate::protocol::acp;
use crate::protocol::messages::*;
use crate::protocol::persistent::Position;
use crate::tools;

impl Server {
    pub(super) async fn extension(
        &self,
        method: &str,
        params: &str,
        peer: &Arc<Peer>,
    ) -> Result<Value> {
        match method {
            "_session/steering" => reply(self.steer(parse(params)?, peer).await?),
            "_kit/tree" => {
                let GetTree { session_id } = parse(params)?;
                reply(Tree { nodes: tree(self.hosted(&session_id)?.session.journal().entries()) })
            }
            "_kit/subagents" => {
                let ListSubagents { session_id } = parse(params)?;
                let listed = self.hosted(&session_id)?.session.list_subagents().into_iter();
                let subagents = listed.map(|it| Subagent {
                    id: it.id,
                    agent: it.record.agent,
                    task: it.record.task,
                    running: it.is_running,
                });
                reply(Subagents { subagents: subagents.collect() })
            }
            "_kit/subagent_transcript" => {
                let GetSubagentTranscript { session_id, subagent_id } = parse(params)?;
                let entries = self.hosted(&session_id)?.session.subagent_entries(&subagent_id)?;
                let mut updates = Vec::new();
                let mut translator = Translator::new(Abilities::default());
                let (streaming, start) = (Assistant::default(), Position::default());
                replay(&entries, &streaming, start, &mut translator, |update, _| {
                    updates.push(update)
                });
                reply(Transcript { updates })
            }
            "_kit/providers" => {
                let ListProviders { session_id } = parse(params)?;
                let known =
                    self.hosted(&session_id)?.session.project.models().providers().into_iter();
                reply(Providers {
                    providers: known
                        .map(|it| Provider { id: it.id, name: it.name, connected: it.connected })
                        .collect(),
                })
            }
            "_kit/connect" => {
                let Connect { session_id, provider, api_key } = parse(params)?;
                let session = &self.hosted(&session_id)?.session;
                session.project.models().store_key(&provider, &api_key)?;
                auth::keys_changed(session);
                reply(Done {})
            }
            "_kit/mentions" => {
                let FindMentions { session_id, query } = parse(params)?;
                let turn = self.aside(&session_id).await?;
                reply(Mentions {
                    mentions: tools::files::find_mentions(
                        &query,
                        turn.setup.mcp.resources(),
                        &turn.tool_context(),
                    )
                    .await,
                })
            }
            _ => Err(Error::method_not_found().into()),
        }
    }

    async fn steer(
        &self,
        Steer { session_id, prompt }: Steer,
        peer: &Arc<Peer>,
    ) -> Result<Steered> {
        let audience = &self.hosted(&session_id)?.audience;
        if audience.activity() == Activity::Idle {
            return Ok(Steered::PromptRequired);
        }
        let turn = self.aside(&session_id).await?;
        let mut prompt = turn.prepare(prompt::input(prompt, &turn.session), None).await?;
        if let Some(reason) = turn.screen(&mut prompt).await {
            bail!("A hook blocked the message: {reason}");
        }
        if !turn.session.steer(prompt) {
            return Ok(Steered::PromptRequired);
        }
        audience.expect_steering(peer);
        Ok(Steered::Injected)
    }

    /// For work beside whatever turn is running.
    async fn aside(&self, session_id: &acp::SessionId) -> Result<Turn> {
        Turn::begin(&self.hosted(session_id)?.session, CancellationToken::new()).await
    }
}

pub fn parse<T: DeserializeOwned>(params: &str) -> Result<T, Invalid> {
    serde_json::from_str(params).map_err(|error| Invalid(format!("invalid params: {error}")))
}

pub fn tree(entries: &Entries) -> Vec<TreeNode> {
    let current: HashSet<EntryId> = entries.backwards().map(|entry| entry.id).collect();
    let mut turn_of: HashMap<EntryId, Option<EntryId>> = HashMap::new();
    let mut nodes = Vec::new();
    for entry in entries.all() {
        let parent = entry.parent.and_then(|parent| *turn_of.get(&parent)?);
        turn_of.insert(entry.id, entry.turn_start().map_or(parent, |_| Some(entry.id)));
        nodes.extend(entry.turn_start().map(|prompt| TreeNode {
            id: entry.id,
            parent,
            text: prompt.as_typed(),
            on_current_branch: current.contains(&entry.id),
        }));
    }
    nodes
}
