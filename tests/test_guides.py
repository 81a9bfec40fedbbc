"""Each guide's code runs, from top to bottom, and prints what the page shows."""

import doctest
import re
from pathlib import Path
from textwrap import dedent

import pytest
from matplotlib import pyplot

GUIDES = sorted((Path(__file__).parents[1] / "doc/guide").glob("*.rst"))
BLOCK = re.compile(r"^\.\. code-block:: python\n\n((?:   .*\n|\n)+)", re.MULTILINE)
NEEDS_A_CLUSTER = "distributed"


@pytest.mark.filterwarnings("ignore:FigureCanvasAgg is non-interactive")
@pytest.mark.parametrize("page", GUIDES, ids=lambda page: page.stem)
def test_a_guide_s_code_runs(page, data_file):
    text = page.read_text("utf-8")
    if "fetch_" in text:
        data_file("upstream/Sacramentorealestatetransactions.csv")
    pyplot.switch_backend("agg")
    test = doctest.DocTestParser().get_doctest(text, {}, page.name, str(page), 0)
    action = (
        "compile({!r}, 'block', 'exec') and None" if page.stem == NEEDS_A_CLUSTER else "exec({!r})"
    )
    for block in BLOCK.finditer(text):
        line = text.count("\n", 0, block.start())
        test.examples.append(doctest.Example(action.format(dedent(block[1])), "", lineno=line))
    test.examples.sort(key=lambda example: example.lineno)
    try:
        assert not doctest.DocTestRunner(optionflags=doctest.NORMALIZE_WHITESPACE).run(test).failed
    finally:
        pyplot.close("all")
