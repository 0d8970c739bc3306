//! What both programs say of themselves.

use rebase_mcp_tests::programs::VERSION;
use rebase_mcp_tests::{Launch, Run, Sandbox, assert_contains};

#[test]
fn both_programs_give_their_version_and_help_and_start_nothing() {
    let sandbox = Sandbox::new();
    for command in [Launch::shim_command, Launch::daemon_command] {
        let answer = |option| {
            Run::of(command(&sandbox.launch()).arg(option), b"")
                .ok()
                .stdout
        };
        assert_contains!(answer("--version"), VERSION);
        assert_contains!(answer("--help"), "Usage:", "init");
    }
    assert!(!sandbox.state().exists());
}

#[cfg(unix)]
#[test]
fn completions_offer_the_public_commands_and_the_editors() {
    let sandbox = Sandbox::new();
    for shell in ["zsh", "fish", "powershell", "elvish"] {
        assert_contains!(sandbox.run(&["completions", shell]).ok().stdout, "doctor");
    }
    let script = sandbox.run(&["completions", "bash"]).ok().stdout;
    let complete = |words: &str| {
        let ask = format!(
            "{script}\nCOMP_WORDS=(rebase-mcpd {words}); COMP_CWORD=$((${{#COMP_WORDS[@]}} - 1))\n\
             $(complete -p rebase-mcpd | sed 's/.* -F //') \"${{COMP_WORDS[COMP_CWORD]}}\" \"${{COMP_WORDS[COMP_CWORD-1]}}\"\n\
             echo \"${{COMPREPLY[@]}}\""
        );
        Run::of(&mut sandbox.launch().command("bash"), ask.as_bytes())
            .ok()
            .stdout
    };
    assert_eq!(complete("doc"), "doctor\n");
    assert_eq!(complete("init --agent cu"), "cursor\n");
    assert_eq!(complete("k"), "\n");
}
