"""Steps that do not depend on each other, as jobs of a size that suits the workers."""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from itertools import count

from tsflow.engine.pools import Finished, Job
from tsflow.engine.step import Result, Step, Task

SHORT_TASK_SECONDS = 1.0  # cutting or batching aims at this, unless that leaves workers too few tasks
LONG_TASK_SECONDS = 10.0  # a large tier's tasks may be this long, and the progress display still moves


class Tier:
    """Cuts steps into jobs as workers ask for them, and gathers each step's shares."""

    def __init__(self, steps: Sequence[Step], cut: Callable[[Step, int], list[Task]]) -> None:
        self.steps, self._cut = sorted(steps, key=lambda step: (step.shard is not None, step.shard)), cut
        self.seconds = sum(step.seconds for step in steps)
        self.units = sum(step.units for step in steps)
        self.is_foreign = any(step.is_foreign for step in steps)
        self._under_way: dict[int, tuple[Step, Job]] = {}
        self._expected: Counter[str] = Counter()
        self._shares: dict[str, list[Finished]] = defaultdict(list)
        self._seconds_done = 0.0  # as estimated

    @property
    def share_done(self) -> float:
        return max(self._seconds_done / self.seconds, 1e-9) if self.seconds else 1.0

    def jobs(self, wanted: int) -> Iterator[Job]:
        """At least about `wanted` of them, where the steps can be cut."""
        numbers, least = count(), math.ceil(wanted / len(self.steps))
        task_seconds = min(max(self.seconds / wanted, SHORT_TASK_SECONDS), LONG_TASK_SECONDS)
        for step in self.steps:
            tasks = self._cut(step, max(least, math.ceil(step.seconds / task_seconds)))
            self._expected[step.key] = len(tasks)
            for task in tasks:
                job = Job(next(numbers), task, careful=False)
                self._under_way[job.number] = step, job
                yield job

    def batches(self, jobs: Iterator[Job], wanted: int) -> Iterator[list[Job]]:
        """Short jobs go together, so that a shard's data is sent, and its layout worked out, only once."""
        batch: list[Job] = []
        room = 0.0
        for job in jobs:
            step = self.step_of(job)
            seconds = (
                math.inf if step.is_foreign else self._seconds_of(step)
            )  # a user's code may take any time
            if seconds > room:
                yield from [batch] if batch else []
                batch, room = [], min(self.seconds / wanted, SHORT_TASK_SECONDS)
            batch.append(job)
            room -= seconds
        if batch:
            yield batch

    def under_way(self) -> list[Job]:
        return [job for _, job in self._under_way.values()]

    def step_of(self, job: Job) -> Step:
        return self._under_way[job.number][0]

    def record(self, finished: Finished) -> tuple[Step, list[Result]]:
        """The job's step, with all its shares in order if this was the last."""
        step, _ = self._under_way.pop(finished.number)
        self._seconds_done += self._seconds_of(step)
        self._shares[step.key].append(finished)
        if len(self._shares[step.key]) < self._expected[step.key]:
            return step, []
        shares = sorted(self._shares.pop(step.key), key=lambda share: share.number)
        return step, [share.result for share in shares]

    def _seconds_of(self, step: Step) -> float:
        """Of one of its jobs."""
        return step.seconds / self._expected[step.key]
