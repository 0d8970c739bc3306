//! The tools that run the project's `rebase` CLI.

use std::time::Duration;

use serde_json::Value;

use crate::backend::Request;
use crate::blocking;
use crate::policy::database;
use crate::projects::Credential;
use crate::results::{Failure, Outcome, Output, quoted};
use crate::session::Local;
use crate::supervisor::{Finished, Phase, Site, rebase_cli};
use crate::tools::Effect::{Destructive, Read, Write};
use crate::tools::Target::{Database, Files};
use crate::tools::{Action, Arguments, Call, Shape, Tool, optional, required};

const TIME_TO_READ: Duration = Duration::from_secs(300);
const TIME_TO_CHANGE: Duration = Duration::from_secs(3600);
const BRANCH: &str = "rebase_db_branch_";

pub fn tools() -> Vec<Tool> {
    let tool = |name: &'static str, effect, target, description: &'static str| {
        let action = Action::Local(|call, local| Box::pin(run(call, local)));
        Tool::new(name, effect, target, action)
            .describe(description)
            .source(format!("the \"{name}\" CLI command"))
            .long()
    };
    let name = || required("name", Shape::String);
    vec![
        tool(
            "rebase_schema_generate",
            Write,
            Files,
            "Generate the Drizzle schema from the collections.",
        ),
        tool(
            "rebase_db_push",
            Write,
            Database,
            "Apply the schema to the database. Refuses changes that lose data.",
        ),
        tool(
            "rebase_schema_introspect",
            Write,
            Files,
            "Write collection files for the database's tables.",
        ),
        tool(
            "rebase_db_generate",
            Write,
            Files,
            "Write a migration for the schema's changes.",
        ),
        tool(
            "rebase_db_migrate",
            Destructive,
            Database,
            "Run the pending migrations.",
        ),
        tool(
            "rebase_generate_sdk",
            Write,
            Files,
            "Generate the typed client SDK.",
        ),
        tool(
            "rebase_doctor",
            Read,
            Database,
            "Check for drift between collections, schema and database.",
        ),
        tool(
            "rebase_db_branch_create",
            Write,
            Database,
            "Copy the database into a branch. Stop the dev server first.",
        )
        .takes([
            name(),
            optional("from", Shape::String).about("Branch to copy"),
        ]),
        tool(
            "rebase_db_branch_list",
            Read,
            Database,
            "List the database branches.",
        ),
        tool(
            "rebase_db_branch_delete",
            Destructive,
            Database,
            "Delete a branch and its data.",
        )
        .takes([name()]),
        tool(
            "rebase_db_branch_info",
            Read,
            Database,
            "Describe a branch.",
        )
        .takes([name()]),
        tool(
            "rebase_db_branch_switch",
            Write,
            Files,
            "Point this checkout at a branch, or with no argument show which.",
        )
        .takes([
            optional("name", Shape::String),
            optional("off", Shape::Boolean).about("Back to the main database"),
        ]),
        tool(
            "rebase_db_branch_diff",
            Read,
            Database,
            "Compare a branch with its source.",
        )
        .takes([
            name(),
            optional("sampleLimit", Shape::Number).about("Rows to show, default 10"),
        ]),
    ]
}

/// A tool's name spells its command. No argument becomes a flag, so none can permit data loss.
fn command_line(tool: &str, arguments: &Arguments) -> Result<Vec<String>, Failure> {
    let mut words: Vec<String> = match tool {
        "rebase_generate_sdk" => vec!["generate-sdk".into()],
        _ => tool.split('_').skip(1).map(String::from).collect(),
    };
    if arguments.flag("off") {
        words.push("--off".into());
    } else if let Some(name) = arguments.optional_text("name") {
        words.push(branch_name(name, "name")?);
    }
    if let Some(source) = arguments.optional_text("from") {
        words.extend(["--from".into(), branch_name(source, "source name")?]);
    }
    if tool == "rebase_db_branch_diff" {
        let limit = arguments.count("sampleLimit")?.unwrap_or(10);
        words.extend(["--json".into(), "--sample-limit".into(), limit.to_string()]);
    }
    Ok(words)
}

fn branch_name(name: &str, what: &str) -> Result<String, Failure> {
    let is_allowed = |byte: u8| byte.is_ascii_alphanumeric() || b"_-".contains(&byte);
    if (1..=63).contains(&name.len()) && !name.starts_with('-') && name.bytes().all(is_allowed) {
        return Ok(name.into());
    }
    Err(
        Failure::new(format!("Invalid branch {what}: {}.", quoted(name)))
            .advise("Use 1 to 63 ASCII letters, digits, \"_\" and \"-\", with no \"-\" first."),
    )
}

async fn run(call: &Call, local: &Local) -> Outcome {
    let (site, session) = (Site::of(local)?, &local.session);
    let mut words = command_line(&call.tool.name, &call.arguments)?;
    // Later releases ask first, and earlier ones refuse the flag.
    if call.tool.name == "rebase_db_branch_delete" && local.project()?.files.has_rebase(31) {
        words.push("--yes".into());
    }
    let target = || database::fingerprint(site.directory(), &site.environment);
    let admitted = (call.tool.target == Database && call.effect.changes()).then(target);
    if call.tool.name.starts_with(BRANCH) {
        check_authority(local).await.map_err(|failure| Failure {
            message: format!("Admin authorization failed: {}", failure.message),
            ..failure
        })?;
    }
    let own_site = site.clone();
    let invocation =
        blocking(move || rebase_cli(own_site.directory(), &own_site.environment, &words)).await?;

    let supervisor = &session.daemon.supervisor;
    let (turn, deadline) = if call.effect.changes() {
        (
            supervisor
                .turn_to_change(site.directory(), &call.progress)
                .await?,
            TIME_TO_CHANGE,
        )
    } else {
        (
            supervisor.turn_to_read(site.directory()).await?,
            TIME_TO_READ,
        )
    };
    if admitted.is_some_and(|admitted| admitted != target()) {
        return Err(Failure::new(
            "The project's database or branch changed while this call waited. Nothing was done.",
        )
        .advise("Call it again if you mean the new one."));
    }
    if call.effect.changes() {
        local.readmit(call).await?;
    }
    let earlier = turn.uncollected.as_ref().map(|record| {
        format!(
            "Note: an earlier `{}`, whose result nobody received, {}.",
            record.command,
            record.ending()
        )
    });
    let deadline = session.settings.command_deadline.unwrap_or(deadline);
    let finished = turn.run(&site, invocation, deadline, &call.progress).await;
    let mut outcome = finished
        .map_err(Failure::from)
        .and_then(|finished| describe(call, finished));
    // The earlier record has been replaced, so this is its only mention.
    match &mut outcome {
        Ok(result) => result.advice.extend(earlier),
        Err(failure) => failure.advice.extend(earlier),
    }
    outcome
}

/// Whoever was given a token must not do through the CLI what that token does not allow. The
/// project's own service key allows everything, so then no backend has to be running.
async fn check_authority(local: &Local) -> Result<(), Failure> {
    let (project, session) = (local.project()?, &local.session);
    if matches!(
        project.credential,
        Credential::None | Credential::ServiceKey(..)
    ) {
        return Ok(());
    }
    let backend = session.context.backend(&session.daemon, project).await?;
    let lists = |list: &Value, wanted: &dyn Fn(&str) -> bool| {
        list.as_array()
            .into_iter()
            .flatten()
            .filter_map(Value::as_str)
            .any(wanted)
    };
    let scopes = backend.send(Request::get("/api/auth/scopes")).await?;
    // A backend from before scopes knows only roles.
    let is_allowed = if scopes.status == 404 {
        let me: Value = backend.fetch(Request::get("/api/auth/me")).await?.json()?;
        lists(&me["user"]["roles"], &|role| role == "admin")
    } else {
        let scopes: Value = scopes.successful()?.json()?;
        lists(&scopes["held"], &|scope| {
            scope == "database:write" || scope.starts_with("database:write:")
        })
    };
    is_allowed
        .then_some(())
        .ok_or_else(|| Failure::new("the token does not hold database:write."))
}

fn describe(call: &Call, Finished { record, output }: Finished) -> Outcome {
    let code = match (record.phase, record.exit_code) {
        (Phase::Exited, Some(0)) if output.is_empty() => return Ok(Output::text("(no output)")),
        (Phase::Exited, Some(0)) => return Ok(Output::text(output)),
        (Phase::Exited, Some(code)) => code,
        (phase, _) => {
            let mut failure =
                Failure::new(format!("The command {}.", record.ending())).with_detail(output);
            if phase == Phase::TimedOut {
                failure = failure.advise(
                    "A person can allow it longer with REBASE_MCP_COMMAND_TIMEOUT, in seconds.",
                );
            }
            return Err(if call.effect.changes() {
                failure.with_unknown_outcome()
            } else {
                failure
            });
        }
    };
    let signs = [
        "destructive changes require confirmation",
        "--allow-destructive",
    ];
    let would_lose_data =
        call.tool.name == "rebase_db_push" && signs.iter().any(|sign| output.contains(sign));
    let result = Output::text(format!("Command exited with code {code}\n\n{output}")).failed();
    if !would_lose_data {
        return Ok(result);
    }
    Ok(result.advise(
        "This push would lose data, which is for a person to decide. Show them the plan. If they agree, \
         they can run `rebase db backup` and then `rebase db push --allow-destructive` in a terminal.",
    ))
}
