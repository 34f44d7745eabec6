//! A two-way byte stream, whatever carries it.

use std::io;

use tokio::io::{AsyncRead, AsyncWrite};

use crate::platform::{socket, stdio};

pub struct Pipe {
    pub reader: Box<dyn AsyncRead + Send + Unpin>,
    pub writer: Box<dyn AsyncWrite + Send + Unpin>,
}

impl Pipe {
    pub fn new(
        reader: impl AsyncRead + Send + Unpin + 'static,
        writer: impl AsyncWrite + Send + Unpin + 'static,
    ) -> Self {
        Self { reader: Box::new(reader), writer: Box::new(writer) }
    }

    /// The two ends of a pipe inside this process.
    pub fn pair() -> (Self, Self) {
        const CAPACITY: usize = 256 << 10;
        let (near_reader, far_writer) = tokio::io::duplex(CAPACITY);
        let (far_reader, near_writer) = tokio::io::duplex(CAPACITY);
        (Self::new(near_reader, near_writer), Self::new(far_reader, far_writer))
    }

    /// Standard input and output.
    pub fn stdio() -> io::Result<Self> {
        Ok(Self { reader: stdio::async_input()?, writer: stdio::async_output()? })
    }
}

impl From<socket::Stream> for Pipe {
    fn from(stream: socket::Stream) -> Self {
        let (reader, writer) = stream.into_split();
        Self::new(reader, writer)
    }
}
