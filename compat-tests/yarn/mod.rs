//! The drivers: a job's life on YARN, its faults, and the slots of a local job.

mod faults;
mod held_job;
mod lifecycle;
mod local;
mod own_cluster;
