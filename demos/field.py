"""From the lab to the field: what the leaf models make of other photos, and what fine-tuning gains.

    python -m demos.field LAB FIELD OTHER

LAB is the set of `demos.tomato`. FIELD has class folders of tomato leaves from PlantDoc (Singh et
al. 2020), under PlantVillage's class names. OTHER is a folder of everyday photos, such as COCO's.
"""

from pathlib import Path

import typer

from demos.publish import write_table
from demos.summarise import renew_card
from demos.training import RUNS, with_interval
from vitdemo import classify, evaluate, train
from vitdemo.models.catalog import CATALOG

LAB_SAMPLE = 800  # of the lab's training photos, beside those from the field


def unfamiliar_row(name: str, lab: Path, field: Path, other: Path) -> tuple[str, ...]:
    """Also writes the figures into the model's card."""
    in_lab, in_field = evaluate(name, lab), evaluate(name, field)
    others = classify(name, other).images
    flagged = (
        in_lab.unfamiliar / in_lab.count,
        in_field.unfamiliar / in_field.count,
        sum(image.unfamiliar for image in others) / len(others),
    )
    notes = (
        f"From the field, {in_field.count} photos of PlantDoc (Singh et al. 2020): accuracy "
        f"{in_field.accuracy:.1%} ({in_field.low:.1%} to {in_field.high:.1%}).",
        f"It marks as unfamiliar {flagged[0]:.1%} of the test photos, {flagged[1]:.1%} of the "
        f"field photos, and {flagged[2]:.1%} of {len(others)} everyday photos.",
    )
    renew_card(Path(CATALOG[name].source), notes)
    shares = (f"{share:.1%}" for share in flagged)
    return f"`{name}`", with_interval(in_lab), with_interval(in_field), *shares


def fine_tuned_row(title: str, sets: list[Path], lab: Path, **settings: int) -> tuple[str, ...]:
    out = RUNS / f"tomato-field-{len(sets)}"
    in_field = train(sets, out, model="tomato-vit", **settings).sets[0].after
    return title, with_interval(evaluate(out, lab)), with_interval(in_field)


def main(lab: Path, field: Path, other: Path) -> None:
    rows = [unfamiliar_row(name, lab, field, other) for name in ("tomato-vit", "tomato-cnn")]
    header = ("model", "lab accuracy", "field accuracy")
    header += ("unfamiliar: lab", "unfamiliar: field", "unfamiliar: other")
    write_table("results.md", "field", header, rows)

    rows = [
        fine_tuned_row("the field photos alone", [field], lab),
        fine_tuned_row(f"those and {LAB_SAMPLE} lab photos", [field, lab], lab, limit=LAB_SAMPLE),
    ]
    header = ("`tomato-vit`, fine-tuned on", "lab accuracy", "field accuracy, cross-validated")
    write_table("results.md", "fine-tuning", header, rows)


if __name__ == "__main__":
    typer.run(main)
