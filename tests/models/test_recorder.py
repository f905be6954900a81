from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
import torch.nn.functional as F
from hypothesis import given
from hypothesis import strategies as st

from tests import tiny
from vitdemo import InputError
from vitdemo.explanations.methods import explain
from vitdemo.explanations.trace import trace
from vitdemo.models.recorder import AttentionRecorder
from vitdemo.progress import finish


@given(
    st.sampled_from([None, "bool", "float", "causal"]),
    st.sampled_from([None, 0.3]),
    st.sampled_from([1, 2, 4]),
)
def test_the_recorder_equals_the_fused_kernel(mask, scale, key_heads):
    torch.manual_seed(0)
    query, (key, value) = torch.randn(2, 4, 5, 8), torch.randn(2, 2, key_heads, 5, 8)
    masks = {"bool": (torch.rand(5, 5) < 0.5) | torch.eye(5).bool(), "float": torch.randn(5, 5)}
    options = {"attn_mask": masks.get(mask), "is_causal": mask == "causal", "scale": scale}
    expected = F.scaled_dot_product_attention(query, key, value, enable_gqa=True, **options)
    with AttentionRecorder() as recorder:
        got = F.scaled_dot_product_attention(query, key, value, enable_gqa=True, **options)
    torch.testing.assert_close(got, expected)
    torch.testing.assert_close(recorder.maps[0].sum(-1), torch.ones(2, 4, 5))


def test_recording_nothing_is_an_error():
    model = tiny.vit()
    model.blocks[0].attn.forward = lambda tokens, **_: tokens
    with pytest.raises(InputError, match="did not give one map"):
        trace(model, model.view(tiny.noise()))


@pytest.mark.parametrize("method", ["rollout", "legrad", "grad-cam"])
def test_threads_on_one_model_get_their_own_maps(method):
    model = tiny.vit()

    def map_of(seed):
        return finish(explain(model, model.view(tiny.noise(seed)), method, 0)).values

    alone = [map_of(seed) for seed in range(16)]
    with ThreadPoolExecutor(4) as pool:
        torch.testing.assert_close(list(pool.map(map_of, range(16))), alone)


@pytest.mark.parametrize("method", ["legrad", "grad-cam"])
def test_a_call_that_raises_midway_leaves_nothing_behind(method):
    model = tiny.vit()
    with pytest.raises(IndexError):
        finish(explain(model, model.view(tiny.noise()), method, target=99))
    assert not any(layer._forward_hooks or layer._forward_pre_hooks for layer in model.modules())
    assert not torch.overrides.has_torch_function((torch.zeros(1),))
    assert repr(model) == repr(tiny.vit())
