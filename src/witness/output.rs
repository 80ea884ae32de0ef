//! Whether a script prints what its report quotes as the wrong output.

use crate::pattern;

/// A shorter line could be part of the report's prose by chance.
const FEWEST_CHARACTERS: usize = 8;

/// Each printed line is held against each quoted one.
const MOST_LINES: usize = 2000;

#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) enum Recurrence {
    /// It prints the quoted lines, or itself announces the bug.
    Recurs,
    /// It prints the telling numbers that the report's prose gives.
    Likely,
    /// The quoted lines now hold numbers that the report, or another line, gives.
    Corrected,
    Unknown,
}

/// A line as its words and its numbers.
#[derive(PartialEq)]
struct Line {
    text: String,
    words: String,
    numbers: Vec<f64>,
}

impl Line {
    fn of(line: &str) -> Self {
        let number = pattern!(r"-?(\b((?i:nan|inf)|True|False|None)\b|\b\d+\.?\d*(e[-+]?\d+)?)");
        let value = |text: &str| match text {
            "None" => f64::MIN,
            _ => text.parse().unwrap_or(f64::from(text == "True")),
        };
        Self {
            text: line.split_whitespace().collect(),
            words: number.replace_all(line, "#").split_whitespace().collect(),
            numbers: number.find_iter(line).map(|found| value(found.as_str())).collect(),
        }
    }

    /// Equal but for the last digits, which differ between machines.
    fn repeats(&self, other: &Self) -> bool {
        self.words == other.words && are_close(&self.numbers, &other.numbers)
    }
}

fn are_close(ours: &[f64], theirs: &[f64]) -> bool {
    // Errors at the level of rounding differ between machines altogether.
    let is_noise = |number: &f64| (1e-17..1e-13).contains(&number.abs());
    let is_close = |(a, b): (&f64, &f64)| {
        a == b || (a.is_nan() && b.is_nan()) || (a / b - 1.0).abs() < 1e-3 || (is_noise(a) && is_noise(b))
    };
    ours.len() == theirs.len() && ours.iter().zip(theirs).all(is_close)
}

fn is_version(line: &str) -> bool {
    pattern!(r"\d+\.\d+\.\d+").is_match(line)
}

pub(crate) fn shows_results(output: &str) -> bool {
    output.lines().any(|line| !is_version(line) && (!Line::of(line).numbers.is_empty() || line.contains("[]")))
}

pub(crate) fn recurrence(quoted: &str, code: &str, output: &str) -> Recurrence {
    let wish = pattern!(r"(?i)\b(should( be)?|expect(ed|ing)?|instead of|rather than|correct(ly)?)\b");
    let complaints: Vec<&str> = quoted.lines().take(MOST_LINES).filter_map(|line| wish.split(line).next()).collect();
    let wrong: Vec<Line> = complaints.iter().map(|line| Line::of(line)).collect();
    let lines = |keep: &dyn Fn(&str) -> bool| -> Vec<Line> {
        output
            .lines()
            .take(MOST_LINES)
            .filter(|line| !is_version(line) && keep(line))
            .map(Line::of)
            .filter(|line| !line.numbers.is_empty())
            .collect()
    };
    let (printed, all) = (lines(&|line| !wish.is_match(line)), lines(&|_| true));
    let is_quoted = |line: &Line| {
        let is_within = |quote: &Line| line.text.len() >= FEWEST_CHARACTERS && quote.text.contains(&line.text);
        wrong.iter().any(|quote| quote.repeats(line) || is_within(quote))
    };
    // Quoted lines of the printed form that this run did not print. A result of any form may replace a `None`.
    let is_gone = |quote: &Line| {
        printed.iter().any(|line| line.words == quote.words || quote.text == "None")
            && !printed.iter().any(|line| line.repeats(quote))
    };
    let any_is_gone = wrong.iter().any(is_gone);
    let numbers: Vec<f64> = all.iter().flat_map(|line| line.numbers.clone()).collect();
    let is_printed = |run: &Vec<f64>| numbers.windows(run.len()).any(|window| are_close(window, run));
    let sentences = quoted.lines().take(MOST_LINES).flat_map(|line| pattern!(r"[a-z`)]\. ").split(line));
    let telling =
        telling_numbers(&sentences.filter_map(|sentence| wish.split(sentence).next()).collect::<Vec<_>>(), code);
    if announces_the_bug(code, output) || (!printed.is_empty() && printed.iter().all(is_quoted) && !any_is_gone) {
        return Recurrence::Recurs;
    }
    let is_odd = |line: &&Line| {
        line.numbers.iter().any(|number| !number.is_finite())
            && !pattern!(r"(?i)\b(nan|inf)\b").is_match(&without_comments(code))
    };
    if printed.iter().filter(is_odd).any(is_quoted) {
        return Recurrence::Likely;
    }
    // Garbage changes too. A corrected number agrees with the other side, or is one that the report gives.
    let given = Line::of(&format!("{:.20000} {code:.20000}", quoted)).numbers;
    let has_twin = |line: &Line| all.iter().filter(|other| are_close(&other.numbers, &line.numbers)).count() > 1;
    let is_given = |number: &f64| {
        let count = |list: &[f64]| list.iter().filter(|other| are_close(&[**other], &[*number])).count();
        number.abs() < 1e-13 || count(&given) > 0 || count(&numbers) > 1
    };
    let mut changed = printed.iter().filter(|line| !is_quoted(line)).peekable();
    let is_corrected = match changed.peek() {
        Some(_) => changed.all(|line| line.numbers.iter().all(is_given)),
        // With both a good and a bad run quoted, only two sides that now agree say which is which.
        None => printed.iter().any(has_twin),
    };
    match any_is_gone && is_corrected {
        true => Recurrence::Corrected,
        false if !telling.is_empty() && telling.iter().all(is_printed) => Recurrence::Likely,
        false => Recurrence::Unknown,
    }
}

fn without_comments(code: &str) -> String {
    code.lines().filter_map(|line| line.split('#').next()).collect::<Vec<_>>().join("\n")
}

/// The lists, long numbers, NaNs and infinities in `complaints` that are not the script's own input.
fn telling_numbers(complaints: &[&str], code: &str) -> Vec<Vec<f64>> {
    let item =
        pattern!(r"\[(?:[-+\d\s.,e]|(?i:nan|inf)|True|False){3,}\]|-?\b(?i:nan|inf)\b|-?\b\d[\d.]{4,}(e[-+]?\d+)?");
    let own = Line::of(&without_comments(code)).numbers;
    let items = complaints.iter().flat_map(|line| item.find_iter(line)).map(|found| found.as_str());
    let is_number = |text: &&str| {
        text.starts_with('[')
            || !text.contains(char::is_numeric)
            || (text.matches('.').count() == 1 && !text.ends_with(".0"))
    };
    let runs = items.filter(is_number).map(|text| Line::of(text).numbers).filter(|run| !run.is_empty());
    runs.take(MOST_LINES).filter(|run| !own.windows(run.len()).any(|window| are_close(window, run))).collect()
}

/// Whether the script printed a line such as "BUG REPRODUCED" from a branch of its own comparison.
fn announces_the_bug(code: &str, output: &str) -> bool {
    let branch = pattern!(r#"(?m)^\s*(?:if|elif|else|except)\b.*:\s*print\(f?["']([^"'{\\]+)"#);
    let is_bad = |text: &str| {
        pattern!(r"\b(BUG|FAIL(ED)?|MISMATCH|REPRODUCED|WRONG|[Bb]ug (reproduced|confirmed|detected))\b").is_match(text)
            && !pattern!(r"(?i)\b(no|not|fixed)\b").is_match(text)
    };
    branch.captures_iter(code).any(|found| is_bad(&found[1]) && output.contains(found[1].trim()))
}

#[cfg(test)]
mod tests {
    use super::Recurrence::*;
    use super::*;

    #[test]
    fn quoted_lines_recur_up_to_their_last_digits() {
        assert_eq!(recurrence("It prints\nfast: 1.23456\nslow: nan", "", "2.5.1\nfast:  1.23457\nslow: nan\n"), Recurs);
        assert_eq!(recurrence("fast: 1.5\nslow: nan", "", "fast: 1.5\nslow: 1.5"), Corrected);
    }

    #[test]
    fn other_garbage_is_no_correction() {
        assert_eq!(recurrence("fast: 1.5\nslow: 7e21", "", "fast: 1.5\nslow: 3e-8"), Unknown);
    }

    #[test]
    fn the_output_that_a_report_wishes_for_is_not_the_wrong_one() {
        let quoted = "gives tensor([0.0]), should be tensor([2.0])";
        assert_eq!(recurrence(quoted, "", "tensor([0.0])"), Recurs);
        assert_eq!(recurrence(quoted, "", "tensor([2.0])"), Unknown);
        assert_eq!(recurrence("before:\nsum 2\nnow:\nsum 0", "", "sum 2"), Unknown);
        assert_eq!(recurrence("sum 2", "", ""), Unknown);
    }

    #[test]
    fn numbers_in_prose_count_unless_they_are_the_input() {
        let (quoted, code) = ("For [1, 2] the slopes are [4, 0], and the sum is 0.31250", "f([1, 2])");
        assert_eq!(recurrence(quoted, code, "slopes [4. 0.]\ntotal 0.3125"), Likely);
        assert_eq!(recurrence(quoted, code, "slopes [4. 2.]\ntotal 0.3125"), Unknown);
        assert_eq!(recurrence("It drops the NaN", "f(float('nan'))", "y nan"), Unknown);
    }

    #[test]
    fn a_banner_is_no_announcement() {
        assert_eq!(recurrence("", "if a != b:\n    print('BUG: differs')", "BUG: differs"), Recurs);
        assert_eq!(recurrence("", "print('BUG in pooling')", "BUG in pooling"), Unknown);
    }
}
