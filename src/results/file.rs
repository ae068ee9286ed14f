//! The result file. Rows are appended as they come, and put in plan order at the end.

use std::fs::{self, File};
use std::io::{self, BufWriter, ErrorKind, Write};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use super::Row;
use crate::schedule::Slot;

/// Rows reach the operating system at once. This is how long they may take to reach the disk itself.
const SYNC_EVERY: Duration = Duration::from_secs(1);

#[derive(Debug)]
pub enum CreateError {
    Exists,
    NotAFile,
    Io(io::Error),
}

pub struct ResultFile {
    /// With links resolved, so that sorting replaces the file and not a link to it.
    path: PathBuf,
    file: File,
    len: u64,
    /// Where each row lies. The rows themselves are not kept in memory.
    index: Vec<(Slot, u64, usize)>,
    unsynced_since: Option<Instant>,
}

fn encode(row: &Row, with_header: bool) -> io::Result<Vec<u8>> {
    let mut writer =
        csv::WriterBuilder::new().has_headers(with_header).terminator(csv::Terminator::CRLF).from_writer(Vec::new());
    writer.serialize(row)?;
    writer.into_inner().map_err(|error| error.into_error())
}

fn header() -> io::Result<Vec<u8>> {
    Ok(encode(&Row::default(), true)?.split_inclusive(|&byte| byte == b'\n').next().unwrap_or_default().to_vec())
}

fn decode(line: &[u8]) -> io::Result<Row> {
    let row = csv::ReaderBuilder::new().has_headers(false).from_reader(line).into_deserialize().next();
    Ok(row.ok_or(ErrorKind::UnexpectedEof)??)
}

impl ResultFile {
    pub fn create(path: &Path, replace: bool) -> Result<Self, CreateError> {
        let is_no_file_name = path == "-" || path.as_os_str().as_encoded_bytes().ends_with(b"/");
        if is_no_file_name || fs::metadata(path).is_ok_and(|existing| !existing.is_file()) {
            return Err(CreateError::NotAFile);
        }
        path.parent().map_or(Ok(()), fs::create_dir_all).map_err(CreateError::Io)?;
        let file = File::options().read(true).write(true).create(true).truncate(true).create_new(!replace).open(path);
        let file = file.map_err(|error| {
            if error.kind() == ErrorKind::AlreadyExists { CreateError::Exists } else { CreateError::Io(error) }
        })?;
        let path = path.canonicalize().map_err(CreateError::Io)?;
        let mut results = Self { path, file, len: 0, index: Vec::new(), unsynced_since: None };
        header().and_then(|header| results.write(&header)).map_err(CreateError::Io)?;
        Ok(results)
    }

    fn write(&mut self, bytes: &[u8]) -> io::Result<()> {
        // On a full disk, half a row is taken back.
        self.file.write_all_at(bytes, self.len).inspect_err(|_| drop(self.file.set_len(self.len)))?;
        self.len += bytes.len() as u64;
        self.unsynced_since.get_or_insert_with(Instant::now);
        Ok(())
    }

    pub fn append(&mut self, slot: Slot, row: &Row) -> io::Result<()> {
        let (line, offset) = (encode(row, false)?, self.len);
        self.write(&line)?;
        self.index.push((slot, offset, line.len()));
        Ok(())
    }

    /// To be called often.
    pub fn sync_if_due(&mut self) -> io::Result<()> {
        self.unsynced_since.take_if(|since| since.elapsed() >= SYNC_EVERY).map_or(Ok(()), |_| self.file.sync_data())
    }

    /// Rewrites the file in plan order, showing each row to `amend` first. If that fails, the file stays as it was.
    pub fn finish(mut self, mut amend: impl FnMut(Slot, &mut Row)) -> io::Result<()> {
        self.index.sort_unstable();
        let sorted = tempfile::NamedTempFile::new_in(self.path.parent().unwrap_or(Path::new(".")))?;
        let (mut writer, mut line) = (BufWriter::new(sorted.as_file()), Vec::new());
        writer.write_all(&header()?)?;
        for &(slot, offset, len) in &self.index {
            line.resize(len, 0);
            self.file.read_exact_at(&mut line, offset)?;
            let mut row = decode(&line)?;
            amend(slot, &mut row);
            writer.write_all(&encode(&row, false)?)?;
        }
        writer.into_inner()?.sync_all()?;
        // Some file systems have no permissions to copy.
        sorted.as_file().set_permissions(self.file.metadata()?.permissions()).ok();
        sorted.persist(&self.path)?;
        Ok(())
    }
}
