"""Waits for Triton's compiler to be imported, then gives way to the user's own `sitecustomize`.

Every Python that the command starts runs this file, so it keeps to syntax that all of them read.
"""
# mypy: allow-untyped-defs, allow-untyped-calls

import os
import sys

HERE = os.path.dirname(os.path.abspath(__file__))
SPOOL = os.path.dirname(HERE)


class CompilerFinder:
    def find_spec(self, name, path=None, target=None):
        if name != "triton.compiler.compiler":
            return None
        others = [f for f in sys.meta_path if f is not self and hasattr(f, "find_spec")]
        spec = next(filter(None, (finder.find_spec(name, path, target) for finder in others)), None)
        if spec is not None:
            spec.loader = HookingLoader(spec.loader)  # type: ignore[assignment]
        return spec


class HookingLoader:
    def __init__(self, loader):
        self.loader = loader

    def __getattr__(self, name):
        return getattr(self.loader, name)

    def exec_module(self, module):
        import runpy

        self.loader.exec_module(module)
        runpy.run_path(os.path.join(SPOOL, "recorder.py"))["Recorder"](SPOOL).attach(module)


if __name__ == "sitecustomize":
    # Of nested runs, only the innermost records.
    if os.environ.get("LAYOUTCHECK_SPOOL") == SPOOL and hasattr(os, "register_at_fork"):
        sys.meta_path.insert(0, CompilerFinder())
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
