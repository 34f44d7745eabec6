//! Signing in to a remote server.

use std::collections::HashMap;
use std::io::{BufRead, BufReader, Read, Write};
use std::os::unix::fs::PermissionsExt;
use std::process::Stdio;
use std::sync::Arc;

use axum::extract::Request;
use axum::http::StatusCode;
use axum::middleware::{self, Next};
use axum::response::IntoResponse;
use axum::routing::{get, post};
use axum::{Form, Json, Router};
use parking_lot::Mutex;
use url::Url;

use super::mock::{self, Mock};
use super::rig_with;
use crate::support::*;

type Fields = HashMap<String, String>;

#[derive(Default)]
struct Authority {
    /// Each token request. Only the latest one's token is good.
    grants: Vec<Fields>,
    is_revoked: bool,
    lacks_scope: bool,
}

fn guarded(origin: &str, authority: &Arc<Mutex<Authority>>) -> Router {
    let resource = json!({"resource": format!("{origin}/mcp"), "authorization_servers": [format!("{origin}/tenant")]});
    let issuer = json!({
        "issuer": format!("{origin}/tenant"),
        "authorization_endpoint": format!("{origin}/authorize"),
        "token_endpoint": format!("{origin}/token"),
        "registration_endpoint": format!("{origin}/register"),
        "code_challenge_methods_supported": ["S256"],
        "token_endpoint_auth_methods_supported": ["client_secret_post"],
    });
    let client = json!({"client_id": "kit-1", "client_secret": "hush", "redirect_uris": []});
    let (checking, granting) = (authority.clone(), authority.clone());
    // Nothing but a refusal tells where the metadata is.
    let metadata = format!(r#"resource_metadata="{origin}/about""#);
    let check = move |request: Request, next: Next| {
        let authority = checking.lock();
        let good = format!("Bearer token-{}", authority.grants.len());
        let is_good = request.headers().get("authorization").is_some_and(|sent| *sent == *good);
        let refusal = match (is_good && !authority.is_revoked, authority.lacks_scope) {
            (false, _) => Some((StatusCode::UNAUTHORIZED, r#"Bearer scope="read""#)),
            (_, true) => {
                Some((StatusCode::FORBIDDEN, r#"Bearer error="insufficient_scope", scope="write""#))
            }
            _ => None,
        };
        let refusal = refusal.map(|(status, reason)| (status, format!("{reason}, {metadata}")));
        async move {
            match refusal {
                Some((status, challenge)) => {
                    (status, [("www-authenticate", challenge)]).into_response()
                }
                None => next.run(request).await,
            }
        }
    };
    let grant = async move |Form(fields): Form<Fields>| {
        let mut authority = granting.lock();
        authority.grants.push(fields);
        (authority.is_revoked, authority.lacks_scope) = (false, false);
        let token = format!("token-{}", authority.grants.len());
        Json(json!({"access_token": token, "token_type": "Bearer", "refresh_token": "again"}))
    };
    Mock::echo()
        .routes()
        .route_layer(middleware::from_fn(check))
        .route("/about", get(Json(resource)))
        .route("/.well-known/oauth-authorization-server/tenant", get(Json(issuer)))
        .route("/register", post(Json(client)))
        .route("/token", post(grant))
}

/// Plays the browser, and returns the query of the page that it was sent to.
fn sign_in(rig: &Rig) -> Fields {
    let mut login = rig.command(&["mcp", "login", "mock"]);
    // With no programs to be found, no real browser opens.
    login.env("PATH", &rig.cwd).stdout(Stdio::null()).stderr(Stdio::piped());
    let mut login = login.spawn().unwrap();
    let mut lines = BufReader::new(login.stderr.take().unwrap()).lines().map(Result::unwrap);
    assert_eq!(lines.next().unwrap(), "Sign in at this address:");
    let page = Url::parse(&lines.next().unwrap()).unwrap();
    let query: Fields = page.query_pairs().into_owned().collect();
    let port = Url::parse(&query["redirect_uri"]).unwrap().port().unwrap();
    let mut browser = std::net::TcpStream::connect(("127.0.0.1", port)).unwrap();
    write!(browser, "GET /callback?code=c0de&state={} HTTP/1.1\r\n\r\n", query["state"]).unwrap();
    browser.read_to_end(&mut Vec::new()).unwrap();
    assert!(login.wait().unwrap().success(), "{:?}", lines.collect::<Vec<_>>());
    query
}

#[test]
fn a_sign_in_is_used_refreshed_widened_and_forgotten() {
    let authority = Arc::<Mutex<Authority>>::default();
    let origin = mock::serve(|origin| guarded(origin, &authority));
    let rig = rig_with(json!({"mock": {"url": format!("{origin}/mcp")}}));
    assert_has(rig.run(&["mcp", "list"]).stdout, "run `kit mcp login mock`");

    assert_eq!(sign_in(&rig)["scope"], "read");
    assert!(authority.lock().grants[0].contains_key("code_verifier"));
    let stored = || {
        let files = rig.path("~/.config/.kit/mcp").read_dir().unwrap().map(|it| it.unwrap().path());
        files.into_iter().find(|path| path.extension().unwrap() == "json")
    };
    assert_eq!(stored().unwrap().metadata().unwrap().permissions().mode() & 0o777, 0o600);
    let mut session = rig.session(&[]);
    let mut call = || session.call("mcp__mock__echo", json!({}));
    assert_has(call(), "got");

    authority.lock().is_revoked = true;
    assert_has(call(), "got");
    let refresh = authority.lock().grants[1].clone();
    assert_eq!((&*refresh["refresh_token"], &*refresh["client_secret"]), ("again", "hush"));

    authority.lock().lacks_scope = true;
    assert_has(call(), "kit mcp login mock");
    assert_eq!(sign_in(&rig)["scope"], "read write");
    assert_has(call(), "got");

    rig.run(&["mcp", "remove", "mock"]);
    assert_eq!(stored(), None);
}

#[test]
fn client_credentials_need_no_browser_and_outlast_their_token() {
    let authority = Arc::<Mutex<Authority>>::default();
    let origin = mock::serve(|origin| guarded(origin, &authority));
    let oauth = json!({"grant": "client_credentials", "clientId": "robot", "clientSecret": "hush"});
    let rig = rig_with(json!({"mock": {"url": format!("{origin}/mcp"), "oauth": oauth}}));
    let mut session = rig.session(&[]);
    assert_has(session.call("mcp__mock__echo", json!({})), "got");
    authority.lock().is_revoked = true;
    assert_has(session.call("mcp__mock__echo", json!({})), "got");

    let grants = authority.lock().grants.clone();
    let sent = ["grant_type", "client_id", "client_secret", "scope"].map(|key| &*grants[1][key]);
    assert_eq!((grants.len(), sent), (2, ["client_credentials", "robot", "hush", "read"]));
    assert!(!rig.path("~/.config/.kit/mcp").exists());
}
