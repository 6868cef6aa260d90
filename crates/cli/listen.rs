//! What `serve` and `proxy` share: where they listen, and when they stop.

use std::net::{IpAddr, Ipv4Addr};
use std::time::Duration;

use trialgate::serve::{ListenOptions, Listener};
use trialgate::{Error, Result};

use crate::exp::execute::{exit_at_signal, interruption};

const TOKEN: &str = "TRIALGATE_TOKEN";

#[derive(clap::Args)]
pub struct ListenArgs {
    /// The address to listen on; any but loopback needs a token
    #[arg(long, value_name = "ADDRESS", default_value = "127.0.0.1", value_parser = host)]
    host: IpAddr,
    /// The port; 0 takes any free one [default: 4318 for `serve`, 4320 for `proxy`]
    #[arg(long)]
    port: Option<u16>,
    /// The variable that holds the token that clients must send [default: TRIALGATE_TOKEN, if set]
    #[arg(long, value_name = "NAME")]
    token_env: Option<String>,
    /// Drop a client that sends nothing for this long
    #[arg(long, value_name = "SECONDS", default_value_t = 10, value_parser = clap::value_parser!(u64).range(1..=3600))]
    read_timeout: u64,
}

fn host(text: &str) -> Result<IpAddr, &'static str> {
    let address = if text == "localhost" { Ok(Ipv4Addr::LOCALHOST.into()) } else { text.parse() };
    address.map_err(|_| "write an IP address, such as 127.0.0.1, ::1 or 0.0.0.0")
}

impl ListenArgs {
    /// Takes the port. `open_path` needs no token.
    pub async fn bind(
        &self,
        usual_port: u16,
        max_body_bytes: usize,
        open_path: Option<&'static str>,
    ) -> Result<Listener> {
        let token = std::env::var(self.token_env.as_deref().unwrap_or(TOKEN));
        let token = token.ok().map(|it| it.trim().to_owned()).filter(|it| !it.is_empty());
        if self.token_env.is_some() && token.is_none() {
            // The name is not shown: it may be the token, given in its place.
            return Err(Error::usage("the variable that `--token-env` names is not set")
                .help("export the token in it"));
        }
        Listener::bind(ListenOptions {
            address: (self.host, self.port.unwrap_or(usual_port)).into(),
            read_timeout: Duration::from_secs(self.read_timeout),
            token,
            max_body_bytes,
            open_path,
        })
        .await
    }
}

/// Ends at Ctrl-C or SIGTERM. A second one ends the process at once.
pub async fn stop_signal() {
    interruption().await;
    exit_at_signal();
}
