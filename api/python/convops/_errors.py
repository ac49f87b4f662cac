"""The library's statuses as exceptions."""


class Error(RuntimeError):
    """Any failure of the library, with its message."""


class InvalidError(Error, ValueError):
    """An argument breaks a rule."""


class UnsupportedError(Error, NotImplementedError):
    """The request is well formed, but this build cannot serve it."""


class NoDeviceError(Error):
    """The device, its driver or its back end is absent."""


class _OutOfMemoryError(Error, MemoryError):
    pass


class _FileError(Error, OSError):
    pass


BY_STATUS: dict[int, type[Error]] = {
    1: InvalidError,
    2: UnsupportedError,
    3: _OutOfMemoryError,
    4: NoDeviceError,
    6: _FileError,
}
