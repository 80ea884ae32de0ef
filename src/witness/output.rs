//! Whether a script prints what its report quotes as the wrong output.

use crate::pattern;

/// A shorter line could be part of the report's prose by chance.
const FEWEST_CHARACTERS: usize = 8;

#[derive(Debug, PartialEq)]
pub(crate) enum Recurrence {
    /// With the lines, less their white space.
    Recurs(Vec<String>),
    /// The quoted lines are printed with other numbers.
    Changed,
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
        let number = pattern!(r"-?(\b(nan|inf|True|False|None)\b|\b\d+\.?\d*(e[-+]?\d+)?)");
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
        let is_close = |(a, b): (&f64, &f64)| a == b || (a.is_nan() && b.is_nan()) || (a / b - 1.0).abs() < 1e-3;
        self.words == other.words && self.numbers.iter().zip(&other.numbers).all(is_close)
    }
}

pub(crate) fn recurrence(quoted: &str, output: &str) -> Recurrence {
    let wish = pattern!(r"(?i)\b(should be|expect(ed|ing)?|instead of|correct(ly)?)\b");
    let wrong: Vec<Line> = quoted.lines().filter_map(|line| wish.split(line).next()).map(Line::of).collect();
    let is_result = |line: &&str| !wish.is_match(line) && !pattern!(r"\d+\.\d+\.\d+").is_match(line);
    let printed: Vec<Line> =
        output.lines().filter(is_result).map(Line::of).filter(|line| !line.numbers.is_empty()).collect();
    let is_quoted = |line: &Line| {
        let is_within = |quote: &Line| line.text.len() >= FEWEST_CHARACTERS && quote.text.contains(&line.text);
        wrong.iter().any(|quote| quote.repeats(line) || is_within(quote))
    };
    // Quoted lines of the printed form that this run did not print. A result of any form may replace a `None`.
    let is_other = |quote: &Line| {
        printed.iter().any(|line| line.words == quote.words || quote.text == "None")
            && !printed.iter().any(|line| line.repeats(quote))
    };
    match (!printed.is_empty() && printed.iter().all(is_quoted), wrong.iter().any(is_other)) {
        (true, false) => Recurrence::Recurs(printed.into_iter().map(|line| line.text).collect()),
        (false, true) => Recurrence::Changed,
        // With both a good and a bad run quoted, nothing says which is which.
        _ => Recurrence::Unknown,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn quoted_lines_recur_up_to_their_last_digits() {
        let found = recurrence("It prints\nfast: 1.23456\nslow: nan", "2.5.1\nfast:  1.23457\nslow: nan\n");
        assert_eq!(found, Recurrence::Recurs(vec!["fast:1.23457".into(), "slow:nan".into()]));
        assert_eq!(recurrence("fast: 1.5\nslow: nan", "fast: 1.5\nslow: 1.5"), Recurrence::Changed);
    }

    #[test]
    fn a_missing_result_must_recur_too() {
        let quoted = "slope [1. 1.]\nNone\nslope [0. 0.]";
        let lines = ["slope[1.1.]", "None", "slope[0.0.]"].map(String::from).to_vec();
        assert_eq!(recurrence(quoted, quoted), Recurrence::Recurs(lines));
        assert_eq!(recurrence(quoted, "slope [1. 1.]\nslope [0. 0.]\nslope [0. 0.]"), Recurrence::Unknown);
    }

    #[test]
    fn the_output_that_a_report_wishes_for_is_not_the_wrong_one() {
        let quoted = "gives tensor([0.0]), should be tensor([2.0])";
        assert!(matches!(recurrence(quoted, "tensor([0.0])"), Recurrence::Recurs(_)));
        assert_eq!(recurrence(quoted, "tensor([2.0])"), Recurrence::Unknown);
        assert_eq!(recurrence("before:\nsum 2\nnow:\nsum 0", "sum 2"), Recurrence::Unknown);
        assert_eq!(recurrence("sum 2", ""), Recurrence::Unknown);
    }
}
