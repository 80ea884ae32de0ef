//! Reads a user's text however it was saved, and replaces files without a moment at which they are cut short.

use std::fs::{self, File, Permissions};
use std::io::{BufWriter, Read, Write};
use std::os::unix::fs::{DirBuilderExt, PermissionsExt};
use std::path::Path;

use anyhow::Context;

use crate::error::BadInput;

/// For a file that is read whole, and for one line of JSON Lines, which may have any number.
pub(crate) const MOST_FILE_BYTES: u64 = 64 << 20;

/// Reads UTF-8, or UTF-16 with a byte order mark as Windows shells write it.
pub(crate) fn text(source: impl Read) -> Result<String, String> {
    let mut bytes = Vec::new();
    source.take(MOST_FILE_BYTES + 1).read_to_end(&mut bytes).map_err(|error| error.to_string())?;
    if bytes.len() as u64 > MOST_FILE_BYTES {
        return Err(format!("larger than {} MiB; only a .jsonl file may be", MOST_FILE_BYTES >> 20));
    }
    let utf16 = |unit: fn([u8; 2]) -> u16| {
        let units: Vec<u16> = bytes[2..].chunks_exact(2).map(|pair| unit([pair[0], pair[1]])).collect();
        String::from_utf16(&units).map_err(|_| "not valid UTF-16".to_owned())
    };
    let text = match bytes[..] {
        [0xff, 0xfe, ..] => utf16(u16::from_le_bytes)?,
        [0xfe, 0xff, ..] => utf16(u16::from_be_bytes)?,
        _ => String::from_utf8(bytes).map_err(|error| {
            let valid = &error.as_bytes()[..error.utf8_error().valid_up_to()];
            let line = valid.iter().filter(|byte| **byte == b'\n').count() + 1;
            format!("line {line} is not UTF-8; save the file as UTF-8")
        })?,
    };
    if text.contains('\0') {
        return Err("holds NUL bytes, so it is binary or UTF-16 without a mark; save it as UTF-8".into());
    }
    Ok(text.trim_start_matches('\u{feff}').replace("\r\n", "\n").replace('\r', "\n"))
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
    let unusable = |error: std::io::Error| BadInput(format!("{}: {error}", path.display()));
    let failed = || format!("cannot write {}", path.display());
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
    let mut builder = tempfile::Builder::new();
    let draft = builder.prefix(".draft-").permissions(permissions.clone()).tempfile_in(target.with_file_name(""));
    let draft = draft.map_err(|error| unusable(error.kind().into()))?;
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
