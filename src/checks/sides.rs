//! The two sides of a short reproducer, and the test between them. Each function gives the forms to try, the
//! plainest first.

use crate::frameworks::Idioms;
use crate::model::{Framework, Precision, Test};
use crate::pattern;

#[derive(Clone)]
pub(crate) struct Sides {
    pub setup: Vec<String>,
    pub steps: Vec<String>,
    pub test: Test,
    /// Other steps, which must pass the test. They show that it fails for the bug alone.
    pub control: Option<Vec<String>>,
}

impl Sides {
    pub(crate) fn new(steps: Vec<String>, test: Test) -> Self {
        Self { setup: Vec::new(), steps, test, control: None }
    }

    /// For values that have `tolist`.
    pub(crate) fn holding(steps: Vec<String>, condition: String) -> Self {
        Self::new(steps, Test::Holds { condition, shown: ".tolist()".into() })
    }

    pub(crate) fn equal(steps: Vec<String>) -> Self {
        Self::new(steps, Test::Holds { condition: "actual == expected".into(), shown: String::new() })
    }

    /// With `lines` before its steps and its control.
    pub(crate) fn after(mut self, lines: &[String]) -> Self {
        self.steps.splice(..0, lines.iter().cloned());
        self.control.iter_mut().for_each(|control| drop(control.splice(..0, lines.iter().cloned())));
        self
    }
}

/// What is known of the objection that a reproducer must show.
#[derive(Clone, Copy)]
pub(crate) struct Complaint<'a> {
    pub framework: Framework,
    /// The fault, with its particulars where they are known.
    pub detail: &'a str,
    /// `None` where nothing is rounded.
    pub precision: Option<Precision>,
}

impl Complaint<'_> {
    pub(crate) fn idioms(&self) -> &'static Idioms {
        self.framework.profile().idioms
    }

    /// `steps` set `actual` and `expected` to plain values.
    pub(crate) fn close(&self, steps: Vec<String>) -> Vec<Sides> {
        let (library, tolerance) =
            (self.idioms().library, self.precision.unwrap_or(Precision::of("float32")).tolerance);
        let within =
            |atol| format!("{library}.allclose(actual, expected, rtol={tolerance}, atol={atol}, equal_nan=True)");
        let conditions = match self.precision {
            _ if self.detail.contains(" elements, not ") => vec!["actual.shape == expected.shape".to_owned()],
            Some(_) => vec![within(tolerance), within(0.0)],
            None => vec![within(tolerance), "actual.tolist() == expected.tolist()".to_owned()],
        };
        conditions.into_iter().map(|condition| Sides::holding(steps.clone(), condition)).collect()
    }

    /// For whichever way a transformed call, `actual`, departs from the plain one.
    pub(crate) fn between(&self, expected: &str, actual: &str) -> Vec<Sides> {
        let Idioms { plain, library, .. } = self.idioms();
        let both = |of: &dyn Fn(&str) -> String| {
            vec![format!("expected = {}", of(expected)), format!("actual = {}", of(actual))]
        };
        let alone = |test| vec![Sides::new(vec![format!("actual = {actual}")], test)];
        let properties = |names: &[&str]| {
            Vec::from_iter(names.iter().map(|name| Sides::equal(both(&|value| format!("{value}.{name}")))))
        };
        match self.detail {
            detail if detail.starts_with("rejects") => alone(self.not_raised()),
            detail if detail.starts_with("accepts") => alone(self.idioms().refuses()),
            detail if detail.starts_with("returns another") => properties(&["dtype", "shape"]),
            detail if detail.starts_with("gives other strides") => properties(&["stride()"]),
            detail if detail.starts_with("gives a zero") => {
                let signs =
                    ["actual", "expected"].map(|name| format!("{library}.signbit({name}[expected == 0]).tolist()"));
                vec![Sides::holding(both(plain), signs.join(" == "))]
            }
            _ => self.close(both(plain)),
        }
    }

    /// The words are filled in once the reproducer has shown them.
    pub(crate) fn not_raised(&self) -> Test {
        let name = pattern!(r"^[^:]*\((\w+)\)").captures(self.detail).map(|found| found[1].to_owned());
        Test::Accepts { name: name.unwrap_or_default(), words: String::new() }
    }
}
