"""The part of kinfuzz that runs inside a release's interpreter. Decisions stay in Rust."""
