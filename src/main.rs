fn main() -> std::process::ExitCode {
    kinfuzz::main()
}
