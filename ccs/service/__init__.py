"""The service that runs the tick: under systemd, under launchd, or from a crontab line."""
