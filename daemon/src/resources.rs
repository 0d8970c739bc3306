//! A Rebase project's schema sources, as MCP resources. Nothing outside the project can be read.

use std::path::{Component, Path, PathBuf};

use percent_encoding::percent_decode_str;
use serde_json::Value;

use crate::backend::escape;
use crate::projects::read_small;
use crate::results::{Failure, quoted};
use crate::tools::Dialect;

pub const MEDIA_TYPE: &str = "text/typescript";
const SCHEMA: &str = "rebase://schema";

pub struct Resource {
    pub uri: String,
    pub name: String,
}

/// One source file for each collection or, from Rebase 0.31, each table.
struct Family {
    prefix: &'static str,
    noun: &'static str,
    folders: fn(&Path) -> Vec<PathBuf>,
    no_folder: &'static str,
}

const COLLECTIONS: Family = Family {
    prefix: "rebase://collections/",
    noun: "Collection",
    folders: |project| {
        let folders = [
            "app/config/collections",
            "config/collections",
            "collections",
        ];
        folders.map(|folder| project.join(folder)).into()
    },
    no_folder: "Collections directory not found.",
};

const TABLES: Family = Family {
    prefix: "rebase://tables/",
    noun: "Table",
    folders: |project| {
        let roots = [project.to_owned(), project.join("app")];
        roots
            .map(|root| root.join(tables_folder(&root).as_deref().unwrap_or("backend/schema")))
            .into()
    },
    no_folder: "No schema directory found under the project.",
};

/// The family that `dialect` lists, and the other one.
fn families(dialect: Dialect) -> [&'static Family; 2] {
    match dialect {
        Dialect::Documents => [&COLLECTIONS, &TABLES],
        Dialect::Rows => [&TABLES, &COLLECTIONS],
    }
}

pub fn template(dialect: Dialect) -> Resource {
    let [family, _] = families(dialect);
    Resource {
        uri: format!("{}{{name}}", family.prefix),
        name: family.noun.into(),
    }
}

pub fn list(project: &Path, dialect: Dialect) -> Vec<Resource> {
    let [family, other] = families(dialect);
    let folder = family.folder(project).or_else(|| other.folder(project));
    let entries = folder
        .and_then(|folder| folder.read_dir().ok())
        .into_iter()
        .flatten()
        .flatten();
    let mut names: Vec<String> = entries
        .filter(|entry| matches!(inside(project, &entry.path()), Ok(Some(_))))
        .filter_map(|entry| Some(entry.file_name().to_str()?.strip_suffix(".ts")?.to_owned()))
        .filter(|name| name != "index" && !name.ends_with(".d"))
        .collect();
    names.sort();
    let sources = names.into_iter().map(|name| Resource {
        uri: format!("{}{}", family.prefix, escape(&name)),
        name: format!("{}: {name}", family.noun),
    });
    let schema = schema_file(project).is_ok().then(|| Resource {
        uri: SCHEMA.into(),
        name: "Generated Drizzle Schema".into(),
    });
    sources.chain(schema).collect()
}

pub fn read(project: &Path, uri: &str) -> Result<String, Failure> {
    let file = match uri {
        SCHEMA => schema_file(project)?,
        _ => source_file(project, uri)?,
    };
    let bytes = read_small(&file)
        .map_err(|error| Failure::new(format!("{} cannot be read: {error}.", quoted(uri))))?;
    Ok(String::from_utf8_lossy(&bytes.unwrap_or_default()).into_owned())
}

pub fn unknown(uri: &str) -> Failure {
    Failure::new(format!("Unknown resource: {}", quoted(uri)))
}

fn source_file(project: &Path, uri: &str) -> Result<PathBuf, Failure> {
    let orders = [Dialect::Documents, Dialect::Rows].map(families);
    let named = orders
        .into_iter()
        .find_map(|order| Some((order, uri.strip_prefix(order[0].prefix)?)));
    let ([family, other], name) = named.ok_or_else(|| unknown(uri))?;
    let name = percent_decode_str(name).decode_utf8_lossy();
    let relative = PathBuf::from(format!("{}.ts", name.replace('\\', "/")));
    if !relative
        .components()
        .all(|part| matches!(part, Component::Normal(_)))
    {
        return Err(denied());
    }
    // Either spelling finds the file, so a saved prompt survives the project's upgrade.
    let folders: Vec<_> = [family, other]
        .iter()
        .filter_map(|family| family.folder(project))
        .collect();
    for folder in &folders {
        if let Some(file) = inside(project, &folder.join(&relative))? {
            return Ok(file);
        }
    }
    Err(Failure::new(match folders.is_empty() {
        true => family.no_folder.into(),
        false => format!("{} {} not found.", family.noun, quoted(&name)),
    }))
}

fn schema_file(project: &Path) -> Result<PathBuf, Failure> {
    let backend = ["backend", "app/backend"]
        .into_iter()
        .find(|folder| project.join(folder).is_dir());
    let backend = backend.ok_or_else(|| Failure::new("No backend directory found."))?;
    let file = format!("{backend}/src/schema.generated.ts");
    inside(project, &project.join(&file))?.ok_or_else(|| {
        Failure::new(format!("Generated schema not found at {file}."))
            .advise("Run rebase_schema_generate.")
    })
}

/// The TypeScript file that `path` leads to, if there is one. `project` is canonical.
fn inside(project: &Path, path: &Path) -> Result<Option<PathBuf>, Failure> {
    let Ok(real) = dunce::canonicalize(path) else {
        return Ok(None);
    };
    // A link to `.env` stays within the project, and is no source either.
    if !real.starts_with(project) || real.extension() != Some("ts".as_ref()) {
        return Err(denied());
    }
    Ok(real.is_file().then_some(real))
}

fn denied() -> Failure {
    Failure::new("Access denied: path traversal detected.")
}

fn tables_folder(root: &Path) -> Option<String> {
    let manifest: Value =
        crate::projects::parse_json(&read_small(&root.join("rebase.json")).ok()??).ok()?;
    let backend = manifest["apps"]
        .as_object()?
        .values()
        .find(|app| app["type"] == "backend")?;
    backend["tables"].as_str().map(String::from)
}

impl Family {
    fn folder(&self, project: &Path) -> Option<PathBuf> {
        (self.folders)(project)
            .into_iter()
            .find(|folder| folder.is_dir())
    }
}
