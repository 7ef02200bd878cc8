"""What the command line and the hooks share: printing, exit codes and argument parsing."""
