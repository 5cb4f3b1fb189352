//! Secured clusters, erasure coding and ViewFs under a job, and who may use a job's ports.

mod kerberos;
mod ports;
mod session;
mod view;
