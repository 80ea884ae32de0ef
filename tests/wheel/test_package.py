import json
import subprocess
import sys
from pathlib import Path

import kinfuzz
import pytest

EXAMPLE = Path(__file__).parents[2] / "examples/empty-offsets.md"
TARGET = {"on": "torch==2.16.0", "only": "*embedding*bag*"}


def command(*arguments):
    return subprocess.run(["kinfuzz", *map(str, arguments)], capture_output=True, text=True)


def test_a_hunt_gives_the_family_and_the_command_finds_it_stored(tmp_path):
    hunt = kinfuzz.hunt(EXAMPLE, state=tmp_path, **TARGET)
    assert (hunt["status"], hunt["api"]) == ("reproduced", "torch.nn.functional.embedding_bag")
    assert "torch.nn.EmbeddingBag" in [it["api"] for it in hunt["siblings"] if it["verdict"] == "affected"]
    assert hunt.keys() == kinfuzz.Hunt.__annotations__.keys()
    assert hunt["siblings"][0].keys() == kinfuzz.Sibling.__annotations__.keys()
    assert "torch" not in sys.modules

    stored = command("findings", "--json", "--state", tmp_path).stdout.splitlines()
    assert {json.loads(line)["id"] for line in stored} == set(hunt["findings"])


def test_similar_ranks_the_best_first():
    neighbours = kinfuzz.similar("torch.nn.EmbeddingBag", top=3, **TARGET)
    scores = [neighbour["score"] for neighbour in neighbours]
    assert len(scores) == 3
    assert scores == sorted(scores, reverse=True)
    assert neighbours[0].keys() == kinfuzz.Neighbour.__annotations__.keys()


SCRIPT = "import torch\ntorch.logit(torch.ones(2))"


@pytest.mark.parametrize(
    "report", [SCRIPT, f"# It fails\n```python\n{SCRIPT}\n```", {"title": "x", "body": f"```\n{SCRIPT}\n```"}]
)
def test_extract_takes_a_script_markdown_or_an_issue(report):
    case = kinfuzz.extract(report)
    assert (case["action"], case["api"], case["code"].strip()) == ("run", "torch.logit", SCRIPT)
    assert case.keys() == kinfuzz.Case.__annotations__.keys()


def test_bad_input_is_a_value_error_or_status_2():
    with pytest.raises(ValueError, match=r"absent\.md"):
        kinfuzz.extract(Path("absent.md"))
    with pytest.raises(ValueError, match="pass `on`"):
        kinfuzz.hunt(SCRIPT)
    assert command("extract", "absent.md").returncode == 2


def test_a_session_triages_verifies_and_fuzzes_and_findings_lists_what_it_stored(tmp_path):
    with kinfuzz.Session(**TARGET) as session:
        answer = session.triage(EXAMPLE, state=tmp_path)
        assert answer["standing"] == "live"
        assert answer.keys() == kinfuzz.Answer.__annotations__.keys()
        (row,) = session.verify(answer["findings"][0], state=tmp_path)
        assert row["verdict"] == "still_failing"
        assert row.keys() == kinfuzz.Verified.__annotations__.keys()
        assert session.fuzz(seconds=1, state=tmp_path / "other")["summary"]["tests"] > 0
    with pytest.raises(ValueError, match="closed"):
        session.hunt(EXAMPLE)

    (finding,) = kinfuzz.findings(tmp_path, standing="live")
    assert finding["id"] == answer["findings"][0]
    assert finding.keys() == kinfuzz.Finding.__required_keys__
    assert kinfuzz.findings(tmp_path, api="*pool*") == []
    with pytest.raises(ValueError, match="unknown variant"):
        kinfuzz.findings(tmp_path, standing="soon")
    with pytest.raises(ValueError, match="pass `on`"):
        kinfuzz.triage(SCRIPT)
