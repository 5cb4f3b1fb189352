//! Log lines in Hadoop's shape, which mrjob, Luigi and people's own scripts parse.

use std::fmt::{self, Write as _};
use std::io::{self, Write as _};

use tracing::field::Field;
use tracing::level_filters::LevelFilter;
use tracing::{Event, Metadata, Subscriber};
use tracing_subscriber::layer::{Context, Layer, SubscriberExt};

use super::progress;

/// Sends events to stderr. `level` is that of `--loglevel`; `HADOOP_ROOT_LOGGER` comes next.
/// A Java driver logs the lines of `mapreduce.Job` itself.
pub fn install(level: Option<&str>, for_driver: bool) {
    let root_logger = std::env::var("HADOOP_ROOT_LOGGER").unwrap_or_default();
    let name = level.or(root_logger.split(',').next()).filter(|name| !name.is_empty());
    let level = name.and_then(|name| name.parse().ok()).unwrap_or(LevelFilter::INFO);
    // A program that embeds us may have a subscriber of its own, which then stays.
    let subscriber = tracing_subscriber::registry().with(Log { level, for_driver });
    let _ = tracing::subscriber::set_global_default(subscriber);
}

struct Log {
    level: LevelFilter,
    for_driver: bool,
}

impl<S: Subscriber> Layer<S> for Log {
    fn enabled(&self, metadata: &Metadata<'_>, _: Context<'_, S>) -> bool {
        // Loggers are named with dots. A module path is a library's own chatter.
        let ours = metadata.target().contains('.') || metadata.target().starts_with("stampede");
        let is_drivers = self.for_driver && metadata.target() == "mapreduce.Job";
        ours && !is_drivers && *metadata.level() <= self.level
    }

    fn on_event(&self, event: &Event<'_>, _: Context<'_, S>) {
        let (level, logger) = (event.metadata().level(), event.metadata().target());
        let now = jiff::ZonedDateTime::now().strftime("%Y-%m-%d %H:%M:%S,%3f");
        let mut line = format!("{now} {level} {}: ", logger.replace("::", "."));
        event.record(&mut |field: &Field, value: &dyn fmt::Debug| {
            let _ = match field.name() {
                "message" => write!(line, "{value:?}"),
                name => write!(line, " {name}={value:?}"),
            };
        });
        print(&line);
    }
}

/// Writes a line to stderr, around the progress display. A closed stderr must not fail a job.
pub fn print(text: &str) {
    let line = printable(text) + "\n";
    let _ = progress::suspend(|| io::stderr().write_all(line.as_bytes()));
}

/// Messages quote keys, file names and scripts' output, none of which may steer the terminal.
pub fn printable(text: &str) -> String {
    let mut printable = String::with_capacity(text.len());
    for c in text.chars() {
        if c.is_control() && !matches!(c, '\n' | '\t') {
            printable.extend(c.escape_default());
        } else {
            printable.push(c);
        }
    }
    printable
}
