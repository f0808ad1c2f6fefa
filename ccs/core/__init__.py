"""What everything else stands on: settings, errors, files, locks and the clock."""
