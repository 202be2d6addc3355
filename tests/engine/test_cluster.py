"""Against a real Dask cluster on loopback, whose workers cannot see the plugin's file."""

import shutil
import socket
import threading
import time
from pathlib import Path

import pytest
from runner_support import AIR, MANY, assert_same_tables, failures, faulty, panel

from tsflow import InputError, TsflowError
from tsflow.engine import cluster as cluster_module

distributed = pytest.importorskip("distributed")


def start_cluster(workers):
    return distributed.LocalCluster(
        n_workers=workers,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address="127.0.0.1:0",
        silence_logs=50,
    )


@pytest.fixture(scope="module")
def address():
    with start_cluster(2) as cluster:
        yield cluster.scheduler_address


def test_a_cluster_gives_the_same_tables(run, address):
    config = {"data": panel(10), "dataset": MANY}
    assert_same_tables(run(**config, cache="local"), run(**config, dask=address))


def test_every_fit_runs_on_a_worker_and_plugins_reach_it(run, address, tmp_path):
    config = faulty("sign", on=None, folder=str(tmp_path))
    copy = Path(shutil.copy(config["plugins"][0], tmp_path))
    assert failures(run(**config | {"plugins": [copy]}, dask=address)) == []
    with distributed.Client(address, set_as_default=False) as client:
        workers = set(client.run(lambda: __import__("os").getpid()).values())
    assert set() < {int(path.name[4:]) for path in tmp_path.glob("pid-*")} <= workers


@pytest.mark.parametrize(
    ("does", "options", "failed"), [("die_once", {}, 0), ("die", {}, 1), ("hang", {"timeout": 1.5}, 1)]
)
def test_faults_on_a_cluster(run, address, tmp_path, does, options, failed):
    result = run(**faulty(does, folder=str(tmp_path), **options), dask=address)
    assert [series for _, series, _ in failures(result)] == ["s3"] * failed


def test_other_versions_are_refused_up_front(run, address, monkeypatch, tmp_path):
    monkeypatch.setattr(cluster_module, "versions", lambda: {"numpy": "1.0"})
    with pytest.raises(InputError, match=r"has numpy 2\..*, not 1\.0"):
        run(dataset=AIR, dask=address)
    assert not any(tmp_path.iterdir())


def test_an_unreachable_scheduler(run, monkeypatch):
    monkeypatch.setattr(cluster_module, "CONNECT_SECONDS", 1)
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))  # ours, and not listening
        with pytest.raises(InputError, match="no Dask scheduler answers"):
            run(dataset=AIR, dask=f"tcp://127.0.0.1:{unused.getsockname()[1]}")


def test_a_cluster_that_loses_every_worker_ends_the_run(run, monkeypatch):
    with start_cluster(1) as cluster:
        monkeypatch.setattr(cluster_module, "NO_WORKER_SECONDS", 2)
        threading.Timer(2, cluster.scale, [0]).start()
        with pytest.raises(TsflowError, match="Lost the Dask cluster"):
            run(**faulty("hang", on=None), dask=cluster.scheduler_address)


def test_a_scheduler_that_stops_ends_the_run_with_a_message(run):
    with start_cluster(1) as cluster:

        def stop_once_it_has_work():
            while cluster.scheduler.status.name == "running" and not cluster.scheduler.tasks:
                time.sleep(0.1)
            cluster.sync(cluster.scheduler.close)

        threading.Thread(target=stop_once_it_has_work, daemon=True).start()
        with pytest.raises(TsflowError, match="Lost the Dask cluster"):
            run(**faulty("hang", on=None), dask=cluster.scheduler_address)


def test_a_malformed_address(run):
    with pytest.raises(InputError, match="no Dask scheduler answers"):
        run(dataset=AIR, dask="nonsense://")
