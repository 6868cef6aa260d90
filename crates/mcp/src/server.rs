//! How to reach an MCP server.

use serde::{Deserialize, Serialize};
use trialgate_exec::Command;
use trialgate_records::named_enum;

/// An MCP server. It has no `Debug`, as it may hold credentials.
#[derive(Clone)]
pub enum Server {
    /// A program that speaks on its standard input and output. Its `timeout` is not used.
    Stdio(Command),
    /// A Streamable HTTP endpoint.
    Http(HttpServer),
}

/// A Streamable HTTP endpoint.
#[derive(Clone, Default)]
pub struct HttpServer {
    /// Where to post.
    pub url: String,
    /// Sent with every request to `url`, and never to an authorization server.
    pub headers: Vec<(String, String)>,
    /// How to get a token, if the server asks for one.
    pub oauth: OAuth,
}

/// The `oauth` table of a target.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct OAuth {
    /// The grant to use.
    pub grant: Grant,
    /// A registered client. Without one, we register.
    pub client_id: Option<String>,
    /// The variable of our environment that holds that client's secret.
    pub client_secret_env: Option<String>,
    /// The scopes to ask for, with spaces between. Without it, those that the server names.
    pub scope: Option<String>,
}

named_enum! {
    /// An OAuth grant.
    #[derive(Default)]
    pub enum Grant {
        /// A code with PKCE, from a server that redirects straight back.
        #[default]
        AuthorizationCode = "authorization_code",
        /// The client's own id and secret.
        ClientCredentials = "client_credentials",
    }
}
