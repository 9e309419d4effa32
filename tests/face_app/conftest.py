import pytest

from tests import browser


@pytest.fixture(scope="package")
def studio():
    with browser.studio(JAX_LOG_COMPILES="1") as process:
        yield process


@pytest.fixture(scope="module")
def chromium():
    if not browser.CHROMIUM:
        pytest.skip("The studio's page needs `chromium` on the PATH.")
    with browser.chromium() as launched:
        yield launched


@pytest.fixture
def page(chromium, studio):
    with browser.opened(chromium, studio.url) as opened:
        printed = studio.printed
        assert "Compiling" in printed
        yield opened
        assert studio.printed == printed, "Nothing may compile, or fail, once the page is ready."
