//! Attributes as plain JSON, and back.

use opentelemetry_proto::tonic::common::v1::any_value::Value as Any;
use opentelemetry_proto::tonic::common::v1::{AnyValue, ArrayValue, KeyValue, KeyValueList};
use serde_json::{Map, Value};

pub fn to_map(pairs: &[KeyValue]) -> Map<String, Value> {
    let pair = |it: &KeyValue| (it.key.clone(), it.value.as_ref().map(to_json).unwrap_or_default());
    pairs.iter().map(pair).collect()
}

/// Bytes become null, as they cannot be redacted.
fn to_json(value: &AnyValue) -> Value {
    match &value.value {
        Some(Any::StringValue(text)) => text.as_str().into(),
        Some(Any::BoolValue(truth)) => (*truth).into(),
        Some(Any::IntValue(number)) => (*number).into(),
        Some(Any::DoubleValue(number)) => (*number).into(),
        Some(Any::ArrayValue(list)) => list.values.iter().map(to_json).collect(),
        Some(Any::KvlistValue(list)) => to_map(&list.values).into(),
        Some(Any::BytesValue(_) | Any::StringValueStrindex(_)) | None => Value::Null,
    }
}

/// The fields of an object, but for those that are null.
pub fn from_object(object: Value) -> Vec<KeyValue> {
    let Value::Object(fields) = object else { return Vec::new() };
    let pair =
        |(key, value)| KeyValue { key, value: Some(from_json(value)), ..KeyValue::default() };
    fields.into_iter().filter(|(_, value)| !value.is_null()).map(pair).collect()
}

fn from_json(value: Value) -> AnyValue {
    let value = match value {
        Value::Null => None,
        Value::Bool(truth) => Some(Any::BoolValue(truth)),
        Value::String(text) => Some(Any::StringValue(text)),
        Value::Number(it) => it.as_i64().map(Any::IntValue).or(it.as_f64().map(Any::DoubleValue)),
        Value::Array(items) => {
            Some(Any::ArrayValue(ArrayValue { values: items.into_iter().map(from_json).collect() }))
        }
        Value::Object(_) => Some(Any::KvlistValue(KeyValueList { values: from_object(value) })),
    };
    AnyValue { value }
}
