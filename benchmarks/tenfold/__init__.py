"""The command at its usual size and at ten times that."""
