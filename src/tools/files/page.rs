//! Taking some lines from a text of any size, in bounded memory.

use std::io::{BufRead, Read};

use anyhow::{Result, ensure};

use crate::base::text::{count, head};

#[derive(Clone, Copy)]
pub struct Page {
    /// The first line, counting from 1.
    pub offset: usize,
    pub limit: usize,
    pub max_bytes: usize,
}

impl Page {
    /// The lines, and then how to go on if there are more. `total` counts all lines, if known.
    pub fn take(self, source: &mut dyn BufRead, total: Option<usize>) -> Result<String> {
        let mut skipped = 0;
        while skipped + 1 < self.offset && source.skip_until(b'\n')? > 0 {
            skipped += 1;
        }
        if source.fill_buf()?.is_empty() {
            let lines = count(skipped, "line");
            ensure!(skipped == 0, "offset {} is past the end: the file has {lines}.", self.offset);
            return Ok("[The file is empty.]".into());
        }

        let (mut text, mut line, mut last) = (String::new(), Vec::new(), skipped);
        let has_more = loop {
            let room = self.max_bytes - text.len();
            line.clear();
            if source.take(room as u64 + 4).read_until(b'\n', &mut line)? == 0 {
                break false;
            }
            let line = String::from_utf8_lossy(&line).replace("\r\n", "\n");
            if line.len() > room && last == skipped {
                return Ok(cut_line(head(&line, room), last + 1));
            }
            if line.len() > room || last - skipped == self.limit {
                break true;
            }
            text.push_str(&line);
            last += 1;
        };
        if has_more {
            let of = total.map(|total| format!(" of {total}")).unwrap_or_default();
            let (first, next) = (skipped + 1, last + 1);
            text += &format!("\n[Lines {first}-{last}{of}. Continue with offset={next}.]");
        } else if text.trim().is_empty() {
            text += "[These lines are blank.]";
        }
        Ok(text)
    }
}

fn cut_line(start: &str, number: usize) -> String {
    format!(
        "{start}\n\n[Line {number} is cut after {} bytes. For the rest of it, use grep, or `cut -b` \
         in the shell. Later lines start at offset={}.]",
        start.len(),
        number + 1
    )
}
