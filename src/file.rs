//! The text of a file that a user hands in, however it was saved.

use std::io::Read;

/// For a file that is read whole, and for one line of JSON Lines, which may have any number.
pub const MOST_FILE_BYTES: u64 = 64 << 20;

/// Reads UTF-8, or UTF-16 with a byte order mark as Windows shells write it.
pub fn text(source: impl Read) -> Result<String, String> {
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
