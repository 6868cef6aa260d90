//! Draws a report as GitHub's Markdown, small enough for a comment on a pull request.
//!
//! A backslash does not stop a mention or an issue's number from becoming a link, and a code span
//! does. So every word that is not plainly harmless goes in one.

use trialgate_experiments::analysis::{Casebook, Entry, Standing};
use trialgate_records::shorten;

use crate::document::{letters, printable_lines, result_of};
use crate::{Block, Report, Table, Tone, printable};

/// GitHub takes 65,536 characters. This leaves room for what a workflow adds.
const MOST_BYTES: usize = 60_000;
const BLOCK_BYTES: usize = 12_000;
const PROSE_CHARS: usize = 2_000;
const TEXT_CHARS: usize = 600;
const CASES_SHOWN: usize = 10;
const UNFOLDED_FIELDS: usize = 3;
const UNFOLDED_ROWS: usize = 30;

pub(crate) fn draw(report: &Report) -> String {
    let blocks = report.page.blocks.iter().map(block);
    let parts = blocks.chain(report.casebooks.iter().map(cases)).filter(|part| !part.is_empty());
    within(MOST_BYTES, parts.map(|part| part + "\n"), "parts of this report")
}

/// As many of `items` as fit in `room` bytes, and a line on the rest.
fn within(room: usize, mut items: impl Iterator<Item = String>, what: &str) -> String {
    let mut text = String::new();
    while let Some(item) = items.next() {
        if text.len() + item.len() > room {
            let left = 1 + items.count();
            return format!(
                "{text}\n*{left} more {what} are left out; an HTML report has them.*\n"
            );
        }
        text += &item;
    }
    text
}

fn folded(title: &str, content: &str) -> String {
    format!("<details><summary>{title}</summary>\n\n{content}\n</details>\n")
}

fn block(block: &Block) -> String {
    let bullets = |lines: Vec<String>| {
        within(BLOCK_BYTES, lines.iter().map(|line| format!("- {line}\n")), "lines")
    };
    match block {
        Block::Headlines(lines) => {
            let line = |(tone, label, text): &(Tone, String, String)| {
                let mark = match tone {
                    _ if label.is_empty() => "",
                    Tone::Good => "🟢 ",
                    Tone::Bad => "🔴 ",
                    Tone::Doubtful => "🟡 ",
                    Tone::Plain => "",
                };
                format!("{mark}{}\n\n", labelled(label, "", text))
            };
            within(BLOCK_BYTES, lines.iter().map(line), "lines").trim_end().to_owned() + "\n"
        }
        Block::Text(text) => opening(text) + "\n",
        Block::Fields(fields) => {
            let list =
                bullets(fields.iter().map(|(name, text)| labelled(name, ":", text)).collect());
            if fields.len() > UNFOLDED_FIELDS { folded("Details", &list) } else { list }
        }
        Block::List(title, items) => {
            format!(
                "**{}**\n\n{}",
                inline(title),
                bullets(items.iter().map(|it| opening(it)).collect())
            )
        }
        Block::Table(rows) if rows.rows.len() > UNFOLDED_ROWS => {
            folded(&format!("A table of {} rows", rows.rows.len()), &table(rows))
        }
        Block::Table(rows) => table(rows),
        Block::Figure(_) => String::new(),
    }
}

fn labelled(label: &str, mark: &str, text: &str) -> String {
    match inline(label) {
        label if label.is_empty() => opening(text),
        label => format!("**{label}**{mark} {}", inline(text)),
    }
}

fn table(table: &Table) -> String {
    let Table { columns, rows } = table.without_bars();
    let line = |cells: Vec<String>| format!("| {} |\n", cells.join(" | "));
    let cell = |text: &String| inline(text).replace('|', "\\|");
    let rule = |&(_, is_numeric): &(String, bool)| if is_numeric { "--:" } else { "---" }.into();
    let rows = rows.iter().map(|row| line(row.iter().map(cell).collect()));
    line(columns.iter().map(|(title, _)| cell(title)).collect())
        + &line(columns.iter().map(rule).collect())
        + &within(BLOCK_BYTES, rows, "rows")
}

/// The first cases that went wrong, if their outputs are known.
fn cases(book: &Casebook) -> String {
    let standing = if book.runs.len() > 1 { Standing::Broken } else { Standing::Failing };
    let wrong: Vec<_> = book.cases.iter().filter(|entry| entry.standing == standing).collect();
    let shown = wrong.iter().take(CASES_SHOWN).filter_map(|entry| case(entry, book));
    let shown: Vec<_> = shown.collect();
    if shown.is_empty() {
        return String::new();
    }
    let units = format!("{}s", book.unit);
    let title = format!("Outputs of {standing} {units}: {} of {}", shown.len(), wrong.len());
    let runs = letters(book).iter().zip(&book.runs);
    let runs: Vec<_> = runs
        .map(|(letter, name)| format!("{letter}{}", code(&printable(&shorten(name, TEXT_CHARS)))))
        .collect();
    let intro = format!("{}. Texts are cut at {TEXT_CHARS} characters.", runs.join(", "));
    folded(&title, &format!("{intro}\n\n{}", within(2 * BLOCK_BYTES, shown.into_iter(), &units)))
}

fn case(entry: &Entry, book: &Casebook) -> Option<String> {
    let texts = entry.excerpts.as_ref()?;
    let mut parts = vec![("input".to_owned(), &texts.input), ("expected".into(), &texts.expected)];
    for ((letter, &side), reply) in letters(book).iter().zip(&entry.sides).zip(&texts.replies) {
        parts.push((format!("{letter}{}", result_of(side, book).1), &reply.output));
        parts.push((format!("{letter}why"), &reply.complaint));
    }
    let part = |(label, text): (String, &Option<String>)| {
        let text = printable_lines(&shorten(text.as_ref()?, TEXT_CHARS));
        Some(format!("[{}] {}\n", printable(&label), text.replace('\n', "\n    ")))
    };
    let body: String = parts.into_iter().filter_map(part).collect();
    let fence = fence(&body, 3);
    Some(format!(
        "**{}**\n\n{fence}text\n{body}{fence}\n\n",
        code(&printable(&shorten(&entry.id, TEXT_CHARS)))
    ))
}

/// More backticks than `text` has in a row.
fn fence(text: &str, least: usize) -> String {
    let longest = text.split(|letter| letter != '`').map(str::len).max().unwrap_or(0);
    "`".repeat(least.max(longest + 1))
}

fn code(text: &str) -> String {
    let (fence, pad) = (fence(text, 1), if text.contains('`') { " " } else { "" });
    format!("{fence}{pad}{text}{pad}{fence}")
}

/// As [`inline`], at the start of a line, where more has a meaning.
fn opening(text: &str) -> String {
    let mut line = inline(text);
    let at = line.find(|letter: char| !letter.is_ascii_digit()).unwrap_or(0);
    let marks: &[char] = if at == 0 { &['-', '+', '=', '/'] } else { &['.', ')'] };
    if line[at..].starts_with(marks) {
        line.insert(at, '\\');
    }
    line
}

/// `text` with no markup of its own, but for code between backticks, as our messages have.
fn inline(text: &str) -> String {
    let text = printable(&shorten(text, PROSE_CHARS));
    let (mut rest, mut words) = (text.trim(), Vec::new());
    while !rest.is_empty() {
        let quoted = rest.strip_prefix('`').and_then(|code| code.find('`')).map_or(0, |at| at + 2);
        let end = rest[quoted..].find(' ').map_or(rest.len(), |at| quoted + at);
        words.push(word(&rest[..end]));
        rest = rest[end..].trim_start();
    }
    words.join(" ")
}

fn word(word: &str) -> String {
    let opened = word.trim_start_matches('(');
    let core = opened.trim_end_matches([',', ';', ':', '.', ')', '?', '!']);
    let is_harmless = |letter: char| {
        !letter.is_ascii() || letter.is_ascii_alphanumeric() || "-+./%'=,_".contains(letter)
    };
    let is_amount = core.strip_prefix('$').is_some_and(|amount| amount.parse::<f64>().is_ok());
    let is_link = ["www.", "gh-"].iter().any(|start| core.to_lowercase().contains(start));
    let quoted = core.strip_prefix('`').and_then(|code| code.strip_suffix('`'));
    let shown = match quoted.filter(|code| !code.trim().is_empty() && !code.contains('`')) {
        Some(quoted) => code(quoted),
        None if is_amount || core.chars().all(is_harmless) && !is_link => core.replace('_', "\\_"),
        None if core.contains('(') => return code(word),
        None => code(core),
    };
    format!("{}{shown}{}", &word[..word.len() - opened.len()], &opened[core.len()..])
}
