//! `read`: some lines of a text file, or an image, PDF or recording.

use std::fs::File;
use std::io::BufReader;

use anyhow::{Context as _, Result, bail, ensure};
use async_trait::async_trait;
use encoding_rs_io::DecodeReaderBytesBuilder;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::page::Page;
use super::{NOTE_BYTES, Target, ls};
use crate::journal::{Card, Kind};
use crate::model::{Part, media};
use crate::platform::files::read_exact_at;
use crate::policy::Access;
use crate::tool_registry;
use crate::tools::{BuiltIn, Call, Context, Output};
use crate::workspace::files::{
    BufferState, Cancellable, Found, MAX_FILE, Text, Version, offload, offload_if_large,
};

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
        Ok(Box::new(ReadCall { target: Target::new(Some(&path), context)?, offset, limit }))
    }
}

pub(super) struct ReadCall {
    pub target: Target,
    pub offset: Option<usize>,
    pub limit: Option<usize>,
}

#[async_trait]
impl Call for ReadCall {
    fn card(&self) -> Card {
        self.target.card(Kind::Read, "Read", self.offset.and_then(|line| line.try_into().ok()))
    }

    fn accesses(&self) -> Vec<Access> {
        vec![Access::Read(self.target.path.clone())]
    }

    async fn run(self: Box<Self>, context: &Context) -> Result<Output> {
        let parts = vec![self.content(context).await?];
        Ok(Output { parts, ..Output::default() }.showing(Vec::new()))
    }
}

impl ReadCall {
    pub(super) async fn content(&self, context: &Context) -> Result<Part> {
        let target = &self.target;
        let page = Page {
            offset: self.offset.unwrap_or(1),
            limit: self.limit.filter(|limit| *limit > 0).unwrap_or(usize::MAX),
            max_bytes: context.max_bytes.saturating_sub(NOTE_BYTES),
        };
        let version = match context.files.look(&target.path).await? {
            Found::Folder => return ls::list(target, context).await.map(Part::Text),
            Found::Huge(file) => return self.stream(file, page, context).await.map(Part::Text),
            Found::Version(version) if version.exists() => version,
            Found::Version(_) => return Err(target.not_found(context)),
        };
        // A PDF can be plain text throughout.
        if version.text().is_none() || version.disk_bytes().starts_with(b"%PDF-") {
            return self.media(version).await;
        }
        let size = version.disk_bytes().len();
        let (mut lines, version) = offload_if_large(size, move || {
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

    async fn media(&self, version: Box<Version>) -> Result<Part> {
        let (name, bytes) = (&self.target.name, version.disk_bytes());
        ensure!(
            media::sniff(bytes).is_some(),
            "{name} is a binary file of {} bytes. Inspect it with a shell command.",
            bytes.len()
        );
        let label = Some(name.clone());
        let prepared = offload(move || media::prepare(version.disk_bytes(), label)).await;
        prepared.map(Part::Media).with_context(|| format!("Cannot read {name}"))
    }

    /// Reads a page of a file that is too large to load.
    async fn stream(&self, file: File, page: Page, context: &Context) -> Result<String> {
        let mut start = [0; 4096];
        read_exact_at(&file, &mut start, 0)?;
        if Text::is_binary(&start) || start.starts_with(b"%PDF-") {
            let (name, limit) = (&self.target.name, MAX_FILE >> 20);
            bail!("{name} is not text, and is larger than the limit of {limit} MiB.");
        }
        let cancel = context.cancel.child_token();
        let _stop_when_dropped = cancel.clone().drop_guard();
        offload(move || {
            let file = Cancellable(file, cancel);
            let decoded = DecodeReaderBytesBuilder::new().strip_bom(true).build(file);
            page.take(&mut BufReader::with_capacity(STREAM_BUFFER, decoded), None)
        })
        .await
    }
}
