//! A collection's columns, rules and rows.

use serde_json::Value;

use super::access::Caller;
use super::error::ApiError;
use super::router::State;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum ColumnType {
    Text,
    Integer,
    Number,
    Boolean,
    Date,
    TextList,
    Json,
}

impl ColumnType {
    pub(super) fn accepts(self, value: &Value) -> bool {
        match self {
            ColumnType::Text | ColumnType::Date => value.is_string(),
            ColumnType::Integer => value.is_i64(),
            ColumnType::Number => value.is_number(),
            ColumnType::Boolean => value.is_boolean(),
            ColumnType::TextList => {
                (value.as_array()).is_some_and(|list| list.iter().all(Value::is_string))
            }
            ColumnType::Json => true,
        }
    }
}

#[derive(Clone, Debug)]
pub struct Column {
    pub name: String,
    pub kind: ColumnType,
    pub required: bool,
    pub unique: bool,
    /// The name that `include` takes, and the collection whose `id` this column holds.
    pub relation: Option<(String, String)>,
}

impl Column {
    pub fn new(name: &str, kind: ColumnType) -> Column {
        Column {
            name: name.into(),
            kind,
            required: false,
            unique: false,
            relation: None,
        }
    }

    pub fn required(mut self) -> Column {
        self.required = true;
        self
    }

    pub fn unique(mut self) -> Column {
        self.unique = true;
        self
    }

    pub fn relation(mut self, name: &str, target: &str) -> Column {
        self.relation = Some((name.into(), target.into()));
        self
    }
}

/// Whose rows a caller reaches. The role `admin` reaches them all.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum RowAccess {
    AdminOnly,
    Everyone,
    /// Those whose `ownerId` is the caller's uid. A new row gets it by default.
    Owner,
}

#[derive(Clone, Debug)]
pub struct Collection {
    pub slug: String,
    /// The first is always `id`.
    pub columns: Vec<Column>,
    pub access: RowAccess,
    pub(super) rows: Vec<Value>,
    pub(super) last_id: i64,
}

/// A collection that has this column keeps its deleted rows in a trash.
pub const DELETED_AT: &str = "deletedAt";
pub const OWNER_ID: &str = "ownerId";

impl Collection {
    /// A collection with an integer `id`, followed by these columns.
    pub fn new(slug: &str, access: RowAccess, columns: Vec<Column>) -> Collection {
        let id = Column::new("id", ColumnType::Integer).unique();
        Collection {
            slug: slug.into(),
            columns: [vec![id], columns].concat(),
            access,
            rows: Vec::new(),
            last_id: 0,
        }
    }

    /// `books` (with a trash, open to every caller), `writers` (admins only) and `notes` (by owner).
    pub fn samples() -> Vec<Collection> {
        use ColumnType::{Boolean, Date, Integer, Json, Number, Text, TextList};
        let books = vec![
            Column::new("title", Text).required(),
            Column::new("genre", Text),
            Column::new("year", Integer),
            Column::new("price", Number),
            Column::new("signed", Boolean),
            Column::new("isbn", Text).unique(),
            Column::new("tags", TextList),
            Column::new("details", Json),
            // Named like a key of the list route, so a filter on it has to travel inside `where`.
            Column::new("page", Integer),
            Column::new("writerId", Integer).relation("writer", "writers"),
            Column::new(DELETED_AT, Date),
        ];
        let writers = vec![Column::new("name", Text).required()];
        let notes = vec![Column::new("text", Text), Column::new(OWNER_ID, Text)];
        vec![
            Collection::new("books", RowAccess::Everyone, books),
            Collection::new("writers", RowAccess::AdminOnly, writers),
            Collection::new("notes", RowAccess::Owner, notes),
        ]
    }

    pub(super) fn column(&self, name: &str) -> Option<&Column> {
        self.columns.iter().find(|column| column.name == name)
    }

    /// Each relation's name, its target and the column that holds the key.
    pub(super) fn relations(&self) -> impl Iterator<Item = (&str, &str, &str)> {
        self.columns.iter().filter_map(|column| {
            let (name, target) = column.relation.as_ref()?;
            Some((name.as_str(), target.as_str(), column.name.as_str()))
        })
    }

    pub(super) fn has_trash(&self) -> bool {
        self.column(DELETED_AT).is_some()
    }

    pub(super) fn admits(&self, caller: &Caller, row: &Value) -> bool {
        caller.is_admin()
            || match self.access {
                RowAccess::AdminOnly => false,
                RowAccess::Everyone => true,
                RowAccess::Owner => row[OWNER_ID] == *caller.uid,
            }
    }
}

pub fn is_trashed(row: &Value) -> bool {
    !row[DELETED_AT].is_null()
}

impl State {
    pub fn collection(&self, slug: &str) -> Result<&Collection, ApiError> {
        let found = self.collections.iter().find(|found| found.slug == slug);
        found.ok_or_else(|| ApiError::not_found("collection"))
    }

    pub fn collection_mut(&mut self, slug: &str) -> Result<&mut Collection, ApiError> {
        let found = self.collections.iter_mut().find(|found| found.slug == slug);
        found.ok_or_else(|| ApiError::not_found("collection"))
    }
}
