//! A paragraph that starts with a word such as `warning:`.

use super::Style;
use super::style::{ALERT, BOLD};
use super::text::{paragraph, printable};

/// A paragraph that any format can show.
#[derive(Debug)]
pub struct Note {
    /// Such as `warning:`.
    pub lead: &'static str,
    pub text: String,
    pub is_alert: bool,
}

impl Note {
    pub fn plain(lead: &'static str, text: impl AsRef<str>) -> Self {
        Self {
            lead,
            text: printable(text.as_ref()),
            is_alert: false,
        }
    }

    pub fn alert(lead: &'static str, text: impl AsRef<str>) -> Self {
        Self {
            is_alert: true,
            ..Self::plain(lead, text)
        }
    }

    pub fn sentence(&self) -> String {
        format!("{} {}", self.lead, self.text)
    }

    pub fn paragraph(&self, style: &Style) -> String {
        let ink = if self.is_alert { ALERT } else { BOLD };
        paragraph((ink, self.lead), &self.text, style)
    }
}

pub fn paragraphs(notes: impl IntoIterator<Item = Note>, style: &Style) -> String {
    notes
        .into_iter()
        .map(|note| note.paragraph(style))
        .collect()
}
