//! The drivers: a job's life on YARN, its faults, and the slots of a local job.

mod commit;
mod daemons;
mod faults;
mod full_disk;
pub mod held_job;
mod lifecycle;
mod local;
mod older_hadoop;
mod own_cluster;
mod settings;
mod tenants;
