"""The device mesh, and work shared between the processes of a multi-host run."""

import json
import logging
import os
from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeVar

import jax
import numpy as np
from jax.experimental import multihost_utils
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from lgss_jax.errors import InputError
from lgss_jax.support.progress import log

Item = TypeVar("Item")


def join_hosts(
    coordinator: str | None = None, processes: int | None = None, process_id: int | None = None
) -> None:
    """Joins a multi-host run; call it before anything uses JAX. Slurm and Cloud TPU need no arguments."""
    jax.config.update("jax_enable_preemption_service", False)  # The training loop handles SIGTERM itself.
    try:
        jax.distributed.initialize(coordinator, processes, process_id)
    except ValueError as error:
        raise InputError(f"cannot join the other hosts: {error}") from error
    if not is_leader():
        log.setLevel(logging.WARNING)
    # Gloo announces its connections on standard output, which is for results.
    output = os.dup(1)
    try:
        os.dup2(2, 1)
        multihost_utils.sync_global_devices("joined")
    finally:
        os.dup2(output, 1)
        os.close(output)


def sharding(*axes: str | None) -> NamedSharding:
    """A layout over all devices of all hosts, whose one axis is "data". With no axes: a copy on each."""
    return NamedSharding(Mesh(np.array(jax.devices()), ("data",)), PartitionSpec(*axes))


def replicate(tree: Any) -> Any:
    """Places values that every host holds on every device."""
    return jax.tree.map(lambda x: jax.make_array_from_process_local_data(sharding(), np.asarray(x)), tree)


def is_leader() -> bool:
    return jax.process_index() == 0


def gather(work: Callable[[], Any]) -> list[Any]:
    """Runs `work` on every host and returns all their results, which are JSON data.

    A user's mistake that one host meets is raised on all, so that none is left waiting.
    """
    if jax.process_count() == 1:
        return [work()]
    try:
        outcome = {"result": work()}
    except InputError as error:
        outcome = {"error": str(error)}
    text = np.frombuffer(json.dumps(outcome).encode(), np.uint8)
    # Few distinct sizes mean few compilations.
    size = 1 << int(multihost_utils.process_allgather(np.int32(len(text))).max()).bit_length()
    rows = multihost_utils.process_allgather(np.pad(text, (0, size - len(text)), constant_values=ord(" ")))
    outcomes = [json.loads(row.tobytes()) for row in rows]
    if errors := [outcome["error"] for outcome in outcomes if "error" in outcome]:
        raise InputError(errors[0])
    return [outcome["result"] for outcome in outcomes]


def on_any_host(*flags: bool) -> list[bool]:
    """Each flag, true if it is true on any host."""
    if jax.process_count() == 1:
        return list(flags)
    return multihost_utils.process_allgather(np.array(flags)).any(axis=0).tolist()


def on_leader(work: Callable[[], Any]) -> Any:
    return gather(lambda: work() if is_leader() else None)[0]


def share_out(work: Callable[[Sequence[Item]], Iterable[Any]], items: Sequence[Item]) -> list[Any]:
    """Gives each host its share of `items`; returns one result per item, in order, on every host."""
    hosts = jax.process_count()
    shares = gather(lambda: list(work(items[jax.process_index() :: hosts])))
    return [shares[index % hosts][index // hosts] for index in range(len(items))]
