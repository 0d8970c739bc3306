//! Accepts HTTP connections, and bounds how many a stranger can hold and for how long.
//!
//! `axum::serve` has no deadlines: it waits for ever for a request that never comes.

use std::{
    collections::HashMap,
    net::{IpAddr, SocketAddr},
    pin::pin,
    sync::{Arc, Mutex},
    time::Duration,
};

use axum::{Router, extract::ConnectInfo, serve::Listener};
use hyper::{
    Request,
    body::Incoming,
    server::conn::http1,
    service::{Service, service_fn},
};
use hyper_util::{
    rt::{TokioIo, TokioTimer},
    service::TowerToHyperService,
};
use tokio::{
    net::{TcpListener, TcpStream},
    sync::Semaphore,
    time::{sleep, timeout},
};
use tokio_util::sync::CancellationToken;

use super::{Gateway, address::Address, platform};

const MOST_CONNECTIONS: usize = 4096;
/// Each connection may need one to the backend, and the store needs some too.
const MOST_OPEN_FILES: usize = 2 * MOST_CONNECTIONS + 1024;
const MOST_FROM_AN_ADDRESS: usize = 128;
const LARGEST_HEAD: usize = 64 << 10;
/// A peer that never reads its answers trips no other deadline. So after this long a connection
/// takes no further request, and after as long again it is cut.
const LIFETIME: Duration = Duration::from_secs(15 * 60);

/// Returns once `leaving` is cancelled. The connections still open are among the gateway's tasks.
pub async fn serve(
    gateway: Arc<Gateway>,
    mut listener: TcpListener,
    router: Router,
    leaving: CancellationToken,
) {
    platform::allow_open_files(MOST_OPEN_FILES);
    let room = Arc::new(Semaphore::new(MOST_CONNECTIONS));
    let occupancy = Occupancy::default();
    let accepting = async {
        while let Ok(permit) = room.clone().acquire_owned().await {
            // This one waits out errors, such as a lack of file descriptors.
            let (stream, peer) = Listener::accept(&mut listener).await;
            let address = Address(peer.ip().to_canonical());
            let most = match address.is_among(&gateway.settings.trusted_proxies) {
                true => MOST_CONNECTIONS,
                false => MOST_FROM_AN_ADDRESS,
            };
            let Some(seat) = Seat::take(&occupancy, address.subscriber(), most) else {
                continue;
            };
            let patience = gateway.settings.client_timeout;
            let conversation = converse(stream, peer, router.clone(), patience, leaving.clone());
            gateway.tasks.spawn(async move {
                conversation.await;
                drop((permit, seat));
            });
        }
    };
    leaving.run_until_cancelled(accepting).await;
}

/// `patience` is for each request's head, and so also for an idle connection.
async fn converse(
    stream: TcpStream,
    peer: SocketAddr,
    router: Router,
    patience: Duration,
    leaving: CancellationToken,
) {
    let _ = stream.set_nodelay(true);
    let routes = TowerToHyperService::new(router);
    let service = service_fn(move |mut request: Request<Incoming>| {
        request.extensions_mut().insert(ConnectInfo(peer));
        routes.call(request)
    });
    let connection = http1::Builder::new()
        .timer(TokioTimer::new())
        .header_read_timeout(patience)
        .max_buf_size(LARGEST_HEAD)
        .serve_connection(TokioIo::new(stream), service);
    let mut connection = pin!(connection);
    tokio::select! {
        _ = connection.as_mut() => return,
        () = leaving.cancelled() => {}
        () = sleep(LIFETIME) => {}
    }
    connection.as_mut().graceful_shutdown();
    let _ = timeout(LIFETIME, connection).await;
}

/// How many connections each address has open.
type Occupancy = Arc<Mutex<HashMap<IpAddr, usize>>>;

struct Seat(Occupancy, IpAddr);

impl Seat {
    fn take(occupancy: &Occupancy, address: IpAddr, most: usize) -> Option<Self> {
        let mut counts = occupancy.lock().expect("counting does not panic");
        let count = counts.entry(address).or_default();
        (*count < most).then(|| {
            *count += 1;
            Self(occupancy.clone(), address)
        })
    }
}

impl Drop for Seat {
    fn drop(&mut self) {
        let mut counts = self.0.lock().expect("counting does not panic");
        if let Some(count @ 2..) = counts.remove(&self.1) {
            counts.insert(self.1, count - 1);
        }
    }
}
