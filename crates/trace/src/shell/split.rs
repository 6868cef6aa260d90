//! Cuts a shell line at its operators. `shlex` unquotes the words between them.

use std::collections::VecDeque;

use super::Stage;
use crate::pattern::pattern;

/// Stands where a heredoc was opened.
const HEREDOC: char = '\u{1}';

pub fn split(line: &str) -> Vec<Stage> {
    let (line, mut heredocs) = lift_heredocs(line);
    let (mut stages, mut stage, mut redirect) = (Vec::new(), Stage::default(), None);
    let mut rest = line.as_str();
    while let Some(first) = rest.chars().next() {
        let mut length = first.len_utf8();
        match first {
            ' ' | '\t' | '\r' | '<' => {}
            '\\' if rest.starts_with("\\\n") => length = 2,
            '#' => length = rest.find('\n').unwrap_or(rest.len()),
            '&' if rest.starts_with("&>") => {}
            '>' => {
                length = 1 + usize::from(rest[1..].starts_with(['>', '&', '|']));
                redirect = Some(&rest[..length]);
            }
            '|' => {
                length = 1 + usize::from(rest.starts_with("||"));
                stages.push(Stage { is_piped: length == 1, ..std::mem::take(&mut stage) });
            }
            ';' | '&' | '\n' | '(' | ')' => stages.push(std::mem::take(&mut stage)),
            _ => {
                length = word_length(rest);
                let word = &rest[..length];
                for _ in word.matches(HEREDOC) {
                    stage.heredoc += &heredocs.pop_front().unwrap_or_default();
                }
                let is_descriptor = matches!(word, "1" | "2") && rest[length..].starts_with('>');
                match redirect.take() {
                    Some(">&") => {}
                    Some(how) => stage.writes.push((unquote(word), how == ">>")),
                    None if is_descriptor || first == HEREDOC => {}
                    None => stage.words.push(unquote(word)),
                }
            }
        }
        rest = &rest[length..];
    }
    stages.push(stage);
    stages
}

fn unquote(word: &str) -> String {
    let words = word.contains(['\'', '"', '\\']).then(|| shlex::split(word)).flatten();
    words.map_or_else(|| word.into(), |words| words.join(" "))
}

/// The length of the first word, with its quotes and `$(…)`.
fn word_length(text: &str) -> usize {
    let (mut quote, mut depth, mut previous) = (None, 0_usize, 0);
    let mut bytes = text.bytes().enumerate();
    while let Some((at, byte)) = bytes.next() {
        match (quote, byte) {
            (None | Some(b'"'), b'\\') => _ = bytes.next(),
            (Some(open), _) => quote = Some(open).filter(|&open| open != byte),
            (None, b'\'' | b'"' | b'`') => quote = Some(byte),
            (None, b'(') if previous == b'$' || depth > 0 => depth += 1,
            (None, b')') if depth > 0 => depth -= 1,
            (None, _) if depth == 0 && b" \t\r\n;&|()<>".contains(&byte) => return at,
            _ => {}
        }
        previous = byte;
    }
    text.len()
}

/// Takes out the heredocs, whose bodies are data and may hold any quote.
fn lift_heredocs(mut rest: &str) -> (String, VecDeque<String>) {
    let (mut line, mut bodies) = (String::new(), VecDeque::new());
    // Each `<<` with no end, such as a shift in a quoted script, costs a pass over the rest.
    let mut misses = 0;
    while misses < 8
        && rest.contains("<<")
        && let Some(opener) =
            pattern!(r#"<<-? *['"\\]?([A-Za-z_]\w*)['"]?"#).captures(rest.as_bytes())
    {
        let at = opener.get_match().range();
        let (tail, after) = rest[at.end..].split_once('\n').unwrap_or((&rest[at.end..], ""));
        let mut length = 0;
        let closer = after.split_inclusive('\n').find(|it| {
            length += it.len();
            it.trim().as_bytes() == &opener[1]
        });
        if let Some(closer) = closer {
            bodies.push_back(after[..length - closer.len()].into());
            line += &format!("{} {HEREDOC} {tail}\n", &rest[..at.start]);
            rest = &after[length..];
        } else {
            line += &rest[..at.end];
            (rest, misses) = (&rest[at.end..], misses + 1);
        }
    }
    (line + rest, bodies)
}
