//! A loopback server with a thread for each connection, which records what it is asked.

use std::collections::HashMap;
use std::io::{self, BufReader};
use std::net::{Ipv4Addr, Shutdown, TcpListener, TcpStream};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::thread::{self, JoinHandle};

use super::{Request, Response};
use crate::wait_for;

/// Stops listening and closes its connections when dropped.
pub struct Server {
    port: u16,
    shared: Arc<Shared>,
    acceptor: Option<JoinHandle<()>>,
}

struct Shared {
    handler: Box<dyn Fn(&Request) -> Response + Send + Sync>,
    requests: Mutex<Vec<Request>>,
    connections: Mutex<HashMap<usize, Arc<TcpStream>>>,
    stopping: AtomicBool,
}

impl Server {
    /// Listens on `port` of 127.0.0.1, or on any free one for 0.
    pub fn bind(
        port: u16,
        handler: impl Fn(&Request) -> Response + Send + Sync + 'static,
    ) -> io::Result<Server> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port))?;
        let shared = Arc::new(Shared {
            handler: Box::new(handler),
            requests: Mutex::default(),
            connections: Mutex::default(),
            stopping: AtomicBool::new(false),
        });
        Ok(Server {
            port: listener.local_addr()?.port(),
            shared: shared.clone(),
            acceptor: Some(thread::spawn(move || accept(&listener, &shared))),
        })
    }

    pub fn port(&self) -> u16 {
        self.port
    }

    pub fn url(&self) -> String {
        format!("http://127.0.0.1:{}", self.port)
    }

    /// Every request so far, in order of arrival, answered or not.
    pub fn requests(&self) -> Vec<Request> {
        self.shared.requests.lock().unwrap().clone()
    }

    /// As [`Server::requests`], and forgets them.
    pub fn take_requests(&self) -> Vec<Request> {
        std::mem::take(&mut self.shared.requests.lock().unwrap())
    }

    /// The method and path of every request so far.
    pub fn routes(&self) -> Vec<String> {
        self.requests().iter().map(Request::route).collect()
    }

    #[track_caller]
    pub fn last_request(&self) -> Request {
        self.requests().pop().expect("no request has arrived")
    }

    /// Waits until a request for `route`, such as `POST /api/data/books`, has arrived.
    #[track_caller]
    pub fn wait_for_request(&self, route: &str) -> Request {
        wait_for(route, || {
            let mut requests = self.requests().into_iter();
            requests.find(|request| request.route() == route)
        })
    }

    pub fn open_connections(&self) -> usize {
        self.shared.connections.lock().unwrap().len()
    }

    /// The variables that send a session's requests for other hosts here. With a `.invalid` name
    /// for the host, that makes a remote backend without leaving the machine.
    pub fn proxy_environment(&self) -> Vec<(&'static str, String)> {
        vec![("HTTP_PROXY", self.url()), ("HTTPS_PROXY", self.url())]
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.shared.stopping.store(true, Ordering::SeqCst);
        // One last connection wakes the thread that is blocked in `accept`.
        if TcpStream::connect((Ipv4Addr::LOCALHOST, self.port)).is_ok() {
            let _ = self.acceptor.take().map(JoinHandle::join);
        }
        for connection in self.shared.connections.lock().unwrap().values() {
            let _ = connection.shutdown(Shutdown::Both);
        }
    }
}

fn accept(listener: &TcpListener, shared: &Arc<Shared>) {
    for (number, stream) in listener.incoming().flatten().enumerate() {
        if shared.stopping.load(Ordering::SeqCst) {
            return;
        }
        let (shared, stream) = (shared.clone(), Arc::new(stream));
        let open = stream.clone();
        shared.connections.lock().unwrap().insert(number, open);
        thread::spawn(move || {
            let _ = serve(&stream, &shared);
            shared.connections.lock().unwrap().remove(&number);
        });
    }
}

fn serve(stream: &TcpStream, shared: &Shared) -> io::Result<()> {
    stream.set_nodelay(true)?;
    let mut reader = BufReader::new(stream);
    loop {
        let request = Request::read(&mut reader)?;
        shared.requests.lock().unwrap().push(request.clone());
        let reusable = (shared.handler)(&request).deliver(stream)?;
        if !reusable || request.header("connection") == Some("close") {
            return Ok(());
        }
    }
}

/// A loopback port on which nothing listened a moment ago.
pub fn unused_port() -> u16 {
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).unwrap();
    listener.local_addr().unwrap().port()
}

/// A loopback port that refuses connections, and that no other test can take while this is held.
pub struct ClosedPort(tokio::net::TcpSocket);

impl ClosedPort {
    pub fn reserve() -> ClosedPort {
        let socket = tokio::net::TcpSocket::new_v4().unwrap();
        socket.bind((Ipv4Addr::LOCALHOST, 0).into()).unwrap();
        ClosedPort(socket)
    }

    pub fn number(&self) -> u16 {
        self.0.local_addr().unwrap().port()
    }
}
