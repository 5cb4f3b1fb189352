//! Serves a running job's page to YARN's proxy.

use std::convert::Infallible;
use std::net::IpAddr;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use hyper::header::{CACHE_CONTROL, CONTENT_TYPE, COOKIE, LOCATION, X_CONTENT_TYPE_OPTIONS};
use hyper::http::request::Parts;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper::{Method, Request, Response, StatusCode};
use hyper_util::rt::TokioIo;
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::Semaphore;
use tokio::task::spawn_blocking;
use tokio::time::{sleep, timeout};

use super::access::{Proxies, may_view, proxy_user};
use crate::conf::Conf;
use crate::runtime::chronicle::Chronicle;
use crate::runtime::lock;

/// Drawing the page holds up the coordinator, so viewers share one for this long.
const PAGE_LIFE: Duration = Duration::from_secs(1);
const ADDRESS_LIFE: Duration = Duration::from_secs(60);
/// Callers must not use up the descriptors and threads that workers need.
const CONNECTIONS: usize = 16;
const PROXY_PATIENCE: Duration = Duration::from_secs(30);
const STRANGER_PATIENCE: Duration = Duration::from_secs(2);

pub struct PageServer {
    chronicle: Chronicle,
    conf: Conf,
    owner: String,
    application: String,
    proxies: Proxies,
    proxy_addresses: Cached<Vec<IpAddr>>,
    page: Cached<String>,
}

#[derive(Default)]
struct Cached<T>(Mutex<Option<(Instant, T)>>);

impl<T: Clone> Cached<T> {
    fn get(&self, life: Duration, make: impl FnOnce() -> T) -> T {
        let mut kept = lock(&self.0);
        kept.take_if(|(made, _)| made.elapsed() > life);
        let (_, value) = kept.get_or_insert_with(|| {
            let value = make();
            (Instant::now(), value)
        });
        value.clone()
    }
}

impl PageServer {
    pub(in crate::runtime) fn new(chronicle: Chronicle, application: String) -> PageServer {
        let (conf, owner) = {
            let story = chronicle.story();
            (story.conf.clone(), story.user.clone())
        };
        let (proxies, (proxy_addresses, page)) = (Proxies::of(&conf), Default::default());
        PageServer { chronicle, conf, owner, application, proxies, proxy_addresses, page }
    }

    pub async fn serve(self, listener: TcpListener) {
        let server = Arc::new(self);
        let [proxies, strangers] = [(); 2].map(|()| Arc::new(Semaphore::new(CONNECTIONS)));
        loop {
            let Ok((socket, peer)) = listener.accept().await else {
                sleep(Duration::from_secs(1)).await;
                continue;
            };
            let asked = server.clone();
            let is_proxy = spawn_blocking(move || {
                let addresses = asked.proxy_addresses.get(ADDRESS_LIFE, || asked.proxies.resolve());
                addresses.contains(&peer.ip().to_canonical())
            });
            let is_proxy = is_proxy.await.unwrap_or(false);
            let (turn, patience) = match is_proxy {
                true => (proxies.clone().acquire_owned().await.ok(), PROXY_PATIENCE),
                false => (strangers.clone().try_acquire_owned().ok(), STRANGER_PATIENCE),
            };
            if let Some(turn) = turn {
                let exchange = timeout(patience, server.clone().exchange(socket, is_proxy));
                tokio::spawn(async move { drop((exchange.await, turn)) });
            }
        }
    }

    async fn exchange(self: Arc<Self>, socket: TcpStream, is_proxy: bool) {
        let service = service_fn(move |request: Request<_>| {
            let (server, (request, _)) = (self.clone(), request.into_parts());
            async move {
                let answer = spawn_blocking(move || server.answer(&request, is_proxy)).await;
                let failed = |_| plain(StatusCode::INTERNAL_SERVER_ERROR, "The page has a fault.");
                Ok::<_, Infallible>(answer.unwrap_or_else(failed))
            }
        });
        let mut http = http1::Builder::new();
        let _ = http.keep_alive(false).serve_connection(TokioIo::new(socket), service).await;
    }

    fn answer(&self, request: &Parts, is_proxy: bool) -> Response<String> {
        if !is_proxy {
            let mut response = plain(StatusCode::FORBIDDEN, "Come through YARN's web proxy.");
            if let Some(Ok(url)) = self.proxies.entrance(&self.application).map(|url| url.parse()) {
                response.headers_mut().insert(LOCATION, url);
                *response.status_mut() = StatusCode::FOUND;
            }
            return response;
        }
        let user = request.headers.get(COOKIE).and_then(|text| proxy_user(text.to_str().ok()?));
        if !may_view(&self.conf, &self.owner, user.as_deref()) {
            let text = "You may not view this job: see mapreduce.job.acl-view-job.";
            return plain(StatusCode::FORBIDDEN, text);
        }
        match (&request.method, request.uri.path()) {
            (&Method::GET | &Method::HEAD, "/") => {
                let page = self.page.get(PAGE_LIFE, || {
                    super::render(&self.chronicle.story(), super::Reader::Anyone)
                });
                respond(StatusCode::OK, "text/html; charset=utf-8", page)
            }
            (_, "/") => plain(StatusCode::METHOD_NOT_ALLOWED, "The page can only be read."),
            _ => plain(StatusCode::NOT_FOUND, "The job has one page, at its tracking URL."),
        }
    }
}

fn plain(status: StatusCode, text: &str) -> Response<String> {
    respond(status, "text/plain; charset=utf-8", format!("{text}\n"))
}

fn respond(status: StatusCode, content_type: &str, body: String) -> Response<String> {
    let response = Response::builder().status(status).header(CONTENT_TYPE, content_type);
    let response =
        response.header(CACHE_CONTROL, "no-store").header(X_CONTENT_TYPE_OPTIONS, "nosniff");
    response.body(body).expect("the headers are constants")
}
