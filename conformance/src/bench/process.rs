//! A child on pipes or in a terminal. Its output is read on the caller's thread and kept as it
//! came, so that a clock can stop before anything is parsed.

use std::fs::File;
use std::io::{self, Read, Seek, Write};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use memchr::memmem;
use nix::errno::Errno;
use nix::libc;
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use nix::pty::{Winsize, openpty};
use nix::sys::signal::{Signal, kill, killpg};
use nix::unistd::Pid;

use super::usage::{self, Usage};
use crate::PATIENCE;

pub struct Process {
    /// All that has been read since the caller last cleared it.
    pub output: Vec<u8>,
    pub started: Instant,
    child: Child,
    writer: Option<File>,
    reader: File,
    stderr: File,
    buffer: Vec<u8>,
    has_ended: bool,
    /// From then on, its id may be another's.
    is_reaped: bool,
}

impl Process {
    pub fn piped(mut command: Command) -> Result<Self> {
        let ((stdin, writer), (reader, stdout)) = (io::pipe()?, io::pipe()?);
        command.stdin(stdin).stdout(stdout).process_group(0);
        Self::spawn(command, writer.into(), reader.into())
    }

    pub fn in_terminal(mut command: Command) -> Result<Self> {
        let pty = openpty(&Winsize { ws_row: 40, ws_col: 120, ws_xpixel: 0, ws_ypixel: 0 }, None)?;
        // Unlike the originals, the copies are not inherited.
        let (ours, theirs) = (pty.master.try_clone()?, pty.slave.try_clone()?);
        drop(pty);
        command
            .stdin(Stdio::from(theirs.try_clone()?))
            .stdout(theirs)
            .env("TERM", "xterm-256color");
        // SAFETY: between fork and exec it makes only system calls.
        unsafe { command.pre_exec(|| Ok(Errno::result(libc::login_tty(0)).map(drop)?)) };
        Self::spawn(command, ours.try_clone()?, ours)
    }

    fn spawn(mut command: Command, writer: OwnedFd, reader: OwnedFd) -> Result<Self> {
        let stderr = tempfile::tempfile()?;
        command.stderr(stderr.try_clone()?);
        let (buffer, started) = (vec![0; 1 << 16], Instant::now());
        let child = command.spawn();
        Ok(Self {
            output: Vec::new(),
            started,
            child: child.with_context(|| format!("cannot start {:?}", command.get_program()))?,
            writer: Some(writer.into()),
            reader: reader.into(),
            stderr,
            buffer,
            has_ended: false,
            is_reaped: false,
        })
    }

    pub fn pid(&self) -> u32 {
        self.child.id()
    }

    pub fn write(&mut self, text: &str) -> Result<()> {
        match self.writer.as_mut().map(|writer| writer.write_all(text.as_bytes())) {
            Some(Ok(())) => Ok(()),
            _ => bail!("it takes no input; {}", self.last_words()),
        }
    }

    /// Adds to the output, or fails. `what` is awaited since `start`.
    pub fn read(&mut self, what: &str, start: Instant) -> Result<()> {
        let left = PATIENCE.checked_sub(start.elapsed());
        ensure!(self.read_within(left.unwrap_or_default())? && left.is_some(), "{what} never came");
        ensure!(!self.has_ended, "it exited before {what}; {}", self.last_words());
        Ok(())
    }

    /// Reads until the output holds this text.
    pub fn expect(&mut self, text: &str) -> Result<()> {
        let (start, finder, mut from) = (Instant::now(), memmem::Finder::new(text), 0);
        while finder.find(&self.output[from..]).is_none() {
            from = self.output.len().saturating_sub(text.len());
            self.read("the expected text", start)?;
        }
        Ok(())
    }

    /// Reads until it exits, which must be with success. The peak is sampled each millisecond:
    /// the kernel's figure for a child that has exited includes its parent's.
    pub fn run_to_end(&mut self) -> Result<Usage> {
        let mut peak_mb = 0.0_f64;
        while !self.has_ended {
            ensure!(self.started.elapsed() < PATIENCE, "it never ended");
            peak_mb = peak_mb.max(Usage::of(&[self.pid()]).peak_mb);
            self.read_within(Duration::from_millis(1))?;
        }
        let usage = Usage { peak_mb, ..Usage::of(&[self.pid()]) };
        self.is_reaped = true;
        ensure!(self.child.wait()?.success(), "it failed; {}", self.last_words());
        Ok(usage)
    }

    /// Lets time pass. It reads meanwhile, since a full pipe would hold the child up.
    pub fn idle(&mut self, time: Duration) -> Result<()> {
        let start = Instant::now();
        while !self.has_ended
            && let Some(left) = time.checked_sub(start.elapsed())
        {
            // `poll` counts in whole milliseconds.
            self.read_within(left.max(Duration::from_millis(1)))?;
        }
        Ok(())
    }

    /// Waits, for at most five seconds, until it and its descendants use under a twentieth of a
    /// core for as long as `window`.
    pub fn settle(&mut self, window: Duration) -> Result<()> {
        let (start, pid) = (Instant::now(), self.pid());
        let used = || usage::cpu_ms(&usage::family(pid));
        while start.elapsed() < Duration::from_secs(5) {
            let before = used();
            self.idle(window)?;
            if (used() - before).abs() < window.as_secs_f64() * 1e3 / 20.0 {
                break;
            }
        }
        Ok(())
    }

    /// Waits for something that gives no event to wait on.
    pub fn wait_for<T>(
        &mut self,
        limit: Duration,
        look: impl Fn() -> Option<T>,
    ) -> Result<Option<T>> {
        let start = Instant::now();
        loop {
            match look() {
                None if !self.has_ended && start.elapsed() < limit => {
                    self.idle(Duration::from_millis(5))?
                }
                found => return Ok(found),
            }
        }
    }

    /// Closes its input, and gives it a moment to store what it has.
    pub fn hang_up(mut self) -> Result<()> {
        self.writer = None;
        self.idle(Duration::from_secs(2))
    }

    /// False if nothing happened in that time.
    fn read_within(&mut self, time: Duration) -> Result<bool> {
        let waiting = &mut [PollFd::new(self.reader.as_fd(), PollFlags::POLLIN)];
        if poll(waiting, PollTimeout::try_from(time)?)? == 0 {
            return Ok(false);
        }
        // A terminal that has closed gives an error.
        let count = self.reader.read(&mut self.buffer).unwrap_or(0);
        self.output.extend_from_slice(&self.buffer[..count]);
        self.has_ended = count == 0;
        Ok(true)
    }

    fn last_words(&mut self) -> String {
        let mut said = Vec::new();
        let _ = self.stderr.rewind().and_then(|()| self.stderr.read_to_end(&mut said));
        let said = String::from_utf8_lossy(&said);
        format!("last on its stderr: {}", said.trim_end().lines().last().unwrap_or("nothing"))
    }
}

impl Drop for Process {
    /// Many agents launch others, some in process groups of their own.
    fn drop(&mut self) {
        if self.is_reaped {
            return;
        }
        let family = usage::family(self.pid());
        let _ = killpg(Pid::from_raw(self.pid().cast_signed()), Signal::SIGKILL);
        for pid in family {
            let _ = kill(Pid::from_raw(pid.cast_signed()), Signal::SIGKILL);
        }
        let _ = self.child.wait();
    }
}
