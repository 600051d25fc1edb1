import pytest


@pytest.fixture(autouse=True, scope="package")
def cache(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cache")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("WEIR_CACHE", str(folder))
        yield folder
