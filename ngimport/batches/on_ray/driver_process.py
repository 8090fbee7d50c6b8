"""The connection to Ray, in a process of its own.

Ray reads its settings from the environment when it is imported, takes over SIGTERM, and ends the process that has lost
the cluster's head. None of that may happen to the caller's process.
"""

from __future__ import annotations

import logging
import os
import pickle
import secrets
import socket
import subprocess
import sys
from collections.abc import Generator, Iterator
from contextlib import closing, contextmanager, suppress
from tempfile import TemporaryFile
from typing import IO, Any

from ngcore.support.errors import Error
from ngcore.support.limits import usable_cpus
from ngimport.batches.on_ray.scheduler import Event, Staffing, Task, results_of
from ngimport.support.processes import quoted

_LOCAL = "local"
_ON_A_NODE = "Run ngimport on a node of the cluster, with the HOST:PORT that `ray start` printed."
_SECONDS_TO_CONNECT = 10
_SECONDS_TO_END = 60
# The process sends one of these numbers to ask for the next parcel of that kind.
_SETUP, _TASK = range(2)
_HUNG_UP = (EOFError, pickle.UnpicklingError, BrokenPipeError)
_COMMAND = f"from {__name__} import serve; serve()"


def results_at(
    address: str, staffing: Staffing, setup: Iterator[bytes], tasks: Iterator[Task]
) -> Generator[Event, None, None]:
    """As `results_of`, on a Ray that is at this address or is started for the job."""
    if "://" in address:
        raise Error(f"a job cannot run through a Ray client's address, such as {address!r}", _ON_A_NODE)
    with TemporaryFile() as log:
        with _environment(address) as variables, _serving(variables, log) as (inbox, outbox), suppress(*_HUNG_UP):
            _send(outbox, (address, staffing))
            while (message := pickle.load(inbox)) is not StopIteration:
                if isinstance(message, Error):
                    raise message
                if isinstance(message, int):
                    _send(outbox, next(setup if message == _SETUP else tasks, None))
                else:
                    yield message
            return
        log.seek(0)
        raise Error(
            f"the connection to Ray at {address!r} was lost",
            "Check the cluster's head and this node. A job that writes a file resumes when it is repeated.",
            *quoted(log.read().decode(errors="replace").strip().splitlines()[-3:]),
        )


@contextmanager
def _environment(address: str) -> Iterator[dict[str, str]]:
    variables = os.environ | {
        "PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path)),
        "RAY_USAGE_STATS_ENABLED": "0",
        # Despite its name this holds on Linux too. A new Ray then listens on loopback alone, and no process looks for
        # its own address by opening a socket towards a public DNS server. A driver takes the address of its node.
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
    }
    if address != _LOCAL:
        yield variables
        return
    # Even without a dashboard or statistics, a new Ray asks the clouds' metadata addresses where it runs. No setting
    # stops that, so its proxy is a port that is held here and refuses every connection.
    with socket.socket() as refusing:
        refusing.bind(("127.0.0.1", 0))
        proxies = dict.fromkeys(("http_proxy", "https_proxy"), f"http://127.0.0.1:{refusing.getsockname()[1]}")
        proxies["no_proxy"] = "127.0.0.1,localhost"
        # With a token of its own, other users of the machine cannot join, and none is written to the home folder.
        variables |= {"RAY_AUTH_MODE": "token", "RAY_AUTH_TOKEN": secrets.token_hex(32)}
        yield variables | proxies | {name.upper(): value for name, value in proxies.items()}


@contextmanager
def _serving(variables: dict[str, str], log: IO[bytes]) -> Iterator[tuple[IO[bytes], IO[bytes]]]:
    """It ends when its pipes close, however this process ends. A signal would leave a private Ray's workers running."""
    command, pipe = [sys.executable, "-P", "-c", _COMMAND], subprocess.PIPE
    child = subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=log, env=variables, start_new_session=True)
    assert child.stdin and child.stdout
    try:
        yield child.stdout, child.stdin
    finally:
        child.stdout.close()
        with suppress(OSError):
            child.stdin.close()
        try:
            child.wait(_SECONDS_TO_END)
        except subprocess.TimeoutExpired:
            child.kill()
            child.wait()


def _send(pipe: IO[bytes], message: object) -> None:
    pickle.dump(message, pipe, pickle.HIGHEST_PROTOCOL)
    pipe.flush()


def serve() -> None:
    """The other end of `results_at`."""
    inbox, outbox = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    # Ray and its processes must neither read nor write the pipes.
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)

    def parcels(kind: int) -> Iterator[Any]:
        while True:
            _send(outbox, kind)
            if (parcel := pickle.load(inbox)) is None:
                return
            yield parcel

    address, staffing = pickle.load(inbox)
    try:
        with _connected(address, staffing), closing(results_of(staffing, parcels(_SETUP), parcels(_TASK))) as events:
            for event in events:
                _send(outbox, event)
            _send(outbox, StopIteration)
    except Error as error:
        _send(outbox, error)


@contextmanager
def _connected(address: str, staffing: Staffing) -> Iterator[None]:
    import ray

    cpus = staffing.threads * min(staffing.workers or max(1, usable_cpus() // staffing.threads), staffing.most_workers)
    own = {"num_cpus": cpus, "include_dashboard": False} if address == _LOCAL else {}
    try:
        _require_listener(address)
        ray.init(address, logging_level=logging.ERROR, log_to_driver=False, **own)
    except (OSError, ValueError, RuntimeError, ray.exceptions.RayError) as error:
        if address == _LOCAL:
            raise Error(f"cannot start Ray: {error}") from None
        raise Error(f"cannot connect to Ray at {address!r}: {error}", _ON_A_NODE) from None
    try:
        yield
    finally:
        ray.shutdown()


def _require_listener(address: str) -> None:
    """Ray itself would go on trying a mistyped address for many minutes."""
    host, colon, port = address.rpartition(":")
    if colon:
        socket.create_connection((host.strip("[]"), int(port)), _SECONDS_TO_CONNECT).close()
