//! `serve`: runs the gateway, or gives an order to the one that uses the same store.

use clap::{Arg, ArgGroup, Subcommand};
use serde_json::Value;

use super::Listing;
use super::terminal::{print_json, safe, say, table};
use crate::gateway::operator::Order;
use crate::gateway::options::{Options, StoreOptions};
use crate::gateway::{control, server};
use crate::tools::plain_text;

#[derive(clap::Args)]
#[command(mut_args = ignore_empty_variable)]
pub struct Arguments {
    #[command(subcommand)]
    command: Option<Command>,
    #[command(flatten)]
    store: StoreOptions,
    #[command(flatten)]
    options: Options,
}

#[derive(Subcommand)]
enum Command {
    /// List who has connected which client
    Connections(Listing),
    /// End connections at once: those that match everything given
    #[command(group(ArgGroup::new("which").required(true).multiple(true)))]
    Disconnect {
        /// A connection's id
        #[arg(group = "which")]
        id: Option<String>,
        /// An account's email address or id
        #[arg(long, group = "which")]
        account: Option<String>,
        /// A client's id
        #[arg(long, group = "which", value_name = "ID")]
        client: Option<String>,
        #[command(flatten)]
        listing: Listing,
    },
    /// Register, list and remove OAuth clients
    #[command(subcommand)]
    Client(ClientCommand),
}

#[derive(Subcommand)]
enum ClientCommand {
    /// Register a client, which works even when open registration is off
    Add {
        /// The name on the consent page
        name: String,
        /// Where the client receives the code; may be repeated
        #[arg(long, required = true, value_name = "URI")]
        redirect_uri: Vec<String>,
        /// Give it a secret, which is shown once
        #[arg(long)]
        confidential: bool,
        #[command(flatten)]
        listing: Listing,
    },
    /// List the registered clients
    List(Listing),
    /// Remove a client and end its connections
    Remove {
        id: String,
        #[command(flatten)]
        listing: Listing,
    },
}

/// A compose file passes on a variable that was never set as an empty one.
fn ignore_empty_variable(argument: Arg) -> Arg {
    match argument.get_env().and_then(|name| std::env::var(name).ok()) {
        Some(value) if !rebase_mcp_proto::is_set(&value) => argument.env(None),
        _ => argument,
    }
}

pub fn run(arguments: Arguments) -> anyhow::Result<()> {
    let location = arguments.store.location()?;
    let runtime = tokio::runtime::Runtime::new()?;
    let Some(command) = arguments.command else {
        let outcome = runtime.block_on(server::run(&arguments.options, &location));
        runtime.shutdown_background();
        return outcome;
    };
    let (order, listing, show): (_, _, fn(&Value)) = match command {
        Command::Connections(listing) => (Order::ListConnections, listing, show_connections),
        Command::Disconnect {
            id,
            account,
            client,
            listing,
        } => (
            Order::Disconnect {
                id,
                account,
                client,
            },
            listing,
            show_ended,
        ),
        Command::Client(ClientCommand::List(listing)) => {
            (Order::ListClients, listing, show_clients)
        }
        Command::Client(ClientCommand::Remove { id, listing }) => {
            (Order::RemoveClient { id }, listing, show_ended)
        }
        Command::Client(ClientCommand::Add {
            name,
            redirect_uri,
            confidential,
            listing,
        }) => {
            let order = Order::AddClient {
                name,
                redirect_uris: redirect_uri,
                is_confidential: confidential,
            };
            (order, listing, show_new_client)
        }
    };
    let answer = runtime.block_on(control::send(&location, order))?;
    if listing.json {
        return print_json(&answer);
    }
    show(&answer);
    Ok(())
}

/// `columns` pairs each heading with a key of the rows.
fn show_rows<const N: usize>(rows: &Value, when_empty: &str, columns: [(&str, &str); N]) {
    match rows.as_array().filter(|rows| !rows.is_empty()) {
        Some(rows) => {
            let cells = |row: &Value| columns.map(|(_, key)| plain_text(&row[key]));
            table(columns.map(|(heading, _)| heading), rows.iter().map(cells));
        }
        None => say(when_empty),
    }
}

fn show_connections(connections: &Value) {
    let columns = [
        ("ID", "id"),
        ("ACCOUNT", "account"),
        ("CLIENT", "clientName"),
        ("SCOPES", "scope"),
        ("REFRESHED", "refreshedAt"),
    ];
    show_rows(connections, "No connections.", columns);
}

fn show_ended(connections: &Value) {
    say("Done. Ended:");
    show_connections(connections);
}

fn show_clients(clients: &Value) {
    let columns = [
        ("ID", "clientId"),
        ("NAME", "clientName"),
        ("REGISTERED BY", "registeredBy"),
        ("REDIRECT URIS", "redirectUris"),
    ];
    show_rows(clients, "No clients.", columns);
}

fn show_new_client(client: &Value) {
    say(&format!(
        "Client id: {}",
        safe(&plain_text(&client["clientId"]))
    ));
    if let Some(secret) = client["clientSecret"].as_str() {
        say(&format!("Secret, shown only now: {secret}"));
    }
}
