"""Memory for results and workspaces."""

import ctypes
import functools
import threading

import numpy as np

from convops._binding import library as c
from convops._binding.plan import context_for

_ALIGNMENT = 64


class Block:
    """Aligned bytes on a device. numpy.asarray views them, but only the host's may be touched."""

    def __init__(self, device: str, size: int) -> None:
        self.device = device
        self.size = size
        if device == "cpu":
            # NumPy asks for huge pages, so a fresh result takes fewer page faults.
            self._owner: object = (host := np.empty(size + _ALIGNMENT, np.uint8))
            self.address: int = host.ctypes.data + -host.ctypes.data % _ALIGNMENT
        else:
            context = context_for(device)
            self._owner = (memory := c.Handle(functools.partial(c.memory_free, context)))
            c.memory_allocate(context, max(size, 1), memory)
            self.address = memory.value or 0

    @property
    def __array_interface__(self) -> dict[str, object]:
        return {
            "version": 3,
            "shape": (self.size,),
            "typestr": "|u1",
            "data": (self.address, False),
        }

    def wait(self) -> None:
        """Returns once the device has finished the work on its default stream."""
        c.memory_copy(context_for(self.device), (ctypes.c_char * 1)(), self.address, 1, None)


class _Workspaces(threading.local):
    def __init__(self) -> None:
        self.by_device: dict[str, Block] = {}


_workspaces = _Workspaces()


def workspace(device: str, size: int) -> Block:
    """The calling thread's workspace, which is kept: fresh pages cost more than a small layer."""
    block = _workspaces.by_device.get(device)
    if block is None or block.size < size:
        # On the host it at least doubles, since the pages that no plan touches cost no memory.
        doubled = 2 * block.size if block and device == "cpu" else 0
        try:
            block = Block(device, max(size, doubled))
        except MemoryError:
            block = Block(device, size)
        _workspaces.by_device[device] = block
    return block
