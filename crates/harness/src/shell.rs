//! What a task's shell line names, as far as can be told without running it.

const OPERATORS: [char; 8] = [';', '|', '&', '(', ')', '<', '>', '`'];

/// Words that come before the program which a command runs.
const PREFIXES: &str = "! { do elif else env exec if nice then time timeout until uv while run";
const INTERPRETERS: &str =
    ". bash bats bun dash deno lua node perl php pwsh python python3 ruby sh source tsx zsh";

/// The words of each simple command in `line`.
fn commands(line: &str) -> Vec<Vec<String>> {
    let (mut pieces, mut quote) = (vec![String::new()], None);
    for letter in line.replace("\\\n", " ").chars() {
        match quote {
            None if "'\"".contains(letter) => quote = Some(letter),
            Some(open) if open == letter => quote = None,
            None if letter == '\n' || OPERATORS.contains(&letter) => {
                // What follows a redirection is a file, and no command.
                pieces.push(if "<>".contains(letter) { ": ".into() } else { String::new() });
                continue;
            }
            _ => {}
        }
        pieces.last_mut().into_iter().for_each(|piece| piece.push(letter));
    }
    pieces.iter().map(|piece| shlex::Shlex::new(piece).collect()).collect()
}

/// Its words, without quotes and operators.
pub(crate) fn words(line: &str) -> Vec<String> {
    commands(line).concat()
}

/// The programs that it starts, and the scripts that it hands to interpreters.
pub(crate) fn programs(line: &str) -> Vec<String> {
    let is_among = |list: &str, word: &str| list.split(' ').any(|known| known == word);
    let mut programs = Vec::new();
    for words in commands(line) {
        let mut words = words.iter().skip_while(|word| {
            let is_option = word.starts_with(|it: char| it == '-' || it.is_ascii_digit());
            is_among(PREFIXES, word) || word.contains('=') || is_option
        });
        let Some(program) = words.next() else { continue };
        programs.push(program.clone());
        if is_among(INTERPRETERS, program.rsplit('/').next().unwrap_or(program)) {
            let rest: Vec<_> = words.collect();
            match rest.iter().position(|word| !word.starts_with('-')) {
                Some(at) if at > 0 && rest[at - 1] == "-c" => {
                    programs.extend(self::programs(rest[at]))
                }
                Some(at) => programs.push(rest[at].clone()),
                None => {}
            }
        }
    }
    programs
}
