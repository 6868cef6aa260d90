//! The records that trialgate's parts exchange: cases, trials, scores, usage and errors.

mod amount;
mod case;
mod digest;
mod error;
mod fault;
mod llm;
mod outage;
mod score;
mod seq;
mod text;
mod trial;
mod usage;

pub use amount::Amount;
pub use case::{Case, CaseKind, Split};
pub use digest::{Digest, stable_hash};
pub use error::{Error, Reason, Result, nearest};
pub use fault::{Fault, FaultKind};
pub use llm::{LlmUse, RequestPart};
pub use score::{Grade, GraderError, JUDGE_VERSION_PREFIX, Score};
pub use seq::{FeedbackMode, History, Seq, SeqAttempt, SeqTerms};
pub use text::{counted, last_lines, quoted, shorten, single_spaced, some_of, text_of};
pub use trial::{Graded, Outcome, Trial};
pub use usage::{Charge, Meter, Price, Spend, Usage};

/// Gives a fieldless enum one spelling for JSON, Parquet, flags and reports.
#[macro_export]
macro_rules! named_enum {
    ($(#[$meta:meta])* pub enum $name:ident {
        $($(#[$variant_meta:meta])* $variant:ident = $text:literal),+ $(,)?
    }) => {
        $(#[$meta])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[derive(serde::Serialize, serde::Deserialize)]
        pub enum $name {
            $($(#[$variant_meta])* #[serde(rename = $text)] $variant),+
        }

        impl $name {
            /// Every value, in order.
            pub const ALL: &[Self] = &[$(Self::$variant),+];

            /// The name as users type and read it.
            pub fn as_str(self) -> &'static str {
                match self { $(Self::$variant => $text),+ }
            }
        }

        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.pad(self.as_str())
            }
        }

        impl std::str::FromStr for $name {
            type Err = String;

            fn from_str(text: &str) -> std::result::Result<Self, String> {
                let found = Self::ALL.iter().find(|it| it.as_str().eq_ignore_ascii_case(text.trim()));
                found.copied().ok_or_else(|| format!("`{text}` is not one of {}", [$($text),+].join(", ")))
            }
        }
    };
}
