//! Parts of the running command line, for a command that we suggest.

use trialgate::records::quoted;
use trialgate::run::environment_redactor;

/// The command that is running, as a user would type it.
pub fn command_words() -> Vec<String> {
    let arguments = crate::join_gate_policy(std::env::args_os().skip(1));
    let words = arguments.into_iter().map(|word| word.to_string_lossy().into());
    ["trialgate".into()].into_iter().chain(words).collect()
}

/// The running command in two parts: those of `flags` that it has, with their values; and the rest.
pub fn split_off(flags: &clap::Command) -> [Vec<String>; 2] {
    let (redactor, mut words) = (environment_redactor(), command_words().into_iter());
    let (mut chosen, mut rest) = (Vec::new(), Vec::new());
    while let Some(word) = words.next() {
        let name = word.strip_prefix("--").and_then(|flag| flag.split('=').next());
        match flags.get_arguments().find(|flag| name.is_some() && flag.get_long() == name) {
            Some(flag) => {
                let takes_next = flag.get_action().takes_values() && !flag.is_require_equals_set();
                let value = (takes_next && !word.contains('=')).then(|| words.next()).flatten();
                chosen.extend([word].into_iter().chain(value));
            }
            None => rest.push(word),
        }
    }
    let typed = |word: &String| quoted(&redactor.redact(word)).into_owned();
    [chosen, rest].map(|words| words.iter().map(typed).collect())
}

/// A flag that takes a value, for [`split_off`].
pub fn flag(name: &'static str) -> clap::Arg {
    clap::Arg::new(name).long(name)
}
