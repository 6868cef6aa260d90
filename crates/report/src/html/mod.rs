//! Draws a report as one HTML page, with no script and nothing to fetch.

mod axis;
mod cases;
mod svg;

use trialgate_records::shorten;

use crate::document::escaped;
use crate::{Block, Report, Table, Tone};

const STYLE: &str = include_str!("style.css");
const POLICY: &str =
    "default-src 'none'; style-src 'unsafe-inline'; base-uri 'none'; form-action 'none'";

pub(crate) fn draw(report: &Report) -> String {
    let first = report.headlines().into_iter().next().unwrap_or("trialgate".into());
    let title = escaped(&shorten(&first, 120));
    let blocks: String = report.page.blocks.iter().map(block).collect();
    let room = Report::limits(report.casebooks.len()).any;
    let books = report.casebooks.iter().enumerate();
    let cases: String = books.map(|(number, book)| cases::draw(book, number, room)).collect();
    let skip = report.casebooks.first().map(|book| book.unit);
    let skip = skip
        .map(|unit| format!(r##"<a href="#cases-0">Go to the {unit}s</a>"##))
        .unwrap_or_default();
    let version = env!("CARGO_PKG_VERSION");
    format!(
        r#"<!DOCTYPE html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="{POLICY}">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>{title}</title>
<style>
{STYLE}</style>
</head>
<body>
<header><h1>trialgate report</h1>{skip}</header>
<main>
{blocks}{cases}</main>
<footer>trialgate {version}</footer>
</body>
</html>
"#
    )
}

fn class(tone: Tone) -> &'static str {
    match tone {
        Tone::Good => "good",
        Tone::Bad => "bad",
        Tone::Doubtful => "doubtful",
        Tone::Plain => "plain",
    }
}

fn block(block: &Block) -> String {
    match block {
        Block::Headlines(lines) => {
            let line = |(tone, label, text): &(Tone, String, String)| {
                let (tone, label, text) = (class(*tone), escaped(label), escaped(text));
                format!("<p><strong class=\"{tone}\">{label}</strong> <span>{text}</span></p>\n")
            };
            format!(
                "<div class=\"headlines\">\n{}</div>\n",
                lines.iter().map(line).collect::<String>()
            )
        }
        Block::Text(text) => format!("<p>{}</p>\n", escaped(text)),
        Block::Fields(fields) => {
            let field = |(label, text): &(String, String)| {
                format!("<dt>{}</dt><dd>{}</dd>\n", escaped(label), escaped(text))
            };
            format!("<dl>\n{}</dl>\n", fields.iter().map(field).collect::<String>())
        }
        Block::List(title, items) => {
            let items = items.iter().map(|item| format!("<li>{}</li>\n", escaped(item)));
            format!("<h2>{}</h2>\n<ul>\n{}</ul>\n", escaped(title), items.collect::<String>())
        }
        Block::Table(rows) => table(&rows.without_bars()),
        Block::Figure(figure) => svg::draw(figure),
    }
}

fn table(Table { columns, rows }: &Table) -> String {
    let line = |tag: &str, cells: &mut dyn Iterator<Item = &String>| {
        let cells = cells.zip(columns).map(|(text, &(_, is_numeric))| {
            let class = if is_numeric { r#" class="number""# } else { "" };
            format!("<{tag}{class}>{}</{tag}>", escaped(text))
        });
        format!("<tr>{}</tr>\n", cells.collect::<String>())
    };
    let head = line("th", &mut columns.iter().map(|(title, _)| title));
    let body: String = rows.iter().map(|row| line("td", &mut row.iter())).collect();
    // A table that is too wide scrolls, which a keyboard can do only if it takes the focus.
    format!(
        "<div class=\"table\" tabindex=\"0\"><table>\n<thead>{head}</thead>\n<tbody>\n{body}</tbody></table></div>\n"
    )
}
