"""The device mesh, and work shared between the processes of a multi-host run."""

import json
import logging
import math
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import TypeVar

import jax
import numpy as np
from jax.experimental import multihost_utils
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from lgss_jax.errors import InputError
from lgss_jax.support.progress import log

Item = TypeVar("Item")
Result = TypeVar("Result")

_STANDARD_OUTPUT, _STANDARD_ERROR = 1, 2


def slurm_devices(environment: Mapping[str, str]) -> list[int] | None:
    """This task's share of the GPUs that it can see. JAX would take one, however few tasks there are."""
    needed = ("SLURM_NTASKS", "SLURM_STEP_NUM_NODES", "SLURM_LOCALID", "CUDA_VISIBLE_DEVICES")
    if not all(environment.get(name) for name in needed) or "JAX_LOCAL_DEVICE_IDS" in environment:
        return None
    tasks, nodes, task = (int(environment[name]) for name in needed[:3])
    visible = len(environment["CUDA_VISIBLE_DEVICES"].split(","))
    tasks_here = math.ceil(tasks / nodes)
    on_node = int(environment.get("SLURM_GPUS_ON_NODE", visible))
    if visible < tasks_here or visible < on_node:  # Slurm has already bound each task to its own.
        return list(range(visible))
    share = visible // tasks_here
    return list(range(task * share, (task + 1) * share))


def join_hosts(
    coordinator: str | None = None, processes: int | None = None, process_id: int | None = None
) -> None:
    """Joins a multi-host run; call it before anything uses JAX. Slurm and Cloud TPU need no arguments.

    Args:
      coordinator: HOST:PORT of process 0.
      processes: How many there are.
      process_id: This one's number, from 0.

    Raises:
      InputError: If the arguments are incomplete and no cluster supplies them.
    """
    jax.config.update("jax_enable_preemption_service", False)  # The training loop handles SIGTERM itself.
    try:
        jax.distributed.initialize(coordinator, processes, process_id, slurm_devices(os.environ))
    except ValueError as error:
        raise InputError(f"cannot join the other hosts: {error}") from error
    if not is_leader():
        log.setLevel(logging.WARNING)
    # Gloo announces its connections on standard output, which is for results.
    output = os.dup(_STANDARD_OUTPUT)
    try:
        os.dup2(_STANDARD_ERROR, _STANDARD_OUTPUT)
        multihost_utils.sync_global_devices("joined")
    finally:
        os.dup2(output, _STANDARD_OUTPUT)
        os.close(output)


def sharding(*axes: str | None) -> NamedSharding:
    """A layout over all devices of all hosts, whose one axis is "data". With no axes: a copy on each."""
    return NamedSharding(Mesh(np.array(jax.devices()), ("data",)), PartitionSpec(*axes))


def replicate(tree: Item) -> Item:
    """Places values that every host holds on every device."""
    return jax.tree.map(lambda x: jax.make_array_from_process_local_data(sharding(), np.asarray(x)), tree)


def is_leader() -> bool:
    return jax.process_index() == 0


def gather(work: Callable[[], Result]) -> list[Result]:
    """Runs `work` on every host and returns all their results, which are JSON data.

    A mistake or a failing disk that one host meets is raised on all, so that none is left waiting.
    """
    if jax.process_count() == 1:
        return [work()]
    try:
        outcome: dict[str, object] = {"result": work()}
    except InputError as error:
        outcome = {"error": str(error)}
    except OSError as error:
        outcome = {"error": f"host {jax.process_index()}: {error}"}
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


def on_leader(work: Callable[[], Result]) -> Result | None:
    """Runs `work` on process 0 alone, and gives every host its result."""
    return gather(lambda: work() if is_leader() else None)[0]


def share_out(work: Callable[[Sequence[Item]], Iterable[Result]], items: Sequence[Item]) -> list[Result]:
    """Gives each host its share of `items`; returns one result per item, in order, on every host."""
    hosts = jax.process_count()
    shares = gather(lambda: list(work(items[jax.process_index() :: hosts])))
    return [shares[index % hosts][index // hosts] for index in range(len(items))]
