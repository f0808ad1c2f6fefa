"""All that knows Claude Code's files, screen, hooks and flags."""
