"""The disk cache of kernels, in a small package that holds a copy of ``_kernel.py``."""

import os
import shutil
import subprocess
import sys

import pytest

from sklearn_graphlearn import _kernel

FILES = {
    "_deep": "from ._kernel import inline\n@inline\ndef deep(): return 1",
    "_helper": """
from ._deep import deep
from ._kernel import inline
@inline
def helper(): return deep() + 1
""",
    "_vectors": """
from numba.extending import overload
def load(): ...
overload(load)(lambda: lambda: 1)
""",
    "_other": "from ._kernel import kernel\n@kernel\ndef other(): return 1",
    "_constants": "SIZE = 1",
    "_estimator": "class Estimator: default = 1",
    "_rule": """
from numba.extending import overload
from ._overloaded import step
@overload(step)
def _step(): return lambda: 1
""",
}
USERS = {  # the file of a kernel: its first line, and what the kernel returns
    "_inlines": ("from ._helper import helper", "helper()"),
    "_loads": ("from ._vectors import load", "load()"),
    "_calls": ("from ._other import other", "other()"),
    "_freezes": ("from ._constants import SIZE", "SIZE"),
    "_overloaded": ("def step(): ...", "step()"),
    "_apart": ("from ._estimator import Estimator", "0"),
}
PROGRAM = f"""
import importlib, toy._rule
for name in {list(USERS)}:
    run = importlib.import_module("toy." + name).run
    print(run(), "cached" if run.stats.cache_hits else "compiled")
"""


@pytest.fixture
def package(tmp_path):
    folder = tmp_path / "toy"
    folder.mkdir()
    shutil.copy(_kernel.__file__, folder)
    for name, source in FILES.items():
        (folder / f"{name}.py").write_text(source)
    for name, (line, value) in USERS.items():
        source = f"from ._kernel import kernel\n{line}\n@kernel\ndef run(): return {value}"
        (folder / f"{name}.py").write_text(source)
    return folder


def run(package, program):
    environment = os.environ | {"PYTHONPATH": str(package.parent)}
    environment.pop("NUMBA_CACHE_DIR", None)
    output = subprocess.check_output([sys.executable, "-c", program], env=environment, text=True)
    return output.splitlines()


def run_after_editing(package, *names):
    for name in names:
        (package / f"{name}.py").write_text(FILES[name].replace("1", "70"))
    return run(package, PROGRAM)


def test_a_file_that_another_process_wrote_for_other_types_is_not_run(package):
    source = "from ._kernel import kernel\n@kernel\ndef double(x): return 2 * x"
    (package / "_two.py").write_text(source)
    program = "from toy._two import double as f; print(f(1), f(0.75), len(f.stats.cache_hits))"
    assert run(package, program) == ["2 1.5 0"]
    for_integers, for_floats = sorted(package.rglob("_two.*.nbc"))
    shutil.copy(for_integers, for_floats)
    assert run(package, program) == ["2 1.5 1"]
    assert run(package, program) == ["2 1.5 2"]


def test_an_edit_to_a_shared_source_recompiles_its_users_and_no_others(package):
    assert run_after_editing(package) == [f"{value} compiled" for value in (2, 1, 1, 1, 1, 0)]
    assert run_after_editing(package, "_estimator", "_rule") == [
        *("2 cached", "1 cached", "1 cached", "1 cached", "70 compiled", "0 cached")
    ]
    lines = run_after_editing(package, "_deep", "_vectors", "_other", "_constants")
    assert lines[:4] == ["71 compiled", "70 compiled", "70 compiled", "70 compiled"]
    assert lines[5] == "0 cached"


def test_a_person_is_told_once_of_the_compiler_and_a_script_never(package):
    def said(prompt):
        program = (
            f"import gc, sys; sys.stderr = sys.stdout; {prompt}\n{PROGRAM}\nprint(gc.isenabled())"
        )
        *lines, is_collecting = run(package, program)
        assert is_collecting == "True"
        return sum("toy: compiling" in line for line in lines)

    assert said("sys.ps1 = '>>> '") == 1
    assert said("sys.ps1 = '>>> '") == 0  # all is in the cache
    shutil.rmtree(package / "__pycache__")
    assert said("") == 0


@pytest.mark.parametrize(
    "change",
    [
        "caching.Cache._cache_file = property(lambda self: self.gone, lambda self, files: None)",
        "caching.IndexDataCacheFile.load = lambda self, key, context: None",
    ],
)
def test_kernels_run_without_the_disk_if_numba_changes_its_private_cache(package, change):
    program = f"from numba.core import caching\n{change}\nfrom toy._other import other as f\n"
    assert run(package, program + "print(f(), f.stats.cache_path)") == ["1 None"]
