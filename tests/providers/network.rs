use super::web::{self, Answer, Web};
use super::{ask, fail, isolated, succeed};
use crate::support::{Rig, assert_has, json};

#[test]
fn a_company_authority_is_trusted_only_when_named() {
    let web = Web::start(Answer::hello);
    let url = web.url().replace("http", "https");
    let rig = Rig::without_model().with_env("KIT_PROVIDER_URL", &url);
    assert_has(fail(&rig, &["--max-retries", "0", "-p", "hi"]), "certificate");
    assert!(web.visits().is_empty());

    let saved_on_windows = format!("\u{feff}{}", web::authority_pem().replace('\n', "\r\n"));
    let file = rig.write("ca.pem", saved_on_windows);
    ask(&rig, &web, &["--ca-file", "ca.pem"]);
    ask(&rig, &web, &["--tls-skip-verify"]);
    rig.write("notes.txt", "no certificate");
    assert_has(fail(&rig, &["--ca-file", "notes.txt", "-p", "hi"]), "PEM");
    ask(&rig.with_env("NODE_EXTRA_CA_CERTS", file.to_str().unwrap()), &web, &[]);
}

#[test]
fn a_proxy_serves_all_but_loopback_and_no_proxy() {
    isolated(|| {
        let (proxy, nearby) = (Web::start(Answer::hello), Web::start(Answer::hello));
        let rig = Rig::without_model().with_env("http_proxy", &proxy.url());
        ask(&rig, &nearby, &["--provider-url", &nearby.url()]);
        assert!(proxy.visits().is_empty());

        let remote = ["--provider-url", "http://models.test/v1", "--max-retries", "0", "-p", "hi"];
        succeed(&rig, &remote);
        assert_eq!(proxy.asked().path, "http://models.test/v1/chat/completions");
        fail(&rig.with_env("NO_PROXY", "other.test, .test"), &remote);
        assert_eq!(proxy.visits().len(), 1);
    });
}

#[test]
fn a_redirect_carries_no_key_to_another_server() {
    let other = Web::start(Answer::hello);
    let target = format!("{}/v1/messages", other.url());
    let web = Web::start(move |_| Answer::redirect(&target));
    let rig = Rig::without_model().with_env("ANTHROPIC_API_KEY", "key");
    let said = fail(&rig, &["-m", "anthropic/x", "--provider-url", &web.url(), "-p", "hi"]);
    assert_has(said, &other.url());
    assert!(other.visits().is_empty());
}

#[test]
fn a_redirect_within_a_server_is_followed() {
    let web = Web::start(|visit| match visit.path.strip_prefix("/old") {
        Some(rest) => Answer::redirect(rest),
        None => Answer::hello(visit),
    });
    let url = format!("{}/old/v1/chat/completions/", web.url());
    let flags = ["--provider-url", &url, "--provider-api-key", "key"];
    let visit = ask(&Rig::without_model(), &web, &flags);
    assert_eq!((visit.path.as_str(), visit.key()), ("/v1/chat/completions", Some("key")));
}

#[test]
fn each_session_has_its_own_proxy() {
    isolated(|| {
        let rig = Rig::without_model().with_env("KIT_PROVIDER_URL", "http://models.test/v1");
        let mut client = rig.client(&[]);
        for proxy in [Web::start(Answer::hello), Web::start(Answer::hello)] {
            let mut env = json!({"ALL_PROXY": proxy.url()});
            rig.env.iter().for_each(|(name, value)| env[name] = json!(value));
            let params = json!({"_meta": {"kit": {"env": env}}});
            let mut session =
                crate::support::Session::open(&rig, client, "session/new", params).unwrap();
            assert_eq!(session.prompt("hi").text(), "Hello");
            assert_eq!(proxy.visits().len(), 1);
            client = session.client;
        }
    });
}
