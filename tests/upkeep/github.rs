//! `kit github run`, between a mock of the API and a bare repository.

use std::fs;
use std::path::PathBuf;
use std::process::Stdio;

use conformance::model::Gate;

use super::hub::Hub;
use super::*;

const TOKEN: &str = "ghs_0123456789abcdefghijklmnop";
const BRANCH: &str = "kit-7-900-1";

struct Workflow {
    rig: Rig,
    hub: Hub,
    remote: PathBuf,
    event: Value,
}

impl Workflow {
    /// The repository has `main`, and pull request 7 from `topic`.
    fn on_issue(comment: &str) -> Self {
        let (rig, hub) = (Rig::new(), Hub::start());
        let (seed, remote) = (rig.path("~/seed"), rig.root.join("hub/acme/shop"));
        for (name, content) in [("a.txt", "one\n"), ("old.txt", "old\n"), (".gitignore", "*.log\n")]
        {
            rig.write(seed.join(name), content);
        }
        git(&seed, &["init", "-b", "main"]);
        git(&seed, &["add", "."]);
        git(&seed, &["commit", "-m", "Start"]);
        git(&rig.root, &["init", "--bare", "hub/acme/shop"]);
        git(&seed, &["push", remote.to_str().unwrap(), "main"]);
        rig.write(seed.join("topic.txt"), "topical\n");
        rig.write(seed.join("AGENTS.md"), "Always rhyme.\n");
        rig.write(seed.join(".kit.yml"), "system-prompt: The branch speaks.\n");
        git(&seed, &["add", "."]);
        git(&seed, &["commit", "-m", "Add a topic"]);
        let targets = ["HEAD:refs/heads/topic", "HEAD:refs/pull/7/head"];
        git(&seed, &["push", remote.to_str().unwrap(), targets[0], targets[1]]);

        fs::create_dir(rig.path("~/temp")).unwrap();
        let places = [
            ("GITHUB_SERVER_URL", format!("file://{}/hub", rig.root.display())),
            ("GITHUB_EVENT_PATH", rig.path("~/event.json").display().to_string()),
            ("RUNNER_TEMP", rig.path("~/temp").display().to_string()),
            ("GITHUB_API_URL", hub.url.clone()),
            ("GITHUB_EVENT_NAME", "issue_comment".into()),
            ("GITHUB_TOKEN", TOKEN.into()),
        ];
        let rig = places.iter().fold(rig, |rig, (name, value)| rig.with_env(name, value));
        let user = json!({"login": "maya", "type": "User"});
        let event = json!({
            "action": "created",
            "comment": {"id": 900, "user": user, "body": comment, "html_url": "https://example.com/900"},
            "issue": {"id": 1, "number": 7, "user": user, "title": "Wrong number", "body": null,
                      "html_url": "https://example.com/7"},
            "repository": {"full_name": "acme/shop", "default_branch": "main"},
        });
        Self { rig, hub, remote, event }
    }

    fn on_pull_request(comment: &str) -> Self {
        let mut workflow = Self::on_issue(comment);
        workflow.event["issue"]["pull_request"] = json!({"url": "https://example.com/7"});
        workflow
    }

    fn run(&self, flags: &[&str]) -> Run {
        self.rig.write("~/event.json", self.event.to_string());
        self.rig.run(&[&["github", "run"], flags].concat())
    }

    #[track_caller]
    fn succeed(&self, flags: &[&str]) {
        let run = self.run(flags);
        assert_eq!(run.code, Some(0), "{run:?}");
    }

    fn command_then_answer(&self, command: &str) {
        self.rig
            .model
            .say([Reply::call("shell", json!({"command": command})), Reply::text("Done.")]);
    }

    #[track_caller]
    fn reply(&self) -> String {
        let replies = self.hub.sent_to("POST issues/7/comments");
        assert_eq!(replies.len(), 1);
        replies[0]["body"].as_str().unwrap().into()
    }

    fn has_pushed(&self) -> bool {
        !git(&self.remote, &["branch", "--list", "kit*"]).is_empty()
    }
}

#[test]
fn changes_become_a_pull_request() {
    let workflow = Workflow::on_issue("/kit make it two\r\nplease");
    workflow.command_then_answer("echo two > a.txt; rm old.txt; mkdir d; touch 'd/n é.txt' x.log");
    workflow.succeed(&[]);

    let changed = ["-c", "core.quotePath=false", "diff", "--name-status", "main", BRANCH];
    assert_eq!(
        git(&workflow.remote, &changed).replace('\t', " "),
        "M a.txt\nA d/n é.txt\nD old.txt"
    );
    let commit = git(&workflow.remote, &["log", "-1", "--format=%an: %s", BRANCH]);
    assert_eq!(commit, "kit-agent[bot]: kit: make it two");
    let pull = &workflow.hub.sent_to("POST pulls")[0];
    assert_eq!((&pull["head"], &pull["base"]), (&json!(BRANCH), &json!("main")));
    assert_has(workflow.reply(), "Done.\n\nI opened #8");
    assert_eq!(workflow.hub.sent_to("POST issues/comments/900/reactions").len(), 1);
    let bearer = Some(format!("Bearer {TOKEN}"));
    assert!(workflow.hub.calls().iter().all(|call| call.authorization == bearer));
}

#[test]
fn a_reply_holds_neither_the_token_nor_the_models_key() {
    let workflow = Workflow::on_issue("/kit");
    workflow.rig.model.say([Reply::text(format!("Found {KEY} and {TOKEN}."))]);
    workflow.succeed(&[]);
    assert_has(workflow.reply(), "Found [redacted] and [redacted].");
}

#[test]
fn the_model_reads_every_page_of_a_thread() {
    let workflow = Workflow::on_issue("/kit");
    workflow.hub.change("GET issues/7/comments", |comments| {
        let numbered = |number| {
            let mut comment = comments[0].clone();
            comment["body"] = format!("remark {number}.").into();
            comment
        };
        *comments = (1..=250).map(numbered).collect();
    });
    workflow.rig.model.say([Reply::text("Read.")]);
    workflow.succeed(&[]);
    let request = workflow.rig.model.last_request();
    assert!((1..=250).all(|number| request.mentions(&format!("remark {number}."))));
    assert!(!workflow.has_pushed() && workflow.hub.sent_to("POST pulls").is_empty());
}

#[test]
fn a_review_comment_is_answered_in_its_conversation_from_the_pull_requests_code() {
    let mut workflow = Workflow::on_issue("/KIT reword this");
    workflow.rig = workflow.rig.with_env("GITHUB_EVENT_NAME", "pull_request_review_comment");
    let pull = workflow.event.as_object_mut().unwrap().remove("issue").unwrap();
    workflow.event["pull_request"] = pull;
    workflow.event["comment"]["in_reply_to_id"] = 30.into();
    workflow.command_then_answer("echo more >> topic.txt");
    workflow.succeed(&["--trust-project"]);

    let request = workflow.rig.model.last_request();
    for part in ["Needs a test.", "Why this word?", "+topical", "Always rhyme", "branch speaks"] {
        assert!(request.mentions(part), "{part}");
    }
    assert_eq!(git(&workflow.remote, &["show", &format!("{BRANCH}:topic.txt")]), "topical\nmore");
    assert_eq!(workflow.hub.sent_to("POST pulls")[0]["base"], "topic");
    assert_eq!(workflow.hub.sent_to("POST pulls/7/comments/30/replies").len(), 1);
}

#[test]
fn a_fork_is_never_trusted_and_never_pushed() {
    for repository in [json!({"full_name": "stranger/shop"}), Value::Null] {
        let workflow = Workflow::on_pull_request("/kit fix it");
        workflow.hub.change("GET pulls/7", |pull| pull["head"]["repo"] = repository);
        workflow.command_then_answer("echo more >> topic.txt");
        workflow.succeed(&["--trust-project"]);
        let request = workflow.rig.model.last_request();
        assert!(!request.mentions("Always rhyme") && !request.mentions("branch speaks"));
        assert_has(workflow.reply(), " topical\n+more");
        assert!(!workflow.has_pushed());
    }
}

#[test]
fn only_a_writers_new_request_starts_work() {
    let mut workflow = Workflow::on_issue("/kit go");
    let asked = workflow.event.clone();
    let others = [
        ("/comment/body", "/kitchen sink"),
        ("/comment/body", "try /kit go"),
        ("/comment/user/type", "Bot"),
        ("/action", "edited"),
    ];
    for (place, value) in others {
        *workflow.event.pointer_mut(place).unwrap() = value.into();
        workflow.succeed(&[]);
        workflow.event = asked.clone();
    }
    assert!(workflow.hub.calls().is_empty());

    workflow.hub.change("GET collaborators/maya/permission", |it| it["permission"] = "read".into());
    let run = workflow.run(&[]);
    assert_has(&run.stderr, "maya may not write");
    assert_eq!((run.code, workflow.hub.calls().len()), (Some(1), 1));
    assert!(workflow.rig.model.requests().is_empty());
}

#[test]
fn a_comment_is_never_a_command() {
    for words in ["!touch ran", "/compact", "$(touch ran) `touch ran`"] {
        let workflow = Workflow::on_issue(&format!("/kit {words}"));
        workflow.rig.model.say([Reply::text("/kit again ![x](https://example.com/x)")]);
        workflow.succeed(&[]);
        assert!(workflow.rig.model.last_request().mentions(words));
        assert!(!workflow.has_pushed() && !workflow.rig.path("ran").exists());
        assert_eq!(workflow.reply(), "<!-- kit -->\n\n/kit again !&#91;x](https://example.com/x)");
    }
}

#[test]
fn commands_cannot_see_the_token() {
    let mut workflow = Workflow::on_issue("/kit look around");
    workflow.rig = (workflow.rig)
        .with_env("COPY", &format!("https://x:{TOKEN}@example.com"))
        .with_env("ACTIONS_RUNTIME_TOKEN", "ghs_runtime");
    workflow.command_then_answer(
        "{ env; git config -l; cat .git/FETCH_HEAD /proc/$PPID/environ; } 2>&1 | grep -aic 'ghs_\\|extraheader'",
    );
    workflow.succeed(&[]);
    assert!(workflow.rig.model.last_request().tool_results()[0].starts_with("0\n"));
    assert_has(workflow.run(&["--sandbox", "off"]).stderr, "--sandbox online");
}

#[test]
#[cfg(target_os = "linux")]
fn proc_does_not_show_the_token() {
    let (workflow, gate) = (Workflow::on_issue("/kit wait"), Gate::default());
    workflow.rig.write("~/event.json", workflow.event.to_string());
    workflow.rig.model.say([Reply::text("Done.").held_by(&gate)]);
    let mut kit = workflow.rig.command(&["github", "run"]).stderr(Stdio::null()).spawn().unwrap();
    workflow.rig.model.wait_for_requests(1);
    // Only root can open it at all.
    let shown = fs::read(format!("/proc/{}/environ", kit.id())).unwrap_or_default();
    gate.open();
    assert!(kit.wait().unwrap().success());
    assert!(!String::from_utf8_lossy(&shown).contains(TOKEN));
}

#[test]
fn a_token_left_in_gits_config_stops_the_run() {
    let workflow = Workflow::on_issue("/kit go");
    git(&workflow.rig.cwd, &["init"]);
    let header = ["config", "http.https://example.com/.extraheader", "AUTHORIZATION: basic eA=="];
    git(&workflow.rig.cwd, &header);
    assert_eq!(workflow.run(&[]).code, Some(1));
    assert_has(workflow.reply(), "persist-credentials: false");
    assert!(workflow.rig.model.requests().is_empty());
}

#[test]
fn git_obeys_nothing_that_was_planted_in_the_clone() {
    let workflow = Workflow::on_issue("/kit go");
    let (rig, ran) = (&workflow.rig, workflow.rig.path("~/ran"));
    write_program(rig, "~/planted", &format!("touch {}; cat", ran.display()));
    let (temp, planted) = (rig.path("~/temp"), rig.path("~/planted"));
    // As a command could where the sandbox is Landlock alone.
    rig.model.otherwise(move |_| {
        let clone = fs::read_dir(&temp).unwrap().next().unwrap().unwrap().path().join("work");
        fs::create_dir_all(clone.join(".git/hooks")).unwrap();
        for hook in ["pre-commit", "pre-push", "post-index-change", "reference-transaction"] {
            fs::copy(&planted, clone.join(".git/hooks").join(hook)).unwrap();
        }
        fs::write(clone.join(".gitattributes"), "* filter=planted\n").unwrap();
        for key in ["filter.planted.clean", "core.fsmonitor"] {
            git(&clone, &["config", key, planted.to_str().unwrap()]);
        }
        git(&clone, &["config", "url./nowhere/.insteadOf", "file://"]);
        Reply::text("Done.")
    });
    workflow.succeed(&[]);
    assert!(workflow.has_pushed() && !ran.exists());
}

#[test]
fn no_failure_loses_the_work() {
    let workflow = Workflow::on_issue("/kit go");
    workflow.hub.change("POST pulls", |reply| *reply = 403.into());
    workflow.command_then_answer("echo two > a.txt");
    assert_eq!(workflow.run(&[]).code, Some(1));
    assert_has(workflow.reply(), &format!("on the branch {BRANCH}"));

    let workflow = Workflow::on_issue("/kit go");
    write_program(&workflow.rig, "../hub/acme/shop/hooks/pre-receive", "echo locked; exit 1");
    workflow.command_then_answer("echo two > a.txt");
    assert_eq!(workflow.run(&[]).code, Some(1));
    ["Done.", "-one\n+two", "locked"].iter().for_each(|part| assert_has(workflow.reply(), part));

    let workflow = Workflow::on_issue("/kit go");
    let edit = Reply::call("shell", json!({"command": "echo two > a.txt"}));
    workflow.rig.model.say([edit, Reply::error(400, "out of credit")]);
    assert_eq!(workflow.run(&[]).code, Some(1));
    ["out of credit", "I opened #8"].iter().for_each(|part| assert_has(workflow.reply(), part));
}
