//! The real `kit` in a pseudo-terminal, read through a terminal emulator.

use std::io::{Read, Write};
use std::sync::Arc;

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use parking_lot::{Condvar, Mutex};
use portable_pty::{Child, CommandBuilder, MasterPty, PtySize, native_pty_system};

use crate::support::{KIT, Rig, eventually};

pub const ENTER: &str = "\r";
pub const ESC: &str = "\x1b[27u";
pub const UP: &str = "\x1b[A";
pub const DOWN: &str = "\x1b[B";
pub const CTRL_C: &str = "\x03";
pub const CTRL_X: &str = "\x18";
pub const IDLE: &str = "Ask anything";

pub struct Tui {
    pty: Box<dyn MasterPty + Send>,
    keyboard: Box<dyn Write + Send>,
    child: Box<dyn Child + Send + Sync>,
    seen: Arc<(Mutex<Seen>, Condvar)>,
}

pub struct Seen {
    emulator: vt100::Parser,
    /// Every byte that kit has written.
    pub bytes: Vec<u8>,
    is_closed: bool,
}

impl Seen {
    pub fn screen(&self) -> &vt100::Screen {
        self.emulator.screen()
    }

    fn is_between_frames(&self) -> bool {
        let last = |mark: &str| memchr::memmem::rfind(&self.bytes, mark.as_bytes());
        last("\x1b[?2026h") <= last("\x1b[?2026l")
    }
}

impl Tui {
    /// Returns once the session is open.
    pub fn start(rig: &Rig, arguments: &[&str]) -> Self {
        let tui = Self::spawn(rig, KIT, arguments);
        tui.wait_for(IDLE).wait_until_gone("starting…");
        tui
    }

    pub fn spawn(rig: &Rig, program: &str, arguments: &[&str]) -> Self {
        let pair = native_pty_system().openpty(size(80, 30)).unwrap();
        let mut command = CommandBuilder::new(program);
        command.args(arguments);
        command.cwd(&rig.cwd);
        command.env_clear();
        // Like xterm, the emulator cuts rows when it narrows.
        command.env("XTERM_VERSION", "vt100");
        rig.env.iter().for_each(|(name, value)| command.env(name, value));
        let child = pair.slave.spawn_command(command).unwrap();

        let emulator = vt100::Parser::new(cells(30), cells(80), 10_000);
        let seen = Seen { emulator, bytes: Vec::new(), is_closed: false };
        let seen = Arc::new((Mutex::new(seen), Condvar::new()));
        let (mut output, shared) = (pair.master.try_clone_reader().unwrap(), seen.clone());
        std::thread::spawn(move || {
            let mut chunk = [0; 1 << 16];
            while let Ok(count @ 1..) = output.read(&mut chunk) {
                let mut seen = shared.0.lock();
                seen.emulator.process(&chunk[..count]);
                seen.bytes.extend(&chunk[..count]);
                shared.1.notify_all();
            }
            shared.0.lock().is_closed = true;
            shared.1.notify_all();
        });
        Self { keyboard: pair.master.take_writer().unwrap(), pty: pair.master, child, seen }
    }

    pub fn press(&mut self, keys: &str) -> &mut Self {
        self.keyboard.write_all(keys.as_bytes()).unwrap();
        self
    }

    pub fn send(&mut self, message: &str) -> &mut Self {
        self.press(message).press(ENTER)
    }

    pub fn paste(&mut self, text: &str) -> &mut Self {
        self.press(&format!("\x1b[200~{text}\x1b[201~"))
    }

    pub fn resize(&self, columns: u16, rows: u16) {
        let mut seen = self.seen.0.lock();
        let written = seen.bytes.len();
        seen.emulator.screen_mut().set_size(cells(rows), cells(columns));
        self.pty.resize(size(columns, rows)).unwrap();
        drop(seen);
        self.wait("a redraw", |seen| seen.bytes.len() > written);
    }

    pub fn pid(&self) -> u32 {
        self.child.process_id().unwrap()
    }

    pub fn signal(&self, signal: Signal) {
        kill(Pid::from_raw(self.pid().cast_signed()), signal).unwrap();
    }

    #[track_caller]
    pub fn wait(&self, what: &str, mut holds: impl FnMut(&Seen) -> bool) -> &Self {
        let deadline = std::time::Instant::now() + conformance::PATIENCE;
        let mut seen = self.seen.0.lock();
        while !(seen.is_between_frames() && holds(&seen)) {
            let is_over = seen.is_closed || self.seen.1.wait_until(&mut seen, deadline).timed_out();
            assert!(!is_over, "gave up waiting for {what}:\n{}", seen.screen().contents());
        }
        self
    }

    #[track_caller]
    pub fn wait_for(&self, text: &str) -> &Self {
        self.wait(text, |seen| seen.screen().contents().contains(text))
    }

    #[track_caller]
    pub fn wait_until_gone(&self, text: &str) -> &Self {
        self.wait(&format!("{text} to go"), |seen| !seen.screen().contents().contains(text))
    }

    /// Waits for the turn that printed `text` to end.
    #[track_caller]
    pub fn wait_for_reply(&self, text: &str) -> &Self {
        self.wait_for(text).wait_until_gone("to cancel")
    }

    /// Waits for a question that holds `text` to take answers: until then, it is greyed out.
    #[track_caller]
    pub fn wait_for_question(&mut self, text: &str) -> &mut Self {
        self.wait(text, |seen| cell_of(seen.screen(), text).is_some_and(|cell| !cell.dim()));
        self
    }

    pub fn look<T>(&self, read: impl FnOnce(&Seen) -> T) -> T {
        read(&self.seen.0.lock())
    }

    pub fn has_written(&self, bytes: &str) -> bool {
        self.look(|seen| memchr::memmem::find(&seen.bytes, bytes.as_bytes()).is_some())
    }

    /// The scrollback and the screen.
    pub fn everything(&self) -> String {
        let mut screen = self.look(|seen| seen.screen().clone());
        let mut rows = Vec::new();
        screen.set_scrollback(usize::MAX);
        for offset in (1..=screen.scrollback()).rev() {
            screen.set_scrollback(offset);
            rows.extend(screen.rows(0, u16::MAX).next());
        }
        screen.set_scrollback(0);
        rows.extend(screen.rows(0, u16::MAX));
        rows.iter().map(|row| format!("{}\n", row.trim_end())).collect()
    }

    /// The exit code.
    #[track_caller]
    pub fn finish(&mut self) -> u32 {
        self.wait("kit to end", |seen| seen.is_closed);
        self.child.wait().unwrap().exit_code()
    }

    #[track_caller]
    pub fn assert_restored(&self) {
        eventually("the terminal is no longer raw", || {
            self.pty.get_termios().unwrap().local_flags.bits() & libc::ICANON != 0
        });
        self.wait("every mode to be restored", |seen| {
            let count = |mark: &str| memchr::memmem::find_iter(&seen.bytes, mark).count();
            let pairs = [
                ("\x1b[>1u", "\x1b[<1u"),
                ("\x1b[?1004h", "\x1b[?1004l"),
                ("\x1b[?7l", "\x1b[?7h"),
            ];
            pairs.iter().all(|(set, reset)| count(set) == count(reset))
                && !seen.screen().bracketed_paste()
                && !seen.screen().hide_cursor()
        });
    }
}

impl Drop for Tui {
    fn drop(&mut self) {
        if let Ok(None) = self.child.try_wait() {
            self.signal(Signal::SIGKILL);
            let _ = self.child.wait();
        }
    }
}

/// The first cell of the last place where `text` shows.
pub fn cell_of<'a>(screen: &'a vt100::Screen, text: &str) -> Option<&'a vt100::Cell> {
    let places = (0..).zip(screen.rows(0, u16::MAX)).filter_map(|(row, content)| {
        Some((row, content.split_once(text)?.0.chars().count() as u16))
    });
    let (row, column) = places.last()?;
    screen.cell(row, column)
}

fn cells(count: u16) -> std::num::NonZeroU16 {
    count.try_into().unwrap()
}

fn size(cols: u16, rows: u16) -> PtySize {
    PtySize { rows, cols, pixel_width: 0, pixel_height: 0 }
}
