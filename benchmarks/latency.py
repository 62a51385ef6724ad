"""Times one sentence at a time through the Python API and the server, beside OpenNMT-py's server, and under load.

python -m benchmarks.latency --model model.pt --src test.fr
"""

import contextlib
import functools
import itertools
import json
import socket
import subprocess
import tempfile
import time
import urllib.request
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import onmt
from benchmarks.commands import OPENNMT, OURS, start
from benchmarks.reporting import Row, new_parser, ratios, report
from onmt.checkpoint.storage import load_checkpoint
from onmt.config.export import ctranslate2_obstacles
from onmt.files import read_lines

_SENTENCES, _CLIENTS = 100, 16
_SEARCH = {"beam_size": 5, "max_length": 100, "max_length_ratio": 0}
Translate = Callable[[str], object]


def _post(port: int, *lines: str) -> list[str]:
    body = json.dumps([{"id": 0, "src": line} for line in lines]).encode()
    url = f"http://127.0.0.1:{port}/translator/translate"
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url, body) as answer:
        return [each["tgt"] for each in json.load(answer)[0]]


@contextlib.contextmanager
def serving(tool: str, model: Path, options: Mapping[str, object]) -> Iterator[Callable[..., list[str]]]:
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    models = [{"id": 0, "model": model.name, "load": True, "opt": options}]
    with tempfile.TemporaryDirectory() as folder:
        (config := Path(folder, "conf.json")).write_text(
            json.dumps({"models_root": str(model.resolve().parent), "models": models})
        )
        words = ["--ip", "127.0.0.1", "--port", port, "--model_config", config]
        with start(tool, "onmt_server", words, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as server:
            try:
                while not _is_listening(port):
                    if server.poll() is not None:
                        raise SystemExit(f"{tool}'s server did not start.")
                    time.sleep(0.1)
                yield functools.partial(_post, port)
            finally:
                server.terminate()


def _is_listening(port: int) -> bool:
    with socket.socket() as client:
        return client.connect_ex(("127.0.0.1", port)) == 0


def _milliseconds_each(translate: Translate, lines: Sequence[str], clients: int) -> float:
    started = time.perf_counter()
    with ThreadPoolExecutor(clients) as pool:
        list(pool.map(translate, lines))
    return 1000 * (time.perf_counter() - started) / len(lines)


def measure(model: Path, source: str, rounds: int) -> Iterator[Row]:
    translator = onmt.Translator.load(model, (), **_SEARCH)
    lines = [" ".join(each.tokens) for each in translator.read_all(list(read_lines(source))[:_SENTENCES])]
    with contextlib.ExitStack() as stack:

        def server(tool: str, **options: object) -> Translate:
            return stack.enter_context(serving(tool, model, _SEARCH | options))

        ours, peer = server(OURS), server(OPENNMT, self_attn_type="scaled-dot")
        cases: dict[str, tuple[Translate, int]] = {
            f"{OPENNMT}'s server": (peer, 1),
            "`Translator.translate`": (lambda line: translator.translate([line]), 1),
            "The server": (ours, 1),
            f"The server, {_CLIENTS} clients": (ours, _CLIENTS),
            "The server, `-fast`": (server(OURS, fast=True), 1),
        }
        if not ctranslate2_obstacles(load_checkpoint(model).model_options):
            cases["The server, `-engine ctranslate2`"] = (server(OURS, engine="ctranslate2"), 1)
        times = {name: list[float]() for name in cases}
        for _, (name, (translate, clients)) in itertools.product(range(rounds), cases.items()):
            times[name].append(_milliseconds_each(translate, lines, clients))
    for name, own in times.items():
        yield {"Interface": name, "ms a sentence": own, "Ratio": ratios(times[f"{OPENNMT}'s server"], own)}


def main(words: Sequence[str] | None = None) -> None:
    parser = new_parser(__doc__)
    parser.add_argument("--model", required=True, type=Path)
    parser.add_argument("--src", required=True)
    parser.add_argument("--rounds", type=int, default=3)
    given = parser.parse_args(words)
    report(measure(given.model, given.src, given.rounds), given)


if __name__ == "__main__":
    main()
