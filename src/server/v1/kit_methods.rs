//! The methods that kit adds to ACP. `protocol` has their types.

use agent_client_protocol::Error;
use anyhow::{Result, ensure};
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::methods::reply;
use super::peer::Capabilities;
use super::replay::replay;
use super::updates::Translator;
use super::{Connection, content, listing};
use crate::engine::{self, Invalid};
use crate::journal::Entries;
use crate::model::Assistant;
use crate::protocol::messages::*;
use crate::protocol::persistent::{Detach, FindSession, ListFolders, LiveSessions, Position};

pub async fn route(connection: &Connection, method: &str, params: &str) -> Result<Value> {
    match method {
        "_session/steering" => {
            let Steer { session_id, prompt } = parse(params)?;
            let session = connection.session(&session_id)?;
            let input = content::input(prompt, session.cwd());
            let has_joined = session.steer(input, connection.peer.id).await?;
            reply(if has_joined { Steered::Injected } else { Steered::PromptRequired })
        }
        "_kit/tree" => {
            let GetTree { session_id } = parse(params)?;
            let session = connection.session(&session_id)?;
            reply(Tree { nodes: session.read_journal(|journal| engine::tree(journal.entries())) })
        }
        "_kit/subagents" => {
            let ListSubagents { session_id } = parse(params)?;
            reply(Subagents { subagents: connection.session(&session_id)?.subagents() })
        }
        "_kit/subagent_transcript" => {
            let GetSubagentTranscript { session_id, subagent_id } = parse(params)?;
            reply(transcript(&connection.session(&session_id)?.subagent_entries(&subagent_id)?))
        }
        "_kit/providers" => {
            let ListProviders { session_id } = parse(params)?;
            let known = connection.session(&session_id)?.models().accounts().providers();
            let known = known.into_iter().map(|it| Provider {
                id: it.id,
                name: it.name,
                connected: it.key.is_some(),
            });
            reply(Providers { providers: known.collect() })
        }
        "_kit/connect" => {
            let Connect { session_id, provider, api_key } = parse(params)?;
            let session = connection.session(&session_id)?;
            session.models().accounts().store_key(&provider, &api_key)?;
            session.keys_changed();
            reply(Done {})
        }
        "_kit/mentions" => {
            let FindMentions { session_id, query } = parse(params)?;
            let session = connection.session(&session_id)?;
            reply(Mentions { mentions: session.find_mentions(&query).await? })
        }
        "_kit/live_sessions" => reply(LiveSessions { sessions: connection.sessions().list() }),
        "_kit/find_session" => {
            let FindSession { name } = parse(params)?;
            reply(listing::find_session(connection, name).await?)
        }
        "_kit/folders" => {
            let ListFolders { path } = parse(params)?;
            reply(listing::folders(&connection.launch().env, path).await?)
        }
        _ => Err(Error::method_not_found().into()),
    }
}

pub fn detach(connection: &Connection, params: &str) -> Result<Value> {
    let Detach { session_id } = parse(params)?;
    ensure!(
        connection.sessions().is_persistent,
        Invalid("only the daemon's sessions can be detached".into())
    );
    connection.session(&session_id)?.unsubscribe(connection.peer.id);
    reply(Done {})
}

fn transcript(entries: &Entries) -> Transcript {
    let (mut updates, mut translator) = (Vec::new(), Translator::new(Capabilities::default()));
    let keep = |update, _| updates.push(update);
    replay(entries, &Assistant::default(), Position::default(), &mut translator, keep);
    Transcript { updates }
}

fn parse<T: DeserializeOwned>(params: &str) -> Result<T, Invalid> {
    serde_json::from_str(params).map_err(|error| Invalid(format!("invalid params: {error}")))
}
