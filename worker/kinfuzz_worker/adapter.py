"""What the worker must know about a framework."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import AbstractContextManager, nullcontext
from types import ModuleType
from typing import Any

Json = dict[str, Any]
#: A tensor's dtype, shape and strides.
Outline = tuple[Any, tuple[int, ...], tuple[int, ...]]
Signature = list[Json]


class Adapter(ABC):
    root: ModuleType
    #: The first part of every API name.
    prefix: str
    #: The top-level packages whose functions and classes belong to the framework.
    packages: tuple[str, ...]

    @abstractmethod
    def is_namespace(self, name: str, module: ModuleType) -> bool:
        """Whether APIs are looked for in `module`, which the dotted `name` leads to."""

    @abstractmethod
    def forward_of(self, cls: type) -> Any:
        """The method that calling an instance runs, if `cls` is a module, layer or loss."""

    @abstractmethod
    def signatures(self, name: str, target: Any, is_method: bool) -> list[Signature]:
        """Signatures from the framework's own operator definitions, where it has them."""

    @abstractmethod
    def encode(self, value: Any) -> Json | None:
        """`value` as data, if it is one of the framework's own kinds."""

    @abstractmethod
    def stay_eager(self) -> None:
        """Turn compilation off, so that calls see real values."""

    @abstractmethod
    def reset(self) -> None:
        """Undo the global settings that a snippet may have changed."""

    @abstractmethod
    def operator_name(self, target: Any) -> str | None:
        """The API name of a bare operator, for callables that are in no namespace."""

    @abstractmethod
    def operator_events(self) -> AbstractContextManager[set[str]]:
        """Collects the names of the operators that run."""

    @abstractmethod
    def kernel_events(self) -> AbstractContextManager[set[str]]:
        """Collects the names of the kernels that are launched on an accelerator."""

    @abstractmethod
    def lowering_events(self) -> AbstractContextManager[set[str]]:
        """Collects the names of the operators that a compiler would be left with, and of those on the way."""

    @abstractmethod
    def dispatched(self, recorder: Any) -> AbstractContextManager[Any]:
        """Makes each operator that the framework dispatches a step of `recorder`."""

    @abstractmethod
    def is_tensor(self, value: Any) -> bool: ...

    def is_constant(self, tensor: Any) -> bool:
        """Whether a compiler sees the elements of a tensor that a function captures."""
        return False

    def storage(self, tensor: Any) -> tuple[int, int]:
        """The address of a tensor's memory, and its offset there. It raises where none can be shared."""
        raise NotImplementedError

    def scope(self) -> Json | None:
        """The call whose `with` block gives the present mode, such as one without gradients."""
        return None

    def switches(self) -> Json:
        """The compiler's global settings, by their dotted names."""
        return {}

    @abstractmethod
    def draws(self) -> AbstractContextManager[list[bool]]:
        """Holds `True` afterwards if random numbers were drawn."""

    def operators(self) -> Iterator[Json]:
        """Catalogue entries for operators that walking the namespaces cannot find."""
        return iter(())

    @abstractmethod
    def cpu_kernels(self) -> Json:
        """By operator, something that changes when one of its CPU kernels is replaced."""

    @abstractmethod
    def adopt(self, operators: list[str]) -> dict[str, str]:
        """Make APIs of the operators that plugins have added. Returns each one's name and definition."""

    def operator_types(self) -> list[Any]:
        """The classes of those APIs, where they cannot be replaced by functions."""
        return []

    @abstractmethod
    def twins(self, name: str, target: Any) -> list[Any]:
        """Other objects through which the framework itself reaches the API."""

    @abstractmethod
    def preload(self) -> None:
        """Spare each call what can be done once or not at all, such as a late import."""

    def warm_compiler(self) -> None:  # noqa: B027
        """Compile once, so that each child is spared the compiler's start."""

    def lend_compiler_files(self) -> None:  # noqa: B027
        """Let a new interpreter read what warming the compiler has built, which no report has touched."""

    def enter_child(self) -> None:  # noqa: B027
        """Take up the job's environment, which the import did not see."""

    @abstractmethod
    def tensor(self, dtype: str, shape: list[int], elements: Any) -> Any:
        """What `copy` takes. It repeats `elements`, a list or an array, until it is full."""

    @abstractmethod
    def copy(self, tensor: Any, requires_grad: bool, device: str | None) -> Any:
        """The tensor for one call, which may change it."""

    @abstractmethod
    def seed(self, may_draw: bool) -> None:
        """Put the generators back. Unless the next call `may_draw`, only those that are quick to."""

    @abstractmethod
    def on_device(self, function: Any, device: str) -> Any:
        """The function or module, so that it computes on `device`."""

    def placement(self, device: str) -> AbstractContextManager[Any]:
        """A block in which a call's arguments, its constructor and its gradient use `device` too."""
        return nullcontext()

    @abstractmethod
    def device_of(self, tensor: Any) -> str:
        """The kind of device that holds it."""

    def warm_device(self, device: str) -> None:  # noqa: B027
        """Load the libraries that many of the device's kernels need."""

    def wait(self, device: str) -> None:  # noqa: B027
        """Wait for the work that `device` has queued, and raise its fault if it had one."""

    def limit_memory(self, device: str, share: float) -> None:  # noqa: B027
        """Keep this process to its `share` of the device's memory."""

    @abstractmethod
    def with_backward(self, function: Any) -> Any:
        """The function, followed by a backward pass. It returns the first operand's gradient."""

    @abstractmethod
    def outline(self, value: Any) -> Outline | None:
        """`None` for what is no tensor."""

    @abstractmethod
    def array(self, tensor: Any) -> Any:
        """The elements, for NumPy."""

    def resolve(self, name: str) -> Any:
        target: Any = self.root
        for part in name.split(".")[1:]:
            target = getattr(target, part)
        return target
