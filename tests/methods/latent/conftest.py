import pytest

import lifecourse as lc


@pytest.fixture(scope="session")
def families():
    return lc.simulate.families(60, visits=3, missing=0.1, seed=1)


@pytest.fixture
def visits(families):
    return families.table.copy()


@pytest.fixture(scope="session")
def trait():
    """A model of the simulated families, with any option replaced."""

    def build(**options):
        usual = {
            "continuous": ["glucose", "sbp", "hdl"],
            "binary": ["fatty_liver", "retinopathy"],
            "latent": "snp + age",
            "direct": "sex",
            "subject": "id",
            "cluster": "family",
        }
        return lc.LatentTrait(**usual | options)

    return build


@pytest.fixture(scope="session")
def fitted(trait, families):
    return trait(variants=["snp"]).fit(families.data, seed=1, cores=1, progress=False)


@pytest.fixture(scope="session")
def brief(quick):
    return lambda model, data, **options: quick(model, data, **{"draws": 20, "tune": 8} | options)
