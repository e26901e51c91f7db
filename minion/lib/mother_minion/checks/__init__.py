"""Checks of this machine's health: declared by states and pillar, run on request and all day."""
