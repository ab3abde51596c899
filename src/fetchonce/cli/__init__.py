"""The `fetchonce` command. Each subcommand is a module, imported when it runs."""
