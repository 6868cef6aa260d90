//! Credentials are built at run time, so that no scanner finds one in this file.

use std::borrow::Cow;
use std::time::{Duration, Instant};

use proptest::prelude::*;
use serde_json::{Value, json};
use trialgate_redact::{Redactor, is_secret_name};

fn random(length: usize) -> String {
    let alphabet = ('a'..='z').chain('0'..='9').chain('A'..='Z');
    alphabet.cycle().step_by(23).take(length).collect()
}

fn redact(text: &str) -> String {
    Redactor::default().redact(text).into_owned()
}

fn with_env(name: &str, value: &str) -> Redactor {
    Redactor::new([(name.to_owned(), value.to_owned())])
}

fn pem(edge: &str) -> String {
    format!("-----{edge} RSA {} KEY-----", "PRIVATE")
}

#[test]
fn vendor_tokens_are_replaced_and_named_wherever_they_stand() {
    let tokens = [
        ("anthropic", format!("sk-ant-api03-{}", random(93))),
        ("openai", format!("sk-proj-{}", random(120))),
        ("openai", format!("sk-{}", random(48))),
        ("github", format!("ghp_{}", random(36))),
        ("github", format!("github_pat_{}_{}", random(22), random(59))),
        ("gitlab", format!("glpat-{}", random(20))),
        ("slack", format!("xoxb-{}-{}", 1234567890, random(24))),
        ("aws", format!("AKIA{}", random(16).to_uppercase())),
        ("google", format!("AIza{}", random(35))),
        ("stripe", format!("sk_live_{}", random(24))),
        ("npm", format!("npm_{}", random(36))),
        ("jwt", format!("eyJ{}.eyJ{}.{}", random(30), random(50), random(43))),
    ];
    for (kind, token) in tokens {
        for place in
            ["@", "it is @.", "é@é", r"b'one\n@'", "\x1b[31m@\x1b[0m", "API_KEY=@", "Bearer @"]
        {
            assert_eq!(
                redact(&place.replace('@', &token)),
                place.replace('@', &format!("[redacted:{kind}]"))
            );
        }
    }
}

#[test]
fn a_private_key_is_replaced_whole_even_if_escaped_or_cut_off() {
    let (begin, end, line) = (pem("BEGIN"), pem("END"), random(64));
    for (before, key, after) in [
        ("a\n", format!("{begin}\n{line}\n{line}\nAB==\n{end}"), "\nb"),
        ("key = '", format!(r"{begin}\n{line}\n{end}"), "'"),
        ("PRIVATE_KEY=", format!("{begin}\n{line}\n{end}"), "\n"),
        ("", format!("{begin}\n{line}\n{line}"), "\nand so on"),
        ("", format!(r"{begin}\n{line}\n{line}\nMII"), ""),
    ] {
        assert_eq!(
            redact(&format!("{before}{key}{after}")),
            format!("{before}[redacted:private-key]{after}")
        );
    }
    let mention = format!("if pem.startswith('{begin}') and pem.endswith('{end}'):");
    assert_eq!(redact(&mention), mention);
}

#[test]
fn values_under_secret_names_are_replaced_and_nothing_around_them() {
    let places = [
        ("secret", "one\nDB_PASSWORD=§\ntwo"),
        ("secret", r"b'one\nDB_PASSWORD=§\ntwo'"),
        ("secret", "export SERVICE_TOKEN=\"§\""),
        ("secret", "  password: §\n  user: ann"),
        ("secret", "aws_secret_access_key = §"),
        ("secret", "connect(user='ann', password='§')"),
        ("secret", "api_key: str = \"§\""),
        ("secret", "config['apiKey'] = '§'"),
        ("secret", "{'token': '§', 'n': 1}"),
        ("secret", r#"sent {\"client_secret\":\"§\"} twice"#),
        ("secret", "GET /v1?access_token=§&page=2"),
        ("secret", "Server=db;Password=§;Port=1"),
        ("secret", "login --password § --verbose"),
        ("secret", "x-api-key: §"),
        ("auth", "curl -H 'Authorization: Bearer §' localhost"),
        ("auth", "authorization: Basic §"),
        ("auth", r#"{"Authorization": "Token §"}"#),
        ("url-password", "postgres://ann:§@db:5432/app"),
    ];
    for secret in [format!("hunter{}", 2024), random(40), random(2000)] {
        for (kind, place) in places {
            assert_eq!(
                redact(&place.replace('§', &secret)),
                place.replace('§', &format!("[redacted:{kind}]"))
            );
        }
    }
    assert_eq!(
        redact(&format!("Cookie: a=1; sid={}\nok", random(20))),
        "Cookie: [redacted:cookie]\nok"
    );
}

#[test]
fn a_password_need_not_look_random() {
    for secret in ["letmein", "p@ss!w0rd", "tr0ub4dor&3", "pässwörter", "s3cr3t(1)!"] {
        for place in ["PGPASSWORD=§ psql", "password=§", "password = \"§\"", r#"{"password":"§"}"#]
        {
            assert_eq!(
                redact(&place.replace('§', secret)),
                place.replace('§', "[redacted:secret]")
            );
        }
    }
}

#[test]
fn a_plain_word_alone_on_a_line_of_settings_is_a_password() {
    for place in ["password: §", "db:\n  - password: § # old\n", "[db]\r\npassword = §\r\n"] {
        let redacted = redact(&place.replace('§', "letmein"));
        assert_eq!(redacted, place.replace('§', "[redacted:secret]"));
    }
    for code in ["  password: boolean", "    password = answer", "the password: choose one"] {
        assert_eq!(redact(code), code);
    }
}

#[test]
fn ordinary_code_and_prose_are_borrowed_unchanged() {
    let redactor = Redactor::default();
    let changed: Vec<_> = include_str!("ordinary.txt")
        .lines()
        .map(|line| redactor.redact(line))
        .filter(|line| matches!(line, Cow::Owned(_)))
        .collect();
    assert!(changed.is_empty(), "{changed:#?}");
}

#[test]
fn a_name_is_secret_by_its_whole_words() {
    for name in [
        "OPENAI_API_KEY",
        "GH_TOKEN",
        "MYSQL_PWD",
        "PGPASSWORD",
        "KEY_2",
        "x-api-key",
        "clientSecret",
    ] {
        assert!(is_secret_name(name), "{name}");
    }
    for name in
        ["GIT_AUTHOR_NAME", "MONKEY", "KEYBOARD", "max_tokens", "TOKENIZERS_PARALLELISM", "", "é"]
    {
        assert!(!is_secret_name(name), "{name}");
    }
}

#[test]
fn the_value_of_a_secret_variable_is_replaced_in_each_spelling() {
    let redactor = with_env("APP_SECRET", "open \"sesame\"/é");
    for text in ["open \"sesame\"/é", r#"open \"sesame\"/é"#, "open%20%22sesame%22%2F%C3%A9"] {
        assert_eq!(redactor.redact(&format!("<{text}>")), "<[redacted:env]>");
    }
    assert_eq!(redactor.redact(r#"["open \"sesame\"\/\u00e9"]"#), r#"["[redacted:env]"]"#);
    assert_eq!(redactor.redact(r#"["a", "open \"sesame\"/é"]"#), r#"["a", "[redacted:env]"]"#);
    assert_eq!(with_env("APP_SECRET", "7 chars").redact("7 chars"), "7 chars");
    assert_eq!(with_env("APP_PIN_KEY", "12345678").redact("[12345678]"), r#"["[redacted:env]"]"#);
    let document = r#"{"user": "ann", "pin": "0000"}"#;
    assert_eq!(with_env("APP_CREDENTIALS", document).redact(document), "[redacted:env]");
}

#[test]
fn secrets_that_overlap_leave_nothing_of_either() {
    let redactor = Redactor::default().with_secret("abcdefghij").with_secret("ghijklmnop");
    assert_eq!(redactor.redact("<abcdefghijklmnop>"), "<[redacted:secret]>");
    assert!(!format!("{redactor:?}").contains("abcd"));
}

#[test]
fn paths_are_left_intact() {
    for name in ["PWD", "OLDPWD", "KEY_PATH", "SECRET_DIR", "PASSWORD_FILE", "SSH_AUTH_SOCK"] {
        let line = format!("{name}=/no/such/place42");
        assert_eq!(with_env(name, "/no/such/place42").redact(&line), line);
    }
    let existing = env!("CARGO_MANIFEST_DIR");
    let line = format!("SIGNING_KEY={existing}");
    assert_eq!(with_env("SIGNING_KEY", existing).redact(&line), line);
}

#[test]
fn json_text_keeps_every_byte_that_is_not_a_secret() {
    let place = r#" { "n" : 1.50e3, "log":"\u00e9\ud83d\ude00\ud800\/\nAPI_KEY=§\n", "n":[{"password" : "§"}, "x"] } "#;
    assert_eq!(redact(&place.replace('§', &random(12))), place.replace('§', "[redacted:secret]"));
}

#[test]
fn json_inside_a_string_is_redacted_as_json() {
    let nested = |password: Value| {
        let inner = json!({"user": "ann", "password": password}).to_string();
        json!({"body": json!([inner]).to_string(), "max_tokens": 12345})
    };
    for password in [json!("two \"words\""), json!(123456)] {
        let (mut value, expected) = (nested(password), nested(json!("[redacted:secret]")));
        assert_eq!(redact(&value.to_string()), expected.to_string());
        assert!(Redactor::default().redact_json(&mut value));
        assert_eq!(value, expected);
        assert!(!Redactor::default().redact_json(&mut value));
    }
}

#[test]
fn secrets_used_as_keys_are_replaced_and_their_values_kept() {
    let mut value = json!({"first-secret": 1, "other-secret": 2, "api_key": "abc"});
    assert!(
        Redactor::default()
            .with_secret("first-secret")
            .with_secret("other-secret")
            .redact_json(&mut value)
    );
    assert_eq!(
        value,
        json!({"[redacted:secret]": 1, "[redacted:secret]#1": 2, "api_key": "[redacted:secret]"})
    );
}

#[test]
fn text_made_of_clues_takes_linear_time() {
    let begin = pem("BEGIN");
    for clue in [
        "key",
        "token=",
        "password=a(",
        "password=a1",
        "sk-",
        "eyJ-",
        "://a:",
        "token:\"",
        "cookie:",
        "[",
        &begin,
    ] {
        let time = |bytes: usize| {
            let text = clue.repeat(bytes / clue.len());
            let once = |_| {
                let started = Instant::now();
                redact(&text);
                started.elapsed()
            };
            (0..2).map(once).min().unwrap()
        };
        let (short, long) = (time(2_000), time(32_000));
        assert!(
            long < short * 100 + Duration::from_millis(200),
            "{clue}: {short:?}, then {long:?}"
        );
    }
}

fn fragments() -> impl Strategy<Value = String> {
    let fixed = "password|token|api_key|--secret|Authorization|Cookie|Bearer |sk-|eyJ|://|@|=|:| |\n|\"|'|\\|\\n|\\u|é|😀|{|}|[|]|(|,|.|&|12345678";
    let mut all: Vec<_> = fixed.split('|').map(str::to_owned).collect();
    all.extend([pem("BEGIN"), pem("END"), random(30), "é".repeat(255)]);
    prop::collection::vec(prop::sample::select(all), 0..16).prop_map(|parts| parts.concat())
}

proptest! {
    #![proptest_config(ProptestConfig { failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn a_known_secret_never_survives(before in fragments(), after in fragments()) {
        let redactor = Redactor::default().with_secret("open-sesame");
        let text = format!("{before}open-sesame{after}");
        prop_assert!(!redactor.redact(&text).contains("open-sesame"));
    }

    #[test]
    fn json_text_and_json_values_are_redacted_alike(key in fragments(), a in fragments(), b in fragments()) {
        let mut value = json!([{key: a.clone()}, {"password": [a, {"token": b.clone()}], "next": b}]);
        let text = redact(&value.to_string());
        Redactor::default().redact_json(&mut value);
        prop_assert_eq!(serde_json::from_str::<Value>(&text).unwrap(), value);
    }
}
