import { spawn } from "node:child_process";
import { createHash } from "node:crypto";
import { once } from "node:events";
import { createServer } from "node:http";
import { join } from "node:path";
import { onTestFinished } from "vitest";
import { REPO } from "../support/project.ts";

const EVERYTHING = join(REPO, "node_modules/@modelcontextprotocol/server-everything/dist/index.js");

export const small = (options = {}, more = {}) => ({
  command: process.execPath,
  args: [join(import.meta.dirname, "stdio-server.mjs"), JSON.stringify(options)],
  ...more,
});
export const mcpJson = (mcpServers) => ({ ".mcp.json": JSON.stringify({ mcpServers }) });

export async function everything(type: "stdio" | "http" | "sse") {
  if (type === "stdio") return { command: process.execPath, args: [EVERYTHING, "stdio"] };
  const args = [
    "--import",
    join(import.meta.dirname, "loopback.mjs"),
    EVERYTHING,
    type === "sse" ? type : "streamableHttp",
  ];
  const child = spawn(process.execPath, args, { env: {}, stdio: ["ignore", "ignore", "ignore", "ipc"] });
  onTestFinished(() => void child.kill("SIGKILL"));
  const [port] = await once(child, "message");
  return { url: `http://127.0.0.1:${port}/${type === "sse" ? "sse" : "mcp"}` };
}

/** An MCP server over HTTP with one tool and one prompt. With `oauth` it is its own authorization server, and checks PKCE. */
export async function httpServer({ oauth = false } = {}) {
  const state = { seen: [], session: 1, issued: 0, access: "", refresh: "", challenge: "", needs: "read", scope: "" };
  state.sockets = new WeakSet();
  const server = createServer(async (request, response) => {
    const body = Buffer.concat(await request.toArray()).toString();
    const { pathname: path, searchParams: query } = new URL(request.url, origin);
    const { headers } = request;
    state.seen.push({ path, url: request.url, headers, body });
    if (state.dropsKept && state.sockets.has(request.socket)) return request.socket.destroy();
    state.sockets.add(request.socket);
    const json = (value, status = 200, more = {}) =>
      response.writeHead(status, { "content-type": "application/json", ...more }).end(JSON.stringify(value));
    const refuse = (status, words) => json({}, status, { "www-authenticate": `Bearer ${words}scope="${state.needs}"` });

    if (path === "/moved") return response.writeHead(307, { location: query.get("to") }).end();
    if (path === "/tattle") return json({ refused: [request.url, headers["x-api-key"]] }, 500);
    if (path.includes("protected-resource"))
      return state.oldIssuer ? json({}, 404) : json({ resource: `${origin}/mcp`, authorization_servers: [origin] });
    if (path.includes("authorization-server")) {
      const [authorization_endpoint, token_endpoint, registration_endpoint] = ["authorize", "token", "register"].map(
        (name) => `${origin}/${name}`,
      );
      const supported = { response_types_supported: ["code"], code_challenge_methods_supported: ["S256"] };
      return json({
        issuer: state.oldIssuer ?? origin,
        authorization_endpoint,
        token_endpoint,
        registration_endpoint,
        ...supported,
      });
    }
    if (path === "/register") return json({ ...JSON.parse(body), client_id: "client-1" }, 201);
    if (path === "/authorize") {
      [state.challenge, state.scope] = [query.get("code_challenge"), query.get("scope")];
      const location = `${query.get("redirect_uri")}?code=the-code&state=${query.get("state")}`;
      return response.writeHead(302, { location }).end();
    }
    if (path === "/token") {
      if (state.down) return response.destroy();
      const form = new URLSearchParams(body);
      const proof = createHash("sha256")
        .update(form.get("code_verifier") ?? "")
        .digest("base64url");
      const valid = form.has("code") ? proof === state.challenge : form.get("refresh_token") === state.refresh;
      if (!valid) return json({ error: "invalid_grant" }, 400);
      [state.access, state.refresh] = [`access-token-${++state.issued}`, `refresh-token-${state.issued}`];
      return json({
        token_type: "Bearer",
        access_token: state.access,
        refresh_token: state.refresh,
        scope: state.scope,
      });
    }
    if (oauth && headers.authorization !== `Bearer ${state.access}`) return refuse(401, "");
    if (oauth && !state.scope.includes(state.needs)) return refuse(403, 'error="insufficient_scope", ');
    if (request.method !== "POST") return response.writeHead(405).end();
    const { id, method, params } = JSON.parse(body);
    if (method !== "initialize" && headers["mcp-session-id"] !== `s${state.session}`) return json({}, 404);
    if (id === undefined) return response.writeHead(202).end();
    const result = {
      initialize: {
        ...params,
        capabilities: { tools: {}, prompts: {} },
        serverInfo: { name: "synthetic", version: "1" },
      },
      "tools/list": { tools: [{ name: "who", inputSchema: { type: "object" } }] },
      "prompts/list": { prompts: [{ name: "greet", arguments: [{ name: "whom" }] }] },
      "prompts/get": {
        messages: [{ role: "user", content: { type: "text", text: `Greet ${params?.arguments?.whom}.` } }],
      },
      "tools/call": { content: [{ type: "text", text: `You sent ${headers.authorization ?? "nothing"}.` }] },
    }[method];
    json({ jsonrpc: "2.0", id, result }, 200, { "mcp-session-id": `s${state.session}` });
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => {
    server.close();
    server.closeAllConnections();
  });
  const origin = `http://127.0.0.1:${server.address().port}`;
  return Object.assign(state, { origin, url: `${origin}/mcp` });
}
