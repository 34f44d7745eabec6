//! The Markdown report of a run.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::Instant;

use anyhow::{Context, Result, ensure};

use crate::base::Mask;
use crate::client::Record;

pub struct Report {
    path: PathBuf,
    resolution: Resolution,
    began: Instant,
}

impl Report {
    /// Notes where the path leads, so it must be called before the run can change that.
    pub fn begin(path: PathBuf) -> Self {
        Self { resolution: Resolution::to(&path), path, began: Instant::now() }
    }

    pub fn write(&self, record: &Record, mask: &Mask) -> Result<()> {
        let write = || {
            // A sandboxed command could point the path at a file that it may not write itself, or
            // at a pipe that nobody reads. All of the run's processes have ended by now.
            ensure!(
                Resolution::to(&self.path) == self.resolution,
                "the run changed where that path leads"
            );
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

/// How a path is resolved, whether or not there is a file at its end.
#[derive(PartialEq)]
struct Resolution {
    /// Each link that is followed, and its target.
    links: Vec<(PathBuf, PathBuf)>,
    ends_in_special_file: bool,
}

impl Resolution {
    fn to(path: &Path) -> Self {
        /// More than the system follows.
        const MAX_LINKS: usize = 256;
        let (mut links, mut unread) = (Vec::new(), vec![path.to_owned()]);
        while let Some(path) = unread.pop().filter(|_| links.len() < MAX_LINKS) {
            for part in path.ancestors() {
                if let Some(link) = part.read_link().ok().map(|target| (part.to_owned(), target))
                    && !links.contains(&link)
                {
                    unread.push(part.with_file_name("").join(&link.1));
                    links.push(link);
                }
            }
        }
        Self { links, ends_in_special_file: path.metadata().is_ok_and(|end| !end.is_file()) }
    }
}
