"""Finds the applications that are deployed on this machine, and what they depend on. Nothing that it finds is run."""
