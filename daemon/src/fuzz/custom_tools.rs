//! `rebase-mcp.toml`, which may come from a cloned repository, and the requests that it makes.

use percent_encoding::percent_decode_str;
use rebase_mcp_tests::fuzz::Fuzz;
use regex::Regex;
use serde::de::IgnoredAny;
use serde_json::json;

use crate::backend::{BaseUrl, Kind, Request};
use crate::tools::{Action, Arguments, Tool, custom};

const TOOL: &str = "[[tool]]\nname = 'app_do_it'\ndescription = 'Does.'\nmethod = 'POST'\n";

fn load(file: &[u8]) -> Result<Vec<Tool>, String> {
    let path = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&path, file).unwrap();
    Ok(custom::load::<IgnoredAny>(path.path(), Kind::PocketBase)?
        .unwrap()
        .tools)
}

/// The request of a tool with these further lines, if it loads and makes one.
fn request(more: &str, id: &str) -> Option<Request> {
    let schema = "input_schema.properties.id.type = 'string'";
    let tools = load(format!("{TOOL}{schema}\n{more}").as_bytes()).ok()?;
    let Action::Request(build) = &tools[0].action else {
        unreachable!("a custom tool makes a request");
    };
    build(&Arguments([("id".into(), json!(id))].into_iter().collect())).ok()
}

#[test]
fn any_file_loads_or_gets_a_short_report_that_names_one_of_its_lines() {
    let examples = [
        "path = '/a/{id}'\ninput_schema = { required = ['id'], properties.id = { enum = ['a'] } }",
        "path = '/a'\n[tool.input_schema.properties.a]\ntype = ['array', 'null']\nitems.type = 'integer'",
        "path = '/a'\nresponse = '''json|pick('a')'''\nannotations.readOnlyHint = true\r\n[[scope]]",
    ]
    .map(|more| format!("{TOOL}{more}"));
    let fuzz = Fuzz {
        examples: &examples.each_ref().map(String::as_str),
        words: "type = 7\n|items.|properties.|enum = 1,|1979-05-27|nan|'''|[[tool]]\n|.a",
        rounds: 1500,
    };
    let report = Regex::new(r"^line (\d+): \P{Cc}+$").unwrap();
    fuzz.bytes(|file, _| {
        if let Some(error) = load(file).err().filter(|_| file.len() <= 256 << 10) {
            let line: usize = report.captures(&error).expect(&error)[1].parse().unwrap();
            assert!(line <= file.split(|&it| it == b'\n').count() && error.len() < 500);
        }
    });
}

#[test]
fn no_path_leads_to_another_host_or_to_a_route_that_hands_out_a_token() {
    let fuzz = Fuzz {
        examples: &[
            "/api/collections/users/auth-refresh",
            "/api/collections/{id}/impersonate/a",
            "/api/collections/users/{id}",
            "/api/files/{id}",
            "/api/a/../files/token",
        ],
        words: "{id}|..|%2e|%74|?|#|;|@|//|token",
        rounds: 1500,
    };
    let base = BaseUrl::parse("http://app.invalid").unwrap();
    fuzz.text(|path, random| {
        let id = random
            .choice(["token", "auth-refresh", "a", "a/b", ".."])
            .unwrap();
        let path = json!(path);
        let ways = [
            format!("path = {path}"),
            format!(
                "path = '/a'\nrequest = {}",
                json!(format!("{{'path': {path}}}"))
            ),
        ];
        let built = request(&random.choice(ways).unwrap(), id);
        let Some(url) = built.and_then(|it| it.url(&base).ok()) else {
            return;
        };
        assert_eq!((url.authority(), url.fragment()), ("app.invalid", None));
        let decode = |part| percent_decode_str(part).decode_utf8_lossy();
        let segments: Vec<_> = url.path_segments().unwrap().map(decode).collect();
        let segments: Vec<&str> = segments.iter().map(AsRef::as_ref).collect();
        let gives_token = matches!(
            segments[..],
            ["api", "files", "token"]
                | ["api", "collections", _, "auth-refresh" | "impersonate", ..]
        );
        assert!(!gives_token, "{url}");
    });
}

/// MiniJinja's own reading is the judge of what is inside a string.
#[test]
fn no_quoting_hides_a_multiplication() {
    let fuzz = Fuzz {
        examples: &[
            r#"'a\' * ' ~ 1237 * 1009"#,
            r#""'" ~ 1237 * 1009 ~ "'""#,
            r"'\\' ~ '1237 * 1009'",
        ],
        words: "\\'|\\\\|~|{#|#}|}}|{{|r'|'''|\\x27",
        rounds: 1500,
    };
    fuzz.text(|source, _| {
        let expression = json!(format!("{{'body': [{source}]}}"));
        let built = request(&format!("path = '/a'\nrequest = {expression}"), "a");
        assert!(!format!("{built:?}").contains("1248133"));
    });
}
