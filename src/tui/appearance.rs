//! The theme in effect: the user's palette, as suits this terminal.

use super::render::Look;
use super::terminal::Colours;
use super::theme::{Palette, Rgb};

pub struct Appearance {
    pub palette: Palette,
    pub background: Option<Rgb>,
    pub colours: Colours,
}

impl Appearance {
    pub fn look(&self, width: usize) -> Look {
        let theme = match self.colours {
            // Without colour, the default theme still dims what is muted.
            Colours::None => Palette::default().theme(None, false),
            colours => self.palette.theme(self.background, colours == Colours::True),
        };
        Look { theme, width }
    }
}
