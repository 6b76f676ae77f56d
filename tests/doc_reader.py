"""Follows a page's examples as a reader would, but in this process, so that they share compilations."""

import concurrent.futures
import contextlib
import glob
import logging
import logging.handlers
import queue
import re
import shlex
import signal
import subprocess
from pathlib import Path

import httpx
import typer

from lgss_jax.cli import app
from lgss_jax.support.progress import log

LGSS = typer.main.get_command(app)
_PATIENCE_SECONDS = 300
_CUTS_A_SCENE = 6


def words_of(command):
    """As in a shell, and not in `shlex`, a # inside a word begins no comment."""
    [before_comment] = re.match(r"""((?:'[^']*'|"[^"]*"|(?<=\S)#|[^#])*)""", command).groups()
    return shlex.split(before_comment)


def parse(words):
    """Raises if `lgss WORDS` has an unknown command or option, or lacks an argument."""
    LGSS.commands[words[0]].make_context(words[0], words[1:])


def run_python(example, namespace):
    """A block that begins with `# NAME.py` is that file."""
    if name := re.match(r"# (\S+\.py)\n", example.text):
        Path(name[1]).write_text(example.text, encoding="utf-8")
    else:
        at_its_line = "\n" * (example.line - 1) + example.text  # So that a traceback quotes the page.
        exec(compile(at_its_line, example.page, "exec"), namespace)


def run_command(command):
    program, *words = words_of(command)
    if program != "lgss" or {"|", "&&", ">"} & set(words):
        subprocess.run(["sh", "-e", "-c", command], check=True, timeout=_PATIENCE_SECONDS)
    elif words[0] == "review":
        _review(words)
    else:
        status = _lgss([path for word in words for path in _expanded(word)])
        assert not status, f"exit status {status}"


def _lgss(words):
    return LGSS.main(words, prog_name="lgss", standalone_mode=False)


def _expanded(word):
    return (sorted(glob.glob(word)) if "*" in word else []) or [word]  # noqa: PTH207 - as a shell does


def _review(words):
    """Serves on a free port, while a labeller in another thread does a film and then presses Ctrl+C."""
    with _log_records() as records, concurrent.futures.ThreadPoolExecutor(1) as pool:
        labeller = pool.submit(_label_and_interrupt, records)
        try:
            _lgss([*words, "--port=0"])
        finally:
            records.put(None)
        labeller.result()


@contextlib.contextmanager
def _log_records():
    records, level = queue.Queue(), log.level
    handler = logging.handlers.QueueHandler(records)
    log.addHandler(handler)
    log.setLevel(logging.INFO)
    try:
        yield records
    finally:
        log.removeHandler(handler)
        log.setLevel(level)


def _label_and_interrupt(records):
    addresses = (re.search(r"http://127\.0\.0\.1:\d+", record.message) for record in iter(records.get, None))
    address = next(filter(None, addresses))[0]
    try:
        with httpx.Client(base_url=address, timeout=_PATIENCE_SECONDS, trust_env=False) as page:
            _label_every_cut(page)
    finally:
        signal.raise_signal(signal.SIGINT)


def _label_every_cut(page):
    page.get("/").raise_for_status()
    session = page.get("/api/session").raise_for_status().json()
    film = f"/api/films/{session['latest']}"
    cuts = page.get(film).raise_for_status().json()["firsts"][1:]
    changes = [["label", frame, int(number % _CUTS_A_SCENE == 0)] for number, frame in enumerate(cuts, 1)]
    headers = {"x-session": session["id"]}
    page.put(f"{film}/actions/all", json={"changes": changes}, headers=headers).raise_for_status()
