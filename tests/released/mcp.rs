//! A sign-in to an MCP server.

use std::collections::HashMap;

use axum::extract::Request;
use axum::http::StatusCode;
use axum::middleware::{self, Next};
use axum::response::IntoResponse;
use axum::routing::{get, post};
use axum::{Form, Json, Router};

use super::*;
use crate::mcp::mock::{self, Mock};

const RENEWED: &str = "renewed-token";

/// A server that takes `token` alone. It grants `RENEWED` only for the stored refresh token and secret.
fn guarded(token: &'static str) -> Router {
    let origin = format!("http://127.0.0.1:{MCP_PORT}");
    let resource = json!({"resource": format!("{origin}/mcp"), "authorization_servers": [origin]});
    let issuer = json!({
        "issuer": origin,
        "authorization_endpoint": format!("{origin}/authorize"),
        "token_endpoint": format!("{origin}/token"),
        "code_challenge_methods_supported": ["S256"],
        "token_endpoint_auth_methods_supported": ["client_secret_post"],
    });
    let check = move |request: Request, next: Next| async move {
        let sent = request.headers().get("authorization");
        if sent.is_some_and(|sent| *sent == format!("Bearer {token}")) {
            return next.run(request).await;
        }
        (StatusCode::UNAUTHORIZED, [("www-authenticate", "Bearer")]).into_response()
    };
    let grant = async move |Form(fields): Form<HashMap<String, String>>| {
        let sent = ["client_id", "client_secret", "refresh_token"].map(|name| &*fields[name]);
        assert_eq!(sent, ["made-up-client", "made-up-secret", "made-up-mcp-refresh"]);
        Json(json!({"access_token": RENEWED, "token_type": "Bearer"}))
    };
    Mock::echo()
        .routes()
        .route_layer(middleware::from_fn(check))
        .route("/.well-known/oauth-protected-resource/mcp", get(Json(resource)))
        .route("/.well-known/oauth-authorization-server", get(Json(issuer)))
        .route("/token", post(grant))
}

fn call_a_server_that_takes(token: &'static str) {
    let mut rig = restore();
    move_to(&mut rig, "home", "trusted");
    forward(MCP_PORT, &mock::serve(|_| guarded(token)));
    let result = rig.session(&[]).call("mcp__tracker__echo", json!({"text": "ping"}));
    assert_has(result, r#"got "ping""#);
}

#[test]
fn the_stored_token_is_sent() {
    isolated(|| call_a_server_that_takes("made-up-mcp-token"));
}

#[test]
fn a_refused_token_is_renewed() {
    isolated(|| call_a_server_that_takes(RENEWED));
}
