//! A sweep as a table for the terminal, as a page and as JUnit.

use minijinja::{Value, context};

use crate::sweep::{Cell, Status, columns};
use crate::text::plain;
use crate::text::template::fill;

const STATUSES: [Status; 5] =
    [Status::Agrees, Status::Differs, Status::Crashes, Status::Unsupported, Status::Undecided];

pub(crate) struct Results<'a> {
    pub title: String,
    /// Those of one API stand together.
    pub cells: &'a [Cell],
    pub has_baseline: bool,
}

impl Results<'_> {
    fn columns(&self) -> Vec<&'static str> {
        columns().into_iter().filter(|column| self.cells.iter().any(|cell| cell.dtype == *column)).collect()
    }

    /// For each column and then for all, the count of each status.
    fn totals(&self) -> Vec<(&'static str, [usize; 5])> {
        let count = |column: &str, status| {
            self.cells.iter().filter(|cell| cell.status == status && (column == "all" || cell.dtype == column)).count()
        };
        self.columns().into_iter().chain(["all"]).map(|column| (column, STATUSES.map(|it| count(column, it)))).collect()
    }

    fn apis(&self) -> impl Iterator<Item = &[Cell]> {
        self.cells.chunk_by(|a, b| a.api == b.api)
    }

    pub(crate) fn fails(&self, cell: &Cell) -> bool {
        if self.has_baseline { cell.is_new } else { cell.status <= Status::Differs }
    }

    pub(crate) fn table(&self) -> String {
        let mut lines = Vec::new();
        for own in self.apis() {
            for (status, is_new) in STATUSES.into_iter().flat_map(|status| [(status, true), (status, false)]) {
                let is_shown = |cell: &&Cell| {
                    (cell.status, cell.is_new) == (status, is_new) && (is_new || status <= Status::Differs)
                };
                let shown = Vec::from_iter(own.iter().filter(is_shown));
                let dtypes = Vec::from_iter(shown.iter().map(|cell| &*cell.dtype)).join(", ");
                let mark = if is_new { ", new" } else { "" };
                lines.extend(shown.first().map(|it| format!("{status}{mark}  {} in {dtypes}: {}", it.api, it.detail)));
            }
        }
        lines.extend((!lines.is_empty()).then(String::new));
        lines.push(format!("{}, {} APIs", self.title, self.apis().count()));
        lines.push(format!("{:10}{}", "", STATUSES.map(|status| format!("{status:>13}")).concat()));
        lines.extend(
            self.totals()
                .iter()
                .map(|(name, counts)| format!("{name:10}{}", counts.map(|it| format!("{it:13}")).concat())),
        );
        Vec::from_iter(lines.iter().map(|line| plain::line(line))).join("\n")
    }

    fn shown(&self, cell: &Cell) -> Value {
        let script = cell.reproducer.as_deref().map(plain::script);
        context! { script, fails => self.fails(cell), ..Value::from_serialize(cell) }
    }

    pub(crate) fn html(&self) -> String {
        let (columns, mut apis) = (self.columns(), Vec::from_iter(self.apis()));
        apis.sort_by_key(|own| own.iter().map(|cell| (!cell.is_new, cell.status)).min());
        let row = |own: &&[Cell]| {
            let cells =
                columns.iter().map(|column| own.iter().find(|cell| cell.dtype == *column).map(|it| self.shown(it)));
            let example = own.iter().filter(|cell| cell.status <= Status::Unsupported).min_by_key(|cell| cell.status);
            context! { api => own[0].api, cells => Vec::from_iter(cells), example => example.map(|it| self.shown(it)) }
        };
        let rows = Vec::from_iter(apis.iter().map(row));
        fill(
            "report/sweep.html",
            context! { title => self.title, statuses => STATUSES, totals => self.totals(), columns, rows },
        )
    }

    pub(crate) fn junit(&self) -> String {
        let suites = Vec::from_iter(self.apis().map(|own| Vec::from_iter(own.iter().map(|cell| self.shown(cell)))));
        fill("report/sweep.xml", context! { title => self.title, suites })
    }
}
