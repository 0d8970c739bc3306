//! What the operator can do from the command line, whether or not the gateway is running.

use anyhow::{Result, bail, ensure};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{clients::Client, grants::Grant, store::Store};

#[derive(Serialize, Deserialize)]
pub enum Order {
    ListConnections,
    /// Ends the connections that match everything given.
    Disconnect {
        id: Option<String>,
        account: Option<String>,
        client: Option<String>,
    },
    ListClients,
    AddClient {
        name: String,
        redirect_uris: Vec<String>,
        is_confidential: bool,
    },
    RemoveClient {
        id: String,
    },
}

impl Order {
    pub(super) async fn execute(self, store: &Store) -> Result<Value> {
        match self {
            Self::ListConnections => Ok(live_grants(store).await?.iter().map(connection).collect()),
            Self::Disconnect {
                id,
                account,
                client,
            } => {
                let is_chosen = |it: &Grant| {
                    id.as_ref().is_none_or(|id| *id == it.id)
                        && client.as_ref().is_none_or(|id| *id == it.client_id)
                        && account.as_ref().is_none_or(|who| {
                            *who == it.account_id || who.eq_ignore_ascii_case(&it.account_name)
                        })
                };
                let ended = disconnect(store, is_chosen).await?;
                ensure!(
                    !ended.is_empty(),
                    "no connection matches; `rebase-mcpd serve connections` lists them"
                );
                Ok(ended.into())
            }
            Self::ListClients => {
                let mut clients = store.list::<Client>("").await?;
                clients.sort_by_key(|it| it.created_at);
                Ok(clients.iter().map(client).collect())
            }
            Self::AddClient {
                name,
                redirect_uris,
                is_confidential,
            } => {
                let mut new = Client::new(&name, redirect_uris).map_err(anyhow::Error::msg)?;
                new.by_operator = true;
                let secret = is_confidential.then(|| new.issue_secret());
                let mut answer = client(&new);
                answer["clientSecret"] = secret.into();
                store.insert(&new.id.clone(), new).await?;
                Ok(answer)
            }
            Self::RemoveClient { id } => {
                if !store.remove::<Client>(&id).await? {
                    bail!("there is no such client; `rebase-mcpd serve client list` lists them");
                }
                Ok(disconnect(store, |it| it.client_id == id).await?.into())
            }
        }
    }
}

async fn live_grants(store: &Store) -> Result<Vec<Grant>> {
    let mut grants = store.list::<Grant>("").await?;
    grants.retain(Grant::is_live);
    grants.sort_by_key(|it| it.granted_at);
    Ok(grants)
}

async fn disconnect(store: &Store, is_chosen: impl Fn(&Grant) -> bool) -> Result<Vec<Value>> {
    let mut ended = Vec::new();
    for grant in live_grants(store).await? {
        if is_chosen(&grant) && Grant::end(store, &grant.id).await? {
            ended.push(connection(&grant));
        }
    }
    Ok(ended)
}

fn connection(grant: &Grant) -> Value {
    json!({
        "id": grant.id,
        "account": grant.account_name,
        "accountId": grant.account_id,
        "clientId": grant.client_id,
        "clientName": grant.client_name,
        "scope": grant.scopes.to_string(),
        "resource": grant.resource,
        "grantedAt": format!("{:.0}", grant.granted_at),
        "refreshedAt": format!("{:.0}", grant.refreshed_at),
    })
}

fn client(client: &Client) -> Value {
    json!({
        "clientId": client.id,
        "clientName": client.name,
        "redirectUris": client.redirect_uris,
        "confidential": client.secret.is_some(),
        "registeredBy": if client.by_operator { "operator" } else { "itself" },
        "createdAt": format!("{:.0}", client.created_at),
    })
}
