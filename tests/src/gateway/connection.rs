//! A client's tokens, and its calls to the endpoint.

use serde_json::{Value, json};

use super::{App, Gateway};
use crate::ToolResult;
use crate::http::{Response, fetch_json};

#[derive(Clone)]
pub struct Connection {
    pub endpoint: String,
    pub app: App,
    pub access_token: String,
    pub refresh_token: String,
    pub scope: String,
}

impl Gateway {
    /// A client that is configured with this bearer token.
    pub fn bearing(&self, token: &str) -> Connection {
        Connection {
            endpoint: format!("{}/mcp", self.url),
            app: App::public(""),
            access_token: token.into(),
            refresh_token: String::new(),
            scope: String::new(),
        }
    }
}

impl Connection {
    /// With the tokens of an answer from the token endpoint, which must have succeeded.
    #[track_caller]
    pub fn renewed(&self, app: &App, response: &Response) -> Connection {
        assert_eq!(response.status, 200, "{}", response.text());
        let text = |name: &str| response.value()[name].as_str().unwrap().to_owned();
        Connection {
            endpoint: self.endpoint.clone(),
            app: app.clone(),
            access_token: text("access_token"),
            refresh_token: text("refresh_token"),
            scope: text("scope"),
        }
    }

    #[track_caller]
    pub fn refreshed(&self, gateway: &Gateway) -> Connection {
        let response = gateway.refresh(&self.app, &self.refresh_token, &[]);
        self.at(gateway).renewed(&self.app, &response)
    }

    /// The same tokens, sent to another gateway.
    pub fn at(&self, gateway: &Gateway) -> Connection {
        Connection {
            endpoint: gateway.bearing("").endpoint,
            ..self.clone()
        }
    }

    #[track_caller]
    pub fn post(&self, message: Value) -> Response {
        fetch_json("POST", &self.endpoint, Some(&self.access_token), message)
    }

    #[track_caller]
    pub fn request(&self, method: &str, params: Value) -> Response {
        self.post(json!({"jsonrpc": "2.0", "id": 1, "method": method, "params": params}))
    }

    /// The HTTP status of a ping: 200 while the connection works.
    #[track_caller]
    pub fn status(&self) -> u16 {
        self.request("ping", json!({})).status
    }

    #[track_caller]
    pub fn tool_names(&self) -> Vec<String> {
        let answer = self.request("tools/list", json!({})).value();
        let tools = answer["result"]["tools"]
            .as_array()
            .unwrap_or_else(|| panic!("{answer}"));
        tools
            .iter()
            .map(|tool| tool["name"].as_str().unwrap().into())
            .collect()
    }

    #[track_caller]
    pub fn try_call(&self, tool: &str, arguments: Value) -> Response {
        self.request("tools/call", json!({"name": tool, "arguments": arguments}))
    }

    #[track_caller]
    pub fn call(&self, tool: &str, arguments: Value) -> ToolResult {
        let response = self.try_call(tool, arguments);
        let result = response.value()["result"].take();
        assert!(
            result.is_object(),
            "{} {}",
            response.status,
            response.text()
        );
        ToolResult::new(result)
    }

    /// Asserts that the call is answered 403, naming `scope` as missing.
    #[track_caller]
    pub fn assert_needs(&self, scope: &str, tool: &str, arguments: Value) {
        let response = self.try_call(tool, arguments);
        assert_eq!(response.status, 403, "{}", response.text());
        crate::assert_contains!(response.text(), format!("needs the scope {scope}."));
        let challenge = response.header("www-authenticate").unwrap();
        crate::assert_contains!(
            challenge,
            "insufficient_scope",
            format!("{scope}\""),
            "resource_metadata"
        );
    }
}
