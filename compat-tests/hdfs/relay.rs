//! Stands in front of the NameNode, so that a fault can strike at one chosen call.

use std::io::{Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::thread;

use crate::harness::Cluster;

pub struct Relay {
    pub address: String,
    /// Emptied when the fault fires.
    trap: Arc<Mutex<Option<Trap>>>,
}

struct Trap {
    words: Vec<&'static str>,
    fault: Box<dyn FnOnce() + Send>,
}

impl Relay {
    pub fn to(cluster: &Cluster) -> Self {
        let name_node = cluster.hdfs_uri().replace("hdfs://", "");
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let relay =
            Self { address: listener.local_addr().unwrap().to_string(), trap: Arc::default() };
        let trap = relay.trap.clone();
        thread::spawn(move || {
            for client in listener.incoming() {
                let (client, server) =
                    (Arc::new(client.unwrap()), Arc::new(TcpStream::connect(&name_node).unwrap()));
                let (trap, is_doomed) = (trap.clone(), Arc::new(AtomicBool::new(false)));
                let dooms = is_doomed.clone();
                Self::forward(client.clone(), server.clone(), move |request| {
                    let request = String::from_utf8_lossy(request);
                    let springs = |trap: &mut Trap| trap.words.iter().all(|w| request.contains(w));
                    if let Some(trap) = trap.lock().unwrap().take_if(springs) {
                        (trap.fault)();
                        dooms.store(true, Ordering::SeqCst);
                    }
                    true
                });
                Self::forward(server, client, move |_| !is_doomed.load(Ordering::SeqCst));
            }
        });
        relay
    }

    fn forward(
        from: Arc<TcpStream>,
        to: Arc<TcpStream>,
        passes: impl Fn(&[u8]) -> bool + Send + 'static,
    ) {
        to.set_nodelay(true).unwrap();
        thread::spawn(move || {
            let mut buf = [0; 8192];
            while let Ok(len @ 1..) = (&*from).read(&mut buf) {
                if !passes(&buf[..len]) || (&*to).write_all(&buf[..len]).is_err() {
                    break;
                }
            }
            // A call that was passed on still takes effect if its caller has died.
            let _ = to.shutdown(Shutdown::Write);
        });
    }

    /// Runs `work`. The first call that holds all of `words` sets `fault` off and is passed on, and
    /// we hang up in place of its reply.
    pub fn striking<T>(
        &self,
        words: &[&'static str],
        fault: impl FnOnce() + Send + 'static,
        work: impl FnOnce() -> T,
    ) -> T {
        *self.trap.lock().unwrap() = Some(Trap { words: words.to_vec(), fault: Box::new(fault) });
        let outcome = work();
        assert!(self.trap.lock().unwrap().is_none(), "no call held {words:?}");
        outcome
    }

    pub fn losing<T>(&self, method: &'static str, call: impl FnOnce() -> T) -> T {
        self.striking(&[method], || (), call)
    }
}
