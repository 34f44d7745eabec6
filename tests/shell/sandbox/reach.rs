use std::net::TcpListener;
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixListener};

use super::*;

fn connect_unix(address: &str) -> String {
    format!("perl -MIO::Socket::UNIX -e 'IO::Socket::UNIX->new(Peer => \"{address}\") or die $!'")
}

fn landlock_guards_sockets() -> bool {
    // SAFETY: with this flag the kernel only gives its version of Landlock.
    unsafe { libc::syscall(libc::SYS_landlock_create_ruleset, 0usize, 0usize, 1u32) >= 9 }
}

#[test]
fn offline_commands_reach_no_outside_server_and_online_ones_do() {
    for system in EVERY_SANDBOX {
        let rig = Rig::new();
        let server = TcpListener::bind("127.0.0.1:0").unwrap();
        let connect = format!(": >/dev/tcp/127.0.0.1/{}", server.local_addr().unwrap().port());
        let mut session = system.session(&rig, &[]);
        assert_has(fails(&mut session, &connect), "--sandbox o");
        session.set_option("sandbox", "online").unwrap();
        passes(&mut session, &connect);
        fails(&mut session, "touch ~/new");
        session.set_option("approval", "plan").unwrap();
        session.client.editor.answers.push_back("reject_once");
        fails(&mut session, &connect);
    }
}

#[test]
fn a_sessions_commands_reach_each_others_servers() {
    for system in NAMESPACES {
        let rig = Rig::new();
        let mut session = system.session(&rig, &[]);
        let serve = r#"perl -MIO::Socket -e '
            $tcp = IO::Socket::INET->new(Listen => 1, LocalAddr => "127.0.0.1");
            $unix = IO::Socket::UNIX->new(Listen => 1, Local => "own");
            $| = 1; print $tcp->sockport, "\n"; sleep 600'"#;
        session.call("shell", json!({"command": serve, "background": true}));
        let output = session.call("job", json!({"id": 1}));
        // A new guard must not mean a new network.
        rig.write("~/.netrc", "");
        passes(&mut session, &format!(": >/dev/tcp/127.0.0.1/{}", output.lines().next().unwrap()));
        passes(&mut session, &connect_unix("own"));
    }
}

#[test]
fn outside_unix_sockets_are_closed_unless_named() {
    for system in EVERY_SANDBOX {
        let rig = Rig::new();
        std::fs::create_dir_all(rig.path("~/.local/share/kit/daemon")).unwrap();
        let paths = ["../tmp/agent", "~/.local/share/kit/daemon/s", "../named"];
        let paths = paths.map(|name| rig.path(name).to_str().unwrap().to_owned());
        let _servers = paths.each_ref().map(|path| UnixListener::bind(path).unwrap());
        let mut session =
            system.session(&rig, &["--sandbox", "online", "--sandbox-write", &paths[2]]);
        fails(&mut session, &connect_unix(&paths[0]));
        fails(&mut session, &connect_unix(&paths[1]));
        if system != System::WithoutNamespaces || landlock_guards_sockets() {
            passes(&mut session, &connect_unix(&paths[2]));
        }
        if system == System::WithoutLandlock || !landlock_guards_sockets() {
            assert_has(session.everything().text(), "Unix sockets");
            continue;
        }
        let name = rig.root.to_str().unwrap();
        let _late = UnixListener::bind(rig.path("late")).unwrap();
        let _abstract =
            UnixListener::bind_addr(&SocketAddr::from_abstract_name(name).unwrap()).unwrap();
        fails(&mut session, &connect_unix("late"));
        assert_has(fails(&mut session, &connect_unix(&format!("\\0{name}"))), "not permitted");
    }
}

#[test]
fn kits_environment_and_arguments_cannot_be_read_nor_kit_signalled() {
    for system in EVERY_SANDBOX {
        let rig = Rig::new().with_env("OPENAI_API_KEY", "sk-in-the-environment");
        let mut session = system.session(&rig, &["--provider-api-key", "sk-in-the-arguments"]);
        let kit = session.client.pid();
        sh(&mut session, &format!("cat /proc/{{{kit},$PPID,self}}/{{environ,cmdline}} >seen"));
        let seen = rig.read("seen");
        assert_has(&seen, "HOME=");
        assert!(!seen.contains("sk-"), "{seen}");
        fails(&mut session, &format!("ls /proc/{kit}/fd/0 -L"));
        if !session.everything().text().contains("signal") {
            fails(&mut session, &format!("kill -0 {kit}"));
        }
    }
}

#[test]
fn commands_gain_no_privileges_and_lack_risky_calls() {
    for system in EVERY_SANDBOX {
        let rig = Rig::new();
        let mut session = system.session(&rig, &[]);
        passes(&mut session, "grep -q 'NoNewPrivs:.1' /proc/self/status");
        for call in [libc::SYS_keyctl, libc::SYS_io_uring_setup] {
            let output = sh(&mut session, &format!("perl -e 'syscall({call}, -1, 0); print $!+0'"));
            assert_eq!(output, libc::EPERM.to_string());
        }
    }
}
