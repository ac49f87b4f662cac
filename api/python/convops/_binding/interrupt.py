"""Letting Ctrl-C, or any signal whose handler raises, cancel a long call into the library."""

import contextlib
from collections.abc import Generator, Iterator
from typing import Any

from convops._binding import library as c


def _catch_signals(raised: list[BaseException]) -> Generator[bool, object, None]:
    """Each `send` lets pending signal handlers run, and returns whether one has raised.

    Python runs them on entry to a callback. In a function that is before any `try`, and ctypes
    then discards the exception. A generator resumes inside its `try`.
    """
    try:
        while True:
            yield False
    except GeneratorExit:
        return
    except BaseException as error:
        raised.append(error)
    while True:
        yield True


@contextlib.contextmanager
def interruptible() -> Iterator[Any]:
    """Gives a convops_progress_fn that cancels once a signal handler raises, and raises that."""
    raised: list[BaseException] = []
    catcher = _catch_signals(raised)
    next(catcher)
    try:
        yield c.ProgressFunction(catcher.send)
    finally:
        if raised:
            raise raised[0] from None
