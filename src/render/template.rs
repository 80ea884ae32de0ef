//! The templates under `templates/`, which are built into the binary.

use std::sync::LazyLock;

use include_dir::{Dir, include_dir};
use minijinja::{AutoEscape, Environment, Value};

static FILES: Dir = include_dir!("$CARGO_MANIFEST_DIR/templates");

static ENGINE: LazyLock<Environment> = LazyLock::new(|| {
    let mut engine = Environment::new();
    engine.set_trim_blocks(true);
    engine.set_keep_trailing_newline(true);
    engine.set_auto_escape_callback(|_| AutoEscape::None);
    for file in FILES.files().chain(FILES.dirs().flat_map(Dir::files)) {
        let name = file.path().to_str().and_then(|path| path.strip_suffix(".py.j2")).expect("a template's name");
        engine.add_template(name, file.contents_utf8().expect("UTF-8")).expect("the built-in templates parse");
    }
    engine
});

pub(super) fn fill(name: &str, values: Value) -> String {
    ENGINE.get_template(name).and_then(|template| template.render(values)).expect("the built-in templates render")
}
