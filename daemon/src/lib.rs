//! Safe MCP tools over Rebase and PocketBase backends.
