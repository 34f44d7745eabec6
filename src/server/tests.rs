use conformance::{Reply, ScriptedModel};

use super::Server;
use crate::client::{Connection, Start};
use crate::journal::Store;
use crate::protocol::persistent::Detach;
use crate::protocol::{Launch, acp};

#[tokio::test]
async fn an_idle_session_leaves_memory_and_comes_back_as_it_was() {
    let model = ScriptedModel::start().unwrap();
    let [home, project] = [(); 2].map(|()| tempfile::tempdir().unwrap());
    let env = [("HOME", home.path().to_str().unwrap()), ("KIT_PROVIDER_URL", &model.url())];
    let launch = Launch { env: env.into_iter().collect(), ..Launch::default() };
    let store = Store::of_user(&launch.env);
    let server = Server::persistent(launch);
    let (agent, _inbox) = Connection::open_headless(server.connect(), None).await.unwrap();
    let id = agent.start(Start::New, project.path(), None, false).await.unwrap().id;
    agent.request(acp::SetSessionModeRequest::new(id.clone(), "auto_edit")).await.unwrap();
    model.say([Reply::text("Hello.")]);
    agent.request(acp::PromptRequest::new(id.clone(), vec!["hi".into()])).await.unwrap();
    let is_unloaded = async || {
        server.sessions().unload_idle().await;
        server.sessions().unload_idle().await;
        std::fs::File::open(store.find(&id.0).unwrap()).unwrap().try_lock().is_ok()
    };
    assert!(!is_unloaded().await);
    agent.request(Detach { session_id: id.clone() }).await.unwrap();
    assert!(is_unloaded().await);

    assert_eq!(server.sessions().list()[0].session_id, id);
    let back =
        agent.start(Start::Resume(id.to_string()), project.path(), None, true).await.unwrap();
    assert_eq!(&*back.modes.unwrap().current_mode_id.0, "auto_edit");
    let numbers: Vec<_> = server.sessions().list().iter().map(|session| session.number).collect();
    assert_eq!(numbers, [1]);
}
