"""The Your model tab: an audit, a new head, and the ways from both into the other tabs."""

from html import escape
from typing import Any

import gradio as gr

from vitdemo.app.component import choice_in, component
from vitdemo.app.page import Page
from vitdemo.app.photo import PhotoStrip
from vitdemo.app.pickers import Updates
from vitdemo.app.serving.queues import Queue
from vitdemo.app.serving.visit import Visit
from vitdemo.app.tabs.audit import Audited, audit
from vitdemo.app.tabs.audit_boxes import audit_boxes
from vitdemo.app.tabs.new_head import new_head
from vitdemo.app.wiring import UNLISTED
from vitdemo.errors import InputError
from vitdemo.views.audit import AuditChoice, OpenMistake
from vitdemo.views.new_head import NewHeadChoice, UseModel


def build(page: Page, tab: gr.Tab, strip: PhotoStrip, tabs: gr.Tabs) -> None:
    boxes = audit_boxes(page)
    head, report = component("new_head"), component("audit")
    on_a_set: dict[str, Any] = {"queue": Queue.WHOLE_TAB, "uses_photo": False}
    page.serve(
        tab,
        new_head,
        choice=NewHeadChoice,
        shown_in=head,
        trains=True,
        model=boxes["model"],
        data=boxes["data"],
        **on_a_set,
    )
    page.serve(tab, audit, choice=AuditChoice, shown_in=report, goes_on=True, **on_a_set, **boxes)

    def use_head(event: gr.EventData, visit: Visit) -> Updates:
        """The new head takes the place of any uploaded weights, here and in the other tabs."""
        updates = page.pickers.turn_to(choice_in(event, UseModel).model, visit)
        return updates | {
            boxes["weights"]: gr.update(value=None),
            boxes["arch"]: gr.update(value=""),
        }

    def look_inside(event: gr.EventData, visit: Visit, changes: int) -> dict[Any, Any]:
        """Makes a mistake the shared photo, and the audited model the other tabs' model."""
        audited = Audited(**visit.views["audit"].saved)
        try:
            mistake = audited.example(choice_in(event, OpenMistake).file, page.usual, visit)
        except InputError as error:
            raise gr.Error(escape(str(error)), print_exception=False) from None
        updates = page.pickers.turn_to(audited.offered_to(visit, page.usual.device), visit)
        for own in (boxes["model"], boxes["data"]):  # or the audit would start again
            updates.pop(own, None)
        visit.tab = "attention"
        visit.ranges[mistake.path] = mistake.among
        shown = dict(zip(strip.outputs, strip.show(mistake.path, visit, changes), strict=True))
        return updates | shown | {tabs: gr.Tabs(selected=visit.tab)}

    pickers = page.pickers.all
    head.open(use_head, page.visit, [*pickers, boxes["weights"], boxes["arch"]], **UNLISTED)
    report.open(look_inside, strip.state, [*pickers, *strip.outputs, tabs], **UNLISTED)
