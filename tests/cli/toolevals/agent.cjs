// An agent on the official SDK. It makes the call on each line of its stdin: `> TOOL JSON`.
const { readFileSync } = require("node:fs");

const sdk = `${process.argv[2]}/dist/cjs/client`;
const { Client } = require(`${sdk}/index.js`);
const { StdioClientTransport } = require(`${sdk}/stdio.js`);

async function main() {
  const { command, args } = JSON.parse(readFileSync(process.env.TRIALGATE_MCP_CONFIG)).mcpServers.notes;
  const client = new Client({ name: "agent", version: "1" });
  await client.connect(new StdioClientTransport({ command, args }));
  await client.listTools();
  for (const line of readFileSync(0, "utf8").split("\n")) {
    const [, name, json] = line.match(/^> (\S+) (.*)$/);
    const result = await client.callTool({ name, arguments: JSON.parse(json) });
    console.log(result.content[0].text);
  }
  await client.close();
}

main();
