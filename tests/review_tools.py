"""The review server in a thread, and a driver for stock Firefox, which Playwright cannot drive."""

import contextlib
import json
import socket
import subprocess
import threading
import time

import numpy as np
import uvicorn

from lgss_jax import SceneModel
from lgss_jax.features.modalities import open_modalities
from lgss_jax.labelling.downloads import Downloads
from lgss_jax.labelling.films import ReviewedFilm
from lgss_jax.labelling.finder import Finder
from lgss_jax.labelling.routes import create_app
from lgss_jax.scenes.decisions import Labels
from lgss_jax.video.writer import write_video

PATIENCE_SECONDS = 60
NUMBERED_SHOTS = np.arange(0, 120, 20)[:, None] + [0, 19]
FRAME_ON_SHOW = """(() => {
  const video = document.querySelector("video");
  if (video.readyState < 2 || video.seeking) return null;
  const pen = new OffscreenCanvas(8, 1).getContext("2d");
  pen.imageSmoothingEnabled = false;
  pen.drawImage(video, 0, 0, 8, 1);
  const { data } = pen.getImageData(0, 0, 8, 1);
  return [...Array(8).keys()].reduce((sum, bit) => sum + ((data[4 * bit] > 128) << bit), 0);
})()"""


def write_numbered_video(path, height=72):
    """Each frame shows its number as eight stripes, which `FRAME_ON_SHOW` reads from the player."""
    bits = (np.arange(120)[:, None] >> np.arange(8)) & 1
    rows = np.repeat(255 * bits, 16, axis=1).astype(np.uint8)
    frames = np.broadcast_to(rows[:, None, :, None], (120, height, 128, 3))
    tone = 0.3 * np.sin(np.arange(240_000) / 20)
    write_video(path, map(np.ascontiguousarray, frames), sound=tone, sample_rate=48_000)
    return path


def reviewed(video, labels, labeller="ann", *, blind=False, shots=None):
    """Colour alone, which needs no encoder."""
    if blind:
        return ReviewedFilm(video, Labels(labels), labeller, shots=shots)
    return ReviewedFilm(
        video, Labels(labels), labeller, SceneModel.load(), open_modalities(["colour"]), shots
    )


def wait_for(condition):
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not (result := condition()):
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.03)
    return result


@contextlib.contextmanager
def serving(*films, port=0, searcher=None):
    """Yields the page's address."""
    with (
        socket.create_server(("127.0.0.1", port)) as listener,
        contextlib.closing(Downloads(["colour"])) as downloads,
    ):
        port = listener.getsockname()[1]
        app = create_app(films, port, downloads, searcher and Finder(searcher, films))
        server = uvicorn.Server(uvicorn.Config(app, log_config=None, timeout_graceful_shutdown=1))
        thread = threading.Thread(target=server.run, args=([listener],))
        thread.start()
        try:
            yield f"http://127.0.0.1:{port}"
        finally:
            server.should_exit = True
            thread.join()


class Firefox:
    """A few of a Playwright page's methods, over Firefox's own Marionette protocol."""

    def __init__(self, program, profile):
        (profile / "user.js").write_text('user_pref("marionette.port", 0);\n')
        command = [program, "--headless", "--marionette", "--no-remote", "--profile", profile]
        self._process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        self.keyboard = self

    def __enter__(self):
        try:
            announced = self._process.args[-1] / "MarionetteActivePort"
            port = int(wait_for(lambda: announced.exists() and announced.read_text()))
            with socket.create_connection(("127.0.0.1", port), PATIENCE_SECONDS) as connection:
                self._stream = connection.makefile("rwb")
            self._receive()
            self._call("WebDriver:NewSession")
        except BaseException:
            self._process.kill()
            raise
        return self

    def __exit__(self, *_):
        self._process.kill()
        self._process.wait()
        self._stream.close()

    def _receive(self):
        """A message is its length, a colon, and JSON."""
        length = b""
        while (byte := self._stream.read(1)) not in (b":", b""):
            length += byte
        return json.loads(self._stream.read(int(length)))

    def _call(self, name, **parameters):
        message = json.dumps([0, 1, name, parameters]).encode()
        self._stream.write(b"%d:%s" % (len(message), message))
        self._stream.flush()
        _, _, error, result = self._receive()
        assert error is None, error
        return result

    def goto(self, address):
        self._call("WebDriver:Navigate", url=address)

    def evaluate(self, expression):
        return self._call("WebDriver:ExecuteScript", script=f"return {expression}", args=[])["value"]

    def press(self, key):
        value = {"ArrowLeft": "\ue012", "ArrowRight": "\ue014"}.get(key, key)
        strokes = [{"type": kind, "value": value} for kind in ("keyDown", "keyUp")]
        self._call("WebDriver:PerformActions", actions=[{"type": "key", "id": "keys", "actions": strokes}])
