use super::*;

#[test]
fn commands_write_to_the_workspace_temporary_folders_and_caches_alone() {
    for system in EVERY_SANDBOX {
        let rig = Rig::new();
        rig.write("~/.bashrc", "mine");
        rig.write("~/.cargo/registry/index", "");
        rig.write("~/.cargo/bin/cargo", "mine");
        let mut session = system.session(&rig, &[]);
        passes(
            &mut session,
            "mkdir a b; echo x >a/f; ln a/f b/g; mv a/f b; rm -r a; cat ~/.bashrc",
        );
        passes(&mut session, "rm $(mktemp); echo x >~/.cargo/registry/index; echo x >/dev/null");
        passes(&mut session, "echo x >/dev/stderr; cat <(echo x); head -c1 /dev/urandom >f");
        assert_has(fails(&mut session, "echo x >>~/.bashrc"), "`sandbox-write`");
        for command in [
            "touch ~/new",
            "touch ../new",
            "rm -f ~/.bashrc",
            "echo x >~/.cargo/bin/cargo",
            "ln -s ~/.bashrc link; echo x >link",
            "ln ~/.bashrc hard",
            "mkdir -p ~/.cache/kit; touch ~/.cache/kit/models",
        ] {
            fails(&mut session, command);
        }
        assert_eq!(rig.read("~/.bashrc"), "mine");
    }
}

#[test]
fn sandbox_write_opens_a_path_but_not_one_that_a_command_points_elsewhere() {
    for system in EVERY_SANDBOX {
        let rig = Rig::new();
        rig.write("~/data/f", "");
        let mut session =
            system.session(&rig, &["--sandbox-write", "~/data", "--sandbox-write", "out"]);
        passes(&mut session, "touch ~/data/new; ln -s ~ out");
        fails(&mut session, "touch out/new");
    }
}

#[test]
fn secret_stores_cannot_be_read() {
    for system in EVERY_SANDBOX {
        let rig = Rig::new();
        for store in ["~/.ssh/id", "~/.netrc", "~/.config/.kit/other", "~/dotfiles/aws/keys"] {
            rig.write(store, "hush");
        }
        outside(&rig, "ln -s dotfiles/aws ~/.aws");
        let mut session = system.session(&rig, &[]);
        let output = sh(&mut session, "cat ~/.ssh/id ~/.netrc ~/.aws/keys; grep -rh 'hus[h]' ~");
        assert!(!output.contains("hush"), "{output}");
        assert_has(output, "The sandbox hides ~/.");
        rig.write("~/.kube/config", "hush");
        assert!(!sh(&mut session, "cat ~/.kube/config").contains("hush"));
    }
}

#[test]
fn commands_cannot_undo_the_mounts() {
    let rig = Rig::new();
    rig.write("~/.ssh/id", "hush");
    let mut session = System::WithoutLandlock.session(&rig, &[]);
    fails(&mut session, "umount ~/.ssh; cat ~/.ssh/id");
    fails(&mut session, "unshare -Urm sh -c 'umount ~/.ssh; cat ~/.ssh/id'");
}

#[test]
fn the_home_folder_is_no_workspace() {
    for system in EVERY_SANDBOX {
        let mut rig = Rig::new();
        rig.cwd = rig.home.clone();
        let mut session = system.session(&rig, &[]);
        fails(&mut session, "touch .bashrc");
        assert_has(session.everything().text(), "never count as a workspace");
    }
}

#[test]
fn a_home_inside_the_temporary_folder_stays_read_only() {
    for system in EVERY_SANDBOX {
        let rig = Rig::new();
        let root = rig.root.to_str().unwrap().to_owned();
        let mut rig = rig.with_env("TMPDIR", &root);
        rig.cwd = rig.write("~/project/f", "").parent().unwrap().into();
        let mut session = system.session(&rig, &[]);
        passes(&mut session, "touch new; rm $(mktemp)");
        fails(&mut session, "touch ~/.bashrc");
        fails(&mut session, "mv ~ ~/../moved");
    }
}

#[test]
fn plan_mode_changes_nothing() {
    for system in EVERY_SANDBOX {
        let rig = Rig::new();
        rig.write("f", "text");
        let mut session = system.session(&rig, &["--approval", "plan"]);
        session.client.editor.answers.extend(["reject_once"; 4]);
        passes(&mut session, "cat f >$(mktemp)");
        assert_has(fails(&mut session, "echo x >f"), "plan mode");
        fails(&mut session, &format!("touch {}/tmp/new", rig.root.display()));
        session.client.hang_up();
        assert_eq!(std::fs::read_dir(rig.root.join("tmp")).unwrap().count(), 0);
    }
}

#[test]
fn kits_project_files_cannot_be_changed() {
    for system in NAMESPACES {
        let rig = Rig::new();
        rig.write(".kit/note", "");
        rig.write("shared/note", "");
        outside(&rig, "ln -s shared .agents");
        let mut session = system.session(&rig, &[]);
        for command in ["touch .kit/new", "mv .kit old", "touch shared/new", "rm .agents"] {
            fails(&mut session, command);
        }
    }
}

#[test]
fn a_project_file_that_a_command_creates_is_set_aside_and_nothing_else_is_left() {
    for system in EVERY_SANDBOX {
        let rig = Rig::new();
        let mut session = system.session(&rig, &[]);
        assert_eq!(sh(&mut session, "ls -A"), "[No output.]");
        let output = sh(&mut session, "echo 'max-steps: 9' >.kit.yml");
        let (_, moved) = output.split_once("moved to ").expect(&output);
        assert_eq!(rig.read(moved.split_once(". ").unwrap().0), "max-steps: 9\n");
        assert_eq!(std::fs::read_dir(&rig.cwd).unwrap().count(), 0);
        rig.write(".kit/users-own", "");
        assert_eq!(sh(&mut session, "ls -A"), ".kit\n");
    }
}

#[test]
fn root_works_on_other_users_files_but_not_on_devices() {
    if !nix::unistd::geteuid().is_root() {
        return println!("only root could do either");
    }
    for system in EVERY_SANDBOX {
        let rig = Rig::new();
        outside(&rig, "touch theirs; chown 12345 theirs .; mknod ../zero c 1 5");
        let mut session = system.session(&rig, &[]);
        passes(&mut session, "echo x >theirs; touch new");
        fails(&mut session, "mknod another c 1 5");
        fails(&mut session, "echo x >../zero");
    }
}

#[test]
fn a_cancelled_command_leaves_no_project_file_either() {
    let rig = Rig::new();
    let (mut pulse, mut session) = (Pulse::new(&rig), rig.session(SANDBOXED));
    rig.model.say([calling(&Pulse::after("touch .mcp.json"))]);
    let pending = session.begin("go");
    pulse.wait_for_start();
    session.cancel();
    session.finish(pending);
    eventually("it is moved", || !rig.path(".mcp.json").exists());
    session.converse("well?", [Reply::text("Stopped.")]);
    assert!(rig.model.last_request().mentions("it was moved to"));
}
