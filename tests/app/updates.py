"""Reading what a view's binding sends to the browser."""

import json

from vitdemo.progress import finish


def usual_values(binding):
    return {name: control.value for name, control in binding.controls.items()}


def update_of(value):
    """As `host.js` reads it."""
    message = value["message"] and {k: json.loads(text) for k, text in value["message"].items()}
    return value | {"message": message, "notices": json.loads(value["notices"])}


def last_update(values):
    return update_of(finish(values))
