//! A user's source file, and a hash of all that it includes.

use std::collections::HashSet;
use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{self, Path, PathBuf};

use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::{Xxh3, Xxh3Default};

const LARGEST: u64 = 16 << 20;

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Source {
    /// As messages should name it.
    pub path: PathBuf,
    /// What relative paths in `options` start from.
    pub job_folder: PathBuf,
    /// Its own folder, then the job's `include`.
    pub folders: Vec<PathBuf>,
    pub options: Vec<String>,
    pub text: String,
    pub hash: u64,
    /// False if an `#include` is spelled by a macro, so that the hash may miss a file.
    pub is_fully_hashed: bool,
}

/// Checks first, since opening a pipe would wait for ever.
fn open(path: &Path) -> io::Result<File> {
    if fs::metadata(path)?.is_file() { File::open(path) } else { Err(io::Error::other("it is not a regular file")) }
}

fn read_text(path: &Path) -> io::Result<String> {
    let mut bytes = Vec::new();
    if open(path)?.take(LARGEST + 1).read_to_end(&mut bytes)? as u64 > LARGEST {
        return Err(io::Error::other("it is larger than 16 MiB"));
    }
    Ok(encoding_rs::UTF_8.decode(&bytes).0.into_owned())
}

pub fn hash_file(path: &Path) -> io::Result<u64> {
    let mut hash = Xxh3Default::new();
    io::copy(&mut open(path)?, &mut hash).map(|_| hash.digest())
}

/// What follows `#` and a directive's name on a line.
fn directive<'a>(line: &'a str, name: &str) -> Option<&'a str> {
    Some(line.trim_start().strip_prefix('#')?.trim_start().strip_prefix(name)?.trim_start())
}

/// The values of an option, whether joined to it, after `=`, or in the next word.
fn option_values<'a>(options: &'a [String], spellings: &'a [&str]) -> impl Iterator<Item = &'a str> {
    options.iter().enumerate().filter_map(|(i, option)| {
        let rest = spellings.iter().find_map(|spelling| option.strip_prefix(spelling))?;
        if rest.is_empty() { options.get(i + 1).map(String::as_str) } else { Some(rest.trim_start_matches('=')) }
    })
}

impl Source {
    pub fn read(path: PathBuf, job_folder: &Path, include: Vec<PathBuf>, options: Vec<String>) -> io::Result<Self> {
        let own = path::absolute(&path)?.with_file_name("");
        let folders = [Ok(own)].into_iter().chain(include.iter().map(path::absolute)).collect::<io::Result<_>>()?;
        let (text, job_folder) = (read_text(&path)?, path::absolute(job_folder.join("."))?);
        let mut source = Self { path, job_folder, folders, options, text, hash: 0, is_fully_hashed: true };
        (source.hash, source.is_fully_hashed) = source.scan();
        Ok(source)
    }

    /// Hashes the text and every file of the user's that it may include, whatever `#if` says.
    pub fn scan(&self) -> (u64, bool) {
        let from_options = option_values(&self.options, &["-I", "--include-path", "-isystem", "--system-include"]);
        let folders: Vec<PathBuf> =
            self.folders.iter().cloned().chain(from_options.map(|folder| self.job_folder.join(folder))).collect();
        let forced: String = option_values(&self.options, &["-include", "--pre-include"])
            .map(|file| format!("#include <{file}>\n"))
            .collect();
        let (mut hash, mut seen, mut is_complete) = (Xxh3::new(), HashSet::new(), true);
        let mut pending = vec![(self.job_folder.clone(), forced), (self.folders[0].clone(), self.text.clone())];
        while let Some((folder, text)) = pending.pop() {
            hash.update(&text.len().to_le_bytes());
            hash.update(text.as_bytes());
            for included in text.lines().filter_map(|line| directive(line, "include")) {
                let Some(name) = included.strip_prefix(['"', '<']).and_then(|rest| rest.split(['"', '>']).next())
                else {
                    is_complete = false;
                    continue;
                };
                for path in [&folder].into_iter().chain(&folders).map(|folder| folder.join(name)) {
                    if path.canonicalize().is_ok_and(|real| seen.insert(real)) {
                        pending.extend(read_text(&path).map(|text| (path.with_file_name(""), text)));
                    }
                }
            }
        }
        (hash.digest(), is_complete)
    }

    /// The text without its own one-line definitions of these macros, so that the job's take their place.
    pub fn without_definitions(&self, is_defined: impl Fn(&str) -> bool) -> String {
        let is_replaced = |line: &str| {
            let name = directive(line, "define").and_then(|rest| rest.split_whitespace().next());
            name.is_some_and(&is_defined) && !line.ends_with('\\') && line.contains("/*") == line.contains("*/")
        };
        self.text.lines().flat_map(|line| [if is_replaced(line) { "" } else { line }, "\n"]).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_edit_to_any_included_file_changes_the_hash() {
        let root = tempfile::tempdir().unwrap();
        let write = |name: &str, text: &str| {
            fs::create_dir_all(root.path().join(name).parent().unwrap()).unwrap();
            fs::write(root.path().join(name), text).unwrap();
        };
        write(
            "src/main.cu",
            "#include \"sub/a.cuh\"\r\n  #  include <listed.h>\n#include <opt.h>\n#include <cstdio>\n",
        );
        write("src/sub/a.cuh", "#include \"b.cuh\"\n#include \"a.cuh\"\n");
        let read = || {
            let (include, options) = (vec![root.path().join("inc")], vec!["-I".into(), "more".into()]);
            Source::read(root.path().join("src/main.cu"), root.path(), include, options).unwrap()
        };
        for name in ["src/sub/b.cuh", "inc/listed.h", "more/opt.h"] {
            write(name, "1");
            let before = read().hash;
            write(name, "2");
            assert_ne!(read().hash, before, "{name}");
        }
        assert!(read().is_fully_hashed);
        write("inc/listed.h", "#include CHOSEN\n");
        assert!(!read().is_fully_hashed);
    }
}
