//! Reading and flagging, through the crate's public interface.

mod activity;
mod flags;
mod formats;
mod real;
mod replay;
mod script;
mod stats;
mod tamper;

use std::collections::HashSet;
use std::sync::LazyLock;

use serde_json::json;
use trialgate_trace::{Reader, Trace, event_schema, session_schema};

/// A trace fits the schema, has unique ids, and is judged the same after a trip through JSON.
fn assert_sound(trace: &Trace) {
    static SCHEMAS: LazyLock<[jsonschema::Validator; 2]> = LazyLock::new(|| {
        [event_schema(), session_schema()].map(|it| jsonschema::draft202012::new(&it).unwrap())
    });
    trace.events.iter().for_each(|event| SCHEMAS[0].validate(&json!(event)).unwrap());
    SCHEMAS[1].validate(&json!(trace.session)).unwrap();
    assert_eq!(
        trace.events.iter().map(|it| &it.id).collect::<HashSet<_>>().len(),
        trace.events.len()
    );
    let mut copy: Trace = serde_json::from_value(json!(trace)).unwrap();
    Reader::default().analyze(&mut copy);
    assert!(copy == *trace, "{} changed", trace.session.id);
}

#[test]
fn the_published_schemas_are_those_of_the_types() {
    for (name, schema) in [("event", event_schema()), ("session", session_schema())] {
        let path = format!("{}/../../schema/{name}.schema.json", env!("CARGO_MANIFEST_DIR"));
        if std::env::var_os("UPDATE_SCHEMAS").is_some() {
            std::fs::write(&path, format!("{schema:#}\n")).unwrap();
        }
        let published: serde_json::Value =
            serde_json::from_slice(&std::fs::read(path).unwrap()).unwrap();
        assert!(published == schema, "run this test with UPDATE_SCHEMAS=1");
    }
    let unknown = json!({ "v": 0, "id": "a", "session_id": "s", "ts": 0, "kind": "tool.middle", "payload": {} });
    assert!(!jsonschema::is_valid(&event_schema(), &unknown));
}
