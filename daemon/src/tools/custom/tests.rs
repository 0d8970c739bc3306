//! A Rust program's own endpoint, through a session.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;

use clap::{Args, Command, FromArgMatches};
use rebase_mcp_proto::Home;
use rebase_mcp_proto::handshake::{Hello, Purpose};
use serde_json::{Value, json};

use crate::daemon::{Daemon, Options};
use crate::session::Session;
use crate::{Declaration, Endpoint, Kind, Output, register};

#[tokio::test]
async fn a_program_declares_an_endpoint_and_reshapes_both_ways() {
    let declaration = || Declaration {
        request: Some(Box::new(|_, request| Ok(request.query("draft", false)))),
        response: Some(Box::new(|_, reply| {
            Ok(Output::text(format!(
                "{} posts",
                reply.json::<Value>()?["n"]
            )))
        })),
        ..Declaration::new(
            "blog_count_posts",
            "Count the posts.",
            Endpoint::get("/api/blog/count"),
        )
    };
    register(Kind::PocketBase, declaration()).unwrap();
    assert_eq!(
        register(Kind::PocketBase, declaration()).unwrap_err().key,
        "name"
    );

    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    let server = std::thread::spawn(move || {
        let (mut stream, _) = listener.accept().unwrap();
        let lines = BufReader::new(&stream).lines().map(Result::unwrap);
        let head = Vec::from_iter(lines.take_while(|line| !line.is_empty()));
        stream
            .write_all(b"HTTP/1.1 200 OK\r\ncontent-length: 7\r\n\r\n{\"n\":3}")
            .unwrap();
        head
    });
    let home = tempfile::tempdir().unwrap();
    let path = home.path().to_string_lossy();
    let variables = [
        ("POCKETBASE_URL", &*url),
        ("HOME", &path),
        ("USERPROFILE", &path),
    ];
    let hello = Hello {
        directory: home.path().into(),
        environment: variables
            .map(|(name, value)| (name.into(), value.into()))
            .into(),
        ..Hello::new(Purpose::Session)
    };
    let defaults = Options::augment_args(Command::new("run")).get_matches_from(["run"]);
    let options = Options::from_arg_matches(&defaults).unwrap();
    let daemon = Daemon::new(Home::at(home.path()), options);
    let session = Session::open(&daemon, hello, drop).await.unwrap();

    assert_eq!(session.catalog().listed[0].name, "blog_count_posts");
    let arguments = serde_json::from_value(json!({"by": "ines"})).unwrap();
    let result = session
        .call("blog_count_posts", arguments, None)
        .await
        .unwrap();
    assert!(result.text.contains("\n3 posts\n"), "{}", result.text);
    assert_eq!(
        server.join().unwrap()[0],
        "GET /api/blog/count?by=ines&draft=false HTTP/1.1"
    );
}
