//! What is wrong with a job file, and where.

use std::path::{Path, PathBuf};

pub(super) use crate::files::quoted;

/// One message: `file:line:column: cause. Cure`.
#[derive(Debug, thiserror::Error)]
#[error("{}{}: {message}", path.display(), position.map_or(String::new(), |at| format!(":{}:{}", at.line, at.column)))]
pub struct JobError {
    path: PathBuf,
    position: Option<Position>,
    message: String,
}

impl JobError {
    pub(super) fn new(path: &Path, position: Option<Position>, message: String) -> Self {
        Self { path: path.to_owned(), position, message }
    }
}

/// Counted from 1, in characters.
#[derive(Clone, Copy, Debug)]
pub(super) struct Position {
    pub line: usize,
    pub column: usize,
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Site {
    Text(Position),
    /// A node's number. Finding its position takes another parse, so that waits for an error.
    Node(usize),
}

/// An error that does not know its file yet.
#[derive(Debug)]
pub(super) struct Fault {
    pub site: Site,
    pub message: String,
}

impl Position {
    pub const START: Self = Self { line: 1, column: 1 };

    pub fn fault(self, message: impl Into<String>) -> Fault {
        Fault { site: Site::Text(self), message: message.into() }
    }
}

/// The message for a word that is none of `spellings`. It suggests the nearest, or else lists `choices`.
pub(super) fn unknown<'a>(
    what: &str,
    word: &str,
    spellings: impl IntoIterator<Item = &'a str>,
    choices: &[&str],
) -> String {
    let cure = match nearest(word, spellings) {
        Some(near) => format!("Did you mean `{near}`?"),
        None => format!("Use one of: {}", choices.join(", ")),
    };
    format!("unknown {what} {}. {cure}", quoted(word))
}

fn nearest<'a>(word: &str, spellings: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let word: String = word.to_lowercase().chars().take(64).collect();
    let distances = spellings.into_iter().map(|name| (strsim::osa_distance(&word, &name.to_lowercase()), name));
    let (distance, name) = distances.min_by_key(|&(distance, _)| distance)?;
    (distance <= word.len().max(name.len()) / 3).then_some(name)
}
