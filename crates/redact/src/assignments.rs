//! Values that are secret because of the name before them, in text that may well be code.

use crate::names::{Name, among, is_secret_name};
use crate::scan::{Edit, is_word, run};
use crate::values::{is_placeholder, is_scheme, is_token_byte, looks_random, secret_in};

const NAME_BYTES: usize = 64;

/// The longest value that is judged. The rest of a longer one shares its fate.
const LOOK: usize = 512;

/// `clue` is somewhere in a word that may be the name in `name = value` or `name: value`.
pub(crate) fn find(text: &str, clue: usize) -> Option<Edit> {
    let name_end = run(text, clue, NAME_BYTES, is_word);
    let after_quote = run(text, name_end, 4, |byte| b"\\\"']".contains(&byte));
    let sign_start = skip_blanks(text, after_quote);
    let sign_end = run(text, sign_start, 3, |byte| b":=>".contains(&byte));
    let sign = &text[sign_start..sign_end];
    let is_flag = || text[..clue].trim_end_matches(|c: char| c.is_ascii_lowercase()).ends_with('-');
    if !(matches!(sign, "=" | ":" | ":=" | "=>")
        || (sign.is_empty() && sign_start == name_end + 1 && is_flag()))
    {
        return None;
    }
    let name_start = clue
        - text.as_bytes()[..clue]
            .iter()
            .rev()
            .take(NAME_BYTES)
            .take_while(|it| is_word(**it))
            .count();
    let name = &text[name_start..name_end];
    if sign.is_empty() && !name.starts_with("--") {
        return None;
    }
    let kind = Name::of(name)?;
    let start = skip_blanks(text, sign_end);
    let literal = if sign == ":" { after_type(text, start).unwrap_or(start) } else { start };
    if let Some(quote) = opening_quote(text, literal) {
        return quoted(text, literal + quote.len(), quote, kind);
    }
    let is_setting =
        sign == "=" && start == name_end + 1 && reads_as_setting(&text[..name_start], name);
    match kind {
        Name::Cookie if sign == ":" => {
            let in_line = |byte: u8| byte >= b' ' && !b"\"'`\\".contains(&byte);
            let mut edit = secret_in(text, start..run(text, start, LOOK, in_line), kind)?;
            edit.at.end = run(text, edit.at.end, usize::MAX, in_line);
            Some(edit)
        }
        Name::Authorization => {
            let word = run(text, start, 16, is_word);
            let has_scheme = is_scheme(&text[start..word]) && text[word..].starts_with(' ');
            let end = run(text, if has_scheme { word + 1 } else { start }, LOOK, is_token_byte);
            let is_call = text[end..].starts_with(['(', '[']);
            let mut edit = secret_in(text, start..end, kind).filter(|_| !is_call)?;
            edit.at.end = run(text, end, usize::MAX, is_token_byte);
            Some(edit)
        }
        _ => bare(
            text,
            start,
            kind,
            is_setting || is_plain_entry(&text[..name_start], sign, &text[start..]),
        ),
    }
}

fn skip_blanks(text: &str, from: usize) -> usize {
    run(text, from, 40, |byte| matches!(byte, b' ' | b'\t'))
}

/// Where the value starts in `name: Type = value`.
fn after_type(text: &str, start: usize) -> Option<usize> {
    let end = run(text, start, 32, |byte| byte.is_ascii_alphabetic() || byte == b'&');
    text[end..].starts_with(" = ").then_some(end + 3)
}

/// A quote, with the backslashes before it if it is itself inside a string.
fn opening_quote(text: &str, at: usize) -> Option<&str> {
    let quote = run(text, at, 7, |byte| byte == b'\\');
    text[quote..].starts_with(['"', '\'']).then(|| &text[at..=quote])
}

fn quoted(text: &str, start: usize, quote: &str, kind: Name) -> Option<Edit> {
    let rest = &text[start..text.floor_char_boundary(start + 32 * LOOK)];
    let (length, _) = rest.match_indices(quote).find(|(at, _)| !rest[..*at].ends_with('\\'))?;
    let value = &rest[..length];
    // In `input("Password: ")` the quote closes a string, and what follows it is code.
    let is_code = value.starts_with([' ', ')', ',', ';', ']', '}'])
        || (value.starts_with(['+', '.']) && value.ends_with(['+', '.']))
        || value.contains('\n')
        || rest[length + quote.len()..].starts_with(|c: char| c.is_ascii_alphanumeric());
    // `labels = {password: "Enter your password"}` is about a password.
    let is_label =
        value.contains(' ') && value.len() < LOOK && is_secret_name(value) && kind == Name::Certain;
    (!is_code && !is_label).then(|| secret_in(text, start..start + length, kind))?
}

/// Whether `name=` belongs to a shell line, a query or a settings file rather than to a call.
fn reads_as_setting(before: &str, name: &str) -> bool {
    let in_call = before.ends_with(['(', ',']) || before.ends_with(", ");
    let is_member = before.ends_with("self.") || before.ends_with("this.");
    !is_member && (!in_call || !name.bytes().any(|byte| byte.is_ascii_lowercase()))
}

/// Whether a line holds only a name and one plain word, as in YAML or an INI file. In code, that
/// word would be a type, and an assignment would be indented.
fn is_plain_entry(before: &str, sign: &str, after: &str) -> bool {
    const TYPES_AND_STATES: &str = "boolean object unknown varchar hidden missing invalid \
        incorrect changed updated expired enabled disabled default prompt";
    let lead = if sign == ":" { before.trim_end_matches([' ', '\t', '-']) } else { before };
    let (word, rest) = after.split_at(run(after, 0, LOOK, |byte| byte.is_ascii_lowercase()));
    (lead.is_empty() || lead.ends_with('\n') || lead.ends_with("\\n"))
        && (rest.is_empty() || ["\n", "\r", "\\n", " #"].iter().any(|end| rest.starts_with(end)))
        && word.len() >= 6
        && !is_secret_name(word)
        && !among(word, TYPES_AND_STATES)
}

/// A value without quotes, which is a secret only if it does not read as code or prose.
fn bare(text: &str, start: usize, kind: Name, is_setting: bool) -> Option<Edit> {
    let belongs = |byte: u8| {
        (byte.is_ascii_graphic() && !b"\"'`\\,;".contains(&byte))
            || (is_setting && !byte.is_ascii())
    };
    let end = run(text, start, LOOK, belongs);
    let word = &text[start..end];
    // In a query, `&` starts the next pair; in a password it is one more symbol.
    let next_pair = word.find('&').filter(|&at| word[at..].contains('='));
    let value =
        word[..next_pair.unwrap_or(word.len())].trim_end_matches([')', ']', '}', '>', '.', ':']);
    let is_argument = text[start + value.len()..].starts_with([',', ')']);
    let is_literal = match is_setting {
        true => value.len() >= 4 && !is_keyword_argument(value, is_argument),
        false => value.len() >= 6 && !is_name_or_prose(value),
    };
    if !is_literal || is_expression(value) || value.contains("://") || is_placeholder(word) {
        return None;
    }
    let mut edit = secret_in(text, start..start + value.len(), kind)?;
    if word.len() == LOOK && next_pair.is_none() {
        edit.at.end = run(text, end, usize::MAX, |byte| belongs(byte) && byte != b'&');
    }
    Some(edit)
}

/// The length of the variable, field or path that `value` starts with.
fn reference(value: &str) -> usize {
    run(value, 0, LOOK, |byte| byte.is_ascii_alphanumeric() || b"_.:?$@&*->".contains(&byte))
}

/// A call, an index or a generic type.
fn is_expression(value: &str) -> bool {
    let rest = value[reference(value)..].trim_start_matches('!');
    let ends_like_a_password = value.ends_with(['!', '#', '$', '%', '@']);
    rest.starts_with(['(', '[', '<', '{']) && !ends_like_a_password
}

fn digits(value: &str) -> usize {
    value.bytes().filter(u8::is_ascii_digit).count()
}

/// After `name=` a plain word is the secret itself, unless it reads as a variable in a call.
fn is_keyword_argument(value: &str, is_argument: bool) -> bool {
    let is_variable = value.bytes().all(|byte| byte.is_ascii_alphabetic() || b"_.".contains(&byte));
    is_variable && (is_argument || (value.contains(['_', '.']) && is_secret_name(value)))
}

/// After `name: ` or `name = ` a word is most often a type, a variable or part of a sentence.
fn is_name_or_prose(value: &str) -> bool {
    if reference(value) < value.len() || value.starts_with(|c: char| c.is_ascii_digit()) {
        return digits(value) == 0
            && !value.contains(['@', '#', '$', '%', '^', '+'])
            && !looks_random(value);
    }
    let is_type = value.starts_with(|c: char| c.is_ascii_uppercase())
        && ["Array", "Key"].iter().any(|end| value.ends_with(end));
    let is_path = value.contains('.') || value.contains("::") || value.contains("->");
    match digits(value) {
        _ if is_type => true,
        0 if is_path || is_secret_name(value) => true,
        0 => !value[1..].contains(['@', '$', '*', '&']) && !looks_random(value),
        1 => is_path || is_secret_name(value.trim_end_matches(|c: char| c.is_ascii_digit())),
        _ => false,
    }
}
