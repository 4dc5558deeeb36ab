"""The daemon as an operator meets it: its disk tier, its controls and what it shows."""
