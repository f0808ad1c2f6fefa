"""Relays, which do a long job as a chain of fresh sessions; their questions; and the morning report."""
