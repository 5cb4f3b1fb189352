//! A job's own `OutputCommitter`, in a JVM beside the scheduler. Tasks commit in their own JVMs.

use std::path::Path as LocalPath;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex, PoisonError};

use super::jvm::Jvm;
use super::launch::Launch;
use super::wire::{Outgoing, tag};
use crate::fs::{CreateOptions, FileSystem, FileSystems, Path};
use crate::job::{AttemptId, Failure, JavaPlan, JobId, Plan, TaskId};
use crate::output::{Committer, Setback};

pub struct JavaCommitter {
    plan: Plan,
    java: JavaPlan,
    job: JobId,
    launch: Launch,
    /// Started on first use, and again if it has died.
    jvm: Mutex<Option<Jvm>>,
    killed: AtomicBool,
    staging_fs: Arc<dyn FileSystem>,
}

impl JavaCommitter {
    /// The JVM works in `work_dir`, and keeps temporary files in `tmp_dir`.
    pub fn new(
        plan: &Plan,
        java: &JavaPlan,
        job: JobId,
        (work_dir, tmp_dir): (&LocalPath, &LocalPath),
        file_systems: &FileSystems,
    ) -> Result<JavaCommitter, Failure> {
        Ok(JavaCommitter {
            launch: Launch::of_committer(plan, java, work_dir, tmp_dir),
            staging_fs: file_systems.get(&java.staging)?,
            plan: plan.clone(),
            java: java.clone(),
            job,
            jvm: Mutex::default(),
            killed: AtomicBool::default(),
        })
    }

    fn call(&self, step: &str, order: &mut Outgoing) -> Result<(), Failure> {
        let mut slot = self.jvm.lock().unwrap_or_else(PoisonError::into_inner);
        let mut call = || {
            let alive = slot.take().and_then(|mut jvm| jvm.is_alive().then_some(jvm));
            let start = || self.launch.start(&self.plan, &self.java, self.job);
            let jvm = slot.insert(alive.map_or_else(start, Ok)?);
            jvm.send(order)?;
            jvm.receive(&mut Vec::new()).map(drop)
        };
        call().map_err(|it| Failure { message: format!("Job {step} failed: {it}"), ..it })
    }

    /// Tells a successor that there is no commit to repeat.
    fn success_mark(&self) -> Path {
        self.java.staging.join("COMMIT_SUCCESS")
    }

    fn commit(&self, order: &mut Outgoing) -> Result<(), Failure> {
        self.call("commit", order)?;
        let marked = self.staging_fs.write(&self.success_mark(), &[], &CreateOptions::OVERWRITE);
        if let Err(error) = marked {
            tracing::warn!("the job's commit could not be recorded: {error}");
        }
        Ok(())
    }
}

impl Committer for JavaCommitter {
    fn setup_job(&self) -> Result<(), Failure> {
        self.call("setup", &mut Outgoing::new(tag::SET_UP_JOB))
    }

    fn attempt_dir(&self, _: AttemptId) -> Path {
        self.plan.output.dir.clone()
    }

    fn setup_attempt(&self, _: AttemptId) -> Result<(), Failure> {
        Ok(())
    }

    fn needs_commit(&self, _: AttemptId) -> Result<bool, Failure> {
        Ok(false)
    }

    fn commit_attempt(&self, _: AttemptId) -> Result<(), Failure> {
        Ok(())
    }

    fn abort_attempt(&self, _: AttemptId) -> Result<(), Failure> {
        Ok(())
    }

    /// Recovery needs the attempt's id, and running the task again needs nothing.
    fn recover_task(&self, _: TaskId) -> Result<bool, Failure> {
        Ok(false)
    }

    fn commit_job(&self) -> Result<(), Failure> {
        self.commit(&mut Outgoing::new(tag::COMMIT_JOB))
    }

    fn resume_job_commit(&self, app_attempt: u32) -> Result<(), Failure> {
        if self.staging_fs.exists(&self.success_mark())? {
            return Ok(());
        }
        self.commit(Outgoing::new(tag::RESUME_COMMIT).int(app_attempt))
    }

    fn abort_job(&self) -> Result<(), Failure> {
        let state = if self.killed.load(Relaxed) { "KILLED" } else { "FAILED" };
        self.call("abort", Outgoing::new(tag::ABORT_JOB).string(state))
    }

    fn notice(&self, setback: Setback) {
        match setback {
            Setback::JobKilled => self.killed.store(true, Relaxed),
            Setback::Attempt(attempt) => {
                if let Some(jvm) = &mut *self.jvm.lock().unwrap_or_else(PoisonError::into_inner) {
                    let _ = jvm.send(Outgoing::new(tag::ABORT_TASK).string(&attempt.to_string()));
                }
            }
        }
    }
}

impl Drop for JavaCommitter {
    fn drop(&mut self) {
        if let Some(jvm) = self.jvm.get_mut().unwrap_or_else(PoisonError::into_inner).take() {
            jvm.close();
        }
    }
}
