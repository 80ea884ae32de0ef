fn main() -> std::process::ExitCode {
    std::process::ExitCode::from(kinfuzz::cli::main() as u8)
}
