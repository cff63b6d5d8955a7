import io
import json

from route_predictor_plugin.engine import Study
from route_predictor_plugin.engine.server import serve


def replies_to(*requests):
    lines = [json.dumps({"verb": verb, "arguments": given}).encode() for verb, given in requests]
    replies = io.BytesIO()
    serve(lines, replies)
    return [json.loads(line) for line in replies.getvalue().splitlines()]


def test_a_failed_request_is_named_by_its_kind_and_the_next_is_answered(option_town, monkeypatch):
    def exhaust(self):
        raise MemoryError

    monkeypatch.setattr(Study, "graph", exhaust)
    study = {"study": str(option_town.trained.folder)}
    unknown, absent, exhausted, summary = replies_to(
        ("fly", study), ("summary", {"study": "nowhere"}), ("graph", study), ("summary", study)
    )
    assert (unknown["kind"], absent["kind"]) == ("Bug", "StudyError")
    assert "out of memory" in exhausted["error"]
    assert summary["result"]["models"] == ["shortest", "choice", "br2"]
