"""Plug-ins that are defined in a notebook or script, and the digest that stands for them in ids."""

import dis
import hashlib
import importlib
import inspect
import io
import pickle
import sys
import sysconfig
from contextlib import suppress
from functools import cache, cached_property
from pathlib import Path
from types import CodeType, FunctionType, ModuleType

from ray_imitation.errors import InputError
from ray_imitation.machine import cache_folder

SESSION = "__main__"

_PACKAGE = Path(__file__).parents[1]
_SYSTEM = ("/proc", "/sys", "/etc", "/usr/lib", "/usr/share", sysconfig.get_path("stdlib"))
_CACHES = (".cache", "__pycache__", ".triton", "torchinductor_")


def fingerprint(function: object) -> tuple[str, set[CodeType]]:
    """A digest of a function with the user's functions and values that it uses, and their code."""
    describer = _Describer(text := io.BytesIO())
    try:
        describer.dump(function)
    except (pickle.PicklingError, TypeError, ValueError, RecursionError) as error:
        raise InputError(
            f"the function uses a value that cannot be made part of a trial's id ({error}). Make "
            "that value inside the function, or move the function to a module"
        ) from None
    return hashlib.sha256(text.getvalue()).hexdigest(), describer.code


def is_library_file(path: Path) -> bool:
    """Whether a file belongs to Python, the system, an installed package or a library's cache."""
    return (
        any(path.is_relative_to(str(folder)) for folder in (*_SYSTEM, cache_folder(), _PACKAGE))
        or any(part.startswith(_CACHES) for part in path.parent.parts)
        or any(map(_holds_installed_packages, path.parents))
    )


@cache
def _holds_installed_packages(folder: Path) -> bool:
    return folder.name.endswith("-packages") or any(folder.glob("*.dist-info"))


def _is_library(module: str | None) -> bool:
    package = (module or SESSION).partition(".")[0]
    file = getattr(sys.modules.get(package), "__file__", None) if package != SESSION else None
    return package in sys.stdlib_module_names or bool(file and is_library_file(Path(file)))


class _Describer(pickle.Pickler):
    """Writes the user's code and values out in full, where pickle would write only names."""

    def __init__(self, file: io.BytesIO) -> None:
        super().__init__(file, protocol=4)
        self.fast = True  # equal values give equal bytes, whether or not they are one object
        self.code: set[CodeType] = set()
        self._seen: set[object] = set()

    def persistent_id(self, value: object) -> object:
        if isinstance(value, set | frozenset):
            return ("set", sorted(value, key=repr))
        if isinstance(value, ModuleType):
            return value.__name__
        if isinstance(value, CodeType):
            self.code.add(value)
            return (value.co_code, value.co_consts, value.co_names, value.co_varnames)
        if isinstance(value, property | cached_property):
            return ("property", value.fget if isinstance(value, property) else value.func)
        if (torch := sys.modules.get("torch")) and isinstance(value, torch.Tensor):
            return (str(value.dtype), value.tolist())  # its pickle holds a memory address
        if not isinstance(value, FunctionType | type):
            is_wrapper = callable(value) or isinstance(value, classmethod)
            is_wrapper &= _is_library(type(value).__module__)  # the user's own may hold state
            wrapped = getattr(value, "__wrapped__", None) if is_wrapper else None
            return ("wrapper", wrapped) if wrapped else None
        is_closure = isinstance(value, FunctionType) and "<locals>" in value.__qualname__
        if (_is_library(value.__module__) and not is_closure) or value in self._seen:
            return f"{value.__module__}:{value.__qualname__}"
        self._seen.add(value)
        if isinstance(value, FunctionType):
            return _function_parts(value)
        members = vars(value).items()
        own = {k: v for k, v in members if isinstance(v, FunctionType) or not _is_internal(k)}
        return (value.__bases__, own)


def _is_internal(name: str) -> bool:
    return name.startswith(("__", "_abc_"))


def _function_parts(function: FunctionType) -> tuple[object, ...]:
    codes = [function.__code__]
    for code in codes:
        codes += [each for each in code.co_consts if isinstance(each, CodeType)]
    variables, names = {}, sorted({name for code in codes for name in code.co_names})
    for name, cell in zip(codes[0].co_freevars, function.__closure__ or (), strict=True):
        variables[name] = cell.cell_contents
    for step in (step for code in codes for step in dis.get_instructions(code)):
        is_read = step.opname in ("LOAD_GLOBAL", "LOAD_NAME")  # the latter in a class's body
        if is_read and step.argval in function.__globals__:
            variables[step.argval] = function.__globals__[step.argval]
        elif is_read and step.argval in ("globals", "eval", "exec"):
            raise ValueError(f"whatever `{step.argval}` reaches")
        elif step.opname == "IMPORT_NAME" and step.argval:
            with suppress(ImportError):
                variables[step.argval] = importlib.import_module(step.argval)
    # Of the user's own modules, what is in memory counts: the file may have changed since.
    modules = [each for each in variables.values() if isinstance(each, ModuleType)]
    for module in modules:
        if not _is_library(module.__name__):
            used = {name: vars(module)[name] for name in names if name in vars(module)}
            variables |= {f"{module.__name__}.{name}": each for name, each in used.items()}
            modules += [m for m in used.values() if isinstance(m, ModuleType) and m not in modules]
    variables |= {f".{k}": value for k, value in vars(function).items() if not _is_internal(k)}
    source = ""
    if function.__name__ != "<lambda>":  # whose source would be the whole line that holds it
        with suppress(OSError):
            source = inspect.getsource(function)
    return (codes[0], source, function.__defaults__, function.__kwdefaults__, variables)
