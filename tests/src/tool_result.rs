//! The result of a tool call, taken apart at its untrusted-data fence.

use std::fmt;

use serde_json::{Deserializer, Value};

const OPENING: &str = "\n<<<UNTRUSTED_DATA ";

/// Displays as its text, so `assert_contains!` takes it as it is.
#[derive(Clone, Debug)]
pub struct ToolResult {
    /// The `result` member of the response.
    pub raw: Value,
}

impl ToolResult {
    pub fn new(raw: Value) -> Self {
        ToolResult { raw }
    }

    pub fn is_error(&self) -> bool {
        self.raw["isError"] == true
    }

    /// Asserts that the call succeeded.
    #[track_caller]
    pub fn ok(self) -> Self {
        assert!(!self.is_error(), "the call failed:\n{self}");
        self
    }

    /// Asserts that the call failed.
    #[track_caller]
    pub fn failed(self) -> Self {
        assert!(self.is_error(), "the call succeeded:\n{self}");
        self
    }

    /// The first text block, or nothing when there is none.
    pub fn text(&self) -> &str {
        let mut blocks = self.raw["content"].as_array().into_iter().flatten();
        blocks
            .find_map(|block| block["text"].as_str())
            .unwrap_or_default()
    }

    /// What comes before the opening marker, between the markers, and after the end marker.
    #[track_caller]
    fn parts(&self) -> Option<(&str, &str, &str)> {
        let (before, rest) = self.text().split_once(OPENING)?;
        let (marker, rest) = rest.split_once('\n')?;
        let (_, id) = marker.rsplit_once(" id=")?;
        let Some((body, after)) = rest.split_once(&format!("\n<<<END_UNTRUSTED_DATA id={id}"))
        else {
            panic!("the fence is never closed:\n{self}");
        };
        Some((before, body, after))
    }

    pub fn is_fenced(&self) -> bool {
        self.parts().is_some()
    }

    /// The text inside the fence.
    #[track_caller]
    pub fn body(&self) -> &str {
        match self.parts() {
            Some((_, body, _)) => body,
            None => panic!("the result has no fence:\n{self}"),
        }
    }

    /// All the text outside the fence: the notice or error line, and the product's own advice.
    #[track_caller]
    pub fn advice(&self) -> String {
        match self.parts() {
            Some((before, _, after)) => format!("{before}{after}"),
            None => self.text().to_owned(),
        }
    }

    /// The JSON of a successful call: the fenced body, or the value that an unfenced text starts with.
    #[track_caller]
    pub fn json(&self) -> Value {
        assert!(!self.is_error(), "the call failed:\n{self}");
        let value = match self.parts() {
            Some((_, body, _)) => serde_json::from_str(body).ok(),
            None => Deserializer::from_str(self.text())
                .into_iter()
                .next()
                .and_then(Result::ok),
        };
        match value {
            Some(value) => value,
            None => panic!("the result is not JSON:\n{self}"),
        }
    }
}

impl fmt::Display for ToolResult {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(self.text())
    }
}

/// The value under `key` in each of `rows`, as a JSON list.
#[track_caller]
pub fn column(rows: &Value, key: &str) -> Value {
    let rows = rows.as_array().expect("the rows are not a list");
    rows.iter().map(|row| row[key].clone()).collect()
}
