//! The one decision on whether a change may go ahead.

use jiff::Timestamp;

use super::changes::Record;
use super::{Binding, Level, Policy, Waiting, reach};
use crate::backend::BaseUrl;
use crate::daemon::Daemon;
use crate::projects::Project;
use crate::results::Failure;
use crate::session::Session;
use crate::tools::Call;

/// Lets a changing call through or not, and returns the targets that an approval opened for it.
/// An approval that it spends or asks for goes into `record`.
pub async fn admit(
    session: &Session,
    project: &Project,
    call: &Call,
    record: &mut Record,
) -> Result<Vec<Binding>, Failure> {
    let Some(Closed { refusal, targets }) = examine(session, project, call).await? else {
        return Ok(Vec::new());
    };
    let daemon = &session.daemon;
    let opt_out = "start this session with REBASE_MCP_ALLOW_REMOTE_WRITES=true";
    if daemon.options.private {
        return Err(refusal.advise(format!("Nothing was done. A person can {opt_out}.")));
    }
    let waiting = Waiting::new(session, project, call, targets.clone(), record);
    let (code, is_approved) = daemon.approvals.redeem_or_wait(waiting);
    record.approval = Some(code.clone());
    if is_approved {
        return Ok(targets);
    }
    Err(refusal.advise(format!(
        "Nothing was done. Ask a person to run `rebase-mcpd approve {code}` in their terminal, \
         then repeat this exact call. To allow more, they can run `rebase-mcpd project policy \
         {} allow --for 15m`, or {opt_out}.",
        policy_name(project)
    )))
}

/// Judges an admitted call again, since policies and files can change while it waits its turn.
pub async fn readmit(
    session: &Session,
    project: &Project,
    call: &Call,
    approved: &[Binding],
) -> Result<(), Failure> {
    match examine(session, project, call).await? {
        Some(closed) if closed.targets != approved => Err(closed.refusal.advise(
            "It was allowed when it began to wait, and is no longer. Nothing was done. \
             Call it again to ask for an approval.",
        )),
        _ => Ok(()),
    }
}

/// A call that only an approval lets through.
struct Closed {
    refusal: Failure,
    /// The remote things that it would change.
    targets: Vec<Binding>,
}

/// Fails where no approval would help.
async fn examine(
    session: &Session,
    project: &Project,
    call: &Call,
) -> Result<Option<Closed>, Failure> {
    let daemon = &session.daemon;
    if daemon.options.private {
        daemon.projects.registry.catch_up().await;
    }
    let refusal =
        |reason: &str| Failure::new(format!("Refusing to run \"{}\": {reason}", call.name()));
    let reaches = reach::of_call(session, project, call)?;
    let state = daemon.projects.registry.state();
    let now = Timestamp::now();
    let level = |binding| {
        state
            .policies
            .get(binding)
            .map(|policy| policy.level_at(now))
            .unwrap_or_default()
    };

    if let Some(reach) = reaches
        .iter()
        .find(|reach| level(&reach.binding) == Level::ReadOnly)
    {
        let reason = format!(
            "project {:?} is read-only, by the policy on {}.",
            project.name, reach.binding
        );
        return Err(
            refusal(&reason).advise("Nothing was done. Only a person can change that policy.")
        );
    }
    let mut closed = reaches
        .iter()
        .filter(|reach| level(&reach.binding) != Level::Allow);
    let Some(reason) = closed.find_map(|reach| reach.remote.as_ref()) else {
        return Ok(None);
    };
    // The policies that we cannot read may include a read-only one for this very target.
    if let Some(problem) = &state.problem {
        return Err(refusal(reason).advise(format!(
            "Remote changes are off until policies can be read. {problem}"
        )));
    }
    if session.settings.allows_remote_writes {
        return Ok(None);
    }
    let remote = reaches.iter().filter(|reach| reach.remote.is_some());
    Ok(Some(Closed {
        refusal: refusal(reason),
        targets: remote.map(|reach| reach.binding.clone()).collect(),
    }))
}

/// The shell word that means `project` in any terminal. There, `default` could be another one.
fn policy_name(project: &Project) -> String {
    let remote = project.url().filter(|url| !url.is_loopback());
    let name = match (&project.entry, remote, project.directory()) {
        (None, Some(url), _) => url.to_string(),
        (None, None, Some(directory)) => directory.display().to_string(),
        _ => project.name.clone(),
    };
    shlex::try_quote(&name).map_or("NAME".into(), String::from)
}

/// A line for each remote target that agents may change unasked, whether or not a project names it.
pub fn open_targets(daemon: &Daemon) -> Vec<String> {
    let state = daemon.projects.registry.state();
    let is_open = |(binding, policy): &(&Binding, &Policy)| {
        matches!(binding, Binding::Origin(_) | Binding::Database(_))
            && policy.level_at(Timestamp::now()) == Level::Allow
    };
    let open = state.policies.iter().filter(is_open);
    open.map(|(binding, policy)| format!("Agents may change {binding} without asking: {policy}."))
        .collect()
}

/// The tightest of the policies on a project's `bindings`, in words.
pub fn describe(daemon: &Daemon, bindings: &[Binding]) -> String {
    let state = daemon.projects.registry.state();
    let policy = |binding| state.policies.get(binding).copied().unwrap_or_default();
    // These can only tighten, so one with no policy says nothing against an allowed target.
    let is_never_remote = |binding: &Binding| match binding {
        Binding::Origin(origin) => BaseUrl::parse(origin).is_ok_and(|url| url.is_loopback()),
        other => matches!(other, Binding::Name(_)),
    };
    let telling = bindings
        .iter()
        .filter(|binding| !is_never_remote(binding) || state.policies.contains_key(binding));
    let now = Timestamp::now();
    telling
        .map(policy)
        .min_by_key(|policy| policy.level_at(now))
        .unwrap_or_default()
        .to_string()
}
