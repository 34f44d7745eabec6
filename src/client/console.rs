//! Lines for a person. They may hold text from files or models, which a terminal must not obey.

use std::io::{self, ErrorKind, Write};

use crate::base::text;

/// A result, on stdout. A reader that has left, as `head` does, changes no command's outcome.
pub fn print(line: impl AsRef<str>) -> io::Result<()> {
    match writeln!(io::stdout(), "{}", text::printable(line.as_ref())) {
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(()),
        written => written,
    }
}

/// A remark, on stderr, which may well be closed.
pub fn say(line: impl AsRef<str>) {
    let _ = writeln!(io::stderr(), "{}", text::printable(line.as_ref()));
}
