import warnings

import pytest
from hypothesis import settings

import lifecourse as lc

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=30, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def simulation():
    return lc.simulate.birth_cohort(seed=1)


@pytest.fixture
def table(simulation):
    return simulation.table.copy()


@pytest.fixture(scope="session")
def fit(simulation):
    model = lc.LowFR("glucose ~ sex + age + bmi_z", groups={"DBP": ["mbp", "mcpp"]})
    return model.fit(simulation.cohort, seed=1, progress=False)


@pytest.fixture(scope="session")
def quick():
    """Fit briefly, for tests that need an answer but not a converged one."""

    def run(model, data, **options):
        if model.DECLARED.takes == "cohort" and not isinstance(data, lc.Cohort):
            data = lc.Cohort.from_wide(data, "{exposure}_t{time}")
        brief = {"seed": 1, "chains": 2, "draws": 100, "tune": 40, "progress": False}
        with warnings.catch_warnings(action="ignore", category=lc.ConvergenceWarning):
            return model.fit(data, **brief | options)

    return run


@pytest.fixture
def write(tmp_path):
    def to_file(content, name="data.csv"):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return to_file
