//! Reads a user's text however it was saved, and replaces files without a moment at which they are cut short.

use std::fs::{self, File, Permissions};
use std::io::{BufRead, BufReader, BufWriter, ErrorKind, Read, Write};
use std::os::unix::fs::{DirBuilderExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use anyhow::Context;
use encoding_rs_io::DecodeReaderBytesBuilder;

use crate::error::BadInput;

/// For a file that is read whole.
pub(crate) const MOST_FILE_BYTES: u64 = 64 << 20;

/// The drafts that are being written.
static DRAFTS: Mutex<Vec<PathBuf>> = Mutex::new(Vec::new());

/// UTF-8 as it is, and UTF-16 with a byte order mark, as Windows shells write it, as UTF-8.
fn decoded(source: impl Read) -> impl Read {
    DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(source)
}

/// The error has the number of the line.
fn checked(bytes: Vec<u8>) -> Result<String, (usize, &'static str)> {
    let line_at = |bytes: &[u8], at: usize| bytes[..at].iter().filter(|byte| **byte == b'\n').count() + 1;
    if let Some(at) = bytes.iter().position(|byte| *byte == 0) {
        return Err((line_at(&bytes, at), "holds NUL bytes, so it is binary or UTF-16 without a mark"));
    }
    String::from_utf8(bytes)
        .map_err(|error| (line_at(error.as_bytes(), error.utf8_error().valid_up_to()), "is not UTF-8"))
}

/// A whole file, with `\n` for any line end.
pub(crate) fn text(source: impl Read) -> Result<String, String> {
    let mut bytes = Vec::new();
    decoded(source).take(MOST_FILE_BYTES + 1).read_to_end(&mut bytes).map_err(|error| error.to_string())?;
    if bytes.len() as u64 > MOST_FILE_BYTES {
        return Err(format!("larger than {} MiB; only a .jsonl file may be", MOST_FILE_BYTES >> 20));
    }
    let text = checked(bytes).map_err(|(line, cause)| format!("line {line} {cause}; save the file as UTF-8"))?;
    Ok(if text.contains('\r') { text.replace("\r\n", "\n").replace('\r', "\n") } else { text })
}

/// The lines of a file of any size, as they are ended by `\n`. A fault of the reader ends them.
pub(crate) fn lines(source: impl Read, most_bytes: u64) -> impl Iterator<Item = Result<String, String>> {
    let mut source = Some(BufReader::new(decoded(source)));
    std::iter::from_fn(move || {
        let mut line = Vec::new();
        Some(match source.as_mut()?.take(most_bytes).read_until(b'\n', &mut line) {
            Ok(0) => return None,
            Ok(length) if (length as u64) < most_bytes => {
                checked(line).map_err(|(_, cause)| format!("it {cause}; save the file as UTF-8"))
            }
            Ok(_) => {
                source = source.take().and_then(|mut rest| rest.skip_until(b'\n').is_ok().then_some(rest));
                Err(format!("longer than {} MiB", most_bytes >> 20))
            }
            Err(error) => {
                source = None;
                Err(error.to_string())
            }
        })
    })
}

/// Ends the process, and leaves no draft behind.
pub(crate) fn exit_without_drafts(status: i32) -> ! {
    let drafts = DRAFTS.lock().expect("no holder panics");
    drafts.iter().for_each(|draft| drop(fs::remove_file(draft)));
    std::process::exit(status)
}

/// Keeps a draft on the list for as long as it lives.
struct Listed(PathBuf);

impl Drop for Listed {
    fn drop(&mut self) {
        DRAFTS.lock().expect("no holder panics").retain(|draft| *draft != self.0);
    }
}

/// Makes `path` hold what `fill` writes. If anything fails, even the power, it holds what it did before.
pub(crate) fn replace<T>(path: &Path, fill: impl FnOnce(&mut dyn Write) -> anyhow::Result<T>) -> anyhow::Result<T> {
    replace_then(path, fill, File::sync_all)
}

/// As `replace`, without waiting for the disk. For a file that can be made again.
pub(crate) fn replace_unsynced(path: &Path, bytes: &[u8]) -> anyhow::Result<()> {
    replace_then(path, |file| Ok(file.write_all(bytes)?), |_| Ok(()))
}

fn replace_then<T>(
    path: &Path,
    fill: impl FnOnce(&mut dyn Write) -> anyhow::Result<T>,
    finish: fn(&File) -> std::io::Result<()>,
) -> anyhow::Result<T> {
    let failed = || format!("cannot write {}", path.display());
    let unusable = |error: std::io::Error| match error.kind() {
        ErrorKind::StorageFull | ErrorKind::QuotaExceeded => anyhow::Error::new(error).context(failed()),
        _ => BadInput(format!("{}: {error}", path.display())).into(),
    };
    let write = |file: &File| {
        let mut file = BufWriter::new(file);
        fill(&mut file).and_then(|filled| Ok(file.flush().map(|()| filled)?)).with_context(failed)
    };
    let old = fs::metadata(path).ok();
    // A pipe or a device has no content to lose, and must stay what it is.
    if old.as_ref().is_some_and(|old| !old.is_file()) {
        return write(&File::create(path).map_err(unusable)?);
    }
    let target = path.canonicalize().or_else(|_| std::path::absolute(path)).map_err(unusable)?;
    let permissions = old.as_ref().map_or(Permissions::from_mode(0o666), fs::Metadata::permissions);
    let (mut builder, mut drafts) = (tempfile::Builder::new(), DRAFTS.lock().expect("no holder panics"));
    let draft = builder.prefix(".draft-").permissions(permissions.clone()).tempfile_in(target.with_file_name(""));
    let draft = draft.map_err(|error| unusable(error.kind().into()))?;
    drafts.push(draft.path().to_owned());
    drop(drafts);
    let _listed = Listed(draft.path().to_owned());
    let filled = write(draft.as_file())?;
    if old.is_some() {
        draft.as_file().set_permissions(permissions).with_context(failed)?;
    }
    finish(draft.as_file()).with_context(failed)?;
    draft.persist(&target).with_context(failed)?;
    // The new name is the folder's to keep, and not every file system can be asked to.
    let _ = File::open(target.with_file_name("")).and_then(|folder| finish(&folder));
    Ok(filled)
}

/// Makes `folder` if need be, and keeps it from git and from the machine's other users.
pub(crate) fn make_private(folder: &Path) -> anyhow::Result<()> {
    let made = fs::DirBuilder::new().recursive(true).mode(0o700).create(folder);
    made.with_context(|| format!("cannot make {}", folder.display()))?;
    let ignore = folder.join(".gitignore");
    if !ignore.exists() {
        // A mounted volume may belong to another user, who has then chosen its mode.
        let _ = fs::set_permissions(folder, Permissions::from_mode(0o700));
        replace_unsynced(&ignore, b"*\n")?;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_failed_write_leaves_the_old_file_and_a_good_one_keeps_its_link_and_mode() {
        let folder = tempfile::tempdir().unwrap();
        let (file, link) = (folder.path().join("file"), folder.path().join("link"));
        fs::write(&file, "old").unwrap();
        fs::set_permissions(&file, Permissions::from_mode(0o640)).unwrap();
        std::os::unix::fs::symlink(&file, &link).unwrap();
        let fails = |to: &mut dyn Write| -> anyhow::Result<()> {
            to.write_all(&[0; 1 << 16])?;
            anyhow::bail!("the disk is full")
        };
        assert!(replace(&link, fails).is_err());
        assert_eq!(
            (fs::read_to_string(&file).unwrap(), fs::read_dir(folder.path()).unwrap().count()),
            ("old".into(), 2)
        );

        replace(&link, |to| Ok(to.write_all(b"new")?)).unwrap();
        assert_eq!(fs::read_to_string(&file).unwrap(), "new");
        assert!(link.is_symlink() && fs::metadata(&file).unwrap().permissions().mode() & 0o777 == 0o640);
    }
}
