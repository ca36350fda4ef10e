"""Imports faceaudit's other top-level packages as submodules of this one, for the Python API.

`analysis`, `annotation`, `scoring` and `workflow` are also likely names for a user's own modules. Here, `scoring` is
loaded as `faceaudit._isolated.scoring`, and import statements inside the loaded modules resolve to those private names.
So the API neither reads nor sets the four public names in `sys.modules`, and it leaves `sys.path` as it is.
"""

import builtins
import sys
from collections.abc import Mapping, Sequence
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from pathlib import Path
from types import CodeType, ModuleType

PACKAGE_NAMES = ("analysis", "annotation", "scoring", "workflow")
PREFIX = f"{__name__}."

# The directory that holds the packages: a checkout, or site-packages.
__path__ = [str(Path(__file__).parent.parent)]


class IsolatedFinder:
    def find_spec(self, name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        spec = PathFinder.find_spec(name, path, target) if name.startswith(PREFIX) else None
        if spec and spec.origin:
            spec.loader = IsolatedLoader(name, spec.origin)
        return spec


class IsolatedLoader(SourceFileLoader):
    def exec_module(self, module: ModuleType) -> None:
        # Functions keep their module's builtins, so this also applies to an import inside a function.
        vars(module)["__builtins__"] = vars(builtins) | {"__import__": _import_isolated}
        super().exec_module(module)

    def get_code(self, fullname: str) -> CodeType | None:
        code = super().get_code(fullname)
        # Numba names a function's cache file after its qualified name, and imports the module that is recorded in that
        # file. The API and the commands must therefore not share one.
        return _prefix_qualified_names(code) if code and "numba" in code.co_names else code


def _import_isolated(
    name: str,
    globals: Mapping[str, object] | None = None,
    locals: Mapping[str, object] | None = None,
    fromlist: Sequence[str] = (),
    level: int = 0,
) -> ModuleType:
    package_name = name.partition(".")[0]
    if level or package_name not in PACKAGE_NAMES:
        return builtins.__import__(name, globals, locals, fromlist, level)
    module = builtins.__import__(PREFIX + name, globals, locals, fromlist)
    return module if fromlist else sys.modules[PREFIX + package_name]


def _prefix_qualified_names(code: CodeType) -> CodeType:
    constants = [_prefix_qualified_names(value) if isinstance(value, CodeType) else value for value in code.co_consts]
    return code.replace(co_qualname=f"isolated.{code.co_qualname}", co_consts=tuple(constants))


sys.meta_path.insert(0, IsolatedFinder())
