//! Just enough HTTP/1.1, written by hand so that a reply can stall, trickle or break off.

use std::collections::HashMap;
use std::io::{self, BufRead, Read};

use super::{Reply, Request};

pub const END: &[u8] = b"0\r\n\r\n";

/// The request, and the size of its body.
pub fn read_request(reader: &mut impl BufRead) -> io::Result<Option<(Request, usize)>> {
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
    reader
        .take(headers.get("content-length").and_then(|length| length.parse().ok()).unwrap_or(0))
        .read_to_end(&mut body)?;
    let path = parsed.path.unwrap_or_default().into();
    Ok(Some((
        Request { path, headers, body: serde_json::from_slice(&body).unwrap_or_default() },
        body.len(),
    )))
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
