//! The store that replicas share: one PostgreSQL table.

use std::{path::PathBuf, time::Duration};

use anyhow::{Context, Result, bail};
use deadpool_postgres::{Manager, Object, Pool};
use percent_encoding::percent_decode_str;
use tokio_postgres::{
    Config, NoTls, Row,
    config::{Host, SslMode},
    types::ToSql,
};

use super::platform;

const DEADLINE: Duration = Duration::from_secs(10);
const CONNECTIONS: usize = 8;

// The lock is for replicas that start together: `IF NOT EXISTS` alone can collide.
const CREATE_TABLE: &str = r#"
    BEGIN;
    SELECT pg_advisory_xact_lock(hashtext('rebase_mcp_gateway'));
    CREATE TABLE IF NOT EXISTS rebase_mcp_gateway (key text COLLATE "C" PRIMARY KEY, value bytea NOT NULL);
    COMMIT"#;
const READ: &str = "SELECT value FROM rebase_mcp_gateway WHERE key = $1";
const SCAN: &str = "SELECT value FROM rebase_mcp_gateway WHERE key >= $1 AND key < $2 ORDER BY key";
const INSERT: &str =
    "INSERT INTO rebase_mcp_gateway VALUES ($1, $2) ON CONFLICT DO NOTHING RETURNING 1";
const REPLACE: &str =
    "UPDATE rebase_mcp_gateway SET value = $3 WHERE key = $1 AND value = $2 RETURNING 1";
const DELETE: &str = "DELETE FROM rebase_mcp_gateway WHERE key = $1 AND value = $2 RETURNING 1";

pub struct Postgres(Pool);

impl Postgres {
    pub async fn open(url: &str) -> Result<Self> {
        let (config, root_certificates) = parse_url(url)?;
        let manager = match config.get_ssl_mode() {
            SslMode::Disable => Manager::new(config, NoTls),
            _ => Manager::new(config, platform::tls(root_certificates.as_deref())?),
        };
        let pool = Pool::builder(manager).max_size(CONNECTIONS).build()?;
        let prepare = async { anyhow::Ok(pool.get().await?.batch_execute(CREATE_TABLE).await?) };
        tokio::time::timeout(DEADLINE, prepare)
            .await
            .unwrap_or_else(|elapsed| Err(elapsed.into()))
            .context(
                "cannot use the PostgreSQL database (for a private certificate authority add \
                 sslrootcert=FILE to the URL; for a server without TLS, sslmode=disable)",
            )?;
        Ok(Self(pool))
    }

    pub async fn read(&self, key: &str) -> Result<Option<Vec<u8>>> {
        let rows = self.query(READ, &[&key]).await?;
        Ok(rows.first().map(|row| row.get(0)))
    }

    pub async fn scan(&self, prefix: &str) -> Result<Vec<Vec<u8>>> {
        let end = format!("{prefix}{}", char::MAX);
        let rows = self.query(SCAN, &[&prefix, &end]).await?;
        Ok(rows.iter().map(|row| row.get(0)).collect())
    }

    pub async fn swap(&self, key: &str, old: Option<&[u8]>, new: Option<&[u8]>) -> Result<bool> {
        let changed = match (old, new) {
            (None, None) => return Ok(self.read(key).await?.is_none()),
            (None, Some(new)) => self.query(INSERT, &[&key, &new]).await?,
            (Some(old), Some(new)) => self.query(REPLACE, &[&key, &old, &new]).await?,
            (Some(old), None) => self.query(DELETE, &[&key, &old]).await?,
        };
        Ok(!changed.is_empty())
    }

    async fn query(&self, sql: &str, parameters: &[&(dyn ToSql + Sync)]) -> Result<Vec<Row>> {
        const LATE: &str = "PostgreSQL did not answer in time";
        let connection = tokio::time::timeout(DEADLINE, self.0.get())
            .await
            .context(LATE)??;
        let query = async {
            let statement = connection.prepare_cached(sql).await?;
            connection.query(&statement, parameters).await
        };
        match tokio::time::timeout(DEADLINE, query).await {
            Ok(rows) => Ok(rows?),
            Err(_) => {
                // After a failover the connection may never answer, so it must leave the pool.
                drop(Object::take(connection));
                bail!(LATE)
            }
        }
    }
}

/// Takes out the two TLS parameters that libpq knows and `tokio_postgres` does not.
fn parse_url(url: &str) -> Result<(Config, Option<PathBuf>)> {
    let (base, query) = url.split_once('?').unwrap_or((url, ""));
    let (mut mode, mut root_certificates, mut rest) = (None, None, Vec::new());
    for parameter in query.split('&').filter(|it| !it.is_empty()) {
        match parameter.split_once('=') {
            Some(("sslmode", "disable")) => mode = Some(SslMode::Disable),
            Some(("sslmode", "allow" | "prefer")) => mode = Some(SslMode::Prefer),
            Some(("sslmode", "require" | "verify-ca" | "verify-full")) => {
                mode = Some(SslMode::Require);
            }
            Some(("sslrootcert", "system")) => {}
            Some(("sslrootcert", path)) => {
                root_certificates = Some(percent_decode_str(path).decode_utf8()?.as_ref().into());
            }
            _ => rest.push(parameter),
        }
    }
    if !base.starts_with("postgres://") && !base.starts_with("postgresql://") {
        bail!("--database-url must start with postgres://");
    }
    let mut config: Config = format!("{base}?{}", rest.join("&"))
        .parse()
        .context("--database-url is not a PostgreSQL URL")?;
    let is_local = root_certificates.is_none() && !config.get_hosts().iter().any(is_remote);
    config.ssl_mode(match mode {
        Some(mode) => mode,
        None if is_local => SslMode::Disable,
        None => SslMode::Require,
    });
    Ok((config, root_certificates))
}

fn is_remote(host: &Host) -> bool {
    matches!(host, Host::Tcp(name) if !crate::backend::is_loopback_host(name))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_remote_database_needs_tls_unless_the_url_says_otherwise() {
        for (url, expected) in [
            ("postgres://u@db.invalid/app", SslMode::Require),
            ("postgres://u@localhost,db.invalid/app", SslMode::Require),
            (
                "postgres://u@db.invalid/app?sslmode=disable",
                SslMode::Disable,
            ),
            ("postgres://u@127.0.0.1:5433/app", SslMode::Disable),
            (
                "postgres://u@localhost/app?sslmode=verify-full",
                SslMode::Require,
            ),
        ] {
            assert_eq!(parse_url(url).unwrap().0.get_ssl_mode(), expected, "{url}");
        }
    }
}
