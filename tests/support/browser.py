"""Drives a headless Chromium through its DevTools protocol, over a pair of pipes."""

import base64
import contextlib
import fcntl
import json
import os
import select
import subprocess
import tempfile
import time
from pathlib import Path
from typing import Any, Iterator

from .process import group_of

TIMEOUT = 120
# Chromium itself must not reach for the network either.
FLAGS = """--headless --no-sandbox --disable-gpu --hide-scrollbars --remote-debugging-pipe
    --no-first-run --disable-background-networking --disable-component-update --disable-sync
    --no-proxy-server --force-prefers-reduced-motion""".split() + [
    "--host-resolver-rules=MAP * ~NOTFOUND"
]
TWO_FRAMES = "new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)))"


class Browser:
    def __init__(self, commands: int, answers: int):
        self.commands, self.answers = commands, answers
        self.unread = b""
        self.last_id = 0
        self.events: list[Any] = []
        self.session: dict[str, str] = {}
        target = self.call("Target.createTarget", url="about:blank")
        self.session = self.call("Target.attachToTarget", flatten=True, **target)
        for domain in "Page", "Runtime", "Network", "Log":
            self.call(f"{domain}.enable")
        self.resize(1400, 860)

    def receive(self) -> Any:
        while b"\0" not in self.unread:
            ready = select.select([self.answers], [], [], TIMEOUT)[0]
            more = os.read(self.answers, 1 << 20) if ready else b""
            if not more:
                raise OSError("Chromium has ended, or does not answer")
            self.unread += more
        text, self.unread = self.unread.split(b"\0", 1)
        message = json.loads(text)
        if "method" in message:
            self.events.append(message)
        return message

    def call(self, method: str, **parameters: object) -> Any:
        self.last_id += 1
        message = {"id": self.last_id, "method": method, "params": parameters, **self.session}
        os.write(self.commands, json.dumps(message).encode() + b"\0")
        while (answer := self.receive()).get("id") != self.last_id:
            pass
        assert "error" not in answer, answer
        return answer["result"]

    def seen(self, method: str) -> list[Any]:
        """The events of that kind since the page was opened."""
        return [event["params"] for event in self.events if event["method"] == method]

    def resize(self, width: int, height: int) -> None:
        size = {"width": width, "height": height, "deviceScaleFactor": 1, "mobile": False}
        self.call("Emulation.setDeviceMetricsOverride", **size)

    def open(self, page: Path, fragment: str = "") -> float:
        """Returns the seconds until it was drawn."""
        for url in "about:blank", page.resolve().as_uri() + fragment:
            self.events.clear()
            start = time.perf_counter()
            self.call("Page.navigate", url=url)
            while not self.seen("Page.loadEventFired"):
                self.receive()
        self.evaluate(TWO_FRAMES)
        return time.perf_counter() - start

    def evaluate(self, script: str) -> Any:
        answer = self.call(
            "Runtime.evaluate", expression=script, awaitPromise=True, returnByValue=True
        )
        assert "exceptionDetails" not in answer, answer
        return answer["result"].get("value")

    def texts(self, selector: str) -> list[str]:
        elements = f"[...document.querySelectorAll({json.dumps(selector)})]"
        return list(self.evaluate(f"{elements}.map(each => each.innerText)"))

    def press(self, *keys: str) -> None:
        for key in keys:
            text = "\r" if key == "Enter" else key if len(key) == 1 else ""
            self.call("Input.dispatchKeyEvent", type="keyDown", key=key, text=text)
            self.call("Input.dispatchKeyEvent", type="keyUp", key=key)
        self.evaluate(TWO_FRAMES)

    def point(self, selector: str, x: float = 0.5, y: float | None = None) -> dict[str, float]:
        """Moves the pointer to that part of an element's width, and `y` pixels below its top."""
        box = self.evaluate(
            f"""(each => (each.scrollIntoView({{block: "nearest"}}),
                          each.getBoundingClientRect().toJSON()))
                (document.querySelector({json.dumps(selector)}))"""
        )
        place = {"x": box["x"] + x * box["width"], "y": box["y"] + (y or box["height"] / 2)}
        self.call("Input.dispatchMouseEvent", type="mouseMoved", **place)
        self.evaluate(TWO_FRAMES)
        return place

    def click(self, selector: str, x: float = 0.5, y: float | None = None) -> None:
        place = self.point(selector, x, y)
        for kind in "mousePressed", "mouseReleased":
            self.call("Input.dispatchMouseEvent", type=kind, button="left", clickCount=1, **place)
        self.evaluate(TWO_FRAMES)

    def screenshot(self) -> bytes:
        return base64.b64decode(self.call("Page.captureScreenshot")["data"])

    def complaints(self) -> list[Any]:
        """Exceptions, and all that the browser refused or failed to do."""
        return self.seen("Runtime.exceptionThrown") + self.seen("Log.entryAdded")

    def requests(self) -> list[str]:
        urls = (each["request"]["url"] for each in self.seen("Network.requestWillBeSent"))
        return [url for url in urls if not url.startswith("data:")]


@contextlib.contextmanager
def launch(chromium: str) -> Iterator[Browser]:
    (its_input, commands), (answers, its_output) = os.pipe(), os.pipe()

    def place_pipes() -> None:
        copies = [fcntl.fcntl(end, fcntl.F_DUPFD, 5) for end in (its_input, its_output)]
        for number, copy in enumerate(copies, 3):
            os.dup2(copy, number)

    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as profile:
        process = subprocess.Popen(
            [chromium, *FLAGS, f"--user-data-dir={profile}"],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            preexec_fn=place_pipes,
            close_fds=False,
            start_new_session=True,
        )
        os.close(its_input)
        os.close(its_output)
        try:
            with group_of(process):
                yield Browser(commands, answers)
        finally:
            os.close(commands)
            os.close(answers)
