//! `.env` as the product reads it, against Node's own `dotenv`.

use rebase_mcp_tests::{Run, Sandbox, Value, assert_contains, json, programs, write_file};

use super::scene::{Calls, backend, token_sent};

const PARSE: &str = r#"
const { parse } = require(process.argv[1]);
const files = JSON.parse(require("fs").readFileSync(0, "utf8"));
console.log(JSON.stringify(files.map((text) => parse(Buffer.from(text)).REBASE_API_TOKEN ?? "")));
"#;

/// Most lines set the one variable whose value a backend gets to see.
fn generate(random: &mut fastrand::Rng) -> String {
    let leads = [
        "", "", "", "  ", "\t", "export ", "\u{feff}", "# ", "junk ", "X",
    ];
    let signs = ["=", "=", "=", " = ", "= ", ": ", ":", ""];
    let quotes = ["", "", "\"", "'", "`"];
    let pieces = [
        "a",
        "bc",
        "9",
        "é",
        " ",
        "#",
        " # note",
        "$X",
        "$$",
        "=",
        "\\",
        "\\n",
        "\\t",
        "\"",
        "'",
        "`",
        "\\\"",
        "{\"a\":1}",
        "\n",
        "\t",
    ];
    let ends = ["\n", "\n", "\r\n", "\r", "\n\n", " \n", " # note\n", ""];
    let mut text = String::new();
    for _ in 0..random.usize(1..4) {
        let length = random.usize(..5);
        let mut pick = |choices: &[&'static str]| choices[random.usize(..choices.len())];
        let name = pick(&[
            "REBASE_API_TOKEN",
            "REBASE_API_TOKEN",
            "REBASE_API_TOKEN",
            "A-B.c",
        ]);
        let quote = pick(&quotes);
        text.extend([pick(&leads), name, pick(&signs), quote]);
        text.extend((0..length).map(|_| pick(&pieces)));
        text.extend([quote, pick(&ends)]);
    }
    text
}

#[test]
fn generated_files_read_as_nodes_dotenv_reads_them() {
    let sandbox = Sandbox::new();
    let (server, mut random) = (backend(), fastrand::Rng::with_seed(18));
    let lead = format!("REBASE_BASE_URL={}\n", server.url());
    let files = Vec::from_iter((0..600).map(|_| lead.clone() + &generate(&mut random)));
    let mut node = sandbox.launch().command(programs::node());
    node.args(["-e", PARSE])
        .arg(programs::node_modules().join("dotenv"));
    let values: Value = Run::of(&mut node, json!(files).to_string().as_bytes())
        .ok()
        .json();

    let (mut session, mut compared) = (sandbox.launch().session(), 0);
    for (index, file) in files.iter().enumerate() {
        let shop = sandbox.directory(&index.to_string());
        write_file(shop.join(".env"), file);
        let expected = values[index].as_str().unwrap().trim();
        if expected.contains(['\n', '\r']) || !expected.is_ascii() {
            let failure = session.read(shop.to_str());
            assert_contains!(
                format!("{file:?} {failure}"),
                "characters that a header cannot"
            );
            continue;
        }
        let sent = token_sent(&mut session, shop.to_str(), &server);
        assert_eq!(sent.unwrap_or_default(), expected, "in {file:?}");
        compared += usize::from(!expected.is_empty());
    }
    assert!(compared > 200, "only {compared} files had a value");
}
