"""The connector in a real Spark. `make test-spark` names these files; `make test` passes them by."""
