//! Help, completions and usage errors.

use crate::fixture::CliFixture;

#[test]
fn help_of_every_subcommand_has_an_example() {
    let cli = CliFixture::new();
    let help = cli.run_command("--help").stdout;
    let subcommands: Vec<_> = help
        .lines()
        .skip_while(|line| *line != "Commands:")
        .skip(1)
        .map_while(|line| line.split_whitespace().next())
        .filter(|subcommand| *subcommand != "help")
        .collect();
    assert!(subcommands.len() >= 7, "{help}");
    for subcommand in subcommands {
        let help = cli.run_command(&format!("{subcommand} --help")).stdout;
        let examples = help.split("Example").nth(1).unwrap_or_default();
        assert!(examples.contains(&format!("tidegate {subcommand}")), "{help}");
    }
}

#[test]
#[cfg(unix)]
fn bash_completes_subcommands_and_rule_types() {
    const PRINT_COMPLETIONS: &str = r#"
        COMP_WORDS=("$@")
        COMP_CWORD=$(($# - 1))
        _tidegate tidegate "${@: -1}" "${@: -2:1}"
        echo "${COMPREPLY[@]}""#;
    let script = CliFixture::new().run_command("completions bash").stdout + PRINT_COMPLETIONS;
    for (command_line, expected) in [("tidegate si", "simulate"), ("tidegate check --type gw", "gw-flow gw-api-group")]
    {
        let mut bash = std::process::Command::new("bash");
        let output = bash.args(["-c", &script, "bash"]).args(command_line.split(' ')).output().unwrap();
        assert_eq!(String::from_utf8(output.stdout).unwrap().trim(), expected);
    }
}

#[test]
fn usage_error_exits_with_2() {
    for arguments in ["check", "check --type flows a.json", "push a.json", "frobnicate"] {
        assert_eq!(CliFixture::new().run_command(arguments).exit_code, 2, "{arguments}");
    }
}
