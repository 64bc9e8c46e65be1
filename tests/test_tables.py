import pickle
import subprocess
import sys
from functools import partial

import pandas as pd
import pytest

import lifecourse as lc
from lifecourse.plots.curves import curves
from lifecourse.tables import amended, captioned, info


@pytest.fixture
def curve():
    table = pd.DataFrame({"time": [1, 2, 3], "estimate": 1.0, "lower": 0.5, "upper": 1.5})
    figure = partial(curves, windows=[{"start": 1, "end": 2}])
    return captioned(table, "A curve", figure, level=0.9)


def test_a_table_keeps_its_caption_and_figure_through_pandas(curve, tmp_path):
    curve.to_parquet(tmp_path / "curve.parquet")
    copies = [pd.read_parquet(tmp_path / "curve.parquet"), pickle.loads(pickle.dumps(curve))]
    for copy in [*copies, pd.concat([curve[:1], curve[1:]])]:
        assert info(copy) == info(curve)
        assert "Window" in lc.plot(copy).axes[0].get_legend_handles_labels()[1]


def test_a_field_that_the_record_lacks_is_refused(curve):
    with pytest.raises(TypeError, match="colour"):
        amended(curve, colour="red")


def test_a_table_can_name_only_a_drawing(curve):
    curve.attrs["figure"] = "writing:replacing"
    with pytest.raises(lc.InputError, match="no figure"):
        lc.plot(curve)


def test_naming_a_drawing_does_not_load_matplotlib():
    code = (
        "import sys, lifecourse.methods.covreg.figures.groups, lifecourse.results.checks;"
        "sys.exit('matplotlib' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
