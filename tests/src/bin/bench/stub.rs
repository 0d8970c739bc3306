//! A backend that is not the limit: it answers every request from a prepared buffer.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::Arc;

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use serde_json::{Value, json};

use crate::contenders::post;

/// A token of PocketBase's form. One that cannot be read would be checked before every call.
pub fn token() -> String {
    let claims = json!({"collectionId": "users", "exp": u32::MAX});
    format!(
        "head.{}.signature",
        BASE64_URL_SAFE_NO_PAD.encode(claims.to_string())
    )
}

/// Serves pages of `rows` rows in both backends' shapes until the program ends. Returns its URL.
pub fn start(rows: usize) -> String {
    let mut random = fastrand::Rng::with_seed(2);
    let row = |id| {
        let mut row = post(&mut random);
        (row["id"], row["collectionId"]) = (json!(id), json!("posts"));
        row
    };
    let rows: Vec<Value> = (0..rows).map(row).collect();
    let count = rows.len();
    let routes = [
        (
            "GET /api/auth/scopes",
            json!({"scopes": ["data:read"], "held": ["data:read"]}),
        ),
        (
            "GET /api/data/",
            json!({"data": rows, "meta": {"total": count, "limit": count, "offset": 0, "hasMore": false}}),
        ),
        (
            "GET /",
            json!({"items": rows, "page": 1, "perPage": count, "totalItems": count, "totalPages": 1}),
        ),
        // Passes for a signed-in account, and for a new row.
        (
            "POST /",
            json!({"value": "a_0123456789.bin", "record": {"id": "me", "collectionId": "users", "collectionName": "users"}}),
        ),
    ];
    let routes = Arc::new(routes.map(|(prefix, body)| {
        let (body, head) = (
            body.to_string(),
            "HTTP/1.1 200 OK\r\nContent-Type: application/json",
        );
        (
            prefix,
            format!("{head}\r\nContent-Length: {}\r\n\r\n{body}", body.len()),
        )
    }));
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        for stream in listener.incoming().flatten() {
            let routes = routes.clone();
            std::thread::spawn(move || serve(stream, &*routes));
        }
    });
    url
}

fn serve(stream: TcpStream, routes: &[(&str, String)]) -> Option<()> {
    stream.set_nodelay(true).ok()?;
    let (mut input, mut head) = (BufReader::new(&stream), String::new());
    loop {
        head.clear();
        while !head.ends_with("\r\n\r\n") {
            input.read_line(&mut head).ok().filter(|&count| count > 0)?;
        }
        let mut lines = head.lines();
        if let Some(length) = lines.find_map(|line| line.strip_prefix("content-length: ")) {
            io::copy(
                &mut (&mut input).take(length.parse().ok()?),
                &mut io::sink(),
            )
            .ok()?;
        }
        let (_, response) = routes.iter().find(|(prefix, _)| head.starts_with(prefix))?;
        (&stream).write_all(response.as_bytes()).ok()?;
    }
}
