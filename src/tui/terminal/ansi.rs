//! Styled rows as escape sequences, in the colours that the terminal has.

use std::fmt::Write;

use ratatui::style::{Color, Modifier, Style};

use crate::base::Environment;
use crate::tui::render::Row;

pub const ERASE_REST_OF_ROW: &str = "\x1b[K";
const RESET: &str = "\x1b[m";

#[derive(Clone, Copy, PartialEq)]
pub enum Colours {
    None,
    Indexed,
    True,
}

impl Colours {
    pub fn of(env: &Environment) -> Self {
        match (env.get("NO_COLOR"), env.get("COLORTERM")) {
            (Some(_), _) => Self::None,
            (None, Some("truecolor" | "24bit")) => Self::True,
            (None, _) => Self::Indexed,
        }
    }

    /// Replaces the cursor's row. The row's own background runs to the edge by erasing, since
    /// padding would be copied with the text and rewrapped on a resize.
    pub fn write(self, row: &Row, output: &mut String) {
        output.push('\r');
        self.select(row.style, output);
        output.push_str(ERASE_REST_OF_ROW);
        let mut selected = row.style;
        for span in &row.spans {
            let style = row.style.patch(span.style);
            if style != selected {
                self.select(style, output);
                selected = style;
            }
            output.push_str(&span.content);
        }
        if selected != Style::new() {
            output.push_str(RESET);
        }
    }

    fn select(self, style: Style, output: &mut String) {
        const ATTRIBUTES: [(Modifier, &str); 6] = [
            (Modifier::BOLD, ";1"),
            (Modifier::DIM, ";2"),
            (Modifier::ITALIC, ";3"),
            (Modifier::UNDERLINED, ";4"),
            (Modifier::REVERSED, ";7"),
            (Modifier::CROSSED_OUT, ";9"),
        ];
        output.push_str("\x1b[0");
        let attributes = ATTRIBUTES.iter().filter(|(flag, _)| style.add_modifier.contains(*flag));
        output.extend(attributes.map(|(_, code)| *code));
        for (layer, colour) in [(38, style.fg), (48, style.bg)] {
            let _ = match (self, colour) {
                (Self::None, _) | (_, None) => Ok(()),
                (Self::True, Some(Color::Rgb(r, g, b))) => write!(output, ";{layer};2;{r};{g};{b}"),
                (_, Some(colour)) => {
                    index(colour).map_or(Ok(()), |index| write!(output, ";{layer};5;{index}"))
                }
            };
        }
        output.push('m');
    }
}

pub fn put(command: impl crossterm::Command, output: &mut String) {
    let _ = command.write_ansi(output);
}

/// The colour's place among the terminal's 256.
fn index(colour: Color) -> Option<u8> {
    use Color::*;
    #[rustfmt::skip]
    const NAMED: [Color; 16] = [
        Black, Red, Green, Yellow, Blue, Magenta, Cyan, Gray,
        DarkGray, LightRed, LightGreen, LightYellow, LightBlue, LightMagenta, LightCyan, White,
    ];
    match colour {
        Indexed(index) => Some(index),
        Rgb(r, g, b) if r.max(g).max(b) - r.min(g).min(b) < 24 => {
            Some(232 + ((r / 3 + g / 3 + b / 3).saturating_sub(3) / 10).min(23))
        }
        Rgb(r, g, b) => {
            let level = |c: u8| if c < 48 { 0 } else { ((c - 35) / 40).max(1) };
            Some(16 + 36 * level(r) + 6 * level(g) + level(b))
        }
        named => (0..).zip(NAMED).find(|(_, known)| *known == named).map(|(index, _)| index),
    }
}
