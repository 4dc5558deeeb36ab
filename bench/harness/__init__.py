"""What the suites share. The black-box tests use its servers too."""
