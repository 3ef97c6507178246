"""Where the work runs. `interface` says what a back end offers, and `choice` opens one."""
