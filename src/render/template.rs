//! The templates under `templates/`, which are built into the binary.

use std::sync::LazyLock;

use include_dir::{Dir, include_dir};
use minijinja::{AutoEscape, Environment, Value};

use super::markdown;

static FILES: Dir = include_dir!("$CARGO_MANIFEST_DIR/templates");

static ENGINE: LazyLock<Environment> = LazyLock::new(|| {
    let mut engine = Environment::new();
    engine.set_trim_blocks(true);
    engine.set_keep_trailing_newline(true);
    engine.set_auto_escape_callback(|_| AutoEscape::None);
    engine.add_filter("prose", markdown::prose);
    engine.add_filter("code", markdown::code);
    engine.add_filter("fenced", markdown::fenced);
    engine.add_filter("xml", xml);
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

/// The files that `init` starts a repository with, by name.
pub(crate) fn starters() -> impl Iterator<Item = (&'static str, &'static str)> {
    let files = FILES.get_dir("init").into_iter().flat_map(Dir::files);
    files.filter_map(|file| Some((file.path().file_name()?.to_str()?, file.contents_utf8()?)))
}
