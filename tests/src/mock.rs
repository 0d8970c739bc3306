//! A server that answers whatever a test scripts, as a backend or as a proxy.

use std::ops::Deref;
use std::sync::{Arc, Mutex};

use serde_json::json;

use crate::http::{Request, Response, Server};

/// Dereferences to its [`Server`], which has the URL and the recorded requests.
pub struct MockServer {
    server: Server,
    script: Script,
}

/// Canned responses by route. A route is `METHOD /path`, or a prefix of one followed by `*`.
#[derive(Clone, Default)]
pub(crate) struct Script(Arc<Mutex<Vec<Rule>>>);

struct Rule {
    route: String,
    response: Response,
    once: bool,
}

impl Script {
    pub fn add(&self, route: &str, response: Response, once: bool) {
        self.0.lock().unwrap().push(Rule {
            route: route.into(),
            response,
            once,
        });
    }

    /// The response of the newest rule that matches.
    pub fn answer(&self, request: &Request) -> Option<Response> {
        let route = request.route();
        let mut rules = self.0.lock().unwrap();
        let index = rules
            .iter()
            .rposition(|rule| match rule.route.strip_suffix('*') {
                Some(prefix) => route.starts_with(prefix),
                None => route == rule.route,
            })?;
        Some(match rules[index].once {
            true => rules.remove(index).response,
            false => rules[index].response.clone(),
        })
    }
}

impl MockServer {
    /// Answers 404 to everything that has not been scripted.
    pub fn start() -> MockServer {
        let error = json!({"error": {"message": "Nothing is scripted here.", "code": "NOT_FOUND"}});
        MockServer::answering(Response::json(404, error))
    }

    /// Gives this response to everything that has not been scripted.
    pub fn answering(response: Response) -> MockServer {
        MockServer::with_handler(move |_| response.clone())
    }

    pub fn with_handler(
        handler: impl Fn(&Request) -> Response + Send + Sync + 'static,
    ) -> MockServer {
        let script = Script::default();
        let rules = script.clone();
        let server = Server::bind(0, move |request| {
            rules.answer(request).unwrap_or_else(|| handler(request))
        });
        MockServer {
            server: server.unwrap(),
            script,
        }
    }

    /// Answers `route` (`GET /api/health`, `POST /api/*`, `*`) like this from now on.
    pub fn on(&self, route: &str, response: Response) {
        self.script.add(route, response, false);
    }

    /// As [`MockServer::on`], for the next matching request only.
    pub fn once(&self, route: &str, response: Response) {
        self.script.add(route, response, true);
    }

    /// The variables that make this server a session's Rebase backend.
    pub fn environment(&self) -> Vec<(&'static str, String)> {
        vec![
            ("REBASE_BASE_URL", self.url()),
            ("REBASE_API_TOKEN", MockServer::TOKEN.into()),
        ]
    }

    /// The token in [`MockServer::environment`].
    pub const TOKEN: &str = "rk_live_mock0123456789abcdef0123456789";
}

impl Deref for MockServer {
    type Target = Server;

    fn deref(&self) -> &Server {
        &self.server
    }
}
