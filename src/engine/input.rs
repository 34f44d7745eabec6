//! A prompt as a client sent it.

use std::path::PathBuf;

use crate::base::text;

pub struct Input(Vec<Piece>);

pub enum Piece {
    Text(String),
    /// An image, recording or PDF, in base64.
    Blob {
        data: String,
        name: Option<String>,
    },
    /// Text that the client has read for us.
    Embedded {
        name: String,
        path: Option<PathBuf>,
        text: String,
    },
    /// A file or resource for kit to read. If there is none, that matters only when it is `required`.
    Link {
        name: String,
        uri: String,
        path: Option<PathBuf>,
        required: bool,
    },
}

impl Input {
    /// Editors split a sentence at each mention of a file. This joins it up again, and moves the
    /// files to the end.
    pub fn new(pieces: Vec<Piece>) -> Self {
        let last_text = pieces.iter().rposition(|piece| matches!(piece, Piece::Text(_)));
        let (mut whole, mut mentioned, mut is_split) = (Vec::new(), Vec::new(), false);
        for (index, piece) in pieces.into_iter().enumerate() {
            // An optional link only repeats a word of the sentence, and any text after it was piped in.
            let splits =
                Some(index) < last_text && !matches!(piece, Piece::Link { required: false, .. });
            let mention = piece.name().filter(|_| splits).map(String::from);
            match (whole.last_mut(), piece, mention) {
                (Some(Piece::Text(sentence)), Piece::Text(rest), _) if is_split => {
                    add_word(sentence, &rest);
                    is_split = false;
                }
                (Some(Piece::Text(sentence)), piece, Some(name)) => {
                    let word = match shell_command(sentence) {
                        Some(_) => piece.as_argument(&name),
                        None => format!("@{name}"),
                    };
                    add_word(sentence, &word);
                    mentioned.push(piece);
                    is_split = true;
                }
                (_, piece, _) => whole.push(piece),
            }
        }
        whole.append(&mut mentioned);
        Self(whole)
    }

    /// What the user typed first, which is where a command would be.
    pub fn leading_text(&self) -> &str {
        match self.0.first() {
            Some(Piece::Text(text)) => text.trim(),
            _ => "",
        }
    }

    /// The command, if this is a `!command`.
    pub(super) fn shell_command(&self) -> Option<&str> {
        shell_command(self.leading_text()).filter(|command| !command.is_empty())
    }

    pub(super) fn into_pieces(self) -> impl Iterator<Item = Piece> {
        self.0.into_iter()
    }

    /// Editors know nothing of MCP resources, so they send a mention of one as text.
    pub(super) fn link_mcp_mentions(&mut self) {
        let typed = self.leading_text().to_owned();
        for uri in text::mentions(&typed).filter(|mention| mention.starts_with("mcp:")) {
            let is_it = |it: &Piece| matches!(it, Piece::Link { uri: linked, .. } if linked == uri);
            if !self.0.iter().any(is_it) {
                self.0.push(Piece::Link {
                    name: uri.into(),
                    uri: uri.into(),
                    path: None,
                    required: false,
                });
            }
        }
    }

    /// The input as a transcript shows it.
    pub fn as_typed(&self) -> String {
        let mut typed = String::new();
        for piece in &self.0 {
            match (piece, piece.name()) {
                (Piece::Text(text), _) => add_word(&mut typed, text),
                (_, Some(name)) if !typed.contains(name) => {
                    add_word(&mut typed, &format!("@{name}"))
                }
                _ => {}
            }
        }
        typed
    }
}

impl Piece {
    fn name(&self) -> Option<&str> {
        match self {
            Self::Embedded { name, .. } | Self::Link { name, .. } => Some(name),
            Self::Text(_) | Self::Blob { .. } => None,
        }
    }

    /// The file as one quoted word, so that its name cannot change what a `!command` does.
    fn as_argument(&self, name: &str) -> String {
        let word = match self {
            Self::Embedded { path: Some(path), .. } | Self::Link { path: Some(path), .. } => {
                path.to_string_lossy()
            }
            _ => name.into(),
        };
        shlex::try_quote(&word).unwrap_or_default().into()
    }
}

/// The command of a `!command`. `![` opens a Markdown image.
fn shell_command(typed: &str) -> Option<&str> {
    typed.trim().strip_prefix('!').filter(|rest| !rest.starts_with('[')).map(str::trim)
}

fn add_word(sentence: &mut String, word: &str) {
    if sentence.ends_with(|c: char| !c.is_whitespace()) && !word.starts_with(char::is_whitespace) {
        sentence.push(' ');
    }
    *sentence += word;
}
