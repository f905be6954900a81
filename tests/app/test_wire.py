"""A streamed update arrives as it was sent, through Gradio's own differences."""

from gradio.utils import diff
from gradio_client.utils import apply_diff
from hypothesis import example, given
from hypothesis import strategies as st

from tests.app.updates import update_of
from vitdemo.app.component import as_value
from vitdemo.notices import About, Notice
from vitdemo.views.wire import Update, encode

keys = st.sampled_from("abc")
nested = st.recursive(
    st.integers(0, 3), lambda inner: st.lists(inner) | st.dictionaries(keys, inner)
)
messages = st.none() | st.dictionaries(keys, nested, min_size=1)


@given(messages, messages)
@example({"a": [{"tiles": [1, 2, 3, 4]}]}, {"a": [{"tiles": [1]}]})
def test_any_message_can_follow_any_other(before, after):
    sent = [as_value(Update("working", message)) for message in (before, after)]
    assert update_of(apply_diff(sent[0], diff(*sent)))["message"] == after


def test_a_field_that_stays_is_not_sent_again():
    sent = [as_value(Update("working", {"pictures": ["large"], "count": n})) for n in (1, 2)]
    assert "large" not in str(diff(*sent))


def test_nan_a_notice_and_a_name_that_is_no_unicode_arrive_as_json():
    notice = Notice(About.DATA, "Scaled.")
    message = {"score": [float("nan")], "name": "caf\udce9.png"}
    update = update_of(as_value(Update("done", encode(message), notices=(notice,))))
    assert (update["message"]["score"], update["notices"]) == ([None], ["Scaled."])
    assert update["message"]["name"].endswith(".png")
