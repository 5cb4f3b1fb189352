//! Hands a finished job to Hadoop's JobHistory server, which collects files from a directory.
//!
//! ```text
//! <intermediate-done-dir>/<user>/<job>_conf.xml       the settings, without secrets
//! <intermediate-done-dir>/<user>/<job>-<…>.jhist      the events; its name is the job list's row
//! ```

mod avro;
mod events;

use std::collections::HashMap;
use std::thread;

use events::{EventWriter, status_name};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};

use super::chronicle::Story;
use crate::conf::Conf;
use crate::fs::{self, CreateOptions, ErrorKind, FileSystem, FileSystems, Path};
use crate::job::CounterLimits;
use crate::job::Failure;
use crate::rpc::split_port;

const DIR: &str = "mapreduce.jobhistory.intermediate-done-dir";
const USER_DIR_PERMISSION: &str = "mapreduce.jobhistory.intermediate-user-done-dir.permissions";
/// The server reads and moves the files as a member of their group.
const PERMISSION: u16 = 0o770;

/// Writes the history of a job that has ended. `racks` are by host.
pub(super) fn write(
    story: &Story,
    racks: &HashMap<String, String>,
    file_systems: &FileSystems,
) -> Result<(), Failure> {
    let Story { id, conf, end: Some((finished, outcome)), .. } = story else {
        return Err(Failure::bad_job("the job has not ended"));
    };
    let dir = user_dir(story, file_systems)?;
    let fs = &*file_systems.get(&dir)?;
    create_user_dir(fs, &dir, conf)?;
    // The client and each ApplicationMaster have names of their own for unfinished files.
    let writer = story.master.as_ref().map_or(0, |master| master.container.attempt.attempt);
    let draft = |kind: &str| dir.join(format!("{id}-{writer}.{kind}_tmp"));
    let (conf_draft, events_draft) = (draft("xml"), draft("jhist"));
    let conf_path = dir.join(format!("{id}_conf.xml"));
    let options = CreateOptions { permission: Some(PERMISSION), ..CreateOptions::OVERWRITE };

    let write_conf = || {
        let public: Conf = conf.iter_public().collect();
        fs.write(&conf_draft, public.to_xml().as_bytes(), &options)?;
        match fs.rename(&conf_draft, &conf_path) {
            Err(error) if error.kind() == ErrorKind::AlreadyExists => {
                fs.delete(&conf_draft, false).map(drop)
            }
            renamed => renamed,
        }
    };
    let write_events = || -> Result<_, Failure> {
        let counter_limits = CounterLimits::of(conf)?;
        let out = fs.create(&events_draft, &options)?;
        let mut events = EventWriter { story, racks, counter_limits, out };
        let tallies = events.write_job(&conf_path.to_string(), outcome);
        let tallies = tallies.map_err(|error| fs::Error::from_io(&events_draft, error))?;
        events.out.close()?;
        Ok(tallies)
    };
    let publish = || -> Result<(), Failure> {
        let (conf_written, tallies) = thread::scope(|scope| {
            let conf_written = scope.spawn(write_conf);
            let tallies = write_events();
            (conf_written.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)), tallies)
        });
        conf_written?;
        let [maps, reduces] = tallies?.map(|tally| tally.succeeded);
        let name_limit = conf.get_int("mapreduce.jobhistory.jobname.limit", 50)?;
        let name = format!(
            "{id}-{}-{}-{}-{finished}-{maps}-{reduces}-{}-{}-{}.jhist",
            story.submitted,
            name_field(&story.user, usize::MAX),
            name_field(&story.name, name_limit),
            status_name(outcome),
            name_field(&story.queue, usize::MAX),
            story.launched,
        );
        Ok(fs.rename(&events_draft, &dir.join(name))?)
    };
    publish().inspect_err(|_| {
        let _ = (fs.delete(&conf_draft, false), fs.delete(&events_draft, false));
    })
}

/// Writes the history of a job whose ApplicationMaster is gone, unless that got as far.
pub(super) fn write_if_missing(story: &Story, file_systems: &FileSystems) -> Result<(), Failure> {
    let dir = user_dir(story, file_systems)?;
    let fs = &*file_systems.get(&dir)?;
    let files = match fs.list(&dir) {
        Err(error) if error.kind() == ErrorKind::NotFound => Vec::new(),
        listed => listed?,
    };
    let (prefix, mut written) = (format!("{}-", story.id), false);
    for file in files.iter().filter(|file| file.path.name().starts_with(&prefix)) {
        if file.path.name().ends_with(".jhist") {
            written = true;
        } else {
            fs.delete(&file.path, false)?;
        }
    }
    // If the server has collected a file already, it discards this second one.
    if written { Ok(()) } else { write(story, &HashMap::new(), file_systems) }
}

fn user_dir(story: &Story, file_systems: &FileSystems) -> Result<Path, Failure> {
    let default = "${yarn.app.mapreduce.am.staging-dir}/history/done_intermediate";
    Ok(file_systems.qualify(story.conf.get_or(DIR, default).trim())?.join(&story.user))
}

fn create_user_dir(fs: &dyn FileSystem, dir: &Path, conf: &Conf) -> Result<(), Failure> {
    let create = |dir: &Path, permission| {
        fs.mkdirs(dir).and_then(|()| fs.set_permission(dir, permission)).map_err(Failure::from)
    };
    if fs.exists(dir)? {
        return Ok(());
    }
    let shared = dir.parent().expect("it was joined to one");
    if !fs.exists(&shared)? {
        if !conf.get_bool("mapreduce.am.create-intermediate-jh-base-dir", true) {
            return Err(Failure::bad_job(format!("{shared} does not exist; see {DIR}")));
        }
        create(&shared, 0o1777)?;
    }
    let text = conf.get_trimmed(USER_DIR_PERMISSION).unwrap_or_else(|| "770".to_owned());
    let permission = u16::from_str_radix(&text, 8)
        .map_err(|_| Failure::bad_job(format!("{USER_DIR_PERMISSION} is {text}, not like 770")))?;
    create(dir, permission | PERMISSION)
}

/// As many whole characters of `text` as fit in `limit` bytes once they are escaped.
fn name_field(text: &str, limit: usize) -> String {
    // The server cuts a file's name at its first `.jhist`, so dots are escaped too.
    let mut field = String::new();
    for c in if text.is_empty() { "NA" } else { text }.chars() {
        let escaped = match c {
            ' ' => "+".to_owned(),
            '_' => "_".to_owned(),
            _ => utf8_percent_encode(c.encode_utf8(&mut [0; 4]), NON_ALPHANUMERIC).to_string(),
        };
        if field.len() + escaped.len() > limit {
            break;
        }
        field.push_str(&escaped);
    }
    field
}

/// The JobHistory server's pages. `own_host` stands in if the settings name no host.
pub(super) fn server_url(conf: &Conf, own_host: &str) -> String {
    let setting = |name: &str| conf.get_trimmed(&format!("mapreduce.jobhistory.{name}"));
    let (scheme, pages, default_port) = match setting("http.policy").as_deref() {
        Some("HTTPS_ONLY") => ("https", setting("webapp.https.address"), 19890),
        _ => ("http", setting("webapp.address"), 19888),
    };
    let port = pages.as_deref().and_then(|address| split_port(address).1).unwrap_or(default_port);
    let addresses = [pages, setting("address")];
    let mut hosts = addresses.iter().flatten().map(|address| split_port(address).0);
    let host = hosts.find(|&host| host != "0.0.0.0").unwrap_or(own_host);
    format!("{scheme}://{host}:{port}/jobhistory")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_field_of_the_name_holds_no_separator_and_no_half_character() {
        assert_eq!(name_field("a-b c/é.jhist", 50), "a%2Db+c%2F%C3%A9%2Ejhist");
        assert_eq!(name_field("abé", 7), "ab");
        assert_eq!(name_field("", 50), "NA");
    }

    #[test]
    fn the_server_is_on_the_first_host_that_is_named() {
        let mut conf = Conf::from_iter([("mapreduce.jobhistory.webapp.address", "0.0.0.0:81")]);
        assert_eq!(server_url(&conf, "here"), "http://here:81/jobhistory");
        conf.set("mapreduce.jobhistory.address", "there:10020");
        conf.set("mapreduce.jobhistory.http.policy", "HTTPS_ONLY");
        assert_eq!(server_url(&conf, "here"), "https://there:19890/jobhistory");
    }
}
