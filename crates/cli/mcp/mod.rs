//! `trialgate mcp`, and the relay by which an agent in a trial reaches its tapped server.

mod tools;

use std::path::PathBuf;

use rmcp::model::{
    CallToolRequestParams, CallToolResponse, CallToolResult, ContentBlock, Implementation,
    ListToolsResult, PaginatedRequestParams, ServerCapabilities, ServerConfig,
};
use rmcp::service::{RequestContext, ServerInitializeError};
use rmcp::{ErrorData, RoleServer, ServerHandler, ServiceExt};
use serde_json::{Map, Value};
use trialgate::mcp::{RELAY_COMMAND, relay};
use trialgate::{Error, Reason, Result};
use trialgate_exec::Program;

use crate::context::{Exit, error_document};
use crate::exp::execute::runtime;
use tools::{TOOLS, Tool};

const INSTRUCTIONS: &str = "\
trialgate stores experiments, captured agent sessions and scores. To learn whether a change \
helped, call exp_compare and report its verdict, interval and caveats: a difference between two \
pass rates is no evidence alone.";

#[derive(clap::Subcommand)]
#[command(defer = true)]
pub enum Command {
    /// Serve experiments, sessions and scores to an agent, as an MCP server on stdio
    Mcp,
    #[command(name = RELAY_COMMAND, hide = true)]
    Relay { ticket: PathBuf },
}

impl Command {
    pub fn run(self) -> Result<Exit> {
        match self {
            Self::Mcp => serve(),
            Self::Relay { ticket } => relay(&ticket),
        }
        .map(|()| Exit::Done)
    }
}

fn serve() -> Result<()> {
    let failed = |cause: &dyn std::fmt::Display| Error::new(Reason::Io, cause).at("the MCP server");
    let program = std::env::current_exe().map_err(|it| failed(&it))?.display().to_string();
    let runtime = runtime()?;
    let served = runtime.block_on(async {
        match (Engine { program }).serve(rmcp::transport::stdio()).await {
            Ok(service) => service.waiting().await.map(drop).map_err(|it| failed(&it)),
            Err(ServerInitializeError::ConnectionClosed(_)) => Ok(()),
            Err(error) => {
                Err(failed(&error).help("start it from an MCP client, as a stdio server"))
            }
        }
    });
    // A read of stdin cannot be cancelled, so waiting for it could last for ever.
    runtime.shutdown_timeout(std::time::Duration::from_millis(100));
    served
}

/// Runs each tool as a command of this program, so that the two cannot come to differ.
struct Engine {
    program: String,
}

impl Engine {
    async fn call(&self, tool: &Tool, arguments: &Map<String, Value>) -> Result<CallToolResult> {
        let program =
            Program::Direct { program: self.program.clone(), args: tool.argv(arguments)? };
        let finished = trialgate_exec::Command::new(program).run(b"").await;
        let finished = finished.map_err(|fault| Error::new(Reason::Io, fault))?;
        // A gate that holds exits 1, and its document is still the answer.
        if let Ok(document) = serde_json::from_str(&finished.stdout) {
            return Ok(CallToolResult::structured(document));
        }
        match (serde_json::from_str::<Value>(&finished.stderr), finished.fault()) {
            (Err(_), Some(crash)) => Err(Error::new(Reason::Io, crash)),
            _ => Ok(CallToolResult::error(vec![ContentBlock::text(finished.stderr.trim())])),
        }
    }
}

impl ServerHandler for Engine {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(ServerCapabilities::builder().enable_tools().build())
            .with_server_info(Implementation::new("trialgate", env!("CARGO_PKG_VERSION")))
            .with_instructions(INSTRUCTIONS)
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        Ok(ListToolsResult::with_all_items(TOOLS.iter().map(Tool::listed).collect()))
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let tool = TOOLS.iter().find(|tool| tool.name == request.name).ok_or_else(|| {
            let error = Error::unknown("tool", &request.name, TOOLS.iter().map(|tool| tool.name));
            ErrorData::invalid_params(error.to_string(), None)
        })?;
        let arguments = request.arguments.unwrap_or_default();
        let result = context.ct.run_until_cancelled(self.call(tool, &arguments)).await;
        let result = result.ok_or_else(|| ErrorData::internal_error("cancelled", None))?;
        Ok(CallToolResponse::Complete(result.unwrap_or_else(|error| {
            CallToolResult::error(vec![ContentBlock::text(error_document(&error).to_string())])
        })))
    }
}
