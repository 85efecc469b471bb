"""Helpers for timing, running commands and printing results."""
