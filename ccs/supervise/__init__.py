"""Keeping sessions going while nobody is looking."""
