//! Both grants, against a server built on the official SDK.

use serde_json::{Value, json};
use trialgate::mcp::{Client, HttpServer, Server};
use trialgate::records::FaultKind;

use super::{Listening, Trial, result, script};
use crate::support::tools;

fn guarded() -> Option<Listening> {
    let sdk = tools("node_modules/@modelcontextprotocol/sdk")?;
    Some(Listening::start(&["node", &script("guarded.cjs"), &sdk]))
}

fn target(server: &Listening, oauth: Value) -> Server {
    let (url, oauth) = (format!("{}/mcp", server.origin), serde_json::from_value(oauth).unwrap());
    Server::Http(HttpServer { url, headers: Vec::new(), oauth })
}

async fn whoami(client: &Client) -> Value {
    serde_json::from_str(&result(client, "whoami", json!({})).await).unwrap()
}

#[tokio::test]
async fn a_code_grant_serves_every_trial_until_it_is_stale_and_is_never_logged() {
    let Some(server) = guarded() else { return };
    let (trial, target) = (Trial::new(), target(&server, json!({})));
    let (first, second) = (trial.connect(&target).await, trial.connect(&target).await);

    let granted = whoami(&first).await;
    assert_eq!(granted["scopes"], json!(["notes"]));
    assert_eq!(whoami(&second).await["token"], granted["token"]);
    let token = granted["token"].as_str().unwrap();
    assert!(second.call("blurt", json!({})).await.text().contains(token));
    result(&first, "revoke", json!({})).await;
    assert_ne!(whoami(&second).await["token"], token);

    first.close().await.unwrap();
    second.close().await.unwrap();
    let log = trial.project.read("tap.jsonl");
    assert!(log.contains("bad: ") && !log.contains(token), "{log}");
}

#[tokio::test]
async fn client_credentials_work_for_a_known_client_and_for_a_new_one() {
    let Some(server) = guarded() else { return };
    let trial = Trial::new();
    // A test cannot safely set a variable, so the server takes this one's value as the secret.
    let known = json!({
        "grant": "client_credentials", "scope": "notes write",
        "client_id": "robot", "client_secret_env": "TRIALGATE_TEST_TOOLS",
    });
    let granted = whoami(&trial.connect(&target(&server, known)).await).await;
    assert_eq!(
        (&granted["clientId"], &granted["scopes"]),
        (&json!("robot"), &json!(["notes", "write"]))
    );

    let new = target(&server, json!({ "grant": "client_credentials" }));
    let granted = whoami(&trial.connect(&new).await).await;
    assert!(
        granted["clientId"] != "robot" && granted["token"].as_str().unwrap().starts_with("robot-")
    );
}

#[tokio::test]
async fn a_login_page_or_a_wrong_secret_is_an_outage_that_says_so() {
    let Some(server) = guarded() else { return };
    let robot = |secret| json!({ "grant": "client_credentials", "client_id": "robot", "client_secret_env": secret });
    for (oauth, cause) in [
        (json!({ "scope": "admin" }), "wants a person to log in"),
        (robot("PATH"), "invalid_client"),
        (robot("UNSET_ROBOT_SECRET"), "UNSET_ROBOT_SECRET is not set"),
    ] {
        let fault = Trial::new().refusal(&target(&server, oauth)).await;
        assert!(fault.kind == FaultKind::Auth && fault.message.contains(cause), "{fault:?}");
    }
}
