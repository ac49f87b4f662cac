"""DLPack in both directions, through ctypes."""

import ctypes
import math
from ctypes import POINTER, c_int32, c_int64, c_uint8, c_uint16, c_uint32, c_uint64, c_void_p
from typing import Any, NamedTuple

from numpy.typing import NDArray

from convops._binding.problem import Shape
from convops._errors import UnsupportedError


class _DLTensor(ctypes.Structure):
    _fields_ = (
        ("data", c_void_p),
        ("device_type", c_int32),
        ("device_id", c_int32),
        ("ndim", c_int32),
        ("code", c_uint8),
        ("bits", c_uint8),
        ("lanes", c_uint16),
        ("shape", POINTER(c_int64)),
        ("strides", POINTER(c_int64)),
        ("byte_offset", c_uint64),
    )


class _DLManagedTensorVersioned(ctypes.Structure):
    _fields_ = (
        ("major", c_uint32),
        ("minor", c_uint32),
        ("manager", c_void_p),
        ("deleter", c_void_p),
        ("flags", c_uint64),
        ("tensor", _DLTensor),
    )


_READ_ONLY, _IS_COPY = 1, 2
_TYPE_CODES = {0: "int", 1: "uint", 2: "float", 5: "complex", 6: "bool"}
# The types that NumPy lacks: their codes, and their sizes in bytes.
FOREIGN_TYPES = {"bfloat16": (4, 2), "float8_e4m3fn": (10, 1), "float8_e5m2": (12, 1)}
_FOREIGN_NAMES = {(code, 8 * size): name for name, (code, size) in FOREIGN_TYPES.items()}
_DEVICE_TYPES = {"cpu": 1, "cuda": 2, "hip": 10}
# Pinned host memory (3, 11) serves the CPU, and managed memory (13) the GPU.
_BACKENDS = {1: "cpu", 2: "cuda", 3: "cpu", 10: "hip", 11: "cpu", 13: "cuda"}
_DEFAULT_STREAMS = {"cpu": None, "cuda": 1, "hip": 0}

_capsule_name = ctypes.PYFUNCTYPE(ctypes.c_char_p, ctypes.py_object)(
    ("PyCapsule_GetName", ctypes.pythonapi)
)
_capsule_pointer = ctypes.PYFUNCTYPE(c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


class View(NamedTuple):
    """Where a tensor's elements lie, for as long as `owner` lives."""

    owner: object
    address: int
    device: str
    dtype: str  # as NumPy names it
    shape: Shape
    strides: Shape  # in elements
    writable: bool


def open_capsule(capsule: object) -> tuple[_DLTensor, int]:
    """The tensor and its flags. The capsule is not consumed, so it still frees the tensor."""
    name = _capsule_name(capsule)
    address = _capsule_pointer(capsule, name)
    if name == b"dltensor":
        return _DLTensor.from_address(address), 0
    if name != b"dltensor_versioned":
        raise BufferError(f"__dlpack__ returned a capsule named {name!r}")
    managed = _DLManagedTensorVersioned.from_address(address)
    if managed.major != 1:
        raise UnsupportedError(f"the version of DLPack ({managed.major}) must be at most 1")
    return managed.tensor, managed.flags


def _dtype_name(tensor: _DLTensor) -> str:
    kind = _TYPE_CODES.get(tensor.code, f"code {tensor.code}, bits ")
    name = _FOREIGN_NAMES.get((tensor.code, tensor.bits), f"{kind}{tensor.bits}")
    return name if tensor.lanes == 1 else f"{name}x{tensor.lanes}"


def view_dlpack(source: Any, name: str) -> View:
    device_type, device_id = source.__dlpack_device__()
    backend = _BACKENDS.get(device_type)
    if backend is None:
        raise UnsupportedError(
            f"the DLPack device type of {name} ({device_type}) must be CPU, CUDA or ROCm"
        )
    # PyTorch may negate a tensor lazily, by a flag that its export drops.
    is_negated = hasattr(source, "is_neg") and source.is_neg()
    if is_negated:
        source = source.resolve_neg()
    # Naming our stream makes it wait for the work that produces the tensor.
    stream = {} if backend == "cpu" else {"stream": _DEFAULT_STREAMS[backend]}
    try:
        capsule = source.__dlpack__(max_version=(1, 0), **stream)
    except TypeError:  # a producer from before DLPack 1.0
        capsule = source.__dlpack__(**stream)
    tensor, flags = open_capsule(capsule)

    shape = tuple(tensor.shape[: tensor.ndim])
    if tensor.strides:
        strides = tuple(tensor.strides[: tensor.ndim])
    else:
        strides = tuple(math.prod(shape[dim + 1 :]) for dim in range(len(shape)))
    return View(
        owner=capsule,
        address=(tensor.data or 0) + tensor.byte_offset,
        device="cpu" if backend == "cpu" else f"{backend}:{device_id}",
        dtype=_dtype_name(tensor),
        shape=shape,
        strides=strides,
        writable=not is_negated and not flags & (_READ_ONLY | _IS_COPY),
    )


class Tensor:
    """A result that NumPy cannot hold: bfloat16, fp8, or on a GPU. Any `from_dlpack` takes it."""

    def __init__(self, carrier: NDArray[Any], dtype: str, device: str) -> None:
        self._carrier = carrier
        self.shape: Shape = carrier.shape
        self.dtype = dtype
        self.device = device

    def __repr__(self) -> str:
        return f"convops.Tensor(shape={self.shape}, dtype={self.dtype!r}, device={self.device!r})"

    def __dlpack_device__(self) -> tuple[int, int]:
        backend, _, index = self.device.partition(":")
        return _DEVICE_TYPES[backend], int(index or 0)

    def __dlpack__(
        self,
        *,
        stream: int | None = None,  # a result is finished, so no stream has to wait for it
        max_version: tuple[int, int] | None = None,
        dl_device: tuple[int, int] | None = None,
        copy: bool | None = None,
    ) -> object:
        if copy or dl_device not in (None, self.__dlpack_device__()):
            raise BufferError("a convops.Tensor is exported where it lies: copy it afterwards")
        # NumPy makes the capsule, whose deleter is then C code that any thread may call at any
        # time. Only its labels are changed.
        capsule = self._carrier.__dlpack__(max_version=max_version)
        tensor, _ = open_capsule(capsule)
        tensor.device_type, tensor.device_id = self.__dlpack_device__()
        if self.dtype in FOREIGN_TYPES:
            tensor.code, _ = FOREIGN_TYPES[self.dtype]
        return capsule
