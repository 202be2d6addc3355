"""Goes once api.py imports tsflow.exploration."""

from typing import Any

from tsflow.exploration import runner


def run_exploration(config: Any, frame: Any, out: Any, report: Any, observer: Any) -> Any:
    from tsflow.api import _executor

    return runner.run_exploration(config, frame, out, report, _executor(None, None, None, observer))
