//! Just enough HTTP/1.1, our own so that a reply can stall, trickle or break off.

use std::collections::HashMap;
use std::io::{self, BufRead, Read};

use super::{Reply, Request};

pub const END: &[u8] = b"0\r\n\r\n";

pub struct RawRequest {
    pub path: String,
    headers: HashMap<String, String>,
    pub body: Vec<u8>,
}

impl RawRequest {
    pub fn parse(&self) -> Request {
        let body = serde_json::from_slice(&self.body).unwrap_or_default();
        Request { path: self.path.clone(), headers: self.headers.clone(), body }
    }
}

/// The request, and the size of its body.
pub fn read_request(reader: &mut impl BufRead) -> io::Result<Option<(Request, usize)>> {
    Ok(read_raw(reader)?.map(|request| (request.parse(), request.body.len())))
}

pub fn read_raw(reader: &mut impl BufRead) -> io::Result<Option<RawRequest>> {
    let mut head = Vec::new();
    while !head.ends_with(b"\r\n\r\n") {
        if reader.read_until(b'\n', &mut head)? == 0 {
            return Ok(None);
        }
    }
    let mut fields = [httparse::EMPTY_HEADER; 64];
    let mut parsed = httparse::Request::new(&mut fields);
    parsed.parse(&head).map_err(io::Error::other)?;
    let headers: HashMap<_, String> = parsed
        .headers
        .iter()
        .map(|field| (field.name.to_lowercase(), String::from_utf8_lossy(field.value).into()))
        .collect();
    let mut body = Vec::new();
    if headers.get("transfer-encoding").is_some_and(|coding| coding == "chunked") {
        while read_chunk(reader, &mut body)? > 0 {}
    } else {
        let length = headers.get("content-length").and_then(|length| length.parse().ok());
        read_more(reader, length.unwrap_or(0), &mut body)?;
    }
    Ok(Some(RawRequest { path: parsed.path.unwrap_or_default().into(), headers, body }))
}

fn read_chunk(reader: &mut impl BufRead, body: &mut Vec<u8>) -> io::Result<usize> {
    let mut line = String::new();
    reader.read_line(&mut line)?;
    let size = usize::from_str_radix(line.trim(), 16).map_err(io::Error::other)?;
    read_more(reader, size, body)?;
    reader.read_line(&mut line)?;
    Ok(size)
}

fn read_more(reader: &mut impl BufRead, length: usize, body: &mut Vec<u8>) -> io::Result<()> {
    body.try_reserve(length)?;
    reader.take(length as u64).read_to_end(body).map(drop)
}

pub fn head(status: u16, content_type: &str, reply: &Reply) -> Vec<u8> {
    let mut head = format!(
        "HTTP/1.1 {status} Scripted\r\ncontent-type: {content_type}\r\ntransfer-encoding: chunked\r\n"
    );
    if status != 200 && reply.headers.is_empty() {
        head += "retry-after-ms: 1\r\n";
    }
    head.extend(reply.headers.iter().map(|(name, value)| format!("{name}: {value}\r\n")));
    (head + "\r\n").into()
}

pub fn whole(status: u16, body: &str, reply: &Reply) -> Vec<u8> {
    [&head(status, "application/json", reply), &chunks(&[body.into()], reply), END].concat()
}

pub fn chunks(events: &[String], reply: &Reply) -> Vec<u8> {
    let size = if reply.is_bytewise { 1 } else { usize::MAX };
    let mut framed = Vec::new();
    for piece in events.iter().flat_map(|event| event.as_bytes().chunks(size)) {
        framed.extend([format!("{:x}\r\n", piece.len()).as_bytes(), piece, b"\r\n"].concat());
    }
    framed
}
