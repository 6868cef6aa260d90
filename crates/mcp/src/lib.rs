//! An MCP client for trials, and the tap that records a server's calls.
