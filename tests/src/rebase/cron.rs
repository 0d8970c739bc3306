//! `/api/admin/cron`. Jobs run only when triggered.

use serde_json::{Value, json};

use super::error::{Answer, ApiError, limit, object_body, ok};
use super::router::State;
use crate::http::{Request, Response};

pub struct Job {
    id: String,
    /// What every run fails with.
    error: Option<String>,
    enabled: bool,
    logs: Vec<Value>,
}

impl Job {
    pub fn new(id: &str, error: Option<&str>) -> Job {
        Job {
            id: id.into(),
            error: error.map(String::from),
            enabled: true,
            logs: Vec::new(),
        }
    }

    fn describe(&self) -> Value {
        let last_error = self.error.as_ref().filter(|_| !self.logs.is_empty());
        let state = match (self.enabled, self.logs.is_empty(), last_error) {
            (false, ..) => "disabled",
            (_, true, _) => "idle",
            (.., Some(_)) => "error",
            (.., None) => "success",
        };
        let mut job = json!({
            "id": self.id,
            "name": self.id,
            "schedule": "0 4 * * *",
            "enabled": self.enabled,
            "state": state,
            "totalRuns": self.logs.len(),
            "totalFailures": last_error.map_or(0, |_| self.logs.len()),
        });
        if let Some(error) = last_error {
            job["lastError"] = json!(error);
        }
        job
    }

    fn run(&mut self, now: &str) -> Value {
        let mut log = json!({
            "jobId": self.id,
            "startedAt": now,
            "finishedAt": now,
            "durationMs": 0,
            "success": self.error.is_none(),
            "logs": [],
            "manual": true,
        });
        if let Some(error) = &self.error {
            log["error"] = json!(error);
        }
        self.logs.push(log.clone());
        log
    }
}

impl State {
    pub fn cron(&mut self, request: &Request, path: &[&str]) -> Answer {
        let (method, now) = (request.method.as_str(), self.now_text());
        self.caller(request)?.require(match method {
            "GET" => "cron:read",
            _ => "cron:write",
        })?;
        let (id, rest) = match (method, path) {
            ("GET", []) => {
                let jobs: Vec<_> = self.jobs.iter().map(Job::describe).collect();
                return ok(json!({"jobs": jobs}));
            }
            (_, []) => return Err(ApiError::not_found("route")),
            (_, [id, rest @ ..]) => (id, rest),
        };
        let job = self.jobs.iter_mut().find(|job| job.id == *id);
        let job = job.ok_or_else(|| ApiError::not_found("cron job"))?;
        match (method, rest) {
            ("GET", []) => ok(json!({"job": job.describe()})),
            ("GET", ["logs"]) => {
                let limit = limit(request.parameter("limit"), 50)?;
                ok(json!({"logs": job.logs.iter().rev().take(limit).collect::<Vec<_>>()}))
            }
            // A run that fails is still a 200.
            ("POST", ["trigger"]) => {
                let log = job.run(&now);
                if request.parameter("async").is_none() {
                    return ok(json!({"log": log, "job": job.describe()}));
                }
                let body = json!({"accepted": true, "startedAt": now, "job": job.describe()});
                Ok(Response::json(202, body))
            }
            ("PUT", []) => {
                job.enabled = match object_body(request)?.get("enabled") {
                    Some(Value::Bool(enabled)) => *enabled,
                    Some(Value::Null) => true,
                    _ => return Err(ApiError::bad("BAD_REQUEST", "Expected enabled.")),
                };
                ok(json!({"job": job.describe()}))
            }
            _ => Err(ApiError::not_found("route")),
        }
    }
}
