//! Each backend's way of paging, so that a page stays true of itself after rows are cut from it.

use std::borrow::Cow;

use indexmap::IndexMap;
use serde_json::{Map, Value};

/// An object's members, each as JSON text.
pub type Members<'a> = IndexMap<String, Cow<'a, str>>;

#[derive(Clone, Copy, Debug, Default)]
pub enum Paging {
    /// One value, or a bare list of rows.
    #[default]
    Single,
    /// Rows under this key, with no paging fields.
    Rows(&'static str),
    /// `{data, meta: {limit, offset, hasMore, nextCursor}}`
    RebaseRows,
    /// Rows under this key, beside `limit` and `offset`.
    Offset(&'static str),
    /// `{items, prefixes, nextPageToken}`, where files and folders share one page.
    RebaseStorage,
    /// `{items, page, perPage, totalItems, totalPages}`
    PocketBase,
}

impl Paging {
    pub(super) fn rows_key(self, page: &Members) -> Option<&'static str> {
        let length = |key| page.get(key).map(|list| list.len());
        match self {
            Self::Single => None,
            Self::Rows(key) | Self::Offset(key) => Some(key),
            Self::RebaseRows => Some("data"),
            Self::RebaseStorage if length("prefixes") > length("items") => Some("prefixes"),
            Self::RebaseStorage | Self::PocketBase => Some("items"),
        }
    }

    /// Mends `page` for at most `fitting` rows. Returns how many to keep and how to get the rest.
    pub(super) fn mend(self, page: &mut Members, fitting: usize) -> (usize, String) {
        let number =
            |page: &Members, key| page.get(key).and_then(|text| text.parse::<usize>().ok());
        let set = |page: &mut Members, key: &str, value: Value| {
            page.insert(key.into(), value.to_string().into());
        };
        let go_on = |offset: usize| {
            let next = offset.saturating_add(fitting);
            format!("Call again with offset {next} for the rest.")
        };
        let next_step = match self {
            Self::Single | Self::Rows(_) => "Narrow the request to see the rest.".into(),
            Self::RebaseRows => {
                let meta = page
                    .get("meta")
                    .and_then(|meta| serde_json::from_str(meta).ok());
                let mut meta: Map<String, Value> = meta.unwrap_or_default();
                let offset = meta.get("offset").and_then(Value::as_u64).unwrap_or(0);
                meta.insert("limit".into(), fitting.into());
                meta.insert("hasMore".into(), true.into());
                meta.shift_remove("nextCursor");
                set(page, "meta", meta.into());
                go_on(offset as usize)
            }
            Self::Offset(_) => {
                set(page, "limit", fitting.into());
                go_on(number(page, "offset").unwrap_or(0))
            }
            Self::RebaseStorage => {
                page.shift_remove("nextPageToken");
                format!("Repeat the call with maxResults {fitting} to get a token for the rest.")
            }
            Self::PocketBase => {
                // There is no offset, so the rows that we keep must be a whole page of some size.
                let pages_before = number(page, "page").unwrap_or(1).saturating_sub(1);
                let start = pages_before.saturating_mul(number(page, "perPage").unwrap_or(0));
                let size = (1..=fitting).rfind(|size| start % size == 0).unwrap_or(1);
                let current = (start / size).saturating_add(1);
                set(page, "page", current.into());
                set(page, "perPage", size.into());
                if let Some(total) = number(page, "totalItems") {
                    set(page, "totalPages", total.div_ceil(size).into());
                }
                let next = current.saturating_add(1);
                return (
                    size,
                    format!("Call again with page {next} and perPage {size} for the rest."),
                );
            }
        };
        (fitting, next_step)
    }
}
