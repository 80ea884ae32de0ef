//! `cargo bench --profile dev --features bench -- torch==2.16.0`

fn main() -> anyhow::Result<()> {
    kinfuzz::throughput()
}
