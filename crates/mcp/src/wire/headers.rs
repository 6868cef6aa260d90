//! The headers by which a stateless request is routed without reading its body.

use base64::prelude::{BASE64_STANDARD, Engine};
use reqwest::header::{HeaderMap, HeaderName, HeaderValue};
use rmcp::transport::common::http_header::{
    BASE64_HEADER_PREFIX, BASE64_HEADER_SUFFIX, HEADER_MCP_METHOD, HEADER_MCP_NAME,
    HEADER_MCP_PARAM_PREFIX, HEADER_MCP_PROTOCOL_VERSION,
};
use serde_json::Value;
use trialgate_records::text_of;

use crate::rpc;

/// Adds a header, unless it cannot be sent; the server then says what it misses.
pub fn put(headers: &mut HeaderMap, name: &str, value: &str) {
    if let (Ok(name), Ok(value)) = (HeaderName::try_from(name), HeaderValue::try_from(value)) {
        let _ = headers.try_insert(name, value);
    }
}

/// The headers of a request that carries its own protocol version. `schema` is its tool's.
pub fn of_stateless(request: &Value, schema: Option<&Value>) -> Option<HeaderMap> {
    let (method, params) = (rpc::method(request)?, &request["params"]);
    let version = params["_meta"]["io.modelcontextprotocol/protocolVersion"].as_str()?;
    let mut headers = HeaderMap::new();
    put(&mut headers, HEADER_MCP_PROTOCOL_VERSION, version);
    put(&mut headers, HEADER_MCP_METHOD, method);
    if let Some(name) = ["name", "uri", "taskId"].iter().find_map(|key| params[key].as_str()) {
        put(&mut headers, HEADER_MCP_NAME, &encoded(name));
    }
    if let Some(schema) = schema.filter(|_| method == "tools/call") {
        put_parameters(&mut headers, schema, &params["arguments"]);
    }
    Some(headers)
}

fn put_parameters(headers: &mut HeaderMap, schema: &Value, arguments: &Value) {
    for (name, property) in schema["properties"].as_object().into_iter().flatten() {
        match (&arguments[name], property["x-mcp-header"].as_str()) {
            (nested @ Value::Object(_), _) => put_parameters(headers, property, nested),
            (Value::Null | Value::Array(_), _) | (_, None) => {}
            (value, Some(header)) => {
                put(
                    headers,
                    &format!("{HEADER_MCP_PARAM_PREFIX}{header}"),
                    &encoded(&text_of(value)),
                );
            }
        }
    }
}

fn encoded(value: &str) -> String {
    let survives = value.trim() == value
        && value.bytes().all(|byte| matches!(byte, b' '..=b'~'))
        && !value.starts_with(BASE64_HEADER_PREFIX);
    if survives {
        return value.to_owned();
    }
    format!("{BASE64_HEADER_PREFIX}{}{BASE64_HEADER_SUFFIX}", BASE64_STANDARD.encode(value))
}
