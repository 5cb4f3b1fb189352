//! Numbers as Java parses them.

/// `Long.parseLong`, for ASCII digits.
#[inline]
pub fn parse_long(text: &[u8]) -> Option<i64> {
    match text {
        [digit @ b'0'..=b'9'] => Some((digit - b'0').into()),
        _ => str::from_utf8(text).ok()?.parse().ok(),
    }
}

/// `Double.parseDouble`.
pub fn parse_double(text: &[u8]) -> Option<f64> {
    let text = str::from_utf8(text).ok()?.trim_matches(|c| c <= ' ');
    let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text);
    let number = unsigned.strip_suffix(['f', 'F', 'd', 'D']).unwrap_or(unsigned);
    let magnitude = match number.as_bytes() {
        _ if unsigned == "NaN" => f64::NAN,
        _ if unsigned == "Infinity" => f64::INFINITY,
        [b'0', b'x' | b'X', ..] => parse_hexadecimal(&number[2..])?,
        [b'0'..=b'9' | b'.', ..] => number.parse().ok()?,
        _ => return None,
    };
    Some(if text.starts_with('-') { -magnitude } else { magnitude })
}

/// Reads the likes of `1.8p3`, with up to 32 digits.
fn parse_hexadecimal(text: &str) -> Option<f64> {
    let (mantissa, exponent) = text.split_once(['p', 'P'])?;
    let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
    let digits = Some([whole, fraction].concat()).filter(|digits| !digits.starts_with('+'))?;
    let digits = u128::from_str_radix(&digits, 16).ok()?;
    let exponent = (exponent.parse::<i64>().ok()?.checked_sub(4 * fraction.len() as i64)?)
        .clamp(-2000, 2000) as i32;
    // In two steps, since the power alone may be out of range.
    Some(digits as f64 * 2f64.powi(exponent / 2) * 2f64.powi(exponent - exponent / 2))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn doubles_have_javas_syntax() {
        for (text, value) in [(" +1.5f ", 1.5), ("-.5E1D", -5.0), ("2.", 2.0), ("-0x1.8p3", -12.0)]
        {
            assert_eq!(parse_double(text.as_bytes()), Some(value));
        }
        for text in ["", "inf", "nan", "NaNd", "--1", "1e", "0x1", "1,5", "."] {
            assert_eq!(parse_double(text.as_bytes()), None, "{text}");
        }
    }
}
