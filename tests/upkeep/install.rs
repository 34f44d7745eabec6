//! `kit update`, `kit github install` and `kit completions`.

use std::fs;

use super::hub::Hub;
use super::*;

const WORKFLOW: &str = ".github/workflows/kit.yml";

/// kit in `~/tools/bin`, beside a `cargo` that only notes its arguments.
fn installed() -> Rig {
    let rig = Rig::new();
    write_program(&rig, "~/tools/bin/cargo", "echo \"$PWD $*\" > ~/cargo-ran");
    // A copy made by this process could still be open in another test's child.
    let copied = Command::new("cp").arg(KIT).arg(rig.path("~/tools/bin/kit")).status();
    assert!(copied.unwrap().success());
    let path = format!("{}:/usr/bin:/bin", rig.path("~/tools/bin").display());
    rig.with_env("PATH", &path)
}

fn record(rig: &Rig, source: &str) {
    let entry = json!({"bins": ["kit"], "no_default_features": true, "profile": "release"});
    let records = json!({"installs": {format!("kit 0.1.0 ({source})"): entry}});
    rig.write("~/tools/.crates2.json", records.to_string());
}

#[track_caller]
fn expect(rig: &Rig, arguments: &[&str], code: i32, words: &str) {
    let mut kit = Command::new(rig.path("~/tools/bin/kit"));
    kit.args(arguments).current_dir(&rig.cwd).env_clear().envs(rig.env.iter().cloned());
    let output = kit.output().unwrap();
    assert_has(String::from_utf8([output.stdout, output.stderr].concat()).unwrap(), words);
    assert_eq!(output.status.code(), Some(code));
}

#[test]
fn an_update_repeats_cargos_install_when_the_branch_has_moved() {
    let rig = installed();
    expect(&rig, &["update"], 1, "the way that you installed it");

    git(&rig.cwd, &["init", "-b", "next"]);
    git(&rig.cwd, &["commit", "--allow-empty", "-m", "First"]);
    let (url, first) =
        (format!("file://{}", rig.cwd.display()), git(&rig.cwd, &["rev-parse", "@"]));
    record(&rig, &format!("git+{url}?branch=next#{first}"));
    expect(&rig, &["update"], 0, "is up to date");
    git(&rig.cwd, &["commit", "--allow-empty", "-m", "Second"]);
    expect(&rig, &["update", "--check"], 1, "can be updated to commit");
    rig.model.say([Reply::text("OK")]);
    expect(&rig, &["doctor"], 0, "`kit update` would bring commit");
    assert!(!rig.path("~/cargo-ran").exists());

    expect(&rig, &["update"], 0, "kit is updated");
    let root = rig.path("~/tools");
    let options = "--branch=next --no-default-features --profile=release";
    let wanted =
        format!("/ install --locked --root={} --git={url} {options} kit\n", root.display());
    assert_eq!(rig.read("~/cargo-ran"), wanted);

    fs::remove_file(rig.path("~/tools/bin/cargo")).unwrap();
    std::os::unix::fs::symlink("/usr/bin/false", rig.path("~/tools/bin/cargo")).unwrap();
    expect(&rig, &["update"], 1, "kit was not updated");
    record(&rig, &format!("git+{url}?tag=v1#{first}"));
    expect(&rig, &["update"], 0, "pinned to v1");
    rig.write("~/tools/.crates2.json", "{");
    expect(&rig, &["update"], 1, ".crates2.json is damaged");
}

#[test]
fn a_release_is_updated_by_its_own_updater() {
    let hub = Hub::start();
    let rig = installed().with_env("GITHUB_API_URL", &hub.url);
    write_program(&rig, "~/tools/bin/kit-update", "echo fetching");
    let receipt = |prefix: &str| {
        let source = json!({"owner": "acme", "name": "shop"});
        let receipt = json!({"install_prefix": rig.path(prefix), "source": source});
        rig.write("~/.config/kit/kit-receipt.json", receipt.to_string());
    };
    receipt("~/elsewhere");
    expect(&rig, &["update", "--check"], 0, "neither cargo nor");
    receipt("~/tools/bin");
    expect(&rig, &["update", "--check"], 1, "can be updated to v99.0.0");
    expect(&rig, &["update"], 0, "fetching");
    hub.change("GET releases/latest", |latest| latest["tag_name"] = "v0.0.10".into());
    expect(&rig, &["update"], 0, "is up to date");
}

#[test]
fn the_workflow_builds_the_kit_that_wrote_it() {
    let (rig, install) = (installed(), ["github", "install", "--model", "openai/some-model"]);
    git(&rig.cwd, &["init"]);
    expect(&rig, &install, 1, "give --source");
    record(&rig, "git+https://example.com/kit.git#abc123");
    expect(&rig, &install, 0, "gh secret set OPENAI_API_KEY");

    let workflow: Value = serde_saphyr::from_str(&rig.read(WORKFLOW)).unwrap();
    let job = &workflow["jobs"]["answer"];
    assert_has(job["if"].as_str().unwrap(), "author_association");
    let source = json!({"SOURCE": "https://example.com/kit.git", "REVISION": "abc123"});
    assert_eq!(job["steps"][0]["env"], source);
    assert_eq!(job["steps"][1]["env"], json!({"OPENAI_API_KEY": "${{ secrets.OPENAI_API_KEY }}"}));

    rig.write(WORKFLOW, "mine");
    expect(&rig, &install, 1, "--force");
    assert_eq!(rig.read(WORKFLOW), "mine");
    expect(&rig, &[&install[..], &["--force"]].concat(), 0, "Wrote");
}

#[test]
fn nothing_unsafe_is_written_into_a_workflow() {
    let rig = Rig::new();
    git(&rig.cwd, &["init"]);
    let cases = [
        ("openai/${{ github.token }}", "https://example.com/kit", "cannot be written"),
        ("openai/a", "https://me:secret@example.com/kit", "holds a sign-in"),
        ("openai/a", "/srv/kit", "a runner cannot fetch"),
        ("ollama/a", "https://example.com/kit", "a hosted model"),
    ];
    for (model, source, cause) in cases {
        let run = rig.run(&["github", "install", "--model", model, "--source", source]);
        assert_has(run.stderr, cause);
        assert!(!rig.path(WORKFLOW).exists());
    }
}

#[test]
fn completions_and_man_pages_know_the_commands() {
    let rig = Rig::new();
    for target in ["bash", "zsh", "fish", "man"] {
        let run = rig.run(&["completions", target]);
        assert!(run.stdout.contains("doctor") && run.stdout.contains("approval"), "{target}");
    }
    assert_eq!(rig.run(&["completions", "man", "--into", "man1"]).code, Some(0));
    assert_has(rig.read("man1/kit-doctor.1"), "offline");
    assert_eq!(rig.run(&["completions", "dos"]).code, Some(64));
}
