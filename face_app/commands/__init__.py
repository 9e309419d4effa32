"""The subcommands of `faces`. `arguments.py` declares them, and `table.py` names the function that runs each."""
