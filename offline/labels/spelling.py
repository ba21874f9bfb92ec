"""The other ways in which people and their scripts write a line of labels.jsonl."""

import difflib
import re
from typing import Any

from steadyhand.offline.labels.label import Label, plain
from steadyhand.offline.labels.schema import NAME, LabelType, Schema

MAX_VALUES = 200
_ORIGINS = dict.fromkeys(("person", "human", "manual", "annotator"), "person")
_ORIGINS |= dict.fromkeys(("program", "auto", "automatic", "model", "machine"), "program")
_ORIGINS |= dict.fromkeys(
    ("proposal", "proposed", "prediction", "detector", "steadyhand"), "program"
)
_ORIGIN_KEYS = ("origin", "source", "made_by", "author", "by")
_VALUES = {"true": "success", "succeeded": "success"} | dict.fromkeys(
    ("false", "fail", "failed"), "failure"
)
_PARTS = re.compile(r"\s*[:=/]\s*")


def as_fields(entry: dict[str, Any], schema: Schema) -> dict[str, Any]:
    """The line with the keys and words that `Label` has. Keys of its own stay in it."""
    fields = {key: value for key, value in entry.items() if value is not None}
    if "annotator" in fields and "by" not in fields:
        fields["by"] = str(fields.pop("annotator"))
    _read_origin(fields)
    if plain(str(fields.get("track"))) not in schema.tracks:
        fields.pop("track", None)  # the label's name and length say which it is
    if isinstance(fields.get("label"), str):
        _read_answer(fields, schema)
    if fields.keys() <= Label.model_fields.keys() and "start_s" in fields:
        fields.setdefault("end_s", fields["start_s"])  # beside another key, it may be misspelt
    return fields


def _read_origin(fields: dict[str, Any]) -> None:
    for key in _ORIGIN_KEYS:
        word, *name = _PARTS.split(str(fields.get(key)), maxsplit=1)  # as in "human: Ada"
        if origin := _ORIGINS.get(plain(word)):
            del fields[key]
            fields["origin"] = origin
            if name:
                fields.setdefault("by", name[0])
            return
    fields["origin"] = None


def _read_answer(fields: dict[str, Any], schema: Schema) -> None:
    """An episode label needs no times, and may be written `outcome: success`, or `success`."""
    name, *given = _PARTS.split(fields["label"], maxsplit=1)
    name, questions = plain(name), _questions(schema)
    if name in questions["outcome"].values and _is_outcome(name, fields, schema):
        name, given = "outcome", [name]
    if name not in questions:
        return
    fields["label"] = name
    if "value" not in fields and (given or name in fields):
        fields["value"] = given[0] if given else fields.pop(name)
    if name == "outcome" and "value" in fields:
        word = plain(str(fields["value"]))
        fields["value"] = word if word in questions[name].values else _VALUES.get(word, word)
    fields.setdefault("end_s", fields.setdefault("start_s", 0.0))


def _is_outcome(name: str, fields: dict[str, Any], schema: Schema) -> bool:
    """`failure` is also an instant, so it is the outcome only from the episode's start."""
    if name != "failure":
        return not any(name in track.labels for track in schema.tracks.values())
    end_s, window_s = fields.get("end_s", 0), schema.tracks["event"].labels[name].window_s
    brief = isinstance(end_s, int | float) and 0 < end_s <= 2 * window_s
    return fields.get("start_s", 0) == 0 and not brief and fields.get("track") != "event"


def with_value(label: Label, schema: Schema) -> Schema:
    """The schema, with this label's value among its choices if they are open to new ones."""
    allowed, value = _questions(schema).get(label.label), plain(label.value or "")
    if not (allowed and allowed.open and re.fullmatch(NAME, value)):
        return schema
    if len(allowed.values) >= MAX_VALUES:
        return schema
    if difflib.get_close_matches(value, allowed.values, 1, 0.9):  # known, or a slip of the finger
        return schema
    content = schema.model_dump()
    for track in content["tracks"].values():
        if label.label in track["labels"]:
            track["labels"][label.label]["values"] += (value,)
    return Schema.model_validate(content)


def _questions(schema: Schema) -> dict[str, LabelType]:
    return {k: x for track in schema.of_kind("episode").values() for k, x in track.labels.items()}
