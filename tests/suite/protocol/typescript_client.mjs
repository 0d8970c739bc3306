// Drives the shim with the official TypeScript client, and prints what it saw as JSON.
// Arguments: the installed node_modules, the shim, and `legacy`, `auto` or a revision to insist on.
import { createRequire } from "node:module";

const [modules, command, mode] = process.argv.slice(2);
const require = createRequire(`${modules}/`);
const { Client } = require("@modelcontextprotocol/client");
const { StdioClientTransport } = require("@modelcontextprotocol/client/stdio");

const client = new Client(
  { name: "typescript-client", version: "1.0.0" },
  { versionNegotiation: { mode: /^\d/.test(mode) ? { pin: mode } : mode } },
);
await client.connect(new StdioClientTransport({ command, env: process.env }));

const call = (name, more) => client.callTool({ name, arguments: { collection: "posts", ...more } });
console.log(
  JSON.stringify({
    revision: client.getNegotiatedProtocolVersion(),
    tools: (await client.listTools()).tools,
    created: await call("pb_create_record", { data: { title: mode } }),
    listed: await call("pb_list_records", { filter: `title='${mode}'` }),
    missing: await call("pb_get_record", { id: "nothing" }),
  }),
);
await client.close();
