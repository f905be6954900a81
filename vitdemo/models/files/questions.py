"""What a file of weights does not record, though the answer depends on it.

The user is asked, and answers after the architecture's name: `googlenet:transform_input=True`.
"""

import re

from torch import nn

from vitdemo.caller import setting
from vitdemo.errors import InputError, some_of
from vitdemo.models.options import ModelOptions

YES_OR_NO = {"true": True, "false": False}
CHOICES: dict[str, dict[str, object]] = {
    "transform_input": {**YES_OR_NO},
    "quick_gelu": {**YES_OR_NO},
    "head_activation": {
        "relu": nn.ReLU,
        "gelu": nn.GELU,
        "silu": nn.SiLU,
        "leaky_relu": nn.LeakyReLU,
        "hardswish": nn.Hardswish,
        "tanh": nn.Tanh,
        "none": nn.Identity,
    },
}
ANSWER = re.compile(r":(\w+)=(\w*)")


def architecture(options: ModelOptions) -> str:
    """The name alone, without any answers."""
    return options.arch if options.code else ANSWER.sub("", options.arch)


def answer_to(question: str, options: ModelOptions) -> object | None:
    typed = dict(ANSWER.findall(options.arch)).get(question)
    if typed is not None and typed.lower() not in CHOICES[question]:
        choices = some_of(CHOICES[question], 9)
        raise InputError(f'{question} cannot be "{typed}". Choose from {choices}.')
    return None if typed is None else CHOICES[question][typed.lower()]


def check_questions(options: ModelOptions, *questions: str) -> None:
    """An answer to any but these `questions` would have no effect."""
    for question, _ in ANSWER.findall(options.arch):
        if question not in questions:
            raise InputError(f'{architecture(options)} has no setting "{question}".')


def with_answer(options: ModelOptions, question: str, value: object) -> str:
    """What the user would type to give this answer."""
    return setting("arch", f"{options.arch}:{question}={value}")
