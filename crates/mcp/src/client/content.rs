//! Turns a server's results into text for a model.

use serde_json::Value;

/// A tool's structured content, or else its blocks. An error's explanation is in its blocks.
pub fn text_of_result(result: &Value) -> String {
    let (structured, blocks) = (&result["structuredContent"], text_of_blocks(&result["content"]));
    let is_explained = result["isError"] == true && !blocks.is_empty();
    if structured.is_null() || is_explained { blocks } else { structured.to_string() }
}

/// The text of one block of content, or of a list of them.
pub fn text_of_blocks(content: &Value) -> String {
    match content["type"].as_str() {
        _ if content.is_array() => joined(content, "\n", text_of_blocks),
        Some("resource") => text_of_item(&content["resource"]),
        Some("resource_link") => format!("[resource: {}]", text(&content["uri"])),
        _ => text_of_item(content),
    }
}

pub fn text_of_resources(result: &Value) -> String {
    joined(&result["contents"], "\n", text_of_item)
}

pub fn text_of_prompt(result: &Value) -> String {
    joined(&result["messages"], "\n\n", |message| text_of_blocks(&message["content"]))
}

/// A line for each prompt: `name(required, optional?): description`.
pub fn menu(prompts: &[Value]) -> String {
    let argument = |it: &Value| {
        format!("{}{}", text(&it["name"]), if it["required"] == true { "" } else { "?" })
    };
    let line = |it: &Value| {
        let arguments = joined(&it["arguments"], ", ", argument);
        format!("{}({arguments}): {}", text(&it["name"]), text(&it["description"]))
    };
    prompts.iter().map(line).collect::<Vec<_>>().join("\n")
}

fn text_of_item(item: &Value) -> String {
    match (item["text"].as_str(), item["data"].as_str().or(item["blob"].as_str())) {
        (Some(text), _) => text.to_owned(),
        (None, Some(base64)) => {
            let bytes = base64.trim_end_matches('=').len() * 3 / 4;
            format!("[{}, {bytes} bytes]", item["mimeType"].as_str().unwrap_or("binary data"))
        }
        (None, None) if item.is_null() => String::new(),
        (None, None) => item.to_string(),
    }
}

fn joined(list: &Value, separator: &str, show: impl Fn(&Value) -> String) -> String {
    list.as_array().into_iter().flatten().map(show).collect::<Vec<_>>().join(separator)
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}
