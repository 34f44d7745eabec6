//! `read`: some lines of a text file, or an image, PDF or recording.

use std::fs::File;
use std::io::BufReader;

use anyhow::{Context as _, Result, bail, ensure};
use encoding_rs_io::DecodeReaderBytesBuilder;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::page::Page;
use super::{NOTE_BYTES, Target, search};
use crate::journal::Kind;
use crate::model::{Part, media};
use crate::platform::files::read_exact_at;
use crate::tool_registry;
use crate::tools::built_in::plain_call;
use crate::tools::{BuiltIn, Call, Context, Output};
use crate::workspace::files::{BufferState, Cancellable, Found, MAX_FILE, Text, Version, offload};

const STREAM_BUFFER: usize = 64 << 10;

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Read {
    #[serde(alias = "file_path", alias = "filePath", alias = "file", alias = "filename")]
    path: String,
    #[serde(alias = "start_line", alias = "line")]
    offset: Option<usize>,
    limit: Option<usize>,
}

impl BuiltIn for Read {
    const NAME: &str = tool_registry::READ;
    const DESCRIPTION: &str = "Read a text file, image or PDF. Only for a long file: offset is the \
        first line (from 1), limit the number of lines.";
    const IS_PARALLEL: bool = true;

    fn call(self, context: &Context) -> Result<Box<dyn Call>> {
        let Self { path, offset, limit } = self;
        let target = Target::new(Some(&path), context)?;
        let card = target.card(Kind::Read, "Read", offset.and_then(|line| line.try_into().ok()));
        Ok(plain_call(card, target.read_access(), async move |context| {
            let parts = vec![content(&target, offset, limit, &context).await?];
            Ok(Output { parts, ..Output::default() }.showing(Vec::new()))
        }))
    }
}

pub(super) async fn content(
    target: &Target,
    offset: Option<usize>,
    limit: Option<usize>,
    context: &Context,
) -> Result<Part> {
    let page = Page {
        offset: offset.unwrap_or(1),
        limit: limit.filter(|limit| *limit > 0).unwrap_or(usize::MAX),
        max_bytes: context.max_bytes.saturating_sub(NOTE_BYTES),
    };
    let version = match context.files.look(&target.path).await? {
        Found::Folder => return search::list(target, context).await.map(Part::Text),
        Found::Huge(file) => {
            return stream(&target.name, file, page, context).await.map(Part::Text);
        }
        Found::Version(version) if version.exists() => version,
        Found::Version(_) => return Err(target.not_found(context)),
    };
    // A PDF can be plain text throughout.
    if version.text().is_none() || version.disk_bytes().starts_with(b"%PDF-") {
        return media(&target.name, version).await;
    }
    let (mut lines, version) = offload(move || {
        let text = version.text().map_or("", Text::as_str);
        let ended = memchr::memchr_iter(b'\n', text.as_bytes()).count();
        let total = ended + usize::from(!text.ends_with('\n'));
        Ok((page.take(&mut text.as_bytes(), Some(total))?, version))
    })
    .await?;
    if let Some(text) = version.text() {
        context.files.mark_seen(&target.path, text);
    }
    lines += match version.buffer_state {
        BufferState::Same | BufferState::Lagging => "",
        BufferState::Unsaved | BufferState::Diverged => {
            "\n[This is the editor's unsaved text. The file on disk differs.]"
        }
        BufferState::Conflict => {
            "\n[This is the editor's unsaved text, and the file has also changed on disk.]"
        }
    };
    Ok(Part::Text(lines))
}

async fn media(name: &str, version: Box<Version>) -> Result<Part> {
    let bytes = version.disk_bytes();
    ensure!(
        media::sniff(bytes).is_some(),
        "{name} is a binary file of {} bytes. Inspect it with a shell command.",
        bytes.len()
    );
    let label = Some(name.into());
    let prepared = offload(move || media::prepare(version.disk_bytes(), label)).await;
    prepared.map(Part::Media).with_context(|| format!("Cannot read {name}"))
}

/// Reads a page of a file that is too large to load.
async fn stream(name: &str, file: File, page: Page, context: &Context) -> Result<String> {
    let mut start = [0; 4096];
    read_exact_at(&file, &mut start, 0)?;
    if Text::is_binary(&start) || start.starts_with(b"%PDF-") {
        let limit = MAX_FILE >> 20;
        bail!("{name} is not text, and is larger than the limit of {limit} MiB.");
    }
    let cancel = context.cancel.child_token();
    let _stop_when_dropped = cancel.clone().drop_guard();
    offload(move || {
        let file = Cancellable(file, &cancel);
        let decoded = DecodeReaderBytesBuilder::new().strip_bom(true).build(file);
        page.take(&mut BufReader::with_capacity(STREAM_BUFFER, decoded), None)
    })
    .await
}
