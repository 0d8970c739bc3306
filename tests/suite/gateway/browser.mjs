// Connects the official client once for each visit on stdin, signing in by keyboard in Chromium.
import assert from "node:assert/strict";
import { once } from "node:events";
import { createServer } from "node:http";
import { json } from "node:stream/consumers";
import { Client, StreamableHTTPClientTransport, UnauthorizedError } from "@modelcontextprotocol/client";
import { chromium } from "playwright-core";

const job = await json(process.stdin);
const callback = createServer((_, response) => response.end("Connected.")).listen(0, "127.0.0.1");
await once(callback, "listening");
const redirectUrl = `http://127.0.0.1:${callback.address().port}/callback`;
const browser = await chromium.launch({
  executablePath: job.chromium,
  args: ["--disable-gpu", "--disable-quic", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"],
});

/** Returns the query with which the browser came back. */
async function consent(url, visit) {
  const page = await browser.newPage({
    viewport: visit.phone ? { width: 360, height: 740 } : { width: 1280, height: 900 },
    isMobile: Boolean(visit.phone),
    colorScheme: visit.dark ? "dark" : "light",
  });
  page.setDefaultTimeout(50_000);
  const violations = [];
  page.on("console", (message) => /Content Security Policy/.test(message.text()) && violations.push(message.text()));
  const inspect = async (step) => {
    assert.deepEqual(violations, []);
    assert.ok(await page.evaluate(() => document.documentElement.scrollWidth <= innerWidth), "it scrolls sideways");
    if (job.screenshots) await page.screenshot({ path: `${job.screenshots}/${visit.name}-${step}.png`, fullPage: true });
  };
  const tabTo = async (label) => {
    const field = page.getByLabel(label, { exact: true });
    for (let presses = 0; !(await field.evaluate((it) => it === document.activeElement)); presses++) {
      assert.ok(presses < 20, `the keyboard cannot reach ${label}`);
      await page.keyboard.press("Tab");
    }
  };

  await page.goto(url.href);
  await inspect("consent");
  if (visit.tick) {
    await tabTo(visit.tick);
    await page.keyboard.press("Space");
  }
  await tabTo("Email");
  await page.keyboard.type(visit.email);
  await tabTo("Password");
  await page.keyboard.type(`${visit.password}\n`);
  if (visit.code) {
    await page.locator("#answer:focus").waitFor();
    await inspect("code");
    await page.keyboard.type(`${visit.code}\n`);
  }
  await page.waitForURL(`${redirectUrl}?**`);
  return new URL(page.url()).searchParams;
}

async function connect(visit) {
  const saved = {};
  const authProvider = {
    redirectUrl,
    clientMetadata: { client_name: "Writing Assistant", redirect_uris: [redirectUrl], token_endpoint_auth_method: "none" },
    clientInformation: () => saved.client,
    saveClientInformation: (client) => void (saved.client = client),
    tokens: () => saved.tokens,
    saveTokens: (tokens) => void (saved.tokens = tokens),
    codeVerifier: () => saved.verifier,
    saveCodeVerifier: (verifier) => void (saved.verifier = verifier),
    discoveryState: () => saved.discovery,
    saveDiscoveryState: (discovery) => void (saved.discovery = discovery),
    redirectToAuthorization: (url) => void (saved.url = url),
  };
  const newClient = () => new Client({ name: "test", version: "1" }, visit.modern ? { versionNegotiation: { mode: "auto" } } : {});
  const newTransport = () => new StreamableHTTPClientTransport(new URL(job.endpoint), { authProvider });

  const refused = newTransport();
  await assert.rejects(newClient().connect(refused), UnauthorizedError);
  await refused.finishAuth(await consent(saved.url, visit));

  const client = newClient();
  await client.connect(newTransport());
  const tools = (await client.listTools()).tools.map((tool) => tool.name);
  const outcome = { tools, result: await client.callTool(visit.call), revision: client.getNegotiatedProtocolVersion() };
  await client.close();
  return outcome;
}

try {
  const outcomes = [];
  for (const visit of job.visits) outcomes.push(await connect(visit));
  console.log(JSON.stringify(outcomes));
} finally {
  await browser.close();
  callback.close();
}
