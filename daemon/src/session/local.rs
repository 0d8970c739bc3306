//! A session's side of the dispatcher: resolving its project, applying policy, and recording.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use serde_json::{Map, Value};

use super::knowledge::Surprise;
use super::{Session, catalog};
use crate::backend::Backend;
use crate::policy::changes::{Event, Record, summarise};
use crate::policy::{self, Binding};
use crate::projects::Project;
use crate::results::{self, Failure, Framing, Masker, Outcome, ToolResult};
use crate::tools::{Call, Caller, Destination, Effect, Target, Tool};

/// For a request that a long tool makes, unless the session sets its own.
const LONG_DEADLINE: Duration = Duration::from_secs(600);

/// One call that may act on this machine.
pub struct Local {
    pub session: Arc<Session>,
    /// Absent for the tools that act on the daemon itself.
    project: Option<Project>,
    surprise: Option<Surprise>,
    /// The change that awaits its outcome.
    record: Mutex<Option<Record>>,
    /// The targets that an approval has opened for this call.
    approved: Vec<Binding>,
}

impl Local {
    pub fn project(&self) -> Result<&Project, Failure> {
        self.project
            .as_ref()
            .ok_or_else(|| Failure::new("This tool acts on no project."))
    }

    pub fn masker(&self) -> Masker {
        self.session
            .context
            .masker(&self.session.daemon, self.project.as_ref())
    }

    /// Applies policy again, for a change that has waited since it was admitted.
    pub async fn readmit(&self, call: &Call) -> Result<(), Failure> {
        let verdict = policy::readmit(&self.session, self.project()?, call, &self.approved).await;
        verdict.inspect_err(|refusal| {
            if let Some(record) = self.record.lock().unwrap().take() {
                self.note_refusal(record, refusal);
            }
        })
    }

    fn note_refusal(&self, record: Record, refusal: &Failure) {
        self.session.daemon.changes.note(&Record {
            event: Event::Refusal,
            outcome: Some(self.masker().apply(&refusal.message)),
            ..record
        });
    }

    /// Notes in `record` the approval that the call spends or asks for, and returns its targets.
    async fn judge(&self, call: &Call, record: &mut Record) -> Result<Vec<Binding>, Failure> {
        let Some(project) = self.project.as_ref().filter(|_| call.effect.changes()) else {
            return Ok(Vec::new());
        };
        let refusal =
            |reason: String| Failure::new(format!("Refusing to run \"{}\": {reason}", call.name()));
        let name = &project.name;
        match &self.surprise {
            Some(Surprise::SwitchedFrom(before)) => Err(refusal(format!(
                "someone else changed the active project from {before:?} to {name:?}. Nothing was done."
            ))
            .advise("Name the project that you mean, with `project` or rebase_project_switch.")),
            // The refusal itself confirms nothing: more writes may have been sent with this one.
            Some(Surprise::MovedFrom(before)) => {
                let now = project.identity();
                Err(refusal(format!("project {name:?} was {before}, and is now {now}. Nothing was done."))
                    .advise("If you mean the new target, confirm it with rebase_project_status or rebase_project_switch."))
            }
            None if self.session.settings.is_read_only => Err(refusal("this session is read-only.".into())),
            None => policy::admit(&self.session, project, call, record).await,
        }
    }
}

impl Caller for Arc<Session> {
    type Destination = Local;

    const HAS_PROJECTS: bool = true;

    fn framing(&self) -> Framing {
        Framing {
            cap: self.settings.cap,
            ..Framing::default()
        }
    }

    async fn resolve(&self, call: &Call) -> Result<Local, Failure> {
        let mut local = Local {
            session: self.clone(),
            project: None,
            surprise: None,
            record: Mutex::default(),
            approved: Vec::new(),
        };
        if call.tool.target == Target::Daemon {
            // These tools report on the active project, which they resolve for themselves.
            if let Ok(active) = self.project(None) {
                self.daemon.supervisor.look_for_pocketbase(&active).await;
            }
        } else {
            let name = call.project.clone().unwrap_or_else(|| self.active_name());
            let project = self.project(Some(&name))?;
            local.surprise = self.surprise(&project, call.project.is_some());
            local.project = Some(self.with_dev_server(&name, project).await);
        }
        Ok(local)
    }
}

impl Destination for Local {
    async fn admit(&mut self, call: &Call) -> Result<(), Failure> {
        if let Some(project) = &self.project {
            check_fit(call, project)?;
        }
        if call.effect == Effect::Read {
            return Ok(());
        }
        let (daemon, project) = (&self.session.daemon, self.project.as_ref());
        let mut record =
            self.session
                .record(Event::Change, project, call.name(), &call.arguments.0);
        if call.tool.target == Target::Daemon {
            // The registry's tools act on the project that they name.
            record.project = record.arguments["name"].as_str().map(String::from);
        }
        match self.judge(call, &mut record).await {
            Ok(approved) => self.approved = approved,
            Err(refusal) => {
                self.note_refusal(record, &refusal);
                return Err(refusal);
            }
        }
        match daemon.changes.write(&record) {
            // A sandbox that forbids the socket may forbid the state directory too.
            Err(error) if !daemon.options.private => Err(Failure::new(format!(
                "Nothing was done, because the change could not be logged first in {}: {error}.",
                daemon.home.path().display()
            ))),
            _ => {
                self.record = Some(record).into();
                Ok(())
            }
        }
    }

    async fn backend(&self, call: &Call) -> Result<Backend, Failure> {
        let context = &self.session.context;
        let mut backend = context
            .backend(&self.session.daemon, self.project()?)
            .await?;
        if call.tool.is_long {
            backend.deadline = context.deadline.unwrap_or(LONG_DEADLINE);
        }
        Ok(backend)
    }

    fn local(&self) -> Option<&Local> {
        Some(self)
    }

    fn record(&mut self, outcome: &Outcome) {
        let Some(record) = self.record.lock().unwrap().take() else {
            return;
        };
        let outcome = match outcome {
            Ok(output) if output.is_error => "failed".into(),
            Ok(_) => "ok".into(),
            Err(failure) if failure.is_outcome_unknown => return,
            Err(failure) => format!("failed: {}", self.masker().apply(&failure.message)),
        };
        self.session.daemon.changes.note(&Record {
            outcome: Some(outcome),
            ..record
        });
    }

    fn frame(self, framing: &mut Framing) {
        framing.project = self.project.as_ref().map(Project::label);
        framing
            .notes
            .extend(self.surprise.as_ref().map(|surprise| match surprise {
            Surprise::SwitchedFrom(before) => {
                format!(
                    "Note: another session switched this workspace away from project {before:?}."
                )
            }
            Surprise::MovedFrom(before) => format!("Note: this project used to be {before}."),
        }));
        framing.masker = Some(Box::new(move || self.masker()));
    }
}

impl Session {
    /// An entry for the log of changes, with its arguments masked and summarised.
    pub fn record(
        &self,
        event: Event,
        project: Option<&Project>,
        tool: &str,
        arguments: &Map<String, Value>,
    ) -> Record {
        let arguments = summarise(arguments, &self.context.masker(&self.daemon, project));
        Record {
            workspace: self.directory(),
            project: project.map(|project| project.name.clone()),
            host: project.and_then(Project::url).map(ToString::to_string),
            ..Record::new(event, self.client(), tool, arguments)
        }
    }

    /// A hidden tool is refused too, since a client can call any name.
    pub(super) fn refuse_hidden(
        self: &Arc<Self>,
        tool: &Tool,
        name: &str,
        arguments: &Map<String, Value>,
    ) -> Option<ToolResult> {
        let reason = catalog::why_hidden(&self.settings, tool)?;
        let refusal = Failure::new(format!("Refusing to run \"{name}\": {reason}"));
        let project = self
            .project(arguments.get("project").and_then(Value::as_str))
            .ok();
        let record = self.record(Event::Refusal, project.as_ref(), name, arguments);
        self.daemon.changes.note(&Record {
            outcome: Some(refusal.message.clone()),
            ..record
        });
        let framing = Framing {
            project: project.as_ref().map(Project::label),
            ..self.framing()
        };
        Some(results::render(
            Err(refusal.advise("Nothing was done.")),
            &framing,
        ))
    }
}

fn check_fit(call: &Call, project: &Project) -> Result<(), Failure> {
    let (tool, target) = (call.name(), call.tool.target);
    if let Some(kind) = target.kind().filter(|&kind| kind != project.kind) {
        return Err(Failure::new(format!(
            "{tool} is a {kind} tool, and project {:?} is a {} project.",
            project.name, project.kind
        ))
        .advise("Use that kind's tools, or name another `project`. REBASE_MCP_TOOLS=all lists both kinds."));
    }
    if target.needs_directory()
        && !project
            .directory()
            .is_some_and(|directory| directory.is_dir())
    {
        return Err(Failure::new(format!(
            "{tool} needs a directory, and project {:?} has none.",
            project.name
        ))
        .advise(
            "Name a project that has one with `project`, or register this one with a projectDir.",
        ));
    }
    Ok(())
}
