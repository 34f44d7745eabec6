//! The HTTP+SSE transport of 2024: one stream of events in, one POST for each message out.

use std::collections::HashMap;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use futures::{FutureExt, StreamExt, TryStreamExt};
use rmcp::transport::AuthClient;
use rmcp::transport::streamable_http_client::StreamableHttpClient;
use url::Url;

use super::Channel;
use super::http::Http;
use crate::mcp::failure;

pub async fn channel(client: AuthClient<Http>, url: &Url) -> Result<Channel> {
    let opening = client.get_stream(url.as_str().into(), None, None, None, HashMap::new());
    let mut events = opening.await.map_err(|error| failure::of_transport(&error))?;
    let endpoint = loop {
        let event = events.try_next().await?.context("its event stream named no endpoint")?;
        if event.event.as_deref() == Some("endpoint") {
            break url.join(&event.data.unwrap_or_default()).context("its endpoint is no URL")?;
        }
    };
    ensure!(
        endpoint.origin() == url.origin(),
        "it asks for messages to go to another origin, {}",
        endpoint.origin().ascii_serialization()
    );
    let endpoint = Arc::<str>::from(endpoint.as_str());
    let send = move |message| {
        let (client, endpoint) = (client.clone(), endpoint.clone());
        async move { client.post_message(endpoint, message, None, None, HashMap::new()).await.map(drop) }
            .boxed()
    };
    let incoming = events.err_into().try_filter_map(|event| {
        std::future::ready(Ok(event.data.and_then(|data| super::parse(data.as_bytes()))))
    });
    Ok(Channel::Duplex { send: Box::new(send), incoming: incoming.boxed() })
}
