"""A classifier as one ONNX file, from pixels in [0, 1] to logits."""

import json
import logging
import warnings
from collections.abc import Callable
from dataclasses import asdict
from importlib.util import find_spec
from pathlib import Path

import torch

from vitdemo.errors import InputError, first_line
from vitdemo.models.base import ImageModel, Logits, shared_copy
from vitdemo.models.preprocess import Pixels

FORMAT_VERSION = 1
MAX_BYTES = 2**31 - 2**24  # of weights. A protobuf message ends at 2 GB
LIBRARIES = ("onnx", "onnxscript", "onnxruntime")
HOW_TO_OPEN = """\
Resize the photo as the file's `preprocess` metadata says. The file normalises the pixels itself.

```python
import json
import onnxruntime

session = onnxruntime.InferenceSession("model.onnx")
labels = json.loads(session.get_modelmeta().custom_metadata_map["labels"])
[logits] = session.run(None, {"pixels": pixels})  # float32 (batch, channels, h, w) in [0, 1]
```"""


def check_installed() -> None:
    if not all(map(find_spec, LIBRARIES)):
        raise InputError(f"Writing ONNX needs an extra: pip install {' '.join(LIBRARIES)}")


def write(model: ImageModel, path: Path, card: str) -> None:
    from onnxscript.ir.passes.common import ClearMetadataAndDocStringPass

    if sum(weights.nbytes for weights in model.parameters()) > MAX_BYTES:
        raise InputError(f"{model.name} has over 2 GB of weights, which one ONNX file cannot hold.")
    # torch would take a batch of one for a fixed size.
    example = model.noise().repeat(2, 1, 1, 1)
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    try:
        with warnings.catch_warnings(action="ignore"):
            program = torch.onnx.export(
                shared_copy(model).eval(),
                (example,),
                input_names=["pixels"],
                output_names=["logits"],
                dynamic_shapes=({0: torch.export.Dim.DYNAMIC},),
                dynamo=True,
                verbose=False,
            )
    except torch.onnx.OnnxExporterError as error:
        cause = first_line(error.__cause__ or error)
        raise InputError(f"torch cannot export {model.name} to ONNX: {cause}.") from error
    assert program is not None
    ClearMetadataAndDocStringPass()(program.model)  # each node names files of this machine
    program.model.doc_string = card
    program.model.metadata_props.update(_metadata(model))
    program.save(path, external_data=False)


def _metadata(model: ImageModel) -> dict[str, str]:
    """The mean and std are left out, so that nobody applies them a second time."""
    preprocess = asdict(model.preprocess.portable())
    resizing = ("size", "resize", "keep_aspect", "interpolation", "rounds_down")
    return {
        "vitdemo_format": str(FORMAT_VERSION),
        "labels": json.dumps(model.labels),
        "preprocess": json.dumps({name: preprocess[name] for name in resizing}),
        "activation": "sigmoid" if model.independent_scores else "softmax",
    }


def read(path: Path) -> Callable[[Pixels], Logits]:
    """The file, as onnxruntime runs it."""
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = torch.get_num_threads()
    session = onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])
    return lambda pixels: torch.from_numpy(session.run(None, {"pixels": pixels.numpy()})[0])
