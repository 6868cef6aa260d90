//! The tools that a server has listed, for telling a bad call from a failed one.

use std::cell::OnceCell;
use std::collections::HashMap;

use jsonschema::Validator;
use serde_json::Value;

const MAX_VIOLATIONS: usize = 8;

#[derive(Default)]
pub struct Catalog {
    schemas: HashMap<String, Schema>,
    /// Whether the last page has been seen.
    is_complete: bool,
}

struct Schema {
    source: Value,
    /// `None` for a schema that is itself wrong, which is no fault of the caller.
    validator: OnceCell<Option<Validator>>,
}

impl Catalog {
    /// Takes in one page of `tools/list`.
    pub fn add(&mut self, page: &Value) {
        for tool in page["tools"].as_array().into_iter().flatten() {
            if let Some(name) = tool["name"].as_str() {
                let source = tool["inputSchema"].clone();
                self.schemas.insert(name.to_owned(), Schema { source, validator: OnceCell::new() });
            }
        }
        self.is_complete |= page["nextCursor"].is_null();
    }

    pub fn lacks(&self, tool: &str) -> bool {
        self.is_complete && !self.schemas.contains_key(tool)
    }

    /// How `arguments` miss the schema of `tool`. No value is quoted, as it may be a secret.
    pub fn violations(&self, tool: &str, arguments: &Value) -> Vec<String> {
        let validator = self.schemas.get(tool).and_then(|schema| {
            let options = || jsonschema::options().should_validate_formats(false);
            schema.validator.get_or_init(|| options().build(&schema.source).ok()).as_ref()
        });
        let errors = validator.into_iter().flat_map(|it| it.iter_errors(arguments));
        errors
            .take(MAX_VIOLATIONS)
            .map(|error| match error.instance_path().as_str() {
                "" => error.masked().to_string(),
                path => format!("{path}: {}", error.masked()),
            })
            .collect()
    }
}
