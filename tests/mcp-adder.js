// An MCP server over stdio with one tool, `add`, which also adds the variable BONUS.
const schema = { type: "object", properties: { a: { type: "number" }, b: { type: "number" } } };
const methods = {
  initialize: ({ protocolVersion }) => ({
    protocolVersion,
    capabilities: { tools: {} },
    serverInfo: { name: "adder", version: "1" },
  }),
  "tools/list": () => ({ tools: [{ name: "add", description: "Adds", inputSchema: schema }] }),
  "tools/call": ({ arguments: { a, b } }) => ({
    content: [{ type: "text", text: `sum=${a + b + Number(process.env.BONUS)}` }],
  }),
};
require("readline").createInterface({ input: process.stdin }).on("line", (line) => {
  const { id, method, params } = JSON.parse(line);
  if (id === undefined) return;
  const answer = methods[method]
    ? { result: methods[method](params) }
    : { error: { code: -32601, message: "unknown method" } };
  console.log(JSON.stringify({ jsonrpc: "2.0", id, ...answer }));
});
