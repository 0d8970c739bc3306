//! The active project's resources, in MCP's terms.

use std::path::PathBuf;

use rmcp::ErrorData;
use rmcp::model::{
    CacheScope, ListResourceTemplatesResult, ListResourcesResult, ReadResourceResult, Resource,
    ResourceContents, ResourceTemplate,
};

use crate::backend::Kind;
use crate::blocking;
use crate::resources::{self, MEDIA_TYPE};
use crate::session::Session;

fn directory(session: &Session) -> Option<PathBuf> {
    let project = session.project(None).ok()?;
    project
        .directory()
        .filter(|_| project.kind == Kind::Rebase)
        .map(PathBuf::from)
}

pub async fn list(session: &Session) -> ListResourcesResult {
    let dialect = session.catalog().dialect;
    let found = match directory(session) {
        Some(directory) => blocking(move || resources::list(&directory, dialect)).await,
        None => Vec::new(),
    };
    let listed = found
        .into_iter()
        .map(|found| Resource::new(found.uri, found.name).with_mime_type(MEDIA_TYPE));
    let mut result = ListResourcesResult::with_all_items(listed.collect());
    result.cache_scope = Some(CacheScope::Private);
    result
}

pub fn templates(session: &Session) -> ListResourceTemplatesResult {
    let template = directory(session).map(|_| resources::template(session.catalog().dialect));
    let template = template
        .map(|found| ResourceTemplate::new(found.uri, found.name).with_mime_type(MEDIA_TYPE));
    let mut result = ListResourceTemplatesResult::with_all_items(Vec::from_iter(template));
    result.cache_scope = Some(CacheScope::Private);
    result
}

pub async fn read(session: &Session, uri: String) -> Result<ReadResourceResult, ErrorData> {
    let directory = directory(session);
    let contents = blocking(move || {
        let text = resources::read(&directory.ok_or_else(|| resources::unknown(&uri))?, &uri);
        text.map(|text| ResourceContents::text(text, uri).with_mime_type(MEDIA_TYPE))
    });
    let contents = contents.await;
    let contents =
        contents.map_err(|failure| ErrorData::resource_not_found(failure.to_string(), None))?;
    let mut result = ReadResourceResult::new(vec![contents]);
    result.cache_scope = Some(CacheScope::Private);
    Ok(result)
}
