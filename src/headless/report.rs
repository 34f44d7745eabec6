//! The Markdown report of a run.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::Instant;

use anyhow::{Context, Result, ensure};

use crate::client::{Mask, Record};

pub struct Report {
    path: PathBuf,
    links: Vec<Option<PathBuf>>,
    began: Instant,
}

impl Report {
    /// Call it before the run.
    pub fn begin(path: PathBuf) -> Self {
        Self { links: links_along(&path), path, began: Instant::now() }
    }

    pub fn write(&self, record: &Record, mask: &Mask) -> Result<()> {
        let write = || {
            // A sandboxed command could point the path at a file that it may not write itself.
            ensure!(links_along(&self.path) == self.links, "the run made a link of that path");
            self.path.parent().map_or(Ok(()), fs::create_dir_all)?;
            anyhow::Ok(fs::write(&self.path, mask.apply(self.markdown(record)))?)
        };
        write().with_context(|| format!("cannot write the report to {}", self.path.display()))
    }

    fn markdown(&self, record: &Record) -> String {
        let Record { report, mode, session_id, error, .. } = record;
        let refused = report.needed_approval.iter().map(|call| format!("- {call}\n"));
        let sections = [
            ("Prompt", record.prompt()),
            ("Needed approval", refused.collect()),
            ("Error", error.clone().unwrap_or_default()),
            ("Answer", record.response()),
        ];
        let sections = sections
            .iter()
            .filter(|(_, text)| !text.is_empty())
            .map(|(name, text)| format!("\n## {name}\n\n{}\n", text.trim_end()));
        format!(
            "# kit run\n\n- Model: {}\n- Approval: {mode}\n- Session: {}\n\
             - Ended: {}, after {:.1} s\n- Tokens: {} in, {} out\n{}",
            report.model,
            session_id.as_ref().map(ToString::to_string).unwrap_or_default(),
            record.stop_reason(),
            self.began.elapsed().as_secs_f64(),
            report.usage.input_tokens,
            report.usage.output_tokens,
            sections.collect::<String>(),
        )
    }
}

fn links_along(path: &Path) -> Vec<Option<PathBuf>> {
    path.ancestors().map(|part| part.read_link().ok()).collect()
}
