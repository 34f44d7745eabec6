use std::collections::BTreeMap;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::process::Stdio;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use parking_lot::Mutex;
use ring::rsa::{KeyPair, PublicKeyComponents};
use url::Url;

use super::web::{Answer, Web};
use super::{STORE, ask, fail, isolated, online, stored, succeed};
use crate::support::{Rig, Value, assert_has, json};

const TOKEN: &str = "auth.openai.com/api/accounts/oauth/token";

type Query = BTreeMap<String, String>;

/// The query of the address that kit asks the user to visit, if `text` holds one.
pub fn query_in(text: &str) -> Option<Query> {
    let address = text.split_whitespace().find(|word| word.starts_with("https://"))?;
    Some(Url::parse(address).unwrap().query_pairs().into_owned().collect())
}

/// Does what a browser does after a redirect, and returns the page.
pub fn come_back(to: &str, query: &str) -> String {
    let url = Url::parse(to).unwrap();
    let connect = || TcpStream::connect(("127.0.0.1", url.port().unwrap())).unwrap();
    let (_spare, mut stream) = (connect(), connect());
    write!(stream, "GET {}?{query} HTTP/1.1\r\nhost: kit\r\n\r\n", url.path()).unwrap();
    std::io::read_to_string(stream).unwrap()
}

/// Whether the login succeeded, and what it said at the end.
fn log_in(rig: &Rig, provider: &str, browse: impl FnOnce(Query)) -> (bool, String) {
    let mut command = rig.command(&["auth", "login", provider, "--browser"]);
    let mut kit = command.stderr(Stdio::piped()).spawn().unwrap();
    let mut said = BufReader::new(kit.stderr.take().unwrap());
    browse(said.by_ref().lines().find_map(|line| query_in(&line.unwrap())).unwrap());
    let rest = std::io::read_to_string(said).unwrap();
    (kit.wait().unwrap().success(), rest)
}

fn challenge_of(verifier: &str) -> String {
    URL_SAFE_NO_PAD.encode(ring::digest::digest(&ring::digest::SHA256, verifier.as_bytes()))
}

fn issuer_key() -> KeyPair {
    KeyPair::from_pkcs8(include_bytes!("mock-issuer-key.der")).unwrap()
}

fn id_token(claims: &Value) -> String {
    let parts = [json!({"alg": "RS256"}), claims.clone()];
    let signed = parts.map(|part| URL_SAFE_NO_PAD.encode(part.to_string())).join(".");
    let (mut signature, random) = ([0; 256], ring::rand::SystemRandom::new());
    let padding = &ring::signature::RSA_PKCS1_SHA256;
    issuer_key().sign(padding, &random, signed.as_bytes(), &mut signature).unwrap();
    format!("{signed}.{}", URL_SAFE_NO_PAD.encode(signature))
}

/// OpenAI, granting whatever `grant` holds at the time.
fn openai(grant: &Arc<Mutex<Value>>) -> Web {
    let grant = grant.clone();
    Web::start(move |visit| match visit.place.as_str() {
        TOKEN => Answer::json(200, grant.lock().clone()),
        "auth.openai.com/api/accounts/oauth/revoke" => Answer::json(200, json!({})),
        "auth.openai.com/.well-known/jwks.json" => {
            let key = PublicKeyComponents::<Vec<u8>>::from(issuer_key().public());
            let [n, e] = [key.n, key.e].map(|number| URL_SAFE_NO_PAD.encode(number));
            Answer::json(200, json!({"keys": [{"kty": "RSA", "n": n, "e": e}]}))
        }
        _ => Answer::hello(visit),
    })
}

fn claims_for(query: &Query) -> Value {
    json!({"iss": "https://auth.openai.com", "aud": ["issued"], "nonce": query["nonce"], "exp": 1u64 << 40})
}

fn grant_with(id_token: String) -> Value {
    json!({"access_token": "access", "refresh_token": "refresh", "id_token": id_token})
}

fn approve(query: &Query) {
    let answer = format!("code=c&client_id=issued&state={}", query["state"]);
    assert_has(come_back(&query["redirect_uri"], &answer), "return to kit");
}

fn expired_sign_in(rig: &Rig) {
    let tokens = json!({"type": "oauth", "client_id": "issued", "access_token": "stale", "refresh_token": "once", "expires_at": 1});
    rig.write(STORE, json!({"openai": tokens}).to_string());
}

#[test]
fn chatgpt_signs_in_answers_and_signs_out() {
    isolated(|| {
        let grant = Arc::default();
        let web = openai(&grant);
        let rig = online(&web);
        let mut queries = Vec::new();
        let mut sign_in = || {
            let (succeeded, said) = log_in(&rig, "openai", |query| {
                *grant.lock() = grant_with(id_token(&claims_for(&query)));
                assert_has(come_back(&query["redirect_uri"], "code=c&state=other"), "400");
                approve(&query);
                queries.push(query);
            });
            assert!(succeeded, "{said}");
        };
        sign_in();
        let visit = ask(&rig, &web, &[]);
        assert_eq!((&*visit.place, visit.key()), ("api.openai.com/v1/responses", Some("access")));
        let namespace = &visit.json()["tools"][0];
        assert_eq!([&namespace["type"], &namespace["tools"][0]["type"]], ["namespace", "function"]);
        succeed(&rig, &["auth", "logout", "openai"]);
        assert_eq!(web.visits().last().unwrap().form()["token"], "refresh");
        assert!(!rig.read(STORE).contains("access"));
        sign_in();

        let [first, second] = &queries[..] else { panic!() };
        let exchange = web.visits()[0].form();
        assert_eq!(challenge_of(&exchange["code_verifier"]), first["code_challenge"]);
        assert_eq!(
            [&first["client_id"], &first["agent_name_hint"]],
            ["dynamic_agent_client", "kit"]
        );
        assert_eq!([&exchange["client_id"], &second["client_id"]], ["issued", "issued"]);
        assert_eq!(first["ext_agent_host_id"], second["ext_agent_host_id"]);
        assert!(!second.contains_key("agent_name_hint"));
    });
}

#[test]
fn a_bad_grant_or_a_refusal_stores_nothing() {
    isolated(|| {
        let grant = Arc::default();
        let rig = online(&openai(&grant));
        let refused_with = |spoil: &dyn Fn(Value) -> Value| {
            let (succeeded, said) = log_in(&rig, "openai", |query| {
                *grant.lock() = spoil(claims_for(&query));
                approve(&query);
            });
            assert!(!succeeded);
            said
        };
        for (claim, wrong, cause) in [
            ("iss", json!("other"), "issuer"),
            ("aud", json!("other"), "another app"),
            ("aud", json!(1), "no valid `aud`"),
            ("nonce", json!(1), "another sign-in"),
            ("exp", json!(1), "expired"),
        ] {
            let said = refused_with(&|mut claims| {
                claims[claim] = wrong.clone();
                grant_with(id_token(&claims))
            });
            assert_has(said, cause);
        }
        let said = refused_with(&|claims| grant_with(format!("A{}", id_token(&claims))));
        assert_has(said, "not signed");
        let said = refused_with(&|claims| {
            let (genuine, other) = (id_token(&claims), id_token(&json!({})));
            let (signed, signature) = (genuine.rsplit_once('.'), other.rsplit_once('.'));
            grant_with(format!("{}.{}", signed.unwrap().0, signature.unwrap().1))
        });
        assert_has(said, "not signed");
        let said = refused_with(
            &|claims| json!({"access_token": "a", "id_token": id_token(&claims), "scope": "openid"}),
        );
        assert_has(said, "Plus or Pro");

        let (_, said) = log_in(&rig, "openai", |query| {
            come_back(&query["redirect_uri"], &format!("error=no&state={}", query["state"]));
        });
        assert_has(said, "refused: no");
        assert!(!rig.path(STORE).exists());
    });
}

#[test]
fn eight_processes_share_one_refresh() {
    isolated(|| {
        let is_spent = AtomicBool::new(false);
        let web = Web::start(move |visit| match visit.place.as_str() {
            TOKEN if is_spent.swap(true, Ordering::SeqCst) => Answer::json(400, json!({})),
            TOKEN => Answer::json(200, json!({"access_token": "fresh", "refresh_token": "next"})),
            _ if visit.key() == Some("fresh") => Answer::hello(visit),
            _ => Answer::json(401, json!({})),
        });
        let rig = online(&web);
        expired_sign_in(&rig);
        std::thread::scope(|scope| {
            for _ in 0..8 {
                scope.spawn(|| succeed(&rig, &["-p", "hi"]));
            }
        });
        assert_eq!(web.visits().iter().filter(|visit| visit.place == TOKEN).count(), 1);
        assert_eq!(stored(&rig)["openai"]["refresh_token"], "next");
    });
}

#[test]
fn the_log_of_a_failed_refresh_leaves_out_the_servers_words() {
    isolated(|| {
        let rig = online(&Web::start(|visit| {
            Answer::json(400, json!({"error": format!("bad: {}", visit.form()["refresh_token"])}))
        }));
        expired_sign_in(&rig);
        let log = fail(&rig, &["--debug", "-p", "hi"]);
        let line = log.lines().find(|line| line.contains("cannot renew")).unwrap();
        assert!(line.contains("400") && !line.contains("bad:"), "{line}");
    });
}

#[test]
fn a_failed_refresh_erases_nothing() {
    isolated(|| {
        for (status, advice) in [(400, "kit auth login openai"), (503, "cannot renew")] {
            let rig = online(&Web::start(move |_| Answer::json(status, json!({"error": "no"}))));
            expired_sign_in(&rig);
            let before = rig.read(STORE);
            assert_has(fail(&rig, &["--max-retries", "0", "-p", "hi"]), advice);
            assert_eq!(rig.read(STORE), before);
        }
    });
}

#[test]
fn openrouter_trades_the_code_for_a_key() {
    isolated(|| {
        let web = Web::start(|_| Answer::json(200, json!({"key": "granted"})));
        let (rig, mut challenge) = (online(&web), String::new());
        log_in(&rig, "openrouter", |query| {
            come_back(&query["callback_url"], "code=c");
            challenge = query["code_challenge"].clone();
        });
        let visit = &web.visits()[0];
        assert_eq!(visit.place, "openrouter.ai/api/v1/auth/keys");
        assert_eq!(challenge_of(visit.json()["code_verifier"].as_str().unwrap()), challenge);
        assert_eq!(stored(&rig)["providers"]["openrouter"]["api_key"], "granted");
    });
}

#[test]
fn a_github_outage_is_reported_with_its_status() {
    isolated(|| {
        let rig = online(&Web::start(|_| Answer::json(503, json!({"message": "Down."}))));
        assert_has(fail(&rig, &["auth", "login", "copilot", "--client-id", "mine"]), "503");
    });
}

#[test]
fn copilot_polls_until_the_user_has_answered() {
    isolated(|| {
        let polls = Mutex::new(vec![
            json!({"access_token": "granted", "token_type": "bearer"}),
            json!({"error": "authorization_pending"}),
            json!({"error": "access_denied"}),
        ]);
        let web = Web::start(move |visit| match visit.place.as_str() {
            "github.com/login/device/code" => Answer::json(
                200,
                json!({"device_code": "d", "user_code": "AB-12", "verification_uri": "https://github.com/login/device", "expires_in": 900, "interval": 0}),
            ),
            "github.com/login/oauth/access_token" => Answer::json(200, polls.lock().pop().unwrap()),
            _ => Answer::hello(visit),
        });
        let (rig, login) = (online(&web), ["auth", "login", "copilot", "--client-id", "mine"]);
        assert_has(fail(&rig, &login), "access_denied");
        assert_has(succeed(&rig, &login).stderr, "AB-12");
        assert!(web.visits().iter().all(|visit| visit.form()["client_id"] == "mine"));
        let visit = ask(&rig, &web, &[]);
        assert_eq!(visit.place, "api.githubcopilot.com/v1/messages");
        assert_eq!(visit.key(), Some("granted"));
    });
}
