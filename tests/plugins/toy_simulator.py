"""A simulator whose scene `s3` starts at 3 m/s. `mishaps.json` says what befalls which scene."""

import json
import os
import signal
import socket
import subprocess
import sys
import time
from pathlib import Path
from urllib.request import ProxyHandler, build_opener

FOLDER, PART, *PORTS = Path(sys.argv[1]), sys.argv[2], *map(int, sys.argv[3:])
MISHAPS = json.loads(Path("mishaps.json").read_text())


def note(file, text):
    with Path(file).open("a") as notes:
        print(text, file=notes)


def setup():
    (FOLDER / "results").mkdir()


def render():
    with socket.create_server(("127.0.0.1", PORTS[0])) as server:
        while server.accept()[0].recv(8) != b"die":
            pass
    sys.exit("The renderer is out of memory.")


def ask(speed):
    try:
        return float(
            build_opener(ProxyHandler({})).open(f"http://127.0.0.1:{PORTS[1]}/{speed}").read()
        )
    except OSError:
        return 0.0  # as real ones do, it takes a failing policy for one that drives badly


def drive():
    for scene in (FOLDER / "scenes.txt").read_text().split():
        mishap = MISHAPS.get(scene)
        with socket.create_connection(("127.0.0.1", PORTS[0])) as renderer:
            renderer.sendall(b"die" if mishap == "lose the renderer" else b"draw")
        note("driven.txt", scene)
        if mishap == "die":
            print("CUDA error", flush=True)
            os.kill(os.getpid(), signal.SIGKILL)
        if mishap == "hang in an episode":  # in a session of its own, as HUGSIM's are
            note("pids.txt", subprocess.Popen(["sleep", "600"], start_new_session=True).pid)
        if mishap in ("hang", "hang in an episode", "lose the renderer"):
            time.sleep(600)
        metres = 1.0 if mishap == "make it up" else ask(scene[1:])
        text = json.dumps({"metres": metres / 2 if mishap == "miscompute" else metres})
        texts = {"crash": '{"error": "no map"}', "cut short": text[:-2], "nan": '{"metres": NaN}'}
        if mishap != "skip":
            (FOLDER / f"results/{scene}.json").write_text(texts.get(mishap, text))


note("pids.txt", os.getpid())
globals()[PART]()
