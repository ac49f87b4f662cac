"""How many cases the tests that can scale run: CONVOPS_TEST_PERCENT of the usual number."""

import os

PERCENT = int(os.environ.get("CONVOPS_TEST_PERCENT", "100"))


def scaled(count):
    return max(count * PERCENT // 100, 1)
