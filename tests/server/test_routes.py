import asyncio
import json
import socket
import subprocess
import threading
import time
import unicodedata
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest
import torch

import onmt
from onmt import Translator
from onmt.server.app import MAX_CLONES
from onmt.server.served_model import SEGMENTS_IN_A_TURN
from tests.support import command_line, sample_lines, tiny_config

LINES = sample_lines("test.fr", 12)


def segments(lines, model_id=0):
    return [{"id": model_id, "src": line} for line in lines]


def best(client, lines, model_id=0):
    return [entry["tgt"] for entry in client.post("/translate", json=segments(lines, model_id)).json()[0]]


def test_a_real_server_needs_only_a_model_serves_many_at_once_and_stops_despite_a_stalled_client(trained):
    words = command_line("server", "-model", trained(), "-n_best", 2, "--port", 0)
    with subprocess.Popen(words, stderr=subprocess.PIPE, text=True) as server, socket.socket() as stalled:
        try:
            url = next(line for line in server.stderr if line.startswith("Serving on")).split()[-1]
            assert url.startswith("http://127.0.0.1:") and url.endswith("/translator")
            stalled.connect(("127.0.0.1", httpx.URL(url).port))
            stalled.sendall(b"POST /translator/translate HTTP/1.1\r\nHost: here\r\nContent-Length: 9\r\n\r\n[")
            bodies = [segments([line]) for line in LINES]
            bodies += [segments(["", "a"]), segments(["x" * 2_000_000])]
            with httpx.Client(base_url=url, trust_env=False, timeout=60) as client:
                assert client.get("/health").json() == {"status": "ok"}
                with ThreadPoolExecutor(8) as pool:
                    *answers, blank, huge = pool.map(lambda body: client.post("/translate", json=body), bodies)
        finally:
            server.terminate()
        assert "Traceback" not in server.communicate(timeout=45)[1]
        assert stalled.recv(100).startswith(b"HTTP/1.1 503")
    assert [each.json()[0][0]["tgt"] for each in answers] == Translator.load(trained(), n_best=2).translate(LINES)
    assert [[entry["src"] for entry in rank] for rank in blank.json()] == [["", "a"], ["", "a"]]
    assert blank.json()[1][0] == {"src": "", "tgt": "", "n_best": 2, "pred_score": 0}
    assert (huge.status_code, huge.json()["status"]) == (413, "error")


@pytest.mark.parametrize(
    "opt",
    [
        {"n_best": 2, "coverage_penalty": "wu", "beta": 0.2, "replace_unk": False, "report_align": False},
        {"n_best": 2, "engine": "ctranslate2"},
        {"n_best": 2, "random_sampling_topk": 5, "seed": 3},
    ],
    ids=str,
)
def test_answers_are_the_translators_by_rank_then_input(serve, trained, opt):
    answer = serve({"opt": opt}).post("/translate", json=segments(LINES)).json()
    expected = Translator.load(trained(), **opt).n_best(LINES)
    assert [[(entry["tgt"], entry["pred_score"]) for entry in rank] for rank in answer] == [
        [(each.text, pytest.approx(each.score)) for each in rank] for rank in zip(*expected, strict=True)
    ]


def test_outer_white_space_is_kept(serve):
    client = serve({})
    (plain,) = best(client, LINES[:1])
    assert best(client, [f" \t{LINES[0]}\n", "  ", ""]) == [f" \t{plain}\n", "  ", ""]
    assert client.post("/translate", json=[]).json() == [[]]


def test_ref_is_a_prefix_only_on_request(serve):
    client = serve({"opt": {"tgt_file_prefix": True}}, {"opt": {"tgt_file_prefix": False}})
    for model_id in (0, 1):
        answer = client.post("/translate", json=[{"id": model_id, "src": LINES[0], "ref": "Zebras"}]).json()
        assert answer[0][0]["tgt"].startswith("Zebras") == (model_id == 0)


@pytest.mark.parametrize(
    ("body", "status", "message"),
    [
        (b"", 400, "Invalid JSON"),
        (b'[{"src": "a"', 400, "Invalid JSON"),
        (b"[" * 900, 400, "Invalid JSON"),
        (b'[{"src": "\\ud800"}]', 400, "Invalid JSON"),
        (b'[{"src": "\xe9"}]', 400, "UTF-8"),
        ({"src": "a"}, 400, "array"),
        ([{"src": "a"}, {"id": 0}], 400, "item 2: src"),
        ([{"src": 5}], 400, "item 1: src"),
        ([{"src": "a", "id": "first"}], 400, "item 1: id"),
        (segments(["a"], 7), 200, "No such model '7'"),
        (segments(["a" * 2000]), 413, "1,000 bytes"),
        (segments(["a"] * 4), 413, "4 segments"),
        (segments(["a", "a" * 201]), 413, "Segment 2 is over the limit of 200 characters"),
        (segments(["a," * 6]), 413, "Segment 1 is over the limit of 10 tokens"),
        (segments(["a " * 9] * 3), 413, "request is over the limit of 20 tokens"),
    ],
    ids=lambda value: str(value)[:24],
)
def test_a_bad_request_gets_a_json_error(serve, body, status, message):
    client = serve({}, max_body_bytes=1000, max_segments=3, max_segment_tokens=10, max_request_tokens=20)
    answer = client.post("/translate", content=body if isinstance(body, bytes) else json.dumps(body))
    assert (answer.status_code, answer.json()["status"]) == (status, "error")
    assert message in answer.json()["error"]
    assert len(best(client, ["Le chat dort."])) == 1


def test_a_body_without_a_length_is_limited_too(serve):
    assert serve({}, max_body_bytes=10).post("/translate", content=iter([b" " * 8] * 2)).status_code == 413


@pytest.mark.parametrize(
    ("path", "status"), [("/nothing", 404), ("/translate", 405), ("/to_cpu/x", 400), ("/unload_model/5", 200)]
)
def test_a_bad_route_gets_a_json_error(serve, path, status):
    answer = serve({}).get(path)
    assert (answer.status_code, answer.json()["status"]) == (status, "error")


def translate_together(model, requests, monkeypatch):
    """The requests arrive while the model is busy. Gives their outcomes, and the size of each search."""
    model.preload()
    search, sizes, all_waiting = model.translator.search, [], threading.Event()

    def watched(sources, *others, **named):
        sizes.append(len(sources))
        all_waiting.wait(30)
        if any("poison" in source.tokens for source in sources):
            raise RuntimeError("out of memory")
        return search(sources, *others, **named)

    async def send():
        def start(lines):
            return asyncio.create_task(model.translate([model.translator.read(line) for line in lines]))

        tasks = [start(requests[0])]
        while not sizes:
            await asyncio.sleep(0.001)
        tasks += map(start, requests[1:])
        await asyncio.sleep(0)
        all_waiting.set()
        return await asyncio.gather(*tasks, return_exceptions=True)

    monkeypatch.setattr(model.translator, "search", watched)
    return asyncio.run(send()), sizes


def test_waiting_requests_share_a_batch(serve, trained, monkeypatch):
    outcomes, sizes = translate_together(serve({}).models[0], [[line] for line in LINES], monkeypatch)
    assert sizes == [1, len(LINES) - 1]
    assert [each[0][0].text for each in outcomes] == Translator.load(trained()).translate(LINES)


def test_a_failing_request_harms_no_other_in_its_batch(serve, trained, monkeypatch):
    requests = [LINES[:1], LINES[1:3], ["poison"], LINES[3:4]]
    outcomes, _ = translate_together(serve({}).models[0], requests, monkeypatch)
    assert isinstance(outcomes.pop(2), RuntimeError)
    found = [ranks[0].text for each in outcomes for ranks in each]
    assert found == Translator.load(trained()).translate(LINES[:4])


def test_a_long_request_takes_turns(serve, monkeypatch):
    model = serve({"opt": {"beam_size": 1}}).models[0]
    outcomes, sizes = translate_together(model, [["a"] * 3 * SEGMENTS_IN_A_TURN, ["a"]], monkeypatch)
    assert [len(each) for each in outcomes] == [3 * SEGMENTS_IN_A_TURN, 1]
    assert sizes[0] == sizes[-1] == SEGMENTS_IN_A_TURN  # the short one was not last


def test_models_load_on_demand_and_unload(serve, trained):
    client = serve({"opt": {"beam_size": 2}}, {"id": 0, "timeout": 0.2, "on_timeout": "unload"})
    listed = {"model_id": 1, "opt": {"beam_size": 2}, "models": [str(trained())], "loaded": False, "timeout": -1}
    assert client.get("/models").json()[0] == listed
    before = [best(client, LINES, model_id) for model_id in (0, 1)]
    deadline = time.monotonic() + 30
    while [each["loaded"] for each in client.get("/models").json()] != [True, False]:
        assert time.monotonic() < deadline
        time.sleep(0.05)
    assert client.get("/unload_model/1").json() == {"model_id": 1, "status": "ok"}
    assert not client.get("/models").json()[0]["loaded"]
    assert [best(client, LINES, model_id) for model_id in (0, 1)] == before


def test_moving_between_devices_keeps_the_model_working(serve):
    client = serve({})
    before = best(client, LINES)
    assert client.get("/to_gpu/0").json()["status"] == ("ok" if torch.cuda.is_available() else "error")
    assert len(best(client, LINES)) == len(LINES)
    assert client.get("/to_cpu/0").json() == {"model_id": 0, "status": "ok"}
    assert best(client, LINES) == before


def test_clones_get_free_ids_and_their_own_options_up_to_a_limit(serve):
    client = serve({"opt": {"gpu": -1}})
    answer = client.post("/clone_model/0", json={"timeout": 600, "opt": {"gpu": -1, "n_best": 3}}).json()
    assert (answer["status"], answer["model_id"]) == ("ok", 1)
    assert client.get("/models").json()[1]["timeout"] == 600
    assert [len(client.post("/translate", json=segments(["a"], n)).json()) for n in (0, 1)] == [1, 3]
    statuses = [client.post("/clone_model/0").json()["status"] for _ in range(MAX_CLONES)]
    assert statuses == ["ok"] * (MAX_CLONES - 1) + ["error"]


@pytest.mark.parametrize(
    "opt",
    [
        {"phrase_table": "conf.json"},
        {"src_subword_model": "conf.json"},
        {"src_onmttok_kwargs": {"bpe_model_path": "conf.json"}},
        {"models": ["conf.json"]},
        {"mbr": "similarity:somebody/model"},
        {"beam_size": 1000},
        {"n_best": 9},
        {"batch_size": 10**30, "batch_type": "tokens"},
        {"alpha": 1000},
        {"alpha": -1000},
        {"beta": 1e308},
        {"min_length": "x" * 100_000},
    ],
    ids=lambda opt: str(opt)[:30],
)
def test_a_clone_can_name_no_file_and_ask_for_no_huge_search(serve, opt):
    client = serve({})
    answer = client.post("/clone_model/0", json={"opt": opt})
    assert next(iter(opt)) in answer.json()["error"] and answer.status_code == 200 and len(answer.content) < 1100
    assert len(client.get("/models").json()) == 1


def test_a_request_is_never_read_as_yaml(serve):
    client, text = serve({}), "[&a [x, x], &b [*a, *a], [*b, *b]]"
    assert client.post("/clone_model/0", json={"opt": {"ignore_when_blocking": text}}).json()["status"] == "ok"
    assert text in str(client.get("/models").json()[1]["opt"]["ignore_when_blocking"])


def call_directly(client, messages):
    """The status that the app gives when `messages` are all that comes from a client."""

    async def call():
        async def receive():
            return await anext(incoming)

        async def send(message):
            sent.append(message)

        incoming, sent = messages(), []
        scope = {"type": "http", "method": "POST", "path": "/translate", "headers": [], "query_string": b""}
        await client.app(scope, receive, send)
        return sent[0]["status"]

    return asyncio.run(call())


def test_the_work_of_a_client_that_leaves_is_dropped(serve, monkeypatch):
    client, sizes, has_left = serve({"opt": {"beam_size": 1}}), [], threading.Event()
    client.models[0].preload()
    search = client.models[0].translator.search

    def watched(sources, *others, **named):
        sizes.append(len(sources))
        has_left.wait(30)
        return search(sources, *others, **named)

    async def messages():
        yield {"type": "http.request", "body": json.dumps(segments(["a"] * 3 * SEGMENTS_IN_A_TURN)).encode()}
        while not sizes:
            await asyncio.sleep(0.001)
        yield {"type": "http.disconnect"}

    monkeypatch.setattr(client.models[0].translator, "search", watched)
    assert call_directly(client, messages) == 400
    has_left.set()
    best(client, ["a"])
    assert sizes == [SEGMENTS_IN_A_TURN, 1]


def test_a_client_that_stalls_is_not_waited_for(serve, monkeypatch):
    async def messages():
        yield {"type": "http.request", "body": b"[", "more_body": True}
        await asyncio.Event().wait()

    monkeypatch.setattr("onmt.server.requests.SECONDS_TO_SEND", 0.01)
    assert call_directly(serve({}), messages) == 408


def test_a_segment_is_read_as_the_command_reads_a_line(serve):
    client, sentences = serve({}), [line for line in sample_lines("test.fr") if "é" in line][:2]
    paragraph = unicodedata.normalize("NFD", " ".join(sentences))
    assert best(client, [paragraph]) == [" ".join(best(client, sentences))]


def test_protected_spans_come_out_once(serve, trained):
    client, spans = (
        serve({"model": str(trained(transforms=["protect", "moses"], train_steps=10))}),
        ["{0}", "a@b.org", "😀"],
    )
    (translation,) = best(client, ["Le chat {} voit {} et dort {}".format(*spans)])
    assert [translation.count(span) for span in spans] == [1, 1, 1]


def test_each_segment_may_name_its_language(serve, tmp_path):
    config = tiny_config(tmp_path, src_lang="fr", tgt_lang="en", train_steps=30)
    config["data"]["sample"]["both_ways"] = True
    model = onmt.train(config).last_checkpoint
    client, translator = serve({"model": str(model)}), Translator.load(model)
    answer = client.post("/translate", json=[{"src": LINES[0], "tgt_lang": each} for each in ("en", "fr")]).json()
    expected = [Translator.load(model, tgt_lang=each).n_best(LINES[:1])[0][0].score for each in ("en", "fr")]
    assert [entry["pred_score"] for entry in answer[0]] == pytest.approx(expected, abs=1e-4) != expected[::-1]
    assert client.get("/models").json()[0]["languages"] == translator.languages
    assert "en, fr" in client.post("/translate", json=[{"src": "a", "tgt_lang": "xx"}]).json()["error"]


def test_a_model_that_cannot_load_harms_no_other(serve, tmp_path):
    (tmp_path / "broken.pt").write_text("not a model")
    client = serve({"model": "broken.pt"}, {})
    assert "damaged" in client.post("/translate", json=segments(["a"])).json()["error"]
    assert len(best(client, ["a"], 1)) == 1
