//! Templates, which are built into the binary: those under `templates/`, and those beside the code that owns them.

use std::sync::{LazyLock, OnceLock};

use include_dir::{Dir, include_dir};
use minijinja::{AutoEscape, Environment, Value};

use super::markdown;

static FILES: Dir = include_dir!("$CARGO_MANIFEST_DIR/templates");

fn engine() -> Environment<'static> {
    let mut engine = Environment::new();
    engine.set_trim_blocks(true);
    engine.set_keep_trailing_newline(true);
    engine.set_auto_escape_callback(|_| AutoEscape::None);
    engine.add_filter("prose", markdown::prose);
    engine.add_filter("code", markdown::code);
    engine.add_filter("fenced", markdown::fenced);
    engine.add_filter("xml", xml);
    engine
}

static ENGINE: LazyLock<Environment> = LazyLock::new(|| {
    let mut engine = engine();
    // Workflows have braces of their own, and are copied as they are.
    let folders = FILES.dirs().filter(|folder| !folder.path().ends_with("init"));
    for file in FILES.files().chain(folders.flat_map(Dir::files)) {
        let name = file.path().to_str().expect("a template's name").trim_end_matches(".j2").trim_end_matches(".py");
        engine.add_template(name, file.contents_utf8().expect("UTF-8")).expect("the built-in templates parse");
    }
    engine
});

/// XML cannot hold most control characters, even escaped.
fn xml(text: &str) -> String {
    super::plain::safe(text).replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;").replace('"', "&quot;")
}

pub(crate) fn fill(name: &str, values: Value) -> String {
    ENGINE.get_template(name).and_then(|template| template.render(values)).expect("the built-in templates render")
}

/// A template that is parsed on first use.
pub(crate) struct Template(&'static str, OnceLock<Environment<'static>>);

impl Template {
    pub(crate) const fn new(source: &'static str) -> Self {
        Self(source, OnceLock::new())
    }

    pub(crate) fn fill(&self, values: Value) -> String {
        let engine = self.1.get_or_init(|| {
            let mut engine = engine();
            engine.add_template("own", self.0).expect("the built-in templates parse");
            engine
        });
        engine.get_template("own").and_then(|template| template.render(values)).expect("the built-in templates render")
    }
}

/// The template in a file beside the caller's.
macro_rules! template {
    ($file:literal) => {{
        static TEMPLATE: $crate::text::template::Template = $crate::text::template::Template::new(include_str!($file));
        &TEMPLATE
    }};
}
pub(crate) use template;

/// The files that `init` starts a repository with, by name.
pub(crate) fn starters() -> impl Iterator<Item = (&'static str, &'static str)> {
    let files = FILES.get_dir("init").into_iter().flat_map(Dir::files);
    files.filter_map(|file| Some((file.path().file_name()?.to_str()?, file.contents_utf8()?)))
}
