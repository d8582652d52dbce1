"""Finds the smallest change to a scene that makes a policy fail."""
