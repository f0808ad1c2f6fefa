"""Telling the person, once for each incident."""
