//! What each MCP request means for a session.

use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use rmcp::model::{
    CacheScope, CallToolRequestParams, CallToolResponse, Implementation, InitializeRequestParams,
    InitializeResult, ListResourceTemplatesResult, ListResourcesResult, ListToolsResult,
    PaginatedRequestParams, ProgressNotificationParam, ReadResourceRequestParams,
    ReadResourceResponse, ServerCapabilities, ServerConfig,
};
use rmcp::service::RequestContext;
use rmcp::{ErrorData, RoleServer, ServerHandler};
use tokio::sync::{OnceCell, Semaphore};

use super::{Outbox, convert, resources};
use crate::results::quoted;
use crate::session::Session;

/// Further calls wait their turn, so that one flooding session cannot delay the others.
const CALLS_AT_ONCE: usize = 16;
const ROOTS_PATIENCE: Duration = Duration::from_secs(2);
const PANICKED: &str =
    "The call hit a bug in rebase-mcpd, so its outcome is unknown. daemon.log has the place.";

type Context = RequestContext<RoleServer>;

pub struct Handler {
    session: Arc<Session>,
    outbox: Outbox,
    /// Calls start in the order of their arrival. A semaphore alone would let a newcomer run ahead
    /// of one that has just been woken.
    entrance: tokio::sync::Mutex<()>,
    places: Arc<Semaphore>,
    introduced: OnceCell<()>,
}

impl Handler {
    pub fn new(session: Arc<Session>, outbox: Outbox) -> Self {
        Self {
            session,
            outbox,
            entrance: Default::default(),
            places: Semaphore::new(CALLS_AT_ONCE).into(),
            introduced: OnceCell::new(),
        }
    }

    /// Learns the client's name and, if nothing else gave a workspace, its root.
    async fn meet_client(&self, context: &Context) {
        let meet = || async {
            if let Some(client) = context
                .client_info()
                .filter(|_| self.session.recall(|m| m.client.is_none()))
            {
                self.session
                    .remember(|memory| memory.client = Some(client_name(&client)));
            }
            if self.session.wants_root() && self.session.recall(|memory| memory.handshake.is_some())
            {
                self.ask_for_root(context).await;
            }
        };
        self.introduced.get_or_init(meet).await;
    }

    #[expect(
        deprecated,
        reason = "editors that start us in their home directory have only roots"
    )]
    async fn ask_for_root(&self, context: &Context) -> Option<()> {
        context.client_capabilities()?.roots?;
        let roots = tokio::time::timeout(ROOTS_PATIENCE, context.peer.list_roots())
            .await
            .ok()?
            .ok()?;
        let path = |uri: &str| {
            url::Url::parse(uri)
                .ok()
                .filter(|url| url.scheme() == "file")?
                .to_file_path()
                .ok()
        };
        self.session
            .adopt_root(&roots.roots.iter().find_map(|root| path(&root.uri))?);
        Some(())
    }
}

impl ServerHandler for Handler {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(
            ServerCapabilities::builder()
                .enable_resources()
                .enable_tools()
                .build(),
        )
        .with_server_info(Implementation::new(
            "rebase-mcp-server",
            rebase_mcp_proto::version(),
        ))
        .with_instructions(&self.session.catalog().instructions)
    }

    async fn initialize(
        &self,
        mut request: InitializeRequestParams,
        context: Context,
    ) -> Result<InitializeResult, ErrorData> {
        let result = self.negotiate_initialize(&request)?;
        request.protocol_version = result.protocol_version.clone();
        self.session.remember(|memory| {
            memory.client = Some(client_name(&request.client_info));
            memory.handshake = serde_json::to_value(&request).ok();
        });
        context.peer.set_peer_info(request);
        Ok(result)
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        context: Context,
    ) -> Result<ListToolsResult, ErrorData> {
        self.meet_client(&context).await;
        let catalog = self.session.catalog();
        let tools = catalog
            .listed
            .iter()
            .map(|tool| convert::tool(tool, catalog.dialect, catalog.offers_project));
        let mut result = ListToolsResult::with_all_items(tools.collect());
        result.cache_scope = Some(CacheScope::Private);
        Ok(result)
    }

    async fn list_resources(
        &self,
        _: Option<PaginatedRequestParams>,
        context: Context,
    ) -> Result<ListResourcesResult, ErrorData> {
        self.meet_client(&context).await;
        Ok(resources::list(&self.session).await)
    }

    async fn list_resource_templates(
        &self,
        _: Option<PaginatedRequestParams>,
        context: Context,
    ) -> Result<ListResourceTemplatesResult, ErrorData> {
        self.meet_client(&context).await;
        Ok(resources::templates(&self.session))
    }

    async fn read_resource(
        &self,
        request: ReadResourceRequestParams,
        context: Context,
    ) -> Result<ReadResourceResponse, ErrorData> {
        self.meet_client(&context).await;
        Ok(resources::read(&self.session, request.uri).await?.into())
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        context: Context,
    ) -> Result<CallToolResponse, ErrorData> {
        let reporter = context.meta.get_progress_token().map(|token| {
            let peer = context.peer.clone();
            move |seconds: u64, message: Option<String>| {
                let mut progress = ProgressNotificationParam::new(token.clone(), seconds as f64);
                progress.message = message;
                let peer = peer.clone();
                async move { drop(peer.notify_progress(progress).await) }.boxed()
            }
        });
        let call = async {
            let entrance = self.entrance.lock().await;
            self.meet_client(&context).await;
            let place = self.places.clone().acquire_owned().await;
            drop(entrance);
            let arguments = request.arguments.unwrap_or_default();
            let result = self
                .session
                .call(&request.name, arguments, reporter.as_ref().map(|r| r as _))
                .await;
            place
                .into_iter()
                .for_each(|place| self.outbox.release(place));
            result
        };
        // Boxed, since each of rmcp's layers would copy this large future. A panic is caught here to
        // say that the outcome is unknown.
        let call = AssertUnwindSafe(Box::pin(call)).catch_unwind();
        match context.ct.run_until_cancelled(call).await {
            Some(Ok(Some(result))) => Ok(convert::result(result).into()),
            Some(Err(_)) => Err(ErrorData::internal_error(PANICKED, None)),
            Some(Ok(None)) => Err(ErrorData::invalid_params(
                format!("Unknown tool: {}", quoted(&request.name)),
                None,
            )),
            None => Err(ErrorData::internal_error("The call was cancelled.", None)),
        }
    }
}

fn client_name(client: &Implementation) -> String {
    let name = format!("{} {}", client.name, client.version);
    name[..name.floor_char_boundary(80)].trim().into()
}
