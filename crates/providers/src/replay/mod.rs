//! Records a trial's model calls, and answers later ones from the recording.

mod key;
mod proxy;
mod tape;

pub use key::canonicalise;
pub use proxy::{Line, Proxy};
pub use tape::{Played, Recording, ReplayRules, Tape};
