//! The YARN clients against the real daemons. The test plays the ApplicationMaster, with the
//! tokens that its own application's first container hands over.

use stampede::conf::{self, Conf};
use stampede::rpc::block_on;
use stampede::yarn::{
    self, ANY_HOST, Allocation, ApplicationId, ApplicationState, Ask, Container, Credentials,
    FinalStatus, LaunchContext, Patience, Resource, ResourceManager, Scheduler, Submission, Update,
    exit_status,
};

use crate::harness::{Cluster, wait_until};

const SMALL: Resource = Resource { memory_mb: 128, vcores: 1 };

struct Application {
    id: ApplicationId,
    client: ResourceManager,
    scheduler: Scheduler,
    /// Its first container lasts as long as this directory.
    _tokens: tempfile::TempDir,
}

impl Application {
    fn start(cluster: &Cluster) -> Self {
        let dir = tempfile::tempdir().unwrap();
        let conf = Conf::load(Some(&cluster.conf_dir())).unwrap();
        let client = ResourceManager::new(&conf, &conf::user_name(), Patience::Submitting).unwrap();
        let (id, tokens) =
            (block_on(client.new_application()).unwrap().id, dir.path().join("tokens"));
        let command = format!(
            "cp container_tokens {0}; while [ -e {0} ]; do sleep 0.2; done",
            tokens.display()
        );
        let submission = Submission {
            id,
            name: "clients".into(),
            application_type: "TEST".into(),
            queue: "default".into(),
            priority: None,
            tags: vec!["Tag".into()],
            node_label: None,
            master_node_label: None,
            master: LaunchContext { command, ..Default::default() },
            master_resource: SMALL,
            max_attempts: 1,
            cancel_tokens_when_complete: true,
        };
        block_on(client.submit(&submission)).unwrap();
        let credentials =
            wait_until("the container runs", || Credentials::read_token_file(&tokens).ok());
        let registered = Scheduler::register(&conf, &credentials, "N/A", None, "");
        let (scheduler, registration) = block_on(registered).unwrap();
        assert!(registration.queue.ends_with("default") && registration.maximum.memory_mb >= 1024);
        Self { id, client, scheduler, _tokens: dir }
    }

    /// Sends `update`, then heartbeats until `find` has what it looks for.
    fn heartbeat<T>(&mut self, mut update: Update, find: impl Fn(Allocation) -> Option<T>) -> T {
        wait_until("the ResourceManager answers as expected", || {
            find(block_on(self.scheduler.allocate(std::mem::take(&mut update))).unwrap())
        })
    }

    fn container(&mut self, update: Update) -> Container {
        self.heartbeat(update, |mut allocation| allocation.granted.pop())
    }
}

impl Drop for Application {
    fn drop(&mut self) {
        block_on(self.client.kill(self.id, "the test has ended")).unwrap();
    }
}

/// Asks for one container on `host` and nowhere else.
fn pinned(request_id: i64, host: &str, rack: &str) -> Update {
    let ask = |place: &str| Ask {
        priority: 7,
        request_id,
        place: place.to_owned(),
        resource: SMALL,
        count: 1,
        relax_locality: place == host,
        node_label: None,
    };
    Update { asks: [host, rack, ANY_HOST].map(ask).into(), ..Default::default() }
}

fn shell(command: &str) -> LaunchContext {
    LaunchContext { command: command.into(), ..Default::default() }
}

#[test]
fn an_application_runs_containers_where_it_asks_and_finishes() {
    let mut application = Application::start(Cluster::shared());
    let nodes = block_on(application.client.nodes()).unwrap();
    let far = nodes.iter().find(|node| node.rack == "/rack2").unwrap();
    let nodes = application.scheduler.node_managers();

    let failing = application.container(pinned(1, &far.node.host, &far.rack));
    assert_eq!((&failing.node, failing.priority, failing.request_id), (&far.node, 7, 1));
    block_on(nodes.start(&failing, &shell("exit 3"))).unwrap();
    let ended = application.heartbeat(Update::default(), |mut answer| answer.completed.pop());
    assert_eq!((ended.id, ended.exit_status), (failing.id, 3));

    let stopped = application.container(pinned(2, &far.node.host, &far.rack));
    let dir = tempfile::tempdir().unwrap();
    let up = dir.path().join("up");
    block_on(nodes.start(&stopped, &shell(&format!("touch {}; sleep 300", up.display())))).unwrap();
    wait_until("the container runs", || up.exists().then_some(()));
    assert!(!block_on(nodes.status(&stopped.node, stopped.id)).unwrap().is_complete);
    assert!(block_on(nodes.start(&stopped, &shell("true"))).is_err());
    block_on(nodes.stop(&stopped.node, stopped.id)).unwrap();
    let ended = application.heartbeat(Update::default(), |mut answer| answer.completed.pop());
    assert_eq!(ended.exit_status, exit_status::KILLED_BY_APPMASTER);

    block_on(application.scheduler.finish(FinalStatus::Failed, "on purpose", None)).unwrap();
    let report = block_on(application.client.report(application.id)).unwrap();
    assert_eq!(
        (report.state, report.final_status),
        (ApplicationState::Finished, FinalStatus::Failed)
    );
    assert_eq!(report.diagnostics, "on purpose");
}

#[test]
fn a_killed_applications_master_learns_that_it_must_go() {
    let mut application = Application::start(Cluster::shared());
    block_on(application.client.kill(application.id, "enough")).unwrap();
    let error = wait_until("the heartbeat is refused", || {
        block_on(application.scheduler.allocate(Update::default())).err()
    });
    assert!(yarn::is_superseded(&error), "{error}");
}

#[test]
#[ignore = "long: the production cluster"]
fn asks_survive_a_restart_of_the_resource_manager() {
    let cluster = Cluster::production();
    let mut application = Application::start(&cluster);
    // The ask cannot be met while its host is on the blacklist.
    let blacklist_additions = vec!["127.0.0.4".to_owned()];
    let blocked = Update { blacklist_additions, ..pinned(1, "127.0.0.4", "/rack2") };
    assert!(application.heartbeat(blocked, Some).granted.is_empty());

    cluster.kill("resourcemanager");
    std::thread::scope(|scope| {
        scope.spawn(|| {
            cluster.restart("resourcemanager");
            cluster.activate("resourcemanager");
        });
        assert!(application.heartbeat(Update::default(), Some).granted.is_empty());
    });
    let blacklist_removals = vec!["127.0.0.4".to_owned()];
    let container = application.container(Update { blacklist_removals, ..Default::default() });
    assert!(container.id.to_string().starts_with("container_e"), "{}", container.id);
    block_on(application.scheduler.node_managers().start(&container, &shell("true"))).unwrap();
    block_on(application.scheduler.finish(FinalStatus::Succeeded, "", None)).unwrap();
}
