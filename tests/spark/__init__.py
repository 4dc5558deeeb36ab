"""The connector in a real Spark. `make test-spark` names these files; `make test` passes them by."""

import pytest

pytest.register_assert_rewrite("tests.spark.support")
