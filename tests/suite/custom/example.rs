//! The example in `docs/example`, as it is shipped.

use rebase_mcp_tests::programs::{node, node_modules, repository};
use rebase_mcp_tests::{PocketBase, Run, Sandbox, assert_contains, json, write_file};

#[test]
fn the_example_publishes_a_post_and_passes_the_type_check() {
    let example = repository().join("docs/example");
    let hook = std::fs::read_to_string(example.join("pb_hooks/blog.pb.js")).unwrap();
    let (pocketbase, sandbox) = (PocketBase::with_hooks(&hook), Sandbox::new());
    let mut session = sandbox
        .launch()
        .dir(example)
        .envs(pocketbase.environment())
        .session();
    assert_eq!(
        session.tool_names()[..2],
        ["blog_publish_post", "blog_search_posts"]
    );
    let fields = json!([{"name": "title", "type": "text"}, {"name": "published", "type": "date"}]);
    session
        .call(
            "pb_create_collection",
            json!({"data": {"name": "posts", "fields": fields}}),
        )
        .ok();
    let post = pocketbase.create_record("posts", json!({"title": "The sea's salt"}));

    let published = session
        .call("blog_publish_post", json!({"id": post["id"]}))
        .json();
    let date = &pocketbase.records("posts")[0]["published"];
    assert_ne!(date, "");
    assert_eq!(published, json!({"id": post["id"], "published": date}));
    assert_contains!(
        session
            .call("blog_publish_post", json!({"id": post["id"]}))
            .failed(),
        "already published"
    );
    let found = session
        .call("blog_search_posts", json!({"text": "sea's"}))
        .json();
    assert_eq!(
        found,
        json!({"total": 1, "posts": [{"id": post["id"], "title": post["title"], "published": date}]})
    );

    // PocketBase has written the types of its hooks beside its data.
    let options = json!({"allowJs": true, "checkJs": true, "strict": true, "noEmit": true, "skipLibCheck": true, "types": [], "lib": ["es2020"]});
    let project = json!({"compilerOptions": options, "files": ["pb_hooks/main.pb.js"]});
    write_file(
        pocketbase.directory().join("tsconfig.json"),
        project.to_string(),
    );
    let mut check = sandbox.launch().dir(pocketbase.directory()).command(node());
    Run::of(check.arg(node_modules().join("typescript/bin/tsc")), b"").ok();
}
