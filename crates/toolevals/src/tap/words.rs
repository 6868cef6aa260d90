//! Reads a command line without knowing the program's grammar.

use serde_json::{Map, Value};

/// A CLI call's arguments.
#[derive(Debug, Default)]
pub(crate) struct CommandLine<'a> {
    /// What is neither a flag nor follows one.
    pub words: Vec<&'a str>,
    /// The same, if no flag takes the argument after it.
    pub non_flags: Vec<&'a str>,
    /// Each flag's value, or `true`.
    pub flags: Map<String, Value>,
    /// The flags whose value is the argument after them, and so may have none.
    pub maybe_bare: Vec<&'a str>,
}

impl<'a> CommandLine<'a> {
    pub fn of(argv: &'a [String]) -> Self {
        let (mut line, mut open_flag, mut rest) = (Self::default(), None, argv.iter());
        for arg in rest.by_ref().take_while(|arg| *arg != "--") {
            match (flag(arg), open_flag.take()) {
                (Some(flag), _) => {
                    let (name, value) = match flag.split_once('=') {
                        Some((name, value)) => (name, value.into()),
                        None => (*open_flag.insert(flag), Value::Bool(true)),
                    };
                    line.flags.insert(name.into(), value);
                    continue;
                }
                (None, Some(name)) => {
                    line.flags.insert(name.into(), arg.as_str().into());
                    line.maybe_bare.push(name);
                }
                (None, None) => line.words.push(arg),
            }
            line.non_flags.push(arg);
        }
        line.words.extend(rest.clone().map(String::as_str));
        line.non_flags.extend(rest.map(String::as_str));
        line
    }

    /// Its first word, if that could be a subcommand.
    pub fn subcommand(&self) -> &'a str {
        self.words.first().copied().filter(|word| is_name(word)).unwrap_or_default()
    }

    pub fn asks_for_help(&self) -> bool {
        self.subcommand() == "help" || self.flags.contains_key("help")
    }
}

/// Whether `word` looks like a subcommand, and not like a path or a number.
pub(crate) fn is_name(word: &str) -> bool {
    word.starts_with(|first: char| first.is_ascii_lowercase())
        && word.chars().all(|it| it.is_ascii_alphanumeric() || "-_:".contains(it))
}

/// The text after a flag's dashes. `-` and `-5` are not flags.
fn flag(arg: &str) -> Option<&str> {
    let name = arg.strip_prefix("--").or(arg.strip_prefix('-'))?;
    name.starts_with(char::is_alphabetic).then_some(name)
}
