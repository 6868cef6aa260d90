//! The client that a model driver calls a server with.

mod content;
mod host;
mod session;
mod tasks;

use std::borrow::Cow;
use std::collections::HashSet;
use std::time::Duration;

use rmcp::ErrorData;
use serde_json::{Value, json};
use trialgate_records::{Fault, FaultKind};

pub(crate) use content::text_of_blocks;
pub use host::{
    Elicitation, ElicitationAction, Host, MAX_SAMPLING_TOKENS, Sampled, Sampler, Sampling,
    SamplingMessage,
};
use session::Session;

use crate::{Server, Tap, rpc};

/// How long a server may take to start and list its tools. `npx` may have to install it first.
const CONNECT_LIMIT: Duration = Duration::from_secs(120);
const MAX_PAGES: usize = 1000;

const LIST_RESOURCES: &str = "list_mcp_resources";
const READ_RESOURCE: &str = "read_mcp_resource";
const GET_PROMPT: &str = "get_mcp_prompt";

/// A tool that a model can be given.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Tool {
    /// What it is called by.
    pub name: String,
    /// Empty if it has none.
    pub description: String,
    /// The JSON Schema of its arguments.
    pub input_schema: Value,
    /// Its whole entry in `tools/list`.
    pub listed: Value,
}

impl Tool {
    fn read(listed: Value) -> Option<Self> {
        Some(Self {
            name: listed["name"].as_str()?.to_owned(),
            description: listed["description"].as_str().unwrap_or_default().to_owned(),
            input_schema: listed.get("inputSchema").cloned().unwrap_or(json!({ "type": "object" })),
            listed,
        })
    }
}

/// How a call ended.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Outcome {
    /// The result, as text for a model.
    Result(String),
    /// The text of a result with `isError`.
    ToolError(String),
    /// A JSON-RPC error.
    ProtocolError {
        /// Its code.
        code: i64,
        /// Its message.
        message: String,
    },
    /// No answer came: the server exited, or could not be reached.
    Lost(Fault),
}

impl Outcome {
    /// Whether it is a result, and not an error.
    pub fn is_ok(&self) -> bool {
        matches!(self, Self::Result(_))
    }

    /// What a model is told.
    pub fn text(&self) -> Cow<'_, str> {
        match self {
            Self::Result(text) | Self::ToolError(text) => text.into(),
            Self::ProtocolError { message, .. } if message.starts_with("MCP error") => {
                message.into()
            }
            Self::ProtocolError { code, message } => format!("MCP error {code}: {message}").into(),
            Self::Lost(fault) => fault.message.as_str().into(),
        }
    }

    fn of(answer: Result<String, ErrorData>) -> Self {
        answer.map_or_else(Self::from, Self::Result)
    }

    /// The fault of a server that could not be made ready.
    fn into_setup_fault(self) -> Fault {
        match self {
            Self::Lost(fault) if fault.kind.is_infra() => fault,
            Self::Lost(fault) => Fault::new(FaultKind::Setup, fault),
            refusal => {
                Fault::new(FaultKind::Setup, format!("the MCP server refused: {}", refusal.text()))
            }
        }
    }
}

impl From<ErrorData> for Outcome {
    fn from(error: ErrorData) -> Self {
        match error.data.as_ref().and_then(rpc::fault_in) {
            Some(fault) => Self::Lost(fault),
            None => {
                Self::ProtocolError { code: error.code.0.into(), message: error.message.into() }
            }
        }
    }
}

/// A connection to one server. Dropping it kills the server, and all that the server started.
pub struct Client {
    session: Session,
    tools: Vec<Tool>,
    /// Tools of ours, which stand for the server's resources and prompts.
    stand_ins: Vec<Tool>,
}

impl Client {
    /// Starts or reaches `server`, agrees on a version, and lists its tools.
    ///
    /// # Errors
    ///
    /// If any of that fails or takes two minutes. The fault is always one of infrastructure.
    pub async fn connect(server: &Server, tap: Option<Tap>, host: Host) -> Result<Self, Fault> {
        let connect = async {
            let session = Session::open(server, tap.as_ref(), host).await?;
            let mut client = Self { session, tools: Vec::new(), stand_ins: Vec::new() };
            match client.list_tools().await {
                Ok(()) => Ok(client),
                Err(error) => Err(client.session.scrub(Outcome::from(error).into_setup_fault())),
            }
        };
        tokio::time::timeout(CONNECT_LIMIT, connect).await.unwrap_or_else(|_| {
            let why = format!("the MCP server did not list its tools within {CONNECT_LIMIT:?}");
            Err(Fault::new(FaultKind::Setup, why))
        })
    }

    /// The version of the protocol in use, such as `2025-11-25`.
    pub fn version(&self) -> &str {
        self.session.server.protocol_version.as_str()
    }

    /// What the server wants a model to be told.
    pub fn instructions(&self) -> Option<&str> {
        self.session.server.instructions.as_deref()
    }

    /// The server's tools when it was connected to, as the tap rewrote them.
    pub fn tools(&self) -> &[Tool] {
        &self.tools
    }

    /// The server's tools, and those that reach its resources and prompts if it has any.
    pub fn model_tools(&self) -> Vec<Tool> {
        self.tools.iter().chain(&self.stand_ins).cloned().collect()
    }

    /// Calls one of [`model_tools`](Self::model_tools). It has no time limit: drop it to cancel.
    pub async fn call(&self, name: &str, arguments: Value) -> Outcome {
        match self.stand_ins.iter().any(|tool| tool.name == name).then_some(name) {
            Some(LIST_RESOURCES) => Outcome::of(self.list_resources().await),
            Some(READ_RESOURCE) => {
                let read = self.session.ask("resources/read", json!({ "uri": arguments["uri"] }));
                Outcome::of(read.await.map(|result| content::text_of_resources(&result)))
            }
            Some(GET_PROMPT) => {
                let name = arguments["name"].as_str().unwrap_or_default();
                self.prompt(name, arguments["arguments"].clone()).await
            }
            _ => self.call_tool(name, arguments).await,
        }
    }

    /// The text of a prompt's messages.
    pub async fn prompt(&self, name: &str, arguments: Value) -> Outcome {
        let prompt = self.session.ask("prompts/get", named(name, arguments)).await;
        Outcome::of(prompt.map(|result| content::text_of_prompt(&result)))
    }

    /// Stops the server in order, and completes the tap's log.
    ///
    /// # Errors
    ///
    /// If a call met an outage, or the log could not be written.
    pub async fn close(self) -> Result<(), Fault> {
        self.session.close().await
    }

    async fn call_tool(&self, name: &str, arguments: Value) -> Outcome {
        let tool = self.tools.iter().find(|tool| tool.name == name);
        match tasks::call(&self.session, tool, named(name, arguments)).await {
            Ok(result) if result["isError"] == true => {
                Outcome::ToolError(content::text_of_result(&result))
            }
            answer => Outcome::of(answer.map(|result| content::text_of_result(&result))),
        }
    }

    async fn list_tools(&mut self) -> Result<(), ErrorData> {
        let offers = &self.session.server.capabilities;
        let listed = match self.list("tools/list", "tools").await {
            // Some servers have tools and do not say so; so all are asked.
            Err(_) if offers.tools.is_none() => Vec::new(),
            listed => listed?,
        };
        self.tools = listed.into_iter().filter_map(Tool::read).collect();
        let mut stand_ins = Vec::new();
        if offers.resources.is_some() {
            let uri = json!({ "uri": { "type": "string" } });
            stand_ins.push(stand_in(
                LIST_RESOURCES,
                "Lists the server's resources.",
                json!({}),
                &[],
            ));
            stand_ins.push(stand_in(READ_RESOURCE, "Reads a resource by its URI.", uri, &["uri"]));
        }
        if offers.prompts.is_some() {
            let prompts = self.list("prompts/list", "prompts").await.unwrap_or_default();
            let about = format!("Gets one of these prompts:\n{}", content::menu(&prompts));
            let fields = json!({ "name": { "type": "string" }, "arguments": { "type": "object" } });
            stand_ins
                .extend(prompts.first().map(|_| stand_in(GET_PROMPT, &about, fields, &["name"])));
        }
        stand_ins.retain(|ours| self.tools.iter().all(|tool| tool.name != ours.name));
        self.stand_ins = stand_ins;
        Ok(())
    }

    async fn list_resources(&self) -> Result<String, ErrorData> {
        let resources = self.list("resources/list", "resources").await?;
        // Many servers with resources do not know this method.
        let templates = self.list("resources/templates/list", "resourceTemplates").await;
        let templates = templates.unwrap_or_default();
        Ok(json!({ "resources": resources, "resourceTemplates": templates }).to_string())
    }

    /// The `key` of every page of a list.
    async fn list(&self, method: &str, key: &str) -> Result<Vec<Value>, ErrorData> {
        let (mut items, mut params, mut cursors) = (Vec::new(), json!({}), HashSet::new());
        loop {
            let mut page = self.session.ask(method, params).await?;
            if let Some(Value::Array(more)) = page.get_mut(key) {
                items.append(more);
            }
            let Some(cursor) = page["nextCursor"].as_str() else { return Ok(items) };
            if !cursors.insert(cursor.to_owned()) || cursors.len() == MAX_PAGES {
                let why = format!("{method} repeats a cursor, or has over {MAX_PAGES} pages");
                return Err(ErrorData::internal_error(why, None));
            }
            params = json!({ "cursor": cursor });
        }
    }
}

fn named(name: &str, arguments: Value) -> Value {
    json!({ "name": name, "arguments": if arguments.is_null() { json!({}) } else { arguments } })
}

fn stand_in(name: &str, description: &str, properties: Value, required: &[&str]) -> Tool {
    let input_schema = json!({ "type": "object", "properties": properties, "required": required });
    let listed = json!({ "name": name, "description": description, "inputSchema": input_schema });
    Tool { name: name.into(), description: description.into(), input_schema, listed }
}
