"""A Dask cluster as the pool."""

import secrets
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from time import monotonic
from typing import Any

from tsflow.core.errors import InputError, TsflowError, listing
from tsflow.engine.environment import own_source, versions
from tsflow.engine.pools import Finished, Job, LocalPool, WorkerDied, run_job

CONNECT_SECONDS = 5  # a wrong address should fail while the user is still watching
NO_WORKER_SECONDS = 30  # time for Dask to restart a worker that died
SAME_VERSIONS = "Install the run's requirements.txt, and the same tsflow, on every worker."


class ClusterPool(LocalPool):
    """Runs jobs on the workers of a Dask scheduler, which must have the same versions as this process."""

    is_remote = True

    def __init__(self, address: str) -> None:
        try:
            from distributed import Client
        except ImportError:
            raise InputError(
                "Dask is not installed.", 'In the checkout: pip install ".[dask]"', key="--dask"
            ) from None
        try:
            self._client = Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
        except Exception as error:  # a malformed address raises all sorts
            problem = f"no Dask scheduler answers at {address} ({error})."
            raise InputError(
                problem, "Start one with `dask scheduler`, and pass the address it prints.", key="--dask"
            ) from None
        try:
            with _dask_faults():
                self._check_workers(address)
                super().__init__(max(1, sum(self._client.nthreads().values())))
        except BaseException:
            self.close()
            raise

    def _check_workers(self, address: str) -> None:
        def describe() -> dict[str, str]:  # nested, so that it travels whole to a worker without tsflow
            try:
                from tsflow.engine.cluster import installation
            except ImportError:
                return {}
            return installation()

        try:
            self._client.wait_for_workers(1, timeout=NO_WORKER_SECONDS)
        except TimeoutError:
            raise InputError(
                "the cluster has no worker.", f"Start one: dask worker {address}", key="--dask"
            ) from None
        for worker, theirs in self._client.run(describe).items():
            if difference := _difference(installation(), theirs):
                raise InputError(f"worker {worker} has {difference}.", SAME_VERSIONS, key="--dask")

    def run(self, batches: Iterable[list[Job]]) -> Iterator[Finished]:
        self._call = f"tsflow-{secrets.token_hex(8)}"
        with _dask_faults():
            yield from self._as_finished(iter(batches))

    def _submit(self, batch: list[Job]) -> Any:
        return self._client.submit(partial(_run_on_worker, self._call, batch, installation()), pure=False)

    def _next_done(self, running: set[Any]) -> set[Any]:
        """Dask itself would wait for ever on a cluster that has lost every worker."""
        from distributed import wait

        last_seen = monotonic()
        while monotonic() - last_seen < NO_WORKER_SECONDS:
            with suppress(TimeoutError), self._client.as_current():
                return wait(running, timeout=1, return_when="FIRST_COMPLETED").done
            if self._client.nthreads():
                last_seen = monotonic()
        raise ConnectionError(f"no worker for {NO_WORKER_SECONDS} s")

    def close(self) -> None:
        with suppress(OSError):  # the scheduler may be gone
            self._client.close(CONNECT_SECONDS)


@contextmanager
def _dask_faults() -> Iterator[None]:
    """Dask reports a lost scheduler or worker in many ways, down to a bare Exception."""
    from distributed import KilledWorker

    try:
        yield
    except KilledWorker:
        raise WorkerDied from None
    except TsflowError:
        raise
    except Exception as error:
        raise TsflowError(
            f"Lost the Dask cluster ({type(error).__name__}: {error}). Finished steps are cached: run again."
        ) from error


def installation() -> dict[str, str]:
    return versions() | {"tsflow source": own_source()[:8]}


def _difference(ours: dict[str, str], theirs: dict[str, str]) -> str:
    if not theirs:
        return "no tsflow"
    differing = [name for name in ours if theirs.get(name) != ours[name]]
    return listing([f"{name} {theirs.get(name)}, not {ours[name]}" for name in differing])


def _run_on_worker(call: str, batch: list[Job], expected: dict[str, str]) -> list[Finished]:
    from distributed import get_client

    if difference := _difference(expected, installation()):  # it may have joined after the check
        raise TsflowError(f"A Dask worker has {difference}. {SAME_VERSIONS}")
    # Dask moves a dead worker's task to the next worker, and that one must not die of it too.
    client, started = get_client(), [call, str(batch[0].number)]
    is_retry = client.get_metadata(started, default=False)
    client.set_metadata(started, True)
    return [run_job(job._replace(careful=job.careful or is_retry)) for job in batch]
