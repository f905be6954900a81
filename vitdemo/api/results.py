"""Results as the public JSON, which the commands and the app's API both give."""

from typing import Any

from vitdemo.api.models import image_model
from vitdemo.attacks.checks import run_checks
from vitdemo.attacks.plan import Plan, Sweep
from vitdemo.captioning.tree import Tree
from vitdemo.evaluation.metrics import robustness_curve
from vitdemo.explanations.photo import Explanation
from vitdemo.models.classes import chance_warnings, skip_warnings


def of_map(method: str, result: Explanation) -> dict[str, Any]:
    (drawn,) = result.maps
    assert drawn.values is not None
    return {
        "method": method,
        "target": result.target,
        "label": result.label,
        "grid": list(drawn.values.shape),
        "map": drawn.values.tolist(),
        "completeness_error": drawn.completeness_error,
    }


def of_tree(tree: Tree) -> dict[str, Any]:
    found = [{"text": c.text, "score": c.score, "finished": c.finished} for c in tree.captions]
    return {"captions": found}


def of_sweep(plan: Plan, sweep: Sweep) -> dict[str, Any]:
    attack, ladder, count = plan.settings.attack, plan.settings.epsilons, len(plan.items)
    curve = robustness_curve(sweep.outcomes, ladder)
    warnings = [c.text for c in run_checks(sweep.outcomes, ladder, attack) if not c.passed]
    warnings += skip_warnings(plan.skipped)
    warnings += chance_warnings(curve[0].accuracy, count, len(image_model(plan.ref).labels))
    return {
        "attack": attack,
        "resolution": "native" if plan.native else "model",
        "count": count,
        "skipped": len(plan.skipped),
        "clean_accuracy": curve[0].accuracy,
        "curve": [
            {"epsilon": p.epsilon, "accuracy": p.accuracy, "low": p.low, "high": p.high}
            for p in curve
        ],
        "gradient_evaluations": sum(outcome.gradients for outcome in sweep.outcomes),
        "seconds": sweep.seconds,
        "cached": sweep.cached,
        "warnings": warnings,
    }
