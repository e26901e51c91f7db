"""Deploys a site's new code beside the old, and lets it take over only once it answers."""
