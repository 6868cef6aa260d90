// Lists a stdio server's tools and calls one, with the official SDK's client, and prints both.
// Arguments: the SDK's folder, the tool, its arguments as JSON, and then the server's command.
const [folder, name, input, command, ...args] = process.argv.slice(2);
const { Client } = require(`${folder}/dist/cjs/client/index.js`);
const { StdioClientTransport } = require(`${folder}/dist/cjs/client/stdio.js`);

(async () => {
  const client = new Client({ name: "test", version: "1" });
  await client.connect(new StdioClientTransport({ command, args, env: process.env }));
  const { tools } = await client.listTools();
  const result = await client.callTool({ name, arguments: JSON.parse(input) });
  console.log(JSON.stringify({ tools: tools.map((tool) => tool.name), document: result.structuredContent }));
  await client.close();
})();
