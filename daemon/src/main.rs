fn main() -> std::process::ExitCode {
    rebase_mcpd::main()
}
