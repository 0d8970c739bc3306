//! `project login`: signs a person in to PocketBase, and registers the token.

use anyhow::{bail, ensure};

use super::client;
use super::terminal::{self, complain, say};
use crate::backend::sign_in::{
    self, Account, Login, Prompt, PromptKind, SUPERUSERS, SignInError, Step,
};
use crate::backend::{Backend, DEFAULT_DEADLINE, Kind, Route};
use crate::control::{LoginTarget, Request};
use crate::environment::Environment;
use crate::projects::NewToken;
use crate::results::bare;

const ATTEMPTS: usize = 3;

#[derive(clap::Args)]
pub struct Options {
    /// The project, which is registered if it is new
    name: String,
    /// The server's URL. By default the project's, else this workspace's
    #[arg(long, visible_alias = "base-url")]
    url: Option<String>,
    /// The account's auth collection, such as users [default: _superusers, or as at the last login]
    #[arg(long)]
    collection: Option<String>,
    /// The account's email address or username. Asked for when absent
    #[arg(long, visible_alias = "email")]
    identity: Option<String>,
    /// Sign in with a one-time code by email, in place of the password
    #[arg(long)]
    otp: bool,
}

pub fn run(options: Options) -> anyhow::Result<()> {
    let url = super::project::parse_url(options.url.as_deref())?;
    let name = options.name.clone();
    let LoginTarget {
        url,
        mut project,
        last_collection,
    } = client::ask(&Request::LoginTarget { name, url })?;
    let collection = options
        .collection
        .clone()
        .or(last_collection)
        .unwrap_or(SUPERUSERS.into());
    say(&format!(
        "Signing in to {url}, in the collection {}.",
        bare(&collection)
    ));
    if !url.is_loopback() && !url.is_tls() {
        complain("Warning: this connection is not encrypted.");
    }
    let backend = Backend {
        kind: Kind::PocketBase,
        client: Route::new(&url, &Environment::of_this_process()).client()?,
        url,
        token: None,
        deadline: DEFAULT_DEADLINE,
        forwarded_for: None,
    };
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()?;
    let (login, account) = runtime.block_on(converse(&backend, &collection, &options))?;
    project.token = Some(NewToken::Login(login, collection));
    let lines: Vec<String> = client::ask(&Request::AddProject(project))?;
    let role = if account.is_superuser() {
        "a superuser"
    } else {
        "an app user"
    };
    say(&format!(
        "Signed in as {}, {role}.",
        terminal::safe(&account.name)
    ));
    lines.iter().for_each(|line| say(line));
    say(&format!(
        "To use it in a workspace, run `rebase-mcpd project switch {}` there.",
        bare(&options.name)
    ));
    Ok(())
}

async fn converse(
    backend: &Backend,
    collection: &str,
    options: &Options,
) -> anyhow::Result<(Login, Account)> {
    // Before any secret is typed, this shows that the server and the collection exist.
    let methods = match sign_in::methods(backend, collection).await {
        Err(SignInError::Unavailable(failure)) if failure.status == Some(404) => {
            bail!(
                "{} has no auth collection {}. Check --url and --collection",
                backend.url,
                bare(collection)
            )
        }
        methods => methods?,
    };
    let identity = match &options.identity {
        Some(identity) => identity.clone(),
        None => read_plain(if methods.username {
            "Email or username"
        } else {
            "Email"
        })?,
    };
    let mut step = if options.otp {
        complain(
            "A code verifies an account that is not yet verified, and PocketBase then resets its password.",
        );
        sign_in::with_emailed_code(backend, collection, &identity).await?
    } else {
        let attempt = async || {
            let password = read_secret("Password")?;
            Ok(sign_in::with_password(backend, collection, &identity, &password).await?)
        };
        with_retries(attempt)
            .await
            .map_err(|error| match collection {
                SUPERUSERS if is_refusal(&error) => {
                    anyhow::anyhow!("{error} An app user adds --collection users.")
                }
                _ => error,
            })?
    };
    loop {
        let challenge = match step {
            Step::SignedIn(login, account) => return Ok((login, account)),
            Step::Ask(challenge) => challenge,
        };
        let attempt =
            async || Ok(sign_in::answer(backend, &challenge, &read(&challenge.prompt())?).await?);
        step = with_retries(attempt).await?;
    }
}

/// A person may mistype. A script's next line is no second attempt.
async fn with_retries(attempt: impl AsyncFn() -> anyhow::Result<Step>) -> anyhow::Result<Step> {
    for _ in 1..ATTEMPTS {
        match attempt().await {
            Err(error) if is_refusal(&error) && terminal::is_interactive() => {
                complain(&error.to_string())
            }
            outcome => return outcome,
        }
    }
    attempt().await
}

fn is_refusal(error: &anyhow::Error) -> bool {
    matches!(error.downcast_ref(), Some(SignInError::Refused(_)))
}

fn read(prompt: &Prompt) -> anyhow::Result<String> {
    match prompt.kind {
        PromptKind::Password => read_secret(prompt.label),
        _ => read_plain(prompt.label),
    }
}

fn read_secret(label: &str) -> anyhow::Result<String> {
    let answer = terminal::read_secret(label)?;
    ensure!(
        !answer.is_empty(),
        "nothing was given for \"{label}\", and nothing was saved"
    );
    Ok(answer)
}

fn read_plain(label: &str) -> anyhow::Result<String> {
    if !terminal::is_interactive() {
        return Ok(read_secret(label)?.trim().into());
    }
    let answer = terminal::ask(&format!("{label}:"))?;
    ensure!(
        !answer.is_empty(),
        "nothing was given for \"{label}\", and nothing was saved"
    );
    Ok(answer)
}
