// A stateless HTTP server that makes the gateway's two backend requests: check the key, then read.
import { createServer } from "node:http";
import { Server } from "sdk-current/server/index.js";
import { StreamableHTTPServerTransport } from "sdk-current/server/streamableHttp.js";
import { CallToolRequestSchema } from "sdk-current/types.js";
import { AjvJsonSchemaValidator } from "sdk-current/validation/ajv";

const [upstream, port] = process.argv.slice(2);
// By default the SDK builds a validator for every server, and so for every request.
const options = { capabilities: { tools: {} }, jsonSchemaValidator: new AjvJsonSchemaValidator() };

createServer(async (request, response) => {
  const headers = { Authorization: request.headers.authorization };
  const account = await fetch(`${upstream}/api/auth/scopes`, { headers });
  await account.json();
  if (!account.ok) return response.writeHead(401).end();

  const server = new Server({ name: "baseline", version: "1" }, options);
  server.setRequestHandler(CallToolRequestSchema, async ({ params }) => {
    const { collection, limit } = params.arguments;
    const page = await (await fetch(`${upstream}/api/data/${collection}?limit=${limit}`, { headers })).json();
    return { content: [{ type: "text", text: JSON.stringify(page) }], structuredContent: page };
  });
  const transport = new StreamableHTTPServerTransport({ enableJsonResponse: true });
  response.on("close", () => server.close());
  await server.connect(transport);
  await transport.handleRequest(request, response);
}).listen(Number(port), "127.0.0.1");
