"""An app on the loopback address, called by its operator and as a proxy would call it."""

import pytest
from gradio_client import Client, handle_file
from gradio_client.exceptions import AppError

from tests.app.in_process import serving_here
from tests.processes import QUIET
from vitdemo.data.samples import CIFAR10

SHIP = handle_file(CIFAR10 / "ship/01.png")


@pytest.fixture(scope="module")
def address():
    with serving_here(local=True) as address:
        yield address


@pytest.mark.parametrize(
    "headers",
    [
        {"X-Forwarded-For": "203.0.113.7"},
        {"Forwarded": "for=203.0.113.7"},
        {"X-Real-IP": "203.0.113.7"},
        {"Origin": "https://class.example"},
    ],
)
def test_through_a_proxy_no_path_is_opened_nor_its_stored_result_served(address, saved, headers):
    operator = Client(address, **QUIET)
    visitor = Client(address, headers=headers, **QUIET)
    try:
        assert operator.predict(SHIP, saved("timm"), api_name="/classify")["top"]
        with pytest.raises(AppError, match="not through a proxy"):
            visitor.predict(SHIP, saved("timm"), api_name="/classify")
        with pytest.raises(AppError, match="not through a proxy"):
            visitor.predict(str(CIFAR10), "cifar10-vit", api_name="/attack")
        answer = visitor.predict(SHIP, "cifar10-vit", api_name="/classify")
        assert answer["top"][0]["label"] == "ship"
    finally:
        operator.close()
        visitor.close()
