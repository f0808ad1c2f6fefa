"""The one session that is always brought back."""
