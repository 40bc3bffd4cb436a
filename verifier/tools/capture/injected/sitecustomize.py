"""Hooks modules as they are imported, then gives way to the user's own `sitecustomize`.

Every Python that the command starts runs this file, so it keeps to syntax that all of them read.
"""
# mypy: allow-untyped-defs, allow-untyped-calls

import os
import sys

HERE = os.path.dirname(os.path.abspath(__file__))
SPOOL = os.path.dirname(HERE)
PACKAGE = "layoutcheck_injected"
# The functions of that package which are called on a module, once it is imported.
HOOKS = [
    ("triton.compiler.compiler", "recorder.attach"),
    ("lit.TestRunner", "tool_calls.watch_lit"),
]
HOOKS_WITHOUT_GPU = [
    ("triton.compiler.compiler", "triton_stand_in.skip_binaries"),
    ("triton.compiler.compiler", "triton_stand_in.replace_blas"),
    ("triton.runtime.driver", "triton_stand_in.replace_driver"),
    ("triton.runtime.autotuner", "triton_stand_in.compile_every_config"),
    ("triton.testing", "triton_stand_in.skip_timing"),
    ("torch", "torch_stand_in.attach"),
    ("unittest.result", "stops.watch_unittest"),
]


def load(name):
    """A function of the package, whatever the program has done to sys.path."""
    from importlib import import_module, machinery, util

    if PACKAGE not in sys.modules:
        spec = machinery.PathFinder.find_spec(PACKAGE, [HERE])
        assert spec is not None
        sys.modules[PACKAGE] = util.module_from_spec(spec)
    module, function = name.split(".")
    return getattr(import_module(PACKAGE + "." + module), function)


class HookingFinder:
    """Finds a module as usual, and has its hooks run once it is imported."""

    def __init__(self, hooks):
        self.hooks = hooks

    def find_spec(self, name, path=None, target=None):
        hooks = [hook for module, hook in self.hooks if module == name]
        if not hooks:
            return None
        others = [f for f in sys.meta_path if f is not self and hasattr(f, "find_spec")]
        spec = next(filter(None, (finder.find_spec(name, path, target) for finder in others)), None)
        if spec is not None and spec.loader is not None:
            spec.loader = HookingLoader(spec.loader, hooks)  # type: ignore[assignment]
        return spec


class HookingLoader:
    """Loads a module with its own loader, and then runs the hooks."""

    def __init__(self, loader, hooks):
        self.loader, self.hooks = loader, hooks

    def __getattr__(self, name):
        return getattr(self.loader, name)

    def exec_module(self, module):
        self.loader.exec_module(module)
        for hook in self.hooks:
            load(hook)(module)


def report_uncaught(kind, error, traceback, show=sys.excepthook):
    show(kind, error, traceback)
    load("stops.note_uncaught")(error)


if __name__ == "sitecustomize":
    # Of nested runs, only the innermost records.
    if os.environ.get("LAYOUTCHECK_SPOOL") == SPOOL and hasattr(os, "register_at_fork"):
        if os.environ.get("LAYOUTCHECK_TARGET"):
            HOOKS += HOOKS_WITHOUT_GPU
            sys.excepthook = report_uncaught
        sys.meta_path.insert(0, HookingFinder(HOOKS))
    position = [os.path.abspath(entry) for entry in sys.path].index(HERE)
    del sys.path[position]
    this_module = sys.modules.pop(__name__)
    try:
        __import__(__name__)
    except ImportError as error:
        if getattr(error, "name", __name__) != __name__:
            raise
        sys.modules[__name__] = this_module
    finally:
        # Inductor, among others, makes its workers' PYTHONPATH out of sys.path.
        sys.path.insert(position, HERE)
