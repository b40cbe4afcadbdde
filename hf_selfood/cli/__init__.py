"""The `selfood` command. A command imports torch only once its arguments and data have been checked."""
