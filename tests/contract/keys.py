"""The JSON that release 2a6c224 documents. A later release may add keys, and never drop one."""

NUMBER = (int, float)
SHARE = {"accuracy": NUMBER, "low": NUMBER, "high": NUMBER}
CURVE = [{"epsilon": NUMBER, **SHARE}]
TOP = [{"index": int, "label": str, "probability": NUMBER, "logit": NUMBER}]
CAPTIONS = [{"text": str, "score": NUMBER, "finished": bool}]
SKIPPED = {"skipped": int, "skipped_files": list}
AUC = {"deletion_auc": NUMBER, "insertion_auc": NUMBER, "seconds": NUMBER}

EXPLAIN = {"method": str, "target": int, "label": str, "grid": [int], "map": [[NUMBER]]}
EXPLAIN |= {"completeness_error": (float, type(None))}
ATTACK = {"attack": str, "resolution": str, "count": int, "skipped": int, "curve": CURVE}
ATTACK |= {"clean_accuracy": NUMBER, "gradient_evaluations": int, "seconds": NUMBER}
ATTACK |= {"cached": bool, "warnings": list}
CLASS = {"index": int, "label": str, "count": int}
CLASS |= dict.fromkeys(("precision", "recall", "f1"), NUMBER)
EVALUATE = {"count": int, **SKIPPED, **SHARE, "loss": NUMBER, "macro_f1": NUMBER}
EVALUATE |= {"per_class": [CLASS], "confusion": [[int]], "warnings": list}
CAPTION_SCORES = {"count": int, "rouge_l": NUMBER, "cider": NUMBER, "warnings": list}
CAPTION_SCORES |= {f"bleu_{n}": NUMBER for n in (1, 2, 3, 4)}
AUDIT = EVALUATE | {
    "record": dict,
    "calibration": {
        "error": NUMBER,
        "confidence": NUMBER,
        "bins": [{"count": int, "confidence": NUMBER, **SHARE}],
    },
    "mistakes": [{"file": str, "label": str, "predicted": str, "confidence": NUMBER}],
    "shortcuts": {"duplicates": list, "border": {"count": int, **SHARE}, "commonest_class": NUMBER},
    "corruptions": {"Undamaged": {"count": int, **SHARE}},
    "robustness": {"count": int, "resolution": str, "curve": CURVE, "warnings": list},
}
EPOCH = {"epoch": int} | dict.fromkeys(
    ("train_loss", "val_loss", "val_accuracy", "seconds"), NUMBER
)


def assert_fits(value, shape, path="the answer"):
    """A dict stands for its keys, and a list for one or more items like its own."""
    if isinstance(shape, dict):
        for key, inner in shape.items():
            assert key in value, f"{path} has no {key}"
            assert_fits(value[key], inner, f"{path}.{key}")
    elif isinstance(shape, list):
        assert isinstance(value, list) and value, f"{path} lists nothing"
        for item in value:
            assert_fits(item, shape[0], f"{path}[]")
    else:
        assert isinstance(value, shape), f"{path} is {value!r}"
