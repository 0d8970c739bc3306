// The lightest Node server of upstream's shape: one tool, one REST call, no checks.
import { Server } from "sdk-1.7/server/index.js";
import { StdioServerTransport } from "sdk-1.7/server/stdio.js";
import { CallToolRequestSchema, ListToolsRequestSchema } from "sdk-1.7/types.js";

const { POCKETBASE_URL: url, POCKETBASE_TOKEN: token } = process.env;
const server = new Server({ name: "baseline", version: "1" }, { capabilities: { tools: {} } });
const properties = { collection: { type: "string" }, perPage: { type: "integer" } };

server.setRequestHandler(ListToolsRequestSchema, async () => ({
  tools: [{ name: "pb_list_records", inputSchema: { type: "object", properties } }],
}));
server.setRequestHandler(CallToolRequestSchema, async ({ params }) => {
  const { collection, perPage } = params.arguments;
  const response = await fetch(`${url}/api/collections/${collection}/records?perPage=${perPage}`, {
    headers: { Authorization: `Bearer ${token}` },
  });
  return { content: [{ type: "text", text: JSON.stringify(await response.json()) }] };
});
await server.connect(new StdioServerTransport());
