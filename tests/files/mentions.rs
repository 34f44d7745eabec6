use super::{AUTO, write};
use crate::support::{Reply, Rig, Session, Value, assert_has, json};

fn complete(session: &mut Session, query: &str) -> Value {
    session.request("_kit/mentions", json!({"query": query})).unwrap()["mentions"].take()
}

#[test]
fn a_few_letters_find_files_and_folders_but_nothing_ignored_or_secret() {
    let rig = Rig::new();
    for name in ["src/main.rs", "src/domain/rules.rs", "target/main.rs", ".env"] {
        rig.write(name, "");
    }
    rig.write(".gitignore", "target\n");
    let mut session = rig.session(AUTO);
    assert_eq!(complete(&mut session, "mainrs"), json!(["src/main.rs", "src/domain/rules.rs"]));
    assert_eq!(complete(&mut session, "./src/dom")[0], "src/domain/");
    assert_eq!(complete(&mut session, "")[0], "src/");
    assert_eq!(complete(&mut session, ".env"), json!([]));
}

#[test]
fn typing_and_deleting_in_a_large_tree_narrows_and_widens() {
    let rig = Rig::new();
    (0..4000).for_each(|at| _ = rig.write(format!("d{}/file{at}", at % 500), ""));
    rig.write("d7/zebra", "");
    let mut session = rig.session(AUTO);
    assert_eq!(complete(&mut session, "e").as_array().unwrap().len(), 30);
    assert_eq!(complete(&mut session, "eb"), json!(["d7/zebra"]));
    assert_eq!(complete(&mut session, "e3999"), json!(["d499/file3999"]));
}

#[test]
fn a_mention_attaches_a_file_or_a_listing_and_counts_as_reading() {
    let rig = Rig::new();
    rig.write("docs/a.md", "the notes\n");
    rig.model.say([Reply::text("Seen.")]);
    let mut session = rig.session(AUTO);
    let link = |name| json!({"type": "resource_link", "name": name, "uri": format!("file://{}", rig.path(name).display())});
    let pending = session.begin_with(json!([link("docs/a.md"), link("docs")]));
    session.finish(pending);
    let prompt = rig.model.last_request().texts("user").concat();
    assert_has(&prompt, "Contents of `docs/a.md`:\n```\nthe notes\n```");
    assert_has(&prompt, "Contents of `docs`:\n```\na.md\n```");
    assert_has(write(&mut session, "docs/a.md", "new"), "Replaced");
}
