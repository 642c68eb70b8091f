//! Terminal colours. All output must also read correctly without them.

use std::fmt::Display;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Color {
    Off,
    On,
}

impl From<bool> for Color {
    fn from(on: bool) -> Self {
        if on { Color::On } else { Color::Off }
    }
}

/// A text style. The discriminants are the ANSI codes.
#[derive(Clone, Copy)]
pub(crate) enum Style {
    Bold = 1,
    Underline = 4,
    Red = 31,
    Green = 32,
    Yellow = 33,
    Cyan = 36,
    Gray = 90,
}

impl Color {
    pub(crate) fn paint(self, style: Style, text: impl Display) -> String {
        match self {
            Color::Off => text.to_string(),
            Color::On => format!("\x1b[{}m{text}\x1b[0m", style as u8),
        }
    }

    pub(crate) fn bold(self, text: impl Display) -> String {
        self.paint(Style::Bold, text)
    }

    pub(crate) fn headline(self, style: Style, text: impl Display) -> String {
        self.bold(self.paint(style, text))
    }
}
