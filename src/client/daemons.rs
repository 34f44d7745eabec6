//! The daemons that a front end can reach: this machine's, and those of paired hosts.

use std::time::Duration;

use anyhow::{Context, Result};
use async_trait::async_trait;

use super::Connection;
use crate::protocol::Pipe;
use crate::protocol::lasting::{ListLiveSessions, LiveSession};

/// A host that is asleep must not hold up a list for long.
const TIME_TO_LIST: Duration = Duration::from_secs(8);

/// A paired host's name, or `None` for this machine.
pub type Place = Option<String>;

/// When to start this machine's daemon, if it is not running.
#[derive(Clone, Copy, PartialEq)]
pub enum Wake {
    Never,
    /// But not if the user stopped it.
    AfterCrash,
    Always,
}

#[async_trait]
pub trait Daemons: Send + Sync {
    /// This machine, and then each paired host.
    fn places(&self) -> Result<Vec<Place>>;

    async fn dial(&self, place: &Place, wake: Wake) -> Result<Pipe>;
}

#[derive(Debug, thiserror::Error)]
#[error("no daemon is running; `kit attach` or `kit daemon` starts one")]
pub struct NotRunning;

/// The host said no, so trying again is of no use.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct TurnedAway(pub String);

/// The live sessions at each place, all asked at once. A daemon that is not running has none.
pub async fn survey(
    daemons: &dyn Daemons,
    places: Vec<Place>,
) -> Vec<(Place, Result<Vec<LiveSession>>)> {
    let ask = |place: Place| async move {
        let list = async {
            let pipe = match daemons.dial(&place, Wake::Never).await {
                Err(error) if error.is::<NotRunning>() => return Ok(Vec::new()),
                dialled => dialled?,
            };
            let (agent, _) = Connection::open_headless(pipe, None).await?;
            anyhow::Ok(agent.request(ListLiveSessions {}).await?.sessions)
        };
        let listed = tokio::time::timeout(TIME_TO_LIST, list).await;
        (place, listed.ok().context("it does not answer").flatten())
    };
    futures::future::join_all(places.into_iter().map(ask)).await
}

pub fn name_of(place: &Place) -> &str {
    place.as_deref().unwrap_or("this machine")
}
