//! How many TCP connections a peer may hold, and for how long.

use std::io::{ErrorKind, Read, Write};
use std::net::TcpStream;

use rebase_mcp_tests::http::fetch;
use rebase_mcp_tests::wait_until;

use super::Site;

fn is_closed(mut stream: &TcpStream) -> bool {
    stream.set_nonblocking(true).unwrap();
    let outcome = stream.read_to_end(&mut Vec::new());
    !outcome.is_err_and(|it| it.kind() == ErrorKind::WouldBlock)
}

#[test]
fn a_silent_unfinished_or_idle_connection_is_closed() {
    let Site { gateway, .. } = &Site::with(|plan| plan.with(&["--client-timeout", "1"]));
    let streams = [
        "",
        "GET /health HTTP/1.1\r\n",
        "GET /health HTTP/1.1\r\nHost: x\r\n\r\n",
    ]
    .map(|sent| {
        let mut stream = gateway.open();
        stream.write_all(sent.as_bytes()).unwrap();
        stream
    });
    wait_until("each to be closed", || streams.iter().all(is_closed));
}

#[test]
fn only_a_trusted_proxy_may_hold_over_128_connections() {
    for (options, is_served) in [(&[][..], false), (&["--trusted-proxy", "127.0.0.1"], true)] {
        let Site { gateway, .. } = &Site::with(|plan| plan.with(options));
        let health = || fetch("GET", &format!("{}/health", gateway.url), &[], b"").is_ok();
        let held: Vec<_> = (0..128).map(|_| gateway.open()).collect();
        assert_eq!(health(), is_served);
        drop(held);
        wait_until("there to be room again", health);
    }
}

#[test]
#[cfg(target_os = "linux")]
fn past_4096_connections_the_next_waits_its_turn() {
    use std::io::{BufRead, BufReader};

    allow_many_descriptors();
    let Site { gateway, .. } = &Site::with(|plan| plan.with(&["--trusted-proxy", "127.0.0.1"]));
    let ask = |mut stream: &TcpStream| stream.write_all(b"GET /health HTTP/1.1\r\nHost: x\r\n\r\n");
    let answer = |stream: &TcpStream| BufReader::new(stream).skip_until(b'}').map(drop);
    let served = |_| {
        let stream = gateway.open();
        ask(&stream).and_then(|()| answer(&stream)).unwrap();
        stream
    };
    let mut held: Vec<_> = (0..4096).map(served).collect();

    let waiting = gateway.open();
    ask(&waiting).unwrap();
    // Later requests overtake it, on connections that have a place.
    for stream in &held[..100] {
        ask(stream).and_then(|()| answer(stream)).unwrap();
    }
    waiting.set_nonblocking(true).unwrap();
    assert_eq!(answer(&waiting).unwrap_err().kind(), ErrorKind::WouldBlock);
    held.pop();
    wait_until("its answer", || answer(&waiting).is_ok());
}

/// For this process, which holds the other end of each connection.
#[cfg(target_os = "linux")]
fn allow_many_descriptors() {
    // SAFETY: both calls are given a valid structure, of which all zeros is a value.
    unsafe {
        let mut limit = std::mem::zeroed();
        assert_eq!(libc::getrlimit(libc::RLIMIT_NOFILE, &mut limit), 0);
        limit.rlim_cur = limit.rlim_cur.max(8192);
        assert_eq!(libc::setrlimit(libc::RLIMIT_NOFILE, &limit), 0);
    }
}
