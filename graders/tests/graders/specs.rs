use serde_json::json;
use trialgate_graders::{GraderSpec, JsonPath};
use trialgate_records::Reason;

use crate::spec;

#[test]
fn unknown_keys_and_kinds_use_serdes_wording() {
    for (written, start) in [
        (json!({"kind": "exakt"}), "unknown variant `exakt`, expected one of `exact`, "),
        (
            json!({"kind": "exact", "nmae": "x"}),
            "unknown field `nmae`, expected one of `kind`, `name`",
        ),
        (
            json!({"kind": "exact", "normalize": {"trm": true}}),
            "unknown field `trm`, expected one of `trim`",
        ),
        (json!({"kind": "regex"}), "missing field `pattern`"),
        (json!({"kind": "numeric", "abs": "1"}), "`abs`: invalid type"),
    ] {
        let error = serde_json::from_value::<GraderSpec>(written).unwrap_err().to_string();
        assert!(error.starts_with(start), "{error}");
    }
}

#[test]
fn unusable_specs_are_refused_with_a_way_out() {
    for written in [
        json!({"kind": "regex", "pattern": "(?<=a)b"}),
        json!({"kind": "regex", "pattern": "a", "flags": "q"}),
        json!({"kind": "exact", "extract": "("}),
        json!({"kind": "contains", "value": ""}),
        json!({"kind": "json-schema", "schema": {"type": "txet"}}),
        json!({"kind": "json-schema", "schema": {"$ref": "http://127.0.0.1:9/schema.json"}}),
        json!({"kind": "json-schema", "schema": "missing.json"}),
        json!({"kind": "numeric", "abs": -1}),
        json!({"kind": "similarity", "threshold": 80}),
        json!({"kind": "objective", "base": 1, "ref": 1, "anchored_at": "2026-03-31"}),
        json!({"kind": "objective", "base": 0, "ref": 1, "anchored_at": "2026-03-31"}),
        json!({"kind": "command", "command": "python3 grade.py"}),
        json!({"kind": "command", "command": "sh", "args": ["missing.sh"]}),
    ] {
        let error = spec(written.clone()).build(&Default::default()).err();
        assert!(
            error.is_some_and(|it| it.reason == Reason::BadSpec && it.next.is_some()),
            "{written}"
        );
    }
    for path in ["", "$.a[*]", "$..a", "a[0", "a.*", "a[?(@.b)]", "[é", "a]"] {
        assert!(path.parse::<JsonPath>().is_err(), "{path}");
    }
}

#[test]
fn specs_survive_being_stored() {
    let gate = json!({"kind": "json-path", "path": "error", "equals": null});
    let written = spec(json!({
        "kind": "objective", "name": "speed", "base": 9, "ref": 1, "anchored_at": "2026-03-31", "gate": gate,
    }));
    assert_eq!(spec(serde_json::to_value(&written).unwrap()), written);
    assert_eq!((written.name(), written.needs_expected()), ("speed", false));
    assert!(spec(json!({"kind": "exact"})).needs_expected());
}

#[cfg(unix)]
#[test]
fn the_version_follows_what_can_change_a_grade() {
    let version = |script: &str, extra: serde_json::Value| {
        let folder = tempfile::tempdir().unwrap();
        std::fs::write(folder.path().join("grade.sh"), script).unwrap();
        let mut written =
            json!({"kind": "command", "command": "sh", "args": ["grade.sh"], "env": {"KEY": "a"}});
        written.as_object_mut().unwrap().extend(extra.as_object().cloned().unwrap());
        spec(written)
            .build(&trialgate_graders::Setup { folder: folder.path().into(), ..Default::default() })
            .unwrap()
            .version()
            .to_owned()
    };
    let first = version("exit 0", json!({}));
    assert_eq!(
        first,
        version("exit 0", json!({"name": "x", "env": {"KEY": "b"}, "timeout_ms": 60000}))
    );
    assert_ne!(first, version("exit 1", json!({})));
    assert_ne!(first, version("exit 0", json!({"pass_threshold": 0.9})));
}
