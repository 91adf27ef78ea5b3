"""Written by px. It notes how each unittest test ends, and changes nothing else."""
import os
import sys

_HERE = os.path.dirname(os.path.abspath(__file__))
_ENDINGS = {
    "addSuccess": "passed",
    "addFailure": "failed",
    "addError": "failed",
    "addUnexpectedSuccess": "failed",
    "addSkip": "skipped",
    "addExpectedFailure": "expectedToFail",
}


def _watch(module):
    import json

    # Tests may replace these.
    open_file, write, dumps = os.open, os.write, json.dumps
    results = os.path.join(_HERE, "results.jsonl")
    running = []

    def note(result, test, ending):
        # A test may run others, with a result of its own.
        if running and running[0] is not result:
            return
        suite, _, name = getattr(test, "test_case", test).id().rpartition(".")
        try:
            file = open_file(results, os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o600)
            write(file, (dumps([suite, name, ending]) + "\n").encode())
            os.close(file)
        except OSError:
            pass

    def wrap(name, before):
        original = getattr(module.TextTestResult, name)

        def method(self, test, *rest, **named):
            before(self, test, *rest)
            return original(self, test, *rest, **named)

        setattr(module.TextTestResult, name, method)

    for name, ending in _ENDINGS.items():
        wrap(name, lambda result, test, *_, ending=ending: note(result, test, ending))
    wrap("addSubTest", lambda result, test, *rest: rest[1:] and rest[1] and note(result, test, "failed"))
    wrap("startTest", lambda result, test: running.append(result))
    wrap("stopTest", lambda result, test: running and running.pop())


class _Finder:
    """Waits until someone imports unittest."""

    def find_spec(self, name, path=None, target=None):
        if name != "unittest.runner":
            return None
        from importlib.machinery import PathFinder

        spec = PathFinder.find_spec(name, path)
        if spec and spec.loader:
            load = spec.loader.exec_module
            spec.loader.exec_module = lambda module: (load(module), _watch(module))
        return spec


sys.meta_path.insert(0, _Finder())

# The installation may have a module of this name too.
sys.path[:] = [entry for entry in sys.path if os.path.abspath(entry) != _HERE]
_this = sys.modules.pop(__name__)
try:
    __import__(__name__)
except ImportError:
    sys.modules[__name__] = _this
