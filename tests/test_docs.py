import re
import shlex
from pathlib import Path

import pytest

from unet_fiji_bridge.cli import app

ROOT = Path(__file__).parents[1]
PAGES = [*ROOT.glob("*.md"), *sorted((ROOT / "docs").glob("*.md"))]


def text_of(page):
    return page.read_text(encoding="utf-8")


def test_the_python_examples_run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {}
    exec("".join(re.findall(r"```python\n(.*?)```", text_of(ROOT / "docs/python.md"), re.DOTALL)), names)
    assert names["scores"].segmentation[0.5].ap > 0.7
    assert (tmp_path / "results/nuclei.overlay.tif").exists()


@pytest.mark.parametrize(
    "line",
    [
        line
        for page in PAGES
        for line in re.findall(r"^ *unet-fiji ((?:.*\\\n)*.*)", text_of(page), re.MULTILINE)
    ],
)
def test_the_program_understands_each_command_line_shown(line):
    words = shlex.split(line.replace("\\\n", " "), comments=True)
    command, _, _ = app.parse_args(words, exit_on_error=False)
    assert command.__name__ == words[0].replace("-", "_")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", text_of(page)):
        target = page.parent / path if path else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", text_of(target), re.MULTILINE)
            assert anchor in [
                re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings
            ]
