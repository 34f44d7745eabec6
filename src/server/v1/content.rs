//! From ACP's content blocks to the engine's input.

use std::path::Path;

use crate::base::text;
use crate::engine::{Input, Piece};
use crate::protocol::messages::Attachment;
use crate::protocol::{self, acp};

pub fn input(blocks: Vec<acp::ContentBlock>, cwd: &Path) -> Input {
    Input::new(blocks.into_iter().filter_map(|block| piece(block, cwd)).collect())
}

fn piece(block: acp::ContentBlock, cwd: &Path) -> Option<Piece> {
    use acp::EmbeddedResourceResource::{BlobResourceContents, TextResourceContents};
    let path_of = |uri: &str| {
        url::Url::parse(uri).ok().filter(|url| url.scheme() == "file")?.to_file_path().ok()
    };
    // The fragment of a selection's address names its lines.
    let name_of = |uri: &str| match (path_of(uri), uri.split_once('#')) {
        (Some(path), Some((_, lines))) => format!("{}#{lines}", text::relative(&path, cwd)),
        (Some(path), None) => text::relative(&path, cwd),
        (None, _) => uri.to_owned(),
    };
    Some(match block {
        acp::ContentBlock::Text(text) => Piece::Text(text.text),
        acp::ContentBlock::Image(image) => Piece::Blob { data: image.data, name: None },
        acp::ContentBlock::Audio(audio) => Piece::Blob { data: audio.data, name: None },
        acp::ContentBlock::ResourceLink(link) => {
            let attachment: Option<Attachment> =
                protocol::from_meta(&link.meta).unwrap_or_default();
            Piece::Link {
                path: path_of(&link.uri),
                name: link.name,
                uri: link.uri,
                required: attachment.is_none_or(|attachment| attachment.required),
            }
        }
        acp::ContentBlock::Resource(embedded) => match embedded.resource {
            TextResourceContents(text) => Piece::Embedded {
                name: name_of(&text.uri),
                path: path_of(&text.uri),
                text: text.text,
            },
            BlobResourceContents(blob) => {
                Piece::Blob { name: Some(name_of(&blob.uri)), data: blob.blob }
            }
            _ => return None,
        },
        _ => return None,
    })
}
