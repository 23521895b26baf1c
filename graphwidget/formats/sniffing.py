"""Telling file formats apart by their first bytes."""

import re

from graphwidget.formats.encoding import start_of

HEAD_BYTES = 1 << 16

# A model starts with its small IR version (field 1), followed by one of its other fields.
_ONNX_START = re.compile(rb"\x08[\x01-\x3f][\x12\x1a\x22\x28\x32\x3a\x42\x72]")
_MINDIR_START = re.compile(rb"\x0a[\x01-\x10][0-9.]+\x12.MindSpore", re.DOTALL)
_PADDLE_MAGIC = re.compile(r'"magic"\s*:\s*"pir"')
_PICKLE_START = re.compile(rb"\x80[\x02-\x05]|c[\w.]+\n[\w.]+\n|\([dl]p\d+\n|[\]}]q\x00")

_FOREIGN_STARTS = {
    b"\x1f\x8b": "gzip-compressed: unpack it first",
    b"\x89HDF": "an HDF5 file",
    b"\x89PNG": "a PNG picture",
    b"\x93NUMPY": "a NumPy array",
    b"%PDF": "a PDF document",
    b"GGUF": "a GGUF file",
    b"version https://git-lfs": "a Git LFS pointer: fetch the real file with `git lfs pull`",
}

PICKLE_REFUSAL = (
    "it is a pickle, as `torch.save` writes, and opening one can run any code. "
    "Load the model yourself and use gw.trace(model, x)."
)


def is_zip(head: bytes) -> bool:
    return head.startswith((b"PK\x03\x04", b"PK\x05\x06"))


def is_onnx(head: bytes) -> bool:
    return bool(_ONNX_START.match(head))


def is_tflite(head: bytes) -> bool:
    return head[4:8] == b"TFL3"


def is_circle(head: bytes) -> bool:
    return head[4:8] == b"CIR0"


def is_mindir(head: bytes) -> bool:
    return bool(_MINDIR_START.match(head))


def is_paddle(head: bytes) -> bool:
    text = start_of(head)
    return text.startswith("{") and bool(_PADDLE_MAGIC.search(text))


def refusal(head: bytes) -> str | None:
    """Why a file that no reader claims is not worth trying, where its start says so."""
    if not head:
        return "it is empty."
    if _PICKLE_START.match(head):
        return PICKLE_REFUSAL
    for start, what in _FOREIGN_STARTS.items():
        if head.startswith(start):
            return f"it is no graph but {what}."
    if head[8:10] == b'{"' and head[5:8] == bytes(3):
        return "it is a safetensors file, which holds weights but no graph."
    if start_of(head).lower().startswith(("<!doctype", "<html", "<?xml", "<svg")):
        return "it is no graph but a web page or a picture."
    return None
