//! One key or value as text, and back.

use anyhow::{Result, anyhow, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};

use super::options::Spelling;
use crate::format::{WritableType, vint};

/// Whether the class holds arbitrary bytes, which need a [`Spelling`].
pub(super) fn is_opaque(class: &WritableType) -> bool {
    matches!(class, WritableType::Bytes | WritableType::TypedBytes | WritableType::Other(_))
}

/// Whether the class holds text.
pub(super) fn is_string(class: &WritableType) -> bool {
    matches!(class, WritableType::Text | WritableType::Utf8)
}

pub(super) fn spell(bytes: &[u8], spelling: Spelling, out: &mut Vec<u8>) {
    let start = out.len();
    match spelling {
        Spelling::Text => out.extend_from_slice(bytes),
        Spelling::Hex => {
            out.resize(start + 2 * bytes.len(), 0);
            hex::encode_to_slice(bytes, &mut out[start..]).expect("there is just room");
        }
        Spelling::Base64 => {
            out.resize(start + bytes.len().div_ceil(3) * 4, 0);
            BASE64_STANDARD.encode_slice(bytes, &mut out[start..]).expect("there is just room");
        }
    }
}

pub(super) fn unspell(text: &[u8], spelling: Spelling, out: &mut Vec<u8>) -> Result<()> {
    let invalid = |name| anyhow!("{} is not {name}; --bytes says how bytes are spelt", quote(text));
    match spelling {
        Spelling::Text => out.extend_from_slice(text),
        Spelling::Hex => {
            let start = out.len();
            out.resize(start + text.len() / 2, 0);
            hex::decode_to_slice(text, &mut out[start..]).map_err(|_| invalid("hex"))?;
        }
        Spelling::Base64 => BASE64_STANDARD.decode_vec(text, out).map_err(|_| invalid("base64"))?,
    }
    Ok(())
}

/// Appends the payload that `text` stands for.
pub(super) fn parse(
    class: &WritableType,
    text: &[u8],
    spelling: Spelling,
    out: &mut Vec<u8>,
) -> Result<()> {
    let invalid = || anyhow!("{} is not a valid {class}", quote(text));
    let word = || str::from_utf8(text.trim_ascii()).unwrap_or("?");
    // Rust rounds a number that is too large to infinity.
    let overflows = |is_infinite: bool| is_infinite && text.iter().any(u8::is_ascii_digit);
    match class {
        WritableType::Text | WritableType::Utf8 => out.extend_from_slice(text),
        _ if is_opaque(class) => unspell(text, spelling, out)?,
        WritableType::Null => ensure!(matches!(word(), "" | "(null)"), invalid()),
        WritableType::Md5Hash => {
            let hash: [u8; 16] = hex::FromHex::from_hex(word()).map_err(|_| invalid())?;
            out.extend(hash);
        }
        WritableType::Boolean => out.push(match word() {
            word if word == "1" || word.eq_ignore_ascii_case("true") => 1,
            word if word == "0" || word.eq_ignore_ascii_case("false") => 0,
            _ => return Err(invalid()),
        }),
        WritableType::Float => {
            let number = word().parse().ok().filter(|n: &f32| !overflows(n.is_infinite()));
            out.extend(number.ok_or_else(invalid)?.to_be_bytes());
        }
        WritableType::Double => {
            let number = word().parse().ok().filter(|n: &f64| !overflows(n.is_infinite()));
            out.extend(number.ok_or_else(invalid)?.to_be_bytes());
        }
        _ => {
            // As pandas writes integers. More zeros could be a group of thousands.
            let digits = word().strip_suffix(".0").unwrap_or(word());
            write_integer(class, digits.parse().map_err(|_| invalid())?, out)?;
        }
    }
    Ok(())
}

/// Appends the payload of `number`, if it is a value of `class`.
pub(super) fn write_integer(class: &WritableType, number: i64, out: &mut Vec<u8>) -> Result<()> {
    let start = out.len();
    match class.fixed_len() {
        Some(len @ ..=8) => out.extend_from_slice(&number.to_be_bytes()[8 - len..]),
        _ => vint::write(number, out),
    }
    ensure!(class.integer(&out[start..]) == Some(number), "{number} is not a valid {class}");
    Ok(())
}

/// Whether a spreadsheet would run this cell, or would once the `'`s before it were removed. Such
/// a cell is written with one more `'`, and read with one fewer.
pub(super) fn is_formula(cell: &[u8]) -> bool {
    let bare = &cell[cell.iter().take_while(|&&byte| byte == b'\'').count()..];
    match bare {
        [b'=' | b'@' | b'\t' | b'\r', ..] => true,
        [b'+' | b'-', rest @ ..] => {
            !rest.iter().all(|&byte| byte.is_ascii_digit() || matches!(byte, b'.' | b','))
        }
        _ => false,
    }
}

/// The start of some input, for a message.
pub(super) fn quote(text: &[u8]) -> String {
    const SHOWN_BYTES: usize = 60;
    let shown = String::from_utf8_lossy(&text[..text.len().min(SHOWN_BYTES)]);
    format!("{shown:?}{}", if text.len() > SHOWN_BYTES { "..." } else { "" })
}
