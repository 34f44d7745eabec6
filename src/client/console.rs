//! Lines for a person. They may hold text from files or models, which a terminal must not obey.

use std::io::{self, ErrorKind, Write};

use crate::base::text;

/// Prints a result on stdout. It is no error if the reader has left, as `head` does.
pub fn print(line: impl AsRef<str>) -> io::Result<()> {
    match writeln!(io::stdout(), "{}", text::printable(line.as_ref())) {
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(()),
        written => written,
    }
}

/// Prints a remark on stderr, unless that is closed.
pub fn say(line: impl AsRef<str>) {
    let _ = writeln!(io::stderr(), "{}", text::printable(line.as_ref()));
}
