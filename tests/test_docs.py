import re
import shlex
from pathlib import Path

import pytest

from lifecourse.cli.arguments import parse

ROOT = Path(__file__).parents[1]
PAGES = {
    path.name: path.read_text("utf-8") for path in [ROOT / "README.md", *ROOT.glob("docs/*.md")]
}


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", PAGES[page], re.DOTALL)


@pytest.mark.parametrize(
    "page", sorted(page for page in PAGES if blocks(page, "python") and page != "tutorial.md")
)
def test_examples_run(page, tmp_path, monkeypatch, table):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "lifecourse-demo").mkdir()
    table.to_csv("lifecourse-demo/cohort.csv", index=False)
    names = {}
    exec("\n".join(blocks(page, "python")), names)
    assert "fit" in names or len(names["cohort"]) == 230
    assert "fit" not in names or names["fit"].converged


def test_commands_parse():
    shown = [
        block for page in PAGES for block in blocks(page, "sh") if block.startswith("lifecourse ")
    ]
    assert shown
    for command in (each for each in shown if not each.startswith("lifecourse run")):
        assert parse(shlex.split(command.replace("\\\n", ""))[1:]).command
