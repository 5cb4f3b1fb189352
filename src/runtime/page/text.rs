//! Numbers, times and names as people read them.

use crate::job::AttemptId;
use crate::runtime::chronicle::Millis;

/// With commas between the thousands.
pub fn number(value: impl ToString) -> String {
    let mut text = value.to_string();
    let sign = usize::from(text.starts_with('-'));
    for at in (sign + 1..text.len().saturating_sub(2)).rev().step_by(3) {
        text.insert(at, ',');
    }
    text
}

pub fn span(millis: Millis) -> String {
    let (seconds, minutes) = (millis / 1000, millis / 60_000);
    match millis {
        ..1000 => format!("{millis} ms"),
        1000..60_000 if millis % 1000 < 100 => format!("{seconds} s"),
        1000..60_000 => format!("{seconds}.{} s", millis % 1000 / 100),
        60_000..3_600_000 => format!("{minutes} min {:02} s", seconds % 60),
        _ => format!("{} h {:02} min", minutes / 60, minutes % 60),
    }
}

pub fn moment(millis: Millis) -> String {
    let moment = jiff::Timestamp::from_millisecond(millis as i64).unwrap_or(jiff::Timestamp::MAX);
    moment.strftime("%Y-%m-%d %H:%M:%S UTC").to_string()
}

/// Such as `m_000003_0`.
pub fn attempt(AttemptId { task, number }: AttemptId) -> String {
    format!("{}_{:06}_{number}", task.kind.letter(), task.index)
}

pub fn clip(text: &str, chars: usize) -> String {
    match text.char_indices().nth(chars) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text.to_owned(),
    }
}

pub fn percent(part: f64, whole: f64) -> f64 {
    if whole > 0.0 { part * 100.0 / whole } else { 0.0 }
}
