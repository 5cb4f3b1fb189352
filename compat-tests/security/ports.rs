//! A running job's ports, approached without its key.

use std::fs;
use std::net::Ipv4Addr;

use base64::prelude::{BASE64_STANDARD, Engine};

use crate::harness::{Case, RunExt, checkout};
use crate::yarn::held_job::HeldJob;

/// The addresses on which a process listens.
fn listeners(pid: i32) -> Vec<(Ipv4Addr, u16)> {
    const LISTENING: &str = "0A";
    let descriptors = fs::read_dir(format!("/proc/{pid}/fd")).into_iter().flatten().flatten();
    let own: Vec<_> = descriptors.filter_map(|entry| fs::read_link(entry.path()).ok()).collect();
    let listener = |row: &str| {
        let fields: Vec<&str> = row.split_whitespace().collect();
        let socket = format!("socket:[{}]", fields[9]);
        if fields[3] != LISTENING || !own.iter().any(|link| *link == *socket) {
            return None;
        }
        let (host, port) = fields[1].split_once(':').unwrap();
        let host = u32::from_str_radix(host, 16).unwrap().to_ne_bytes();
        Some((host.into(), u16::from_str_radix(port, 16).unwrap()))
    };
    fs::read_to_string("/proc/net/tcp").unwrap().lines().skip(1).filter_map(listener).collect()
}

/// A key like a job's, with the same name in its certificate.
fn another_jobs_key() -> String {
    let made = rcgen::generate_simple_self_signed(["job.stampede.invalid".to_owned()]).unwrap();
    let pem = |kind: &str, der: &[u8]| {
        format!("-----BEGIN {kind}-----\n{}\n-----END {kind}-----\n", BASE64_STANDARD.encode(der))
    };
    pem("CERTIFICATE", made.cert.der()) + &pem("PRIVATE KEY", &made.signing_key.serialize_der())
}

#[test]
fn a_job_serves_nobody_who_lacks_its_key() {
    let case = Case::on_yarn().file("other.pem", another_jobs_key());
    let mut job = HeldJob::start(case, &["map"], "");
    let worker = job.await_attempt("m_000000_0");
    assert_eq!(listeners(worker.pid), []);

    let stranger = checkout("compat-tests/security/stranger.py");
    let mut refusals = 0;
    for (host, port) in listeners(job.master()) {
        assert!(host.is_loopback(), "{host} is not its NodeManager's address");
        for key in ["", "other.pem"] {
            let args = format!("{} {host} {port} {key}", stranger.display());
            let answer = job.case.command("python3", args).run().ok().text();
            assert_ne!(answer, "served\n");
            refusals += usize::from(answer == "refused\n");
        }
    }
    assert_eq!(refusals, 2);
    job.open("map");
    job.succeeds();
}
