//! Measures how well agents use a CLI or an MCP server.
