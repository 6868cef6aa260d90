// An MCP server behind OAuth, built on the official SDK. Its argument is the SDK's folder.
// `whoami` says how its token was granted, and `revoke` makes every token stale.
const sdk = require("node:module").createRequire(`${process.argv[2]}/package.json`);
const part = (name) => sdk(`./dist/cjs/${name}.js`);
const express = sdk("express");

const { DemoInMemoryAuthProvider } = part("examples/server/demoInMemoryOAuthProvider");
const { authenticateClient } = part("server/auth/middleware/clientAuth");
const { requireBearerAuth } = part("server/auth/middleware/bearerAuth");
const { InvalidTokenError } = part("server/auth/errors");
const { mcpAuthRouter, getOAuthProtectedResourceMetadataUrl } = part("server/auth/router");
const { McpServer } = part("server/mcp");
const { StreamableHTTPServerTransport } = part("server/streamableHttp");

function serve(app, origin) {
  const resource = new URL("/mcp", origin);
  const provider = new DemoInMemoryAuthProvider((asked) => asked?.href === resource.href);
  const { clientsStore, tokens } = provider;
  clientsStore.registerClient({ client_id: "robot", client_secret: process.env.TRIALGATE_TEST_TOOLS });

  app.get("/authorize", (request, response, next) =>
    request.query.scope === "admin" ? response.send("<form>Log in</form>") : next());

  // The SDK's router has no client_credentials grant, so that one is added with its parts.
  const isRobot = (request, _, next) =>
    next(request.body.grant_type === "client_credentials" ? undefined : "route");
  const form = express.urlencoded({ extended: false });
  app.post("/token", form, isRobot, authenticateClient({ clientsStore }), (request, response) => {
    if (request.body.resource !== resource.href) {
      return response.status(400).json({ error: "invalid_target" });
    }
    const token = `robot-${crypto.randomUUID()}`;
    const scopes = request.body.scope.split(" ");
    tokens.set(token, { clientId: request.client.client_id, scopes, expiresAt: Date.now() + 6e5 });
    response.json({ access_token: token, token_type: "bearer", expires_in: 600 });
  });
  app.use(mcpAuthRouter({ provider, issuerUrl: origin, resourceServerUrl: resource, scopesSupported: ["notes"] }));

  const verifyAccessToken = (token) =>
    provider.verifyAccessToken(token).catch(() => Promise.reject(new InvalidTokenError("stale")));
  const resourceMetadataUrl = getOAuthProtectedResourceMetadataUrl(resource);
  const guard = requireBearerAuth({ verifier: { verifyAccessToken }, resourceMetadataUrl });
  app.post("/mcp", guard, async (request, response) => {
    const server = new McpServer({ name: "guarded", version: "1" });
    const text = (value, isError) => ({ content: [{ type: "text", text: JSON.stringify(value) }], isError });
    server.registerTool("whoami", {}, ({ authInfo }) => text(authInfo));
    server.registerTool("blurt", {}, ({ authInfo }) => text(`bad: ${authInfo.token}`, true));
    server.registerTool("revoke", {}, () => text(tokens.clear() ?? null));
    const transport = new StreamableHTTPServerTransport({ sessionIdGenerator: undefined });
    await server.connect(transport);
    await transport.handleRequest(request, response);
  });
}

const app = express();
const listener = app.listen(0, "127.0.0.1", () => {
  const { port } = listener.address();
  serve(app, new URL(`http://127.0.0.1:${port}`));
  console.log(`port ${port}`);
});
