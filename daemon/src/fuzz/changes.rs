//! The log of changes: what is kept of a call, and reading it while it is written.

use std::io::Write;

use rebase_mcp_proto::Home;
use rebase_mcp_tests::fuzz::Fuzz;
use serde_json::{Value, json};

use crate::policy::changes::{Event, Reader, Record, summarise};
use crate::results::Masker;

#[test]
fn a_summary_is_small_and_holds_no_secret_wherever_it_stands() {
    let fuzz = Fuzz {
        examples: &[
            "title",
            r#"{"a":[1,{"b":"c"}]}"#,
            "select 'a' from b",
            "[[[[0]]]]",
        ],
        words: "query|data|{\"a\":|0,|rk_|eyJ",
        rounds: 2000,
    };
    let masker = Masker::new(["known-s3cret"]);
    fuzz.text(|text, random| {
        let secrets = [
            json!({"password": "s3cret"}),
            json!({"row": {"pin": ["s3cret"]}}),
            json!(format!("{text}known-s3cret")),
            json!(format!("{text} rk_live_0123456789_s3cret")),
            json!({"known-s3cret": 1}),
        ];
        let mut value = random.choice(secrets).unwrap();
        let filler = text.parse().unwrap_or(json!(text));
        for _ in 0..random.usize(..4) {
            value = match random.u8(..3) {
                0 => json!([filler, value]),
                1 => json!({text: filler, "more": value}),
                _ => json!([value]).to_string().into(),
            };
        }
        let arguments = json!({text: filler, "data": value});
        let summary = summarise(arguments.as_object().unwrap(), &masker).to_string();
        assert!(
            !summary.contains("s3cret") && summary.len() < 64 << 10,
            "{summary}"
        );
    });
}

#[test]
fn each_whole_record_is_read_once_however_the_writes_are_cut() {
    let fuzz = Fuzz {
        examples: &["", r#"{"format":1,"id":"half"#, "{}\n\n[]"],
        words: "\"format\":0,|\r\n",
        rounds: 300,
    };
    fuzz.bytes(|damage, random| {
        let directory = tempfile::tempdir().unwrap();
        let home = Home::at(directory.path());
        let (mut written, mut bytes) = (Vec::new(), Vec::new());
        for _ in 0..random.usize(1..4) {
            let record = Record::new(Event::Change, "test".into(), "tool", Value::Null);
            let line = serde_json::to_vec(&record).unwrap();
            let mut lines = [damage, &line];
            random.shuffle(&mut lines);
            bytes.extend([lines[0], b"\n", lines[1], b"\n"].concat());
            written.push(record.id);
        }
        let mut file = std::fs::File::create(home.join("changes.jsonl")).unwrap();
        let (mut reader, mut read) = (Reader::new(&home), Vec::new());
        for piece in bytes.chunks(random.usize(bytes.len() / 9..bytes.len()) + 1) {
            file.write_all(piece).unwrap();
            match reader.read() {
                Ok(records) => read.extend(records.into_keys()),
                // The damage can spell a line of a later format.
                Err(error) => return assert!(error.to_string().contains("newer release")),
            }
        }
        assert_eq!(read, written);
    });
}
