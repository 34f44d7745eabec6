//! Colours. kit never paints the terminal's background or its plain text, so every theme has a
//! light and a dark side, and the terminal says which applies.

mod load;
mod palettes;

pub use load::names;
use palettes::{PALETTES, ROLES};
use ratatui::style::{Color, Style};

pub type Rgb = [u8; 3];
type Colours = [Color; ROLES.len()];

/// The terminal's own colours, which suit whatever background it has.
const TERMINAL: Colours = {
    use Color::*;
    [Magenta, Cyan, Green, Yellow, Red, Reset, Magenta, Green, Yellow]
};

#[derive(Clone, Copy, PartialEq)]
pub struct Palette {
    dark: Colours,
    light: Colours,
    /// For a terminal that has not told its background.
    unknown: Colours,
}

#[derive(Clone, Copy, PartialEq)]
pub struct Theme {
    pub primary: Style,
    pub secondary: Style,
    pub success: Style,
    pub warning: Style,
    pub error: Style,
    pub muted: Style,
    pub keyword: Style,
    pub string: Style,
    pub number: Style,
    /// Backgrounds, mixed from the terminal's own; empty if that is unknown.
    pub panel: Style,
    pub added: Style,
    pub removed: Style,
}

impl Default for Palette {
    fn default() -> Self {
        Self { unknown: TERMINAL, ..Self::from_table(&PALETTES[0]) }
    }
}

impl Palette {
    fn built_in(name: &str) -> Option<Self> {
        match name {
            "kit" | "default" => Some(Self::default()),
            "terminal" => Some(Self { dark: TERMINAL, light: TERMINAL, unknown: TERMINAL }),
            _ => PALETTES.iter().find(|palette| palette.0 == name).map(Self::from_table),
        }
    }

    fn from_table((_, dark, light): &palettes::Entry) -> Self {
        let dark = dark.map(Color::from_u32);
        Self { dark, light: light.map(Color::from_u32), unknown: dark }
    }

    /// With 256 colours, a faint red or green would come out grey, so diffs then get no bands.
    pub fn theme(&self, background: Option<Rgb>, has_true_colour: bool) -> Theme {
        let is_light = |[r, g, b]: Rgb| 3 * u32::from(r) + 6 * u32::from(g) + u32::from(b) > 1280;
        let (colours, contrast) = match background.map(is_light) {
            None => (self.unknown, [0; 3]),
            Some(true) => (self.light, [0; 3]),
            Some(false) => (self.dark, [255; 3]),
        };
        let styles = colours.map(|colour| match colour {
            Color::Reset => Style::new().dim(),
            colour => Style::new().fg(colour),
        });
        let [primary, secondary, success, warning, error, muted, keyword, string, number] = styles;
        let tint = |toward: Rgb, percent: u16| {
            let mix = |from: u8, to: u8| {
                ((u16::from(from) * (100 - percent) + u16::from(to) * percent) / 100) as u8
            };
            let [r, g, b] = toward;
            Style {
                bg: background.map(|[x, y, z]| Color::Rgb(mix(x, r), mix(y, g), mix(z, b))),
                ..Style::new()
            }
        };
        let band = |toward| if has_true_colour { tint(toward, 15) } else { Style::new() };
        let (panel, added, removed) = (tint(contrast, 6), band([46, 180, 80]), band([248, 70, 70]));
        Theme {
            primary,
            secondary,
            success,
            warning,
            error,
            muted,
            keyword,
            string,
            number,
            panel,
            added,
            removed,
        }
    }
}
