//! A worker: runs the attempts that its ApplicationMaster sends, until that hangs up.

use std::io;
use std::path::PathBuf;
use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine};
use tokio::sync::mpsc;
use tracing::info;

use super::container::{Container, SHUFFLE_SERVICE, link_side_files, variable};
use super::server::{Briefing, Hello, Share};
use super::staging::Staging;
use crate::format::spare;
use crate::job::{Failure, Plan};
use crate::operator::starts_children;
use crate::output::FileCommitter;
use crate::rpc::block_on;
use crate::runtime::executor::{Executor, Order, Update};
use crate::runtime::work_dirs::WorkDirs;
use crate::shuffle::{Node, Shuffle};
use crate::task::{JobContext, MemoryPlan, Registry};

/// The percentage of a container in which the engine sorts and merges. Beside scripts it is about
/// what a task's JVM would have held, so that they keep the rest.
const ENGINE_PERCENT: u64 = 70;
const ENGINE_PERCENT_BESIDE_SCRIPTS: u64 = 35;

pub(super) fn serve(container: Container, registry: &Registry) -> Result<(), Failure> {
    let (host, port) =
        container.ticket.master.clone().ok_or_else(|| {
            Failure::bad_job("the container's credentials name no ApplicationMaster")
        })?;
    let broken = |error: io::Error| {
        Failure::node(format!("cannot reach the ApplicationMaster at {host}:{port}: {error}"))
    };
    let (mut outgoing, mut incoming, briefing, share) = block_on(async {
        let (mut outgoing, mut incoming) = container.ticket.key.connect(&host, port).await?;
        outgoing.send(&Hello::Worker(container.id.id)).await?;
        let (briefing, share) = (incoming.receive().await?, incoming.receive().await?);
        Ok((outgoing, incoming, briefing, share))
    })
    .map_err(broken)?;

    let (context, slots) = job_context(&container, registry, briefing, share)?;
    let work_dirs = Arc::new(work_dirs(&context.plan)?);
    let (tell, mut updates) = mpsc::unbounded_channel();
    let executor = Executor::start(context, work_dirs, move |update| {
        if let Update::Stopped(stopped) = &update {
            match &stopped.result {
                Ok(_) => info!("{} has finished", stopped.attempt),
                Err(failure) => info!("{} has stopped: {failure}", stopped.attempt),
            }
        }
        let _ = tell.send(update);
    });
    let report = async {
        outgoing.send(&slots).await?;
        while let Some(update) = updates.recv().await {
            outgoing.send(&update).await?;
        }
        io::Result::Ok(())
    };
    let obey = async {
        while let Ok(order) = incoming.receive().await {
            match &order {
                Order::Run { attempt, split: Some(split) } => info!("{attempt} starts on {split}"),
                Order::Run { attempt, split: None } => info!("{attempt} starts"),
                Order::Kill(_) | Order::Commit(_) | Order::Learn(_) => {}
            }
            executor.obey(order);
        }
    };
    block_on(async {
        tokio::select! {
            _ = report => {}
            () = obey => {}
        }
    });
    info!("the ApplicationMaster has no more work for us");
    Ok(())
}

/// Also returns the number of slots, which is lower than the share's if tasks need more memory.
fn job_context(
    container: &Container,
    registry: &Registry,
    Briefing { plan, maps }: Briefing,
    share: Share,
) -> Result<(JobContext, u32), Failure> {
    let percent =
        if starts_children(&plan) { ENGINE_PERCENT_BESIDE_SCRIPTS } else { ENGINE_PERCENT };
    let engine_bytes = ((share.memory_mb << 20) / 100 * percent) as usize;
    // The node's other cores belong to other containers.
    let slots = share.slots as usize;
    let cores = std::thread::available_parallelism().map_or(1, usize::from).min(2 * slots);
    let memory = MemoryPlan::new(&plan, engine_bytes, slots, cores)?;
    spare::allow(memory.threads);
    let file_systems = container.ticket.file_systems(&plan.conf);
    let (output, app_attempt) = (plan.output.dir.clone(), container.id.attempt.attempt);
    let committer = FileCommitter::new(output, app_attempt, &plan.conf, &file_systems)?;
    let node = Node {
        host: container.host.clone(),
        id: format!("{}:{}", container.host, variable("NM_PORT")?),
        shuffle_port: if plan.reduce.is_some() { shuffle_port()? } else { 0 },
        local_dirs: variable("LOCAL_DIRS")?.split(',').map(PathBuf::from).collect(),
    };
    let secret = container.ticket.shuffle_secret.clone();
    let trust = Staging::at(container.ticket.staging.clone(), &file_systems)?.read_trust(&plan)?;
    let context = JobContext {
        shuffle: Shuffle::yarn(node, secret, trust, &plan.conf, memory.run_cache)?,
        plan: Arc::new(plan),
        maps,
        registry: registry.clone(),
        file_systems,
        committer: Arc::new(committer),
        task_memory: memory.task_memory,
        slots: memory.slots,
        spare_buffers: Default::default(),
    };
    Ok((context, memory.slots as u32))
}

fn shuffle_port() -> Result<u16, Failure> {
    let text = variable(&format!("NM_AUX_SERVICE_{SHUFFLE_SERVICE}"))?;
    // Java's encoder breaks lines, and the port is in the first four bytes.
    let bytes = BASE64_STANDARD.decode(text.get(..8).unwrap_or_default()).unwrap_or_default();
    let port = bytes.first_chunk().and_then(|&port| i32::from_be_bytes(port).try_into().ok());
    port.ok_or_else(|| Failure::node(format!("{SHUFFLE_SERVICE} announces no port")))
}

/// Slots live in the container's directory, which the NodeManager removes.
fn work_dirs(plan: &Plan) -> Result<WorkDirs, Failure> {
    let files = link_side_files(plan, "files")?;
    WorkDirs::isolated(files.parent().unwrap_or(&files), &files)
}
