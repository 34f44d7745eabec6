//! One tool call: as it runs, as it ended, and whole, for approval.

use std::path::Path;

use ratatui::style::Style;
use serde_json::Value;
use similar::ChangeTag;

use super::entry;
use super::output::Output;
use crate::base::text;
use crate::protocol::acp::{self, ToolCallContent, ToolCallStatus as Status, ToolKind};
use crate::tui::render::diff::Diff;
use crate::tui::render::highlight::Highlighter;
use crate::tui::render::layout::{self, Wrap};
use crate::tui::render::{self, Look, Row, Span, markdown};

const BRIEF_TITLE_ROWS: usize = 3;
const BRIEF_OUTPUT_LINES: usize = 6;
const BRIEF_DIFF_LINES: usize = 40;

#[derive(Clone, Copy, PartialEq)]
pub enum Detail {
    Brief,
    Whole,
}

#[derive(PartialEq)]
pub struct Card {
    pub id: acp::ToolCallId,
    name: Option<String>,
    title: String,
    kind: ToolKind,
    status: Status,
    input: Option<Value>,
    content: String,
    diffs: Vec<Diff>,
    terminal: Output,
    exit_code: Option<i64>,
    /// It was printed whole for approval, with this content.
    previewed: Option<String>,
    /// Why it did not run to its end, if the agent would only say that it failed.
    pub halt: Option<&'static str>,
}

impl Card {
    pub fn new(id: acp::ToolCallId) -> Self {
        Self {
            id,
            name: None,
            title: String::new(),
            kind: ToolKind::Other,
            status: Status::Pending,
            input: None,
            content: String::new(),
            diffs: Vec::new(),
            terminal: Output::default(),
            exit_code: None,
            previewed: None,
            halt: None,
        }
    }

    pub fn update(&mut self, update: acp::ToolCallUpdate, cwd: &Path) {
        let fields = update.fields;
        self.kind = fields.kind.unwrap_or(self.kind);
        self.status = fields.status.unwrap_or(self.status);
        let is_telling = |input: &Value| input.as_object().is_none_or(|fields| !fields.is_empty());
        self.input = fields.raw_input.filter(is_telling).or(self.input.take());
        self.name = fields.name.or(self.name.take());
        if let Some(title) = fields.title {
            self.title = title;
        }
        if let Some(content) = fields.content {
            let (mut texts, mut diffs) = (Vec::new(), Vec::new());
            for item in content {
                match item {
                    ToolCallContent::Content(item) => texts.push(entry::text_of(item.content)),
                    ToolCallContent::Diff(diff) => {
                        let old = diff.old_text.unwrap_or_default();
                        diffs.push(Diff::new(
                            text::relative(&diff.path, cwd),
                            &old,
                            &diff.new_text,
                        ));
                    }
                    _ => {}
                }
            }
            (self.content, self.diffs) = (texts.join("\n"), diffs);
        }
        let meta = Value::Object(update.meta.unwrap_or_default());
        self.terminal.push(meta["terminal_output"]["data"].as_str().unwrap_or_default());
        self.exit_code = meta["terminal_exit"]["exit_code"].as_i64().or(self.exit_code);
    }

    pub fn has_ended(&self) -> bool {
        matches!(self.status, Status::Completed | Status::Failed)
    }

    /// The plan itself shows what the call did.
    pub fn only_set_the_plan(&self) -> bool {
        self.name.as_deref() == Some("update_plan") && self.status != Status::Failed
    }

    pub fn awaits_approval(&self) -> bool {
        self.previewed.is_some() && self.status == Status::Pending
    }

    pub fn live(&self, spinner: &Span, look: &Look) -> Vec<Row> {
        let marker =
            if self.status == Status::Pending { look.muted("○ ") } else { spinner.clone() };
        let mut rows = self.heading(marker, 1, look);
        rows.extend(self.printed(Detail::Brief, look));
        rows
    }

    /// Everything that the user is asked to allow, with nothing cut.
    pub fn preview(&mut self, look: &Look) -> Vec<Row> {
        self.previewed = Some(self.content.clone());
        let mut rows =
            self.heading(Span::styled("? ", look.theme.warning.bold()), usize::MAX, look);
        let plain = |text: &str| {
            layout::hang("  ".into(), vec![look.muted(text)], look.width, Wrap::Anywhere)
        };
        let (command, content) = (self.command(), markdown::unfenced(&self.content));
        match &command {
            Some(command) if command.trim() == content.trim() => {}
            // The command may be in here, and Markdown would take some of it for emphasis.
            None if self.kind == ToolKind::Execute && !content.is_empty() => {
                rows.extend(plain(content))
            }
            _ => {
                let is_aside = command.is_some() || !self.diffs.is_empty();
                let style = if is_aside { look.theme.muted } else { Style::new() };
                rows.extend(
                    markdown::render(&self.content, look).into_iter().map(|row| row.style(style)),
                );
            }
        }
        if command.is_none() && content.is_empty() && self.diffs.is_empty() {
            rows.extend(self.input.iter().flat_map(|input| plain(&format!("{input:#}"))));
        }
        rows.extend(self.changes(usize::MAX, look));
        rows
    }

    /// What follows directly on the preview.
    pub fn outcome(&self, look: &Look) -> Vec<Row> {
        let mut rows = self.result(Detail::Brief, look);
        let word = self.verdict().unwrap_or_else(|| "done".into());
        rows.push(vec!["  ".into(), self.marker(look), look.muted(word)].into());
        rows
    }

    pub fn rows(&self, detail: Detail, look: &Look) -> Vec<Row> {
        let (title_rows, diff_lines) = match detail {
            Detail::Whole => (usize::MAX, usize::MAX),
            Detail::Brief => (BRIEF_TITLE_ROWS, BRIEF_DIFF_LINES),
        };
        let mut rows = self.heading(self.marker(look), title_rows, look);
        if detail == Detail::Whole || self.previewed.is_none() {
            rows.extend(self.changes(diff_lines, look));
        }
        rows.extend(self.result(detail, look));
        let verdict = self
            .verdict()
            .filter(|_| self.exit_code.is_some() || self.halt.is_some() || !self.has_ended());
        rows.extend(verdict.map(|word| look.muted(format!("  └ {word}")).into()));
        rows
    }

    pub fn text(&self) -> String {
        let output = if self.terminal.is_empty() {
            markdown::unfenced(&self.content).into()
        } else {
            self.terminal.plain()
        };
        format!("{}\n{output}", self.command().as_ref().unwrap_or(&self.title)).trim().into()
    }

    fn command(&self) -> Option<String> {
        let input = self.input.as_ref().filter(|_| self.kind == ToolKind::Execute)?;
        match &input["command"] {
            Value::String(command) => Some(command.clone()),
            Value::Array(words) => shlex::try_join(words.iter().filter_map(Value::as_str)).ok(),
            _ => None,
        }
    }

    fn verdict(&self) -> Option<String> {
        match (self.status, self.exit_code) {
            (_, Some(code)) if code != 0 => Some(format!("exit code {code}")),
            (Status::Completed, _) => None,
            (Status::Failed, _) => Some(self.halt.unwrap_or("failed").into()),
            _ => Some(self.halt.unwrap_or("running").into()),
        }
    }

    fn marker(&self, look: &Look) -> Span {
        match self.verdict() {
            None => Span::styled("✓ ", look.theme.success),
            Some(_) if self.has_ended() && self.halt.is_none() => {
                Span::styled("✗ ", look.theme.error)
            }
            Some(_) => look.muted("○ "),
        }
    }

    fn heading(&self, marker: Span, most_rows: usize, look: &Look) -> Vec<Row> {
        let theme = &look.theme;
        let (command, title) = (self.command(), self.title.trim());
        let mut spans = match &command {
            Some(command) if command.contains(title.trim_matches('`')) => Vec::new(),
            _ if title.contains('`') && self.kind != ToolKind::Execute => {
                render::inline(&title.replace('\n', " "), theme)
            }
            _ => vec![title.to_owned().into()],
        };
        if let Some(command) = &command {
            let mut shell = Highlighter::new("sh");
            let lines: Vec<_> =
                command.trim().split('\n').map(|line| shell.line(line, theme)).collect();
            spans.push(look.muted(if spans.is_empty() { "$ " } else { "\n$ " }));
            spans.extend(lines.join(&Span::raw("\n")));
        }
        let wrap = if self.kind == ToolKind::Execute { Wrap::Anywhere } else { Wrap::Words };
        spans.extend(tally(&self.diffs, look));
        let mut rows = layout::hang(marker, spans, look.width, wrap);
        if rows.len() > most_rows {
            rows.truncate(most_rows);
            if let Some(mut last) = rows.pop() {
                last.push_span(look.muted(" …"));
                rows.push(layout::clip(last, look.width));
            }
        }
        rows
    }

    fn changes(&self, most_lines: usize, look: &Look) -> Vec<Row> {
        let mut rows = Vec::new();
        for diff in &self.diffs {
            if self.diffs.len() > 1 || !self.title.contains(&diff.path) {
                let path = Span::styled(diff.path.clone(), Style::new().bold());
                rows.extend(layout::hang("  ".into(), vec![path], look.width, Wrap::Anywhere));
            }
            rows.extend(diff.rows(look).take(most_lines).flatten());
            if let Some(hidden @ 1..) = diff.line_count().checked_sub(most_lines) {
                rows.push(look.muted(format!("  ┆ {}", text::count(hidden, "more line"))).into());
            }
        }
        rows
    }

    /// What was read or found is for the model; the user can unfold it.
    fn result(&self, detail: Detail, look: &Look) -> Vec<Row> {
        if self.halt.is_some() && self.status == Status::Failed {
            return Vec::new();
        }
        let is_for_model = !matches!(self.kind, ToolKind::Execute | ToolKind::Other);
        if detail == Detail::Brief
            && self.status == Status::Failed
            && self.kind != ToolKind::Execute
        {
            let cause =
                look.muted(text::one_line(markdown::unfenced(&self.content), 3 * look.width));
            let rows = layout::hang("  ".into(), vec![cause], look.width, Wrap::Words);
            return rows.into_iter().filter(|_| !self.content.is_empty()).collect();
        }
        if detail == Detail::Brief && is_for_model {
            Vec::new()
        } else {
            self.printed(detail, look)
        }
    }

    fn prose(&self, detail: Detail, look: &Look) -> Vec<Row> {
        if detail == Detail::Whole {
            return markdown::render(&self.content, look);
        }
        let rows =
            markdown::render(text::tail(&self.content, BRIEF_OUTPUT_LINES * 4 * look.width), look);
        layout::last(rows, BRIEF_OUTPUT_LINES)
            .into_iter()
            .map(|row| row.style(look.theme.muted))
            .collect()
    }

    pub fn printed(&self, detail: Detail, look: &Look) -> Vec<Row> {
        let mut content = Output::default();
        let inside = markdown::unfenced(&self.content);
        let is_prose = matches!(self.kind, ToolKind::Think | ToolKind::Other)
            && inside == self.content.trim_end();
        match self.previewed.as_ref() == Some(&self.content) {
            true => {}
            false if is_prose => return self.prose(detail, look),
            false => content.push(inside),
        }
        match ([&self.terminal, &content].into_iter().find(|output| !output.is_empty()), detail) {
            (Some(output), Detail::Brief) => output.tail(BRIEF_OUTPUT_LINES, look),
            (Some(output), Detail::Whole) => output.whole(look),
            (None, _) => Vec::new(),
        }
    }
}

/// "+3 -1"
fn tally(diffs: &[Diff], look: &Look) -> Vec<Span> {
    let sides =
        [(ChangeTag::Insert, '+', look.theme.success), (ChangeTag::Delete, '-', look.theme.error)];
    let side = |(tag, sign, style)| {
        let count: usize = diffs.iter().map(|diff| diff.count(tag)).sum();
        (count > 0).then(|| Span::styled(format!(" {sign}{count}"), style))
    };
    sides.into_iter().filter_map(side).collect()
}
