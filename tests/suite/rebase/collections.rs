//! Naming and describing collections, by whichever route a release and a credential allow.

use rebase_mcp_tests::rebase::{Collection, RowAccess};
use rebase_mcp_tests::{RebaseStandIn, Session, Value, assert_contains, column, json};

use super::{any_rebase, stand_in};

fn names(session: &mut Session) -> Value {
    let listing = session.call("list_collections", json!({})).json();
    column(&listing["collections"], "name")
}

fn describe_books(session: &mut Session) -> Value {
    session
        .call("describe_collection", json!({"collection": "books"}))
        .json()
}

#[test]
fn collections_are_listed_and_described() {
    let (mut session, _rebase) = any_rebase();
    assert_contains!(names(&mut session), "\"books\"", "\"writers\"");

    let books = describe_books(&mut session);
    assert_eq!(books["name"], "books");
    assert_contains!(books, "title", "isbn", "writerId");

    let missing = session.call("describe_collection", json!({"collection": "boks"}));
    assert_contains!(missing.failed(), "\"boks\"", "list_collections");
}

#[test]
fn a_description_has_the_types_and_required_fields_of_a_new_row() {
    let (mut session, _rebase) = stand_in();
    let books = describe_books(&mut session);
    assert_eq!(books["row"]["properties"]["year"]["type"], "integer");
    assert_eq!(books["create"]["required"], json!(["title"]));
    assert_eq!(books["create"]["properties"].get("id"), None);
}

#[test]
fn a_backend_from_0_31_is_asked_for_its_tables_alone() {
    let (mut session, rebase) = stand_in();
    rebase.configure(|settings| settings.minor_version = 31);

    assert_eq!(names(&mut session), json!(["books", "writers", "notes"]));
    assert_contains!(describe_books(&mut session), "writerId", "deletedAt");
    assert_eq!(rebase.routes(), ["GET /api/schema/tables"; 2]);
}

#[test]
fn a_key_without_the_schema_scope_learns_what_it_can() {
    let rebase = RebaseStandIn::start();
    let key = rebase.api_key(&["data:read:books"], &[]);
    let mut session = Session::isolated(rebase.environment_as(&key));
    assert_eq!(names(&mut session), json!(["books", "writers", "notes"]));

    rebase.configure(|settings| settings.production = true);
    assert_eq!(names(&mut session), json!(["books"]));
    let refused = session.call("describe_collection", json!({"collection": "books"}));
    assert_contains!(refused.failed().advice(), "403", "schema:read");
}

#[test]
fn two_hundred_collections_fit_the_cap_and_can_be_paged() {
    let rebase = RebaseStandIn::start();
    for number in 3..200 {
        let slug = format!("collection_number_{number}");
        rebase.add_collection(Collection::new(&slug, RowAccess::Everyone, vec![]));
    }
    let cap = vec![("REBASE_MCP_MAX_RESULT", "6000".to_owned())];
    let mut session = Session::isolated([rebase.environment(), cap].concat());

    let mut seen = Vec::new();
    while seen.len() < 200 {
        let page = session.call("list_collections", json!({"offset": seen.len()}));
        assert!(page.text().len() <= 6000, "{page}");
        let listed = page.json()["collections"].take();
        seen.extend(
            listed
                .as_array()
                .filter(|rows| !rows.is_empty())
                .unwrap()
                .clone(),
        );
        if seen.len() < 200 {
            assert_contains!(page.advice(), format!("offset {}", seen.len()));
        }
    }
    assert_eq!(
        (seen.len(), &seen[199]["name"]),
        (200, &json!("collection_number_199"))
    );
}
