"""What training changed on each set: the gain on a new one, and the loss on an old one."""

from collections.abc import Sequence
from dataclasses import dataclass

from jaxtyping import Bool
from torch import Tensor

from vitdemo.evaluation.metrics import Share
from vitdemo.notices import About, Notice

Right = Bool[Tensor, " images"]
NOTHING_LEARNED = Notice(
    About.DOUBT,
    "It does no better than always naming the commonest class. Try a lower learning rate, more "
    "epochs, or a pretrained model.",
)


@dataclass(frozen=True)
class SetScore:
    """Accuracy on images that the new model did not learn from."""

    data: str
    cross_validated: bool
    before: Share | None  # the base's, on the same images. None where it had other classes
    after: Share

    @classmethod
    def of(
        cls, data: str, before: Right | None, after: Right, *, cross_validated: bool = False
    ) -> "SetScore":
        base_share = None if before is None else Share.of(before.tolist())
        return cls(data, cross_validated, base_share, Share.of(after.tolist()))

    def __str__(self) -> str:
        how = "by cross-validation" if self.cross_validated else "on its validation images"
        if self.before is None:
            return f"{self.data}, {how}: {self.after}."
        return f"{self.data}, {how}: from {self.before.accuracy:.1%} to {self.after}."


def forgetting_notices(base: str, scores: Sequence[SetScore], *, protected: bool) -> list[Notice]:
    """For a model that kept its classes. `protected` if only its head changed, with rehearsal."""
    notices = [
        Notice(
            About.DOUBT,
            f"On {score.data} it is worse than {base}: {score.after.accuracy:.1%} against "
            f"{score.before.accuracy:.1%}.",
        )
        for score in scores
        if score.before and score.after.high < score.before.accuracy
    ]
    if len(scores) > 1:
        return notices
    unmeasured = f"Without the images that {base} was trained on, forgetting cannot be measured."
    if protected:
        how = "To limit it, the head also learned from features that were drawn to be like theirs."
        return [*notices, Notice(About.METHOD, f"{unmeasured} {how}")]
    advice = "If the new model should still work on such images, train on both sets together."
    return [*notices, Notice(About.DOUBT, f"{unmeasured} {advice}")]
