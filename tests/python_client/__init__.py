"""The Python client, against a real daemon."""
