"""Where kernels are kept, seen from fresh processes on a copy of the package."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import tsflow


def install(folder):
    shutil.copytree(Path(tsflow.__file__).with_name("kernels"), folder / "tsflow/kernels")
    (folder / "tsflow/__init__.py").touch()
    return folder


def python(script, installed, cache, cwd=None):
    script = (
        f"import sys; sys.path.insert(0, {str(installed)!r}); from tsflow.kernels import compiling; {script}"
    )
    environment = os.environ | {"TSFLOW_KERNELS": str(cache), "PYTHONPATH": ""}
    command = [sys.executable, "-P", "-c", script]
    return subprocess.run(
        command, env=environment, cwd=cwd, capture_output=True, text=True, check=True
    ).stdout


def test_an_edit_outdates_only_the_kernels_that_call_into_it(tmp_path):
    first, second = install(tmp_path / "first"), install(tmp_path / "second")
    with (second / "tsflow/kernels/arma.py").open("a") as file:
        file.write("# an edit\n")
    script = "print(*map(compiling._folder, ['ets', 'stl', 'arima', 'tbats']))"

    before, after = (python(script, folder, tmp_path / "cache").split() for folder in (first, second))

    assert [old == new for old, new in zip(before, after, strict=True)] == [True, True, False, False]


def test_a_kernel_is_compiled_once_for_every_install_and_never_from_the_working_folder(tmp_path):
    first, second, cache = install(tmp_path / "first"), install(tmp_path / "second"), tmp_path / "cache"
    (decoy := tmp_path / "checkout/tsflow").mkdir(parents=True)
    (decoy / "__init__.py").write_text("open('imported', 'w')")

    announced = python("compiling.compile_missing(['kpss', 'seasons'], print)", first, cache, decoy.parent)
    loads = python("from tsflow.kernels.kpss import kpss; print(len(kpss.stats.cache_hits))", second, cache)

    assert "This happens once" in announced and not (decoy.parent / "imported").exists()
    assert loads.strip() == "1"


def test_a_damaged_kernel_is_compiled_again(tmp_path):
    installed, script = (
        install(tmp_path),
        "from tsflow.kernels.kpss import kpss; print(len(kpss.stats.cache_hits))",
    )
    python(script, installed, tmp_path / "cache")
    (kept,) = tmp_path.glob("cache/*/kpss.*")
    kept.write_bytes(kept.read_bytes()[:-900] + bytes(900))
    assert python(script, installed, tmp_path / "cache").strip() == "0"
