import hashlib
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, lru_cache
from pathlib import Path
from statistics import NormalDist
from typing import Any, Self

import numpy as np
from pydantic import Field, model_validator

from tsflow.core.arrays import Floats
from tsflow.core.errors import FitError, InputError
from tsflow.core.options import reject
from tsflow.models.base import Case, Fitted, Model, Summary
from tsflow.models.learner.tabulated import Tabulated
from tsflow.models.libraries.calling import quiet

_PATCH = 16  # the models read a series in pieces of this length, so padding up to one changes nothing
_BATCH_SERIES, _BATCH_POINTS = 8, 1024  # batches are filled up with copies, so large ones waste time


class Chronos(Model):
    """A pretrained Transformer that forecasts without fitting, by the chronos-forecasting package."""

    name = "chronos"
    takes_regressors = True
    takes_past = True
    batched = True
    extra = "chronos"
    fit_seconds = 0.03

    model: str = Field("amazon/chronos-2", min_length=1, description="A model hub name, or a folder.")
    revision: str = Field("main", min_length=1, description="The branch, tag or commit on the hub.")

    @model_validator(mode="after")
    def _has_no_second_stage(self) -> Self:
        for option in ("residuals", "volatility"):
            if getattr(self, option):
                reject("chronos gives no one-step errors to model.", f"Remove {option}.", at=option)
        return self

    def libraries(self) -> tuple[str, ...]:
        return ("chronos", "torch", "transformers")

    def fingerprint(self) -> str:
        folder = Path(self.model)
        if not folder.is_dir():
            return _commit(self.model, self.revision)
        files = sorted(path for path in folder.iterdir() if path.is_file())
        digests = [
            (path.name, _digest(path, path.stat().st_mtime_ns, path.stat().st_ctime_ns)) for path in files
        ]
        return hashlib.sha256(repr(digests).encode()).hexdigest()

    def fit_batch(self, cases: Sequence[Case]) -> list["FittedChronos"]:
        """Rounding depends on a batch's shape, so each series runs in a shape that it alone decides."""
        pipeline = _load(self.model, self.fingerprint())
        scores = np.array([NormalDist().inv_cdf(level) for level in pipeline.quantiles])
        inputs = [_standardised(case, pipeline) for case in cases]
        by_shape = defaultdict(list)
        for i, ((_, context), (columns, _, _)) in enumerate(zip(cases, inputs, strict=True)):
            by_shape[context.horizon, columns.shape, context.regressor_names].append(i)
        fits = {}
        for (horizon, (variables, length), known), members in by_shape.items():
            size = int(np.clip(_BATCH_POINTS // (variables * length), 1, _BATCH_SERIES))
            spec = f"Chronos({Path(self.model).name}{' with regressors' if variables > 1 else ''})"
            if horizon > pipeline.model_prediction_length:
                spec += f", past the {pipeline.model_prediction_length} steps that it was trained for"
            for first in range(0, len(members), size):
                batch = members[first : first + size]
                filled = np.stack([inputs[i][0] for i in np.resize(batch, size)])
                grids = _predict(pipeline, filled, len(known), horizon) if horizon else np.empty((size, 0, 0))
                for i, grid in zip(batch, grids, strict=False):
                    _, centre, spread = inputs[i]
                    fits[i] = FittedChronos(spec, scores, centre + spread * np.sort(grid, axis=1))
        return [fits[i] for i in range(len(cases))]

    def apply_batch(self, fits: Sequence[Fitted], cases: Sequence[Case]) -> list["FittedChronos"]:
        return self.fit_batch(cases)


def _standardised(case: Case, pipeline: Any) -> tuple[Floats, float, float]:
    """Rows of the target, known and past regressors over history and horizon; the target's centre and spread.

    The model would standardise too, but in single precision, which loses small moves on a high level.
    """
    y, context = case
    unknown = np.full((context.horizon, 1 + len(context.past_names)), np.nan)
    columns = np.vstack((np.column_stack((y, context.past)), unknown))
    columns = np.hstack((columns[:, :1], context.regressors, columns[:, 1:])).T
    if not _takes_regressors(pipeline):
        columns = columns[:1]
    history = columns[:, : y.size]
    centres, spreads = np.nanmean(history, axis=1, keepdims=True), np.nanstd(history, axis=1, keepdims=True)
    columns = (columns - centres) / np.where(spreads > 0, spreads, 1.0)
    length = min(y.size, pipeline.model_context_length)
    padded = np.pad(columns[:, y.size - length :], ((0, 0), (-length % _PATCH, 0)), constant_values=np.nan)
    return padded, float(centres[0, 0]), float(spreads[0, 0])


def _takes_regressors(pipeline: Any) -> bool:
    from chronos import ChronosBoltPipeline

    return not isinstance(pipeline, ChronosBoltPipeline)


def _predict(pipeline: Any, batch: Floats, known: int, horizon: int) -> Floats:
    """(series, horizon, quantiles) from (series, variables, history and horizon)."""
    import torch

    history, future = np.split(batch.astype(np.float32), [-horizon], axis=2)
    inputs: Any = torch.from_numpy(history[:, 0].copy())
    if _takes_regressors(pipeline):
        inputs = [
            {
                "target": past[0],
                "past_covariates": {f"x{i}": past[i] for i in range(1, len(past))},
                "future_covariates": {f"x{i}": coming[i] for i in range(1, min(known + 1, len(past)))},
            }
            for past, coming in zip(history, future, strict=True)
        ]
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        with quiet(), torch.random.fork_rng([]):
            grids = pipeline.predict(inputs, prediction_length=horizon)
    finally:
        torch.set_num_threads(threads)
    return np.array([grid.numpy().reshape(-1, horizon).T for grid in grids], np.float64)


@lru_cache(maxsize=2)
def _load(model: str, fingerprint: str) -> Any:
    with quiet():
        from chronos import BaseChronosPipeline

        pinned = {} if Path(model).is_dir() else {"revision": fingerprint}
        pipeline = BaseChronosPipeline.from_pretrained(model, device_map="cpu", **pinned)
    if not hasattr(pipeline, "quantiles"):
        raise FitError(f"{model} samples tokens. Use a model that gives quantiles, such as amazon/chronos-2.")
    return pipeline


@cache
def _commit(name: str, revision: str) -> str:
    """Asks the hub, or without a network its local cache. Only the small config file is fetched."""
    from huggingface_hub import hf_hub_download

    try:
        with quiet():
            return Path(hf_hub_download(name, "config.json", revision=revision)).parent.name
    except (OSError, ValueError) as error:
        raise InputError(
            f"{name!r} is no folder, and the model hub did not give it ({type(error).__name__}).",
            "Check the name and the network, or set chronos' `model` to a folder of weights.",
            key="models",
        ) from None


@cache
def _digest(path: Path, *change_times: int) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


@dataclass(frozen=True)
class FittedChronos(Fitted):
    """The quantiles that the network gave for one series."""

    spec: str
    scores: Floats
    grid: Floats  # (horizon, scores)

    def forecast(self, horizon: int) -> Tabulated:
        return Tabulated(self.scores, self.grid[:horizon])

    def summary(self) -> Summary:
        return Summary(self.spec, {})
