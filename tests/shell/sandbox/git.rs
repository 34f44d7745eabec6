use super::*;

fn repository() -> Rig {
    let rig = Rig::new();
    rig.write("~/.gitconfig", "[user]\nname = a\nemail = a@b\n[protocol \"file\"]\nallow = always");
    outside(&rig, "git init -q; mkdir -p .git/hooks; git commit -q --allow-empty -m first");
    rig
}

const COMMIT: &str = "echo x >f; git add f; git commit -qm second; git switch -qc topic";

#[test]
fn commits_work_in_a_checkout_a_subfolder_and_a_linked_worktree() {
    for system in EVERY_SANDBOX {
        for folder in [".", "inner", "../linked"] {
            let mut rig = repository();
            outside(&rig, "mkdir inner; git worktree add -q ../linked");
            rig.cwd = rig.path(folder).canonicalize().unwrap();
            passes(&mut system.session(&rig, &[]), COMMIT);
        }
    }
}

#[test]
fn hooks_and_config_cannot_be_changed() {
    for system in NAMESPACES {
        let rig = repository();
        outside(&rig, "git clone -q . ../lib; git submodule -q add ../lib deep/lib");
        outside(&rig, "mkdir hooks; git config core.hooksPath hooks");
        let mut session = system.session(&rig, &[]);
        assert_has(fails(&mut session, "git config core.pager x"), "`sandbox-write`");
        for command in [
            "touch .git/hooks/pre-commit",
            "touch hooks/pre-commit",
            "mv .git old",
            "git -C deep/lib config core.pager x",
            "mv .git/modules .git/old",
            "echo x >deep/lib/.git",
        ] {
            fails(&mut session, command);
        }
        assert_has(sh(&mut session, "echo .. >.git/commondir"), "moved to");
        assert!(!rig.path(".git/commondir").exists());
    }
}

#[test]
fn hooks_and_config_that_do_not_exist_yet_cannot_be_made() {
    let rig = repository();
    outside(&rig, "rm -r .git/hooks; git config core.hooksPath tools/hooks");
    let mut session = System::Full.session(&rig, &[]);
    for file in [".git/hooks/pre-commit", "tools/hooks/pre-commit", ".git/config.worktree"] {
        fails(&mut session, &format!("mkdir -p $(dirname {file}); echo x >{file}"));
    }
    passes(&mut session, "test -z \"$(git status --short)\"");
}

#[test]
fn a_command_that_points_git_elsewhere_is_stopped() {
    let rig = repository();
    let output = sh(&mut System::Full.session(&rig, &[]), "echo .. >.git/commondir; sleep 600");
    assert_has(&output, "was stopped");
    assert_has(&output, "moved to");
    assert!(!rig.path(".git/commondir").exists());
}

#[test]
fn the_model_is_told_what_git_left_undone() {
    let rig = repository();
    rig.write(".agents/notes", "one");
    outside(&rig, "git add .; git commit -qm one; git branch old; git worktree add -q linked");
    outside(&rig, "echo two >.agents/notes; git commit -qam two");
    let mut session = System::Full.session(&rig, &[]);
    assert_has(sh(&mut session, "git branch -u old"), "stored no setting");
    assert_has(sh(&mut session, "git worktree remove linked"), "`git worktree prune`");
    assert_has(sh(&mut session, "git switch old"), "`git restore`");
}

#[test]
fn a_config_that_the_user_rewrites_is_guarded_again() {
    let rig = repository();
    let mut session = System::Full.session(&rig, &[]);
    for _ in 0..3 {
        fails(&mut session, "echo >>.git/config");
        outside(&rig, "git config a.b c; git config a.b d");
    }
}

#[test]
fn naming_a_protected_path_lifts_its_guard() {
    let rig = repository();
    let mut session = System::Full.session(&rig, &["--sandbox-write", ".git/config"]);
    passes(&mut session, "git config a.b c; git config a.b d");
    fails(&mut session, "touch .git/hooks/pre-commit");
}

#[test]
fn a_linked_worktree_opens_nothing_else_of_its_repository() {
    let mut rig = repository();
    outside(&rig, "git worktree add -q ../linked");
    rig.cwd = rig.root.join("linked");
    let mut session = System::Full.session(&rig, &[]);
    for file in [
        ".git",
        "../project/f",
        "../project/.git/config",
        "../project/.git/worktrees/linked/commondir",
    ] {
        fails(&mut session, &format!("echo >>{file}"));
    }
}

#[test]
fn a_forged_git_file_opens_no_other_repository() {
    for system in EVERY_SANDBOX {
        let mut rig = repository();
        rig.cwd = rig
            .write("../forged/.git", "gitdir: ../project/.git")
            .parent()
            .unwrap()
            .canonicalize()
            .unwrap();
        fails(&mut system.session(&rig, &[]), "touch ../project/.git/new");
    }
}

#[test]
fn a_new_repository_can_be_made_and_is_guarded_from_then_on() {
    let rig = Rig::new();
    let mut session = System::Full.session(&rig, &[]);
    passes(&mut session, "git init -q; git config user.name a; git config user.email a@b");
    passes(&mut session, COMMIT);
    fails(&mut session, "git config core.pager x");
}
